"""Fitting the virtual sensors: one evaluation for each group, as a task."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from vsray.data.blocks import parts
from vsray.engine import tasks
from vsray.evaluation import fitness, metrics
from vsray.evaluation.choice import SimplestBest
from vsray.evaluation.splitters import LaterInTime, NothingHeldOut, Splitter
from vsray.modelling.conformal import Conformal
from vsray.modelling.evaluation import Evaluation, evaluate
from vsray.modelling.folds import FoldFit
from vsray.modelling.models import CALENDAR_ALONE, PROFILE, candidates
from vsray.modelling.predictor import CalibratedModel
from vsray.modelling.protocols import Fitted
from vsray.network import Array, gaps
from vsray.network.clock import DAY, HOUR
from vsray.network.panel import Panel
from vsray.results.comparison import examples, excerpts, winner_columns
from vsray.studies.select import breakdown
from vsray.studies.select.groups import MOST_TARGETS, Group, groups_of
from vsray.studies.select.problems import Settings, VariableData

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
    ageing: pd.DataFrame
    """The `breakdown.sums` by months since training."""
    excerpts: pd.DataFrame


def fit_judged(data: VariableData, kept: set[str]) -> list[GroupFit]:
    """Choose, test and fit the virtual sensors of the retired sensors that can be judged."""
    groups = groups_of(data.network, data.areas, kept)
    blocks = data.network.regrouped([group.stations for group in groups])
    settings = tasks.put(data.settings)
    refs = [
        tasks.submit(fit_group, block.panel, group, settings, gpu=data.settings.neural)
        for group, block in zip(groups, blocks, strict=True)
    ]
    return tasks.gather(refs, "Fitting virtual sensors")


def fit_unjudged(data: VariableData, kept: set[str]) -> list[CalibratedModel]:
    """Give each other retired sensor with a usable reading its profile, and a wide interval."""
    sensors = data.sensors[~data.sensors.index.isin(kept)]
    stations = list(sensors.index[~sensors["judged"] & (sensors["readings"] > 0)])
    settings = replace(data.settings, models=[PROFILE])
    blocks = data.network.regrouped(parts(stations, MOST_TARGETS))
    refs = [tasks.submit(fit_profile, block.panel, settings) for block in blocks]
    return [tasks.get(ref) for ref in refs]


def validation_errors(data: VariableData, kept: set[str], one_fails: bool) -> pd.DataFrame:
    """Return the judged `mae` of each retired sensor on its validation readings, and their `mean`.

    With `one_fails`, the MAE is the worst after any one input has failed.
    """
    groups = groups_of(data.network, data.areas, kept)
    blocks = data.network.regrouped([group.stations for group in groups])
    settings = tasks.put(data.settings)
    neural = data.settings.neural
    refs = [
        tasks.submit(validate_group, block.panel, group, settings, one_fails, gpu=neural)
        for group, block in zip(groups, blocks, strict=True)
    ]
    nothing = pd.DataFrame(columns=["mae", "mean"], dtype=float)
    return pd.concat([nothing, *tasks.gather(refs, "Validating a plan")])


def _evaluation(panel: Panel, group: Group, settings: Settings, splitter: Splitter) -> Evaluation:
    problem = settings.problem(panel, group)
    models = [model for model in settings.models if model.suits(problem)] or [PROFILE]
    rule = SimplestBest(weight=settings.weight)
    intervals = Conformal(settings.untested_half_width)
    return evaluate(problem, models, splitter, rule=rule, intervals=intervals, seed=settings.seed)


def fit_profile(panel: Panel, settings: Settings) -> CalibratedModel:
    return _evaluation(panel, Group(panel.stations, []), settings, NothingHeldOut()).final


def validate_group(panel: Panel, group: Group, settings: Settings, one_fails: bool) -> pd.DataFrame:
    evaluation = _evaluation(panel, group, settings, LaterInTime())
    estimate, truth = evaluation.validation_estimate(evaluation.winner)
    errors = [_judged_mae(estimate, truth, settings.average)]
    if one_fails:
        (fold,) = evaluation.validation
        errors += _after_failures(evaluation, fold, len(truth.grid), settings.average)
    columns = {"mae": np.max(errors, axis=0), "mean": metrics.level(truth)}
    return pd.DataFrame(columns, group.targets)


def fit_group(panel: Panel, group: Group, settings: Settings) -> GroupFit:
    evaluation = _evaluation(panel, group, settings, LaterInTime())
    scores = _scores(evaluation, settings.average)
    validation = pd.concat(
        losses.by_target()[["mae"]].assign(method=name, chosen=name == evaluation.winner.name)
        for name, losses in evaluation.decision.losses.items()
    )
    shown = list(examples(scores.reset_index()).values())
    return GroupFit(
        group=group,
        model=evaluation.final,
        scores=scores,
        validation=validation.reset_index(),
        failures=_failures(evaluation, group, settings.average),
        ageing=_ageing(evaluation),
        excerpts=excerpts(evaluation.tested, evaluation.truth, shown),
    )


def _scores(evaluation: Evaluation, average: int) -> pd.DataFrame:
    truth = evaluation.truth
    estimate = evaluation.tested.value
    step = truth.grid.step
    no_sensors = replace(evaluation, models=candidates(CALENDAR_ALONE))
    scores = metrics.score(estimate, truth).assign(
        mae_hour=metrics.mae(estimate, truth, HOUR) if step <= HOUR else np.nan,
        mae_day=metrics.mae(estimate, truth, DAY) if step <= DAY else np.nan,
        judged_mae=_judged_mae(estimate, truth, average),
        validation_mae=_judged_mae(*evaluation.validation_estimate(evaluation.winner), average),
        coverage=metrics.coverage(evaluation.tested, truth),
        profile_mae=metrics.mae(no_sensors.test_estimate(PROFILE), truth),
        baseline_mae=metrics.mae(no_sensors.test_estimate(no_sensors.winner), truth),
        peak=gaps.quantiles(truth.values, [1.0])[0],
        **winner_columns(evaluation),
    )
    if truth.channels[0].variable == "traffic_flow":
        return scores.join(fitness.for_traffic(estimate, truth))
    return scores


def _judged_mae(estimate: Panel, truth: Panel, average: int) -> Array:
    """Return the MAE of means over `average`, or of single steps where there is no such mean."""
    averaged = metrics.mae(estimate, truth, average)
    return np.where(np.isnan(averaged), metrics.mae(estimate, truth), averaged)


def _winner_on(evaluation: Evaluation, fold: FoldFit) -> Fitted:
    winner = evaluation.winner
    return fold.fitted(winner, evaluation.decision.weights_for(winner, fold.truth.channels))


def _after_failures(evaluation: Evaluation, fold: FoldFit, steps: int, average: int) -> list[Array]:
    """Return the targets' MAE on a fold's last `steps`: with every input, and then without each."""
    fitted = _winner_on(evaluation, fold)
    truth = fold.truth[-steps:]
    inputs = fold.inputs[-(len(truth.grid) + fitted.memory(truth.grid.step)) :]
    start = len(inputs.grid) - len(truth.grid)
    columns = np.arange(len(inputs.channels))
    return [
        _judged_mae(fitted.predict(inputs.where(columns != failed), start), truth, average)
        for failed in (-1, *columns)
    ]


def _failures(evaluation: Evaluation, group: Group, average: int) -> pd.DataFrame:
    (fold,) = evaluation.test
    steps = _FAILURE_CELLS // max(len(group.inputs), 1)
    before, *after = _after_failures(evaluation, fold, steps, average)
    pairs = pd.MultiIndex.from_product([group.inputs, group.targets], names=["failed", "station"])
    table = pd.DataFrame({"before": np.tile(before, len(after)), "after": np.ravel(after)}, pairs)
    return table.reset_index().dropna().assign(variable=fold.truth.channels[0].variable)


def _ageing(evaluation: Evaluation) -> pd.DataFrame:
    """Score the model that saw only the training period, on all that came after it."""
    (fold,) = evaluation.validation
    estimate = _winner_on(evaluation, fold).predict(fold.known.inputs, fold.start)
    truth = evaluation.problem.targets[fold.start :]
    months = (truth.grid.instants - truth.grid.instants[0]) // (30 * DAY) + 1
    labels = np.char.zfill(months.astype(str), 2)
    return breakdown.sums(estimate, truth, "month since training", labels)
