"""One trial: train a model on each fold of the sampled groups, and score it on real readings."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import Any

import numpy as np
import psutil

from vsray.engine.tuning import Point, Report, failure
from vsray.evaluation import metrics
from vsray.evaluation.choice import Losses
from vsray.modelling.evaluation import Evaluation
from vsray.modelling.explanation import explain_tft
from vsray.modelling.folds import FoldFit
from vsray.modelling.forecasts.forecaster import FittedForecaster
from vsray.modelling.leads import issue_rows
from vsray.modelling.protocols import SingleModel
from vsray.network import Array, gaps
from vsray.studies.sweep.case import Case
from vsray.studies.sweep.space import Config, Space

_QUICK_WINDOWS = 1500  # on which an unfinished model is scored


def at_point(case: Case, space: Space, point: Point) -> Iterator[Report]:
    return reports(case, space.config(point), case.seed)


def to_the_end(case: Case, config: Config, seed: int) -> list[Report]:
    return list(reports(case, config, seed))


def reports(case: Case, config: Config, seed: int) -> Iterator[Report]:
    """Yield a report for each epoch. A failure is a report too, so that the sweep goes on."""
    try:
        yield from _epochs(case, config, seed)
    except Exception as error:
        yield failure(described(error))


def described(error: Exception) -> str:
    return f"{type(error).__name__}: {error}"[:500]


def _epochs(case: Case, config: Config, seed: int) -> Iterator[Report]:
    """Train the models of all the folds side by side."""
    model = case.model(config, config.model)
    evaluations = [case.evaluation(group, [model]) for group in case.sample]
    folds = [fold for evaluation in evaluations for fold in evaluation.validation]
    report: Report = {}
    if len(model.members) == 1:  # a fusion's members are fitted as it is scored
        for report in _trained(model.members[0], folds, seed):
            if report["progress"] < 1:
                yield report
    yield report | {"progress": 1.0} | scores(evaluations)


def _trained(model: SingleModel, folds: list[FoldFit], seed: int) -> Iterator[Report]:
    """Yield a report after each epoch, and leave each fold with its latest fit."""
    trainings = [model.fit_epochs(fold.training, seed) for fold in folds]
    seconds = 0.0
    memory = 0
    began = time.perf_counter()
    for epoch, results in enumerate(zip_longest(*trainings), 1):
        seconds += time.perf_counter() - began
        memory = max(memory, psutil.Process().memory_info().rss)
        costs = []
        for fold, result in zip(folds, results, strict=True):
            if result:  # a network may settle sooner on one fold than on another
                fold.fits[model.name], cost = result
                costs.append(cost)
        fits = [fold.fits[model.name] for fold in folds]
        epochs = getattr(fits[0], "epochs", 1)
        report = {
            "progress": epoch / epochs,
            "epoch": float(epoch),
            "training_cost": float(np.mean(costs)),
            "training_seconds": seconds,
            "memory_mb": memory / 2**20,
        }
        if epochs > 1:
            errors = np.concatenate(list(map(_quick_errors, fits, folds)))
            report["cost"] = report["glance"] = float(gaps.mean(errors))
        yield report
        began = time.perf_counter()


def _quick_errors(network: Any, fold: FoldFit) -> Array:
    """Return each target's MAE at a fixed sample of a fold's held-out steps."""
    random = np.random.default_rng(0)
    truth = fold.truth
    if isinstance(network, FittedForecaster):
        count = max(_QUICK_WINDOWS // len(network.pool.own.channels), 20)
        issues = random.permutation(np.unique(issue_rows(truth, fold.start)[truth.mask]))[:count]
        estimate, _ = network.with_spread(fold.inputs, fold.start, issues)
    else:
        rows = np.sort(random.permutation(np.flatnonzero(truth.mask.any(axis=1)))[:_QUICK_WINDOWS])
        truth = replace(truth, values=truth.values[rows])
        estimate = replace(truth, values=network.at(fold.inputs, fold.start + rows))
    if not np.isfinite(estimate.values).any():
        raise ArithmeticError("The model's estimates are not numbers.")
    return gaps.mean(np.abs(metrics.errors(estimate, truth)))


def scores(evaluations: Sequence[Evaluation]) -> Report:
    """Score the one model that some groups' evaluations have fitted, as means over stations."""
    began = time.perf_counter()
    validation = _losses_by_fold(evaluations, test=False)
    test = _losses_by_fold(evaluations, test=True)
    seconds = time.perf_counter() - began
    report: Report = {}
    for period, folds in {"validation": validation, "test": test}.items():
        errors = Losses.joined(folds).by_target().eval("mse = rmse ** 2").mean()
        report |= {f"{period}_{metric}": float(error) for metric, error in errors.items()}
        report[f"{period}_folds"] = [losses.overall() for losses in folds]
    if not np.isfinite(report["validation_mae"]):
        raise ArithmeticError("The model's estimates are not numbers.")
    fold = evaluations[0].validation[0]
    fitted = next(iter(fold.fits.values())) if len(fold.fits) == 1 else None
    estimates = Losses.joined(test if len(test) > 1 else validation + test).readings
    return report | {
        "cost": report["validation_mae"],
        "insight": explain_tft(fitted, fold.inputs, fold.truth.on(fold.inputs.grid)),
        "days": Losses.joined(test).by_day().mean(axis=1).tolist(),
        "inference_ms": 1e3 * seconds / estimates,
    }


def _losses_by_fold(evaluations: Sequence[Evaluation], test: bool) -> list[Losses]:
    by_name = defaultdict(list)
    for evaluation in evaluations:
        model = evaluation.winner
        for fold in evaluation.test if test else evaluation.validation:
            weights = evaluation.decision.weights_for(model, fold.truth.channels)
            by_name[fold.name].append(Losses.of(fold.estimate(model, weights), fold.truth))
    return [Losses.joined(parts) for parts in by_name.values()]
