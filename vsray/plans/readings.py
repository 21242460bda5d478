"""The readings that a request brings to a plan, and those that the plan has learned from."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
import pandas as pd

from vsray.data import new_readings
from vsray.network.clock import Grid, Period
from vsray.network.panel import Channel, Panel, index_of
from vsray.plans.stored_plan import StoredPlan
from vsray.results.monitoring import Screening
from vsray.results.scores import KEYS
from vsray.specs import Incoming
from vsray.store.datasets import Dataset
from vsray.store.root import Store


@dataclass(frozen=True)
class Timeline:
    """What a plan has learned from, and the readings that have come since, on one grid."""

    learned: Panel
    new: Panel
    first_new: int
    """The row at which the new readings begin."""
    first_given: int
    """The row at which the request's own begin. Any before it are from the plan's dataset."""
    tested: slice
    """The rows of new readings that are later than the plan's own period."""

    def take(self, channels: list[Channel]) -> Self:
        return replace(self, learned=self.learned.take(channels), new=self.new.take(channels))

    @property
    def history(self) -> Panel:
        """What the plan has learned from, short of the readings that are tested."""
        last = np.flatnonzero(self.learned.mask.any(axis=1)).max(initial=0)
        return self.learned[: min(last + 1, self.tested.start)]

    @property
    def whole(self) -> Panel:
        """The learned readings, and then the new ones."""
        values = np.vstack(
            [self.learned.values[: self.first_new], self.new.values[self.first_new :]]
        )
        return replace(self.new, values=values)[: self.tested.stop]


@dataclass(frozen=True)
class PlanReadings:
    plan: StoredPlan
    panel: Panel
    """The checked readings that the request brings, after any that the plan's dataset has gained
    between the plan's own period and them."""
    given: int
    """The first instant of the request's own readings."""
    start: int
    """The row of --start, or else of `given`."""
    screening: Screening

    @classmethod
    def load(cls, spec: Incoming, store: Store) -> Self:
        plan = StoredPlan.open(store, spec.run, spec.command)
        predictor = new_readings.trusted(plan.predictor, spec)
        asked = Period.parse(spec.start, spec.end, predictor.zone)
        # A fault shows against the weeks before it, and may have begun long before --start.
        needed = replace(asked, start=min(asked.start, plan.period.stop))
        readings = new_readings.gathered(spec, store, predictor, needed)
        given = readings.first
        first, _ = readings.within(asked)
        if plan.period.stop - 1 + predictor.step < given:
            latest = Dataset.open(store, plan.run.dataset(store).name)
            _prepend(readings, latest, Period(plan.period.stop, given))
        panel, _, invalid = new_readings.on_grid(readings, needed)
        start = int(panel.grid.rows(np.array(first)))
        screening = Screening(invalid, len(readings.unknown), readings.notes)
        return cls(plan, panel, given, start, screening)

    def spot_measurements(self) -> Panel:
        """Return the request's readings at retired sites that are later than any learned there."""
        readings = self.panel[self.start :].take(self.plan.predictor.targets)
        last = self.plan.sensors["last_reading"]
        stops = {time: Period.parse(None, time, readings.grid.zone).stop for time in last.unique()}
        # A refit by 0.2.0 has only dates, of which the last may reach past the plan's own period.
        is_date = ~last.str.contains("T").to_numpy()
        learned_until = last.map(stops).to_numpy(copy=True)
        learned_until[is_date] = np.minimum(learned_until[is_date], self.plan.period.stop)
        return readings.where(readings.grid.instants[:, None] >= learned_until)

    def timeline(self, store: Store, channels: list[Channel]) -> Timeline:
        learned = _learned(self.plan, store, channels, self.panel.grid)
        instants = self.panel.grid.instants
        marks = [instants[0], max(self.given, instants[0]), self.plan.period.stop - 1, instants[-1]]
        first_new, first_given, last_learned, last = learned.grid.rows(np.array(marks)).tolist()
        tested = slice(max(first_new, last_learned + 1), last + 1)
        new = self.panel.take(channels).on(learned.grid)
        return Timeline(learned, new, first_new, first_given, tested)


def _learned(plan: StoredPlan, store: Store, channels: list[Channel], new: Grid) -> Panel:
    """Return what a plan has learned from, on a grid that also spans the `new` one."""
    period = Period(plan.period.start, plan.period.stop - 1 + new.step)
    predictor = replace(plan.predictor, stations=tuple({channel.station for channel in channels}))
    source = None
    if plan.criteria.source and any(c.variable not in plan.variables for c in channels):
        source = Dataset.open(store, plan.criteria.source)
    read = partial(new_readings.from_dataset, plan.run.dataset(store), asked=period)
    stored = new_readings.with_source(read, predictor, source)
    panel, start, _ = new_readings.on_grid(replace(stored, unknown=set()), period)
    first = min(period.start, new.period.start)
    last = max(period.stop, new.period.stop) - 1
    grid = Grid.spanning(first, last, new.step, new.zone, new.holidays)
    learned = panel[start:].take(channels).on(grid)
    if (table := plan.learned) is not None:
        keys = pd.MultiIndex.from_frame(table[KEYS])
        column = index_of(channels).get_indexer(keys)
        row = grid.rows(pd.DatetimeIndex(table["time"]).as_unit("us").asi8)
        wanted = (column >= 0) & (row >= 0) & (row < len(grid))
        learned.values[row[wanted], column[wanted]] = table["value"][wanted]
    return learned


def _prepend(readings: new_readings.NewReadings, dataset: Dataset, period: Period) -> None:
    """Put a dataset's readings of a period before the others, to be checked as one series."""
    stored = new_readings.from_dataset(dataset, readings.predictor, period)
    if stored.last < period.start:
        return
    readings.first = min(readings.first, stored.first)
    for name, parts in stored.parts.items():
        readings.parts[name][:0] = parts
        flags = [flag for flag in stored.by_hand[name] if flag.start < period.stop]
        clipped = [flag._replace(stop=min(flag.stop, period.stop)) for flag in flags]
        readings.by_hand[name] = clipped + readings.by_hand.get(name, [])
