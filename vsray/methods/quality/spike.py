"""Wild spikes: lone readings far above anything that a sensor sustains or repeats."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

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


def surrounding(series: Series, rows: Array | slice) -> Array:
    """Return the median of the readings around each of `rows`, or if causal of those up to it."""
    if series.causal:
        padded = np.pad(series.value, (WINDOW - 1, 0), "edge")
    else:
        padded = np.pad(series.value, WINDOW // 2, "reflect")
    return np.sort(sliding_window_view(padded, WINDOW)[rows])[:, WINDOW // 2]


def median_and_ceiling(series: Series) -> tuple[float, float]:
    """The ceiling is Q3 + 10 IQR, or twice as high as the station stays or regularly gets.

    The fence alone would cut off pollution episodes, parades and a factory gate's change of shift.
    The quartiles of sparse counts say nothing of the groups that pass, so their ceiling is at least
    ten times the peak of a busy day. Showers have no ceiling.
    """
    ordered = np.sort(series.value)  # which is faster than the partitions of `quantile`
    low, median, high, sustained = np.quantile(ordered, [0.25, 0.5, 0.75, 0.999])
    if high == low or series.kind.accumulates or series.kind.circular:
        return float(median), np.inf
    fence = high + _FENCE * (high - low)
    if sustained > fence:
        sustained = np.quantile(surrounding(series, slice(None)), 0.999)
    ceiling = max(fence, median + _OVER_SUSTAINED * (sustained - median))
    if series.value.max() > ceiling:
        ceiling = max(ceiling, median + _OVER_SUSTAINED * (_recurring(series) - median))
        if np.mean(series.value == 0) >= _SPARSE:
            days, peaks = _maxima(series, DAY)
            busy = _reached(peaks, np.zeros_like(days), _BUSY_DAYS)
            ceiling = max(ceiling, _OVER_BUSY_DAYS * busy)
    return float(median), float(ceiling)


def _maxima(series: Series, length: int) -> tuple[Array, Array]:
    """Return the number of each interval of this length that has readings, and their highest."""
    interval = series.time // length
    starts = np.flatnonzero(np.diff(interval, prepend=interval[0] - 1))
    return interval[starts], np.maximum.reduceat(series.value, starts)


def _reached(peaks: Array, phase: Array, share: float) -> float:
    """Return the highest level that this share of the peaks of any one phase reach.

    Three of them must reach it, or both of two.
    """
    by_height = np.argsort(peaks)
    # A stable sort of small integers takes linear time.
    ordered = peaks[by_height[np.argsort(phase[by_height].astype(np.uint8), kind="stable")]]
    sizes = np.bincount(phase)
    counts = np.minimum(np.maximum(_FEWEST_RECURRENCES, np.round(share * sizes)), sizes)
    places = np.cumsum(sizes) - counts.astype(int)
    return float(ordered[places[sizes >= 2]].max(initial=-np.inf))


def _recurring(series: Series) -> float:
    """Return the highest level that the station regularly reaches at one hour of a day or week."""
    hours, peaks = _maxima(series, HOUR)
    return max(_reached(peaks, hours % (cycle // HOUR), _REGULAR) for cycle in (DAY, WEEK))


def _lone_above(series: Series, baseline: QualityBaseline, ceiling: float) -> Array:
    mask = series.value > ceiling
    if mask.any():
        height = series.value[mask] - baseline.median
        mask[mask] = height > _OVER_SUSTAINED * (surrounding(series, mask) - baseline.median)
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
