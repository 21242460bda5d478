"""QR pivoting (Manohar et al., 2018), the method of PySensors."""

import numpy as np

from vsray.methods.selectors import Constraints, SensorStatistics
from vsray.network import gaps


class PivotedQR:
    """The column pivots of the centred readings: each has most variance left by those before.

    They are found as the pivots of a Cholesky factorisation of the covariance, which are the same
    and need no complete rows.
    """

    def choose(
        self, statistics: SensorStatistics, count: int, rules: Constraints, seed: int
    ) -> list[int]:
        scale = statistics.spread * statistics.weight
        variance = scale**2
        factors = np.zeros((count, len(scale)))
        required = np.flatnonzero(rules.required)
        free = rules.allowed.copy()
        chosen = []
        for rank in range(count):
            pivot = np.where(free, variance, -np.inf).argmax()
            pivot = required[rank] if rank < len(required) else pivot
            if variance[pivot] > 1e-9 * scale[pivot] ** 2:
                covariance = gaps.filled(statistics.correlation[pivot]) * scale * scale[pivot]
                left = covariance - factors[:rank, pivot] @ factors[:rank]
                # Correlations from different rows can claim more variance than a sensor has left.
                bound = np.sqrt(np.maximum(variance, 0))
                factors[rank] = np.clip(left / np.sqrt(variance[pivot]), -bound, bound)
                variance = variance - factors[rank] ** 2
            free[pivot] = False
            chosen.append(int(pivot))
        return chosen
