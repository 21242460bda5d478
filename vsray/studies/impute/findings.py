"""From an imputation's results to its tables and its finding."""

from typing import Any

import numpy as np
import pandas as pd

from vsray.data import closures
from vsray.data.blocks import DistributedPanel
from vsray.errors import listing
from vsray.evaluation.outages import FEWEST_READINGS
from vsray.modelling.filling import FALLBACK
from vsray.network.clock import format_duration, stamps
from vsray.network.readings import Reason
from vsray.report import imputation as page
from vsray.report.words import with_unit
from vsray.results.findings import Findings
from vsray.results.geojson import geojson
from vsray.results.scores import CHOSEN
from vsray.specs import Impute
from vsray.studies.impute.workers import GAP_CLASSES, Tested

_SUMS = ["readings", "absolute", "squared", "inside", "width"]
_RAIN_SUMS = ["true_total", "filled_total", "wet", "wet_inside"]
_METRICS = ["mae", "rmse", "coverage", "width"]
_REPLACED = (Reason.DEAD, Reason.SPIKE)


def findings(
    spec: Impute, network: DistributedPanel, fills: list[pd.DataFrame], tests: list[Tested]
) -> Findings:
    scope, grid = network.scope, network.scope.grid
    cells = pd.concat(fills, ignore_index=True)
    cells.insert(0, "time", stamps(grid.instants[cells.pop("row")], grid.zone))
    nothing = pd.DataFrame({"method": [], "station": []}, dtype="str").assign(
        **dict.fromkeys(["gap", "longest", *_SUMS, *_RAIN_SUMS], 0)
    )
    tally = pd.concat([nothing, *(test.tally for test in tests)])
    methods, by_station = _scores(tally, ["method"]), _scores(tally, ["method", "station"])
    filled = cells[cells["value"].notna()]

    by_gap = _scores(tally, ["method", "gap"]).sort_values("gap", kind="stable")
    real = np.bincount(
        np.digitize(filled["gap_steps"], GAP_CLASSES) - 1, minlength=len(GAP_CLASSES)
    )
    by_gap["filled"] = real[by_gap["gap"]]
    by_gap["gap"] = np.array(_gap_labels(grid.step))[by_gap["gap"]]

    sensors = scope.stations.filter(["name", "latitude", "longitude"]).join(
        network.station_stats["readings"].rename("measured"), how="inner"
    )
    sensors["filled"] = filled["station"].value_counts().reindex(sensors.index, fill_value=0)
    sensors["open"] = len(grid) - sensors["measured"] - sensors["filled"]
    sensors["method"] = filled.groupby("station")["method"].last()
    sensors = sensors.join(
        by_station[by_station["method"] == CHOSEN].set_index("station").drop(columns="method")
    )

    overall = methods.set_index("method").reindex([CHOSEN]).iloc[0]
    summary = scope.summary() | overall[_METRICS].to_dict()
    summary |= {name: int(sensors[name].sum()) for name in ("measured", "filled", "open")}
    summary |= {
        "stations": len(sensors),
        "hidden": int(tally.loc[tally["method"] == CHOSEN, "readings"].sum()),
        "chosen": filled["method"].value_counts().to_dict(),
        "methods": methods.set_index("method")[_METRICS].to_dict("index"),
        "beyond_the_test": int((filled["gap_steps"] > tally["longest"].max()).sum()),
        "at_unseen_hours": int((filled["unseen_hour"] & (filled["method"] != FALLBACK)).sum()),
        "replaced": {
            each.label: int(network.station_stats[each.label].sum()) for each in _REPLACED
        },
        "ambiguous": closures.listed(network.station_stats["ambiguous"].to_dict(), grid.zone),
        "too_few_readings": sorted(sensors.index[sensors["measured"] < FEWEST_READINGS]),
        "not_in_the_period": sorted(scope.stations.index.difference(sensors.index)),
        "without_readings": sorted(
            set(scope.dataset.listed["station"]) - set(scope.dataset.channels[scope.variable])
        ),
    }
    lines = _finding(spec, summary)
    if (finest := min(scope.dataset.cadences(scope.variable), default=grid.step)) < grid.step:
        finer = format_duration(finest)
        lines += [f"Some readings come every {finer}: --step {finer} keeps them."] * (not spec.step)
    rain = tally.loc[tally["method"] == CHOSEN, _RAIN_SUMS].sum()
    if scope.kind.accumulates and rain["wet"]:
        lines.append(
            f"Of the {rain['wet']:,.0f} hidden readings above zero, the intervals held "
            f"{rain['wet_inside'] / rain['wet']:.0%}. The filled total was "
            f"{rain['filled_total'] / rain['true_total']:.0%} of the true one."
        )
    excerpts = [test.excerpt for test in tests[-3:]]
    report = page.render(lines, summary, spec.model_dump(), methods, by_gap, sensors, excerpts)
    scores = pd.concat([methods, by_station]).melt(["method", "station"], _METRICS, "metric")
    tables = {
        "filled": cells,
        "sensors": sensors.reset_index(),
        "methods": by_station.assign(variable=scope.variable),
        "gaps": by_gap,
        "scores": scores.assign(variable=scope.variable, period="test"),
    }
    return Findings(lines, summary, report, tables, geojson(sensors))


def _scores(tally: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    sums = tally.groupby(keys, sort=False)[_SUMS].sum()
    means = sums.div(sums["readings"], axis=0)
    columns = {
        "readings": sums["readings"],
        "mae": means["absolute"],
        "rmse": means["squared"] ** 0.5,
    }
    return pd.DataFrame(
        columns | {"coverage": means["inside"], "width": means["width"]}
    ).reset_index()


def _gap_labels(step: int) -> list[str]:
    first, *middle, last = (format_duration(steps * step) for steps in GAP_CLASSES)
    return [first, *(f"from {each}" for each in (*middle, last))]


def _finding(spec: Impute, summary: dict[str, Any]) -> list[str]:
    unit, methods = summary["unit"], summary["methods"]
    share = summary["filled"] / (summary["measured"] + summary["filled"] + summary["open"])
    lead = (
        f"Filled {summary['filled']:,} values of {summary['variable']} at {summary['stations']:,} "
        f"stations, {share:.1%} of the record" + ", from earlier readings alone" * spec.causal
    )
    if not summary["hidden"]:
        lines = [f"{lead}. The record is too short to test, so their error is unknown."]
    else:
        how = "in outages like the real ones" if spec.outages == "like-real" else "at random"
        rivals = [
            f"{name} {with_unit(own['mae'], unit)}"
            for name, own in methods.items()
            if name != CHOSEN
        ]
        lines = [
            f"{lead}. On {summary['hidden']:,} readings hidden {how}, the mean absolute error is "
            f"{with_unit(summary['mae'], unit)}.",
            f"The 90% intervals held {summary['coverage']:.0%} of those. By method: "
            f"{listing(rivals, 16)}.",
        ]
    used = listing(f"{name} for {count:,}" for name, count in summary["chosen"].items())
    why_open = (
        f"are in gaps longer than {spec.max_gap}" if spec.max_gap else "come before any reading"
    )
    replaced = listing(f"{name} {count:,}" for name, count in summary["replaced"].items() if count)
    few, empty = summary["too_few_readings"], summary["without_readings"]
    remarks = {
        f"The result has a step of {summary['step']}, from {summary['first']} to "
        f"{summary['last']}.": True,
        f"Filled by {used}.": used,
        f"Readings that the checks found invalid count as gaps: {replaced}.": replaced,
        closures.remark(summary["ambiguous"], "count as gaps"): summary["ambiguous"],
        f"{summary['open']:,} cells {why_open}, and are left empty.": summary["open"],
        f"{summary['beyond_the_test']:,} filled values lie in gaps longer than any that was "
        "tested, and may be further off.": summary["beyond_the_test"],
        f"{summary['at_unseen_hours']:,} filled values are at hours of the day that their station "
        "never measures. Nothing could test them, and they may be far off.": summary[
            "at_unseen_hours"
        ],
        f"Until a station has {FEWEST_READINGS} readings to learn from, it follows the network's "
        f"median ({FALLBACK}), untested and with wide intervals"
        + f": {listing(few, 12)}" * bool(few)
        + ".": FALLBACK in summary["chosen"],
        "Left out, having no row in this period: "
        f"{listing(summary['not_in_the_period'], 12)}.": summary["not_in_the_period"],
        f"Listed, but left out for never having measured {summary['variable']}: "
        f"{listing(empty, 12)}. `vsray estimate` serves such places.": empty,
    }
    return lines + [remark for remark, holds in remarks.items() if holds]
