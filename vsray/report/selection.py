"""The report of `select`."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
import plotly.graph_objects as go

from vsray.network import Array
from vsray.network.stations import POSITION
from vsray.report import plots
from vsray.report.page import Page, Section, Table, about, percent, whole
from vsray.report.plots import BLUE, GREEN, GREY, ORANGE, RED
from vsray.report.words import with_unit

_VERDICTS = {
    "replaceable": GREEN,
    "within the bound": GREEN,
    "rough": ORANGE,
    "poor": RED,
    "breaks the bound": RED,
    "cannot judge": GREY,
    "kept": BLUE,
}


def render(
    lines: list[str],
    summary: dict[str, Any],
    spec: dict[str, Any],
    sensors: pd.DataFrame,
    curve: pd.DataFrame,
    excerpts: dict[str, pd.DataFrame],
    stations: list[str],
    matrices: Mapping[str, Array],
) -> str:
    unit = summary["unit"]
    figures = {"Kept": f"{len(summary['kept']):,} of {len(sensors):,}"}
    if summary["worst"] is not None:
        figures |= {
            "Mean absolute error": with_unit(summary["mae"], unit),
            "With no sensors": with_unit(summary["profile_mae"], unit),
            "Inside the 90% intervals": percent(summary["coverage"]),
        }
    sections = [
        Section("Kept and retired", plots.unplaced(sensors), _map(sensors, unit)),
        Section(
            "Error against the number kept",
            "Each line is a selector with a quick linear model, scored on real readings of the "
            "test period. The star is this plan with its full model, which also uses the recent "
            "past and the clock.",
            [_curve(curve, summary)],
        ),
        Section(
            "Measured against virtual",
            "The end of each sensor's test period, with the 90% interval. No model was fitted on "
            "these readings.",
            [plots.excerpt(label, rows, sensors["mae"], unit) for label, rows in excerpts.items()],
        ),
        _sensors(sensors, spec, unit),
        _masked(sensors),
        plots.matrices_section(stations, matrices, "the training period", len(sensors)),
        _method(summary, spec),
    ]
    return Page(
        f"Sensor selection in {spec['dataset']}", lines, about(summary), figures, sections
    ).html()


def _map(sensors: pd.DataFrame, unit: str) -> list[go.Figure]:
    placed = sensors.dropna(subset=POSITION)
    if placed.empty:
        return []
    plot, size = plots.empty_map(placed), 10 if len(placed) < 300 else 4
    for verdict, colour in _VERDICTS.items():
        own, kept = placed[placed["verdict"] == verdict], verdict == "kept"
        if len(own):
            details = [
                verdict if pd.isna(mae) else f"MAE {with_unit(mae, unit)}" for mae in own["mae"]
            ]
            marker = {
                "color": colour,
                "size": size * (1.6 if kept else 1),
                "symbol": "diamond" if kept else "circle",
            }
            labels = {
                "mode": "markers+text",
                "text": plots.texts(own.index),
                "textposition": "top center",
            }
            name = f"{verdict if kept else f'retired: {verdict}'} ({len(own):,})"
            plot.add_trace(
                plots.points(
                    own,
                    details,
                    marker=marker,
                    name=name,
                    **labels if kept and len(own) <= 12 else {},
                )
            )
    return [plot]


def _curve(curve: pd.DataFrame, summary: dict[str, Any]) -> go.Figure:
    relative = summary["objective"] == "relative"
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
        "or left early is cut at the same shares of its own record. For `vsray predict` the "
        f"models were then refitted on everything. The seed was {spec['seed']}.{papers}",
    )
