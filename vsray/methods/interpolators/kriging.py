"""Ordinary kriging, with altitude and other station columns in the kernel (Cressie, 1993)."""

import numpy as np
from scipy import linalg, optimize
from scipy.spatial.distance import cdist, pdist

from vsray.methods.density.moments import shared_sums
from vsray.methods.estimators import State
from vsray.methods.interpolators import Places
from vsray.network import Array, gaps

# Stations differ in much the same way day after day, so a long record is worth few independent
# maps.
_INDEPENDENT_MAPS = 3
_PRIOR_WIDTH = 1.5  # of each parameter's logarithm


class Kriging:
    """Each step is a field with an unknown mean. Its covariance is exponential in the distance over
    position and traits, plus a linear trend in each trait (a lapse rate), plus each station's own
    noise. The parameters maximise the restricted likelihood, under weak priors.
    """

    def fit(self, values: Array, stations: Places) -> State:
        traits, apart = stations.traits.shape[1], pdist(stations.km)
        reach = np.median(apart[apart > 0]) if apart.any() else 1.0
        prior = np.log([0.5, reach, *[3.0] * traits, *[0.1] * traits])
        variogram, full = _variogram(values)
        if full.sum() < 4 or not variogram.any():
            return {"parameters": np.exp(prior)}
        # Contrasts between stations, on which the unknown mean has no effect.
        contrasts, places = linalg.null_space(np.ones((1, full.sum()))), stations[full]
        observed = -contrasts.T @ variogram @ contrasts

        def cost(logarithms: Array) -> float:
            expected = contrasts.T @ _among(np.exp(logarithms), places) @ contrasts
            scale = max(np.trace(np.linalg.solve(expected, observed)) / len(expected), 1e-12)
            deviance = len(expected) * np.log(scale) + np.linalg.slogdet(expected)[1]
            return float(
                _INDEPENDENT_MAPS * deviance + (((logarithms - prior) / _PRIOR_WIDTH) ** 2).sum()
            )

        best = optimize.minimize(cost, prior, bounds=[(each - 6, each + 6) for each in prior])
        return {"parameters": np.exp(best.x)}

    def predict(self, state: State, values: Array, stations: Places, sites: Places) -> Array:
        # The last row and column make the weights sum to one.
        system = np.ones((len(stations.km) + 1,) * 2)
        system[:-1, :-1], system[-1, -1] = _among(state["parameters"], stations), 0
        towards = np.vstack(
            [_between(state["parameters"], stations, sites), np.ones(len(sites.km))]
        )
        return values @ np.linalg.solve(system, towards)[:-1]


def _between(parameters: Array, left: Places, right: Places) -> Array:
    """The parameters are the noise, the range in km, each trait's range, and each trait's trend."""
    ranges, trends = np.split(parameters[2:], 2)
    points = (np.hstack([side.km / parameters[1], side.traits / ranges]) for side in (left, right))
    return np.exp(-cdist(*points)) + (left.traits * trends) @ right.traits.T


def _among(parameters: Array, stations: Places) -> Array:
    return _between(parameters, stations, stations) + parameters[0] * np.eye(len(stations.km))


def _variogram(values: Array) -> tuple[Array, Array]:
    """Half of each pair's mean squared difference, among the stations that report at least half as
    often as the median one; and which those are."""
    readings = (~np.isnan(values)).sum(axis=0)
    full = readings >= max(np.median(readings) / 2, 1)
    centred = np.ascontiguousarray(
        values[:, full] - gaps.mean(values.reshape(-1, 1), 0), np.float32
    )
    sums = shared_sums(centred, centred)
    variogram = gaps.ratio(
        sums.left_squares + sums.right_squares - 2 * sums.products, 2 * sums.count
    )
    variogram = np.where(np.isnan(variogram), gaps.mean(variogram.reshape(-1, 1), 0), variogram)
    np.fill_diagonal(variogram, 0)
    return variogram, full
