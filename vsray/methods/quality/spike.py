"""Wild spikes: lone readings far above anything that a sensor sustains."""

import numpy as np
from scipy.ndimage import median_filter

from vsray.methods.quality.series import Finding, Habits, Series
from vsray.network import Array
from vsray.network.readings import Reason

WINDOW = 9
"""Readings. A burst of up to four is not sustained."""
_FENCE = 10  # interquartile ranges above the third quartile
_OVER_SUSTAINED = 2


def surrounding(series: Series) -> Array:
    """The median of the readings around each one; in a causal series, of those up to it."""
    if series.causal:
        return median_filter(series.value, WINDOW, mode="nearest", origin=WINDOW // 2)
    return median_filter(series.value, WINDOW, mode="mirror")


def median_and_ceiling(series: Series) -> tuple[float, float]:
    """The ceiling is Q3 + 10 IQR, or twice as high as the station ever stays if that is more.

    The fence alone would cut off pollution episodes and parades. Showers have no ceiling.
    """
    low, median, high, sustained = np.quantile(series.value, [0.25, 0.5, 0.75, 0.999])
    if high == low or series.kind.accumulates or series.kind.circular:
        return float(median), np.inf
    fence = high + _FENCE * (high - low)
    if sustained > fence:
        sustained = np.quantile(surrounding(series), 0.999)
    return float(median), float(max(fence, median + _OVER_SUSTAINED * (sustained - median)))


def _lone_above(series: Series, habits: Habits, ceiling: float) -> Array:
    mask = series.value > ceiling
    if mask.any():
        height = series.value - habits.median
        mask &= height > _OVER_SUSTAINED * (surrounding(series) - habits.median)
    return mask


def spike(series: Series, habits: Habits) -> Finding:
    """Above the ceiling, and over twice as far above the median as the readings around it.

    A plume or a firework can do that to a pollutant, which must go twice as high again.
    """
    allowance = _OVER_SUSTAINED if series.kind.detection_limit else 1
    return Finding(_lone_above(series, habits, allowance * habits.ceiling), Reason.SPIKE)


def peak(series: Series, habits: Habits) -> Finding:
    """Like a spike, but within a pollutant's allowance."""
    return Finding(_lone_above(series, habits, habits.ceiling), Reason.PEAK)
