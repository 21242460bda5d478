"""Retraining one of a plan's models on new measurements at its retired sites."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from vsray.evaluation import fitness, limits, metrics
from vsray.evaluation.eligibility import TO_JUDGE
from vsray.evaluation.metrics import Estimates
from vsray.evaluation.splitters import CampaignBlocks
from vsray.evaluation.verdicts import Verdict, graded
from vsray.methods.rebasing import rebased
from vsray.modelling.conformal import AfterCampaign
from vsray.modelling.evaluation import evaluate
from vsray.modelling.predictor import CalibratedModel
from vsray.modelling.problem import Problem
from vsray.network import clock, gaps
from vsray.network.panel import Panel, index_of
from vsray.results.criteria import Criteria

ASSESSMENT = ["mae", "relative_mae", "r2", "coverage", "fitness", "verdict"]


@dataclass(frozen=True)
class Retrained:
    model: CalibratedModel
    learned: Panel
    """The targets' rebased history, and their new measurements."""
    scores: pd.DataFrame
    """By station and variable: the `ASSESSMENT`, `mae_before` and `last_reading`."""


def retrain(
    old: CalibratedModel, history: Problem, measured: Panel, criteria: Criteria, seed: int
) -> Retrained:
    """Fit the old kind of model on some sites' history, and on what was `measured` there since.

    Only the errors on the new measurements give the scores.
    """
    before = old.predict(history.inputs).value.take(measured.channels)

    def rebase(known: Problem) -> Problem:
        channels = known.targets.channels
        targets = rebased(known.targets, measured.take(channels).mask, before.take(channels))
        return replace(known, targets=targets)

    values = np.where(measured.mask, measured.values, history.targets.values)
    problem = replace(history, targets=replace(measured, values=values))
    splitter = CampaignBlocks(measured)
    models = [old.fitted.model.unaugmented]
    evaluation = evaluate(
        problem,
        models,
        splitter,
        intervals=AfterCampaign(old),
        seed=seed,
        prepare=rebase,
        start=old.fitted,
    )

    truth = evaluation.truth
    first, last = measured.grid.rows(truth.grid.instants[[0, -1]])
    test = splitter.last_block()[first : last + 1]
    scores = _assessed(evaluation.tested, truth, test, criteria)
    scores["mae_before"] = metrics.mae(before[first : last + 1], test)
    scores["last_reading"] = clock.iso(truth.grid.instants[truth.last_rows], truth.grid.zone)
    scores.index = index_of(truth.channels)
    return Retrained(evaluation.final, evaluation.everything.training.targets, scores)


def _assessed(
    estimates: Estimates, measured: Panel, test: Panel, criteria: Criteria
) -> pd.DataFrame:
    """Score the `test` part of the measurements. Limits take all, since few hours exceed one."""
    kind = measured.variables[0]
    table = metrics.score(estimates.value, test)
    table["coverage"] = metrics.coverage(estimates, test)
    average = clock.parse_duration(criteria.average) if criteria.average else 0
    table["judged_mae"] = metrics.judged_mae(estimates.value, test, average)
    table["fitness"] = None
    if its_limits := criteria.limits_of(kind.name, measured.grid.years[-1]):
        at_limits = limits.assessed(estimates, measured, its_limits)
        table["fitness"] = limits.by_station(at_limits)["fitness"]
    elif kind.name == "traffic_flow":
        table["fitness"] = fitness.for_traffic(estimates.value, test)["fitness"]
    table = graded(table, kind.circular, criteria.max_error)
    can_judge = TO_JUDGE.met_by(measured) & (gaps.spread(measured.values) > 0)
    table["verdict"] = table["verdict"].where(can_judge, Verdict.CANNOT_JUDGE)
    return table[ASSESSMENT]
