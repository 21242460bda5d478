"""Infer: one variable from others, which may be another dataset's."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from vsray.data import alignment
from vsray.data.blocks import DistributedPanel, parts
from vsray.data.context import Context
from vsray.data.predictors import predictor_of
from vsray.data.scope import Scope
from vsray.engine import tasks
from vsray.errors import UserError
from vsray.evaluation import significance
from vsray.evaluation.choice import Losses, SimplestBest
from vsray.evaluation.eligibility import TO_JUDGE
from vsray.evaluation.splits import training_only
from vsray.evaluation.splitters import BlockedFolds
from vsray.methods import grouping
from vsray.methods.density import modalities, pairs
from vsray.modelling.evaluation import evaluate
from vsray.modelling.models import CALENDAR_ALONE, FOR_INFERENCE, candidates
from vsray.modelling.predictor import CalibratedModel
from vsray.modelling.problem import Problem
from vsray.modelling.protocols import Model
from vsray.network.panel import Panel, index_of
from vsray.results.base import Subject
from vsray.results.comparison import ModelComparison, winner_columns
from vsray.results.inference import Gain, Inference
from vsray.specs import Infer

_LEAST_GAIN = 1e-3
# In one dataset a station leans on its own other instruments, so few targets can share inputs.
_TARGETS_IN_ONE_DATASET = 6
_TARGETS_ACROSS_DATASETS = 64


@dataclass(frozen=True)
class GroupInference:
    model: CalibratedModel
    comparison: ModelComparison
    with_inputs: Losses
    calendar: Losses
    """The test errors of the winner, and of the best model that knows only the calendar."""


def run(spec: Infer, context: Context) -> Inference:
    models = _models(spec)
    with context.stage("reading"):
        target, *sources = _panels(spec, context)
    size = _TARGETS_ACROSS_DATASETS if spec.source else _TARGETS_IN_ONE_DATASET
    groups = [part for cohort in target.cohorts() for part in parts(cohort, size)]
    if not groups:
        raise UserError(
            f"The period that {spec.variable} shares with its inputs is too short to split. A "
            f"station needs {TO_JUDGE.readings} varying readings over three days."
        )
    with context.stage("density"):
        table = _modalities(target, sources, spec.seed)
    with context.stage("fitting"):
        blocks = [block.panel for source in sources for block in source.blocks]
        neural = any(model.neural for model in models)
        refs = []
        for group in target.regrouped(groups):
            shortlists = [tasks.submit(shortlist, group.panel, block) for block in blocks]
            refs.append(
                tasks.submit(infer_group, models, spec.seed, group.panel, *shortlists, gpu=neural)
            )
        results = tasks.gather(refs, "Fitting")

    comparison = ModelComparison.joined([result.comparison for result in results])
    sensors = comparison.targets
    sensors["p_value"] = significance.holm(sensors["p_value"].to_numpy())
    sensors["inputs_help"] = [gain is Gain.CLEAR for gain in Gain.at_each(sensors)]
    with_inputs = Losses.joined(result.with_inputs for result in results)
    calendar = Losses.joined(result.calendar for result in results)
    scope = target.scope
    return Inference(
        subject=Subject.of(scope),
        inputs=[source.scope.variable for source in sources],
        source=sources[0].scope.dataset.name,
        source_version=sources[0].scope.dataset.version,
        modalities=table,
        comparison=comparison,
        p_value=with_inputs.p_smaller(calendar),
        test_days=len(calendar.by_day()),
        stations=scope.stations,
        predictor=predictor_of([*sources, target], scope.grid, [each.model for each in results]),
    )


def _models(spec: Infer) -> list[Model]:
    models = candidates(spec.model, FOR_INFERENCE, spec.fusion)
    for member in (member for model in models for member in model.members):
        if member.needs_positions:
            raise UserError(
                f"The model {member.name} interpolates a variable, and cannot infer it from others."
            )
    return models


def _panels(spec: Infer, context: Context) -> list[DistributedPanel]:
    """Read the target and then each input, on one grid over the period that they share."""
    source = context.others[0] if spec.source else context.dataset
    view = spec.model_copy(update={"where": None}) if spec.source else spec
    target = Scope.of(context.dataset, spec.variable, spec, spec.step)
    names = dict.fromkeys(map(source.variable, spec.inputs))
    if target.variable in names:
        raise UserError(
            f"{target.variable} is among its own --inputs. For a backup from other stations, see "
            "`vsray estimate`."
        )
    inputs = [Scope.of(source, name, view, spec.step) for name in names]
    # Each input must overlap the target, but they need not overlap each other.
    overlaps = [replace(each, period=alignment.shared_period([each, target])) for each in inputs]
    target, *inputs = alignment.aligned([target, *inputs], alignment.whole_period(overlaps))
    panels = [DistributedPanel.load(target)]
    for scope in inputs:
        if (panel := alignment.load_if_any(scope)) is None:
            raise alignment.no_overlap([scope, target])
        panels.append(panel)
    return panels


def _modalities(
    target: DistributedPanel, sources: list[DistributedPanel], seed: int
) -> pd.DataFrame:
    """Tabulate what each input's network mean shares with the target's."""
    means = []
    for panel in (target, *sources):
        totals = [
            tasks.submit(modalities.standardised_totals, block.panel) for block in panel.blocks
        ]
        means.append(tasks.submit(modalities.network_mean, *totals))
    names = [source.scope.variable for source in sources]
    return tasks.get(
        tasks.submit(modalities.modality_table, names, target.scope.grid, seed, *means)
    )


def shortlist(targets: Panel, *blocks: Panel) -> Panel:
    """Return the channels of the blocks that explain most of the targets' training readings."""
    inputs = Panel.joined(blocks)
    training = training_only(targets)
    meanwhile = inputs.where(np.asarray(training.mask.any(axis=1, keepdims=True)))
    best = grouping.best_inputs(pairs.anomalies(meanwhile), pairs.anomalies(training), _LEAST_GAIN)
    return inputs.take([inputs.channels[column] for column in best])


def infer_group(
    models: list[Model], seed: int, targets: Panel, *shortlists: Panel
) -> GroupInference:
    problem = Problem(shortlist(targets, *shortlists), targets)
    calendars = {model.name: model for model in candidates(CALENDAR_ALONE)}
    with_inputs = [
        model for model in models if model.suits(problem) and model.name not in calendars
    ]
    splitter = BlockedFolds.usual(targets.grid)
    evaluation = evaluate(problem, [*calendars.values(), *with_inputs], splitter, seed=seed)

    validation = evaluation.decision.losses
    best_calendar = SimplestBest().choose({name: validation[name] for name in calendars})
    calendar = Losses.of(evaluation.test_estimate(calendars[best_calendar]), evaluation.truth)
    winner = Losses.of(evaluation.tested.value, evaluation.truth)

    winner_by_day = winner.by_day()
    calendar_by_day = calendar.by_day()
    p_values = [
        significance.smaller_on_days(winner_by_day[c].to_numpy(), calendar_by_day[c].to_numpy())
        for c in index_of(targets.channels)
    ]
    comparison = ModelComparison.of(evaluation).with_columns(
        calendar_mae=calendar.by_target()["mae"].reindex(index_of(targets.channels)).to_numpy(),
        **winner_columns(evaluation),
        p_value=p_values,
    )
    return GroupInference(evaluation.final, comparison, winner, calendar)
