"""Checks of a station against others. They find the unusual, never the certainly wrong.

All work on one grid of hourly or longer steps, with NaN in the gaps.
"""

import numpy as np

from vsray.methods import grouping
from vsray.methods.quality.series import Finding
from vsray.network import Array, gaps
from vsray.network.readings import Reason

MOST = 5
FEWEST = 3
LEAST_LIKENESS = 0.3
_FEWEST_STEPS = 48
_SHIFT_DAYS = 14
_DISTINCT_IN_A_COPY = 8


def likeness(left: Array, right: Array) -> Array:
    """Return how alike two sets of stations move from step to step, whatever their levels.

    A station's neighbours are those most like it, so no positions are needed.
    """

    def changes(values: Array) -> Array:
        change = np.diff(values, axis=0)
        limit = gaps.quantiles(np.abs(change), [0.98], 0).astype(np.float32)
        return np.clip(change, -limit, limit)

    return grouping.similarity(changes(left), changes(right))


def expected(series: Array, neighbours: Array) -> Array:
    """Return what a station should read, by its neighbours, at steps where at least two report.

    That is their median, once each is brought to the station's own level and spread.
    """
    shared = ~np.isnan(neighbours) & ~np.isnan(series)[:, None]
    low, middle, high = gaps.quantiles(np.where(shared, series[:, None], np.nan), [0.1, 0.5, 0.9])
    theirs = gaps.quantiles(np.where(shared, neighbours, np.nan), [0.1, 0.5, 0.9])
    gain = gaps.ratio(high - low, theirs[2] - theirs[0])
    ordered = np.sort(middle + gain * (neighbours - theirs[1]), axis=1)
    count = (~np.isnan(ordered)).sum(axis=1)
    steps = np.arange(len(series))
    median = (ordered[steps, (count - 1) // 2] + ordered[steps, count // 2]) / 2
    return np.where(count >= 2, median, np.nan)


def _interdecile_range(values: Array) -> float:
    return float(np.ptp(np.nanquantile(values, [0.1, 0.9])))


def disagreement(series: Array, expectation: Array) -> Finding:
    """Find readings that are off by four times the usual largest error and a third of the range."""
    error = np.abs(series - expectation)
    if np.count_nonzero(~np.isnan(error)) < _FEWEST_STEPS:
        return Finding(np.zeros(len(series), bool), Reason.NEIGHBOURS)
    limit = max(4 * np.nanquantile(error, 0.9), _interdecile_range(series) / 3)
    return Finding(error > limit, Reason.NEIGHBOURS)


def level_shift(series: Array, expectation: Array, day: Array) -> Finding:
    """Find stretches that an abrupt, lasting change sets apart from the station's longest level.

    A season or a lockdown moves the neighbours too, and is no shift.
    """
    error = series - expectation
    known = ~np.isnan(error)
    days, which = np.unique(day[known], return_inverse=True)
    offsets = np.bincount(which, error[known]) / np.bincount(which)
    mask = np.zeros(len(series), bool)
    if len(days) < 2 * _SHIFT_DAYS:
        return Finding(mask, Reason.LEVEL_SHIFT)
    noise = float(np.quantile(np.abs(np.diff(offsets)), 0.9))
    least = max(2.5 * noise, _interdecile_range(series) / 10)
    stretches = np.split(np.arange(len(offsets)), _changes(offsets, least))
    normal = np.median(offsets[max(stretches, key=len)])
    for stretch in stretches:
        if abs(np.median(offsets[stretch]) - normal) > least:
            mask |= (day >= days[stretch[0]]) & (day <= days[stretch[-1]])
    return Finding(mask, Reason.LEVEL_SHIFT)


def _changes(offsets: Array, least: float) -> list[int]:
    """Return the days on which a fortnight's median differs from the one before by over `least`."""
    windows = np.lib.stride_tricks.sliding_window_view(offsets, _SHIFT_DAYS)
    medians = np.median(windows, axis=1)
    means = windows.mean(axis=1)
    jump = np.abs(medians[_SHIFT_DAYS:] - medians[:-_SHIFT_DAYS])
    # Medians tell that there is a change, and means on which day.
    sharpness = np.where(jump > least, np.abs(means[_SHIFT_DAYS:] - means[:-_SHIFT_DAYS]), 0)
    days = []
    while sharpness.any():
        days.append(int(sharpness.argmax()))
        sharpness[max(days[-1] - _SHIFT_DAYS + 1, 0) : days[-1] + _SHIFT_DAYS] = 0
    return sorted(day + _SHIFT_DAYS for day in days)


def fingerprints(values: Array, stretch: Array) -> Array:
    """Hash each station's values in each stretch of rows, shape (stretches, stations).

    It is 0 where they vary too little for a match to mean anything, as in a dry or calm day.
    """
    starts = np.flatnonzero(np.diff(stretch, prepend=stretch[0] - 1))
    salt = np.random.default_rng(0).integers(1, 2**63, len(values), np.uint64)[:, None]
    hashes = np.add.reduceat(gaps.filled(values).view(np.uint32) * salt, starts)
    distinct = [
        (np.diff(np.sort(rows, axis=0), axis=0) > 0).sum(axis=0) + 1
        for rows in np.split(values, starts[1:])
    ]
    return hashes * (np.array(distinct) >= _DISTINCT_IN_A_COPY)


def copies(hashes: Array) -> Finding:
    """Find stretches in which a station reads exactly what another does. Either may be the copy."""
    order = np.argsort(hashes, axis=1)
    ordered = np.take_along_axis(hashes, order, axis=1)
    same = np.pad(ordered[:, 1:] == ordered[:, :-1], ((0, 0), (1, 1)))
    mask = np.empty(hashes.shape, bool)
    np.put_along_axis(mask, order, same[:, 1:] | same[:, :-1], axis=1)
    return Finding(mask & (hashes != 0), Reason.COPY)
