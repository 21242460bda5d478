"""Inverse distance weighting (Shepard, 1968; Eq. 11 and 12 of the KL-fusion paper)."""

import numpy as np
from scipy.spatial.distance import cdist

from vsray.methods.estimators import State
from vsray.methods.interpolators import Places
from vsray.network import Array


def idw_weights(distance_km: Array) -> Array:
    """Return weights, shape (sites, stations), that sum to 1 for each site."""
    weights = np.maximum(distance_km, 1e-6) ** -2.0  # a site on top of stations takes their mean
    return weights / weights.sum(axis=1, keepdims=True)


class InverseDistance:
    def fit(self, values: Array, stations: Places) -> State:
        return {}

    def predict(self, state: State, values: Array, stations: Places, sites: Places) -> Array:
        return values @ idw_weights(cdist(sites.km, stations.km)).T
