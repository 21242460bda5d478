"""Ordinary kriging, with altitude and other station columns in the kernel (Cressie, 1993)."""

import numpy as np
from scipy import linalg, optimize
from scipy.spatial.distance import cdist, pdist

from vsray.methods.density.moments import shared_sums
from vsray.methods.estimators import State
from vsray.methods.interpolators import Places
from vsray.network import Array, gaps

# Stations differ in much the same way day after day, so a long record is worth few maps.
_INDEPENDENT_MAPS = 3
_PRIOR_WIDTH = 1.5  # of each parameter's logarithm


class Kriging:
    """Each step is a field with an unknown mean.

    Its covariance is exponential in the distance over position and traits, plus a linear trend in
    each trait (a lapse rate), plus each station's own noise. The parameters are the noise, the
    range in km, each trait's range and each trait's trend. They maximise the restricted likelihood,
    under weak priors.
    """

    def fit(self, values: Array, stations: Places) -> State:
        traits = stations.traits.shape[1]
        distances = pdist(stations.km)
        range_km = np.median(distances[distances > 0]) if distances.any() else 1.0
        prior = np.log([0.5, range_km, *[3.0] * traits, *[0.1] * traits])
        readings = (~np.isnan(values)).sum(axis=0)
        is_regular = readings >= max(np.median(readings) / 2, 1)
        variogram = _variogram(values[:, is_regular])
        if is_regular.sum() < 4 or not variogram.any():
            return {"parameters": np.exp(prior)}
        # The unknown mean has no effect on contrasts between stations.
        contrasts = linalg.null_space(np.ones((1, is_regular.sum())))
        observed = -contrasts.T @ variogram @ contrasts
        regular = stations[is_regular]

        def cost(logarithms: Array) -> float:
            expected = contrasts.T @ _with_noise(np.exp(logarithms), regular) @ contrasts
            scale = max(np.trace(np.linalg.solve(expected, observed)) / len(expected), 1e-12)
            deviance = len(expected) * np.log(scale) + np.linalg.slogdet(expected)[1]
            penalty = (((logarithms - prior) / _PRIOR_WIDTH) ** 2).sum()
            return float(_INDEPENDENT_MAPS * deviance + penalty)

        best = optimize.minimize(cost, prior, bounds=[(each - 6, each + 6) for each in prior])
        return {"parameters": np.exp(best.x)}

    def predict(self, state: State, values: Array, stations: Places, sites: Places) -> Array:
        weights, _ = _solved(state["parameters"], stations, sites)
        return values @ weights[:-1]


def error_covariance(state: State, stations: Places, sites: Places) -> Array:
    """Return the covariance of the errors at the sites, up to a factor, shape (sites, sites)."""
    weights, with_sites = _solved(state["parameters"], stations, sites)
    return _with_noise(state["parameters"], sites) - with_sites.T @ weights


def _solved(parameters: Array, stations: Places, sites: Places) -> tuple[Array, Array]:
    """Return the kriging system's solution and its right side, shape (stations + 1, sites)."""
    # The last row and column make the weights sum to one.
    system = np.ones((len(stations.km) + 1,) * 2)
    system[:-1, :-1] = _with_noise(parameters, stations)
    system[-1, -1] = 0
    with_sites = np.vstack([_covariance(parameters, stations, sites), np.ones(len(sites.km))])
    return np.linalg.solve(system, with_sites), with_sites


def _covariance(parameters: Array, left: Places, right: Places) -> Array:
    ranges, trends = np.split(parameters[2:], 2)
    points = (np.hstack([side.km / parameters[1], side.traits / ranges]) for side in (left, right))
    return np.exp(-cdist(*points)) + (left.traits * trends) @ right.traits.T


def _with_noise(parameters: Array, stations: Places) -> Array:
    return _covariance(parameters, stations, stations) + parameters[0] * np.eye(len(stations.km))


def _variogram(values: Array) -> Array:
    """Return half of each pair's mean squared difference. An unknown pair gets the others' mean."""
    centred = np.ascontiguousarray(values - gaps.mean(values.reshape(-1, 1), 0), np.float32)
    sums = shared_sums(centred, centred)
    squared_differences = sums.left_squares + sums.right_squares - 2 * sums.products
    variogram = gaps.ratio(squared_differences, 2 * sums.count)
    variogram = np.where(np.isnan(variogram), gaps.mean(variogram.reshape(-1, 1), 0), variogram)
    np.fill_diagonal(variogram, 0)
    return variogram
