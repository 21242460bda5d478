"""One tile of the pair matrices, from two blocks of sensors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from vsray.methods.density import information, moments, phase
from vsray.methods.device import gpu_granted
from vsray.methods.profile import week_slots, weekly_profile
from vsray.network import Array, gaps
from vsray.network.panel import Panel

MEASURES = (
    "mutual_information",
    "phase",
    "covariance",
    "correlation",
    "anomaly_correlation",
    "overlap",
)
_CLIP = 6  # standard deviations; beyond it one odd reading would decide a correlation
_SAMPLED_STEPS = 2500
MOST_STEPS = 40_000
"""In a large network, anomalies are compared at no more steps: over a year of quarter hours."""


class Detail(NamedTuple):
    """How much is found out about pairs, besides the correlation of their anomalies."""

    density: bool = True
    """Whether their mutual information and phase are, which take most of the time."""
    every_step: bool = True
    """Whether the measures rest on every step. If not, those of the readings themselves rest on a
    small sample, and that of the anomalies on at most `MOST_STEPS`."""


FULL_DETAIL = Detail()


@dataclass(frozen=True)
class Signature:
    """A block of sensors, prepared once for all the tiles that it takes part in."""

    anomalies: Array
    """Departures from the weekly profile, shape (rows, sensors)."""
    steps_per_row: int
    centred: Array
    """The readings less their mean."""
    codes: Array
    patterns: Array
    """These two are empty without `Detail.density`."""

    @classmethod
    def of(cls, panel: Panel, average: int = 0, detail: Detail = FULL_DETAIL) -> Self:
        """Prepare a panel. With `average`, the anomalies are those of means over that duration."""
        values = linear(panel)
        patterns = phase.principal_patterns(values, panel.grid) if detail.density else np.empty(0)
        departures = anomalies(panel, average)
        if not detail.every_step:
            values = _sample(values, _SAMPLED_STEPS)
            departures = _sample(departures, MOST_STEPS)
        bins = information.bins_for(len(values))
        return cls(
            anomalies=departures,
            steps_per_row=max(average // panel.grid.step, 1),
            centred=values - gaps.mean(values, 0).astype(np.float32),
            codes=information.quantile_codes(values, bins) if detail.density else np.empty(0),
            patterns=patterns,
        )

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Put the signatures of blocks side by side."""
        return cls(
            anomalies=np.hstack([part.anomalies for part in parts]),
            steps_per_row=parts[0].steps_per_row,
            centred=np.hstack([part.centred for part in parts]),
            codes=np.hstack([part.codes for part in parts]),
            patterns=np.concatenate([part.patterns for part in parts]),
        )


def _sample(values: Array, most: int) -> Array:
    """Return at most that many rows. Every block draws the same, since its grid is the same."""
    if len(values) <= most:
        return values
    return values[np.sort(np.random.default_rng(0).permutation(len(values))[:most])]


def anomalies(panel: Panel, average: int = 0) -> Array:
    """Return departures from the weekly profile, of means over `average` if that is given."""
    averaged = panel.averaged(average)
    values = linear(averaged)
    return clipped(values - usual(Panel(averaged.grid, panel.channels, values)))


def clipped(departures: Array) -> Array:
    """Limit each column's departures from its profile to a few standard deviations, in place."""
    limit = _CLIP * gaps.spread(departures, 0).astype(np.float32)
    return np.clip(departures, -limit, limit, out=departures)


def usual(panel: Panel) -> Array:
    """Return the panel's weekly profile at each of its steps."""
    return weekly_profile(panel.values, panel.grid)[week_slots(panel.grid)]


def linear(panel: Panel) -> Array:
    """Return the values, with each direction unrolled to within 180° of its prevailing one."""
    if not any(kind.circular for kind in panel.variables):
        return panel.values
    values = panel.values.copy()
    for column, kind in enumerate(panel.variables):
        if kind.circular:
            prevailing = np.angle(np.nansum(np.exp(1j * np.radians(values[:, column]))), deg=True)
            values[:, column] = prevailing + kind.difference(values[:, column], prevailing)
    return values


def tile(left: Signature, right: Signature, with_density: bool = True) -> dict[str, Array]:
    """Return each of `MEASURES` as float32, shape (left sensors, right sensors).

    Mutual information and phase are NaN unless `with_density`, which both signatures must have.
    """
    if gpu_granted():
        from vsray.methods.density.tensors import mutual_information, shared_sums
    else:
        mutual_information = information.mutual_information
        shared_sums = moments.shared_sums
    readings = shared_sums(left.centred, right.centred)
    departures = shared_sums(left.anomalies, right.anomalies)
    unknown = np.full(readings.count.shape, np.nan)
    measures = (
        mutual_information(left.codes, right.codes) if with_density else unknown,
        phase.phase(left.patterns, right.patterns) if with_density else unknown,
        readings.covariance(),
        readings.correlation(),
        departures.correlation(),
        departures.count * left.steps_per_row,
    )
    return {
        name: np.ascontiguousarray(matrix, np.float32)
        for name, matrix in zip(MEASURES, measures, strict=True)
    }


def mean_with_others(matrix: Array) -> Array:
    """Return each sensor's mean over its known pairs: the paper's information density."""
    others = matrix.copy()
    np.fill_diagonal(others, np.nan)
    return gaps.mean(others)
