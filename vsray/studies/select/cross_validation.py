"""Virtual sensors over blocked folds of the whole record.

These show what the test period cannot: the error in every season, and the rare hours above a limit.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from vsray.engine import tasks
from vsray.evaluation import fitness
from vsray.evaluation.fitness import Limits
from vsray.evaluation.metrics import Estimates
from vsray.evaluation.splitters import CrossValidation
from vsray.modelling.evaluation import Evaluation, evaluate
from vsray.modelling.protocols import Fitted, Model
from vsray.network.clock import DAY, HOUR, stamps
from vsray.network.panel import Panel
from vsray.results.selection import SEASONS
from vsray.studies.select import breakdown
from vsray.studies.select.groups import Group
from vsray.studies.select.problems import Settings, VariableData
from vsray.studies.select.virtual import GroupFit

_FOLDS = 4
_SAMPLED_GROUPS = 2  # where no limit calls for every sensor


class WholeRecord(NamedTuple):
    fitness: pd.DataFrame
    """A row for each sensor, if there are limits to hold it against."""
    sums: pd.DataFrame
    """The `breakdown.sums` by season, hour and kind of day."""


def start(data: VariableData, fits: list[GroupFit]) -> list[tasks.Ref[WholeRecord]]:
    """Start to cross-validate the kind of model that each group has chosen, a task to a fold."""
    if fits and not data.limits:
        fits = fits[:: math.ceil(len(fits) / _SAMPLED_GROUPS)]
    shared = tasks.put(data.settings)
    refs = []
    blocks = data.network.regrouped([fit.group.stations for fit in fits])
    for fit, block in zip(fits, blocks, strict=True):
        model = fit.model.fitted.model
        given = (block.panel, fit.group, model, shared)
        folds = [tasks.submit(fit_fold, *given, n, gpu=model.neural) for n in range(_FOLDS)]
        refs.append(tasks.submit(judge, *given, data.limits, *folds))
    return refs


def _evaluation(panel: Panel, group: Group, model: Model, settings: Settings) -> Evaluation:
    splitter = CrossValidation(_FOLDS, buffer=panel.grid.steps_in(DAY))
    return evaluate(settings.problem(panel, group), [model], splitter, seed=settings.seed)


def fit_fold(
    panel: Panel, group: Group, model: Model, settings: Settings, number: int
) -> dict[str, Fitted]:
    folds = _evaluation(panel, group, model, settings).test
    return folds[number].completed([model]).fits if number < len(folds) else {}


def judge(
    panel: Panel,
    group: Group,
    model: Model,
    settings: Settings,
    limits: Limits,
    *fits: dict[str, Fitted],
) -> WholeRecord:
    evaluation = _evaluation(panel, group, model, settings)
    for fold, fitted in zip(evaluation.test, fits, strict=False):
        fold.fits.update(fitted)
    grid = panel.grid
    truth = evaluation.truth.on(grid)
    estimate = evaluation.test_estimate(model).on(grid)
    table = pd.DataFrame()
    if limits:
        upper = replace(evaluation.truth, values=evaluation.tested.upper).on(grid)
        table = fitness.for_limits(
            Estimates(estimate, estimate.values, upper.values), truth, limits
        )
    labels = {
        "season": np.array(SEASONS)[stamps(grid.instants, grid.zone).month % 12 // 3],
        "hour": np.char.zfill((grid.calendar[1] // HOUR).astype(str), 2),
        "day": np.select([grid.holiday, grid.weekday > 4], ["holiday", "weekend"], "working day"),
    }
    sums = [breakdown.sums(estimate, truth, by, values) for by, values in labels.items()]
    return WholeRecord(table, pd.concat(sums))
