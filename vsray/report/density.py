"""The report of `density`."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from vsray.network import Array
from vsray.network.stations import POSITION
from vsray.report import plots
from vsray.report.page import Page, Section, Table, about_summary, whole
from vsray.report.words import figure

_MEASURES = {"mutual_information": "Mutual information (nats)", "phase": "Phase (°)"}


def render(
    lines: list[str],
    summary: dict[str, Any],
    sensors: pd.DataFrame,
    pairs: pd.DataFrame,
    stations: list[str],
    matrices: Mapping[str, Array],
) -> str:
    placed, maps = sensors.dropna(subset=POSITION), []
    for name, title in _MEASURES.items() if len(placed) else ():
        marker = {
            "color": placed[name].to_numpy(),
            "colorscale": "Viridis",
            "reversescale": name == "phase",
        }
        marker |= {
            "showscale": True,
            "colorbar": {"thickness": 12},
            "size": 10 if len(placed) < 300 else 5,
        }
        trace = plots.points(placed, map(figure, placed[name]), marker=marker)
        maps.append(plots.empty_map(placed).add_trace(trace).update_layout(title_text=title))
    closest = pairs.iloc[pairs["mutual_information"].nlargest(50).index]
    pair_columns: dict[str, Any] = {
        "station_a": "Station",
        "station_b": "With",
        **_MEASURES,
        "similarity": "Similarity",
        "correlation": "Correlation",
    }
    sensor_columns: dict[str, Any] = {
        "station": "Station",
        "name": "Name",
        **_MEASURES,
        "readings": ("Readings", whole),
    }
    sections = [
        Section(
            "Where the density is",
            f"Each sensor's mean over its pairs. {plots.unplaced(sensors)}",
            maps,
            columns=2,
        ),
        plots.matrices_section(stations, matrices, "the whole period", len(sensors)),
        Section(
            "The closest pairs",
            table=Table.of(closest, pair_columns | {"overlap": ("Steps in common", whole)}),
        ),
        Section(
            "Sensors by density",
            "Dense sensors resemble many others, and often each other. To choose which to keep, "
            "use `vsray select`.",
            table=Table.of(sensors.reset_index(), sensor_columns),
        ),
    ]
    figures = {"Sensors": whole(len(sensors)), "Pairs": whole(len(pairs))}
    return Page("Information density", lines, about_summary(summary), figures, sections).html()
