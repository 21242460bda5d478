"""Means of estimates over days, months or years, with intervals of their own."""

from dataclasses import replace

import numpy as np
import pandas as pd

from vsray.evaluation.metrics import Estimates
from vsray.modelling.features import bounded
from vsray.modelling.predictor import with_half_widths
from vsray.modelling.promise import Promise
from vsray.network import Array
from vsray.network.clock import Grid


def means(fresh: Estimates, promise: Promise, periods: Grid) -> Estimates:
    """Average a model's estimates over each of the `periods`, as far as they cover it.

    The intervals of `fresh` must not have been widened for their age yet.
    """
    grid = fresh.value.grid
    period = periods.rows(grid.instants)

    def by_period(values: Array) -> Array:
        return pd.DataFrame(values).groupby(period).mean().to_numpy()

    half_width = by_period(fresh.half_widths.mean(axis=0))
    age = by_period(promise.ages(fresh.value.stations, grid))
    covered = np.bincount(period, np.diff(grid.edges))[:, None]
    is_mean = np.bincount(period)[:, None] > 1
    mean = fresh.value.means(periods)
    values = bounded(mean.values + is_mean * promise.widening.skew * half_width, mean.channels)
    half_width = half_width * promise.widening.factor(age, covered)
    return with_half_widths(replace(mean, values=values), np.stack([half_width, half_width]))
