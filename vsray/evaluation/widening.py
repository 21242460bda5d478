"""The width of an interval for an older model, and for a mean over many steps.

An error has a passing part, which shrinks in a mean, and a lasting one, whose variance grows with
the model's age as a random walk's does. Against a fresh model's interval for one step, the width is

    √(share² + growth · age)

with a share and a growth for each duration of a mean, and the age in years.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from vsray.evaluation import metrics
from vsray.evaluation.intervals import COVERAGE
from vsray.evaluation.metrics import Estimates
from vsray.network import Array, gaps
from vsray.network.clock import DAY, MONTH, YEAR
from vsray.network.panel import Panel

_MOST_SAMPLES = 4000  # of one fold, group and duration; more would not move a quantile


def durations_of(step: int) -> list[int]:
    return [step, *(duration for duration in (DAY, MONTH, YEAR) if duration > step)]


def normalised_errors(estimates: Estimates, truth: Panel, age: Array | None = None) -> pd.DataFrame:
    """Return a sample of the errors of steps and of their means, in half-widths of one step.

    The columns are the `duration` of the mean, its `error`, its `age`, and the share of that
    duration that the held-out stretch `spans`. `age` is by step from the first of `truth`, with a
    column for all channels or for each.
    """
    error = metrics.errors(estimates.value, truth)
    below, above = estimates.half_widths
    known = ~np.isnan(error)
    ages = known * np.float32(0 if age is None else age[: len(error)])
    step, *longer = durations_of(truth.grid.step)
    tables = [_sampled(step, gaps.ratio(error, np.where(error > 0, above, below)), ages, 1)]
    estimate = estimates.value.where(known)
    half_width = np.where(known, (below + above) / 2, 0)
    grid = truth.grid
    elapsed = grid.instants - grid.instants[0]
    for duration in longer:
        spans = min(len(elapsed) * step / duration, 1)
        _, starts, period = np.unique(elapsed // duration, return_index=True, return_inverse=True)
        periods = replace(grid, edges=grid.edges[[*starts, -1]])
        count = gaps.totals(known, period, len(periods))
        total_width = gaps.totals(half_width, period, len(periods))
        total_age = gaps.totals(ages, period, len(periods))
        enough = count >= spans * duration / step / 2
        # The error of the means, which for a sound level is not the mean of the errors.
        of_means = metrics.errors(estimate.means(periods), truth.means(periods))
        normalised = np.where(enough, gaps.ratio(of_means * count, total_width), np.nan)
        tables.append(_sampled(duration, normalised, gaps.ratio(total_age, count), spans))
    return pd.concat(tables)


def _sampled(duration: int, error: Array, age: Array, spans: float) -> pd.DataFrame:
    cells = np.flatnonzero(~np.isnan(error))
    if len(cells) > _MOST_SAMPLES:
        cells = np.random.default_rng(0).choice(cells, _MOST_SAMPLES, replace=False)
    columns = {"error": error.ravel()[cells], "age": age.ravel()[cells]}
    return pd.DataFrame(columns).assign(duration=duration, spans=spans)


def skews(estimates: Estimates, truth: Panel) -> Array:
    """Return how far each channel's error of the mean exceeds its median error, in half-widths."""
    estimate = estimates.value.where(truth.mask)
    whole = truth.grid.as_one()
    (of_mean,) = metrics.errors(estimate.means(whole), truth.means(whole))
    rows = gaps.sample_rows(truth.values, gaps.MEDIAN_ROWS)
    (median,) = gaps.quantiles(metrics.errors(estimate, truth)[rows], [0.5])
    half_width = np.where(truth.mask[rows], estimates.width[rows] / 2, np.nan)
    return gaps.ratio(of_mean - median, gaps.mean(half_width))


def typical_skew(by_channel: Array) -> float:
    return float(np.median(gaps.filled(by_channel)))


@dataclass(frozen=True)
class Widening:
    """By default nothing is known: no interval widens, and a mean's is that of its steps."""

    durations: tuple[int, ...] = (1,)
    """In microseconds, from the step up."""
    shares: tuple[float, ...] = (1.0,)
    growth: tuple[float, ...] = (0.0,)
    skew: float = 0.0
    """What to add to a mean, in half-widths of a step. A model estimates a step's median, which for
    a pollutant lies below its mean."""

    @classmethod
    def calibrated(cls, fresh: pd.DataFrame, aged: pd.DataFrame, skew: float) -> Self:
        """Calibrate on the `normalised_errors` of blocked folds and of rolling origins.

        The share makes the intervals hold `COVERAGE` of the folds' errors. The growth is the least
        at which they hold as much of the origins'.
        """
        durations = sorted(set(fresh["duration"]))
        shares = []
        growth = []
        for duration in durations:
            is_mean = duration > durations[0]
            folds = fresh[fresh["duration"] == duration]
            origins = aged[(aged["duration"] == duration) & (aged["age"] > 0)]
            # A year is made of several folds, whose errors partly cancel.
            passing = (folds["error"] - is_mean * skew).abs() * np.sqrt(folds["spans"])
            shares.append(float(passing.quantile(COVERAGE)) if is_mean else 1.0)
            lasting = (origins["error"] - is_mean * skew) ** 2 - shares[-1] ** 2
            growth.append(float(np.fmax((lasting / origins["age"]).quantile(COVERAGE), 0)))
        return cls(tuple(map(int, durations)), tuple(shares), tuple(growth), skew)

    @classmethod
    def without_ageing(cls, estimates: Estimates, truth: Panel) -> Self:
        """Calibrate the intervals of means on held-out readings, for models that never age."""
        errors = normalised_errors(estimates, truth)
        return cls.calibrated(errors, errors[:0], typical_skew(skews(estimates, truth)))

    def factor(self, age: Array | float, duration: Array | float = 1) -> Array:
        """Return the width for a mean over `duration`, or else for one step, at these ages."""
        known = np.log(self.durations)
        share = np.interp(np.log(duration), known, self.shares)
        growth = np.interp(np.log(duration), known, self.growth)
        return np.sqrt(share**2 + growth * age)
