"""The one evaluation: choose a model, calibrate its intervals, test it, and fit it on everything.

Readings that test a model take no part in fitting it, in choosing it, in a fusion's weights or in
its intervals. Each step runs when its result is first asked for, so a study that needs only the
validation errors never fits for the test.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from vsray.evaluation.choice import Losses, Rule, SimplestBest
from vsray.evaluation.metrics import Estimates
from vsray.evaluation.splitters import Fold, Splitter
from vsray.modelling.conformal import Conformal, IntervalMethod
from vsray.modelling.folds import FoldFit, HeldOut, Preparation
from vsray.modelling.fusion import fitted_member, fused
from vsray.modelling.predictor import CalibratedModel
from vsray.modelling.problem import Problem
from vsray.modelling.protocols import Fitted, Model
from vsray.network import Array
from vsray.network.panel import Channel, Panel

_MOST_POOLED = 100_000  # readings; more would not move a weight or a quantile


def evaluate(
    problem: Problem,
    models: Sequence[Model],
    splitter: Splitter,
    *,
    rule: Rule | None = None,
    intervals: IntervalMethod | None = None,
    seed: int = 0,
    prepare: Preparation | None = None,
    start: Fitted | None = None,
) -> "Evaluation":
    """Evaluate some models, the simplest first, on a problem.

    By default the rule is `SimplestBest()` and the intervals are `Conformal()`.

    To save time, a test fold's networks go on from a validation fold's where they may, or else
    from those of `start`: the same model on the same inputs, fitted on nothing that is held out.
    The final model is trained afresh, since that can lower its error by half a percent.
    """
    targets = problem.targets

    def fit_of(fold: Fold) -> FoldFit:
        fit = FoldFit.of(problem, fold, seed, prepare)
        return replace(fit, earlier=partial(fitted_member, start)) if start else fit

    validation = [fit_of(fold) for fold in splitter.validation(targets)]
    by_name = {fold.name: fold for fold in validation}
    test = [
        by_name.get(fold.name) or fit_of(fold).after(validation) for fold in splitter.test(targets)
    ]
    folds = [*validation, *test]
    if problem.inputs.channels and not all(fold.known.inputs.channels for fold in folds):
        raise ValueError("Every input is a target that is held out. Evaluate one target at a time.")
    everything = Fold("everything", targets, targets.emptied())
    return Evaluation(
        problem=problem,
        models=models,
        validation=validation,
        test=test,
        everything=FoldFit.of(problem, everything, seed, prepare),
        rule=rule or SimplestBest(),
        intervals=intervals or Conformal(),
    )


@dataclass(frozen=True)
class Decision:
    """What some validation folds say: the fusions' weights, the models' errors and the winner."""

    problem: Problem
    models: Sequence[Model]
    folds: Sequence[FoldFit]
    rule: Rule

    @cached_property
    def winner(self) -> Model:
        name = self.rule.choose(self.losses)
        return next(model for model in self.models if model.name == name)

    @cached_property
    def losses(self) -> Mapping[str, Losses]:
        """Each model's errors, by its name."""
        truth = self.truth
        return {model.name: Losses.of(self.estimate(model), truth) for model in self.models}

    @property
    def truth(self) -> Panel:
        """The folds' held-out readings, from the first to the last.

        They are not kept, since leaving stations out makes a decision for every station.
        """
        return _joined(self.problem, [fold.truth for fold in self.folds])

    def estimate(self, model: Model) -> Panel:
        """Return a model's estimates at the steps of `truth`."""
        weights = self.weights_for(model, self.problem.estimated)
        return fused(self._member_estimates(model), weights)

    def weights_for(self, model: Model, targets: Sequence[Channel]) -> Array:
        """Return the weights of a model's members, shape (members, targets)."""
        if len(model.members) == 1:
            return np.ones((1, len(targets)))
        column = {channel: number for number, channel in enumerate(self._weighed_apart)}
        return self._fusion_weights[model.name][:, [column.get(target, -1) for target in targets]]

    @cached_property
    def _weighed_apart(self) -> list[Channel]:
        """The targets with weights of their own. One without a history stands for new sites."""
        with_history = {each for fold in self.folds for each in _reporting(fold.known.targets)}
        return [channel for channel in _reporting(self.truth) if channel in with_history]

    @cached_property
    def _fusion_weights(self) -> dict[str, Array]:
        """By fusion, a column for each of `_weighed_apart`, and a last one for any other target."""
        truth = self.truth
        return {
            model.name: _weights(model, self._member_estimates(model), truth, self._weighed_apart)
            for model in self.models
            if len(model.members) > 1
        }

    def _member_estimates(self, model: Model) -> list[Panel]:
        return [
            _joined(self.problem, [fold.member_estimate(member) for fold in self.folds])
            for member in model.members
        ]


@dataclass(frozen=True)
class Evaluation:
    problem: Problem
    models: Sequence[Model]
    validation: Sequence[FoldFit]
    test: Sequence[FoldFit]
    everything: FoldFit
    rule: Rule
    intervals: IntervalMethod

    @cached_property
    def decision(self) -> Decision:
        """What all the validation folds decide."""
        return Decision(self.problem, self.models, self.validation, self.rule)

    @property
    def winner(self) -> Model:
        return self.decision.winner

    @cached_property
    def truth(self) -> Panel:
        """The test readings, from the first to the last."""
        return _joined(self.problem, [fold.truth for fold in self.test])

    @cached_property
    def tested(self) -> Estimates:
        """The winner's estimates and intervals at the steps of `truth`, made without it."""
        parts = [self._tested(fold) for fold in self.test]
        lower = _joined(self.problem, [replace(part.value, values=part.lower) for part in parts])
        upper = _joined(self.problem, [replace(part.value, values=part.upper) for part in parts])
        return Estimates(
            _joined(self.problem, [part.value for part in parts]), lower.values, upper.values
        )

    def test_estimate(self, model: Model | None = None) -> Panel:
        """Return a model's or the winner's estimates at the steps of `truth`, made without it."""
        parts = []
        for fold in self.test:
            decision = self._decisions[fold.name]
            tested = model or decision.winner
            parts.append(fold.estimate(tested, decision.weights_for(tested, fold.truth.channels)))
        return _joined(self.problem, parts)

    def validation_estimate(self, model: Model) -> tuple[Panel, Panel]:
        """Return a model's estimates of the validation readings, and those readings."""
        return self.decision.estimate(model), self.decision.truth

    def held_back(self, fold: FoldFit, model: Model | None = None) -> CalibratedModel:
        """Return the winner, or another model, as it is fitted and calibrated for a test fold."""
        decision = self._decisions[fold.name]
        evidence = [other for other in self.validation if other.name != fold.name]
        return self._calibrated(model or decision.winner, decision, fold, evidence)

    @cached_property
    def final(self) -> CalibratedModel:
        """The winner fitted on every reading, with intervals from all its held-out errors."""
        return self.refitted(self.winner)

    @property
    def final_fit(self) -> Fitted:
        """`final` without its intervals."""
        weights = self.decision.weights_for(self.winner, self.everything.truth.channels)
        return self.everything.fitted(self.winner, weights)

    def refitted(self, model: Model) -> CalibratedModel:
        """Return any of the models as `final` has the winner."""
        folds = {fold.name: fold for fold in (*self.validation, *self.test)}
        return self._calibrated(model, self.decision, self.everything, list(folds.values()))

    def held_out(self, model: Model, folds: Sequence[FoldFit], decision: Decision) -> list[HeldOut]:
        return [
            fold.held_out(model, decision.weights_for(model, fold.truth.channels)) for fold in folds
        ]

    def _tested(self, fold: FoldFit) -> Estimates:
        """Put intervals around the winner's estimates, which a task may have made already."""
        decision = self._decisions[fold.name]
        weights = decision.weights_for(decision.winner, fold.truth.channels)
        model = self.held_back(fold)
        estimate = fold.estimate(decision.winner, weights)
        lost = model.fitted.lost(fold.inputs, fold.start)
        return model.with_interval(estimate, fold.spread(decision.winner), lost)

    def _calibrated(
        self, model: Model, decision: Decision, fold: FoldFit, evidence: Sequence[FoldFit]
    ) -> CalibratedModel:
        fitted = fold.fitted(model, decision.weights_for(model, fold.truth.channels))
        return self.intervals.calibrate(
            fitted, fold.known, self.held_out(model, evidence, decision)
        )

    @cached_property
    def _decisions(self) -> dict[str, Decision]:
        """By test fold, what the validation folds other than itself decide."""
        decisions = {}
        for fold in self.test:
            others = [other for other in self.validation if other.name != fold.name]
            is_apart = len(others) == len(self.validation)
            decisions[fold.name] = (
                self.decision if is_apart else replace(self.decision, folds=others)
            )
        return decisions


def _joined(problem: Problem, parts: Sequence[Panel]) -> Panel:
    """Lay the folds' panels into one of all the targets, over the steps that they span."""
    targets = problem.targets
    starts = [int(targets.grid.rows(part.grid.edges[0])) for part in parts]
    stops = [start + len(part.grid) for start, part in zip(starts, parts, strict=True)]
    first = min(starts, default=0)
    grid = targets.grid[first : max(stops, default=1)]
    channels = problem.estimated
    values = np.full((len(grid), len(channels)), np.nan, targets.values.dtype)
    column = {channel: number for number, channel in enumerate(channels)}
    for part, start, stop in zip(parts, starts, stops, strict=True):
        columns = [column[channel] for channel in part.channels]
        values[start - first : stop - first, columns] = part.values
    return Panel(grid, channels, values)


def pooled(panel: Panel) -> Panel:
    """Return an even sample of all the channels' cells, as one channel without a real grid."""
    every = -(-panel.values.size // _MOST_POOLED)
    return replace(
        panel, channels=panel.channels[:1], values=panel.values.T.reshape(-1, 1)[::every]
    )


def _reporting(panel: Panel) -> list[Channel]:
    return [panel.channels[column] for column in np.flatnonzero(panel.mask.any(axis=0))]


def _weights(model: Model, members: list[Panel], truth: Panel, channels: list[Channel]) -> Array:
    """Weigh a model's members for each of `channels`, and lastly for all the targets together."""
    shared = model.weights([pooled(member) for member in members], pooled(truth))
    if not channels:
        return shared
    separate = model.weights([member.take(channels) for member in members], truth.take(channels))
    return np.hstack([separate, shared])
