"""Spot measurements at retired sites: where they would tell most, and what they have told."""

import numpy as np
import pandas as pd

from vsray.evaluation import metrics
from vsray.evaluation.fitness import Fitness
from vsray.network.panel import Channel
from vsray.plans.monitor.alerts import Alert
from vsray.plans.readings import PlanReadings

FEWEST_READINGS = 24
_WORSE = 1.5  # times the plan's error
_RECOMMENDED = 5


def scored(plan: PlanReadings) -> pd.DataFrame:
    """A row for each retired sensor with new readings, which no model has used."""
    measurements = plan.spot_measurements()
    tables = []
    for part in plan.predictor.parts:
        if (truth := measurements.take(part.targets)).mask.any():
            estimates = part.predict(plan.new, plan.start)
            rows = metrics.score(estimates.value, truth).assign(
                variable=truth.channels[0].variable, coverage=metrics.coverage(estimates, truth)
            )
            tables.append(rows[rows["readings"] > 0].reset_index())
    if not tables:
        return pd.DataFrame(columns=["station", "variable", "verdict"])
    table = pd.concat(tables)[["station", "variable", "readings", "mae", "bias", "coverage"]]
    table = table.join(plan.sensors["mae"].rename("planned_mae"), list(Channel._fields))
    conditions = [
        (table["readings"] < FEWEST_READINGS) | table["planned_mae"].isna(),
        table["mae"] > _WORSE * table["planned_mae"],
    ]
    return table.assign(
        verdict=np.select(conditions, ["too little to tell", "worse than planned"], "as planned")
    )


def recommended(
    plan: PlanReadings, alerts: list[Alert], measured: pd.DataFrame
) -> list[dict[str, str]]:
    """The sites whose error is largest, unchecked for longest, or most in doubt."""
    planned = plan.sensors.reindex(columns=["relative_mae", "fitness"])
    today = pd.Timestamp(plan.date(plan.new.grid.edges[-2]))
    doubted = {
        Channel(each["station"], each["variable"])
        for each in alerts
        if each["station"] and not each["ended"]
    }
    checked = {
        Channel(*pair)
        for pair in measured.loc[
            measured["verdict"] != "too little to tell", ["station", "variable"]
        ].to_numpy()
    }
    dates = plan.sensors["last_measured"]
    ranked = []
    for part in plan.predictor.parts:
        for target, reliance in zip(part.fitted.targets, part.fitted.reliance.T, strict=True):
            if target in checked or target not in part.targets:
                continue
            own, days = planned.loc[target], max((today - pd.Timestamp(dates[target])).days, 0)
            shaky = [
                each
                for each, weight in zip(part.inputs, reliance, strict=True)
                if each in doubted and weight > 0.2 * reliance.sum()
            ]
            unfit = pd.notna(own["fitness"]) and own["fitness"] not in (
                Fitness.PASSES,
                Fitness.UNTESTED,
            )
            reasons = [f"leans on {each.station}, which has an alert" for each in shaky] + [
                own["fitness"]
            ] * unfit
            error = own["relative_mae"] if own["relative_mae"] >= 0 else 0.3
            priority = error * np.sqrt(1 + days / 180) * 2 ** len(reasons)
            reasons += [f"an error of {error:.0%}"] * bool(own["relative_mae"] >= 0) + [
                f"last measured on {dates[target]}"
            ]
            ranked.append((-priority, target, "; ".join(reasons)))
    sites: dict[str, dict[str, str]] = {}
    for _, target, why in sorted(ranked):
        sites.setdefault(target.station, target._asdict() | {"why": why})
    return list(sites.values())[:_RECOMMENDED]
