"""Error against the number kept, for every selector.

Fitting the real models for every point would cost many studies. So each point is a quick linear
model from the training covariance. People choose by the curve, so it is scored on validation.
"""

from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from vsray.engine import tasks
from vsray.methods import gaussian
from vsray.methods.selectors import Constraints, SensorStatistics
from vsray.methods.selectors.constrained import choose
from vsray.methods.selectors.feasibility import Feasibility
from vsray.network import Array, gaps
from vsray.specs import Select
from vsray.studies.select import eligibility
from vsray.studies.select.constraints import PlanConstraints
from vsray.studies.select.problems import SelectionProblem

_COMPARED = ("conditional-variance", "mutual-information", "phase", "variance", "correlation", "qr")
_NO_SENSORS = "no sensors"
_SMALL_COUNTS = (1, 2, 3, 5, 8, 10, 15, 20, 30, 40, 50, 75, 100)
_EVERY_COUNT = 60  # stations: up to here the study's own selector is tried at every count

Started = list[tuple[str, tasks.Ref[pd.DataFrame]]]
"""Tasks that each give the `errors` of a selector's plans, for one area and variable."""


def start(
    spec: Select, problems: list[SelectionProblem], constraints: PlanConstraints, kept: set[str]
) -> Started:
    """Start on plans of several sizes, which meet all the constraints but the budget."""
    stations = pd.concat(problem.stations for problem in problems)
    shares_of = cache(partial(eligibility.shares, stations))
    started = []
    for name in dict.fromkeys((*_COMPARED, "random", spec.selector, _NO_SENSORS)):
        counts = _counts(stations, len(kept), every=name == spec.selector)
        shares = {count: shares_of(count) for count in counts}
        for problem in problems:
            sizes = {count: int(share[problem.name]) for count, share in shares.items()}
            if name == _NO_SENSORS:
                sizes = {0: 0}
            ids = problem.stations.index
            quotas = constraints.quotas(ids, with_budget=False)
            rules = replace(problem.rules, quotas=quotas, cost=None)
            # The plan itself is one of these points, unless a bound or a budget has shaped it.
            known: dict[int, list[str]] = {}
            if name == spec.selector and not (spec.max_error or spec.budget):
                known[len(kept)] = problem.ids(problem.numbers(kept))
            request = _Request(name, rules, ids, spec.seed)
            plans = tasks.submit(choices, request, problem.statistics, sizes, known)
            for area in problem.areas.values():
                sensors = area.sensors[["validation_row", "judged", "level"]]
                given = (plans, area.statistics, sensors, area.sampled_rows)
                started.append((name, tasks.submit(errors, *given, *area.sample)))
    return started


def collect(started: Started, selector: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the mean errors of each selector and count, and each sensor's for one selector."""
    names, refs = zip(*started, strict=True)
    tables = zip(names, tasks.gather(refs, "Comparing selectors"), strict=True)
    rows = pd.concat(table.assign(selector=name) for name, table in tables)
    points = rows.groupby(["selector", "kept"], sort=False, as_index=False)
    return points[["mae", "relative_mae"]].mean(), rows[rows["selector"] == selector]


def _counts(stations: pd.DataFrame, chosen: int, every: bool) -> list[int]:
    least = eligibility.fewest(stations).sum()
    most = min(stations["allowed"].sum(), len(stations) - 1)
    if every and len(stations) <= _EVERY_COUNT:
        return list(range(least, most + 1))
    most = min(most, max(2 * chosen, min(len(stations) // 2, 40)))
    usual = _SMALL_COUNTS if chosen <= 50 else [round(chosen * n) for n in (0.05, 0.2, 0.5, 2)]
    return sorted({count for count in (*usual, chosen) if least <= count <= most})


class _Request(NamedTuple):
    """How an area's stations are chosen, whatever their number."""

    selector: str
    rules: Constraints
    ids: pd.Index
    seed: int


def choices(
    request: _Request,
    statistics: SensorStatistics,
    sizes: dict[int, int],
    known: dict[int, list[str]],
) -> dict[int, list[str]]:
    """Choose an area's stations for each of the network's counts, unless they are `known`.

    `sizes` has the area's share of each count.
    """
    name, rules, ids, seed = request
    plans: dict[int, list[str]] = {}
    for total, count in sizes.items():
        if total in known or not count:
            plans[total] = known.get(total, [])
        elif not rules.quotas or Feasibility(rules, count).admits([]):
            plans[total] = list(ids[choose(name, statistics, count, rules, seed)])
    return plans


def errors(
    plans: dict[int, list[str]],
    statistics: SensorStatistics,
    sensors: pd.DataFrame,
    rows: Array,
    *sample: Array,
) -> pd.DataFrame:
    """Return for each plan and sensor whether it `stays`, or else the quick model's error."""
    anomalies = np.hstack(sample)
    covariance = statistics.anomaly_covariance
    scored = (rows[:, None] >= sensors["validation_row"].to_numpy()) & sensors["judged"].to_numpy()
    truth = np.where(scored, anomalies, np.nan)
    tables = []
    for total, plan in plans.items():
        stays = sensors.index.isin(plan)
        precision = np.linalg.inv(covariance[np.ix_(stays, stays)])
        inputs = gaussian.conditional_fill(anomalies[:, stays], precision)
        # In a city, this order of the products and single precision halve the time.
        pull = (inputs @ precision).astype(np.float32)
        estimate = pull @ covariance[stays].astype(np.float32)
        mae = np.where(stays, np.nan, gaps.mean(np.abs(truth - estimate)))
        table = pd.DataFrame({"kept": total, "station": sensors.index, "stays": stays, "mae": mae})
        tables.append(table.assign(relative_mae=gaps.ratio(mae, sensors["level"].to_numpy())))
    return pd.concat(tables) if tables else pd.DataFrame()
