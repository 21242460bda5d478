"""Plots that several reports use."""

import html
from collections.abc import Iterable
from typing import Any

import pandas as pd
import plotly.graph_objects as go

from vsray.report.naming import Names
from vsray.report.words import with_unit

# Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE = "#0072b2"
GREEN = "#009e73"
ORANGE = "#e69f00"
RED = "#d55e00"
SKY = "#56b4e9"
GREY = "#9aa5b1"
INK = "#1f2933"
PALETTE = (BLUE, ORANGE, GREEN, "#cc79a7", SKY, RED, GREY, "#8c6d31")


def text(value: object) -> str:
    """Plotly reads some HTML in its labels, and a user's text must stay text."""
    return html.escape(str(value), quote=False)


def texts(values: Iterable[object]) -> list[str]:
    return list(map(text, values))


def canvas(height: int, title: str = "", x: str = "", y: str = "", **layout: Any) -> go.Figure:
    axis = {"gridcolor": "#eef1f4", "zeroline": False, "automargin": True}
    return go.Figure(
        layout={
            "template": {},
            "height": height,
            "colorway": PALETTE,
            "font": {"family": "system-ui, sans-serif", "size": 12},
            "margin": {"l": 10, "r": 10, "t": 36, "b": 10},
            "title": {"text": text(title), "x": 0.01, "font": {"size": 14}},
            "xaxis": axis | {"title": {"text": text(x)}},
            "yaxis": axis | {"title": {"text": text(y)}},
        }
    ).update_layout(**layout)


def excerpt(
    label: str, rows: pd.DataFrame, errors: pd.Series, unit: str, names: Names
) -> go.Figure:
    station = rows["station"].iloc[0]
    time = rows["time"].dt.tz_localize(None)
    plot = canvas(
        250, f"{label}: {names(station)}, average error {with_unit(errors[station], unit)}", y=unit
    )
    edge = {"x": time, "mode": "lines", "line": {"width": 0}, "hoverinfo": "skip"}
    if unit != "°":  # a band cannot be drawn across north
        plot.add_scatter(y=rows["upper"], showlegend=False, **edge)
        band = {"fill": "tonexty", "fillcolor": "rgba(0,114,178,0.18)"}
        plot.add_scatter(y=rows["lower"], name="90% interval", **band, **edge)
    curve = {"x": time, "mode": "lines"}
    dark_line = {"color": INK, "width": 1}
    plot.add_scatter(y=rows["measured"], name="measured", line=dark_line, **curve)
    plot.add_scatter(y=rows["value"], name="virtual", line={"color": BLUE, "width": 1.5}, **curve)
    return plot
