"""The part of a dataset that a request is about: one variable, a period and some stations."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import pandas as pd

from vsray.errors import UserError, unknown
from vsray.methods.quality.checks import Screen
from vsray.network import clock
from vsray.network.clock import WEEK, Grid, Period, format_duration, parse_duration
from vsray.network.variables import Variable, folded, variable
from vsray.specs import View
from vsray.store.datasets import Dataset
from vsray.store.shards import ShardFile

NO_GROUP = "(none)"


class NothingThere(UserError):
    """The variable has no reading in that period, or at those stations."""


@dataclass(frozen=True)
class Scope:
    dataset: Dataset
    variable: str
    period: Period
    step: int
    stations: pd.DataFrame
    """Indexed by id."""
    screen: Screen
    zone: str
    holidays: str

    @classmethod
    def of(cls, dataset: Dataset, name: str, view: View, step: str | None = None) -> Self:
        name = dataset.variable(name)
        asked = Period.parse(view.start, view.end, dataset.zone)
        span = dataset.span(name)
        period = Period(max(asked.start, span.start), min(asked.stop, span.stop))
        if period.start >= period.stop:
            first, last = clock.iso([span.start, span.stop - 1], dataset.zone)
            raise NothingThere(
                f"{name} has readings from {first} to {last}, and none between --start and --end."
            )
        stations = dataset.stations(name)
        if view.where:
            from vsray.store import queries  # which loads DuckDB

            if (stations := queries.where(stations, view.where)).empty:
                raise NothingThere(f"No station with {name} meets --where {view.where!r}.")
        return cls(
            dataset=dataset,
            variable=name,
            period=period,
            step=parse_duration(step) if step else dataset.step(name),
            stations=stations,
            screen=Screen(view.quality, dataset.stretches(name)),
            zone=dataset.zone,
            holidays=view.holidays or dataset.holidays,
        )

    @classmethod
    def each(cls, dataset: Dataset, name: str | None, view: View, step: str | None) -> list[Self]:
        """Return the scope of one variable, or of every one that has readings in the view."""
        scopes = []
        errors = []
        for variable_name in [name] if name else dataset.variables:
            try:
                scopes.append(cls.of(dataset, variable_name, view, step))
            except NothingThere as error:
                errors.append(error)
        if not scopes:
            raise errors[0]
        return scopes

    def whole(self) -> Self:
        """Return the scope of every station and all the record, at the readings' own step."""
        view = View.model_validate({"dataset": self.dataset.name, "quality": self.screen.preset})
        return self.of(self.dataset, self.variable, view)

    @cached_property
    def grid(self) -> Grid:
        measured = self.dataset.step(self.variable)
        if self.step < measured and self.step not in self.dataset.cadences(self.variable):
            raise UserError(
                f"--step {format_duration(self.step)} is shorter than the readings' own, "
                f"{format_duration(measured)}. Use that or a longer one."
            )
        if self.step == measured >= 4 * WEEK:
            raise NothingThere(
                f"{self.variable} is monthly or rarer, and studies need steps of equal length, "
                "under 4 weeks."
            )
        return Grid.spanning(
            self.period.start, self.period.stop - 1, self.step, self.zone, self.holidays
        )

    @property
    def kind(self) -> Variable:
        return variable(self.variable)

    @property
    def unit(self) -> str:
        return self.dataset.unit(self.variable)

    @cached_property
    def files(self) -> dict[int, list[ShardFile]]:
        """The files that hold its readings, by shard."""
        return self.dataset.shard_files(self.variable, self.period, list(self.stations.index))

    def steps(self, option: str, length: str) -> int:
        """Return the steps in an option's length, which is a number of steps or a duration."""
        if length.isdigit():
            return int(length)
        if parse_duration(length) % self.step:
            raise UserError(
                f"{option} {length} is not a multiple of the step, {format_duration(self.step)}."
            )
        return parse_duration(length) // self.step

    @property
    def usual_window(self) -> int:
        """The usual window is a day, but no fewer than 7 steps and no more than 24."""
        return min(max(self.grid.steps_in(clock.DAY), 7), 24)

    def groups(self, column: str | None) -> pd.Series:
        """Return each station's value in a column as text, or one value for all without one."""
        if column is None:
            return pd.Series("", self.stations.index)
        return self.column(column).astype("str").fillna(NO_GROUP)

    def column(self, name: str) -> pd.Series:
        matching = [each for each in self.stations if folded(each) == folded(name)]
        if not matching:
            raise unknown("station column", name, self.stations.columns)
        return self.stations[matching[0]]

    def summary(self) -> dict[str, Any]:
        first, last = clock.iso(self.grid.instants[[0, -1]], self.grid.zone)
        about = {"variable": self.variable, "unit": self.unit, "step": format_duration(self.step)}
        return about | {"first": first, "last": last, "zone": self.grid.zone}
