"""From the retrained models to the new plan, its tables and its finding."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pandas as pd

from vsray.errors import listing
from vsray.network import clock
from vsray.network.panel import Channel, Panel
from vsray.network.variables import variable
from vsray.plans.readings import LEARNED, PlanReadings
from vsray.plans.refit.criteria import Criteria
from vsray.plans.refit.retraining import FEWEST_READINGS, TRAINING_SHARE, Retrained
from vsray.report.page import Page, Section, Table, about_summary, whole
from vsray.report.words import with_unit
from vsray.results.evidence import with_overall
from vsray.results.findings import Findings
from vsray.results.scores import CHOSEN
from vsray.specs import Refit

_CARRIED = ("variable", "unit", "step", "first", "zone", "kept", "retired")
_JUDGED = ["last_reading", "mae", "relative_mae", "r2", "coverage", "fitness", "verdict"]


def findings(
    spec: Refit,
    plan: PlanReadings,
    results: list[Retrained],
    inputs: Panel,
    counts: dict,
    criteria: Criteria,
) -> Findings:
    run = plan.run
    renewed = {channel for each in results for channel in each.part.targets}
    parts = [
        replace(part, superseded=(*part.superseded, *sorted(renewed & set(part.targets))))
        for part in plan.predictor.parts
    ]
    predictor = replace(
        plan.predictor,
        parts=(*(each for each in parts if each.targets), *(each.part for each in results)),
    )

    keys = list(Channel._fields)
    sensors = _sensors(plan.sensors, results)
    sensors["readings"] = [counts[each] for each in sensors.index]
    sensors = sensors.reset_index().sort_values(
        ["retrained", "last_measured"], ascending=[False, True], kind="stable"
    )
    done, waiting = sensors[sensors["retrained"]], sensors[~sensors["retrained"]]

    learned = [run.table(LEARNED)] if f"{LEARNED}.parquet" in run.manifest.files else []
    learned += [_long(each) for each in (inputs, *(r.learned for r in results))] * bool(results)
    summary: dict[str, Any] = {key: run.manifest.summary.get(key) for key in _CARRIED}
    summary["last"] = max(
        [
            run.manifest.summary["last"],
            *(time for each in results for time in each.scores["last_reading"]),
        ],
        key=pd.Timestamp,
    )
    summary |= {
        "refit_of": spec.run,
        "retrained": sorted(set(done["station"])),
        "not_retrained": waiting.groupby("station")["last_measured"].min().to_dict(),
        "verdicts": sensors["verdict"].value_counts().to_dict(),
        "criteria": asdict(criteria),
    }
    lines = [
        f"Retrained {len(done):,} of the {len(sensors):,} virtual sensors of {spec.run}, and kept "
        f"its {len(summary['kept']):,} stations."
    ]
    errors = done.groupby("variable")[["mae", "mae_before"]].mean()
    if len(errors) == 1:
        summary |= errors.iloc[0].to_dict()
    for name, (after, before) in errors.iterrows():
        unit = variable(name).unit or max(plan.predictor.units[name], default="")
        lines.append(
            f"On the last {1 - TRAINING_SHARE:.0%} of the new measurements of {name}, the mean "
            f"absolute error goes from {with_unit(before, unit)} to {with_unit(after, unit)}."
        )
    lines += [
        f"{verdict.capitalize()}, on the new measurements: {listing(rows['station'].unique(), 12)}."
        for verdict, rows in done.groupby("verdict")
    ]
    lines += [
        f"Not retrained, with under {FEWEST_READINGS} new readings, and last measured on {date}: "
        f"{listing(dict.fromkeys(rows['station']), 12)}."
        for date, rows in list(waiting.groupby("last_measured"))[:8]
    ]
    columns = {
        "station": "Station",
        "name": "Name",
        "variable": "Variable",
        "done": "Retrained",
        "last_measured": "Last measured",
    }
    table = Table.of(
        sensors.assign(done=sensors["retrained"].map({True: "yes", False: "no"})),
        {
            **columns,
            "readings": ("New readings", whole),
            "mae_before": "MAE before",
            "mae": "MAE now",
            "verdict": "Verdict",
            "fitness": "Fitness",
        },
    )
    text = (
        "A retrained sensor is scored on new measurements that took no part, and then fitted on "
        "them too. Any other has its earlier score and verdict."
    )
    report = Page(
        f"Refit of {spec.run}",
        lines,
        about_summary(summary),
        risks=plan.notes,
        sections=[Section("Virtual sensors", text, table=table)],
    ).html()
    scores = (
        sensors[[*keys, "mae"]]
        .rename(columns={"mae": "value"})
        .assign(method=CHOSEN, period="test", metric="mae")
    )
    stored = {"sensors": sensors, "scores": with_overall(scores)}
    if learned:
        stored[LEARNED] = pd.concat(learned).drop_duplicates(["time", *keys], keep="last")
    return Findings(lines + plan.notes, summary, report, stored, predictor=predictor)


def _sensors(earlier: pd.DataFrame, results: list[Retrained]) -> pd.DataFrame:
    """Return a row for each retired sensor. A retrained one keeps nothing of its earlier scores."""
    sensors = earlier.reindex(columns=_JUDGED).assign(retrained=False, mae_before=np.nan)
    if results:
        scores = pd.concat(each.scores for each in results).assign(retrained=True)
        sensors = pd.concat([sensors.drop(scores.index), scores]).sort_index()
    sensors = sensors.astype({"verdict": "str", "fitness": "str", "last_reading": "str"})
    sensors["last_measured"] = sensors["last_reading"].str[:10]
    return earlier.filter(["name", "latitude", "longitude"]).join(sensors)


def _long(panel: Panel) -> pd.DataFrame:
    row, column = np.nonzero(panel.mask)
    rows = pd.DataFrame(panel.channels).iloc[column]
    return rows.assign(
        time=clock.stamps(panel.grid.instants[row], panel.grid.zone),
        value=panel.values[row, column],
    )
