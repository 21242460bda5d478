"""The sections that set an evaluation's models side by side."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from vsray.network.stations import POSITION
from vsray.network.variables import variable
from vsray.report import maps, plots
from vsray.report.naming import Names
from vsray.report.page import Columns, Section, Table, percent, whole
from vsray.report.words import capitalised, spoken, titled, with_unit
from vsray.results.comparison import MEASURED, ModelComparison
from vsray.results.scores import CHOSEN
from vsray.results.selection import LOW_COVERAGE

BLOCKED_FOLDS = (
    "The models were chosen over blocks of the record, each held out in turn. These errors are on "
    "the test period after those, which took no part."
)
_SECTORS = 16
_METHODS: Columns = {
    "method": "Method",
    "mae": "MAE",
    "rmse": "RMSE",
    "validation_mae": "MAE on validation",
    "kl": "KL (nats)",
    "ks": "KS",
    "histogram_correlation": "Histogram correlation",
    "stations": ("Stations", whole),
}
_WEIGHTS: Columns = {"fusion": "Fusion", "member": "Member", "weight": ("Mean weight", percent)}
_SENSORS: Columns = {
    "station": "Station",
    "name": "Name",
    "model": "Model",
    "mae": "MAE",
    "bias": "Bias",
    "profile_mae": "Weekly profile",
    "calendar_mae": "Calendar alone",
    "inputs_help": "Inputs help",
    "p_value": ("p, adjusted", "{:.2g}".format),
    "r2": ("R²", "{:.2f}".format),
    "coverage": ("In interval", percent),
    "nearest_km": "Nearest station (km)",
    "predictors": "Main predictors",
}


def figures(comparison: ModelComparison, unit: str) -> dict[str, str]:
    return {
        "Average error": with_unit(comparison.overall("mae"), unit),
        "Within their range": percent(comparison.overall("coverage")),
    }


def narrow_ranges(coverage: float) -> list[str]:
    """Return the risk that the intervals are too narrow, if they held so few test readings."""
    if not coverage < LOW_COVERAGE:
        return []
    return [f"The ranges are too narrow: they held {coverage:.0%} of the test readings, not 90%."]


def sensors(title: str, scores: pd.DataFrame, unit: str, stations: pd.DataFrame) -> Section:
    """Return a map and a table of the targets' scores, the worst first."""
    text = f"Errors on held-out readings, in {unit}." if unit else "Errors on held-out readings."
    rows = scores.set_index("station").join(stations.filter(["name", *POSITION]))
    charts = maps.by_value(rows, "mae", titled("Average error", unit)) if len(rows) > 1 else []
    worst_first = rows.sort_values("mae", ascending=False).reset_index()
    return Section(title, text, charts, Table.of(worst_first, _SENSORS))


def sections(comparison: ModelComparison, unit: str, held_out: str, names: Names) -> list[Section]:
    """Return the sections on one variable. `held_out` says how its readings were split."""
    name = comparison.targets["variable"].iloc[0]
    heading = capitalised(spoken(name))
    ranking = comparison.ranking()
    axis = titled("MAE", unit)
    bars = plots.canvas(90 + 22 * len(ranking), x=axis, yaxis={"autorange": "reversed"})
    bars.add_bar(x=ranking["mae"], y=plots.texts(ranking["method"]), orientation="h", name="")
    caveat = "KL, KS and the histogram correlation compare distributions, and cannot see timing."
    table = Table.of(ranking, _METHODS)
    shown = [Section(f"{heading}: the methods ranked", f"{held_out} {caveat}", [bars], table)]

    if len(comparison.weights):
        by_member = comparison.weights.groupby(["fusion", "member"], sort=False, as_index=False)
        table = Table.of(by_member["weight"].mean(), _WEIGHTS)
        shown.append(Section(f"{heading}: fusion weights", table=table))

    sample = comparison.sample
    if variable(name).circular:
        views = [_rose(sample[MEASURED], "Measured"), _rose(sample[CHOSEN], "Virtual")]
    else:
        views = [_density(sample, ranking, unit)]
    text = "Of a sample of the held-out readings, and of their estimates."
    shown.append(Section(f"{heading}: distributions", text, views, columns=len(views)))
    return [
        *shown,
        Section(f"{heading}: measured against virtual", plots=excerpts(comparison, unit, names)),
    ]


def excerpts(comparison: ModelComparison, unit: str, names: Names) -> list[go.Figure]:
    errors = comparison.targets.set_index("station")["mae"]
    return [
        plots.excerpt(*example, errors, unit, names) for example in comparison.examples().items()
    ]


def _density(sample: pd.DataFrame, ranking: pd.DataFrame, unit: str) -> go.Figure:
    """Plot the readings' density and the winner's. A click on the legend shows the others."""
    plot = plots.canvas(340, x=unit, y="Density")
    edges = np.histogram_bin_edges(sample[MEASURED].astype(float), 40)
    for name in (MEASURED, CHOSEN, *ranking["method"]):
        values = sample[name].dropna()
        heights = np.histogram(values, edges)[0] / max(len(values), 1) / np.diff(edges)
        style = {
            MEASURED: {"color": plots.INK, "width": 3},
            CHOSEN: {"color": plots.BLUE, "width": 2},
        }.get(name)
        plot.add_scatter(
            x=(edges[:-1] + edges[1:]) / 2,
            y=heights,
            name=plots.text(name),
            mode="lines",
            line=style,
            visible=True if style else "legendonly",
        )
    return plot


def _rose(directions: pd.Series, title: str) -> go.Figure:
    width = 360 / _SECTORS
    counts = np.bincount((directions / width).round().astype(int) % _SECTORS, minlength=_SECTORS)
    polar = {
        "angularaxis": {"direction": "clockwise", "rotation": 90},
        "radialaxis": {"ticksuffix": "%"},
    }
    plot = plots.canvas(
        360, f"{title}: where the wind comes from", polar=polar, margin={"t": 60, "b": 30}
    )
    return plot.add_barpolar(
        r=100 * counts / counts.sum(), theta=np.arange(_SECTORS) * width, name=""
    )
