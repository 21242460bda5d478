"""What stays unknown about a network once some of its sensors are kept."""

import numba
import numpy as np
from scipy.linalg.blas import dger

from vsray.network import Array


class Conditioned:
    """A covariance under the sweep operator (Goodnight, 1979), which keeps or releases a sensor
    in O(N²).

    Between sensors that are not kept, `swept` is their covariance given the kept ones. Between a
    kept one and another it is the regression weight, and between kept ones minus the precision.
    """

    def __init__(self, covariance: Array, kept: Array | list[int]) -> None:
        self.swept = np.array(covariance, float, order="C")
        self.kept: list[int] = []
        for sensor in kept:
            self.keep(int(sensor))

    @property
    def variance(self) -> Array:
        """Each sensor's variance given the kept ones, which is zero for those."""
        return np.maximum(np.diag(self.swept), 0)

    def keep(self, sensor: int) -> None:
        self._sweep(sensor, 1)
        self.kept.append(sensor)

    def release(self, sensor: int) -> None:
        self._sweep(sensor, -1)
        self.kept.remove(sensor)

    def variance_without(self, sensor: int) -> Array:
        """Return what `variance` would be after `release(sensor)`."""
        precision = -self.swept[sensor, sensor]
        variance = self.variance + self.swept[sensor] ** 2 / precision
        variance[self.kept] = 0
        variance[sensor] = 1 / precision
        return variance

    def _exposure(self) -> Array:
        """Return what each kept sensor's failure adds to each variance, shape (kept, sensors)."""
        added = self.swept[self.kept] ** 2 / -np.diag(self.swept)[self.kept, None]
        added[:, self.kept] = 0
        return added

    def worst_variance(self) -> Array:
        """Return each sensor's variance after the one failure that would hurt it most."""
        return self.variance + self._exposure().max(axis=0, initial=0)

    def help_for(self, sensor: int, one_fails: bool) -> Array:
        """Return by how much keeping each other sensor would lower this one's variance."""
        row = self.swept[sensor]
        variance = self.variance
        if one_fails and self.kept:
            failed = self.kept[self._exposure()[:, sensor].argmax()]
            variance = self.variance_without(failed)
            row = row + variance[failed] * self.swept[failed, sensor] * self.swept[failed]
        return row**2 / np.maximum(variance, 1e-300)

    def gains(
        self, candidates: Array, weight: Array, availability: Array, without: int | None = None
    ) -> Array:
        """Return by how much keeping each candidate would lower the weighted sum of deviations.

        With `without`, as if that kept sensor had been released; it may be a candidate itself.
        """
        rows = self.swept[candidates]
        variance = self.variance
        if without is not None:
            variance = self.variance_without(without)
            freed = self.swept[without].copy()
            freed[without] = 1
            rows[:, without] = rows[candidates == without] = 0
            dger(variance[without], freed, freed[candidates], a=rows.T, overwrite_a=True)
        return _gains(rows, variance, weight, availability, candidates)

    def _sweep(self, sensor: int, sign: int) -> None:
        row = self.swept[sensor].copy()
        pivot = row[sensor]
        dger(-1 / pivot, row, row, a=self.swept.T, overwrite_a=True)
        self.swept[sensor] = self.swept[:, sensor] = sign * row / pivot
        self.swept[sensor, sensor] = -1 / pivot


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
