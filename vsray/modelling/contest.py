"""The contest: choose a model, calibrate its intervals, test it and refit it, for any problem."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vsray.evaluation import metrics
from vsray.evaluation.intervals import Band
from vsray.evaluation.metrics import Estimates
from vsray.evaluation.splits import Role
from vsray.modelling.models import PROFILE, FittedModel, Model
from vsray.modelling.predictor import CalibratedModel
from vsray.modelling.problem import Problem
from vsray.network import Array, gaps
from vsray.network.panel import Panel

CLEAR_WIN = 0.01
"""A more complex model must lower the validation error by this share to be chosen."""


@dataclass(frozen=True)
class Trial:
    """A model, fitted on the roles before `role` and applied to that role's readings."""

    fitted: FittedModel
    start: int
    """The first row that has such a reading. The panels begin there."""
    truth: Panel
    estimate: Panel

    @property
    def stop(self) -> int:
        return self.start + len(self.truth.grid)


@dataclass(frozen=True)
class Choice:
    """The outcome of validation. No test reading took part in it."""

    winner: Trial
    errors: dict[str, Array]
    """Each candidate's MAE per target."""


@dataclass(frozen=True)
class Result:
    choice: Choice
    truth: Panel
    """The test readings."""
    tested: Estimates
    """For those readings, from the winner as fitted and calibrated without them."""
    baseline: Panel
    """For the same, from the weekly profile alone."""
    final: CalibratedModel
    """The winner, refitted on every reading."""


def choose(problem: Problem, models: Sequence[Model], weight: Array, seed: int) -> Choice:
    """The model with the least validation MAE, weighted over the targets. The simplest is first."""
    winner, least, errors = None, np.inf, {}
    for model in models:
        trial = _trial(problem, model, Role.VALIDATION, seed)
        errors[model.name] = metrics.mae(trial.estimate, trial.truth)
        cost = np.nansum(errors[model.name] * weight)
        if winner is None or cost < (1 - CLEAR_WIN) * least:
            winner, least = trial, cost
    assert winner is not None
    return Choice(winner, errors)


def run(
    problem: Problem, models: Sequence[Model], weight: Array, seed: int, unknown_reach: float
) -> Result:
    """The whole contest. A target with no held-out readings gets `unknown_reach` as its interval,
    or twice its own standard deviation if that is more."""
    choice = choose(problem, models, weight, seed)
    model = choice.winner.fitted.model
    test = _trial(problem, model, Role.TEST, seed)
    reach = np.fmax(unknown_reach, 2 * gaps.spread(problem.targets.values))
    informed = [(trial.estimate, trial.truth) for trial in (choice.winner, test)]
    blind = [(_blind(problem, trial), trial.truth) for trial in (choice.winner, test)]
    on_trial = CalibratedModel(test.fitted, _band(informed[:1], reach), _band(blind[:1], reach))
    refitted = FittedModel.fit(model, problem.inputs, problem.targets, problem.horizon, seed)
    return Result(
        choice,
        test.truth,
        on_trial.predict(problem.inputs[: test.stop], test.start),
        _trial(problem, PROFILE, Role.TEST, seed).estimate,
        CalibratedModel(refitted, _band(informed, reach), _band(blind, reach)),
    )


def _trial(problem: Problem, model: Model, role: Role, seed: int) -> Trial:
    known = problem.readings(*(earlier for earlier in Role if earlier < role))
    fitted = FittedModel.fit(model, problem.inputs, known, problem.horizon, seed)
    truth = problem.readings(role)
    rows = np.flatnonzero(truth.mask.any(axis=1))
    start, stop = (int(rows[0]), int(rows[-1]) + 1) if len(rows) else (0, 1)
    return Trial(fitted, start, truth[start:stop], fitted.predict(problem.inputs[:stop], start))


def _blind(problem: Problem, trial: Trial) -> Panel:
    """The trial's estimates had every input been silent."""
    silent = problem.inputs[: trial.stop].where(np.array(False))
    return trial.fitted.predict(silent, trial.start)


def _band(held_out: Sequence[tuple[Panel, Panel]], unknown_reach: Array) -> Band:
    estimates = np.vstack([estimate.values for estimate, _ in held_out])
    errors = np.vstack([metrics.errors(*pair) for pair in held_out])
    return Band.calibrated(estimates, errors, unknown_reach)
