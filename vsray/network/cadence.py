"""The step at which a network samples, worked out from its readings' times."""

import math
from collections import Counter
from collections.abc import Mapping

import numpy as np

from vsray.network import Array
from vsray.network.clock import DAY, HOUR, MINUTE, SECOND
from vsray.network.readings import Readings

_STEPS = np.array(
    [n * unit for unit in (SECOND, MINUTE) for n in (1, 2, 3, 5, 6, 10, 12, 15, 20, 30)]
    + [n * HOUR for n in (1, 2, 3, 4, 6, 8, 12)]
    + [n * DAY for n in range(1, 32)]
)
_SAMPLE = 500  # readings per station
_SERVED = 0.8


def spacing(time: Array) -> int | None:
    """Return the usual step between sorted instants, rounded up to one that divides the clock."""
    apart = np.diff(time)
    apart = apart[apart > 0]
    if not len(apart):
        return None
    values, counts = np.unique(apart, return_counts=True)
    usual = values[counts.argmax()] if counts.max() > 0.3 * len(apart) else np.median(apart)
    index = np.searchsorted(_STEPS, max(0.95 * usual, usual - 2 * HOUR))
    return int(_STEPS[min(index, len(_STEPS) - 1)])


def cadences(readings: Readings) -> Counter[int]:
    """Count the seconds of readings taken at each step. They must be sorted by station."""
    apart = np.diff(readings.time)[np.diff(readings.station) == 0]
    usual = spacing(readings.time[:_SAMPLE])
    if usual and (apart == usual).sum() * usual > 0.9 * apart.sum():
        return Counter({usual: int(apart.sum()) // SECOND})  # nearly all at one step, as most are
    seconds: Counter[int] = Counter()
    for _, rows in readings.by_station():
        pieces = min(math.ceil((rows.stop - rows.start) / (8 * _SAMPLE)), 16)
        for time in np.array_split(readings.time[rows], pieces):
            if step := spacing(time[:_SAMPLE]):
                seconds[step] += (len(time) - 1) * step // SECOND
    return seconds


def common_step(seconds: Mapping[int, int]) -> int | None:
    """Return the finest step at which most of the record is complete, from `cadences`."""
    steps = sorted(seconds)
    covered = np.cumsum([seconds[step] for step in steps])
    return steps[np.searchsorted(covered, _SERVED * covered[-1])] if steps else None
