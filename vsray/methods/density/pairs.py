"""One tile of the pair matrices, from two blocks of sensors."""

from dataclasses import dataclass
from typing import Self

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


@dataclass(frozen=True)
class Signature:
    """A block of sensors, prepared once for all the tiles that it takes part in."""

    centred: Array
    """The readings less their mean, shape (steps, sensors)."""
    anomalies: Array
    """Departures from the weekly profile."""
    codes: Array
    patterns: Array

    @classmethod
    def of(cls, panel: Panel, average: int = 0) -> Self:
        """Prepare a panel. With `average`, the anomalies are those of means over that duration."""
        values = linear(panel)
        centred = values - gaps.mean(values, 0).astype(np.float32)
        return cls(
            centred,
            anomalies(panel, average),
            information.quantile_codes(values, information.bins_for(len(values))),
            phase.principal_patterns(centred, panel.grid),
        )


def anomalies(panel: Panel, average: int = 0) -> Array:
    """Return departures from the weekly profile, of means over `average` if that is given."""
    averaged = panel.averaged(average)
    values = linear(averaged)
    departures = values - usual(Panel(averaged.grid, panel.channels, values))
    limit = _CLIP * gaps.spread(departures, 0).astype(np.float32)
    return np.clip(departures, -limit, limit)


def usual(panel: Panel) -> Array:
    """Return the panel's weekly profile at each of its steps."""
    return weekly_profile(panel.values, panel.grid)[week_slots(panel.grid)]


def linear(panel: Panel) -> Array:
    """Return the values, with each direction unrolled to within 180° of its prevailing one."""
    values = panel.values.copy()
    for column, kind in enumerate(panel.variables):
        if kind.circular:
            prevailing = np.angle(np.nansum(np.exp(1j * np.radians(values[:, column]))), deg=True)
            values[:, column] = prevailing + kind.difference(values[:, column], prevailing)
    return values


def tile(left: Signature, right: Signature, with_density: bool = True) -> dict[str, Array]:
    """Return each of `MEASURES` as float32, shape (left sensors, right sensors).

    Mutual information and phase take most of the time, and are NaN unless `with_density`.
    """
    if gpu_granted():
        from vsray.methods.density.tensors import mutual_information, shared_sums
    else:
        mutual_information = information.mutual_information
        shared_sums = moments.shared_sums
    sums = shared_sums(left.centred, right.centred)
    unknown = np.full(sums.count.shape, np.nan)
    measures = (
        mutual_information(left.codes, right.codes) if with_density else unknown,
        phase.phase(left.patterns, right.patterns) if with_density else unknown,
        sums.covariance(),
        sums.correlation(),
        shared_sums(left.anomalies, right.anomalies).correlation(),
        sums.count,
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
