"""Retraining one of a plan's models on new measurements at its retired sites."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import stats

from vsray.evaluation import intervals, metrics
from vsray.evaluation.metrics import Estimates
from vsray.modelling.contest import HeldOut, Stage, calibrated
from vsray.modelling.features import bounded
from vsray.modelling.fusion import FittedFusion
from vsray.modelling.predictor import CalibratedModel
from vsray.modelling.problem import Problem
from vsray.modelling.protocols import Fitted
from vsray.modelling.windowed import Windowed
from vsray.network import Array, clock, gaps
from vsray.network.panel import Channel, Panel
from vsray.plans.refit.criteria import Criteria

FEWEST_READINGS = 48
TRAINING_SHARE = 0.7  # of the new measurements; the rest test
_BLOCKS = (TRAINING_SHARE / 2, TRAINING_SHARE)  # where the second and the third begin
_CLEAR = 3  # standard errors of the daily biases, beyond which a site has changed its level
_CLOSED = 0.1  # of a site's level: a week under that is left out, rather than scaled up
_DAYS_PER_SAMPLE = 3  # (1 + r) / (1 - r), where daily errors have a lag-1 correlation r of 0.5
_ADDED_SAMPLES = 3  # so that Student's t has a finite variance


@dataclass(frozen=True)
class Retrained:
    part: CalibratedModel
    learned: Panel
    scores: pd.DataFrame
    """Indexed by station and variable."""


def retrain(
    old: CalibratedModel,
    inputs: Panel,
    history: Panel,
    fresh: Panel,
    places: pd.DataFrame,
    criteria: Criteria,
    seed: int,
) -> Retrained:
    """Fit the old kind of model on a site's `history` and its `fresh` measurements.

    Those are cut into three blocks of time, and each is held out in turn. The errors there are all
    that calibrates the intervals, and the last block gives the scores.
    """
    before = old.predict(inputs).value.take(fresh.channels)
    model = old.fitted.model
    if isinstance(model, Windowed):
        model = replace(model, generator="")
    weights = {}
    if isinstance(old.fitted, FittedFusion):
        columns = [old.fitted.targets.index(each) for each in fresh.channels]
        weights[model.name] = old.fitted.weights[:, columns]

    def stage(held_out: Array) -> Stage:
        known = fresh.where(~held_out)
        rebased = _rebased(history, known, before)
        targets = replace(known, values=np.where(known.mask, known.values, rebased.values))
        problem = Problem(inputs, targets, held_out, places=places)
        return Stage(problem, fresh.where(held_out), seed)

    position = np.cumsum(fresh.mask, axis=0) / fresh.mask.sum(axis=0)
    block = np.digitize(position, _BLOCKS, right=True)
    folds = [stage(block == number) for number in range(len(_BLOCKS) + 1)]
    held = [fold.held_out(model, weights) for fold in folds]

    value, lower, upper = np.full((3, *fresh.values.shape), np.nan, np.float32)
    for number, fold in enumerate(folds):
        others = held[:number] + held[number + 1 :]
        tested = _with_intervals(fold.fitted(model, weights), fresh, others).predict(inputs)
        cells = block == number
        value[cells] = tested.value.values[cells]
        lower[cells] = tested.lower[cells]
        upper[cells] = tested.upper[cells]

    test = fresh.where(block == len(_BLOCKS))
    scores = criteria.judge(Estimates(replace(fresh, values=value), lower, upper), fresh, test)
    scores["mae_before"] = metrics.mae(before, test)
    last_rows = len(fresh.grid) - 1 - fresh.mask[::-1].argmax(axis=0)
    scores["last_reading"] = clock.iso(fresh.grid.instants[last_rows], fresh.grid.zone)
    scores.index = pd.MultiIndex.from_tuples(fresh.channels, names=Channel._fields)

    final = stage(np.zeros_like(fresh.mask))
    part = _with_intervals(final.fitted(model, weights), fresh, held)
    return Retrained(part, final.known.targets, scores)


def _with_intervals(fitted: Fitted, fresh: Panel, held: list[HeldOut]) -> CalibratedModel:
    """Calibrate on the `held` errors, and allow for how few days of measurements they come from.

    Errors are alike from day to day, so a campaign is a small sample, of size n. The intervals
    widen as the prediction interval of a normal sample does, by t(n - 1) √(1 + 1/n) / z.
    """
    days = pd.DataFrame(fresh.mask).groupby(fresh.grid.calendar[0]).any().sum().to_numpy()
    samples = days / _DAYS_PER_SAMPLE + _ADDED_SAMPLES
    level = (1 + intervals.COVERAGE) / 2
    factor = stats.t.ppf(level, samples - 1) * np.sqrt(1 + 1 / samples) / stats.norm.ppf(level)
    model = calibrated(fitted, fresh, held)
    return CalibratedModel(
        fitted, model.with_inputs.widened(factor), model.without_inputs.widened(factor)
    )


def _rebased(history: Panel, fresh: Panel, estimate: Panel) -> Panel:
    """Return the history, brought to the site's new level where that has clearly changed.

    A year of old readings would otherwise outvote a week of new ones. Levels are taken against the
    old model's `estimate`, week by week, since the site may have moved within its history too.

    A quantity that starts at zero changes by a factor, and any other by an offset. A level near
    zero gives no ratio. So the usual reading other than zero, times the share of zeros, is added to
    the levels: for sparse counts, the factor becomes an offset.
    """
    kind = history.variables[0]
    day = history.grid.calendar[0]
    new_errors = pd.DataFrame(metrics.errors(estimate, fresh)).groupby(day).mean()
    moved = (new_errors.mean().abs() > _CLEAR * new_errors.sem()).to_numpy()
    new_bias = new_errors.mean().to_numpy()
    old_errors = pd.DataFrame(metrics.errors(estimate, history)).groupby(day).mean()

    def weekly(daily: pd.DataFrame) -> Array:
        return daily.rolling(7, center=True, min_periods=1).median().loc[day].to_numpy()

    if kind.low == 0 and not kind.circular:
        zeros = gaps.ratio((history.values <= 0).sum(axis=0), history.mask.sum(axis=0), 1)
        added = zeros * gaps.mean(history.where(history.values > 0).values, 1)
        new_level = gaps.mean(estimate.where(fresh.mask).values, 0)
        new_gain = 1 + gaps.ratio(new_bias, new_level + added)
        old_levels = pd.DataFrame(estimate.where(history.mask).values).groupby(day).mean()
        old_gain = 1 + weekly(old_errors / (old_levels + added))
        old_gain = np.where(old_gain > _CLOSED, old_gain, np.nan)
        values = (history.values + added) * new_gain / old_gain - added
    else:
        values = history.values + new_bias - weekly(old_errors)
    values = np.where(moved, bounded(values, history.channels), history.values)
    return replace(history, values=values)
