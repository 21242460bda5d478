"""The report of `info`."""

from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from vsray.network.readings import Reason
from vsray.report import plots
from vsray.report.page import Page, Section, Table, percent, whole

_MOST_STATIONS, _MOST_CELLS, _BINS = 300, 1_500_000, 70
_MEANINGS = {
    Reason.CONSTANT: "One value throughout",
    Reason.UNCHANGING: "One value for a week or more, at a sensor that often repeats itself",
    Reason.PUBLISHER_DOUBT: "The publisher doubts it",
    Reason.ISOLATED: "Isolation Forest singles it out",
    Reason.NEIGHBOURS: "Far from what the most similar stations read",
    Reason.LEVEL_SHIFT: "The station's level has jumped, and its neighbours' has not",
    Reason.COPY: "Exactly what another station read, for a whole day",
    Reason.PEAK: "A lone high reading that a plume could explain",
    Reason.MANUAL_DOUBT: "Flagged by hand",
    Reason.PRESET: "Removed by a paper's thresholds or its Isolation Forest",
    Reason.PUBLISHER: "The publisher marks it as not valid",
    Reason.OUT_OF_RANGE: "Outside the variable's physical range",
    Reason.NO_DIRECTION: "The wind was calm or variable",
    Reason.DEAD: "One value for a day or more, at a sensor that usually changes",
    Reason.SPIKE: "A lone reading far above anything that the station sustains",
    Reason.IMPLAUSIBLE: "Further from the season's level than weather goes",
    Reason.MANUAL: "Flagged by hand",
    Reason.IMPUTED: "Filled in by a model",
    Reason.SYNTHETIC: "Made up by a generator",
}


def render(
    name: str,
    lines: list[str],
    summary: dict[str, Any],
    table: pd.DataFrame,
    views: dict[str, tuple[pd.DataFrame, pd.DataFrame]],
) -> str:
    """`views` has each variable's availability by station and time, and its counts by value."""
    variables = (
        pd.DataFrame.from_dict(summary["variables"], "index").rename_axis("variable").reset_index()
    )
    variables = variables.join(pd.DataFrame(list(variables["flags"]))).assign(
        first=variables["first"].str[:10], last=variables["last"].str[:10]
    )
    overview: dict[str, Any] = {
        "variable": "Variable",
        "unit": "Unit",
        "step": "Step",
        "first": "From",
        "last": "To",
    }
    overview |= {
        key: (key.capitalize(), whole) for key in ("stations", "readings", "suspect", "invalid")
    }
    sections = [
        Section(
            "Variables",
            table=Table.of(variables, overview | {"availability": ("Available", percent)}),
        ),
        _reasons(summary),
    ]
    rows = max(
        min(_MOST_STATIONS, _MOST_CELLS // sum(view[0].shape[1] for view in views.values())), 10
    )
    for variable, (availability, values) in views.items():
        own = table[table["variable"] == variable].sort_values("availability", kind="stable")
        columns: dict[str, Any] = {
            "station": "Station",
            "step": "Step",
            "readings": ("Readings", whole),
            "availability": ("Available", percent),
        }
        columns |= {
            label: (label.replace("_", " ").capitalize(), whole)
            for label in summary["variables"][variable]["reasons"]
        }
        shown = (
            f"The plot has {rows} of the {len(own):,} stations, evenly spread, and the table the "
            f"{rows} least available."
            if len(own) > rows
            else ""
        )
        figures = [
            _availability(availability.loc[own["station"]], rows),
            _distribution(values, summary["variables"][variable]["unit"]),
        ]
        sections.append(
            Section(variable, shown, figures, Table.of(own.head(rows), columns), columns=2)
        )
    if summary["hand_flags"]:
        flags = pd.DataFrame(summary["hand_flags"]).assign(
            stations=lambda frame: frame["stations"].str.join(", ")
        )
        headings = {
            "stations": "Stations",
            "variable": "Variable",
            "start": "From",
            "stop": "Before",
            "flag": "Flag",
            "note": "Reason",
        }
        sections.append(Section("Flagged by hand", table=Table.of(flags, headings)))
    sections.append(
        Section(
            "Files", table=Table.of(pd.DataFrame({"file": summary["sources"]}), {"file": "File"})
        )
    )
    figures_shown = {
        "Stations": whole(summary["stations"]),
        "With a position": whole(summary["positions"]),
        "Variables": whole(len(views)),
    }
    return Page(
        f"The data in {name}",
        lines[:1],
        f"version {summary['version']}, {summary['zone']}",
        figures_shown,
        sections,
    ).html()


def _reasons(summary: dict[str, Any]) -> Section:
    rows = [
        {
            "variable": name,
            "flag": reason.flag,
            "reason": reason.label,
            "meaning": meaning,
            "count": count,
            "share": count / about["readings"],
        }
        for name, about in summary["variables"].items()
        for reason, meaning in _MEANINGS.items()
        if (count := about["reasons"].get(reason.label))
    ]
    columns: dict[str, Any] = {
        key: key.capitalize() for key in ("variable", "flag", "reason", "meaning")
    }
    columns |= {"count": ("Readings", whole), "share": ("Share", "{:.3%}".format)}
    text = (
        "Nothing is deleted. Invalid readings are not used; suspect ones are."
        if rows
        else "Nothing is flagged."
    )
    return Section("Flags by reason", text, table=Table.of(pd.DataFrame(rows), columns))


def _availability(shares: pd.DataFrame, most: int) -> go.Figure:
    shares = shares.iloc[np.unique(np.linspace(0, len(shares) - 1, most).astype(int))]
    axis = {
        "type": "category",
        "showticklabels": len(shares) <= 30,
        "dtick": 1,
        "tickfont": {"size": 9},
        "showgrid": False,
    }
    plot = plots.canvas(380, "Usable readings by station and time (%)", yaxis=axis)
    colours = [[0, plots.RED], [0.5, "#f6e8c3"], [1, plots.BLUE]]
    percentages = (100 * shares.to_numpy()).round().astype(np.uint8)
    return plot.add_heatmap(
        z=percentages,
        x=shares.columns,
        y=plots.texts(shares.index),
        zmin=0,
        zmax=100,
        colorscale=colours,
        colorbar={"thickness": 12},
        name="",
    )


def _distribution(counts: pd.DataFrame, unit: str) -> go.Figure:
    values, used = counts.index.to_numpy(), counts.index[counts["after"] > 0]
    low, high = (used.min(), used.max()) if len(used) else (values.min(), values.max())
    # Junk far outside the usable range is gathered in the outermost bars.
    values = values.clip(low - (high - low or 1), high + (high - low or 1))
    edges = np.histogram_bin_edges(values, min(_BINS, max(len(np.unique(values)), 1)))
    if (used % 1 == 0).all():  # bars of unequally many whole numbers would look like a comb
        width = np.ceil(edges[1] - edges[0])
        edges = np.arange(np.floor(edges[0]) - 0.5, edges[-1] + width, width)
    layout = {
        "barmode": "overlay",
        "bargap": 0.05,
        "yaxis": {"type": "log"},
        "legend": {"orientation": "h", "y": -0.2},
    }
    plot = plots.canvas(380, "Distribution", x=unit, y="Readings", **layout)
    for name, colour in (("before", plots.RED), ("after", plots.BLUE)):
        heights = np.histogram(values, edges, weights=counts[name])[0]
        plot.add_bar(
            x=(edges[:-1] + edges[1:]) / 2,
            y=heights,
            name=f"{name} the checks",
            marker={"color": colour},
        )
    return plot
