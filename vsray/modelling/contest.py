"""The contest: choose a model, calibrate its intervals, test it and refit it, for any problem."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from vsray.evaluation import metrics
from vsray.evaluation.intervals import ConformalInterval
from vsray.evaluation.metrics import Estimates
from vsray.evaluation.splits import Role
from vsray.modelling.fusion import FittedFusion, Fusion, fused
from vsray.modelling.predictor import CalibratedModel
from vsray.modelling.problem import Problem
from vsray.modelling.protocols import Fitted, Model, SingleModel
from vsray.network import Array, gaps
from vsray.network.panel import Panel

CLEAR_WIN = 0.01
"""A more complex model must lower the validation error by this share to be chosen."""


def simplest_best(costs: Mapping[str, float]) -> str:
    """The name with the least cost, where each must clearly beat the best of those before it."""
    winner = next(iter(costs))
    for name, cost in costs.items():
        winner = name if cost < (1 - CLEAR_WIN) * costs[winner] else winner
    return winner


class HeldOut(NamedTuple):
    """Readings that a model has not seen, and its estimates of them with and without its inputs."""

    truth: Panel
    estimate: Panel
    blind: Panel


class Stage:
    """Models fitted on a problem's readings, and applied to others that they have not seen.

    Each is fitted once, however many fusions it is part of.
    """

    def __init__(self, known: Problem, truth: Panel, seed: int) -> None:
        rows = np.flatnonzero(truth.mask.any(axis=1))
        self.start, stop = (int(rows[0]), int(rows[-1]) + 1) if len(rows) else (0, 1)
        self.known, self.seed = known, seed
        self.inputs, self.truth = known.inputs[:stop], truth[self.start : stop]
        self._fitted: dict[str, Fitted] = {}
        self._estimates: dict[str, Panel] = {}

    def adopt(self, fitted: Fitted) -> None:
        """Take a model that was fitted elsewhere on the same readings."""
        self._fitted[fitted.model.name] = fitted

    def _single(self, model: SingleModel) -> Fitted:
        if model.name not in self._fitted:
            self._fitted[model.name] = model.fit(self.known, self.seed)
        return self._fitted[model.name]

    def fitted(self, model: Model, weights: Mapping[str, Array]) -> Fitted:
        """`weights` has those of any fusion, by its name."""
        if isinstance(model, Fusion):
            return FittedFusion(model, tuple(map(self._single, model.members)), weights[model.name])
        return self._single(model.members[0])

    def estimate(self, model: Model, weights: Mapping[str, Array]) -> Panel:
        """At the steps of `truth`."""
        if isinstance(model, Fusion):
            return fused(
                [self.estimate(member, {}) for member in model.members], weights[model.name]
            )
        if model.name not in self._estimates:
            self._estimates[model.name] = self._single(model.members[0]).predict(
                self.inputs, self.start
            )
        return self._estimates[model.name]

    def blind(self, model: Model, weights: Mapping[str, Array]) -> Panel:
        """The same, had every input been silent."""
        return self.fitted(model, weights).predict(self.inputs.where(np.array(False)), self.start)

    def held_out(self, model: Model, weights: Mapping[str, Array]) -> HeldOut:
        return HeldOut(self.truth, self.estimate(model, weights), self.blind(model, weights))


@dataclass(frozen=True)
class Contest:
    """Each stage runs when it is first asked for, so validation alone never fits for the test."""

    problem: Problem
    models: Sequence[Model]
    """The simplest first."""
    weight: Array
    """The cost of a unit of error at each target."""
    seed: int
    unknown_reach: float = 0.0
    """The least half-width of the interval of a target that has no held-out readings."""

    def _stage(self, role: Role) -> Stage:
        known = self.problem.known(*(earlier for earlier in Role if earlier < role))
        return Stage(known, self.problem.readings(role), self.seed)

    @cached_property
    def validation(self) -> Stage:
        return self._stage(Role.VALIDATION)

    @cached_property
    def test(self) -> Stage:
        return self._stage(Role.TEST)

    @cached_property
    def weights(self) -> dict[str, Array]:
        """Each fusion's, from validation."""
        stage = self.validation
        return {
            model.name: model.weights(
                [stage.estimate(each, {}) for each in model.members], stage.truth
            )
            for model in self.models
            if isinstance(model, Fusion)
        }

    @cached_property
    def validation_errors(self) -> dict[str, Array]:
        """Each candidate's MAE per target."""
        stage = self.validation
        return {
            m.name: metrics.mae(stage.estimate(m, self.weights), stage.truth) for m in self.models
        }

    def best_of(self, models: Sequence[Model]) -> Model:
        costs = {
            m.name: float(np.nansum(self.validation_errors[m.name] * self.weight)) for m in models
        }
        return next(model for model in models if model.name == simplest_best(costs))

    @cached_property
    def winner(self) -> Model:
        return self.best_of(self.models)

    def estimate(self, stage: Stage, model: Model | None = None) -> Panel:
        """By the winner, unless another model is named."""
        return stage.estimate(model or self.winner, self.weights)

    @cached_property
    def tested(self) -> Estimates:
        """For the test readings, from the winner as fitted and calibrated without them."""
        return self._calibrated(self.test, [self.validation]).predict(
            self.test.inputs, self.test.start
        )

    @cached_property
    def final(self) -> CalibratedModel:
        """The winner, refitted on every reading, with intervals from all its held-out errors."""
        everything = Stage(self.problem, self.problem.targets, self.seed)
        return self._calibrated(everything, [self.validation, self.test])

    def _calibrated(self, stage: Stage, held_out: list[Stage]) -> CalibratedModel:
        held = [each.held_out(self.winner, self.weights) for each in held_out]
        fitted = stage.fitted(self.winner, self.weights)
        return calibrated(fitted, stage.known.targets, held, self.unknown_reach)


def calibrated(
    fitted: Fitted, known: Panel, held: Sequence[HeldOut], unknown_reach: float = 0
) -> CalibratedModel:
    """Give a model intervals from its held-out errors, with its inputs and without.

    `known` has the targets' readings.
    """
    truths = [each.truth for each in held]
    informed = band_of([each.estimate for each in held], truths, known, unknown_reach)
    blind = band_of([each.blind for each in held], truths, known, unknown_reach)
    return CalibratedModel(fitted, informed, blind)


def band_of(
    estimates: Sequence[Panel], truths: Sequence[Panel], known: Panel, unknown_reach: float = 0
) -> ConformalInterval:
    """Calibrate a band on pairs of estimates and held-out readings."""
    errors = np.vstack(list(map(metrics.errors, estimates, truths)))
    # Readings that never varied, as in a dry month, show nothing of the errors when they do.
    least, most = gaps.quantiles(np.vstack([each.values for each in truths]), [0, 1])
    errors[:, least == most] = np.nan
    # The size of an error may depend on the estimate, unless that is a direction.
    linear = [not kind.circular for kind in known.variables]
    levels = np.vstack([each.values for each in estimates]) * linear
    return ConformalInterval.calibrated(levels, errors, known.values, unknown_reach)
