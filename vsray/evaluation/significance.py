"""Whether one method's errors are really smaller than another's."""

import numpy as np
from scipy import stats

from vsray.network import Array, gaps

LEVEL = 0.05


def smaller_on_days(errors: Array, rival: Array) -> float:
    """The p-value of Wilcoxon's signed-rank test that `errors` are smaller.

    Both are daily mean absolute errors, since single readings' errors follow each other closely.
    """
    difference = (errors - rival)[~np.isnan(errors - rival)]
    if np.count_nonzero(difference) < 5:
        return 1.0
    return float(stats.wilcoxon(difference, alternative="less").pvalue)


def different_on_days(errors: Array, rival: Array) -> float:
    """The same test, two-sided."""
    return min(2 * smaller_on_days(errors, rival), 2 * smaller_on_days(rival, errors), 1.0)


def can_tell(days: int, tests: int) -> bool:
    """Whether even a win on every day would be significant, among that many tests."""
    return tests * 0.5**days < LEVEL


def holm(p_values: Array) -> Array:
    """Adjusted for their number (Holm, 1979)."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)


def daily(errors: Array, day: Array) -> Array:
    """Mean absolute errors by day, shape (days, channels), from (steps, channels) with gaps."""
    starts = np.flatnonzero(np.diff(day, prepend=day[0] - 1))
    counts = np.add.reduceat(~np.isnan(errors), starts, dtype=int)
    return gaps.ratio(np.add.reduceat(gaps.filled(np.abs(errors)), starts), counts)
