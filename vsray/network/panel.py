"""The panel: readings on a time grid, by station and variable."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from vsray.network import Array, gaps
from vsray.network.averaging import Averaging
from vsray.network.clock import Grid, stamps
from vsray.network.readings import Readings
from vsray.network.variables import Variable, variable

CAPTURE = 0.75
"""The share of its steps that an average needs, as in the US EPA's sensor targets."""
_CADENCE_WINDOW = 13  # readings


class Channel(NamedTuple):
    """One instrument: a variable at a station."""

    station: str
    variable: str
    lead: int = 0
    """For a forecast of it: how many steps after the latest reading that it may use."""

    @property
    def measured(self) -> "Channel":
        """The channel of the readings themselves."""
        return Channel(self.station, self.variable)


def index_of(channels: Sequence[Channel]) -> pd.MultiIndex:
    """Return the channels' `station` and `variable`, as the index of a table."""
    keys = [(channel.station, channel.variable) for channel in channels]
    return pd.MultiIndex.from_tuples(keys, names=["station", "variable"])


@dataclass(frozen=True)
class Panel:
    """A row per step and a column per channel. NaN masks a gap."""

    grid: Grid
    channels: tuple[Channel, ...]
    values: Array
    """In each variable's unit, float32, shape (steps, channels)."""

    @classmethod
    def of(
        cls,
        readings: Readings,
        grid: Grid,
        causal: bool = False,
        precision: type = np.float32,
        averaging: Averaging | None = None,
    ) -> Self:
        """Regrid the usable readings, which must be sorted by station and time.

        A step needs `CAPTURE` of the readings that its station's cadence at that time leads one to
        expect. If `causal`, that cadence is judged by earlier readings alone. The `averaging` is
        the variable's own, unless one is given.
        """
        averaging = averaging or variable(readings.variable).averaging
        usable = readings.usable & (readings.time >= grid.edges[0])
        usable &= readings.time < grid.edges[-1]
        spans = list(readings.by_station())
        values: Array = np.empty((len(spans), len(grid)), precision)
        for series, (_, rows) in zip(values, spans, strict=True):
            time = readings.time[rows]
            value = readings.value[rows]
            used = usable[rows]
            covers = _covered(time, grid.step)
            if averaging is Averaging.TOTAL:
                used = used & ~_spans_steps(time, grid.step)
            if not causal and (covers < grid.step).any():
                covers = np.maximum(covers, _covered(-time[::-1], grid.step)[::-1])
            series[:] = _pooled(grid, grid.rows(time[used]), value[used], covers[used], averaging)
        channels = tuple(Channel(name, readings.variable) for name, _ in spans)
        return cls(grid, channels, np.ascontiguousarray(values.T))

    @classmethod
    def joined(cls, panels: Sequence[Self]) -> Self:
        """Put panels that share a grid side by side."""
        channels = tuple(channel for panel in panels for channel in panel.channels)
        return cls(panels[0].grid, channels, np.hstack([panel.values for panel in panels]))

    @property
    def stations(self) -> list[str]:
        return [channel.station for channel in self.channels]

    @property
    def variables(self) -> list[Variable]:
        return [variable(channel.variable) for channel in self.channels]

    @property
    def mask(self) -> Array:
        """The mask is True where there is a reading."""
        return ~np.isnan(self.values)

    @property
    def last_rows(self) -> Array:
        """The row of each channel's last reading, or the grid's last row if it has none."""
        return len(self.grid) - 1 - self.mask[::-1].argmax(axis=0)

    def __getitem__(self, rows: slice) -> Self:
        return replace(self, grid=self.grid[rows], values=self.values[rows])

    def take(self, channels: Sequence[Channel]) -> Self:
        """Return these channels, in this order. One that the panel lacks is all gaps.

        A panel of readings gives the same readings for every lead, as the truth of its forecasts.
        """
        index = {channel: column for column, channel in enumerate(self.channels)}
        found = [index.get(channel, index.get(channel.measured, -1)) for channel in channels]
        columns = np.array(found, int)
        source = self.values if self.channels else np.empty((len(self.grid), 1), np.float32)
        values = source.take(columns, axis=1)
        values[:, columns < 0] = np.nan
        return replace(self, channels=tuple(channels), values=values)

    def at(self, stations: Sequence[str]) -> Self:
        """Return these stations, in this order, from a panel of one variable."""
        channels = {channel.station: channel for channel in self.channels}
        return self.take([channels[station] for station in stations])

    def on(self, grid: Grid) -> Self:
        """Put the panel on a longer grid of the same step."""
        values = np.full((len(grid), len(self.channels)), np.nan, self.values.dtype)
        values[grid.rows(self.grid.instants)] = self.values
        return replace(self, grid=grid, values=values)

    def where(self, keep: Array) -> Self:
        """Return the panel with every cell outside `keep` masked."""
        return replace(self, values=np.where(keep, self.values, np.float32(np.nan)))

    def latest(self, duration: int) -> Self:
        """Keep of each channel the `duration`, in microseconds, that ends with its last reading."""
        instants = self.grid.instants
        return self.where(instants[:, None] > instants[self.last_rows] - duration)

    def last_readings(self, count: int) -> Self:
        """Keep of each channel its last `count` readings, however long its gaps are."""
        from_the_end = np.cumsum(self.mask[::-1], axis=0, dtype=np.int32)[::-1]
        return self.where(from_the_end <= count)

    def emptied(self) -> Self:
        """Return the panel with every cell masked."""
        return replace(self, values=np.full_like(self.values, np.nan))

    def averaged(self, step: int) -> Self:
        """Average to a longer step by each variable's `averaging`, where readings are enough."""
        if step <= self.grid.step:
            return self
        grid = self.grid.coarsened(step)
        rows = grid.rows(self.grid.instants)
        lengths = np.diff(self.grid.edges)[:, None]
        values = np.empty((len(grid), len(self.channels)), np.float32)
        for kind, columns in by_variable(self.channels):
            series = self.values[:, columns]
            covers = ~np.isnan(series) * lengths
            values[:, columns] = _pooled(grid, rows, series, covers, kind.averaging)
        return replace(self, grid=grid, values=values)

    def means(self, periods: Grid) -> Self:
        """Return the usual value of a step in each period, from whatever readings it has."""
        rows = periods.rows(self.grid.instants)
        values = np.empty((len(periods), len(self.channels)), np.float32)
        for kind, columns in by_variable(self.channels):
            averaging = kind.averaging.long_term
            values[:, columns] = averaging.combine(self.values[:, columns], rows, len(periods))
        return replace(self, grid=periods, values=values)

    def capture(self, periods: Grid) -> Array:
        """Return the share of each period that has readings, shape (periods, channels)."""
        covers = self.mask * np.diff(self.grid.edges)[:, None]
        return np.minimum(_capture(periods, periods.rows(self.grid.instants), covers), 1)

    def long_term_means(self, rows: Array | slice = slice(None)) -> Array:
        """Return each channel's `Averaging.long_term_means` over these rows, shape (channels,)."""
        values = self.values[rows]
        means = np.empty(len(self.channels))
        for kind, columns in by_variable(self.channels):
            means[columns] = kind.averaging.long_term_means(values[:, columns])
        return means

    def to_frame(self) -> pd.DataFrame:
        """Return a column per station, indexed by local time."""
        index = stamps(self.grid.instants, self.grid.zone)
        return pd.DataFrame(self.values, index.rename("time"), self.stations)


def by_variable(channels: Sequence[Channel]) -> Iterator[tuple[Variable, slice]]:
    """Yield each run of neighbouring channels of one variable, as that variable and its columns."""
    start = 0
    for name, run in groupby(channel.variable for channel in channels):
        stop = start + len(list(run))
        yield variable(name), slice(start, stop)
        start = stop


def _covered(time: Array, step: int) -> Array:
    """Return the time that each reading stands for: the usual spacing so far, at most a step."""
    spacing = np.minimum(np.diff(time), step)
    if (spacing == step).all():
        return np.full(len(time), step)
    usual = pd.Series(np.append(spacing[0], spacing)).rolling(_CADENCE_WINDOW, min_periods=1)
    return usual.quantile(0.75, interpolation="higher").to_numpy()


def _spans_steps(time: Array, step: int) -> Array:
    """Mark readings at a steady spacing longer than the step, whose totals cannot be shared out."""
    spacing = pd.Series(np.diff(time)).rolling(_CADENCE_WINDOW, min_periods=1)
    steady = (spacing.min() > 1.5 * step) & (spacing.median() < 1.1 * spacing.min())
    return np.append(steady[:1] if len(steady) else False, steady)


def _capture(grid: Grid, rows: Array, covers: Array) -> Array:
    """Return the share of each of the grid's rows that is covered, given each reading's time."""
    return (gaps.totals(covers, rows, len(grid)).T / np.diff(grid.edges)).T


def _pooled(grid: Grid, rows: Array, values: Array, covers: Array, averaging: Averaging) -> Array:
    """Return one value per row of the grid, where the readings cover `CAPTURE` of it."""
    capture = _capture(grid, rows, covers)
    pooled = averaging.combine(values, rows, len(grid))
    if averaging is Averaging.TOTAL:  # the missing part is taken to be like the rest
        pooled /= np.clip(capture, CAPTURE, 1)
    return np.where(capture >= CAPTURE, pooled, np.nan)
