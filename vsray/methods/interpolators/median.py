"""The trivial interpolator, which ignores where anything is."""

import numpy as np

from vsray.methods.estimators import State
from vsray.methods.interpolators import Places
from vsray.network import Array


class NetworkMedian:
    def fit(self, values: Array, stations: Places) -> State:
        return {}

    def predict(self, state: State, values: Array, stations: Places, sites: Places) -> Array:
        return np.median(values, axis=1, keepdims=True).repeat(len(sites.km), axis=1)
