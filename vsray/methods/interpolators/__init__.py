"""Interpolators: estimators that need only a site's position, and no history there."""

from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from vsray.methods.estimators import State
from vsray.network import Array

INTERPOLATORS = {
    "network-median": "vsray.methods.interpolators.median:NetworkMedian",
    "idw": "vsray.methods.interpolators.idw:InverseDistance",
    "kriging": "vsray.methods.interpolators.kriging:Kriging",
}


@dataclass(frozen=True)
class Places:
    km: Array
    """Points in space, shape (places, 3), from `network.geography.points`."""
    traits: Array
    """Altitude and the like, each standardised, shape (places, traits)."""

    @property
    def placed(self) -> Array:
        """Which of them have a position."""
        return ~np.isnan(self.km[:, 0])

    def __getitem__(self, rows: Array) -> Self:
        return type(self)(self.km[rows], self.traits[rows])


class Interpolator(Protocol):
    def fit(self, values: Array, stations: Places) -> State:
        """Learn from the stations' readings, shape (steps, stations) with NaN in the gaps."""

    def predict(self, state: State, values: Array, stations: Places, sites: Places) -> Array:
        """Return estimates, shape (steps, sites), from `values` that have no gaps."""
