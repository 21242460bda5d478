"""The one map of every report. `templates/map.js` adds its scale, its labels and street tiles.

Positions are in Web Mercator, as tiles are, and in kilometres from the middle of the network.
Shapes are then true everywhere, and distances are true at the middle.
"""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from vsray.network import Array
from vsray.network.stations import POSITION
from vsray.report import plots
from vsray.report.naming import Names
from vsray.report.words import figure

_EARTH_KM = 6378.137  # the radius that Web Mercator takes
_MOST_LATITUDE = 85.0
_HEIGHT = 520
_MARGIN = 0.08  # of the stations' extent
_LEAST_MARGIN_KM = 0.3
_STREET_CELLS = 3000  # across the map; finer detail than that is left out
_MOST_STREET_POINTS = 120_000


class Mark(NamedTuple):
    """How one kind of station is drawn. Each has a shape of its own, so colour is never needed."""

    legend: str
    colour: str
    symbol: str
    scale: float = 1
    """Larger marks are drawn on top, and labelled first."""


class Projection(NamedTuple):
    """The middle of a map, in degrees."""

    latitude: float
    longitude: float

    @classmethod
    def of(cls, plot: go.Figure) -> Self:
        return cls(**plot.layout.meta["map"])

    def __call__(self, points: Array) -> Array:
        """Turn (longitude, latitude) into kilometres (east, north), both of shape (points, 2)."""
        east = np.radians((points[:, 0] - self.longitude + 180) % 360 - 180)
        north = _mercator(points[:, 1]) - _mercator(self.latitude)
        return np.column_stack([east, north]) * _EARTH_KM * np.cos(np.radians(self.latitude))

    def of_places(self, places: pd.DataFrame) -> Array:
        return self(places[["longitude", "latitude"]].to_numpy(float))


def _mercator(latitude: Array | float) -> Array:
    within = np.clip(latitude, -_MOST_LATITUDE, _MOST_LATITUDE)
    return np.asarray(np.arcsinh(np.tan(np.radians(within))))


def is_map(plot: go.Figure) -> bool:
    return "map" in (plot.layout.meta or {})


def placed(places: pd.DataFrame) -> pd.DataFrame:
    """Return the rows that have a position."""
    return places[places.reindex(columns=POSITION).notna().all(axis=1)]


def unplaced(places: pd.DataFrame) -> str:
    """Return a sentence on the stations that a map lacks, if it lacks any."""
    missing = len(places) - len(placed(places))
    if missing == len(places):
        return "There is no map, since no station has a position. ingest --stations adds them."
    return f"{missing:,} stations have no position, and are not on the map." if missing else ""


def empty(places: pd.DataFrame, title: str = "") -> go.Figure:
    """Return a map with room for these places, which must have positions."""
    middle = places[POSITION].astype(float).quantile(0.5, interpolation="lower")
    projection = Projection(*middle.tolist())
    points = projection.of_places(places)
    margin = max(_MARGIN * np.ptp(points, axis=0).max(), _LEAST_MARGIN_KM)
    east, north = np.column_stack([points.min(axis=0) - margin, points.max(axis=0) + margin])
    return plots.canvas(
        _HEIGHT,
        title,
        x="km east",
        y="km north",
        meta={"map": projection._asdict()},
        xaxis={"range": east.tolist()},
        yaxis={"range": north.tolist(), "scaleanchor": "x"},
        legend={"font": {"size": 11}},
        plot_bgcolor="#f8fafb",
        dragmode="pan",
    )


def add_points(
    plot: go.Figure, places: pd.DataFrame, details: Iterable[str], labelled: bool, **trace: Any
) -> go.Figure:
    """Add places, with `details` for the pointer. `labelled` ones get a name where it fits."""
    names = Names.of(places)
    hover = [
        f"{plots.text(names(station))}<br>{plots.text(more)}"
        for station, more in zip(places.index, details, strict=True)
    ]
    east, north = Projection.of(plot).of_places(places).round(3).T.tolist()
    labels = [names.short(station) for station in places.index] if labelled else None
    shared = {"mode": "markers", "hoverinfo": "text", "showlegend": False}
    return plot.add_scatter(x=east, y=north, hovertext=hover, customdata=labels, **shared | trace)


def point_size(count: int) -> float:
    """Return the size in pixels at which so many points can be told apart."""
    return float(np.clip(130 / np.sqrt(max(count, 1)), 3.5, 11))


def by_kind(
    places: pd.DataFrame, column: str, marks: Mapping[str, Mark], details: str | None = None
) -> list[go.Figure]:
    """Return a map of the places that have a position, or no map if none has.

    Its first trace has each place in the mark of its `column`. The pointer shows the column
    `details`, or else that one.
    """
    places = placed(places)
    if places.empty:
        return []
    kinds = places[column]
    plot = add_points(empty(places), places, places[details or column], labelled=True)
    outline = {"color": plots.INK, "width": 0.7 if len(places) < 1000 else 0.2}
    plot.plotly_restyle(styled(kinds, marks) | {"marker.line": [outline], "marker.opacity": 1}, 0)
    for mark in dict.fromkeys(marks.values()):
        marker = {"color": mark.colour, "symbol": mark.symbol, "size": 10, "line": outline}
        plot.add_scatter(x=[None], y=[None], mode="markers", name=mark.legend, marker=marker)
    return [plot.update_layout(legend={"itemclick": False, "itemdoubleclick": False})]


def styled(kinds: pd.Series, marks: Mapping[str, Mark]) -> dict[str, list[Any]]:
    """Return the change to the first trace of `by_kind` that gives its places other kinds."""
    each = [marks[kind] for kind in kinds]
    size = point_size(len(each))
    return {
        "marker.color": [[mark.colour for mark in each]],
        "marker.symbol": [[mark.symbol for mark in each]],
        "marker.size": [[round(size * mark.scale, 1) for mark in each]],
    }


def add_values(
    plot: go.Figure, places: pd.DataFrame, column: str, labelled: bool, **marker: Any
) -> go.Figure:
    """Add places, coloured by one of their columns."""
    values = places[column].to_numpy(float)
    scale = {"colorscale": "Viridis", "showscale": True, "colorbar": {"thickness": 12}}
    marker = scale | {"color": values, "size": point_size(len(places))} | marker
    return add_points(plot, places, map(figure, values), labelled, marker=marker)


def by_value(places: pd.DataFrame, column: str, title: str, **marker: Any) -> list[go.Figure]:
    """Return a map of the places that have a position and a value, or no map if none has."""
    shown = placed(places).dropna(subset=column)
    return [add_values(empty(shown, title), shown, column, True, **marker)] if len(shown) else []


def street_lines(plot: go.Figure, basemap: Array) -> list[list[float]]:
    """Return the east and the north of the basemap's lines around a map, with NaN between lines.

    Of very many lines, the longest are drawn.
    """
    import shapely

    projection = Projection.of(plot)
    lines = shapely.transform(basemap, projection)
    # A line across the far side of the globe would jump from one end of the map to the other.
    west, _, east, _ = shapely.bounds(lines).T
    lines = lines[east - west < np.pi * _EARTH_KM * np.cos(np.radians(projection.latitude))]
    east, north = np.mean([plot.layout.xaxis.range, plot.layout.yaxis.range], axis=1)
    extent = max(np.ptp(plot.layout.xaxis.range), np.ptp(plot.layout.yaxis.range))
    # A wide window shows more to the sides than the stations need.
    box = (east - 1.5 * extent, north - extent, east + 1.5 * extent, north + extent)
    lines = shapely.get_parts(shapely.clip_by_rect(lines, *box))
    lines = shapely.simplify(lines, extent / _STREET_CELLS)
    lines = lines[np.argsort(-shapely.length(lines), kind="stable")]
    lines = lines[np.cumsum(shapely.get_num_coordinates(lines)) <= _MOST_STREET_POINTS]
    points, line = shapely.get_coordinates(lines, return_index=True)
    points = np.insert(points, np.flatnonzero(np.diff(line)) + 1, np.nan, axis=0)
    rows: list[list[float]] = points.round(3).T.tolist()
    return rows


def with_basemap(plot: go.Figure, basemap: Array) -> go.Figure:
    """Return a copy of a map, with the lines that `sources.basemap.read` gave under its points."""
    east, north = street_lines(plot, basemap)
    copy = go.Figure(plot)
    if not east:
        text = "The basemap has nothing near these stations."
        return copy.add_annotation(text=text, xref="paper", yref="paper", y=1, showarrow=False)
    line = {"color": "#b4bec8", "width": 0.7}
    hidden = {"hoverinfo": "skip", "showlegend": False}
    return copy.add_scatter(x=east, y=north, mode="lines", line=line, zorder=-1, **hidden)
