"""Readings as they were taken: one per row, at any time, each with the reason for its flag."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from itertools import pairwise
from typing import Self

import numpy as np

from vsray.network import Array


class Reason(IntEnum):
    """Why a reading is not plainly `ok`. The store holds the label, never the number."""

    NONE = 0
    # Suspect: unusual, but in use.
    CONSTANT = 10
    PUBLISHER_DOUBT = 11
    # Invalid: stored, but not used.
    PUBLISHER = 100
    OUT_OF_RANGE = 101
    DEAD = 102
    SPIKE = 103
    # Set aside: counted, but not stored.
    SKIPPED_HOUR = 200
    NO_TIME = 201
    NO_STATION = 202
    OUTSIDE_PERIOD = 203

    @property
    def label(self) -> str:
        return self.name.lower() if self else ""

    @property
    def flag(self) -> str:
        return "invalid" if self >= INVALID else "suspect" if self else "ok"


INVALID = Reason.PUBLISHER
"""Reasons from this one up keep a reading out of use."""
SET_ASIDE = Reason.SKIPPED_HOUR
"""Reasons from this one up keep a reading out of the store."""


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
        """The parts' rows in order, with the stations sorted by id."""
        stations = tuple(sorted({name for part in parts for name in part.stations}))
        index = {name: number for number, name in enumerate(stations)}

        def renumbered(part: Self) -> Array:
            return np.array([index[name] for name in part.stations], np.int32)[part.station]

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
        return self[np.array([name in stations for name in self.stations], bool)[self.station]]

    def latest(self) -> Self:
        """Sorted by station and time. Of rows that share both, the last one is left."""
        # Files are mostly in time order, and then one linear sort by station is enough.
        small = self.station.astype(np.min_scalar_type(len(self.stations)))
        ordered = self[np.argsort(small, kind="stable")]
        same_station = ordered.station[1:] == ordered.station[:-1]
        if not (same_station & (ordered.time[1:] <= ordered.time[:-1])).any():
            return ordered
        ordered = ordered[np.lexsort((ordered.time, ordered.station))]
        repeated = same_station & (ordered.time[1:] == ordered.time[:-1])
        return ordered[np.append(~repeated, True)]

    def by_station(self) -> Iterator[tuple[str, slice]]:
        """Each station that has rows, and where they are. The rows must be sorted by station."""
        bounds = np.searchsorted(self.station, np.arange(len(self.stations) + 1))
        for name, (start, stop) in zip(self.stations, pairwise(bounds), strict=True):
            if stop > start:
                yield name, slice(start, stop)
