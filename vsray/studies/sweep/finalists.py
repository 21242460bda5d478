"""The finalists of a sweep, evaluated at every station: the choice, the test and the refit."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from vsray.engine import tasks
from vsray.errors import UserError
from vsray.evaluation import metrics
from vsray.evaluation.choice import Losses, SimplestBest
from vsray.modelling.evaluation import Evaluation
from vsray.modelling.predictor import CalibratedModel
from vsray.modelling.protocols import Fitted, Model, SingleModel
from vsray.results.comparison import ModelComparison
from vsray.results.scores import CHOSEN
from vsray.results.sweep import MethodLosses
from vsray.studies.sweep.case import Case
from vsray.studies.sweep.groups import Group
from vsray.studies.sweep.trial import described

Fits = dict[str, dict[str, Fitted]]
"""Fitted models, by the name of the fold and then by their own."""


@dataclass(frozen=True)
class Finalist:
    trial: str
    method: str
    model: Model
    is_baseline: bool
    may_win: bool


@dataclass(frozen=True)
class BeatsBaselines:
    """The rule that the best trial wins only if it clearly beats the baselines."""

    baselines: Sequence[str]

    def choose(self, losses: Mapping[str, Losses]) -> str:
        names = [name for name in losses if name in self.baselines]
        if trials := {name: losses[name] for name in losses if name not in names}:
            names.append(SimplestBest(margin=0).choose(trials))
        return SimplestBest().choose({name: losses[name] for name in names})


@dataclass(frozen=True)
class GroupResult:
    failures: dict[str, str]
    """By method, why it could not be fitted here."""
    model: CalibratedModel | None = None
    comparison: ModelComparison | None = None
    losses: dict[str, MethodLosses] = field(default_factory=dict)
    """By method, and for the winner as `CHOSEN`."""
    by_lead: pd.DataFrame | None = None
    """Of a forecast: the test `mae` of each `station`, `lead` and `method`, and for the winner the
    `coverage` too."""


def best_trials(finished: pd.DataFrame) -> list[str]:
    """Return each method's best trial, from finished ones in the order of their errors.

    Each of several folds is tested with the trial that is best on the others, so those join too.
    """
    best = []
    for _, trials in finished.groupby("method", sort=False):
        errors = np.vstack(trials["validation_folds"].tolist())
        on_the_others = errors.sum(axis=1, keepdims=True) - errors
        best += list(trials["trial"].iloc[[0, *on_the_others.argmin(axis=0)]])
    return list(dict.fromkeys(best))


def evaluated(
    case: Case, finalists: list[Finalist], fitted: Mapping[str, Sequence[Fits]]
) -> list[GroupResult]:
    """Evaluate the finalists in every group. `fitted` has, by trial, each group's fits so far."""
    shared = tasks.put(case)
    neural = any(finalist.model.neural for finalist in finalists)
    singles = {each.name: each for finalist in finalists for each in finalist.model.members}
    refs = []
    for number, group in enumerate(case.groups):
        fits = []
        for name, model in singles.items():
            ready = fitted[name][number] if name in fitted else {}
            fits.append(tasks.submit(fit_folds, shared, group, model, ready, gpu=model.neural))
        refs.append(tasks.submit(evaluate_group, shared, group, finalists, *fits, gpu=neural))
    results = tasks.gather(refs, "Evaluating the finalists")
    if not any(result.comparison for result in results):
        method, error = next(iter(results[0].failures.items()))
        raise UserError(f"No model could be fitted at any station. {method} said: {error}")
    return results


def with_fits(evaluation: Evaluation, *fits: Fits) -> Evaluation:
    """Give an evaluation's folds the models that were fitted elsewhere."""
    for fold in (*evaluation.validation, evaluation.everything):
        for by_fold in fits:
            fold.fits.update(by_fold.get(fold.name, {}))
    return evaluation


def fit_folds(case: Case, group: Group, model: SingleModel, ready: Fits) -> Fits:
    """Fit one model on a group's folds. As a task, this lets the finalists train at once."""
    evaluation = with_fits(case.evaluation(group, [model]), ready)
    with suppress(Exception):  # `evaluate_group` meets the error again, and reports it
        for fold in evaluation.validation if model.suits(evaluation.problem) else ():
            fold.fitted(model, weights=np.empty(0))  # only its members' fits are kept
    return {fold.name: fold.fits for fold in (*evaluation.validation, evaluation.everything)}


def evaluate_group(case: Case, group: Group, finalists: list[Finalist], *fits: Fits) -> GroupResult:
    evaluation = with_fits(case.evaluation(group, []), *fits)
    usable = []
    failures = {}
    for finalist in (each for each in finalists if each.model.suits(evaluation.problem)):
        try:
            for fold in (*evaluation.validation, *evaluation.test):
                fold.completed([finalist.model])
            usable.append(finalist)
        except Exception as error:
            failures[finalist.method] = described(error)
    evaluation = replace(
        evaluation,
        models=[finalist.model for finalist in usable if finalist.may_win],
        rule=BeatsBaselines([finalist.model.name for finalist in usable if finalist.is_baseline]),
    )
    if not evaluation.models:
        return GroupResult(failures)
    _refit(evaluation)
    if not group.judged:
        return GroupResult(failures, evaluation.final)

    by_method = {CHOSEN: evaluation}
    for method in dict.fromkeys(finalist.method for finalist in usable):
        models = [finalist.model for finalist in usable if finalist.method == method]
        by_method[method] = replace(evaluation, models=models)
    losses = {}
    by_lead = []
    truth = evaluation.truth
    for method, each in by_method.items():
        estimate = each.test_estimate()
        losses[method] = MethodLosses(
            each.decision.losses[each.winner.name], Losses.of(estimate, truth)
        )
        errors = {"method": method, "mae": metrics.mae(estimate, truth)}
        by_lead.append(pd.DataFrame(truth.channels).assign(**errors))
    by_lead[0]["coverage"] = metrics.coverage(evaluation.tested, truth)
    winner = next(finalist for finalist in usable if finalist.model is evaluation.winner)
    comparison = ModelComparison.of_winner(evaluation).with_columns(
        model=winner.method, trial=winner.trial
    )
    return GroupResult(failures, evaluation.final, comparison, losses, pd.concat(by_lead))


def _refit(evaluation: Evaluation) -> None:
    """Fit the winner's members on every reading, side by side if there are several."""
    fold = evaluation.everything
    members = [each for each in evaluation.winner.members if each.name not in fold.fits]
    if len(members) > 1:
        refs = [tasks.submit(each.fit, fold.training, fold.seed) for each in members]
        fold.fits.update(
            {each.name: tasks.get(ref) for each, ref in zip(members, refs, strict=True)}
        )


def joined_losses(results: Sequence[GroupResult], methods: list[str]) -> dict[str, MethodLosses]:
    """Return each method's losses at all the stations.

    Where a method has no estimates it gets the errors of the simplest one that has, so that it
    cannot gain by leaving the hard stations out.
    """
    groups = [result.losses for result in results if result.losses]
    simplest = [next(group[name] for name in methods if name in group) for group in groups]
    joined = {}
    for name in (name for name in (CHOSEN, *methods) if any(name in group for group in groups)):
        parts = [group.get(name, other) for group, other in zip(groups, simplest, strict=True)]
        joined[name] = MethodLosses(*map(Losses.joined, zip(*parts, strict=True)))
    return joined
