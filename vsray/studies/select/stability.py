"""How firm each choice is: the selection again, on weeks that are drawn at random."""

from dataclasses import replace

import numpy as np
import pandas as pd

from vsray.engine import tasks
from vsray.evaluation.splits import shared_cuts, training_only
from vsray.methods.density.pairs import Detail, Signature, linear, tile
from vsray.methods.selectors import ON_ANOMALIES, SensorStatistics
from vsray.methods.selectors.constrained import choose
from vsray.methods.selectors.statistics import (
    LateJoiner,
    early_correlation,
    sensor_statistics,
    spreads,
)
from vsray.network import Array
from vsray.network.clock import WEEK
from vsray.network.panel import Panel
from vsray.specs import Select
from vsray.studies.select.problems import SelectionProblem, VariableData, joint

_RESAMPLES = 20
_MOST_SENSORS = 300

Started = list[tuple[SelectionProblem, tasks.Ref[list[int]]]]
"""A task for each area and resample, which gives the stations that it keeps."""


def start(
    spec: Select, variables: list[VariableData], problems: list[SelectionProblem], kept: set[str]
) -> Started:
    """Start to choose as many stations in each area, from each resample of the training weeks.

    Each costs as much as the plan's own statistics, so a large network has none unless asked.
    """
    grid = variables[0].network.scope.grid
    week = grid.steps_in(WEEK)
    weeks = shared_cuts(len(grid))[0] // week
    resamples = spec.resamples
    if resamples is None and sum(len(data.sensors) for data in variables) <= _MOST_SENSORS:
        resamples = _RESAMPLES
    if not resamples or weeks < 2:
        return []
    drawn = np.random.default_rng(spec.seed).integers(weeks, size=(resamples, weeks, 1))
    drawn_rows = (week * drawn + np.arange(week)).reshape(resamples, -1)
    needs_all = spec.selector not in ON_ANOMALIES
    detail = Detail(density=needs_all, every_step=needs_all)
    by_area = {}
    for data in variables:
        blocks = data.network.regrouped([area.pairs.stations for area in data.areas])
        for area, block in zip(data.areas, blocks, strict=True):
            training = tasks.submit(training_only, block.panel)
            given = (training, area.statistics, area.late_joiners, data.settings.average)
            refs = [tasks.submit(resampled, *given, detail, rows) for rows in drawn_rows]
            by_area[data.variable, area.name] = refs
    started = []
    for number in range(resamples):
        for problem in problems:
            parts = [by_area[variable, problem.name][number] for variable in problem.areas]
            statistics = joint(problem.stations.index, problem.areas, parts)
            count = None if spec.spends_budget else len(problem.numbers(kept))
            ref = tasks.submit(choose, spec.selector, statistics, count, problem.rules, spec.seed)
            started.append((problem, ref))
    return started


def resampled(
    training: Panel,
    original: SensorStatistics,
    joiners: list[LateJoiner],
    average: int,
    detail: Detail,
    rows: Array,
) -> SensorStatistics:
    """Find the statistics of whole weeks in each other's places, which keeps weekday and hour."""
    drawn = replace(training[: len(rows)], values=training.values[rows])
    signature = Signature.of(drawn, average, detail)
    matrices = tile(signature, signature, detail.density)
    sizes = spreads(signature.anomalies, linear(drawn))
    late = [joiner.sensor for joiner in joiners]
    early = early_correlation(matrices["anomaly_correlation"], matrices["overlap"], late)
    return sensor_statistics(
        early, matrices, sizes, original.weight, original.availability, joiners
    )


def chosen_share(started: Started) -> pd.Series:
    """Return by station the share of the resampled plans that keep it."""
    plans = tasks.gather([ref for _, ref in started], "Resampling weeks")
    chosen = [pd.Series(dtype=float)]
    for (problem, _), kept in zip(started, plans, strict=True):
        ids = problem.stations.index
        chosen.append(pd.Series(ids.isin(problem.ids(kept)), ids, float))
    return pd.concat(chosen).groupby(level=0).mean()
