"""The readings that a plan has learned from, joined to those that have come since."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from vsray.errors import UserError
from vsray.modelling.predictor import Predictor
from vsray.network import clock
from vsray.network.clock import Grid, Period
from vsray.network.panel import Channel, Panel
from vsray.store.datasets import Dataset
from vsray.store.root import Store
from vsray.store.runs import Run
from vsray.studies import arrivals
from vsray.studies.predict import trusted
from vsray.studies.specs import Incoming

LEARNED = "learned"
"""A refit's table of the readings that it learned from and that the dataset does not have."""


@dataclass(frozen=True)
class Plan:
    run: Run
    predictor: Predictor
    new: Panel
    """The checked readings that the request brings, back to the plan's own period if it has
    them."""
    start: int
    """The row of --start."""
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
        # A fault shows against the weeks before it, and may have begun long before --start.
        needed = replace(asked, start=min(asked.start, _trained_on(run, predictor.zone).stop))
        arrived = arrivals.gathered(spec, store, predictor, needed)
        first = arrived.within(asked)[0]
        panel, _, masked = arrivals.on_grid(arrived, needed)
        start = int(panel.grid.rows(np.array(first)))
        counts = {
            "readings were invalid, and were not used": masked,
            "unknown stations were ignored": len(arrived.unknown),
        }
        return cls(
            run,
            predictor,
            panel,
            start,
            [f"{count:,} {what}." for what, count in counts.items() if count] + arrived.notes,
        )

    @property
    def kept(self) -> list[Channel]:
        habits, stations = self.predictor.habits, self.run.manifest.summary["kept"]
        return [
            Channel(station, name)
            for name in habits
            for station in stations
            if station in habits[name]
        ]

    @property
    def trained_on(self) -> Period:
        return _trained_on(self.run, self.predictor.zone)

    def last_measured(self) -> dict[Channel, str]:
        """The date of each retired sensor's last reading that its model has learned from."""
        sensors, summary = self.run.table("sensors"), self.run.manifest.summary
        known = {"variable": summary["variable"], "last_measured": summary["last"]}
        sensors = sensors.assign(
            **{name: value for name, value in known.items() if name not in sensors}
        )
        dates = {
            Channel(row.station, row.variable): row.last_measured
            for row in sensors.dropna(subset="last_measured").itertuples()
        }
        return {
            channel: dates.get(channel, summary["last"])[:10] for channel in self.predictor.targets
        }

    def record(self, store: Store, channels: list[Channel]) -> tuple[Panel, Panel]:
        """What the plan has learned from, and the new readings, on one grid."""
        manifest, predictor, period = self.run.manifest, self.predictor, self.trained_on
        dataset = Dataset.open(store, manifest.dataset, manifest.dataset_version)
        some = replace(predictor, stations=tuple({channel.station for channel in channels}))
        period = Period(period.start, period.stop - 1 + predictor.step)
        stored = replace(arrivals.from_dataset(dataset, some, period), unknown=set())
        old, start, _ = arrivals.on_grid(stored, period)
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
        return learned, self.new.take(channels).on(grid)

    def rows(self, grid: Grid) -> tuple[int, int, int]:
        """In the grid of a `record`: where the new readings begin, where those begin that are also
        after the plan's own period, and where they stop."""
        instants = [self.new.grid.instants[0], self.trained_on.stop - 1, self.new.grid.instants[-1]]
        arrived, trained, last = grid.rows(np.array(instants)).tolist()
        return arrived, max(arrived, trained + 1), last + 1

    def date(self, instant: int | np.integer) -> str:
        return clock.iso([int(instant)], self.predictor.zone)[0][:10]


def _trained_on(run: Run, zone: str) -> Period:
    return Period.parse(run.manifest.summary["first"], run.manifest.summary["last"], zone)
