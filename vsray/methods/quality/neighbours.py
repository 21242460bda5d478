"""Checks of a station against others. They find the unusual, never the certainly wrong.

All work on one grid of hourly or longer steps, with NaN in the gaps.
"""

import numpy as np
import pandas as pd

from vsray.methods.gaussian import anomaly_correlation, shrunk
from vsray.methods.quality.series import Finding
from vsray.network import Array, gaps
from vsray.network.readings import Reason

MOST, FEWEST = 5, 3
LEAST_LIKENESS = 0.3
_FEWEST_STEPS = 48
_SHIFT_DAYS = 14
_DISTINCT_IN_A_COPY = 8


def likeness(left: Array, right: Array) -> Array:
    """How alike two sets of stations move from step to step, which a shift in level leaves alone.

    A station's neighbours are those most like it, so no positions are needed.
    """

    def moves(values: Array) -> Array:
        change = np.diff(values, axis=0)
        limit = gaps.quantiles(np.abs(change), [0.98], 0).astype(np.float32)
        return np.clip(change, -limit, limit)

    return shrunk(*anomaly_correlation(moves(left), moves(right)))


def expected(series: Array, neighbours: Array) -> Array:
    """What the neighbours, each brought to the station's own level and spread, say it should read.

    Their median, at the steps where at least two report.
    """
    shared = ~np.isnan(neighbours) & ~np.isnan(series)[:, None]
    own, theirs = (
        gaps.quantiles(np.where(shared, side, np.nan), [0.1, 0.5, 0.9])
        for side in (series[:, None], neighbours)
    )
    gain = gaps.ratio(own[2] - own[0], theirs[2] - theirs[0])
    ordered = np.sort(own[1] + gain * (neighbours - theirs[1]), axis=1)
    count, steps = (~np.isnan(ordered)).sum(axis=1), np.arange(len(series))
    median = (ordered[steps, (count - 1) // 2] + ordered[steps, count // 2]) / 2
    return np.where(count >= 2, median, np.nan)


def _breadth(values: Array) -> float:
    return float(np.ptp(np.nanquantile(values, [0.1, 0.9])))


def disagreement(series: Array, expectation: Array) -> Finding:
    """Off by four times its usual largest error, and by a third of its whole range at least."""
    error = np.abs(series - expectation)
    if np.count_nonzero(~np.isnan(error)) < _FEWEST_STEPS:
        return Finding(np.zeros(len(series), bool), Reason.NEIGHBOURS)
    return Finding(
        error > max(4 * np.nanquantile(error, 0.9), _breadth(series) / 3), Reason.NEIGHBOURS
    )


def level_shift(series: Array, expectation: Array, day: Array) -> Finding:
    """Stretches that an abrupt, lasting change sets apart from the station's longest level.

    A season or a lockdown moves the neighbours too, and is no shift.
    """
    daily = pd.Series(series - expectation).groupby(day).mean().dropna()
    mask = np.zeros(len(series), bool)
    if len(daily) < 2 * _SHIFT_DAYS:
        return Finding(mask, Reason.LEVEL_SHIFT)
    noise = float(daily.diff().abs().quantile(0.9))
    least = max(2.5 * noise, _breadth(series) / 10)
    offsets = daily.to_numpy()
    stretches = np.split(np.arange(len(offsets)), _changes(offsets, least))
    normal = np.median(offsets[max(stretches, key=len)])
    for stretch in stretches:
        if abs(np.median(offsets[stretch]) - normal) > least:
            mask |= (day >= daily.index[stretch[0]]) & (day <= daily.index[stretch[-1]])
    return Finding(mask, Reason.LEVEL_SHIFT)


def _changes(offsets: Array, least: float) -> list[int]:
    """The days on which a fortnight's median differs from the one before by over `least`."""
    windows = np.lib.stride_tricks.sliding_window_view(offsets, _SHIFT_DAYS)
    medians, means = np.median(windows, axis=1), windows.mean(axis=1)
    jump = np.abs(medians[_SHIFT_DAYS:] - medians[:-_SHIFT_DAYS])
    # Medians tell that there is a change, and means on which day.
    sharpness = np.where(jump > least, np.abs(means[_SHIFT_DAYS:] - means[:-_SHIFT_DAYS]), 0)
    found = []
    while sharpness.any():
        found.append(int(sharpness.argmax()))
        sharpness[max(found[-1] - _SHIFT_DAYS + 1, 0) : found[-1] + _SHIFT_DAYS] = 0
    return sorted(day + _SHIFT_DAYS for day in found)


def fingerprints(values: Array, stretch: Array) -> Array:
    """A hash of each station's values in each stretch of rows, shape (stretches, stations).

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
    """Stretches in which a station reads exactly what another does. Either may be the copy."""
    order = np.argsort(hashes, axis=1)
    ordered = np.take_along_axis(hashes, order, axis=1)
    same = np.pad(ordered[:, 1:] == ordered[:, :-1], ((0, 0), (1, 1)))
    mask = np.empty(hashes.shape, bool)
    np.put_along_axis(mask, order, same[:, 1:] | same[:, :-1], axis=1)
    return Finding(mask & (hashes != 0), Reason.COPY)
