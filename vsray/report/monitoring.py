"""The report of `monitor`."""

from typing import Any

import pandas as pd
import plotly.graph_objects as go

from vsray.report import plots
from vsray.report.page import Page, Section, Table, percent, whole
from vsray.report.plots import BLUE, GREY, RED
from vsray.report.words import drift

_MOST_PLOTS = 24


def render(
    lines: list[str],
    data: dict[str, Any],
    sensors: pd.DataFrame,
    measured: pd.DataFrame,
    series: dict[str, tuple[pd.DataFrame, pd.Series]],
) -> str:
    """`series` has, by variable, the stations' daily departures and the network's."""
    alerts, sections = data["alerts"], []
    for name, (days, level) in series.items():
        if len(level):
            own = [each for each in alerts if each["variable"] == name]
            unit = sensors.loc[sensors["variable"] == name, "drift_unit"].iloc[0]
            stations = sorted(
                days.dropna(axis=1, how="all"),
                key=lambda s: all(each["station"] != s for each in own),
            )
            charts = [
                _departures(
                    "The whole network, from its usual level",
                    level,
                    unit,
                    [a for a in own if not a["station"]],
                )
            ]
            charts += [
                _departures(s, days[s], unit, [a for a in own if a["station"] == s])
                for s in stations[:_MOST_PLOTS]
            ]
            text = (
                "How far each station lay from what the others imply, by day and over ten days. "
                "An alert is shaded from its start."
            )
            sections.append(Section(name, text, charts, columns=3))
    shown = sensors.assign(
        drift=[
            None if pd.isna(row.smallest_drift) else drift(row.smallest_drift, row.drift_unit)
            for row in sensors.itertuples()
        ]
    )
    who = {"station": "Station", "variable": "Variable"}
    sections += [
        Section(
            "Kept sensors",
            "A sudden drift of the size shown is named within two weeks about half of the time.",
            table=Table.of(
                shown, {**who, "reporting": ("Reporting", percent), "drift": "Smallest drift"}
            ),
        ),
        Section(
            "Where to measure next",
            table=Table.of(pd.DataFrame(data["measure_next"]), {**who, "why": "Why"}),
        ),
        Section(
            "Spot measurements",
            "Readings at retired sites, against their virtual sensors."
            if len(measured)
            else "The input has no reading of a retired site.",
            table=Table.of(
                measured,
                {
                    **who,
                    "verdict": "Verdict",
                    "readings": ("Readings", whole),
                    "mae": "MAE",
                    "planned_mae": "Planned",
                    "bias": "Bias",
                    "coverage": ("In interval", percent),
                },
            ),
        ),
    ]
    return Page(
        f"Monitoring {data['run']}", lines, f"{data['first']} to {data['last']}", sections=sections
    ).html()


def _departures(title: str, days: pd.Series, unit: str, alerts: list[dict[str, Any]]) -> go.Figure:
    days = days * 100 if unit == "share" else days
    plot = plots.canvas(220, title, y="%" if unit == "share" else unit, showlegend=False)
    plot.add_scatter(
        x=days.index, y=days, mode="markers", marker={"color": GREY, "size": 3}, name="day"
    )
    plot.add_scatter(
        x=days.index,
        y=days.rolling(10, 7).mean(),
        mode="lines",
        line={"color": BLUE},
        name="ten days",
    )
    for alert in alerts:
        plot.add_vrect(
            alert["since"],
            alert["ended"] or days.index[-1],
            fillcolor=RED,
            opacity=0.12,
            line_width=0,
        )
    return plot
