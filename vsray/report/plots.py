"""Plots that several reports use."""

import html
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import scipy

from vsray.network import Array, gaps
from vsray.network.stations import POSITION
from vsray.report.page import Section
from vsray.report.words import figure, with_unit

# Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE = "#0072b2"
GREEN = "#009e73"
ORANGE = "#e69f00"
RED = "#d55e00"
GREY = "#9aa5b1"
PALETTE = (BLUE, ORANGE, GREEN, "#cc79a7", "#56b4e9", RED, GREY, "#8c6d31")
_MATRIX_SIZE = 120
_MEASURES = {
    "mutual_information": ("Mutual information (nats)", "Viridis"),
    "phase": ("Phase (°)", "Viridis_r"),
    "correlation": ("Correlation", "Viridis"),
    "overlap": ("Steps in common", "Viridis"),
}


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


def empty_map(placed: pd.DataFrame) -> go.Figure:
    """Plain axes with true proportions: map tiles would need the network."""
    stretch = 1 / max(np.cos(np.radians(placed["latitude"].median())), 0.05)
    return canvas(
        520, x="Longitude (°)", y="Latitude (°)", yaxis={"scaleanchor": "x", "scaleratio": stretch}
    )


def points(placed: pd.DataFrame, details: Iterable[str], **trace: Any) -> go.Scatter:
    names = placed["name"].astype("str").fillna("") if "name" in placed else [""] * len(placed)
    hover = [
        f"{text(s)} {text(name)}<br>{text(more)}"
        for s, name, more in zip(placed.index, names, details, strict=True)
    ]
    east = placed["longitude"].to_numpy()
    north = placed["latitude"].to_numpy()
    return go.Scatter(
        x=east, y=north, hovertext=hover, hoverinfo="text", **{"mode": "markers"} | trace
    )


def coloured_map(placed: pd.DataFrame, column: str, title: str, **marker: Any) -> go.Figure:
    """Return a map of some places, coloured by one of their columns."""
    scale = {"colorscale": "Viridis", "showscale": True, "colorbar": {"thickness": 12}}
    marker = scale | {"color": placed[column].to_numpy()} | marker
    plot = empty_map(placed).update_layout(title_text=text(title), showlegend=False)
    return plot.add_trace(points(placed, map(figure, placed[column]), marker=marker))


def excerpt(label: str, rows: pd.DataFrame, errors: pd.Series, unit: str) -> go.Figure:
    station = rows["station"].iloc[0]
    time = rows["time"].dt.tz_localize(None)
    plot = canvas(250, f"{label}: {station}, MAE {with_unit(errors[station], unit)}", y=unit)
    edge = {"x": time, "mode": "lines", "line": {"width": 0}, "hoverinfo": "skip"}
    if unit != "°":  # a band cannot be drawn across north
        plot.add_scatter(y=rows["upper"], showlegend=False, **edge)
        band = {"fill": "tonexty", "fillcolor": "rgba(0,114,178,0.18)"}
        plot.add_scatter(y=rows["lower"], name="90% interval", **band, **edge)
    curve = {"x": time, "mode": "lines"}
    dark_line = {"color": "#1f2933", "width": 1}
    plot.add_scatter(y=rows["measured"], name="measured", line=dark_line, **curve)
    plot.add_scatter(y=rows["value"], name="virtual", line={"color": BLUE, "width": 1.5}, **curve)
    return plot


def unplaced(sensors: pd.DataFrame) -> str:
    missing = sensors[POSITION].isna().any(axis=1).sum()
    if missing == len(sensors):
        return "No sensor has a position. Add them with `vsray ingest DATASET --stations FILE`."
    return f"{missing:,} sensors have no position, and are not shown." if missing else ""


def matrices_section(
    stations: list[str], matrices: Mapping[str, Array], period: str, total: int
) -> Section:
    """The density matrices, with like sensors side by side; of a large network, a sample."""
    sample = np.arange(len(stations))
    if len(sample) > _MATRIX_SIZE:
        # A plan finds the density of only some of a large network's pairs.
        known = np.argsort(np.isnan(np.diag(matrices["mutual_information"])), kind="stable")
        sample = np.sort(known[:_MATRIX_SIZE])
    if len(sample) > 2:
        likeness = gaps.filled(matrices["anomaly_correlation"][np.ix_(sample, sample)])
        hierarchy = scipy.cluster.hierarchy  # loaded on first use, since few reports need it
        sample = sample[hierarchy.leaves_list(hierarchy.linkage(likeness, "average"))]
    labels = texts(stations[number] for number in sample)
    plots = []
    axis = {
        "type": "category",
        "showticklabels": len(sample) <= 60,
        "tickfont": {"size": 8},
        "showgrid": False,
    }
    for name, (title, colours) in _MEASURES.items():
        values = matrices[name][np.ix_(sample, sample)].copy()
        np.fill_diagonal(values, np.nan)
        plot = canvas(480, title, xaxis=axis, yaxis=axis | {"autorange": "reversed"})
        plot.add_heatmap(z=values, x=labels, y=labels, colorscale=colours, name="")
        plot.update_traces(colorbar={"thickness": 12})
        if name == "overlap":
            plot.update_traces(zmin=0, zmax=np.fmax.reduce(values, None, initial=1))
        plots.append(plot)
    shown = f" {len(sample)} of the {total:,} sensors are shown." if len(sample) < total else ""
    return Section(
        "Information density",
        f"What each pair of sensors has in common, over {period}. Bright pairs are alike: they "
        "share much information, and their main daily patterns lie at a small angle. A blank "
        f"pair is unknown.{shown}",
        plots,
        columns=2,
    )
