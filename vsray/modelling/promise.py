"""What a plan promises of one variable's virtual sensors, for the years after its record."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from vsray.evaluation.widening import Widening
from vsray.network import Array
from vsray.network.clock import DAY, YEAR, Grid

WORSE_THAN_PLANNED = 1.5
"""A sensor has broken its promise if its error is more than this multiple of it."""


@dataclass(frozen=True)
class Promise:
    """By default it is empty, as for a run that is no plan."""

    mae: dict[str, float] = field(default_factory=dict)
    """By station, the error to expect in the first year. One that could not be judged has none."""
    yearly: tuple[float, ...] = (1.0,)
    """Each year's error, as a multiple of the first's."""
    last_measured: dict[str, int] = field(default_factory=dict)
    """By station, the local day of its last reading, counted as in `Grid.calendar`."""
    widening: Widening = field(default_factory=Widening)
    untested: tuple[str, ...] = ()
    """The stations that could not be judged, and so took no part in the `widening`."""

    def last_days(self, stations: Sequence[str]) -> Array:
        """Return the days on which sites were last measured. Without one, a site never ages."""
        return np.array([self.last_measured.get(station, np.inf) for station in stations])

    def ages(self, stations: Sequence[str], grid: Grid) -> Array:
        """Return the years since each site was last measured, shape (steps, stations)."""
        days = grid.calendar[0][:, None] - self.last_days(stations)
        return np.maximum(days * DAY / YEAR, 0)

    def errors(self, stations: Sequence[str], grid: Grid) -> Array:
        """Return the promised MAE, shape (steps, stations). Past the last year there is none."""
        year = np.maximum(np.ceil(self.ages(stations, grid)) - 1, 0).astype(int)
        multiple = np.append(self.yearly, np.nan)[np.minimum(year, len(self.yearly))]
        return multiple * [self.mae.get(station, np.nan) for station in stations]

    def renewed(self, days: Mapping[str, int]) -> Self:
        """Return the promise once some of its sites have been measured again, up to these days."""
        return replace(self, last_measured={**self.last_measured, **days})
