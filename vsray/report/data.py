"""The report of `info`."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from vsray.data import closures
from vsray.network.readings import Reason
from vsray.report import maps, plots
from vsray.report.naming import Names
from vsray.report.page import Columns, Page, Section, Table, percent, whole
from vsray.report.words import titled
from vsray.results.inventory import Inventory, VariableInventory

_MOST_STATIONS = 300
_MOST_CELLS = 1_500_000
_BINS = 70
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
_VARIABLES: Columns = {
    **{name: name.capitalize() for name in ("variable", "unit", "step")},
    "first": ("From", lambda time: time[:10]),
    "last": ("To", lambda time: time[:10]),
    **{name: (name.capitalize(), whole) for name in ("stations", "readings", "suspect", "invalid")},
    "availability": ("Available", percent),
}
_REASONS: Columns = {
    **{name: name.capitalize() for name in ("variable", "flag", "reason", "meaning")},
    "count": ("Readings", whole),
    "share": ("Share", "{:.3%}".format),
}
_STATIONS: Columns = {
    "station": "Station",
    "name": "Name",
    "step": "Step",
    "readings": ("Readings", whole),
    "availability": ("Available", percent),
    **{reason.label: (reason.label.replace("_", " ").capitalize(), whole) for reason in Reason},
}
_HAND_FLAGS: Columns = {
    "stations": "Stations",
    "variable": "Variable",
    "start": "From",
    "stop": "Before",
    "flag": "Flag",
    "note": "Reason",
}


def page(result: Inventory) -> Page:
    variables = result.variables.values()
    overview = pd.json_normalize([variable.summary() for variable in variables])
    overview.columns = overview.columns.str.removeprefix("flags.")
    intervals = sum(variable.availability.shape[1] for variable in variables)
    most = int(np.clip(_MOST_CELLS // intervals, 10, _MOST_STATIONS))
    sections = [Section("Variables", table=Table.of(overview, _VARIABLES)), _reasons(result)]
    sections += [_stations(variable, result.stations, most) for variable in variables]
    sections.append(_map(result))
    if result.hand_flags:
        flags = pd.DataFrame(result.hand_flags)
        flags["stations"] = flags["stations"].str.join(", ")
        sections.append(Section("Flagged by hand", table=Table.of(flags, _HAND_FLAGS)))
    files = pd.DataFrame({"file": result.sources})
    sections.append(Section("Files", table=Table.of(files, {"file": "File"})))
    figures = {
        "Stations": whole(len(result.stations)),
        "With a position": whole(result.positions),
        "Variables": whole(len(variables)),
    }
    about = f"version {result.version}, {result.zone}"
    title = f"The data in {result.dataset}"
    step = "Flag any period that you know to be unsound, such as roadworks, with vsray flag."
    return Page(title, [*_finding(result)], about, figures, sections, next_steps=[step])


def _map(result: Inventory) -> Section:
    shares = pd.concat(each.stations["availability"] for each in result.variables.values())
    stations = result.stations.assign(available=100 * shares.groupby(level=0).mean())
    charts = maps.by_value(stations, "available", "Usable readings (%)")
    return Section("Where the stations are", maps.unplaced(stations), charts)


def _finding(result: Inventory) -> Iterator[str]:
    variables = result.variables.values()
    total = sum(variable.readings for variable in variables)
    invalid = sum(variable.flagged("invalid") for variable in variables)
    suspect = sum(variable.flagged("suspect") for variable in variables)
    yield (
        f"{result.dataset} holds {total:,} readings from {len(result.stations):,} stations: "
        f"{invalid:,} ({invalid / total:.2%}) are invalid and not used, and {suspect:,} "
        f"({suspect / total:.2%}) are suspect but in use."
    )
    for variable in variables:
        subject = variable.subject
        name = titled(subject.variable, subject.unit)
        reasons = [f"{count:,} {reason.label}" for reason, count in variable.reasons.items()]
        flagged = f"; flagged: {', '.join(reasons).replace('_', ' ')}" if reasons else ""
        yield (
            f"  {name}: {len(variable.stations):,} stations, every "
            f"{subject.step}, {subject.first[:10]} to {subject.last[:10]}, "
            f"{variable.available:.1%} available{flagged}"
        )
        if variable.ambiguous:
            yield f"    {closures.remark(variable.ambiguous, 'are not used')}"


def _reasons(result: Inventory) -> Section:
    rows = [
        (name, reason.flag, reason.label, _MEANINGS[reason], count, count / variable.readings)
        for name, variable in result.variables.items()
        for reason, count in variable.reasons.items()
    ]
    if not rows:
        return Section("Flags by reason", "Nothing is flagged.")
    text = "Nothing is deleted. Invalid readings are not used; suspect ones are."
    table = Table.of(pd.DataFrame(rows, columns=list(_REASONS)), _REASONS)
    return Section("Flags by reason", text, table=table)


def _stations(variable: VariableInventory, places: pd.DataFrame, most: int) -> Section:
    stations = variable.stations.fillna(0).sort_values("availability", kind="stable")
    stations = stations.join(places.filter(["name"]))
    text = ""
    if len(stations) > most:
        text = (
            f"The plot has {most} of the {len(stations):,} stations, evenly spread, and the table "
            f"the {most} least available."
        )
    figures = [
        _availability(variable.availability.loc[stations.index].rename(Names.of(places)), most),
        _distribution(variable.values, variable.subject.unit),
    ]
    table = Table.of(stations.head(most).reset_index(), _STATIONS)
    return Section(variable.subject.variable, text, figures, table, columns=2)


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
    used = counts.index[counts["after"] > 0]
    low, high = np.quantile(used if len(used) else counts.index, [0, 1])
    # Junk far outside the usable range is gathered in the outermost bars.
    margin = high - low or 1
    values = counts.index.to_numpy().clip(low - margin, high + margin)
    edges = np.histogram_bin_edges(values, min(_BINS, max(len(np.unique(values)), 1)))
    if (used % 1 == 0).all():  # bars of unequally many whole numbers would look like a comb
        width = np.ceil(edges[1] - edges[0])
        edges = np.arange(np.floor(edges[0]) - 0.5, edges[-1] + width, width)
    plot = plots.canvas(380, "Distribution", x=unit, y="Readings", yaxis={"type": "log"})
    centres = (edges[:-1] + edges[1:]) / 2
    for name, colour in (("before", plots.RED), ("after", plots.BLUE)):
        heights = np.histogram(values, edges, weights=counts[name])[0]
        plot.add_bar(x=centres, y=heights, name=f"{name} the checks", marker_color=colour)
    legend = {"orientation": "h", "y": -0.2}
    return plot.update_layout(barmode="overlay", bargap=0.05, legend=legend)
