"""Ridge regression (Hoerl and Kennard, 1970) on targets with gaps."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.linalg import lapack

from vsray.methods.estimators import State
from vsray.network import Array, gaps

_FOLDS = 4
_FEW_GAPS = 0.1  # of the rows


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
        blocks = np.array_split(design, _FOLDS)
        grams = np.stack([_gram(block) for block in blocks])
        pairs = zip(blocks, np.array_split(gaps.filled(targets), _FOLDS), strict=True)
        moments = np.stack([block.T @ wanted for block, wanted in pairs], dtype=float)
        gram = grams.sum(axis=0)
        moment = moments.sum(axis=0)

        # A search for the penalty on each target's own rows would take most of the time. So those
        # with few gaps have them filled by a first fit, and share one search on all the rows.
        penalties = np.empty(targets.shape[1])
        is_filled = np.zeros(targets.shape[1], bool)
        weights = np.empty_like(moment)
        least = min(self.penalties)
        own_grams = []
        ends = np.cumsum([len(block) for block in blocks])[:-1]
        for columns, absent in _by_gaps(targets):
            rows = np.flatnonzero(absent)
            if len(rows) <= _FEW_GAPS * len(absent):
                missed = design.take(rows, axis=0)
                own = gram - _gram(missed)
                weights[:, columns] = _solve(own, moment[:, columns], least)
                first = weights[:, columns].astype(design.dtype)
                parts = np.split(missed, np.searchsorted(rows, ends))
                moments[:, :, columns] += [part.T @ (part @ first) for part in parts]
                is_filled[columns] = True
            else:
                by_block = np.stack(list(map(_gram_without, blocks, np.split(absent, ends), grams)))
                penalties[columns] = self._best_penalties(by_block, moments[:, :, columns])
                own = by_block.sum(axis=0)
            own_grams.append((columns, own))
        if is_filled.any():
            penalties[is_filled] = self._best_penalties(grams, moments[:, :, is_filled])

        is_solved = is_filled & (penalties == least)
        for columns, own in own_grams:
            for penalty in set(penalties[columns[~is_solved[columns]]]):
                alike = columns[penalties[columns] == penalty]
                weights[:, alike] = _solve(own, moment[:, alike], penalty)
        if self.centre == "median":
            sample = gaps.sample_rows(targets, gaps.MEDIAN_ROWS)
            residuals = targets[sample] - design[sample] @ weights.astype(design.dtype)
            weights[-1] += gaps.quantiles(residuals, [0.5], 0)[0]
        return {"weights": weights}

    def predict(self, state: State, features: Array) -> Array:
        weights = state["weights"].astype(features.dtype)
        return features @ weights[:-1] + weights[-1]

    def _best_penalties(self, grams: Array, moments: Array) -> Array:
        """Return each target's, from each block's X'X (blocks, features, features) and X'Y."""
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
        return best


def _by_gaps(targets: Array) -> list[tuple[Array, Array]]:
    """Return each set of columns that lack the same rows, with a mask of those rows."""
    absent = np.ascontiguousarray(np.isnan(targets).T)
    alike: dict[bytes, list[int]] = {}
    for column, rows in enumerate(np.packbits(absent, axis=1)):
        alike.setdefault(rows.tobytes(), []).append(column)
    return [(np.array(columns), absent[columns[0]]) for columns in alike.values()]


def _gram(design: Array) -> Array:
    return (design.T @ design).astype(float)


def _gram_without(design: Array, absent: Array, whole: Array) -> Array:
    """Return X'X without the `absent` rows, given that of the `whole` design."""
    if 2 * absent.sum() < len(absent):
        return whole - _gram(design[absent])
    return _gram(design[~absent])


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
