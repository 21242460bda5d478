"""Means of estimates over days, months or years, with intervals of their own."""

from dataclasses import replace

import numpy as np
import pandas as pd

from vsray.evaluation.metrics import Estimates
from vsray.evaluation.widening import Widening
from vsray.modelling.features import bounded
from vsray.modelling.predictor import CalibratedModel, with_half_widths
from vsray.modelling.promise import Promise
from vsray.network import Array
from vsray.network.clock import Grid


def means(model: CalibratedModel, fresh: Estimates, promise: Promise, periods: Grid) -> Estimates:
    """Average a model's estimates over each of the `periods`, as far as they cover it.

    The intervals of `fresh` must not have been widened for their age yet. The promise knows how
    errors cancel only at tested sensors that have their inputs, so any others are taken to last.
    """
    steps = fresh.value
    grid = steps.grid
    period = periods.rows(grid.instants)

    def by_period(values: Array) -> Array:
        return pd.DataFrame(values).groupby(period).mean().to_numpy()

    interval = model.with_inputs.take(model.answered.tolist())
    tested = with_half_widths(steps, interval.half_widths(steps.values)).half_widths.mean(axis=0)
    is_tested = ~np.isin(steps.stations, promise.untested)
    tested = np.minimum(tested, fresh.half_widths.mean(axis=0)) * is_tested
    rest = by_period(np.sqrt(np.maximum(fresh.half_widths.mean(axis=0) ** 2 - tested**2, 0)))
    tested = by_period(tested)

    age = by_period(promise.ages(steps.stations, grid))
    covered = np.bincount(period, np.diff(grid.edges))[:, None]
    is_mean = np.bincount(period)[:, None] > 1
    mean = steps.means(periods)
    values = bounded(mean.values + is_mean * promise.widening.skew * tested, mean.channels)
    widening = promise.widening
    half_width = np.hypot(tested * widening.factor(age, covered), rest * widening.factor(age))
    return with_half_widths(replace(mean, values=values), np.stack([half_width, half_width]))


def period_means(model: CalibratedModel, estimates: Estimates, widening: Widening) -> pd.DataFrame:
    """Return by station the `mean` of all steps, with its interval from `lower` to `upper`."""
    whole = means(model, estimates, Promise(widening=widening), estimates.value.grid.as_one())
    columns = {"mean": whole.value.values[0], "lower": whole.lower[0], "upper": whole.upper[0]}
    return pd.DataFrame(columns, estimates.value.stations)
