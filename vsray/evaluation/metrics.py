"""Errors of estimates against real readings, per channel and in the variable's unit."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from vsray.network import Array, gaps
from vsray.network.panel import Panel


@dataclass(frozen=True)
class Estimates:
    """Values with their 90% interval, on one grid and for the same channels."""

    value: Panel
    lower: Array
    upper: Array

    def __getitem__(self, rows: slice) -> "Estimates":
        return Estimates(self.value[rows], self.lower[rows], self.upper[rows])

    @property
    def half_widths(self) -> Array:
        """How far the interval reaches below and above, shape (2, steps, channels)."""
        values = self.value.values
        half_widths = np.stack([values - self.lower, self.upper - values])
        circular = np.array([kind.circular for kind in self.value.variables], bool)
        half_widths[:, :, circular] %= 360
        return half_widths

    @property
    def width(self) -> Array:
        """The width of each interval, which runs clockwise for a direction."""
        width = self.upper - self.lower
        width[:, np.array([kind.circular for kind in self.value.variables], bool)] %= 360
        return width


def errors(estimate: Panel, truth: Panel) -> Array:
    """Return `truth - estimate`, shape (steps, channels). Directions wrap around north."""
    gap = truth.values - estimate.values
    for column, kind in enumerate(truth.variables):
        if kind.circular:
            gap[:, column] = kind.difference(truth.values[:, column], estimate.values[:, column])
    return gap


def mae(estimate: Panel, truth: Panel, average: int = 0) -> Array:
    """Return each channel's mean absolute error, of means over `average` microseconds if given.

    Both means are taken over the steps that have a reading.
    """
    if average > truth.grid.step:
        estimate = estimate.where(truth.mask).averaged(average)
        truth = truth.averaged(average)
    return gaps.mean(np.abs(errors(estimate, truth)))


def judged_mae(estimate: Panel, truth: Panel, average: int) -> Array:
    """Return the MAE of means over `average`, or of single steps where there is no such mean."""
    averaged = mae(estimate, truth, average)
    has_no_mean = np.isnan(averaged)
    return np.where(has_no_mean, mae(estimate, truth), averaged) if has_no_mean.any() else averaged


def level(truth: Panel) -> Array:
    """Return each channel's mean size, by which relative errors divide. A direction has none."""
    circular = [kind.circular for kind in truth.variables]
    return np.where(circular, np.nan, gaps.mean(np.abs(truth.values)))


def inside(estimates: Estimates, truth: Panel) -> Array:
    """Tell whether each reading is in its interval, which runs clockwise for a direction."""
    above_lower = truth.values - estimates.lower
    circular = np.array([kind.circular for kind in truth.variables], bool)
    above_lower[:, circular] %= 360
    return (above_lower >= 0) & (above_lower <= estimates.width)


def coverage(estimates: Estimates, truth: Panel) -> Array:
    """Return each channel's share of readings `inside` their interval."""
    return gaps.ratio(inside(estimates, truth).sum(axis=0), truth.mask.sum(axis=0))


def score(estimate: Panel, truth: Panel) -> pd.DataFrame:
    """Return a row for each channel, with readings, mean, mae, relative_mae, rmse, bias and r2."""
    error = errors(estimate, truth)
    absolute = gaps.mean(np.abs(error))
    squared = gaps.mean(error**2)
    size = level(truth)
    explained = 1 - gaps.ratio(squared, gaps.spread(truth.values) ** 2)
    columns = {
        "readings": truth.mask.sum(axis=0),
        "mean": size,
        "mae": absolute,
        "relative_mae": gaps.ratio(absolute, size),
        "rmse": np.sqrt(squared),
        "bias": -gaps.mean(error),
        "r2": np.where(np.isnan(size), np.nan, explained),
    }
    return pd.DataFrame(columns, pd.Index(truth.stations, name="station"))
