"""Fitting the virtual sensors: one contest per group, each a Ray task."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from vsray.data.blocks import DistributedPanel
from vsray.engine import tasks
from vsray.engine.tasks import Ref
from vsray.evaluation import fitness, metrics
from vsray.evaluation.splits import Role, later_in_time
from vsray.modelling.contest import Contest, Stage
from vsray.modelling.models import PROFILE
from vsray.modelling.predictor import CalibratedModel
from vsray.modelling.problem import Problem
from vsray.modelling.protocols import Model
from vsray.network import Array, gaps
from vsray.network.clock import DAY, HOUR
from vsray.network.panel import Panel
from vsray.results.evidence import excerpts, main_predictors
from vsray.studies.select.breakdown import sums
from vsray.studies.select.groups import Group

_FAILURE_CELLS = 32_000  # steps times inputs, which keeps the test of failures cheap in a city


@dataclass(frozen=True)
class Settings:
    models: list[Model]
    average: int
    seed: int
    weight: pd.Series
    places: pd.DataFrame
    unknown_reach: float
    """The half-width of the interval of a sensor that cannot be judged."""

    @property
    def neural(self) -> bool:
        return any(model.neural for model in self.models)


@dataclass(frozen=True)
class VirtualSensors:
    parts: list[CalibratedModel]
    scores: pd.DataFrame
    """A row per judged sensor, on its test readings."""
    validation: pd.DataFrame
    """The same sensors' MAE on their validation readings, with a column per candidate model."""
    failures: pd.DataFrame
    """A row for each kept sensor that has `failed` and each judged `station` that reads it: the
    latter's MAE on the end of its test period, `before` and `after`."""
    ageing: list[pd.DataFrame]
    """`breakdown.sums` by months since training."""
    excerpts: dict[str, Ref[dict[str, pd.DataFrame]]]
    """By station, where its group's excerpts are."""


def _panels(network: DistributedPanel, groups: list[Group]) -> list[Ref[Panel]]:
    blocks = network.regrouped([group.inputs + group.targets for group in groups])
    return [block.panel for block in blocks]


def validation_errors(
    network: DistributedPanel, groups: list[Group], settings: Settings, one_fails: bool
) -> pd.DataFrame:
    """Each judged sensor's `mae` over `settings.average` on its validation readings, and their
    `mean`. With `one_fails`, the MAE is the worst after any one input has."""
    judged = [group for group in groups if group.judged]
    shared = tasks.put(settings)
    refs = [
        tasks.submit(validate_group, panel, group, shared, one_fails, gpu=settings.neural)
        for group, panel in zip(judged, _panels(network, judged), strict=True)
    ]
    return pd.concat(
        [
            pd.DataFrame(columns=["mae", "mean"], dtype=float),
            *tasks.gather(refs, "Validating a plan"),
        ]
    )


def fit(network: DistributedPanel, groups: list[Group], settings: Settings) -> VirtualSensors:
    shared = tasks.put(settings)
    refs = [
        tasks.submit(
            fit_group, panel, group, shared, returns=2, gpu=settings.neural and group.judged
        ).pair()
        for group, panel in zip(groups, _panels(network, groups), strict=True)
    ]
    parts, scores, validation, failures, ageing = zip(
        *tasks.gather([result for result, _ in refs], "Fitting virtual sensors"), strict=True
    )
    judged = [station for group in groups if group.judged for station in group.targets]
    where = {
        station: ref
        for group, (_, ref) in zip(groups, refs, strict=True)
        for station in group.targets
    }
    return VirtualSensors(
        list(parts),
        pd.concat(scores).loc[judged],
        pd.concat(validation).loc[judged],
        pd.concat(failures).dropna(),
        list(ageing),
        where,
    )


def _contest(panel: Panel, group: Group, settings: Settings) -> Contest:
    targets, weight = panel.at(group.targets), settings.weight[group.targets].to_numpy()
    problem = Problem(
        panel.at(group.inputs),
        targets,
        later_in_time(targets) * group.judged,
        places=settings.places,
    )
    models = [model for model in settings.models if model.suits(problem)] or [PROFILE]
    return Contest(problem, models, weight, settings.seed, settings.unknown_reach)


def _averaged_mae(estimate: Panel, truth: Panel, average: int) -> Array:
    """Step by step for a sensor that never has enough readings for a mean."""
    averaged = metrics.mae(estimate, truth, average)
    return np.where(np.isnan(averaged), metrics.mae(estimate, truth), averaged)


def _validation_mae(contest: Contest, average: int) -> Array:
    return _averaged_mae(contest.estimate(contest.validation), contest.validation.truth, average)


def _after_failures(
    contest: Contest, stage: Stage, average: int, steps: int | None = None
) -> list[Array]:
    """The targets' MAE on the stage's last `steps`: with every input, and then without each."""
    fitted, truth = stage.fitted(contest.winner, contest.weights), stage.truth[-(steps or 0) :]
    memory = fitted.memory(truth.grid.step)
    inputs = stage.inputs[-(len(truth.grid) + memory) :]
    columns, start = np.arange(len(inputs.channels)), len(inputs.grid) - len(truth.grid)
    return [
        _averaged_mae(fitted.predict(inputs.where(columns != silent), start), truth, average)
        for silent in (-1, *columns)
    ]


def _failures(contest: Contest, group: Group, average: int) -> pd.DataFrame:
    steps = _FAILURE_CELLS // max(len(group.inputs), 1)
    before, *after = _after_failures(contest, contest.test, average, steps)
    pairs = pd.MultiIndex.from_product([group.inputs, group.targets], names=["failed", "station"])
    return pd.DataFrame(
        {"before": np.tile(before, len(after)), "after": np.ravel(after)}, pairs
    ).reset_index()


def _ageing(contest: Contest) -> pd.DataFrame:
    """Of the model that was fitted on the training period alone, over all that came after it."""
    stage, truth = contest.validation, contest.problem.readings(Role.VALIDATION, Role.TEST)
    estimate = stage.fitted(contest.winner, contest.weights).predict(
        contest.problem.inputs, stage.start
    )
    months = (estimate.grid.instants - estimate.grid.instants[0]) // (30 * DAY) + 1
    return sums(
        estimate, truth[stage.start :], "month since training", np.char.zfill(months.astype(str), 2)
    )


def validate_group(panel: Panel, group: Group, settings: Settings, one_fails: bool) -> pd.DataFrame:
    contest = _contest(panel, group, settings)
    failed = _after_failures(contest, contest.validation, settings.average)[1:] if one_fails else []
    columns = {
        "mae": np.max([_validation_mae(contest, settings.average), *failed], axis=0),
        "mean": metrics.level(contest.validation.truth),
    }
    return pd.DataFrame(columns, group.targets)


def fit_group(
    panel: Panel, group: Group, settings: Settings
) -> tuple[tuple[Any, ...], dict[str, pd.DataFrame]]:
    contest, step = _contest(panel, group, settings), panel.grid.step
    estimate, truth = contest.tested.value, contest.test.truth
    scores = metrics.score(estimate, truth).assign(
        mae_hour=metrics.mae(estimate, truth, HOUR) if step <= HOUR else np.nan,
        mae_day=metrics.mae(estimate, truth, DAY) if step <= DAY else np.nan,
        judged_mae=_averaged_mae(estimate, truth, settings.average),
        validation_mae=_validation_mae(contest, settings.average),
        coverage=metrics.coverage(contest.tested, truth),
        profile_mae=metrics.mae(contest.estimate(contest.test, PROFILE), truth),
        peak=gaps.quantiles(truth.values, [1.0])[0],
        model=contest.winner.name,
        predictors=main_predictors(contest.final),
    )
    validation = pd.DataFrame(contest.validation_errors, group.targets)
    if truth.channels[0].variable == "traffic_flow":
        scores = scores.join(fitness.for_traffic(estimate, truth))
    results = (
        contest.final,
        scores,
        validation,
        _failures(contest, group, settings.average),
        _ageing(contest),
    )
    return results, excerpts(contest.tested, truth)
