"""Statistics down the columns of an array in which NaN marks a gap.

numpy's own warn on an empty column. Here that is routine, and gives `empty`.
"""

import numpy as np

from vsray.network import Array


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


def trailing_mean(values: Array, window: int) -> Array:
    """Return the mean of each row and the `window - 1` before it, or of as many as there are."""
    total = np.cumsum(values, axis=0, dtype=float)
    total[window:] -= total[:-window].copy()
    return (total / np.minimum(np.arange(1, len(values) + 1), window)[:, None]).astype(values.dtype)


def shifted(values: Array, steps: int, fill: float = np.nan) -> Array:
    """Return the rows moved `steps` later, with `fill` where none arrives."""
    if not steps:
        return values
    moved = np.roll(values, steps, axis=0)
    moved[slice(steps) if steps > 0 else slice(steps, None)] = fill
    return moved
