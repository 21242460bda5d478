"""The report of `impute`."""

from typing import Any

import pandas as pd
import plotly.graph_objects as go

from vsray.report import plots
from vsray.report.page import Page, Section, Table, about_summary, percent, whole
from vsray.report.words import with_unit
from vsray.results.scores import CHOSEN

_SCORES: dict[str, Any] = {
    "readings": ("Hidden readings", whole),
    "mae": "MAE",
    "rmse": "RMSE",
    "coverage": ("In interval", percent),
    "width": "Interval's width",
}


def render(
    lines: list[str],
    summary: dict[str, Any],
    spec: dict[str, Any],
    methods: pd.DataFrame,
    by_gap: pd.DataFrame,
    sensors: pd.DataFrame,
    excerpts: list[pd.DataFrame],
) -> str:
    unit = summary["unit"]
    units = f" Errors are in {unit}." if unit else ""
    figures = {"Filled": whole(summary["filled"]), "Left empty": whole(summary["open"])}
    sections = []
    if summary["hidden"]:
        figures |= {
            "Mean absolute error": with_unit(summary["mae"], unit),
            "Inside the 90% intervals": percent(summary["coverage"]),
        }
        ranking = methods.replace({"method": {CHOSEN: "as chosen"}}).sort_values("mae")
        sections += [
            Section(
                "By method",
                "Some readings were hidden to choose a method for each group of stations and to "
                "calibrate its intervals. These scores are on others, which took no part in "
                f"fitting or choosing.{units}",
                table=Table.of(ranking, {"method": "Method", **_SCORES}),
            ),
            Section(
                "By the length of the gap",
                "A hidden outage counts together with any real gap that it touches. The table is "
                "of the chosen methods.",
                [_by_gap(by_gap, unit)],
                Table.of(
                    by_gap[by_gap["method"] == CHOSEN],
                    {"gap": "Gap", "filled": ("Real values filled", whole), **_SCORES},
                ),
            ),
            Section(
                "Hidden and filled",
                "Outages of the test, beside the readings that were hidden in them.",
                [plots.excerpt("Station", rows, sensors["mae"], unit) for rows in excerpts],
            ),
        ]
    counts = {name: (name.capitalize(), whole) for name in ("measured", "filled", "open")}
    columns = {"station": "Station", "name": "Name", **counts, "method": "Method", **_SCORES}
    table = Table.of(sensors.sort_values("mae", ascending=False).reset_index(), columns)
    sections.append(Section("By station", units, table=table))
    return Page(
        f"Gaps filled in {spec['dataset']}", lines, about_summary(summary), figures, sections
    ).html()


def _by_gap(by_gap: pd.DataFrame, unit: str) -> go.Figure:
    plot = plots.canvas(
        380,
        x="Length of the gap",
        y=f"MAE ({unit})" if unit else "MAE",
        yaxis={"rangemode": "tozero"},
    )
    for name, rows in by_gap[by_gap["method"] != CHOSEN].groupby("method", sort=False):
        plot.add_scatter(x=rows["gap"], y=rows["mae"], name=plots.text(name), mode="lines+markers")
    return plot.update_xaxes(type="category")
