"""Fitting the virtual sensors: one evaluation for each group, as a task."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
import pandas as pd

from vsray.data.blocks import parts
from vsray.engine import tasks
from vsray.evaluation import fitness, metrics
from vsray.evaluation.choice import CLEAR_WIN, SimplestBest
from vsray.evaluation.splits import before_test
from vsray.evaluation.splitters import LaterInTime, NothingHeldOut, Splitter
from vsray.modelling.conformal import Conformal
from vsray.modelling.evaluation import Evaluation, evaluate
from vsray.modelling.folds import FoldFit
from vsray.modelling.models import CALENDAR_ALONE, PROFILE, candidates
from vsray.modelling.predictor import CalibratedModel
from vsray.modelling.protocols import Fitted
from vsray.modelling.regression import is_robust
from vsray.modelling.steadying import FEWEST_PEERS
from vsray.network import Array, gaps
from vsray.network.clock import DAY, HOUR
from vsray.network.panel import Panel
from vsray.results.comparison import examples, excerpts, winner_columns
from vsray.studies.select import breakdown, inputs
from vsray.studies.select.groups import MOST_TARGETS, Group, groups_of
from vsray.studies.select.outlook import GroupOutlook, Outlook, with_origins
from vsray.studies.select.problems import Settings, VariableData

T = TypeVar("T")
_ALWAYS_NEURAL = 8  # groups; with no more, a trial would cost as much as it could save
_PILOTS = 2
_FAILURE_CELLS = 32_000  # steps times inputs, which keeps the test of failures cheap in a city


@dataclass(frozen=True)
class GroupFit:
    group: Group
    model: CalibratedModel
    scores: pd.DataFrame
    """A row for each target, on its test readings."""
    validation: pd.DataFrame
    """The validation `mae` of each `station`, `variable` and `method`, and if it was `chosen`."""
    failures: pd.DataFrame
    """Each `station`'s MAE late in its test period, `before` and `after` an input has `failed`."""
    by_month: pd.DataFrame
    """The `breakdown.sums` by months since training."""
    excerpts: pd.DataFrame
    outlook: GroupOutlook


def _for_each_group(
    function: Callable[..., T], data: VariableData, kept: set[str], label: str
) -> list[T]:
    """Run a task on each group's readings, the group, whether it has origins, and the settings."""
    groups = groups_of(data.network, data.areas, kept)
    groups = inputs.added(groups, data.network, data.others, data.studied - kept)
    settings = _worth_their_time(data, groups)
    shared = tasks.put(settings)
    given = zip(data.panels(groups), groups, with_origins(len(groups)), strict=True)
    return tasks.gather(
        [tasks.submit(function, *each, shared, gpu=settings.neural) for each in given], label
    )


def _worth_their_time(data: VariableData, groups: list[Group]) -> Settings:
    """In a large network, leave out the neural models unless they clearly win in a few groups.

    They take most of the time, and where a network is nearly linear they buy nothing.
    """
    settings = data.settings
    quick = [model for model in settings.models if not model.neural]
    reads_inputs = any(model != PROFILE for model in quick)
    if len(groups) <= _ALWAYS_NEURAL or not settings.neural or not reads_inputs:
        return settings
    by_size = sorted(groups, key=lambda group: -len(group.targets))
    pilots = by_size[: len(groups) // 2 : -(-len(groups) // (2 * _PILOTS))]
    refs = [
        tasks.submit(validation_losses, panel, group, settings, gpu=True)
        for panel, group in zip(data.panels(pilots), pilots, strict=True)
    ]
    losses = tasks.gather(refs, "Trying the models")
    errors = pd.DataFrame(losses).sum(skipna=False)
    best_quick = errors.filter([model.name for model in quick]).min()
    if errors.min() < (1 - CLEAR_WIN) * best_quick:
        return settings
    return replace(settings, models=quick)


def validation_losses(panel: Panel, group: Group, settings: Settings) -> dict[str, float]:
    losses = _evaluation(panel, group, settings, LaterInTime()).decision.losses
    return {name: each.overall(weight=settings.weight) for name, each in losses.items()}


def fit_judged(data: VariableData, kept: set[str]) -> list[GroupFit]:
    """Choose, test and fit the virtual sensors of the retired sensors that can be judged."""
    return _for_each_group(fit_group, data, kept, "Fitting virtual sensors")


def fit_unjudged(data: VariableData, kept: set[str]) -> list[CalibratedModel]:
    """Give each other retired sensor with a usable reading its profile, and a wide interval."""
    sensors = data.sensors[~data.sensors.index.isin(kept)]
    stations = list(sensors.index[~sensors["judged"] & (sensors["readings"] > 0)])
    settings = replace(data.settings, models=[PROFILE])
    blocks = data.network.regrouped(parts(stations, MOST_TARGETS))
    refs = [tasks.submit(fit_profile, block.panel, settings) for block in blocks]
    return [tasks.get(ref) for ref in refs]


def cautious_errors(data: VariableData, kept: set[str], one_fails: bool) -> pd.DataFrame:
    """Return each retired sensor's `cautious_mae` and `record_mean`, without its test readings.

    With `one_fails`, the MAE is the worst after any one input has failed.
    """
    validate = validate_failures if one_fails else validate_group
    return Outlook.of(_for_each_group(validate, data, kept, "Validating a plan")).sensors


def _evaluation(panel: Panel, group: Group, settings: Settings, splitter: Splitter) -> Evaluation:
    problem = settings.problem(panel, group)
    models = [model for model in settings.models if model.suits(problem)] or [PROFILE]
    plain = [model for model in models if not is_robust(model)]
    if len(group.inputs) < FEWEST_PEERS and any(model != PROFILE for model in plain):
        models = plain
    rule = SimplestBest(weight=settings.weight)
    intervals = Conformal(settings.untested_half_width)
    return evaluate(problem, models, splitter, rule=rule, intervals=intervals, seed=settings.seed)


def fit_profile(panel: Panel, settings: Settings) -> CalibratedModel:
    return _evaluation(panel, Group(panel.stations, []), settings, NothingHeldOut()).final


def validate_group(
    panel: Panel, group: Group, has_origins: bool, settings: Settings
) -> GroupOutlook:
    return _before_test(_evaluation(panel, group, settings, LaterInTime()), settings, has_origins)


def validate_failures(
    panel: Panel, group: Group, has_origins: bool, settings: Settings
) -> GroupOutlook:
    """Validate a group, with each error raised as far as any one kept station's failure does."""
    evaluation = _evaluation(panel, group, settings, LaterInTime())
    outlook = _before_test(evaluation, settings, has_origins)
    (fold,) = evaluation.validation
    errors = _after_failures(evaluation, fold, group, len(fold.truth.grid), settings.average)
    rise = gaps.ratio(np.max(errors, axis=0), errors[0], 1)
    outlook.sensors[["judged_mae", "recent_mae"]] *= rise[:, None]
    return outlook


def _before_test(evaluation: Evaluation, settings: Settings, has_origins: bool) -> GroupOutlook:
    targets = before_test(evaluation.problem.targets)
    return GroupOutlook.of(evaluation, evaluation.validation, targets, settings, has_origins)


def fit_group(panel: Panel, group: Group, has_origins: bool, settings: Settings) -> GroupFit:
    evaluation = _evaluation(panel, group, settings, LaterInTime())
    scores = _scores(evaluation, settings.average)
    folds = [*evaluation.validation, *evaluation.test]
    targets = evaluation.problem.targets
    outlook = GroupOutlook.of(evaluation, folds, targets, settings, has_origins)
    validation = pd.concat(
        losses.by_target()[["mae"]].assign(method=name, chosen=name == evaluation.winner.name)
        for name, losses in evaluation.decision.losses.items()
    )
    shown = list(examples(scores.reset_index()).values())
    return GroupFit(
        group=group,
        model=CalibratedModel(evaluation.final_fit, outlook.with_inputs, outlook.without_inputs),
        scores=scores,
        validation=validation.reset_index(),
        failures=_failures(evaluation, group, settings.average),
        by_month=_by_month(evaluation),
        excerpts=excerpts(evaluation.tested, evaluation.truth, shown),
        outlook=outlook,
    )


def _scores(evaluation: Evaluation, average: int) -> pd.DataFrame:
    truth = evaluation.truth
    estimate = evaluation.tested.value
    step = truth.grid.step
    no_sensors = replace(evaluation, models=candidates(CALENDAR_ALONE))
    scores = metrics.score(estimate, truth).assign(
        mae_hour=metrics.mae(estimate, truth, HOUR) if step <= HOUR else np.nan,
        mae_day=metrics.mae(estimate, truth, DAY) if step <= DAY else np.nan,
        judged_mae=metrics.judged_mae(estimate, truth, average),
        validation_mae=metrics.judged_mae(
            *evaluation.validation_estimate(evaluation.winner), average
        ),
        coverage=metrics.coverage(evaluation.tested, truth),
        profile_mae=metrics.mae(no_sensors.test_estimate(PROFILE), truth),
        baseline_mae=metrics.mae(no_sensors.test_estimate(no_sensors.winner), truth),
        peak=gaps.quantiles(truth.values, [1.0])[0],
        **winner_columns(evaluation),
    )
    if truth.channels[0].variable == "traffic_flow":
        return scores.join(fitness.for_traffic(estimate, truth))
    return scores


def _winner_on(evaluation: Evaluation, fold: FoldFit) -> Fitted:
    winner = evaluation.winner
    return fold.fitted(winner, evaluation.decision.weights_for(winner, fold.truth.channels))


def _after_failures(
    evaluation: Evaluation, fold: FoldFit, group: Group, steps: int, average: int
) -> list[Array]:
    """Return the MAEs of a fold's last `steps`: with every kept station, and then without each."""
    fitted = _winner_on(evaluation, fold)
    truth = fold.truth[-steps:]
    recent = fold.inputs[-(len(truth.grid) + fitted.memory(truth.grid.step)) :]
    start = len(recent.grid) - len(truth.grid)
    errors = []
    for failed in (None, *group.inputs):
        working = recent.where(np.array([station != failed for station in recent.stations], bool))
        errors.append(metrics.judged_mae(fitted.predict(working, start), truth, average))
    return errors


def _failures(evaluation: Evaluation, group: Group, average: int) -> pd.DataFrame:
    (fold,) = evaluation.test
    steps = _FAILURE_CELLS // max(len(group.inputs), 1)
    before, *after = _after_failures(evaluation, fold, group, steps, average)
    pairs = pd.MultiIndex.from_product([group.inputs, group.targets], names=["failed", "station"])
    table = pd.DataFrame({"before": np.tile(before, len(after)), "after": np.ravel(after)}, pairs)
    return table.reset_index().dropna().assign(variable=fold.truth.channels[0].variable)


def _by_month(evaluation: Evaluation) -> pd.DataFrame:
    """Score the model that saw only the training period, on all that came after it."""
    (fold,) = evaluation.validation
    estimate = _winner_on(evaluation, fold).predict(fold.known.inputs, fold.start)
    truth = evaluation.problem.targets[fold.start :]
    months = (truth.grid.instants - truth.grid.instants[0]) // (30 * DAY) + 1
    labels = breakdown.numbered(months, digits=2)
    return breakdown.sums(estimate, truth, {"month since training": labels})
