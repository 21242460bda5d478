"""Imputers: from a table with gaps to a guess for each of them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from vsray.network import Array

_SCREENED = {
    "mean": "baselines:MEAN",
    "knn": "screened:KNN",
    "tree": "baselines:TREE",
    "forest": "baselines:FOREST",
    "pmf": "baselines:PMF",
    "mice": "baselines:MICE",
}
IMPUTERS = {
    "profile": "vsray.methods.imputers.simple:Profile",
    "linear": "vsray.methods.imputers.simple:Linear",
    **{
        name + suffix: f"vsray.methods.imputers.{path}{variant}"
        for name, path in _SCREENED.items()
        for suffix, variant in {"": "", "-pca": ".with_pca"}.items()
    },
    "smoother": "vsray.methods.imputers.smoother:Smoother",
    "smoother-mlp": "vsray.methods.imputers.smoother_mlp:SmootherMLP",
}
AUTO = ("profile", "linear", "knn-pca", "smoother", "smoother-mlp")
"""The methods that compete by default, the simplest first."""
COSTLY = ("knn-pca", "smoother-mlp")
"""Those of them that would take most of the time, and seldom win."""


@dataclass(frozen=True)
class Table:
    """Related channels from the first step of the record on, scaled to about unit size."""

    values: Array
    """Shape (steps, columns), with NaN in the gaps."""
    usual: Array
    """The weekly profile of the standardised readings, in the same shape."""
    target: Array
    """The numbers of the columns to fill."""
    kind: Array
    """For each column, a number for what it measures. A direction's sine and cosine differ."""
    station: Array
    time_of_day: Array
    """For each step, from 0 to 1."""
    day: int
    """The steps in a day, and at least 1."""
    causal: bool = False
    """Whether a guess must do without later rows."""


class Guess(NamedTuple):
    """Both fields have the shape (rows, targets). Only the cells of gaps mean anything."""

    value: Array
    sigma: Array
    """Proportional to the expected error, as far as the method can tell."""

    @classmethod
    def plain(cls, value: Array) -> "Guess":
        return cls(value, np.ones_like(value))


Filler = Callable[[Table, slice], Guess]
"""A fitted imputer. What it says of a row does not depend on which others are asked for.

One that can learn from further readings more cheaply than by a new fit has `refitted(table)`.
"""


class Imputer(Protocol):
    anomalies: bool
    """Whether it works on departures from the profile, of square roots where a quantity starts at
    zero. If not, it works on the standardised readings."""

    def fit(self, table: Table, seed: int) -> Filler: ...
