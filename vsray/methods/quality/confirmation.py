"""What other stations confirm is real: an episode at several of them, or a closure of nearly all.

Stations are read a few at a time. So each gives its `Events`, which are few, and `confirmed` takes
those of the whole network. Its answer does not depend on their order.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from vsray.methods.quality import spike, stuck
from vsray.methods.quality.series import QualityBaseline, Series
from vsray.network import Array, gaps
from vsray.network.clock import HOUR
from vsray.network.readings import Reason, Stretch

_HIGH = 0.5  # of the way from a station's median to its ceiling
_HIGH_BY_CHANCE = 0.003  # the share of stations that are that high in any one hour
_SIGNIFICANCE = 0.01
_FEWEST_WITNESSES = 2
_COMPARABLE = 5  # a witness is at least a fifth as high as the peak that it confirms

_HIGH_READING = np.dtype([("time", "i8"), ("value", "f8"), ("height", "f8"), ("lone", "?")])


@dataclass(frozen=True)
class Events:
    """What one station's readings tell of the network. Spells are (start, stop) rows."""

    station: str
    baseline: QualityBaseline
    max_lag: int
    """How far apart in time two stations may see the same episode: an hour, or one reading."""
    high: Array
    """Its unusually high readings. Their `height` is 0 at its median and 1 at its ceiling, and they
    are `lone` if it takes them for a spike or a peak."""
    running: Array
    """The spells in which it reports, and is not `idle`."""
    idle: Array
    """The spells in which it has long counted nothing."""

    @classmethod
    def of(cls, station: str, series: Series, baseline: QualityBaseline) -> Self:
        span = baseline.ceiling - baseline.median
        rows = np.flatnonzero(series.value > baseline.median + _HIGH * span)
        high = np.empty(len(rows), _HIGH_READING)
        high["time"] = series.time[rows]
        high["value"] = series.value[rows]
        high["height"] = (series.value[rows] - baseline.median) / span
        high["lone"] = spike.peak(series, baseline).mask[rows]
        spacing = np.diff(series.time[: spike.WINDOW])
        max_lag = max(HOUR, int(spacing.min())) if len(spacing) else HOUR
        idle = stuck.idle(series)
        running = _spells(series.time, ~idle)
        return cls(station, baseline, max_lag, high, running, _spells(series.time, idle))


def _spells(time: Array, mask: Array) -> Array:
    """Return the spells in which `mask` holds. A reading stands until the next, a day at most."""
    if not mask.any():
        return np.empty((0, 2), np.int64)
    continues = mask[:-1] & mask[1:] & (np.diff(time) <= stuck.LONG)
    first = np.flatnonzero(mask & ~np.append(False, continues))
    last = np.flatnonzero(mask & ~np.append(continues, False))
    lapse = time[last] + stuck.LONG
    following = time[np.minimum(last + 1, len(time) - 1)]
    stop = np.where(last + 1 < len(time), np.minimum(following, lapse), lapse)
    return np.column_stack([time[first], stop])


def _count_at(spells: Array, instants: Array) -> Array:
    """Count the spells that hold each instant."""
    begun, ended = (np.searchsorted(np.sort(ends), instants, "right") for ends in spells.T)
    return begun - ended


def confirmed(network: Sequence[Events], causal: bool) -> list[Stretch]:
    """Return the stretches that are real although the station's own checks may doubt them.

    If `causal`, nothing is confirmed by a later reading.
    """
    if len(network) < 2:
        return []
    running = np.vstack([events.running for events in network])
    return sorted([*_episodes(network, running, causal), *_closures(network, running, causal)])


def _episodes(network: Sequence[Events], running: Array, causal: bool) -> Iterator[Stretch]:
    """Yield the peaks at a time when more stations are comparably high than chance would have it.

    Equal values count once, and not at all if they equal the peak: they are a feed's placeholder.
    """
    high = np.concatenate([events.high for events in network])
    owner = np.repeat(np.arange(len(network)), [len(events.high) for events in network])
    order = np.argsort(high["time"], kind="stable")
    high = high[order]
    owner = owner[order]
    times = np.ascontiguousarray(high["time"])
    peaks = np.flatnonzero(high["lone"])
    for row, others in zip(peaks, _count_at(running, times[peaks]) - 1, strict=True):
        peak = high[row]
        events = network[owner[row]]
        time = int(times[row])
        latest = time if causal else time + events.max_lag
        near = slice(*np.searchsorted(times, [time - events.max_lag, latest + 1]))
        agrees = (owner[near] != owner[row]) & (high["value"][near] != peak["value"])
        agrees &= high["height"][near] * _COMPARABLE >= peak["height"]
        witnesses = min(len(set(owner[near][agrees])), len(set(high["value"][near][agrees])))
        if witnesses < np.clip(others, 1, _FEWEST_WITNESSES):
            continue
        if _chance_of(witnesses, max(others, 1) * _HIGH_BY_CHANCE) < _SIGNIFICANCE:
            yield Stretch(events.station, time, time + 1, Reason.NONE)


def _chance_of(count: int, expected: float) -> float:
    """Return the Poisson probability of at least `count`. Importing scipy for it is too slow."""
    ratios = np.append(np.exp(-expected), expected / np.arange(1, count))
    return float(1 - np.cumprod(ratios).sum())


def _closures(network: Sequence[Events], running: Array, causal: bool) -> Iterator[Stretch]:
    """Yield zeros that begin within a day of each other, and last while hardly any station runs.

    Sensors that died earlier have no say, and one that stays at zero afterwards is dead from then.
    """
    idle = np.vstack([events.idle for events in network])
    owner = np.repeat(np.arange(len(network)), [len(events.idle) for events in network])
    changes = np.unique(np.vstack([idle, running]))
    active = _count_at(running, changes)
    closed = stuck.shared(_count_at(idle, changes), active)
    for first, after in gaps.runs(closed):
        start = changes[first]
        stop = changes[after]
        recent = (idle[:, 0] >= start - stuck.LONG) & (idle[:, 1] > start)
        together = np.sum(recent & (idle[:, 0] <= start))
        if not stuck.shared(int(together), active[first]):
            continue
        for row in np.flatnonzero(recent & (idle[:, 0] < stop)):
            begins, ends = idle[row]
            if causal:
                begins = max(begins, start)
            if causal or ends >= stop + stuck.LONG:
                ends = min(ends, stop)
            yield Stretch(network[owner[row]].station, int(begins), int(ends), Reason.NONE)
