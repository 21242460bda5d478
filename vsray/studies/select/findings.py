"""A plan's tables, summary and files."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from vsray.data.output import csv_bytes
from vsray.data.predictors import predictor_of
from vsray.data.scope import Scope
from vsray.engine import tasks
from vsray.evaluation.fitness import Fitness, Limits
from vsray.evaluation.splits import shared_cuts
from vsray.evaluation.verdicts import Verdict, station_verdicts
from vsray.network import clock
from vsray.plans import verdicts
from vsray.plans.verdicts import SCORES
from vsray.report import selection as page
from vsray.results import evidence
from vsray.results.findings import Findings
from vsray.results.geojson import geojson
from vsray.specs import Select
from vsray.studies.select import breakdown, wording
from vsray.studies.select.constraints import PlanConstraints
from vsray.studies.select.problems import VariableData
from vsray.studies.select.virtual import VirtualSensors

_HURT = 0.05  # a rise in a sensor's error that is worth naming


@dataclass(frozen=True)
class Replaced:
    """What became of one variable's retired sensors."""

    layer: VariableData
    virtual: VirtualSensors | None
    """None if the plan retires none of them."""
    limits: Limits
    folded: list[tuple[pd.DataFrame, pd.DataFrame]]
    """From `seasons.judged`."""

    def table(self, spec: Select, kept: set[str]) -> pd.DataFrame:
        fitness = pd.concat([pd.DataFrame(), *(own for own, _ in self.folded)])
        scores = self.virtual.scores if self.virtual else pd.DataFrame()
        scores = scores.drop(columns=fitness.columns, errors="ignore")
        return verdicts.sensor_table(
            spec, self.layer.network.scope, self.layer.sensors, kept, scores, fitness
        )


@dataclass(frozen=True)
class Outlook:
    """What other plans would have been."""

    curve: pd.DataFrame
    sizes: pd.DataFrame
    chosen_share: pd.Series
    repairs: list[pd.DataFrame]


def findings(
    spec: Select,
    scope: Scope,
    wishes: PlanConstraints,
    stations: pd.DataFrame,
    kept: set[str],
    replaced: list[Replaced],
    outlook: Outlook,
) -> Findings:
    tables = {each.layer.variable: each.table(spec, kept) for each in replaced}
    sensors, fitted = (
        pd.concat(tables.values()),
        {each.layer.variable: each.virtual for each in replaced if each.virtual},
    )
    failures = pd.concat(own.failures.assign(variable=name) for name, own in fitted.items())
    sums = [part for own in fitted.values() for part in own.ageing] + [
        own for each in replaced for _, own in each.folded
    ]
    plan = _plan(scope, wishes, stations, kept, sensors, list(tables), outlook).join(
        _resilience(failures, sensors)
    )
    summary = _summary(spec, scope, plan, sensors) | {
        "limits": {each.layer.variable: asdict(each.limits) for each in replaced if each.limits},
        "variables": {
            each.layer.variable: _overall(own) | {"unit": each.layer.network.scope.unit}
            for each, own in zip(replaced, tables.values(), strict=True)
        },
    }
    lines, risks = wording.finding(spec, summary, plan), wording.risks(spec, summary, plan, sensors)

    name, own = next(iter(fitted.items()))
    shown = evidence.examples(list(tables[name].index[tables[name]["mae"].notna()][::-1]))
    excerpts = {
        label: tasks.get(tasks.submit(evidence.excerpt, own.excerpts[s], s))
        for label, s in shown.items()
    }
    largest = max(replaced[0].layer.areas, key=lambda area: len(area.sensors)).pairs
    stored = {
        "plan": plan.reset_index(),
        "sensors": sensors.drop(columns="peak").reset_index(),
        "curve": outlook.curve,
        "failures": failures,
        "breakdown": breakdown.means(sums),
        "scores": pd.concat(
            verdicts.scores_table(name, tables[name], own.validation)
            for name, own in fitted.items()
        ),
    }
    contents = page.Contents(
        summary,
        spec.model_dump(),
        plan,
        sensors,
        outlook.curve,
        outlook.sizes,
        stored["breakdown"],
        name,
        excerpts,
        largest.stations,
        largest.matrices,
    )
    files = (
        geojson(sensors.drop(columns="peak"))
        | geojson(plan, "plan")
        | {f"{each}.csv": csv_bytes(stored[each]) for each in ("plan", "sensors")}
    )
    parts = [part for own in fitted.values() for part in own.parts]
    predictor = predictor_of([each.layer.network for each in replaced], scope.grid, parts)
    return Findings(
        [*lines, *risks],
        summary | {"risks": risks},
        page.render(lines, risks, contents),
        stored,
        files,
        predictor,
    )


def _plan(
    scope: Scope,
    wishes: PlanConstraints,
    stations: pd.DataFrame,
    kept: set[str],
    sensors: pd.DataFrame,
    studied: list[str],
    outlook: Outlook,
) -> pd.DataFrame:
    """A row per station, the kept first and then the retired from the worst."""
    judged = station_verdicts(sensors)
    plan = scope.stations.loc[stations.index].filter(["name", "latitude", "longitude"])
    plan["decision"] = np.where(plan.index.isin(kept), "keep", "retire")
    plan = (
        plan.join(judged)
        .join(stations[["required", "silent"]])
        .assign(chosen_share=outlook.chosen_share)
    )
    plan["cost"] = np.nan if wishes.cost is None else wishes.cost
    others = {name: set(ids) for name, ids in scope.dataset.channels.items() if name not in studied}
    plan["other_instruments"] = [
        ", ".join(name for name, ids in others.items() if station in ids) for station in plan.index
    ]
    nothing = pd.DataFrame({"repair_gain": [], "worth_repairing": pd.array([], "boolean")})
    plan = plan.join(pd.concat([nothing, *outlook.repairs]).astype({"worth_repairing": "boolean"}))
    return plan.loc[judged.index].sort_values("decision", kind="stable")


def _resilience(failures: pd.DataFrame, sensors: pd.DataFrame) -> pd.DataFrame:
    """By kept station: by how much its failure raises the retired sensors' error, on average and
    at the worst hit, and whom it hurts."""
    rows = failures.assign(
        rise=(failures["after"] / failures["before"].where(failures["before"] > 0) - 1).fillna(0)
    )
    rows = rows.sort_values("rise", ascending=False, kind="stable")
    hurt = rows[rows["rise"] >= _HURT].drop_duplicates(["failed", "station"])
    by_failed = rows.groupby("failed")["rise"]
    return pd.DataFrame(
        {
            "failure_mean_rise": by_failed.sum() / max(sensors["mae"].count(), 1),
            "failure_worst_rise": by_failed.max(),
            "failure_hurts": hurt.groupby("failed")["station"].agg(", ".join),
        }
    ).rename_axis("station")


def _overall(sensors: pd.DataFrame) -> dict[str, Any]:
    """Means over the retired sensors that could be judged."""
    return dict(sensors.loc[sensors["mae"].notna(), [*SCORES, "profile_mae"]].astype(float).mean())


def _summary(
    spec: Select, scope: Scope, plan: pd.DataFrame, sensors: pd.DataFrame
) -> dict[str, Any]:
    judged, grid, keeps = sensors[sensors["mae"].notna()], scope.grid, plan["decision"] == "keep"
    validation, test = clock.iso(grid.instants[shared_cuts(len(grid))], grid.zone)
    peak, masked = judged["peak"].max(), sensors[["dead", "spike"]].groupby(level=0).sum()

    def ids(mask: pd.Series) -> list[str]:
        return sorted(set(mask.index[mask.fillna(False).astype(bool)]))

    overall = _overall(sensors) | {
        "mae_over_network_peak": judged["mae"].mean() / peak if peak > 0 else np.nan
    }
    if (names := list(sensors["variable"].unique()))[1:]:  # only shares can be averaged over units
        overall = dict.fromkeys(overall, np.nan) | {
            key: overall[key] for key in ("relative_mae", "r2", "coverage")
        }
        overall |= {"variable": ", ".join(names), "unit": ""}
    lost = plan.loc[~keeps, "other_instruments"]
    return (
        scope.summary()
        | overall
        | {
            "kept": ids(keeps),
            "retired": ids(~keeps),
            "objective": spec.objective,
            "selector": spec.selector,
            "holidays": grid.holidays,
            "cost": plan.loc[keeps, "cost"].sum(min_count=1),
            "saving": plan.loc[~keeps, "cost"].sum(min_count=1),
            "models": judged["model"].value_counts().to_dict(),
            "validation_from": validation,
            "test_from": test,
            "worst": judged[verdicts.ranked_by(spec)].astype(float).fillna(0).idxmax()
            if len(judged)
            else None,
            "verdicts": plan["verdict"].value_counts().to_dict(),
            "fitness": sensors["fitness"].value_counts().to_dict(),
            "untested": ids(sensors["fitness"] == Fitness.UNTESTED),
            "cannot_judge": ids(sensors["verdict"] == Verdict.CANNOT_JUDGE),
            "breaks_bound": ids(sensors["verdict"] == Verdict.BREAKS_BOUND),
            "silent": ids(plan["silent"]),
            "worth_repairing": ids(plan["worth_repairing"]),
            "other_instruments": {
                station: own.split(", ") for station, own in lost[lost != ""].items()
            },
            "copies": ids(sensors["twin"] != ""),
            "masked": masked[masked.sum(axis=1) > 0].to_dict("index"),
        }
    )
