"""The tables of a selection. The verdicts themselves are in `evaluation/verdicts.py`."""

from typing import Any

import numpy as np
import pandas as pd

from vsray.data.scope import Scope
from vsray.evaluation.verdicts import graded
from vsray.network import clock
from vsray.network.clock import Grid
from vsray.results.evidence import with_overall
from vsray.results.scores import CHOSEN
from vsray.specs import Select

SCORES = ("mae", "relative_mae", "mae_hour", "mae_day", "rmse", "bias", "r2", "coverage")
_ALSO = ("mean", "judged_mae", "profile_mae", "peak", "model", "fitness")


def sensor_table(
    spec: Select,
    scope: Scope,
    sensors: pd.DataFrame,
    kept: set[str],
    scores: pd.DataFrame,
    fitness: pd.DataFrame,
) -> pd.DataFrame:
    """A row per sensor of one variable, the kept first and then the retired from the worst."""
    table = (
        scope.stations.loc[sensors.index]
        .filter(["name", "latitude", "longitude"])
        .assign(variable=scope.variable)
    )
    if spec.by:
        table.insert(0, "group", sensors["area"])
    table["role"] = np.where(table.index.isin(kept), "kept", "retired")
    table = table.join(scores.rename(columns={"readings": "test_readings"})).join(fitness)
    table = table.reindex(columns=list(dict.fromkeys([*table, *SCORES, *_ALSO])))
    table = graded(table, scope.kind.circular, spec.max_error)
    table["verdict"] = table["verdict"].mask(table["role"] == "kept", "kept")
    table["note"] = [_note(sensor, scope.grid) for sensor in sensors.itertuples()]
    table["last_measured"] = pd.Series(
        clock.iso(scope.grid.instants[sensors["last_row"]], scope.zone), sensors.index
    ).where(sensors["readings"] > 0)
    table = table.join(sensors[["readings", "dead", "spike", "silent", "twin"]])
    return table.sort_values(["role", ranked_by(spec)], ascending=[True, False], kind="stable")


def ranked_by(spec: Select) -> str:
    relative = spec.max_error.endswith("%") if spec.max_error else spec.objective == "relative"
    return "relative_mae" if relative or spec.several else "mae"


def _note(sensor: Any, grid: Grid) -> str:
    (last,) = clock.iso(grid.instants[[sensor.last_row]], grid.zone)
    notes = {
        "no usable reading": not sensor.readings,
        "constant": sensor.readings > 1 and not sensor.spread,
        "too few readings": sensor.readings and sensor.test_row >= len(grid),
        f"silent since {last[:10]}": sensor.silent and sensor.readings,
        "judged on its own record": sensor.judged and sensor.own_record,
        f"may be a copy of {sensor.twin}": sensor.twin,
        "required": sensor.required,
    }
    return "; ".join(note for note, holds in notes.items() if holds)


def scores_table(variable: str, table: pd.DataFrame, validation: pd.DataFrame) -> pd.DataFrame:
    """In the schema that all runs share. The plan's own method is `virtual`."""
    judged = table[table["mae"].notna()]
    sets = [
        (CHOSEN, "test", judged[list(SCORES)]),
        ("profile", "test", judged[["profile_mae"]].set_axis(["mae"], axis=1)),
    ]
    sets += [
        (model, "validation", validation[[model]].set_axis(["mae"], axis=1)) for model in validation
    ]
    rows = pd.concat(
        scores.astype(float)
        .rename_axis("station")
        .reset_index()
        .melt("station", var_name="metric")
        .assign(method=method, period=period)
        for method, period, scores in sets
    ).dropna()
    return with_overall(rows.assign(variable=variable))
