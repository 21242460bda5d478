"""Ridge regression (Hoerl and Kennard, 1970) on targets with gaps."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import numpy as np
from scipy.linalg import lapack

from vsray.methods.estimators import State
from vsray.network import Array, gaps

_FOLDS = 4


@dataclass(frozen=True)
class Ridge:
    """Each target is fitted on the rows that it has, with a penalty of its own.

    It rises through `penalties` for as long as that helps on blocks of time left out in turn. It is
    a share of the number of rows, so it is the noise variance assumed in each unit-sized feature.
    """

    penalties: tuple[float, ...] = (3.0, 0.3, 0.05, 0.01, 0.001)
    centre: Literal["median", "mean"] = "median"
    """Which error is made zero: the median suits absolute error, and the mean squared error."""

    def fit(self, features: Array, targets: Array, seed: int) -> State:
        design = np.column_stack([features, np.ones(len(features), features.dtype)])
        bounds = np.linspace(0, len(design), _FOLDS + 1).astype(int)
        folds = [slice(*pair) for pair in pairwise(bounds)]
        full_grams = [_gram(design[fold]) for fold in folds]
        moments = np.stack([design[fold].T @ gaps.filled(targets[fold]) for fold in folds])
        weights = np.zeros((design.shape[1], targets.shape[1]))
        # Targets with the same gaps share their factorisations.
        by_gaps: dict[bytes, list[int]] = {}
        for column, absent in enumerate(np.isnan(targets).T):
            by_gaps.setdefault(np.packbits(absent).tobytes(), []).append(column)
        for columns in by_gaps.values():
            absent = np.isnan(targets[:, columns[0]])
            pairs = zip(full_grams, folds, strict=True)
            grams = np.stack([_without(gram, design[fold], absent[fold]) for gram, fold in pairs])
            weights[:, columns] = self._cross_validated(grams, moments[:, :, columns].astype(float))
        if self.centre == "median":
            residuals = targets - design @ weights.astype(design.dtype)
            weights[-1] += gaps.quantiles(residuals, [0.5], 0)[0]
        return {"weights": weights}

    def predict(self, state: State, features: Array) -> Array:
        return features @ state["weights"][:-1] + state["weights"][-1]

    def _cross_validated(self, grams: Array, moments: Array) -> Array:
        """Return the weights, from each fold's X'X (folds, features, features) and X'Y."""
        gram = grams.sum(axis=0)
        moment = moments.sum(axis=0)
        trained = list(zip(gram - grams, moment - moments, grams, moments, strict=True))
        best = np.zeros(moment.shape[1])
        least = np.full(moment.shape[1], np.inf)
        improving = np.ones(moment.shape[1], bool)
        for penalty in sorted(self.penalties):
            cost = np.zeros(moment.shape[1])
            for other_gram, other_moment, held_gram, held_moment in trained:
                weights = _solve(other_gram, other_moment, penalty)
                # The held-out squared error, less y'y, which no penalty changes.
                cost += (weights * (held_gram @ weights - 2 * held_moment)).sum(axis=0)
            improving &= cost <= least
            if not improving.any():
                break
            best[improving] = penalty
            least[improving] = cost[improving]
        weights = np.empty_like(moment)
        for penalty in np.unique(best):
            weights[:, best == penalty] = _solve(gram, moment[:, best == penalty], penalty)
        return weights


def _gram(design: Array) -> Array:
    return (design.T @ design).astype(float)


def _without(gram: Array, design: Array, absent: Array) -> Array:
    """Return X'X over the rows that are not absent, by the shorter way."""
    return gram - _gram(design[absent]) if absent.mean() < 0.5 else _gram(design[~absent])


def _solve(gram: Array, moment: Array, penalty: float) -> Array:
    rows = max(gram[-1, -1], 1)
    penalised = gram.copy()
    penalised.flat[:: len(gram) + 1] += penalty * rows
    penalised[-1, -1] = rows  # the intercept is free
    # LAPACK itself, since SciPy's checks take as long as a solve of this size.
    _, weights, failed = lapack.dposv(penalised.T, moment, lower=True, overwrite_a=True)
    if failed:
        raise np.linalg.LinAlgError("The features' Gram matrix is not positive definite.")
    return np.asarray(weights)
