"""Whether one method's errors are really smaller than another's."""

import numpy as np
import scipy

from vsray.network import Array

LEVEL = 0.05
_FEWEST_DAYS = 5
_MOST_CORRELATION = 0.9


def smaller_on_days(errors: Array, rival: Array) -> float:
    """Return the p-value of a signed-rank test that `errors` are smaller than the rival's.

    Both are mean absolute errors on consecutive days. A spell of weather favours one method for
    days on end, so n days count as n (1 - r) / (1 + r), where r is the lag-1 correlation of the
    signed ranks, as for any first-order autoregression.
    The result is never below that of Wilcoxon's test, which takes the days as independent.
    """
    difference = np.asarray(errors) - rival
    difference = difference[~np.isnan(difference)]
    if np.count_nonzero(difference) < _FEWEST_DAYS:
        return 1.0
    independent = scipy.stats.wilcoxon(difference, alternative="less").pvalue
    ranks = np.sign(difference) * scipy.stats.rankdata(np.abs(difference))
    if not np.ptp(ranks):
        return float(independent)
    samples = effective_days(ranks)
    statistic = ranks.mean() / ranks.std(ddof=1) * np.sqrt(samples)
    return float(max(independent, scipy.stats.t.cdf(statistic, max(samples - 1, 1))))


def effective_days(series: Array) -> float:
    """Return how many independent days would tell as much about the mean as this daily series."""
    centred = series - series.mean()
    correlation = centred[1:] @ centred[:-1] / (centred @ centred)
    correlation += (1 + 3 * correlation) / len(series)  # its estimate runs low in a short series
    correlation = np.clip(correlation, 0, _MOST_CORRELATION)
    return float(len(series) * (1 - correlation) / (1 + correlation))


def different_on_days(errors: Array, rival: Array) -> float:
    """Return the p-value of the same test, two-sided."""
    return min(2 * smaller_on_days(errors, rival), 2 * smaller_on_days(rival, errors), 1.0)


def can_tell(days: int, tests: int) -> bool:
    """Tell whether even a win on every day would be significant, among that many tests."""
    return tests * 0.5**days < LEVEL


def holm(p_values: Array) -> Array:
    """Adjust p-values for their number (Holm, 1979)."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)
