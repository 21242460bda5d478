"""Error against the number kept, for every selector.

Fitting the real models for every point would cost many studies. So each point is a quick linear
model from the training covariance, scored on real readings at a sample of the test period's steps.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from vsray.engine import tasks
from vsray.methods import gaussian
from vsray.methods.selectors import Constraints, SensorStatistics
from vsray.methods.selectors.feasibility import Feasibility
from vsray.network import Array, gaps
from vsray.studies.select import eligibility
from vsray.studies.select.constraints import PlanConstraints
from vsray.studies.select.problems import SelectionProblem, choose

COMPARED = (
    "conditional-variance",
    "mutual-information",
    "phase",
    "variance",
    "correlation",
    "qr",
    "random",
)
NO_SENSORS = "no sensors"
_SMALL = (1, 2, 3, 5, 8, 10, 15, 20, 30, 40, 50, 75, 100)
_EVERY_COUNT = 60  # stations: up to here the study's own selector is tried at every count


def counts(stations: pd.DataFrame, chosen: int, own: bool) -> list[int]:
    least, most = (
        eligibility.fewest(stations).sum(),
        min(stations["allowed"].sum(), len(stations) - 1),
    )
    if own and len(stations) <= _EVERY_COUNT:
        return list(range(least, most + 1))
    most = min(most, max(2 * chosen, min(len(stations) // 2, 40)))
    usual = _SMALL if chosen <= 50 else [round(chosen * share) for share in (0.05, 0.2, 0.5, 2)]
    return sorted({count for count in (*usual, chosen) if least <= count <= most})


@dataclass(frozen=True)
class Comparison:
    selector: str
    started: dict[tuple[str, str, str], tasks.Ref[pd.DataFrame]]
    """By selector, area and variable."""

    @classmethod
    def start(
        cls,
        grounds: list[SelectionProblem],
        wishes: PlanConstraints,
        selector: str,
        chosen: int,
        rows: Array,
        seed: int,
    ) -> "Comparison":
        """Every point meets the constraints, but for the budget."""
        stations, started = pd.concat(ground.stations for ground in grounds), {}
        for name in dict.fromkeys((*COMPARED, selector, NO_SENSORS)):
            shares = {
                count: eligibility.shares(stations, count)
                for count in counts(stations, chosen, name == selector)
            }
            for ground in grounds:
                own = {count: int(share[ground.name]) for count, share in shares.items()}
                rules = replace(
                    ground.rules,
                    quotas=wishes.quotas(ground.stations.index, with_budget=False),
                    cost=None,
                )
                plans = tasks.submit(
                    choices, name, ground.evidence, rules, own, ground.stations.index, seed
                )
                for variable, area in ground.areas.items():
                    sensors = area.sensors[["test_row", "judged", "level"]]
                    started[name, ground.name, variable] = tasks.submit(
                        errors, plans, area.evidence, sensors, rows, *area.sample
                    )
        return cls(selector, started)

    def collect(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """A row per selector and count, with the means over the retired sensors of `mae` and
        `relative_mae`. And for the study's own selector, a row per count and sensor."""
        results = tasks.gather(list(self.started.values()), "Comparing selectors")
        rows = pd.concat(
            result.assign(selector=key[0])
            for key, result in zip(self.started, results, strict=True)
        )
        curve = (
            rows.groupby(["selector", "kept"], sort=False)[["mae", "relative_mae"]]
            .mean()
            .reset_index()
        )
        return curve, rows[rows.pop("selector") == self.selector]


def choices(
    name: str,
    evidence: SensorStatistics,
    rules: Constraints,
    counts: dict[int, int],
    ids: pd.Index,
    seed: int,
) -> dict[int, list[str]]:
    """`counts` maps the network's counts to this area's."""
    return {
        total: list(ids[choose(name, evidence, count, rules, seed) if count else []])
        for total, count in ({0: 0} if name == NO_SENSORS else counts).items()
        if not (count and rules.quotas) or Feasibility(rules, count).admits([])
    }


def errors(
    plans: dict[int, list[str]],
    evidence: SensorStatistics,
    sensors: pd.DataFrame,
    rows: Array,
    *sample: Array,
) -> pd.DataFrame:
    anomalies, covariance, tables = np.hstack(sample), evidence.anomaly_covariance, []
    tested = (rows[:, None] >= sensors["test_row"].to_numpy()) & sensors["judged"].to_numpy()
    truth = np.where(tested, anomalies, np.nan)
    for total, plan in plans.items():
        stays = sensors.index.isin(plan)
        kept = np.flatnonzero(stays)
        precision = np.linalg.inv(covariance[np.ix_(kept, kept)])
        estimate = gaussian.conditional_fill(anomalies[:, kept], precision) @ (
            precision @ covariance[kept]
        )
        mae = np.where(stays, np.nan, gaps.mean(np.abs(truth - estimate)))
        relative = gaps.ratio(mae, sensors["level"].to_numpy())
        tables.append(
            pd.DataFrame(
                {
                    "kept": total,
                    "station": sensors.index,
                    "stays": stays,
                    "mae": mae,
                    "relative_mae": relative,
                }
            )
        )
    return pd.concat(tables) if tables else pd.DataFrame()
