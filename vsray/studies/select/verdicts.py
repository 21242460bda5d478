"""From scores to what a reader needs: a verdict per sensor, the summary, and the finding."""

from typing import Any

import numpy as np
import pandas as pd

from vsray.errors import listing
from vsray.evaluation.splits import shared_cuts
from vsray.network import clock
from vsray.network.clock import Grid
from vsray.report.words import CHOSEN, with_unit
from vsray.studies.evidence import with_overall
from vsray.studies.scope import Scope
from vsray.studies.select.bounded import bounds_of
from vsray.studies.select.virtual import VirtualSensors
from vsray.studies.specs import Select

CANNOT_JUDGE = "cannot judge"
BREAKS = "breaks the bound"
# The most relative error and the least R² of each grade. R² keeps a sensor whose level is high and
# steady, such as a barometer, from passing on its level alone.
_GRADES = {"replaceable": (0.15, 0.7), "rough": (0.30, 0.4)}
_DEGREES = {"replaceable": 22.5, "rough": 45.0}
_SCORES = ("mae", "relative_mae", "mae_hour", "mae_day", "rmse", "bias", "r2", "coverage")


def sensor_table(
    spec: Select, scope: Scope, sensors: pd.DataFrame, kept: set[str], virtual: VirtualSensors
) -> pd.DataFrame:
    """A row per sensor, the kept first and then the retired from the worst."""
    table = scope.stations.loc[sensors.index].filter(["name", "latitude", "longitude"])
    if spec.by:
        table.insert(0, "group", sensors["area"])
    table["role"] = np.where(table.index.isin(kept), "kept", "retired")
    table = table.join(virtual.scores.rename(columns={"readings": "test_readings"}))
    if scope.kind.circular:
        grades = [table["judged_mae"] <= most for most in _DEGREES.values()]
    else:
        relative = table["judged_mae"] / table["mean"]
        grades = [(relative <= most) & (table["r2"] >= least) for most, least in _GRADES.values()]
    table["verdict"] = np.select(grades, list(_GRADES), "poor")
    if spec.max_error:
        table["bound"] = bounds_of(spec.max_error, table["mean"]).where(table["mae"].notna())
        table["verdict"] = np.where(
            table["judged_mae"] <= table["bound"], "within the bound", BREAKS
        )
    table["verdict"] = (
        table["verdict"]
        .where(table["mae"].notna(), CANNOT_JUDGE)
        .mask(table["role"] == "kept", "kept")
    )
    table["note"] = [_note(sensor, scope.grid) for sensor in sensors.itertuples()]
    table = table.join(sensors[["readings", "dead", "spike", "silent", "twin"]])
    return table.sort_values(["role", _ranked_by(spec)], ascending=[True, False], kind="stable")


def _ranked_by(spec: Select) -> str:
    relative = spec.max_error.endswith("%") if spec.max_error else spec.objective == "relative"
    return "relative_mae" if relative else "mae"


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


def summary_of(spec: Select, scope: Scope, table: pd.DataFrame) -> dict[str, Any]:
    """Overall figures are means over the retired sensors that could be judged."""
    judged, grid = table[table["mae"].notna()], scope.grid
    validation, test = clock.iso(grid.instants[shared_cuts(len(grid))], grid.zone)

    def ids(mask: pd.Series) -> list[str]:
        return sorted(table.index[mask])

    return scope.summary() | {
        "kept": ids(table["role"] == "kept"),
        "retired": ids(table["role"] == "retired"),
        "objective": spec.objective,
        "selector": spec.selector,
        "models": judged["model"].value_counts().to_dict(),
        "validation_from": validation,
        "test_from": test,
        **judged[[*_SCORES, "profile_mae"]].astype(float).mean().to_dict(),
        "mae_over_network_peak": judged["mae"].mean() / peak
        if (peak := judged["peak"].max()) > 0
        else np.nan,
        "worst": judged.index[0] if len(judged) else None,
        "verdicts": table["verdict"].value_counts().to_dict(),
        "cannot_judge": ids(table["verdict"] == CANNOT_JUDGE),
        "breaks_bound": ids(table["verdict"] == BREAKS),
        "silent": ids(table["silent"]),
        "copies": ids(table["twin"] != ""),
        "masked": table.loc[table["dead"] + table["spike"] > 0, ["dead", "spike"]].to_dict("index"),
    }


def finding(spec: Select, summary: dict[str, Any], table: pd.DataFrame) -> list[str]:
    unit, kept = summary["unit"], summary["kept"]

    def error(scores: Any) -> str:
        share = "" if np.isnan(scores["relative_mae"]) else f" ({scores['relative_mae']:.1%})"
        return with_unit(scores["mae"], unit) + share

    goal = f"the least {spec.objective} error"
    if spec.max_error:
        bound = (
            spec.max_error
            if spec.max_error.endswith("%")
            else with_unit(float(spec.max_error), unit)
        )
        goal = f"an MAE of at most {bound} at each" + f" over {spec.average}" * bool(spec.average)
    within = f" within each {spec.by}" if spec.by else ""
    lead = (
        f"Keeping {len(kept):,} of {len(table):,} {summary['variable']} sensors, chosen{within} "
        f"by {spec.selector} for {goal}"
    )
    if summary["worst"] is None:
        lines = [f"{lead}, retires only sensors that cannot be judged."]
    else:
        lines = [
            f"{lead}, leaves the retired ones a mean absolute error of {error(summary)} on the "
            f"test period; the worst is {summary['worst']}, at "
            f"{error(table.loc[summary['worst']])}.",
            f"With no sensors at all it would be {with_unit(summary['profile_mae'], unit)}. The "
            f"90% intervals held {summary['coverage']:.0%} of the test readings.",
        ]
    retired = ", ".join(
        f"{count:,} {verdict}"
        for verdict, count in summary["verdicts"].items()
        if verdict != "kept"
    )
    lists = {
        "Keep": kept,
        "Breaks the bound on the test period": summary["breaks_bound"],
        "Cannot judge": summary["cannot_judge"],
        "Silent at the end of the record": summary["silent"],
        "Check these, which may be copies of each other": summary["copies"],
        "Dead runs or spikes were masked at": list(summary["masked"]),
    }
    named = [f"{label}: {listing(ids, 12)}." for label, ids in lists.items() if ids]
    return [*lines, named[0], f"Retired: {retired}.", *named[1:]]


def scores_table(
    summary: dict[str, Any], table: pd.DataFrame, validation: pd.DataFrame
) -> pd.DataFrame:
    """In the schema that all runs share. The plan's own method is `virtual`."""
    judged = table[table["mae"].notna()]
    sets = [
        (CHOSEN, "test", judged[list(_SCORES)]),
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
    return with_overall(rows.assign(variable=summary["variable"]))
