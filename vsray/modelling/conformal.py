"""Giving a fitted model its intervals, from its errors on readings that it has not seen."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
import pandas as pd
import scipy

from vsray.evaluation import metrics
from vsray.evaluation.intervals import COVERAGE, ConformalInterval, interval_score
from vsray.modelling.folds import HeldOut
from vsray.modelling.predictor import CalibratedModel
from vsray.modelling.problem import Problem
from vsray.modelling.protocols import Fitted
from vsray.network import Array, gaps
from vsray.network.panel import Panel

_DAYS_PER_SAMPLE = 3  # (1 + r) / (1 - r), where daily errors have a lag-1 correlation r of 0.5
_ADDED_SAMPLES = 3  # so that Student's t has a finite variance


class IntervalMethod(Protocol):
    def calibrate(
        self, fitted: Fitted, known: Problem, held_out: Sequence[HeldOut]
    ) -> CalibratedModel:
        """Give a model that was fitted on `known` the intervals that those errors call for."""


@dataclass(frozen=True)
class Conformal:
    """Split conformal intervals for each target, with its inputs and without them."""

    untested_half_width: float = 0.0
    """The least half-width for a target that has no held-out readings, in its unit."""

    def calibrate(
        self, fitted: Fitted, known: Problem, held_out: Sequence[HeldOut]
    ) -> CalibratedModel:
        return CalibratedModel(fitted, *self.intervals(held_out, known.targets))

    def intervals(
        self, held_out: Sequence[HeldOut], known: Panel
    ) -> tuple[ConformalInterval, ConformalInterval]:
        """Calibrate the channels of `known` with their inputs, and without them."""
        truths = [each.truth for each in held_out]
        estimates = [each.estimate for each in held_out]
        silent = [each.without_inputs for each in held_out]
        return self.interval(estimates, truths, known), self.interval(silent, truths, known)

    def interval(
        self, estimates: Sequence[Panel], truths: Sequence[Panel], known: Panel
    ) -> ConformalInterval:
        """Calibrate the channels of `known` on pairs of estimates and held-out readings."""
        nothing = known[:1].emptied()
        estimates = [nothing, *(each.take(known.channels) for each in estimates)]
        truths = [nothing, *(each.take(known.channels) for each in truths)]
        errors = np.vstack(list(map(metrics.errors, estimates, truths)))
        # Readings that never varied, as in a dry month, show nothing of the errors when they do.
        readings = np.vstack([each.values for each in truths])
        errors[:, np.fmin.reduce(readings) == np.fmax.reduce(readings)] = np.nan
        # The size of an error may depend on the estimate, unless that is a direction.
        circular = [kind.circular for kind in known.variables]
        levels = np.where(circular, 0, np.vstack([each.values for each in estimates]))
        return ConformalInterval.calibrated(levels, errors, known.values, self.untested_half_width)


class ByLead:
    """`Conformal` intervals for each station and lead of a forecaster.

    Their size follows the model's own quantiles instead of its estimates, if that gives the
    held-out errors a lower interval score. Either way it is calibrated on those errors.
    """

    def calibrate(
        self, fitted: Fitted, known: Problem, held_out: Sequence[HeldOut]
    ) -> CalibratedModel:
        readings = known.targets.take(known.estimated)
        usual = CalibratedModel(fitted, *Conformal().intervals(held_out, readings))
        if not any((each.spread > 0).any() for each in held_out):
            return usual
        estimates = [each.estimate.take(readings.channels) for each in held_out]
        truths = [each.truth.take(readings.channels) for each in held_out]
        spreads = [replace(each.estimate, values=each.spread) for each in held_out]
        errors = np.vstack(list(map(metrics.errors, estimates, truths)))
        spread = np.vstack([each.take(readings.channels).values for each in spreads])
        levels = np.vstack([each.values for each in estimates])
        own = ConformalInterval.calibrated(spread, errors, readings.values)

        def score(half_widths: Array) -> float:
            return float(gaps.mean(gaps.mean(interval_score(half_widths, errors))))

        if score(own.half_widths(spread)) < score(usual.with_inputs.half_widths(levels)):
            return replace(usual, with_inputs=own, by_spread=True)
        return usual


class SmallSample:
    """`Conformal` intervals that allow for how few days their errors come from.

    Errors are alike from day to day, so a campaign is a small sample, of size n. The intervals
    widen as the prediction interval of a normal sample does, by t(n - 1) √(1 + 1/n) / z.
    """

    def calibrate(
        self, fitted: Fitted, known: Problem, held_out: Sequence[HeldOut]
    ) -> CalibratedModel:
        truths = [part.truth.take(known.targets.channels) for part in held_out]
        present = pd.concat(pd.DataFrame(truth.mask, truth.grid.calendar[0]) for truth in truths)
        days = present.groupby(level=0).any().sum().to_numpy()
        samples = days / _DAYS_PER_SAMPLE + _ADDED_SAMPLES
        level = (1 + COVERAGE) / 2
        factor = (
            scipy.stats.t.ppf(level, samples - 1)
            * np.sqrt(1 + 1 / samples)
            / scipy.stats.norm.ppf(level)
        )
        model = Conformal().calibrate(fitted, known, held_out)
        return CalibratedModel(
            fitted, model.with_inputs.widened(factor), model.without_inputs.widened(factor)
        )


@dataclass(frozen=True)
class AfterCampaign:
    """The intervals of a model that was retrained on a few days of new measurements.

    The earlier intervals know the seasons, which the campaign does not. So a site keeps them,
    widened as far as the campaign's errors demand, unless its `SmallSample` ones are narrower.
    """

    earlier: CalibratedModel

    def calibrate(
        self, fitted: Fitted, known: Problem, held_out: Sequence[HeldOut]
    ) -> CalibratedModel:
        channels = known.targets.channels
        own = SmallSample().calibrate(fitted, known, held_out)
        columns = [self.earlier.fitted.targets.index(channel) for channel in channels]
        earlier = self.earlier.with_inputs.take(columns)
        estimates = [part.estimate.take(channels) for part in held_out]
        truths = [part.truth.take(channels) for part in held_out]
        errors = np.vstack(list(map(metrics.errors, estimates, truths)))
        levels = np.vstack([estimate.values for estimate in estimates])
        below, above = earlier.half_widths(levels)
        needed = gaps.quantiles(np.abs(errors) / np.where(errors > 0, above, below), [COVERAGE])[0]
        widened = earlier.widened(np.fmax(needed, 1))

        def width(interval: ConformalInterval) -> Array:
            return gaps.mean(interval.half_widths(levels).sum(axis=0))

        with_inputs = widened.where(width(widened) < width(own.with_inputs), own.with_inputs)
        return replace(own, with_inputs=with_inputs)
