"""Giving a fitted model its intervals, from its errors on readings that it has not seen."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from vsray.evaluation import metrics
from vsray.evaluation.intervals import ConformalInterval
from vsray.modelling.folds import HeldOut
from vsray.modelling.predictor import CalibratedModel
from vsray.modelling.problem import Problem
from vsray.modelling.protocols import Fitted
from vsray.network import gaps
from vsray.network.panel import Panel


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
        truths = [each.truth for each in held_out]
        estimates = [each.estimate for each in held_out]
        silent = [each.without_inputs for each in held_out]
        return CalibratedModel(
            fitted,
            self.interval(estimates, truths, known.targets),
            self.interval(silent, truths, known.targets),
        )

    def interval(
        self, estimates: Sequence[Panel], truths: Sequence[Panel], known: Panel
    ) -> ConformalInterval:
        """Calibrate the channels of `known` on pairs of estimates and held-out readings."""
        nothing = known[:1].where(np.array(False))
        estimates = [nothing, *(each.take(known.channels) for each in estimates)]
        truths = [nothing, *(each.take(known.channels) for each in truths)]
        errors = np.vstack(list(map(metrics.errors, estimates, truths)))
        # Readings that never varied, as in a dry month, show nothing of the errors when they do.
        least, most = gaps.quantiles(np.vstack([each.values for each in truths]), [0, 1])
        errors[:, least == most] = np.nan
        # The size of an error may depend on the estimate, unless that is a direction.
        circular = [kind.circular for kind in known.variables]
        levels = np.where(circular, 0, np.vstack([each.values for each in estimates]))
        return ConformalInterval.calibrated(levels, errors, known.values, self.untested_half_width)
