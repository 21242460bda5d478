"""The report of `select`: a document for whoever decides, and then the evidence for it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd
import plotly.graph_objects as go

from vsray.errors import listing
from vsray.network import Array
from vsray.report import plots
from vsray.report.page import Page, Section, Table, about_summary, percent, whole
from vsray.report.plan_map import plan_map
from vsray.report.words import amount, with_unit

_FIRST_RISKS = 5
_BREAKDOWNS = {
    "season": "Season",
    "hour": "Hour of the day",
    "day": "Kind of day",
    "month since training": "Month since training",
}


@dataclass(frozen=True)
class Contents:
    summary: dict[str, Any]
    spec: dict[str, Any]
    plan: pd.DataFrame
    sensors: pd.DataFrame
    curve: pd.DataFrame
    sizes: pd.DataFrame
    breakdown: pd.DataFrame
    shown: str
    """The variable of the excerpts."""
    excerpts: dict[str, pd.DataFrame]
    stations: list[str]
    matrices: Mapping[str, Array]


def render(lines: list[str], risks: list[str], contents: Contents) -> str:
    summary, spec, plan, sensors = contents.summary, contents.spec, contents.plan, contents.sensors
    unit, several = summary["unit"], len(summary["variables"]) > 1
    sensors = sensors if several else sensors.assign(variable="")
    figures = {"Kept": f"{len(summary['kept']):,} of {len(plan):,}"}
    if pd.notna(summary["cost"]):
        figures |= {"Cost": amount(summary["cost"]), "Saving": amount(summary["saving"])}
    if summary["worst"] is not None:
        errors = {"Mean absolute error": "mae", "With no sensors": "profile_mae"}
        figures |= (
            {"Mean relative error": percent(summary["relative_mae"])}
            if several
            else {k: with_unit(summary[v], unit) for k, v in errors.items()}
        )
        figures["Inside the 90% intervals"] = percent(summary["coverage"])
    errors_shown, unit_shown = (
        contents.sensors.loc[contents.sensors["variable"] == contents.shown, "mae"],
        summary["variables"][contents.shown]["unit"],
    )
    sections = [
        Section(
            "Kept and retired",
            "The slider shows the plans of other sizes. Their errors are from a quick linear "
            f"model, and their colours from that error alone. {plots.unplaced(plan)}",
            plan_map(plan, contents.sizes, summary),
        ),
        *[Section("Further risks and remarks", " ".join(risks[_FIRST_RISKS:]))]
        * (len(risks) > _FIRST_RISKS),
        _stations(plan, several),
        _failures(plan),
        *_fitness(sensors, summary),
        _breakdown(contents.breakdown, summary),
        Section(
            "Error against the number kept",
            "Each line is a selector with a quick linear model, scored on real readings of the "
            "test period. The star is this plan with its full model, which also uses the recent "
            "past and the clock.",
            [_curve(contents.curve, summary)],
        ),
        Section(
            "Measured against virtual",
            f"The end of each {contents.shown} sensor's test period, with the 90% interval. No "
            "model was fitted on these readings.",
            [
                plots.excerpt(label, rows, errors_shown, unit_shown)
                for label, rows in contents.excerpts.items()
            ],
        ),
        _sensors(sensors, spec, unit),
        _masked(sensors),
        plots.matrices_section(
            contents.stations,
            contents.matrices,
            "the training period" + f", for {next(iter(summary['variables']))}" * several,
            len(plan),
        ),
        _method(summary, spec),
    ]
    return Page(
        f"Sensor plan for {spec['dataset']}",
        lines,
        about_summary(summary),
        figures,
        sections,
        risks[:_FIRST_RISKS],
    ).html()


def _stations(plan: pd.DataFrame, several: bool) -> Section:
    columns: dict[str, Any] = {
        "station": "Station",
        "name": "Name",
        "decision": "Decision",
        "verdict": "Verdict",
    }
    columns |= {"limiting": "Its worst instrument"} if several else {}
    columns |= {
        "relative_mae": ("Error, of its mean", percent),
        "cost": ("Cost", amount),
        "chosen_share": ("Chosen in resamples", "{:.0%}".format),
    }
    columns |= {
        "repair": "Repair",
        "repair_gain": ("Error saved by repair", percent),
        "other_instruments": "Other instruments",
    }
    text = (
        "Resamples choose again from training weeks that are drawn at random. A station that is "
        "seldom chosen has rivals about as good, and can give way to other concerns."
        if plan["chosen_share"].count()
        else "The choice was not repeated on resampled weeks: that needs two weeks of training "
        "readings and, in a large network, --resamples."
    )
    repair = plan["worth_repairing"].map({True: "worth it", False: "not worth it"}).astype("str")
    return Section(
        "The plan, station by station",
        f"{text} This table is also plan.csv.",
        table=Table.of(plan.assign(repair=repair).reset_index(), columns),
    )


def _failures(plan: pd.DataFrame) -> Section:
    rows = plan.dropna(subset="failure_mean_rise").sort_values("failure_mean_rise", ascending=False)
    rows = rows.assign(
        hurts=[listing(each.split(", ")) for each in rows["failure_hurts"].fillna("")]
    )
    columns: dict[str, Any] = {
        "station": "If this fails",
        "name": "Name",
        "failure_mean_rise": ("Mean rise in error", percent),
    }
    columns |= {"failure_worst_rise": ("Worst rise", percent), "hurts": "It hurts, by 5% or more"}
    return Section(
        "When a kept station fails",
        "Each was silenced in turn on the test period. The others then stand in, and the "
        "intervals widen.",
        table=Table.of(rows.reset_index(), columns),
    )


def _fitness(sensors: pd.DataFrame, summary: dict[str, Any]) -> list[Section]:
    rows, texts = sensors.dropna(subset="fitness"), []
    if "geh_share" in rows:
        texts.append(
            "Traffic: the usual test is a GEH under 5 in 85% of hourly flows, here of the test "
            "period."
        )
    for name, limits in summary["limits"].items():
        said = " and ".join(
            f"{value:g} for one {key}" for key, value in limits.items() if value > 0
        )
        texts.append(f"The limits for {name} are {said}.")
    if summary["limits"]:
        texts.append(
            "Unless the study set others, they are those of Directive 2008/50/EC, in µg/m³. Each "
            "quarter of the record was estimated by models that had not seen it. A station "
            "without an hour above the limit is untested."
        )
    counts = {
        "exceedances": "Hours above",
        "caught": "Caught",
        "missed": "Missed",
        "invented": "Invented",
    }
    counts |= {f"upper_{key}": f"Upper bound: {key}" for key in ("caught", "missed", "invented")}
    columns: dict[str, Any] = {
        "station": "Station",
        "variable": "Variable",
        "fitness": "Fitness",
        "geh_share": ("GEH under 5", percent),
    }
    columns |= {
        "annual_mean": "Annual mean",
        "annual_estimate": "Estimated",
        **{key: (title, whole) for key, title in counts.items()},
    }
    return [
        Section(
            "Fit for the purpose?", " ".join(texts), table=Table.of(rows.reset_index(), columns)
        )
    ] * (not rows.empty)


def _breakdown(rows: pd.DataFrame, summary: dict[str, Any]) -> Section:
    several, charts = len(summary["variables"]) > 1, []
    axis = (
        "MAE, % of the level"
        if several
        else "MAE" + f" ({summary['unit']})" * bool(summary["unit"])
    )
    for by, title in _BREAKDOWNS.items():
        charts.append(
            plot := plots.canvas(
                260,
                x=title,
                y=axis,
                xaxis={
                    "type": "category",
                    "categoryorder": "category ascending" if by != "season" else "trace",
                },
                showlegend=several,
            )
        )
        for name, own in rows[rows["by"] == by].groupby("variable"):
            own = own.sort_values(
                "value", key=lambda values: values.str[:3].map("DecMarJunSep".find), kind="stable"
            )
            plot.add_bar(
                x=own["value"],
                y=100 * own["relative_mae"] if several else own["mae"],
                name=plots.text(name),
            )
    holidays = (
        "No public holidays are known: name a region with --holidays."
        if summary["holidays"] == "none"
        else f"The public holidays are those of {summary['holidays']}."
    )
    text = (
        "The first three are over blocked folds of the whole record, in a large network for a "
        "sample of its sensors. The last is of models that saw only the training period, so the "
        f"seasons are in it too. {holidays}"
    )
    return Section("When the error is larger", text, charts, columns=2)


def _curve(curve: pd.DataFrame, summary: dict[str, Any]) -> go.Figure:
    relative = summary["objective"] == "relative" or len(summary["variables"]) > 1
    column, scale = ("relative_mae", 100) if relative else ("mae", 1)
    unit = "% of each sensor's mean" if relative else summary["unit"]
    plot = plots.canvas(
        420,
        x="Sensors kept",
        y="MAE of the retired sensors" + f" ({unit})" * bool(unit),
        yaxis={"rangemode": "tozero"},
    )
    for name, rows in curve[curve["kept"] > 0].groupby("selector", sort=False):
        width = 3.5 if name == summary["selector"] else 1.3
        plot.add_scatter(
            x=rows["kept"],
            y=rows[column] * scale,
            name=plots.text(name),
            mode="lines+markers",
            line={"width": width},
            marker={"size": 5},
        )
    blind = [curve.loc[curve["kept"] == 0, column].mean() * scale] * 2
    plot.add_scatter(
        x=[0, curve["kept"].max()],
        y=blind,
        name="none: each one's weekly profile",
        mode="lines",
        line={"color": "#1f2933", "dash": "dash", "width": 1},
    )
    star = {"symbol": "star", "size": 16, "color": "#1f2933"}
    return plot.add_scatter(
        x=[len(summary["kept"])],
        y=[summary[column] * scale],
        name="this plan",
        mode="markers",
        marker=star,
    )


def _sensors(sensors: pd.DataFrame, spec: dict[str, Any], unit: str) -> Section:
    if spec["max_error"]:
        rule = (
            "The plan was chosen to hold the bound on the validation period; the verdict is on "
            "the test period."
        )
    elif unit == "°":
        rule = "Replaceable means an MAE of at most 22.5°, and rough at most 45°."
    else:
        rule = (
            "Replaceable means an MAE of at most 15% of the sensor's mean with R² of 0.7 or "
            "more; rough, 30% and 0.4."
        )
    average = f" Verdicts are on means over {spec['average']}." if spec["average"] else ""
    columns: dict[str, Any] = {
        "station": "Station",
        "name": "Name",
        "variable": "Variable",
        "group": spec["by"],
        "verdict": "Verdict",
        "mean": "Mean",
        "mae": "MAE per step",
        "relative_mae": ("Of its mean", percent),
        "mae_hour": "MAE per hour",
        "mae_day": "MAE per day",
        "bound": "Bound",
        "profile_mae": "With no sensors",
        "r2": ("R²", "{:.2f}".format),
        "coverage": ("In interval", percent),
        "predictors": "Main predictors",
        "note": "Note",
    }
    units = f", in {unit}" if unit else ""
    return Section(
        "Every sensor",
        f"Errors on the test period{units}. {rule}{average}",
        table=Table.of(sensors.reset_index(), columns),
    )


def _masked(sensors: pd.DataFrame) -> Section:
    faulty = sensors[sensors["dead"] + sensors["spike"] > 0].sort_values(
        ["dead", "spike"], ascending=False
    )
    text = (
        "Nothing predicts a fault, so a selector would keep faulty sensors. These readings took "
        "no part."
    )
    columns: dict[str, Any] = {
        "station": "Station",
        "name": "Name",
        "variable": "Variable",
        "dead": ("In dead runs", whole),
        "spike": ("Spikes", whole),
    }
    return Section(
        "Masked readings",
        text if len(faulty) else "No dead run or wild spike was found.",
        table=Table.of(faulty.reset_index(), columns),
    )


def _method(summary: dict[str, Any], spec: dict[str, Any]) -> Section:
    validation, test = (
        summary[key][:16].replace("T", " ") for key in ("validation_from", "test_from")
    )
    models = ", ".join(f"{name} for {count:,}" for name, count in summary["models"].items())
    peak = summary["mae_over_network_peak"]
    papers = (
        ""
        if pd.isna(peak)
        else (
            f" For comparison with the information-density paper, the MAE is {peak:.2%} of the "
            "highest test reading at any retired sensor, a measure that flatters quiet sites."
        )
    )
    return Section(
        "How this was measured",
        f"The sensors were chosen on the readings before {validation}. The models "
        f"({models or 'none'}) were chosen, and their intervals calibrated, on those from then "
        f"until {test}. Every error here is on the readings after that. A sensor that joined late "
        "or left early is cut at the same shares of its own record. For new readings, the "
        f"models were then refitted on everything. The seed was {spec['seed']}.{papers}",
    )
