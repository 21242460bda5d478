"""Ways to complete a small matrix row by row, with scikit-learn's `fit` and `transform`."""

from dataclasses import dataclass, field
from typing import Protocol, Self

import numpy as np
from scipy.spatial import KDTree

from vsray.methods.gaussian import gap_patterns
from vsray.network import Array, gaps


class Completer(Protocol):
    def fit(self, matrix: Array) -> Self: ...

    def transform(self, matrix: Array) -> Array: ...


@dataclass
class Neighbours:
    """The mean of the `count` nearest complete rows, weighted by inverse distance.

    These are Eq. 4 to 6 of the VSG-SGL paper. A row with no reading at all gets the mean.
    """

    count: int = 5
    donors: Array = field(init=False)

    def fit(self, matrix: Array) -> Self:
        complete = matrix[~np.isnan(matrix).any(axis=1)]
        self.donors = complete if len(complete) >= self.count else gaps.filled(matrix)
        return self

    def transform(self, matrix: Array) -> Array:
        result = gaps.filled(matrix)
        ranks = range(1, min(self.count, len(self.donors)) + 1)
        for rows, absent in gap_patterns(np.isnan(matrix)):
            if len(present := np.setdiff1d(np.arange(matrix.shape[1]), absent)):
                # A tree serves few rows, so one that is quick to build is best.
                tree = KDTree(self.donors[:, present], compact_nodes=False, balanced_tree=False)
                distance, nearest = tree.query(matrix[rows][:, present], ranks)
                weight = 1 / np.maximum(distance, 1e-9)[:, :, None]
                donated = self.donors[:, absent][nearest]
                result[rows[:, None], absent] = (weight * donated).sum(axis=1) / weight.sum(axis=1)
        return result


@dataclass
class Factorisation:
    """Probabilistic matrix factorisation (Mnih and Salakhutdinov, 2007): the most probable
    factors, by alternating least squares."""

    rank: int = 2
    penalty: float = 0.1
    rounds: int = 15
    loadings: Array = field(init=False)

    def fit(self, matrix: Array) -> Self:
        self.loadings = np.linalg.svd(gaps.filled(matrix), full_matrices=False)[2][: self.rank].T
        for _ in range(self.rounds):
            self.loadings = self._factors(matrix.T, self._factors(matrix, self.loadings))
        return self

    def transform(self, matrix: Array) -> Array:
        rebuilt = self._factors(matrix, self.loadings) @ self.loadings.T
        return np.where(np.isnan(matrix), rebuilt, matrix)

    def _factors(self, matrix: Array, other: Array) -> Array:
        """Find each row's factors by ridge regression of its readings on the `other` side's."""
        rank = other.shape[1]
        products = (other[:, :, None] * other[:, None]).reshape(len(other), -1)
        grams = (~np.isnan(matrix) @ products).reshape(-1, rank, rank) + self.penalty * np.eye(rank)
        return np.linalg.solve(grams, (gaps.filled(matrix) @ other)[:, :, None])[:, :, 0]


@dataclass
class IterativePCA:
    """Algorithm 1 of the cross-location paper, from the guesses of `start`. Only gaps change.

    Each round's components are kept, so that any row can later be taken through the same rounds.
    The paper does not give their number: they explain `explained` of the first round's variance,
    and are fewer than the columns.
    """

    start: Completer
    tolerance: float = 1e-4
    most_rounds: int = 50
    explained: float = 0.9
    rounds: list[tuple[Array, Array]] = field(init=False)

    def fit(self, matrix: Array) -> Self:
        current = self.start.fit(matrix).transform(matrix)
        self.rounds = []
        rank = 0
        while len(self.rounds) < self.most_rounds and matrix.shape[1] > 1:
            centre = current.mean(axis=0)
            variances, directions = np.linalg.eigh((current - centre).T @ (current - centre))
            enough = np.cumsum(variances[::-1]) >= self.explained * variances.sum()
            rank = rank or min(int(enough.argmax()) + 1, matrix.shape[1] - 1)
            self.rounds.append((centre, directions[:, -rank:] @ directions[:, -rank:].T))
            before = current
            current = _projected(matrix, before, *self.rounds[-1])
            if np.linalg.norm(current - before) <= self.tolerance * np.linalg.norm(before):
                break
        return self

    def transform(self, matrix: Array) -> Array:
        current = self.start.transform(matrix)
        for centre, projection in self.rounds:
            current = _projected(matrix, current, centre, projection)
        return current


def _projected(matrix: Array, current: Array, centre: Array, projection: Array) -> Array:
    return np.where(np.isnan(matrix), centre + (current - centre) @ projection, current)
