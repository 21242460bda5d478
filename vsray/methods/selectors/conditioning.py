"""What stays unknown about a network once some of its sensors are kept."""

import numba
import numpy as np
from scipy.linalg.blas import dgemm, dger

from vsray.network import Array

_MOST_PENDING = 16


class Conditioned:
    """A covariance under the sweep operator (Goodnight, 1979), which keeps or releases a sensor
    in O(N²).

    Between sensors that are not kept, the swept matrix has their covariance given the kept ones.
    Between a kept one and another it has the regression weight, and between kept ones minus the
    precision. A sweep takes a matrix of rank one off it. Several are taken off at once, since a
    city's matrix is too large for any cache.
    """

    def __init__(self, covariance: Array, kept: Array | list[int]) -> None:
        self._matrix = np.array(covariance, float, order="C")
        self._diagonal = np.diag(self._matrix).copy()
        self._pending = np.empty((0, len(covariance)))
        self._pivots = np.empty(0)
        self.kept: list[int] = []
        for sensor in kept:
            self.keep(int(sensor))

    @property
    def variance(self) -> Array:
        """Each sensor's variance given the kept ones, which is zero for those."""
        return np.maximum(self._diagonal, 0)

    def rows(self, sensors: Array | list[int]) -> Array:
        """Return a copy of some rows of the swept matrix."""
        return self._less_pending(self._matrix[sensors], sensors)

    def row(self, sensor: int) -> Array:
        return self.rows([sensor])[0]

    def keep(self, sensor: int) -> None:
        self._sweep(sensor, 1)
        self.kept.append(sensor)

    def release(self, sensor: int) -> None:
        self._sweep(sensor, -1)
        self.kept.remove(sensor)

    def variance_without(self, sensor: int) -> Array:
        """Return what `variance` would be after `release(sensor)`."""
        precision = -self._diagonal[sensor]
        variance = self.variance + self.row(sensor) ** 2 / precision
        variance[self.kept] = 0
        variance[sensor] = 1 / precision
        return variance

    def _exposure(self) -> Array:
        """Return what each kept sensor's failure adds to each variance, shape (kept, sensors)."""
        added = self.rows(self.kept) ** 2 / -self._diagonal[self.kept, None]
        added[:, self.kept] = 0
        return added

    def worst_variance(self) -> Array:
        """Return each sensor's variance after the one failure that would hurt it most."""
        return self.variance + self._exposure().max(axis=0, initial=0)

    def help_for(self, sensor: int, one_fails: bool) -> Array:
        """Return by how much keeping each other sensor would lower this one's variance."""
        row = self.row(sensor)
        variance = self.variance
        if one_fails and self.kept:
            failed = self.kept[self._exposure()[:, sensor].argmax()]
            variance = self.variance_without(failed)
            weights = self.row(failed)
            row += variance[failed] * weights[sensor] * weights
        return row**2 / np.maximum(variance, 1e-300)

    def gains(
        self, candidates: Array, weight: Array, availability: Array, without: int | None = None
    ) -> Array:
        """Return by how much keeping each candidate would lower the weighted sum of deviations.

        With `without`, as if that kept sensor had been released; it may be a candidate itself.
        """
        rows = self.rows(candidates)
        variance = self.variance
        if without is not None:
            variance = self.variance_without(without)
            freed = self.row(without)
            freed[without] = 1
            rows[:, without] = rows[candidates == without] = 0
            dger(variance[without], freed, freed[candidates], a=rows.T, overwrite_a=True)
        return _gains(rows, variance, weight, availability, candidates)

    def _sweep(self, sensor: int, sign: int) -> None:
        row = self.row(sensor)
        pivot = row[sensor]
        self._diagonal -= row**2 / pivot
        self._pending = np.vstack([self._pending, row])
        self._pivots = np.append(self._pivots, pivot)
        # The sensor's own row and column are set outright, so nothing is pending for them.
        self._pending[:, sensor] = 0
        self._matrix[sensor] = self._matrix[:, sensor] = sign * row / pivot
        self._matrix[sensor, sensor] = self._diagonal[sensor] = -1 / pivot
        if len(self._pivots) == _MOST_PENDING:
            self._matrix = self._less_pending(self._matrix, slice(None))
            self._pending = self._pending[:0]
            self._pivots = self._pivots[:0]

    def _less_pending(self, rows: Array, sensors: Array | list[int] | slice) -> Array:
        """Take the pending sweeps off these sensors' rows, in place."""
        if not rows.size or not len(self._pivots):
            return rows
        shares = self._pending[:, sensors] / self._pivots[:, None]
        return np.asarray(dgemm(-1, self._pending.T, shares, 1, rows.T, overwrite_c=True).T)


@numba.njit(cache=True, fastmath=True)
def _gains(
    rows: Array, variance: Array, weight: Array, availability: Array, candidates: Array
) -> Array:
    now = (weight * np.sqrt(variance)).sum()
    gains = np.empty(len(candidates))
    for number, sensor in enumerate(candidates):
        row = rows[number]
        precision = 1 / max(variance[sensor], 1e-300)
        after = 0.0
        for other in range(len(row)):
            left = max(variance[other] - row[other] * row[other] * precision, 0.0)
            after += weight[other] * np.sqrt(np.float32(left))
        # A kept sensor is rid of its own error, but helps the others only while it reports.
        itself = weight[sensor] * np.sqrt(variance[sensor])
        gains[number] = itself + availability[sensor] * (now - after - itself)
    return gains
