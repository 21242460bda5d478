"""Sensors that go on reporting one value."""

import numpy as np

from vsray.methods.quality.series import Finding, QualityBaseline, Series
from vsray.network import Array
from vsray.network.clock import DAY, HOUR, WEEK
from vsray.network.readings import Reason
from vsray.network.variables import Variable, is_known

LONG = DAY
LONGEST_CLOSURE = 5 * DAY
_FEWEST_READINGS = 8
_USUALLY_CHANGES = 0.5
_NEARLY_ALL = 0.8


def _in_long_run(series: Series, duration: int = LONG) -> Array:
    """Mark the readings in a run of equal values that is long, or if causal is long already."""
    first, last = series.equal_runs
    mask = np.zeros(len(series.value), bool)
    lasting = series.time[last] + series.time[first + 1] - 2 * series.time[first] >= duration
    lasting &= last - first >= _FEWEST_READINGS - 1
    for start, end in zip(first[lasting], last[lasting], strict=True):
        time = series.time[start : end + 1]
        long = time - time[0] + (time[1] - time[0]) >= duration
        long[: _FEWEST_READINGS - 1] = False
        mask[start : end + 1] = long if series.causal else True
    return mask


def rhythm(series: Series) -> tuple[bool, bool]:
    """Return `QualityBaseline.lively` and `QualityBaseline.closes`."""
    long = _in_long_run(series)
    changed = (np.diff(series.value) != 0)[~long[1:]]
    lively = changed.sum() >= _USUALLY_CHANGES * max(len(changed), _FEWEST_READINGS)
    closings = series.time[np.diff(long & (series.value == 0), prepend=False) & long]
    apart = (closings[:, None] - closings[-60:] + WEEK // 2) % WEEK - WEEK // 2
    weekly = (np.abs(apart) <= 4 * HOUR).sum(axis=0).max(initial=0)
    return bool(lively), bool(weekly >= max(2, np.ptp(series.time) / WEEK / 2))


def can_close(kind: Variable) -> bool:
    """Tell whether a closed site truly reads zero. The air and the weather never close."""
    return kind.name.startswith(("traffic_", "pedestrians")) or not is_known(kind.name)


def idle(series: Series) -> Array:
    """Mark zeros that may be a closure: a day of them, or in a causal series half a day so far.

    Stations fall quiet hours apart, and the last must bear out the first before that one is `dead`.
    """
    zero = series.value == 0
    if not (can_close(series.kind) and zero.any()):
        return np.zeros(len(zero), bool)
    return zero & _in_long_run(series, LONG // 2 if series.causal else LONG)


def shared(at_zero: Array | int, others: Array | int) -> Array:
    """Tell whether so large a share of the stations reads zero that the network is closed."""
    return np.asarray(at_zero >= np.maximum(2, _NEARLY_ALL * (at_zero + others)))


def may_rest(kind: Variable, values: Array) -> Array:
    """Tell whether a healthy sensor can hold each of these values for days."""
    clean_air = (values > 0) & (values <= kind.detection_limit)
    return np.isin(values, kind.rests_at) | clean_air | (values >= kind.saturates_from)


def dead(series: Series, baseline: QualityBaseline) -> Finding:
    """Find a day or more at one value, from a lively sensor.

    That spares dry weeks, fog, clear skies, clean air, empty streets and weekly closures.
    """
    mask = _in_long_run(series) & baseline.lively
    if mask.any():
        mask[mask] = ~may_rest(series.kind, series.value[mask])
    if baseline.closes:
        mask &= (series.value != 0) | _in_long_run(series, LONGEST_CLOSURE)
    return Finding(mask, Reason.DEAD)


def unchanging(series: Series, baseline: QualityBaseline) -> Finding:
    """Find a week at one value other than its lowest, from a sensor that often repeats itself."""
    if baseline.lively or series.causal:
        return Finding(np.zeros(len(series.value), bool), Reason.UNCHANGING)
    resting = may_rest(series.kind, series.value) | (series.value == series.value.min())
    return Finding(_in_long_run(series, WEEK) & ~resting, Reason.UNCHANGING)


def constant(series: Series, baseline: QualityBaseline) -> Finding:
    """Find one value throughout. It stays in use, as nothing shows that the sensor should vary."""
    same = len(series.value) >= _FEWEST_READINGS and np.ptp(series.value) == 0
    odd = same and not may_rest(series.kind, series.value[:1])[0] and not series.causal
    return Finding(np.full(len(series.value), odd), Reason.CONSTANT)
