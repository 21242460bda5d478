"""Where new sensors should stand."""

import numpy as np
from scipy.spatial.distance import cdist

from vsray.methods.selectors.conditioning import Conditioned
from vsray.network import Array


def most_informative(covariance: Array, is_candidate: Array, count: int) -> dict[int, float]:
    """Choose sites one by one, each the candidate that most lowers the others' uncertainty.

    `covariance` is that of the errors at all the sites, given the present stations. The result has
    each choice's gain: by what share it lowers the sum of the other sites' standard deviations.
    A sensor's gain at its own site does not count, or the most remote would always win.
    """
    errors = Conditioned(covariance, [])
    free = is_candidate.copy()
    ones = np.ones(len(covariance))
    chosen = {}
    for _ in range(min(count, int(free.sum()))):
        candidates = np.flatnonzero(free)
        deviation = np.sqrt(errors.variance)
        elsewhere = errors.gains(candidates, ones, ones) - deviation[candidates]
        best = int(candidates[elsewhere.argmax()])
        chosen[best] = float(elsewhere.max() / max(deviation.sum() - deviation[best], 1e-30))
        errors.keep(best)
        free[best] = False
    return chosen


def evenly_spaced(stations_km: Array, candidates_km: Array, count: int) -> list[int]:
    """Choose candidates one by one, each the furthest from every station and earlier choice."""
    distance = cdist(candidates_km, stations_km).min(axis=1)
    chosen: list[int] = []
    for _ in range(min(count, len(distance))):
        chosen.append(int(distance.argmax()))
        from_choice = np.linalg.norm(candidates_km - candidates_km[chosen[-1]], axis=1)
        distance = np.minimum(distance, from_choice)
        distance[chosen] = -1
    return chosen
