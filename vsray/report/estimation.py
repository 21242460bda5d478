"""The reports of `estimate` and `infer`."""

from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from vsray.network.stations import POSITION
from vsray.network.variables import variable
from vsray.report import plots
from vsray.report.page import Page, Section, Table, about_summary, percent, whole
from vsray.report.words import figure, with_unit

Examples = dict[str, pd.DataFrame]
_SECTORS = 16
_HELD_OUT = (
    "The models were chosen on the validation period. These errors are on the test period after "
    "it, which took no part."
)


def sites(
    lines: list[str],
    summary: dict[str, Any],
    places: pd.DataFrame,
    stations: pd.DataFrame,
    ranking: pd.DataFrame,
    sensors: pd.DataFrame,
    weights: pd.DataFrame,
    sample: pd.DataFrame,
    examples: Examples,
) -> str:
    unit = summary["unit"]
    maps = [
        _map(places, column, f"{title} ({unit})", stations)
        for column, title in (
            ("mean", "Mean estimate"),
            ("half_width", "Half-width of the 90% interval"),
        )
    ]
    listed = places.reset_index().assign(
        outside=lambda table: np.where(table["outside"], "far outside", "")
    )
    columns: dict[str, Any] = {
        "station": "Site",
        "name": "Name",
        "mean": "Mean",
        "half_width": "Half-width",
        "nearest_km": "Nearest station (km)",
        "outside": "Network",
    }
    left_out = (
        "Each station was left out in turn, with any at its position. The other stations chose "
        "its method, fusion weights and interval."
    )
    sections = [
        Section(
            "The estimates and their uncertainty",
            "Over the whole period. Black dots are stations, and a cross is far outside the "
            "network.",
            maps,
            columns=2,
        ),
        *_comparison(
            summary["variable"], unit, ranking, weights, sample, examples, sensors, left_out
        ),
        _sensors("The stations that were left out", sensors, unit),
        Section(
            "Sites",
            "The 5,000 least certain." if len(listed) > 5000 else "",
            table=Table.of(listed.nlargest(5000, "half_width"), columns),
        ),
    ]
    figures = {"Sites": whole(len(places)), "Method": summary["model"], **_figures(summary)}
    return Page("Estimates at new sites", lines, about_summary(summary), figures, sections).html()


def backups(
    lines: list[str],
    summary: dict[str, Any],
    stations: pd.DataFrame,
    ranking: pd.DataFrame,
    sensors: pd.DataFrame,
    weights: pd.DataFrame,
    sample: pd.DataFrame,
    examples: dict[str, Examples],
) -> str:
    sections = []
    for name, own in summary["variables"].items():
        tables = [table[table["variable"] == name] for table in (ranking, weights, sample, sensors)]
        placed = tables[3].set_index("station").join(stations[POSITION]).dropna(subset=POSITION)
        maps = (
            [_map(placed, "mae", f"MAE of each backup ({own['unit']})", stations)]
            if len(placed)
            else []
        )
        sections.append(_sensors(f"{name}: the backups", tables[3], own["unit"], maps))
        sections += _comparison(
            name, own["unit"], tables[0], tables[1], tables[2], examples[name], tables[3], _HELD_OUT
        )
    figures = {"Backups": whole(summary["backups"])} | (
        _figures(summary) if "mae" in summary else {}
    )
    return Page(
        "Backups for real stations", lines, about_summary(summary), figures, sections
    ).html()


def _figures(summary: dict[str, Any]) -> dict[str, str]:
    return {
        "Mean absolute error": with_unit(summary["mae"], summary["unit"]),
        "Inside the 90% intervals": percent(summary["coverage"]),
    }


def _map(places: pd.DataFrame, column: str, title: str, stations: pd.DataFrame) -> go.Figure:
    marker = {
        "color": places[column].to_numpy(),
        "colorscale": "Viridis",
        "showscale": True,
        "colorbar": {"thickness": 12},
    }
    marker["size"] = float(np.clip(330 / np.sqrt(len(places)), 2, 16))
    marker["symbol"] = (
        np.where(places["outside"], "x", "square") if "outside" in places else "circle"
    )
    plot = plots.empty_map(places).update_layout(title_text=plots.text(title), showlegend=False)
    plot.add_trace(plots.points(places, map(figure, places[column]), marker=marker))
    real = stations.dropna(subset=POSITION)
    return plot.add_trace(
        plots.points(real, ["station"] * len(real), marker={"color": "black", "size": 5})
    )


def _sensors(
    title: str, sensors: pd.DataFrame, unit: str, maps: list[go.Figure] | None = None
) -> Section:
    columns: dict[str, Any] = {
        "station": "Station",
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
    text = f"Errors on held-out readings{f', in {unit}' * bool(unit)}."
    return Section(
        title, text, maps or [], Table.of(sensors.sort_values("mae", ascending=False), columns)
    )


def _comparison(
    name: str,
    unit: str,
    ranking: pd.DataFrame,
    weights: pd.DataFrame,
    sample: pd.DataFrame,
    examples: Examples,
    sensors: pd.DataFrame,
    held_out: str,
) -> list[Section]:
    bars = plots.canvas(
        90 + 22 * len(ranking),
        x=f"MAE ({unit})" if unit else "MAE",
        yaxis={"autorange": "reversed"},
    )
    bars.add_bar(x=ranking["mae"], y=plots.texts(ranking["method"]), orientation="h", name="")
    columns: dict[str, Any] = {
        "method": "Method",
        "mae": "MAE",
        "rmse": "RMSE",
        "validation_mae": "MAE on validation",
        "kl": "KL (nats)",
        "ks": "KS",
    }
    columns |= {"histogram_correlation": "Histogram correlation", "stations": ("Stations", whole)}
    shares = weights.groupby(["fusion", "member"], sort=False, as_index=False)["weight"].mean()
    circular, errors = variable(name).circular, sensors.set_index("station")["mae"]
    views = (
        [
            _rose(sample[column], title)
            for column, title in (("measured", "Measured"), ("virtual", "Virtual"))
        ]
        if circular
        else [_density(sample, ranking, unit)]
    )
    sections = [
        Section(
            f"{name}: the methods ranked",
            f"{held_out} KL, KS and the histogram correlation compare distributions, and cannot "
            "see timing.",
            [bars],
            Table.of(ranking, columns),
        ),
        Section(
            f"{name}: distributions",
            "Of a sample of the held-out readings, and of their estimates.",
            views,
            columns=len(views),
        ),
        Section(
            f"{name}: measured against virtual",
            plots=[plots.excerpt(label, rows, errors, unit) for label, rows in examples.items()],
        ),
    ]
    if len(shares):
        table = Table.of(
            shares, {"fusion": "Fusion", "member": "Member", "weight": ("Mean weight", percent)}
        )
        sections.insert(1, Section(f"{name}: fusion weights", table=table))
    return sections


def _density(sample: pd.DataFrame, ranking: pd.DataFrame, unit: str) -> go.Figure:
    """The other methods are there to be clicked on in the legend."""
    plot = plots.canvas(340, x=unit, y="Density")
    edges = np.histogram_bin_edges(sample["measured"].astype(float), 40)
    for name in ("measured", "virtual", *ranking["method"]):
        values = sample[name].dropna()
        heights = np.histogram(values, edges)[0] / max(len(values), 1) / np.diff(edges)
        style = {
            "measured": {"color": "#1f2933", "width": 3},
            "virtual": {"color": plots.BLUE, "width": 2},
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
