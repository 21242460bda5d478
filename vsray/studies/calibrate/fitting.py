"""The tasks of a calibration: every model on one split of one node, and the choice among them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from vsray.evaluation import metrics, significance
from vsray.evaluation.metrics import Estimates
from vsray.evaluation.splits import Role
from vsray.modelling import synthesis
from vsray.modelling.contest import HeldOut, Stage, calibrated
from vsray.modelling.explanation import explain_tft
from vsray.modelling.predictor import CalibratedModel
from vsray.modelling.problem import Problem
from vsray.modelling.windowed import FittedWindowed, Windowed
from vsray.network.clock import DAY
from vsray.studies.calibrate.collocation import Collocation

CLEAR_WIN = 0.05
"""A more complex model must lower the folds' RMSE by this share, and do so day after day."""
_DAYS = (1, 2, 4, 7, 14, 28, 56, 112, 224)
_FEWEST_TO_FIT = 20


@dataclass(frozen=True)
class Attempt:
    fitted: FittedWindowed
    held: HeldOut


def attempt(
    problem: Problem, models: Sequence[Windowed], settings: dict[str, Any], seed: int
) -> dict[str, Attempt]:
    """Each generator is fitted once, on this split's training readings. `settings` has its own."""
    known, frame = (
        problem.known(Role.TRAINING),
        max((m.window_spec for m in models), key=lambda each: each.window),
    )
    count = int(known.targets.mask.sum())
    made = {
        name: synthesis.for_problem(known, frame, name, settings[name], min(count, 20_000), seed)
        for name in {model.generator for model in models} - {""}
    }
    stage, found = Stage(replace(known, synthetic=made), problem.readings(Role.TEST), seed), {}
    for model in models:
        stage.adopt(fitted := model.fit(stage.known, seed))
        found[model.name] = Attempt(fitted, stage.held_out(model, {}))
    return found


def _errors(held: HeldOut) -> pd.Series:
    """By local day."""
    return pd.Series(
        metrics.errors(held.estimate, held.truth)[:, 0], held.truth.grid.calendar[0], float
    ).dropna()


def _rmse(errors: pd.Series) -> float:
    return float((errors**2).mean() ** 0.5)


def choose(*folds: dict[str, Attempt]) -> str:
    """The simplest model that no later one clearly beats."""
    errors = {name: pd.concat(_errors(fold[name].held) for fold in folds) for name in folds[0]}
    days = {name: own.abs().groupby(level=0).mean().to_numpy() for name, own in errors.items()}
    winner = next(iter(errors))
    for name, own in errors.items():
        lower = _rmse(own) < (1 - CLEAR_WIN) * _rmse(errors[winner])
        if lower and significance.smaller_on_days(days[name], days[winner]) < significance.LEVEL:
            winner = name
    return winner


def learning_curve(node: Collocation, model: Windowed, seed: int) -> pd.DataFrame:
    """The test RMSE after training on only the last days before it, without synthetic data."""
    grid, rows = node.problem.targets.grid, []
    available = (node.problem.roles == Role.TRAINING).sum() * grid.step / DAY
    for days in [*(each for each in _DAYS if each < 0.9 * available), available]:
        problem = node.shortened(grid.steps_in(round(days * DAY)))
        if problem.readings(Role.TRAINING).mask.sum() >= _FEWEST_TO_FIT:
            (found,) = attempt(problem, [replace(model, generator="")], {}, seed).values()
            rows.append({"days": days, "rmse": _rmse(_errors(found.held))})
    return pd.DataFrame(rows)


@dataclass(frozen=True)
class Calibration:
    """Of one node."""

    winner: str
    models: dict[str, CalibratedModel]
    """Those that were fitted again on the whole collocation."""
    held_back: dict[str, CalibratedModel]
    """The same, without the test period."""
    methods: pd.DataFrame
    tested: Estimates
    explanation: str | None


def conclude(
    node: Collocation,
    winner: str,
    final: dict[str, Attempt],
    test: dict[str, Attempt],
    *folds: dict[str, Attempt],
) -> Calibration:
    problem, rows = node.problem, []
    for name, own in test.items():
        errors, validation = (
            _errors(own.held),
            pd.concat(_errors(fold[name].held) for fold in folds),
        )
        scores = metrics.score(own.held.estimate, own.held.truth).iloc[0][["mae", "bias", "r2"]]
        rows.append(
            {"method": name, "validation_rmse": _rmse(validation), "rmse": _rmse(errors), **scores}
        )
    models = {
        name: calibrated(own.fitted, problem.targets, [each[name].held for each in (*folds, test)])
        for name, own in final.items()
    }
    held_back = {
        name: calibrated(
            test[name].fitted, problem.readings(Role.TRAINING), [fold[name].held for fold in folds]
        )
        for name in final
    }
    start = int((problem.roles == Role.TRAINING).sum())
    insights = (
        explain_tft(own.fitted, problem.inputs, problem.readings(Role.TEST))
        for own in test.values()
    )
    return Calibration(
        winner,
        models,
        held_back,
        pd.DataFrame(rows),
        held_back[winner].predict(problem.inputs, start),
        next(filter(None, insights), None),
    )
