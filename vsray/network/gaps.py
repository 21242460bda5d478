"""Statistics down the columns of an array in which NaN marks a gap.

numpy's own warn on an empty column. Here that is routine, and gives `empty`.
"""

from collections.abc import Sequence

import numpy as np
import scipy

from vsray.network import Array

MEDIAN_ROWS = 10_000
"""A sample of so many rows tells a median to about 1% of the spread."""


def ratio(above: Array, below: Array, empty: float = np.nan) -> Array:
    """Return `above / below` where `below` is positive."""
    positive = below > 0
    quotient = above / np.where(positive, below, 1)
    return np.asarray(quotient) if np.all(positive) else np.where(positive, quotient, empty)


def filled(values: Array) -> Array:
    """Replace gaps with zeros, for use in sums that are divided by the count of readings."""
    return np.where(np.isnan(values), 0, values)


def mean(values: Array, empty: float = np.nan) -> Array:
    missing = np.isnan(values)
    total = np.where(missing, 0, values).sum(axis=0, dtype=float)
    return ratio(total, len(values) - missing.sum(axis=0, dtype=np.int32), empty)


def totals(terms: Array, groups: Array, size: int) -> Array:
    """Add up the rows of each of `size` groups. `groups` has each row's, and `terms` has no gaps.

    The sums are as precise as the terms. A sparse product is ten times as fast as `reduceat`.
    """
    ones = np.ones(len(groups), np.result_type(terms, np.float32))
    pool = scipy.sparse.csc_array((ones, groups, np.arange(len(groups) + 1)), (size, len(groups)))
    return np.asarray(pool @ terms)


def spread(values: Array, empty: float = np.nan) -> Array:
    """Return each column's standard deviation."""
    departures = values - mean(values, 0).astype(values.dtype)
    return np.sqrt(mean(np.square(departures, out=departures), empty**2))


def quantiles(values: Array, levels: list[float] | Array, empty: float = np.nan) -> Array:
    """Return quantiles, shape (levels, columns), interpolated as `numpy.quantile` does."""
    count = (~np.isnan(values)).sum(axis=0)
    if not len(values):
        return np.full((len(levels), values.shape[1]), empty)
    ordered = np.array(values, order="F")
    ordered.sort(axis=0)  # gaps sort to the end
    position = np.outer(levels, np.maximum(count - 1, 0))
    below, above = (
        np.take_along_axis(ordered, rounded(position).astype(int), axis=0)
        for rounded in (np.floor, np.ceil)
    )
    return np.where(count > 0, below + (above - below) * (position % 1), empty)


def sample_rows(values: Array, most: int) -> Array:
    """Return the numbers of the rows that have a reading, or of `most` of them drawn at random.

    An even spacing would favour some hours of the day.
    """
    rows = np.flatnonzero(~np.isnan(values).all(axis=1))
    if len(rows) <= most:
        return rows
    return np.sort(np.random.default_rng(0).choice(rows, most, replace=False))


def runs(mask: Array) -> Array:
    """Return the start and the stop of each run of True in a series, shape (runs, 2)."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def trailing_means(values: Array, windows: Sequence[int], rows: Array) -> list[Array]:
    """Return for each window the mean of each of `rows` and the `window - 1` before it.

    Near the start, that is the mean of as many rows as there are.
    """
    if not windows:
        return []
    before = np.zeros((len(values) + 1, values.shape[1]))
    np.cumsum(values, axis=0, dtype=float, out=before[1:])
    through = before.take(rows + 1, axis=0)
    means = []
    for window in windows:
        first = np.maximum(rows + 1 - window, 0)
        total = (through - before.take(first, axis=0)).astype(values.dtype)
        total /= (rows + 1 - first).astype(values.dtype)[:, None]
        means.append(total)
    return means


def shifted(values: Array, steps: int, fill: float = np.nan) -> Array:
    """Return the rows moved `steps` later, with `fill` where none arrives."""
    if not steps:
        return values
    moved = np.roll(values, steps, axis=0)
    moved[slice(steps) if steps > 0 else slice(steps, None)] = fill
    return moved
