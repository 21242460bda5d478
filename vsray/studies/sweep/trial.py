"""One trial: train a model on each fold, and score it on real readings."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import psutil

from vsray.engine.tuning import Point, Report
from vsray.evaluation import metrics
from vsray.evaluation.splits import Role
from vsray.modelling.explanation import explain_tft
from vsray.modelling.problem import Problem
from vsray.modelling.protocols import Fitted, SingleModel
from vsray.modelling.windowed import FittedWindowed, Windowed
from vsray.network import Array, gaps
from vsray.network.panel import Panel
from vsray.studies.sweep.case import Case
from vsray.studies.sweep.space import Config, Space

_GLANCE = 1500  # readings, on which an unfinished model is scored


def at_point(case: Case, space: Space, groups: int, point: Point) -> Iterator[Report]:
    """For Tune."""
    return _never_failing(_reports(case, space.config(point), groups, case.seed))


def finished(case: Case, config: Config, groups: int, seed: int) -> list[Report]:
    return list(_never_failing(_reports(case, config, groups, seed)))


def _never_failing(reports: Iterator[Report]) -> Iterator[Report]:
    """A failure is a report like any other, so that the sweep goes on."""
    try:
        yield from reports
    except Exception as error:
        yield {"progress": 1.0, "cost": np.nan, "error": f"{type(error).__name__}: {error}"[:500]}


def _reports(case: Case, config: Config, groups: int, seed: int) -> Iterator[Report]:
    """One for each epoch. The models of the first `groups`, in every fold, train side by side."""
    model, places = case.model(config), list(product(range(groups), range(case.folds)))
    problems = [case.problem(*place) for place in places]
    fit_epochs = zip(
        *[_lessons(model, case.training(*place, config), seed) for place in places], strict=True
    )
    seconds, memory, epoch, epochs = 0.0, 0, 0, 0
    while epoch < epochs or not epoch:
        began = time.perf_counter()
        fitted, costs = zip(*next(fit_epochs), strict=True)
        seconds, epoch = seconds + time.perf_counter() - began, epoch + 1
        epochs = epochs or getattr(fitted[0], "epochs", 1)
        memory = max(memory, psutil.Process().memory_info().rss)
        report: Report = {
            "progress": epoch / epochs,
            "epoch": float(epoch),
            "training_cost": float(np.mean(costs)),
        }
        report |= {"training_seconds": seconds, "memory_mb": memory / 2**20}
        if epochs > 1:
            glances = list(map(_glance, fitted, problems))
            report["cost"] = report["glance"] = float(np.nanmean(np.concatenate(glances)))
        if epoch == epochs:
            report |= scores(fitted, problems, [fold for _, fold in places])
        if not np.isfinite(report["cost"]):
            raise ArithmeticError("The model's estimates are not numbers.")
        yield report


def _lessons(model: SingleModel, known: Problem, seed: int) -> Iterator[tuple[Fitted, float]]:
    if isinstance(model, Windowed):
        yield from model.fit_epochs(known, seed)
    else:
        yield model.fit(known, seed), np.nan


def _glance(fitted: FittedWindowed, problem: Problem) -> Array:
    """Absolute errors at a fixed sample of the validation steps."""
    truth = problem.readings(Role.VALIDATION)
    rows = np.random.default_rng(0).permutation(np.flatnonzero(truth.mask.any(axis=1)))
    rows = np.sort(rows[: max(_GLANCE // len(fitted.groups), 50)])
    truth = replace(truth, values=truth.values[rows])
    return np.abs(
        metrics.errors(replace(truth, values=fitted.at(problem.inputs, rows)), truth)
    ).ravel()


@dataclass(frozen=True)
class _Errors:
    errors: Array
    day: Array
    seconds: float


def _errors(fitted: Any, problem: Problem, role: Role) -> _Errors:
    truth: Panel = problem.readings(role)
    rows = np.flatnonzero(truth.mask.any(axis=1))
    start, stop = (rows[0], rows[-1] + 1) if len(rows) else (0, 1)
    began = time.perf_counter()
    estimate = fitted.predict(problem.inputs[:stop], start)
    seconds, truth = time.perf_counter() - began, truth[start:stop]
    if not np.isfinite(estimate.values).all():
        raise ArithmeticError("The model's estimates are not numbers.")
    day = np.broadcast_to(truth.grid.calendar[0][:, None], truth.values.shape)
    return _Errors(
        metrics.errors(estimate, truth)[truth.mask].astype(float), day[truth.mask], seconds
    )


def scores(fitted: Sequence[Any], problems: Sequence[Problem], folds: Sequence[int]) -> Report:
    """Over all readings; `days` has the test's absolute errors by fold and day."""
    report: Report = {}
    for role in (Role.VALIDATION, Role.TEST):
        found = [
            _errors(each, problem, role) for each, problem in zip(fitted, problems, strict=True)
        ]
        cells = pd.concat(
            pd.DataFrame({"fold": fold, "day": own.day, "error": np.abs(own.errors)})
            for fold, own in zip(folds, found, strict=True)
        )
        name, squared = role.name.lower(), float(gaps.mean(cells["error"].to_numpy() ** 2))
        report |= {
            f"{name}_mae": float(cells["error"].mean()),
            f"{name}_mse": squared,
            f"{name}_rmse": squared**0.5,
        }
        report[f"{name}_folds"] = (
            cells.groupby("fold")["error"].mean().reindex(sorted(set(folds))).tolist()
        )
    return report | {
        "cost": report["validation_mae"],
        "insight": explain_tft(
            fitted[0], problems[0].inputs, problems[0].readings(Role.VALIDATION)
        ),
        "days": cells.groupby(["fold", "day"])["error"].mean().tolist(),
        "inference_ms": 1e3 * sum(own.seconds for own in found) / max(len(cells), 1),
    }
