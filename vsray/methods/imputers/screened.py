"""The cross-location paper's method: a few correlated columns fill each target."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar, Self

import numpy as np
from scipy.special import stdtr

from vsray.evaluation import significance
from vsray.methods.density.moments import shared_sums
from vsray.methods.imputers import Filler, Guess, Table
from vsray.methods.imputers.completers import Completer, IterativePCA, Neighbours
from vsray.network import Array, gaps

_MOST_ROWS = 4000  # of a longer record an even sample is fitted, which keeps the cost linear


def screen(values: Array, column: int, candidates: Array) -> Array:
    """Return the candidates most correlated with a column, of those with p < 0.05 (Eq. 1 to 3).

    They are four, or five if a fifth of the column is missing.
    """
    sums = shared_sums(values[:, [column]], values[:, candidates])
    strength = np.minimum(np.abs(gaps.filled(sums.correlation()[0])), 1 - 1e-12)
    freedom = np.maximum(sums.count[0] - 2, 1e-9)
    p_value = 2 * stdtr(freedom, -strength * np.sqrt(freedom / (1 - strength**2)))
    order = np.argsort(-strength, kind="stable")
    most = 5 if np.isnan(values[:, column]).mean() >= 0.195 else 4
    return candidates[order[p_value[order] < significance.LEVEL][:most]]


@dataclass(frozen=True)
class Screened:
    """The inputs are the same variable at other stations or, if the table has none, the station's
    other variables. A target that correlates with nothing gets its mean."""

    pca: bool = False
    anomalies: ClassVar[bool] = False

    @classmethod
    def with_pca(cls) -> Self:
        return cls(pca=True)

    def completer(self, seed: int) -> Completer:
        raise NotImplementedError

    def fit(self, table: Table, seed: int) -> Filler:
        fitted = []
        for column in table.target:
            elsewhere = table.station != table.station[column]
            alike = table.kind == table.kind[column]
            candidates = np.flatnonzero(elsewhere & alike if elsewhere.any() else ~alike)
            columns = np.append(column, screen(table.values, column, candidates))
            matrix = table.values[:: -(-len(table.values) // _MOST_ROWS), columns].astype(float)
            completer = IterativePCA(self.completer(seed)) if self.pca else self.completer(seed)
            fitted.append((columns, completer.fit(matrix)))
        return partial(_fill, fitted)


def _fill(fitted: list[tuple[Array, Completer]], table: Table, rows: slice) -> Guess:
    result = table.values[rows, table.target].astype(float)
    for series, (columns, completer) in zip(result.T, fitted, strict=True):
        if (missing := np.isnan(series)).any():
            matrix = table.values[rows, columns][missing].astype(float)
            series[missing] = completer.transform(matrix)[:, 0]
    return Guess.plain(result)


class KNN(Screened):
    def completer(self, seed: int) -> Completer:
        return Neighbours()
