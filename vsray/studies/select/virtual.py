"""Fitting the virtual sensors: one contest per group, each a Ray task."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from vsray.engine import tasks
from vsray.engine.tasks import Ref
from vsray.evaluation import metrics
from vsray.evaluation.splits import later_in_time
from vsray.modelling import contest
from vsray.modelling.models import PROFILE, Model
from vsray.modelling.predictor import CalibratedModel
from vsray.modelling.problem import Problem
from vsray.network import Array, gaps
from vsray.network.clock import DAY, HOUR, WEEK
from vsray.network.panel import Panel
from vsray.studies.blocks import Network
from vsray.studies.select.groups import Group


@dataclass(frozen=True)
class Settings:
    models: list[Model]
    average: int
    seed: int
    weight: pd.Series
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
    """By station, where its group's `_excerpts` are."""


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


def validation_errors(network: Network, groups: list[Group], settings: Settings) -> pd.Series:
    """Each judged sensor's MAE over `settings.average` on its validation readings."""
    refs = _submit(validate_group, network, [group for group in groups if group.judged], settings)
    return pd.concat([pd.Series(dtype=float), *tasks.gather(refs, "Validating a plan")])


def fit(network: Network, groups: list[Group], settings: Settings) -> VirtualSensors:
    refs = _submit(fit_group, network, groups, settings, returns=2)
    parts, scores, validation = zip(
        *tasks.gather([result for result, _ in refs], "Fitting virtual sensors"), strict=True
    )
    judged = [station for group in groups if group.judged for station in group.targets]
    excerpts = {
        station: ref
        for group, (_, ref) in zip(groups, refs, strict=True)
        for station in group.targets
    }
    return VirtualSensors(
        list(parts), pd.concat(scores).loc[judged], pd.concat(validation).loc[judged], excerpts
    )


def _contest(
    panel: Panel, group: Group, settings: Settings
) -> tuple[Problem, list[Model], Array, int]:
    targets = panel.at(group.targets)
    roles = later_in_time(targets) * group.judged
    models = settings.models if group.inputs else [PROFILE]
    return (
        Problem(panel.at(group.inputs), targets, roles),
        models,
        settings.weight[group.targets].to_numpy(),
        settings.seed,
    )


def _averaged_mae(estimate: Panel, truth: Panel, average: int) -> Array:
    """Step by step for a sensor that never has enough readings for a mean."""
    averaged = metrics.mae(estimate, truth, average)
    return np.where(np.isnan(averaged), metrics.mae(estimate, truth), averaged)


def validate_group(panel: Panel, group: Group, settings: Settings) -> pd.Series:
    winner = contest.choose(*_contest(panel, group, settings)).winner
    return pd.Series(_averaged_mae(winner.estimate, winner.truth, settings.average), group.targets)


def fit_group(
    panel: Panel, group: Group, settings: Settings
) -> tuple[tuple[CalibratedModel, pd.DataFrame, pd.DataFrame], dict[str, pd.DataFrame]]:
    result = contest.run(*_contest(panel, group, settings), settings.unknown_reach)
    estimate, truth, winner = result.tested.value, result.truth, result.choice.winner
    step, reliance = panel.grid.step, np.abs(result.final.fitted.features.reliance)
    uses_inputs = winner.fitted.model != PROFILE
    scores = metrics.score(estimate, truth).assign(
        mae_hour=metrics.mae(estimate, truth, HOUR) if step <= HOUR else np.nan,
        mae_day=metrics.mae(estimate, truth, DAY) if step <= DAY else np.nan,
        judged_mae=_averaged_mae(estimate, truth, settings.average),
        validation_mae=_averaged_mae(winner.estimate, winner.truth, settings.average),
        coverage=metrics.coverage(result.tested, truth),
        profile_mae=metrics.mae(result.baseline, truth),
        peak=gaps.quantiles(truth.values, [1.0])[0],
        model=winner.fitted.model.name,
        predictors=[
            _main(group.inputs, weights) if uses_inputs else ""
            for weights in reliance[: len(group.inputs), : len(group.targets)].T
        ],
    )
    return (result.final, scores, pd.DataFrame(result.choice.errors, group.targets)), _excerpts(
        result
    )


def _main(inputs: list[str], weights: Array) -> str:
    best = np.argsort(-weights, kind="stable")[:3]
    return ", ".join(inputs[number] for number in best if weights[number] > 0.1 * weights.max())


def _excerpts(result: contest.Result) -> dict[str, pd.DataFrame]:
    """Each sensor's last week of test readings, or its last hundred, beside their estimates."""
    truth, tested, excerpts = result.truth, result.tested, {}
    length, times = max(min(truth.grid.steps_in(WEEK), 2016), 100), truth.to_frame().index
    for column, station in enumerate(truth.stations):
        stop = np.flatnonzero(~np.isnan(truth.values[:, column])).max(initial=0) + 1
        rows = slice(max(stop - length, 0), stop)
        series = {
            "measured": truth.values,
            "value": tested.value.values,
            "lower": tested.lower,
            "upper": tested.upper,
        }
        excerpts[station] = pd.DataFrame(
            {name: values[rows, column] for name, values in series.items()}, times[rows]
        )
    return excerpts


def excerpt(excerpts: dict[str, pd.DataFrame], station: str) -> pd.DataFrame:
    return excerpts[station].reset_index().assign(station=station)
