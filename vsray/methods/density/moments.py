"""Covariance and correlation of every pair over the rows that it shares."""

from typing import NamedTuple

import numba
import numpy as np

from vsray.network import Array, gaps


class Sums(NamedTuple):
    """Sums over each pair's shared rows, all of shape (left sensors, right sensors)."""

    count: Array  # type: ignore[assignment]
    left: Array
    right: Array
    left_squares: Array
    right_squares: Array
    products: Array

    def covariance(self) -> Array:
        """Return the sample covariance, as `pandas.DataFrame.cov` gives it."""
        return gaps.ratio(self._centred(self.products, self.left, self.right), self.count - 1)

    def correlation(self) -> Array:
        """Return Pearson's r, or NaN if either side is constant on the shared rows."""
        left = self._centred(self.left_squares, self.left, self.left)
        right = self._centred(self.right_squares, self.right, self.right)
        varies = (left > 1e-6 * self.left_squares) & (right > 1e-6 * self.right_squares)
        size = np.sqrt(np.where(varies, left * right, 0))
        return np.clip(gaps.ratio(self._centred(self.products, self.left, self.right), size), -1, 1)

    def _centred(self, products: Array, first: Array, second: Array) -> Array:
        return products - gaps.ratio(first * second, self.count, 0)


def shared_sums(left: Array, right: Array) -> Sums:
    """Sum up two arrays of shape (steps, sensors), with NaN in their gaps and means near zero."""
    count, right_sums, right_squares = _sums_while_reporting(right, left)
    _, left_sums, left_squares = _sums_while_reporting(left, right).transpose(0, 2, 1)
    products = gaps.filled(left).T @ gaps.filled(right)
    return Sums(count, left_sums, right_sums, left_squares, right_squares, products)


@numba.njit(cache=True)
def _sums_while_reporting(values: Array, others: Array) -> Array:
    """Return the count, sum and sum of squares of `values` while each of `others` reports.

    The shape is (3, others, values). Gaps come in runs, so differences of running totals at the
    ends of each run cost far less than three matrix products.
    """
    steps, width = values.shape
    sums = np.zeros((3, others.shape[1], width))
    running = np.zeros((3, width))
    reporting = np.zeros(others.shape[1], np.bool_)
    for step in range(steps + 1):
        for other in range(others.shape[1]):
            reports = step < steps and not np.isnan(others[step, other])
            if reports != reporting[other]:
                reporting[other] = reports
                sign = -1.0 if reports else 1.0
                for power in range(3):
                    for j in range(width):
                        sums[power, other, j] += sign * running[power, j]
        for j in range(width if step < steps else 0):
            present = not np.isnan(values[step, j])
            value = np.float64(values[step, j]) if present else 0.0
            running[0, j] += present
            running[1, j] += value
            running[2, j] += value * value
    return sums
