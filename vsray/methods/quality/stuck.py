"""Sensors that go on reporting one value."""

import numpy as np

from vsray.methods.quality.series import Finding, Habits, Series
from vsray.network import Array
from vsray.network.clock import DAY, WEEK
from vsray.network.readings import Reason

LONG = DAY
_FEWEST_READINGS = 8
_USUALLY_CHANGES = 0.5


def _in_long_run(series: Series, duration: int = LONG) -> Array:
    """Readings in a run of equal values that is long; in a causal series, long already."""
    starts = np.append(True, np.diff(series.value) != 0)
    first = np.flatnonzero(starts)
    last = np.append(first[1:], len(starts)) - 1
    mask = np.zeros(len(starts), bool)
    many = last - first >= _FEWEST_READINGS - 1
    for start, end in zip(first[many], last[many], strict=True):
        time = series.time[start : end + 1]
        long = time - time[0] + (time[1] - time[0]) >= duration
        long[: _FEWEST_READINGS - 1] = False
        mask[start : end + 1] = long if series.causal else long[-1]
    return mask


def is_lively(series: Series) -> bool:
    """Whether, long runs apart, the reading usually changes from one step to the next."""
    changed = (np.diff(series.value) != 0)[~_in_long_run(series)[1:]]
    return bool(changed.sum() >= _USUALLY_CHANGES * max(len(changed), _FEWEST_READINGS))


def dead(series: Series, habits: Habits) -> Finding:
    """A day or more at one value, from a lively sensor.

    That spares dry weeks, fog, empty streets and analysers at their detection limit.
    """
    mask = _in_long_run(series) & habits.lively
    held, kind = series.value[mask], series.kind
    mask[mask] = ~np.isin(held, kind.rests_at) & ~((held > 0) & (held <= kind.detection_limit))
    return Finding(mask, Reason.DEAD)


def unchanging(series: Series, habits: Habits) -> Finding:
    """A week at one value, from a sensor that often repeats itself. Its lowest value is spared."""
    if habits.lively or series.causal:
        return Finding(np.zeros(len(series.value), bool), Reason.UNCHANGING)
    resting = np.isin(series.value, [series.value.min(), *series.kind.rests_at])
    return Finding(_in_long_run(series, WEEK) & ~resting, Reason.UNCHANGING)


def constant(series: Series, habits: Habits) -> Finding:
    """One value throughout. It stays in use, since nothing shows that the sensor should vary."""
    same = len(series.value) >= _FEWEST_READINGS and np.ptp(series.value) == 0
    odd = same and series.value[0] not in series.kind.rests_at and not series.causal
    return Finding(np.full(len(series.value), odd), Reason.CONSTANT)
