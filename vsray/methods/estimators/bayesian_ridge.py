"""Bayesian ridge regression (Eq. 13 to 17 of the VSG-SGL paper)."""

import numpy as np

from vsray.methods.estimators import State
from vsray.methods.estimators.ridge import Ridge
from vsray.network import Array


class BayesianRidge(Ridge):
    """The posterior mean, with the noise and the prior that maximise each target's evidence."""

    def fit(self, features: Array, targets: Array, seed: int) -> State:
        from sklearn import linear_model

        weights = np.zeros((features.shape[1] + 1, targets.shape[1]))
        for column, target in enumerate(targets.T):
            known = ~np.isnan(target)
            if known.sum() > 1:
                model = linear_model.BayesianRidge()
                model.fit(features[known].astype(float), target[known])
                weights[:, column] = [*model.coef_, model.intercept_]
        return {"weights": weights}
