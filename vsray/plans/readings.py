"""The readings that a plan has learned from, joined to those that have come since."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from vsray.data import new_readings
from vsray.data.new_readings import NewReadings, trusted
from vsray.errors import UserError
from vsray.modelling.predictor import Predictor
from vsray.network import clock
from vsray.network.clock import Grid, Period
from vsray.network.panel import Channel, Panel
from vsray.specs import Incoming
from vsray.store.datasets import Dataset
from vsray.store.root import Store
from vsray.store.runs import Run

LEARNED = "learned"
"""A refit's table of the readings that it learned from and that the dataset does not have."""


@dataclass(frozen=True)
class Record:
    """What a plan has learned from and the readings that have come since, on one grid."""

    learned: Panel
    new: Panel
    arrived: int
    """The row at which the new readings begin."""
    given: int
    """The row at which the request's own begin. Any before it are from the plan's dataset."""
    start: int
    """The first of their rows that is after the plan's own period."""
    stop: int
    """The row after their last."""

    def take(self, channels: list[Channel]) -> Self:
        return replace(self, learned=self.learned.take(channels), new=self.new.take(channels))


@dataclass(frozen=True)
class PlanReadings:
    run: Run
    predictor: Predictor
    new: Panel
    """The checked readings that the request brings, after any that the plan's dataset has gained
    between the plan's own period and them."""
    given: int
    """The first instant of the request's own readings."""
    start: int
    """The row of --start, or else of `given`."""
    notes: list[str]

    @classmethod
    def open(cls, spec: Incoming, store: Store) -> Self:
        run = Run.open(store, spec.run)
        if "kept" not in run.manifest.summary:
            raise UserError(
                f"{spec.run} is a {run.manifest.study} run. {spec.command} needs a plan, from "
                "`vsray select`."
            )
        predictor = trusted(run.predictor(), spec)
        asked = Period.parse(spec.start, spec.end, predictor.zone)
        trained_until = _trained_on(run, predictor.zone).stop
        # A fault shows against the weeks before it, and may have begun long before --start.
        needed = replace(asked, start=min(asked.start, trained_until))
        arrived = new_readings.gathered(spec, store, predictor, needed)
        given = arrived.first
        first = arrived.within(asked)[0]
        if trained_until - 1 + predictor.step < given:
            latest = Dataset.open(store, run.dataset(store).name)
            _add_history(arrived, latest, Period(trained_until, given))
        panel, _, masked = new_readings.on_grid(arrived, needed)
        start = int(panel.grid.rows(np.array(first)))
        counts = {
            "readings were invalid, and were not used": masked,
            "unknown stations were ignored": len(arrived.unknown),
        }
        notes = [f"{count:,} {what}." for what, count in counts.items() if count]
        return cls(run, predictor, panel, given, start, notes + arrived.notes)

    @property
    def kept(self) -> list[Channel]:
        habits, stations = self.predictor.quality_baselines, self.run.manifest.summary["kept"]
        return [
            Channel(station, name)
            for name in habits
            for station in stations
            if station in habits[name]
        ]

    @property
    def trained_on(self) -> Period:
        return _trained_on(self.run, self.predictor.zone)

    @cached_property
    def sensors(self) -> pd.DataFrame:
        """The run's table of its retired sensors, indexed by station and variable."""
        summary = self.run.manifest.summary
        table = self.run.table("sensors")
        # Earlier releases stored fewer columns.
        for name, value in {"variable": summary["variable"], "last_measured": None}.items():
            if name not in table:
                table[name] = value
        index = pd.MultiIndex.from_tuples(self.predictor.targets, names=Channel._fields)
        table = table.set_index(list(Channel._fields)).reindex(index)
        last = table.get("last_reading", table["last_measured"]).astype("str")
        table["last_reading"] = last.fillna(summary["last"])
        table["last_measured"] = table["last_reading"].str[:10]
        return table

    def spot_measurements(self) -> Panel:
        """Return the request's readings at retired sites that are later than any learned there."""
        readings = self.new[self.start :].take(self.predictor.targets)
        zone = self.predictor.zone
        last = self.sensors["last_reading"]
        stops = {time: Period.parse(None, time, zone).stop for time in last.unique()}
        # A refit by 0.2.0 has only dates, of which the last may reach past the plan's own period.
        learned_until = np.minimum(last.map(stops).to_numpy(), self.trained_on.stop)
        return readings.where(readings.grid.instants[:, None] >= learned_until)

    def record(self, store: Store, channels: list[Channel]) -> Record:
        manifest, predictor, period = self.run.manifest, self.predictor, self.trained_on
        dataset = self.run.dataset(store)
        some = replace(predictor, stations=tuple({channel.station for channel in channels}))
        period = Period(period.start, period.stop - 1 + predictor.step)
        stored = replace(new_readings.from_dataset(dataset, some, period), unknown=set())
        old, start, _ = new_readings.on_grid(stored, period)
        first, last = (
            min(period.start, self.new.grid.edges[0]),
            max(period.stop, self.new.grid.edges[-1]) - 1,
        )
        grid = Grid.spanning(
            int(first), int(last), predictor.step, predictor.zone, predictor.holidays
        )
        learned = old[start:].take(channels).on(grid)
        if f"{LEARNED}.parquet" in manifest.files:
            rows = self.run.table(LEARNED)
            column = pd.MultiIndex.from_tuples(channels).get_indexer(
                pd.MultiIndex.from_frame(rows[["station", "variable"]])
            )
            row = grid.rows(pd.DatetimeIndex(rows["time"]).as_unit("us").asi8)
            there = (column >= 0) & (row >= 0) & (row < len(grid))
            learned.values[row[there], column[there]] = rows["value"][there]
        instants = self.new.grid.instants
        marks = [instants[0], max(self.given, instants[0]), self.trained_on.stop - 1, instants[-1]]
        arrived, given, trained, final = grid.rows(np.array(marks)).tolist()
        new = self.new.take(channels).on(grid)
        return Record(learned, new, arrived, given, max(arrived, trained + 1), final + 1)

    def date(self, instant: int | np.integer) -> str:
        return clock.iso([int(instant)], self.predictor.zone)[0][:10]


def _add_history(arrived: NewReadings, dataset: Dataset, period: Period) -> None:
    """Put the dataset's readings of a period before those that have arrived.

    They are then checked as one series, as if the request had brought them all.
    """
    stored = new_readings.from_dataset(dataset, arrived.predictor, period)
    if stored.last < period.start:
        return
    arrived.first = min(arrived.first, stored.first)
    for name, parts in stored.parts.items():
        arrived.parts[name][:0] = parts
        flags = [each for each in stored.by_hand[name] if each.start < period.stop]
        clipped = [each._replace(stop=min(each.stop, period.stop)) for each in flags]
        arrived.by_hand[name] = clipped + arrived.by_hand.get(name, [])


def _trained_on(run: Run, zone: str) -> Period:
    return Period.parse(run.manifest.summary["first"], run.manifest.summary["last"], zone)
