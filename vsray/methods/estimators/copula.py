"""A Gaussian copula (Eq. 14 and 15 of the KL-fusion paper), conditioned on the features."""

import numpy as np
from scipy.special import ndtri

from vsray.methods.estimators import State
from vsray.methods.estimators.ridge import Ridge
from vsray.network import Array, gaps

_LEVELS = (np.arange(400) + 0.5) / 400
_SCORES = ndtri(_LEVELS)


class ConditionalCopula:
    """Each column keeps its own distribution, and their normal scores are jointly Gaussian.

    The estimate is the conditional median. It never leaves the range seen in training.
    """

    def fit(self, features: Array, targets: Array, seed: int) -> State:
        state = {
            "features": gaps.quantiles(features, _LEVELS, 0),
            "targets": gaps.quantiles(targets, _LEVELS, 0),
        }
        scores = _scores(features, state["features"]), _scores(targets, state["targets"])
        return state | Ridge().fit(*scores, seed)

    def predict(self, state: State, features: Array) -> Array:
        scores = Ridge().predict(state, _scores(features, state["features"]))
        columns = zip(scores.T, state["targets"].T, strict=True)
        return np.column_stack(
            [np.interp(score, _SCORES, quantiles) for score, quantiles in columns]
        )


def _scores(values: Array, quantiles: Array) -> Array:
    """Normal scores. A value that repeats, such as no rain, gets the mean of those that it
    spans."""
    scores = np.empty(values.shape, np.float32)
    for column, own in enumerate(quantiles.T):
        knots, which = np.unique(own, return_inverse=True)
        tied = np.bincount(which, _SCORES) / np.bincount(which)
        scores[:, column] = np.interp(values[:, column], knots, tied)
    return np.where(np.isnan(values), np.float32(np.nan), scores)
