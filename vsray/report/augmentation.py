"""The report of `augment`."""

from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from vsray.network import Array
from vsray.report import plots
from vsray.report.page import Page, Section, Table, about_summary, whole
from vsray.report.plots import BLUE, ORANGE

_COLOURS = {"real": BLUE, "synthetic": ORANGE}
_MEANINGS = {
    "ks": "Kolmogorov-Smirnov statistic of the values",
    "kl": "KL divergence of the values, nats",
    "autocorrelation": "Mean difference in autocorrelation",
    "cross_correlation": "Mean difference in the variables' correlation",
    "dtw": "Dynamic time warping to the nearest of 100 training windows",
    "frechet": "Fréchet score",
    "closeness": "Distance to the nearest training window: the median",
    "closest_twentieth": "The same: the nearest 5%. Far below the real figure means copies",
}
Views = dict[str, dict[str, Array]]


def render(
    lines: list[str],
    summary: dict[str, Any],
    dataset: str,
    figures: pd.DataFrame,
    views: Views,
    units: dict[str, str],
) -> str:
    rows = figures.dropna().assign(meaning=lambda table: table.index.map(_MEANINGS))
    sections = [
        Section(
            "Synthetic against real",
            "Both columns compare with the windows that the generator's source had for training. "
            "The real ones are from stretches that it never saw, so they show what a perfect "
            "generator would score. Each station's readings are standardised.",
            table=Table.of(
                rows, {"meaning": "Measure", "synthetic": "Synthetic", "real": "Real, held out"}
            ),
        ),
        Section(
            "Whole windows",
            "A point for each window.",
            [_plane(views, "pca", "Principal components"), _plane(views, "tsne", "t-SNE")],
            columns=2,
        ),
        *(
            Section(name, plots=_variable(views, column, unit), columns=3)
            for column, (name, unit) in enumerate(units.items())
        ),
    ]
    shown = {
        "Generator": summary["generator"],
        "Windows": whole(summary["windows"]),
        "Stations learned from": whole(summary["stations"]),
    }
    return Page(
        f"Synthetic data from {dataset}", lines, about_summary(summary), shown, sections
    ).html()


def _plane(views: Views, view: str, title: str) -> go.Figure:
    plot = plots.canvas(380, title)
    for name, colour in _COLOURS.items():
        across, up = views[name][view].T
        plot.add_scatter(
            x=across,
            y=up,
            name=name,
            mode="markers",
            marker={"color": colour, "size": 5, "opacity": 0.6},
        )
    return plot


def _variable(views: Views, column: int, unit: str) -> list[go.Figure]:
    density = plots.canvas(280, "Values", x=unit, y="Density", barmode="overlay", showlegend=False)
    lags = plots.canvas(280, "Autocorrelation", x="Lag, steps", showlegend=False)
    samples = plots.canvas(280, "Some windows", x="Step", y=unit)
    for name, colour in _COLOURS.items():
        windows, line = views[name]["windows"][..., column], {"color": colour, "width": 1.3}
        values = windows.ravel()[:: windows.size // 10_000 + 1]
        density.add_histogram(
            x=values,
            name=name,
            histnorm="probability density",
            marker={"color": colour},
            opacity=0.55,
            nbinsx=40,
            bingroup="one",
        )
        lags.add_scatter(x0=1, y=views[name]["autocorrelation"][:, column], name=name, line=line)
        for number, window in enumerate(np.asarray(windows[:5])):
            samples.add_scatter(
                y=window,
                name=name,
                legendgroup=name,
                showlegend=not number,
                mode="lines",
                line=line,
            )
    return [density, lags, samples]
