"""Wild spikes: lone readings far above anything that a sensor sustains or repeats."""

import numpy as np
from scipy.ndimage import median_filter

from vsray.methods.quality.series import Finding, QualityBaseline, Series
from vsray.network import Array
from vsray.network.clock import DAY, HOUR, WEEK
from vsray.network.readings import Reason

WINDOW = 9
"""Readings. A burst of up to four is not sustained."""
_FENCE = 10  # interquartile ranges above the third quartile
_OVER_SUSTAINED = 2
_REGULAR = 0.2  # the share of days, or of weeks, on which a level must recur at the same hour
_FEWEST_RECURRENCES = 3
_SPARSE = 0.1  # the share of zeros from which counts are sparse
_BUSY_DAYS = 0.1
_OVER_BUSY_DAYS = 10


def surrounding(series: Series) -> Array:
    """Return the median of the readings around each one, or if causal of those up to it."""
    if series.causal:
        return median_filter(series.value, WINDOW, mode="nearest", origin=WINDOW // 2)
    return median_filter(series.value, WINDOW, mode="mirror")


def median_and_ceiling(series: Series) -> tuple[float, float]:
    """The ceiling is Q3 + 10 IQR, or twice as high as the station stays or regularly gets.

    The fence alone would cut off pollution episodes, parades and a factory gate's change of shift.
    The quartiles of sparse counts say nothing of the groups that pass, so their ceiling is at least
    ten times the peak of a busy day. Showers have no ceiling.
    """
    low, median, high, sustained = np.quantile(series.value, [0.25, 0.5, 0.75, 0.999])
    if high == low or series.kind.accumulates or series.kind.circular:
        return float(median), np.inf
    fence = high + _FENCE * (high - low)
    if sustained > fence:
        sustained = np.quantile(surrounding(series), 0.999)
    ceiling = max(fence, median + _OVER_SUSTAINED * (sustained - median))
    if series.value.max() > ceiling:
        regular = max(_recurring(series, DAY), _recurring(series, WEEK))
        ceiling = max(ceiling, median + _OVER_SUSTAINED * (regular - median))
        if np.mean(series.value == 0) >= _SPARSE:
            busy = _reached(_maxima(series, DAY)[1], _BUSY_DAYS)
            ceiling = max(ceiling, _OVER_BUSY_DAYS * busy)
    return float(median), float(ceiling)


def _maxima(series: Series, length: int) -> tuple[Array, Array]:
    """Return the number of each interval of this length that has readings, and their highest."""
    interval = series.time // length
    starts = np.flatnonzero(np.diff(interval, prepend=interval[0] - 1))
    return interval[starts], np.maximum.reduceat(series.value, starts)


def _reached(peaks: Array, share: float) -> float:
    """Return the level that this share of the peaks reach, and three of them or both of two."""
    if len(peaks) < 2:
        return -np.inf
    count = min(max(_FEWEST_RECURRENCES, round(share * len(peaks))), len(peaks))
    return float(np.sort(peaks)[-count])


def _recurring(series: Series, cycle: int) -> float:
    """Return the highest level that the station regularly reaches at one hour of a day or week."""
    hours, peaks = _maxima(series, HOUR)
    phase = hours % (cycle // HOUR)
    return max(_reached(peaks[phase == hour], _REGULAR) for hour in np.unique(phase))


def _lone_above(series: Series, baseline: QualityBaseline, ceiling: float) -> Array:
    mask = series.value > ceiling
    if mask.any():
        height = series.value - baseline.median
        mask &= height > _OVER_SUSTAINED * (surrounding(series) - baseline.median)
    return mask


def spike(series: Series, baseline: QualityBaseline) -> Finding:
    """Find readings above the ceiling, and over twice as far above the median as those around.

    A plume or a firework can do that to a pollutant, which must go twice as high again.
    """
    allowance = _OVER_SUSTAINED if series.kind.detection_limit else 1
    return Finding(_lone_above(series, baseline, allowance * baseline.ceiling), Reason.SPIKE)


def peak(series: Series, baseline: QualityBaseline) -> Finding:
    """Find readings that are like a spike, but within a pollutant's allowance."""
    return Finding(_lone_above(series, baseline, baseline.ceiling), Reason.PEAK)
