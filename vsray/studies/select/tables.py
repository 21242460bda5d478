"""A plan's tables of its sensors and of its stations."""

from typing import Any

import numpy as np
import pandas as pd

from vsray.data.scope import Scope
from vsray.evaluation.verdicts import Verdict, graded, station_verdicts
from vsray.network import clock
from vsray.results.selection import SCORES, ranked_by
from vsray.specs import Select
from vsray.studies.select.problems import VariableData

_ALWAYS = (*SCORES, "mean", "judged_mae", "profile_mae", "baseline_mae", "peak", "model", "fitness")
_PLACE = ["name", "latitude", "longitude"]
_HURT = 0.05  # a rise in a sensor's error that is worth naming


def sensor_table(
    spec: Select, data: VariableData, kept: set[str], scores: pd.DataFrame
) -> pd.DataFrame:
    """Return a row for each sensor: the kept first, and then the retired from the worst."""
    scope = data.network.scope
    sensors = data.sensors
    is_kept = sensors.index.isin(kept)
    table = scope.stations.loc[sensors.index].filter(_PLACE).assign(variable=scope.variable)
    if spec.by:
        table.insert(0, "group", sensors["area"])
    table["role"] = np.where(is_kept, "kept", "retired")
    table = table.join(scores.rename(columns={"readings": "test_readings"}))
    table = table.reindex(columns=list(dict.fromkeys([*table, *_ALWAYS])))
    evidence = table.assign(
        judged_mae=table["cautious_mae"], mean=table["record_mean"], r2=table["cautious_r2"]
    )
    verdicts = graded(evidence, scope.kind.circular, spec.max_error)
    table = table.drop(columns=["fitness", "cautious_r2", "latest", "next_upper"])
    table = table.join(verdicts.filter(["fitness", "bound", "verdict"]))
    table.loc[is_kept, "verdict"] = Verdict.KEPT.value
    last = pd.Series(clock.iso(scope.grid.instants[sensors["last_row"]], scope.zone), sensors.index)
    rows = sensors.assign(last=last).itertuples()
    table["note"] = [_note(sensor, len(scope.grid)) for sensor in rows]
    table["last_measured"] = last.where(sensors["readings"] > 0)
    table = table.join(sensors[["readings", "dead", "spike", "silent", "too_new", "twin"]])
    return table.sort_values(["role", ranked_by(spec)], ascending=[True, False], kind="stable")


def _note(sensor: Any, steps: int) -> str:
    notes = {
        "no usable reading": not sensor.readings,
        "constant": sensor.readings > 1 and not sensor.spread,
        "too few readings": sensor.readings and sensor.test_row >= steps,
        f"silent since {sensor.last[:10]}": sensor.silent and sensor.readings,
        "joined in the test period": sensor.too_new,
        "judged on its own record": sensor.judged and sensor.own_record,
        f"may be a copy of {sensor.twin}": sensor.twin,
        "required": sensor.required,
    }
    return "; ".join(note for note, holds in notes.items() if holds)


def plan_table(
    scope: Scope, sensors: pd.DataFrame, stations: pd.DataFrame, failures: pd.DataFrame
) -> pd.DataFrame:
    """Return a row for each station, in the same order, with the columns of `stations` too."""
    verdicts = station_verdicts(sensors)
    plan = scope.stations.loc[verdicts.index].filter(_PLACE)
    plan["decision"] = np.where(verdicts["verdict"] == Verdict.KEPT, "keep", "retire")
    plan = plan.join(verdicts).join(stations)
    studied = set(sensors["variable"])
    others = {name: set(ids) for name, ids in scope.dataset.channels.items() if name not in studied}
    plan["other_instruments"] = [
        ", ".join(name for name, ids in others.items() if station in ids) for station in plan.index
    ]
    plan = plan.join(_resilience(failures, sensors["mae"].count()))
    return plan.sort_values("decision", kind="stable")


def _resilience(failures: pd.DataFrame, retired: int) -> pd.DataFrame:
    """Return by how much each kept station's failure raises the errors, and whom it hurts."""
    rise = failures["after"] / failures["before"].where(failures["before"] > 0) - 1
    rows = failures.assign(rise=rise.fillna(0)).sort_values("rise", ascending=False, kind="stable")
    hurt = rows[rows["rise"] >= _HURT].drop_duplicates(["failed", "station"])
    rises = rows.groupby("failed")["rise"]
    columns = {
        "failure_mean_rise": rises.sum() / max(retired, 1),
        "failure_worst_rise": rises.max(),
        "failure_hurts": hurt.groupby("failed")["station"].agg(", ".join),
    }
    return pd.DataFrame(columns).rename_axis("station")
