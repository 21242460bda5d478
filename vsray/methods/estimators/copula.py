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
        feature_scores = _normal_scores(features, state["features"])
        return state | Ridge().fit(feature_scores, _normal_scores(targets, state["targets"]), seed)

    def predict(self, state: State, features: Array) -> Array:
        scores = Ridge().predict(state, _normal_scores(features, state["features"]))
        columns = zip(scores.T, state["targets"].T, strict=True)
        return np.column_stack([np.interp(score, _SCORES, values) for score, values in columns])


def _normal_scores(values: Array, quantiles: Array) -> Array:
    """Return normal scores. Ties, such as no rain, get the mean of the scores that they span."""
    scores = np.empty(values.shape, np.float32)
    for column in range(values.shape[1]):
        knots, knot_of_level = np.unique(quantiles[:, column], return_inverse=True)
        tied = np.bincount(knot_of_level, _SCORES) / np.bincount(knot_of_level)
        scores[:, column] = np.interp(values[:, column], knots, tied)
    return np.where(np.isnan(values), np.float32(np.nan), scores)
