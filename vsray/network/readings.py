"""Readings as they were taken: one per row, at any time, each with the reason for its flag."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from vsray.network import Array
from vsray.network.clock import Period


class Reason(IntEnum):
    """Why a reading is not plainly `ok`. The store holds the label, never the number.

    Where several apply, the highest holds.
    """

    NONE = 0
    # Suspect: unusual, but in use.
    CONSTANT = 10
    UNCHANGING = 11
    PUBLISHER_DOUBT = 12
    ISOLATED = 13
    NEIGHBOURS = 14
    LEVEL_SHIFT = 15
    COPY = 16
    PEAK = 17
    MANUAL_DOUBT = 18
    # Invalid: stored, but not used.
    PRESET = 100
    PUBLISHER = 101
    OUT_OF_RANGE = 102
    NO_DIRECTION = 103
    SPIKE = 104
    DEAD = 105
    IMPLAUSIBLE = 106
    MANUAL = 107
    # Made by a model: stored, but not used either.
    IMPUTED = 150
    SYNTHETIC = 151
    # Set aside: counted, but not stored.
    SKIPPED_HOUR = 200
    NO_TIME = 201
    NO_STATION = 202
    OUTSIDE_PERIOD = 203
    RUNNING_TOTAL = 204

    @property
    def label(self) -> str:
        return self.name.lower() if self else ""

    @property
    def flag(self) -> str:
        if self in MODELLED:
            return self.label
        return "invalid" if self >= INVALID else "suspect" if self else "ok"


INVALID = Reason.PRESET
"""Reasons from this one up keep a reading out of use."""
MODELLED = (Reason.IMPUTED, Reason.SYNTHETIC)
"""These are their own flags."""

SET_ASIDE = Reason.SKIPPED_HOUR
"""Reasons from this one up keep a reading out of the store."""


def run_lengths(values: Array) -> tuple[Array, Array]:
    """Return the value and the length of each run of equal values.

    Stations, days and reasons come in long runs, and are much faster to count or translate so.
    """
    is_first = np.ones(len(values), bool)
    np.not_equal(values[1:], values[:-1], out=is_first[1:])
    starts = np.flatnonzero(is_first)
    return values[starts], np.diff(starts, append=len(values))


class Stretch(NamedTuple):
    """A reason that holds for all of a station's readings from `start` up to `stop`."""

    station: str
    start: int
    stop: int
    reason: int
    note: str = ""

    def rows(self, time: Array) -> slice:
        """Return the rows that it covers among the station's sorted instants."""
        return slice(*np.searchsorted(time, [self.start, self.stop]))


@dataclass(frozen=True)
class Readings:
    """Readings of one variable, as parallel arrays."""

    variable: str
    stations: tuple[str, ...]
    station: Array
    """Index into `stations`, int32."""
    time: Array
    """Instants, int64."""
    value: Array
    """In the variable's unit, float64. NaN stands for a blank cell."""
    reason: Array
    """A `Reason`, uint8."""

    @classmethod
    def joined(cls, variable: str, parts: Sequence[Self]) -> Self:
        """Return the parts' rows in order, with the stations sorted by id."""
        stations = tuple(sorted({name for part in parts for name in part.stations}))
        index = {name: number for number, name in enumerate(stations)}

        def renumbered(part: Self) -> Array:
            return np.array([index[name] for name in part.stations], np.int32).take(part.station)

        return cls(
            variable,
            stations,
            np.concatenate([np.empty(0, np.int32), *map(renumbered, parts)]),
            np.concatenate([np.empty(0, np.int64), *(part.time for part in parts)]),
            np.concatenate([np.empty(0, np.float64), *(part.value for part in parts)]),
            np.concatenate([np.empty(0, np.uint8), *(part.reason for part in parts)]),
        )

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, rows: Array | slice) -> Self:
        return replace(
            self,
            station=self.station[rows],
            time=self.time[rows],
            value=self.value[rows],
            reason=self.reason[rows],
        )

    @property
    def usable(self) -> Array:
        return (self.reason < INVALID) & ~np.isnan(self.value)

    @property
    def reporting(self) -> list[str]:
        """The stations that have a row."""
        return [self.stations[number] for number in np.flatnonzero(np.bincount(self.station))]

    def at(self, stations: set[str]) -> Self:
        wanted = np.array([name in stations for name in self.stations], bool)
        return self if wanted.all() else self[wanted[self.station]]

    def within(self, period: Period) -> Self:
        inside = (self.time >= period.start) & (self.time < period.stop)
        return self if inside.all() else self[inside]

    def order(self) -> Array:
        """Return the rows' numbers, sorted by station and time. Rows that tie keep their order."""
        # Files are mostly in time order, and then one linear sort by station is enough.
        small = self.station.astype(np.min_scalar_type(len(self.stations)))
        order = np.argsort(small, kind="stable")
        same_station = np.diff(small[order]) == 0
        time = self.time[order]
        if (same_station & (time[1:] < time[:-1])).any():
            return np.lexsort((self.time, small))
        return order

    def superseded(self) -> Array:
        """Mark the rows whose next one has the same station and time."""
        mask = np.zeros(len(self), bool)
        mask[:-1] = (self.station[1:] == self.station[:-1]) & (self.time[1:] == self.time[:-1])
        return mask

    def is_sorted(self) -> bool:
        """Tell whether the rows are sorted by station and time, with no time twice."""
        next_station = self.station[1:] > self.station[:-1]
        same_station = self.station[1:] == self.station[:-1]
        return bool((next_station | (same_station & (self.time[1:] > self.time[:-1]))).all())

    def latest(self) -> Self:
        """Sort by station and time. Of rows that share both, the last one is left."""
        if self.is_sorted():
            return self
        ordered = self[self.order()]
        superseded = ordered.superseded()
        return ordered[~superseded] if superseded.any() else ordered

    def by_station(self) -> Iterator[tuple[str, slice]]:
        """Yield each station and the slice of its rows. The rows must be sorted by station."""
        bounds = np.searchsorted(self.station, np.arange(len(self.stations) + 1, dtype=np.int32))
        for name, (start, stop) in zip(self.stations, pairwise(bounds), strict=True):
            if stop > start:
                yield name, slice(start, stop)
