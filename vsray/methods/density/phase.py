"""Phase in eigen space (Eq. 4 to 6 of the information-density paper)."""

import numpy as np
from scipy import linalg

from vsray.network import Array, gaps
from vsray.network.clock import DAY, Grid

_MOST_SLOTS = 96


def principal_patterns(values: Array, grid: Grid) -> Array:
    """Return each sensor's leading eigenvector, shape (sensors, slots), or NaN if it has none.

    A series becomes a matrix with a row per local day, or per week if it has one reading a day or
    fewer. The covariance of two slots is taken over the rows that have both.
    """
    day, time = grid.calendar
    slots = min(DAY // grid.step, _MOST_SLOTS)
    cell = day * slots + time * slots // DAY
    if slots <= 1:
        slots = 7
        cell = day
    cell = cell - cell.min() // slots * slots
    cells = (cell.max() // slots + 1) * slots
    totals = np.ascontiguousarray(gaps.totals(gaps.filled(values), cell, cells).T)
    counts = np.ascontiguousarray(gaps.totals(~np.isnan(values), cell, cells).T)
    patterns = np.full((values.shape[1], slots), np.nan)
    for pattern, total, count in zip(patterns, totals, counts, strict=True):
        matrix = gaps.ratio(total, count).reshape(-1, slots).astype(float)
        centred = gaps.filled(matrix - gaps.mean(matrix))
        present = 1.0 - np.isnan(matrix)
        covariance = gaps.ratio(centred.T @ centred, present.T @ present - 1, 0)
        strengths, directions = linalg.eigh(covariance, subset_by_index=[slots - 1] * 2)
        if strengths[-1] > 0:
            pattern[:] = directions[:, -1]
    return patterns


def phase(left: Array, right: Array) -> Array:
    """Return the angle between patterns, from 0 to 90°: an eigenvector's sign is arbitrary."""
    return np.degrees(np.arccos(np.minimum(np.abs(left @ right.T), 1)))


def similarity(angle: Array) -> Array:
    """Return the paper's similarity score: the cosine of the phase."""
    return np.cos(np.radians(angle))
