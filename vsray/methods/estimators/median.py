"""The trivial estimators, which use no feature."""

import numpy as np

from vsray.methods.estimators import State
from vsray.network import Array, gaps


class Median:
    """Each target's median: the constant with the least absolute error."""

    def fit(self, features: Array, targets: Array, seed: int) -> State:
        return {"median": gaps.quantiles(targets, [0.5], 0)[0]}

    def predict(self, state: State, features: Array) -> Array:
        return np.tile(state["median"], (len(features), 1))


class Zero(Median):
    """No correction at all, which leaves a forecaster with persistence."""

    def fit(self, features: Array, targets: Array, seed: int) -> State:
        return {"median": np.zeros(targets.shape[1])}
