"""Fitting the virtual sensors: one contest per group, each a Ray task."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from vsray.engine import tasks
from vsray.engine.tasks import Ref
from vsray.evaluation import metrics
from vsray.evaluation.splits import later_in_time
from vsray.modelling.contest import Contest
from vsray.modelling.models import PROFILE, Model
from vsray.modelling.predictor import CalibratedModel
from vsray.modelling.problem import Problem
from vsray.network import Array, gaps
from vsray.network.clock import DAY, HOUR
from vsray.network.panel import Panel
from vsray.studies.blocks import Network
from vsray.studies.evidence import excerpts, main_predictors
from vsray.studies.select.groups import Group


@dataclass(frozen=True)
class Settings:
    models: list[Model]
    average: int
    seed: int
    weight: pd.Series
    places: pd.DataFrame
    unknown_reach: float
    """The half-width of the interval of a sensor that cannot be judged."""


@dataclass(frozen=True)
class VirtualSensors:
    parts: list[CalibratedModel]
    scores: pd.DataFrame
    """A row per judged sensor, on its test readings."""
    validation: pd.DataFrame
    """The same sensors' MAE on their validation readings, with a column per candidate model."""
    excerpts: dict[str, Ref]
    """By station, where its group's excerpts are."""


def _submit(
    task: Callable[..., object],
    network: Network,
    groups: list[Group],
    settings: Settings,
    returns: int = 1,
) -> list[Ref]:
    blocks = network.regrouped([group.inputs + group.targets for group in groups])
    shared, neural = tasks.put(settings), any(model.neural for model in settings.models)
    return [
        tasks.submit(task, block.panel, group, shared, returns=returns, gpu=neural and group.judged)
        for group, block in zip(groups, blocks, strict=True)
    ]


def validation_errors(network: Network, groups: list[Group], settings: Settings) -> pd.DataFrame:
    """Each judged sensor's `mae` over `settings.average` on its validation readings, and their
    `mean`."""
    refs = _submit(validate_group, network, [group for group in groups if group.judged], settings)
    return pd.concat(
        [
            pd.DataFrame(columns=["mae", "mean"], dtype=float),
            *tasks.gather(refs, "Validating a plan"),
        ]
    )


def fit(network: Network, groups: list[Group], settings: Settings) -> VirtualSensors:
    refs = _submit(fit_group, network, groups, settings, returns=2)
    parts, scores, validation = zip(
        *tasks.gather([result for result, _ in refs], "Fitting virtual sensors"), strict=True
    )
    judged = [station for group in groups if group.judged for station in group.targets]
    where = {
        station: ref
        for group, (_, ref) in zip(groups, refs, strict=True)
        for station in group.targets
    }
    return VirtualSensors(
        list(parts), pd.concat(scores).loc[judged], pd.concat(validation).loc[judged], where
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


def validate_group(panel: Panel, group: Group, settings: Settings) -> pd.DataFrame:
    contest = _contest(panel, group, settings)
    columns = {
        "mae": _validation_mae(contest, settings.average),
        "mean": metrics.level(contest.validation.truth),
    }
    return pd.DataFrame(columns, group.targets)


def fit_group(
    panel: Panel, group: Group, settings: Settings
) -> tuple[tuple[CalibratedModel, pd.DataFrame, pd.DataFrame], dict[str, pd.DataFrame]]:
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
    return (contest.final, scores, validation), excerpts(contest.tested, truth)
