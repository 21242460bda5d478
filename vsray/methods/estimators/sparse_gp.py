"""Sparse Gaussian process regression (Titsias, 2009; Eq. 19 to 24 of the VSG-SGL paper)."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg
from scipy.spatial.distance import cdist

from vsray.methods.estimators import State
from vsray.network import Array, gaps


@dataclass(frozen=True)
class SparseGP:
    """A Gaussian process with an RBF kernel on `inducing` points, at a cost linear in the rows.

    GPyTorch learns the points and the kernel from `sample` rows of the fullest target. Each
    target's posterior is then solved on all the rows that it has.
    """

    inducing: int = 96
    sample: int = 1500
    steps: int = 40

    def fit(self, features: Array, targets: Array, seed: int) -> State:
        from vsray.methods.estimators.sparse_gp_kernel import learn_kernel

        known = ~np.isnan(targets)
        fullest = known.sum(axis=0).argmax()
        rows = np.flatnonzero(known[:, fullest])
        rows = np.random.default_rng(seed).permutation(rows)[: self.sample]
        points, length, noise = learn_kernel(
            features[rows], targets[rows, fullest], self.inducing, self.steps
        )
        state = {"points": points / length, "length": length, "mean": gaps.mean(targets, 0)}
        # With the points' own kernel whitened, the posterior mean is a ridge regression.
        prior = _kernel(state, points) + 1e-8 * np.eye(len(points))
        whitening = linalg.solve_triangular(linalg.cholesky(prior), np.eye(len(points)))
        basis = _kernel(state, features) @ whitening
        weights = np.empty((len(points), targets.shape[1]))
        for column, rows in enumerate(known.T):
            gram = basis[rows].T @ basis[rows] + noise * np.eye(len(points))
            moment = basis[rows].T @ (targets[rows, column] - state["mean"][column])
            weights[:, column] = whitening @ linalg.cho_solve(linalg.cho_factor(gram), moment)
        return state | {"weights": weights}

    def predict(self, state: State, features: Array) -> Array:
        return _kernel(state, features) @ state["weights"] + state["mean"]


def _kernel(state: State, features: Array) -> Array:
    return np.exp(-cdist(features / state["length"], state["points"], "sqeuclidean") / 2)
