"""The reports of `estimate`."""

from dataclasses import replace

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from vsray.errors import listing
from vsray.modelling.models import NETWORK_MEDIAN
from vsray.network.stations import POSITION
from vsray.report import comparison, plots
from vsray.report.page import Columns, Page, Section, Table, about, whole
from vsray.report.words import with_unit
from vsray.results.estimation import Backups, NewSites, labels
from vsray.specs import Estimate

_MOST_LISTED = 5000
_LEFT_OUT = (
    "Each station was left out in turn, with any at its position. The other stations chose its "
    "method, fusion weights and interval."
)
_SITES: Columns = {
    "station": "Site",
    "name": "Name",
    "mean": "Mean",
    "half_width": "Half-width",
    "nearest_km": "Nearest station (km)",
    "outside": "Network",
}


def page(result: NewSites | Backups) -> Page:
    return _sites_page(result) if isinstance(result, NewSites) else _backups_page(result)


def written(spec: Estimate, rows: int) -> str:
    line = f"Wrote {rows:,} rows to {spec.output}."
    if spec.station:
        line += " The backups learned from this period, so they fit it better than they will later."
    return line


def _sites_page(result: NewSites) -> Page:
    unit = result.subject.unit
    sites = result.sites
    maps = [
        _map(sites, "mean", f"Mean estimate ({unit})", result.stations),
        _map(sites, "half_width", f"Half-width of the 90% interval ({unit})", result.stations),
    ]
    key = "Over the whole period. Black dots are stations, and a cross is far outside the network."
    listed = sites.nlargest(_MOST_LISTED, "half_width").reset_index()
    listed["outside"] = np.where(listed["outside"], "far outside", "")
    limit = f"The {_MOST_LISTED:,} least certain." if len(sites) > _MOST_LISTED else ""
    # The same stations validate and test, so their errors would only be shown twice.
    methods = result.comparison.methods.drop(columns="validation_mae")
    sections = [
        Section("The estimates and their uncertainty", key, maps, columns=2),
        *comparison.sections(replace(result.comparison, methods=methods), unit, _LEFT_OUT),
        comparison.sensors("The stations that were left out", result.comparison.targets, unit),
        Section("Sites", limit, table=Table.of(listed, _SITES)),
    ]
    figures = {"Sites": whole(len(sites)), "Method": result.model}
    figures |= comparison.figures(result.comparison, unit)
    lines = _sites_finding(result)
    return Page("Estimates at new sites", lines, about(result.subject), figures, sections)


def _sites_finding(result: NewSites) -> list[str]:
    left_out = result.comparison
    mae = with_unit(left_out.overall("mae"), result.subject.unit)
    median_mae = with_unit(result.mae_by_model[NETWORK_MEDIAN.name], result.subject.unit)
    lines = [
        f"{result.subject.variable} is estimated at {len(result.sites):,} sites by {result.model}, "
        f"from {len(result.stations):,} stations. Expect a mean absolute error of {mae}: that was "
        f"the error at {len(left_out.targets):,} real stations, each left out in turn.",
        f"The network's median alone has {median_mae}. The 90% intervals held "
        f"{left_out.overall('coverage'):.0%} of those stations' readings.",
    ]
    if result.outside:
        outside = listing(result.outside, 12)
        lines.append(f"Far outside the network, where that error does not apply: {outside}.")
    return lines


def _backups_page(result: Backups) -> Page:
    sections = []
    for subject in result.subjects:
        backups = result.comparison.of_variable(subject.variable)
        placed = backups.targets.set_index("station").join(result.stations[POSITION])
        placed = placed.dropna(subset=POSITION)
        title = f"MAE of each backup ({subject.unit})"
        maps = [_map(placed, "mae", title, result.stations)] if len(placed) else []
        heading = f"{subject.variable}: the backups"
        sections.append(comparison.sensors(heading, backups.targets, subject.unit, maps))
        sections += comparison.sections(backups, subject.unit, comparison.BLOCKED_FOLDS)
    figures = {"Backups": whole(len(result.comparison.targets))}
    if len(result.subjects) == 1:
        figures |= comparison.figures(result.comparison, result.subject.unit)
    lines = _backups_finding(result)
    return Page("Backups for real stations", lines, about(result.subject), figures, sections)


def _backups_finding(result: Backups) -> list[str]:
    stations = result.comparison.targets["station"].unique()
    whose = f"station {stations[0]}" if len(stations) == 1 else f"{len(stations):,} stations"
    errors = []
    for subject in result.subjects:
        mae = result.comparison.of_variable(subject.variable).overall("mae")
        errors.append(f"{with_unit(mae, subject.unit)} for {subject.variable}")
    coverage = result.comparison.overall("coverage")
    lines = [
        f"From the other stations, the backups of {whose} have a mean absolute error on the test "
        f"period of {'; '.join(errors)}.",
        f"Their 90% intervals held {coverage:.0%} of the test readings.",
    ]
    rare = f"Rarer than every {result.subject.step}, so each needs a run with its own --variable"
    remarks = {
        "No other station helps, so the weekly profile stands in for": labels(result.profile_only),
        "No backup, for lack of readings there or elsewhere": labels(result.skipped),
        rare: result.too_rare,
    }
    return lines + [f"{text}: {listing(items, 12)}." for text, items in remarks.items() if items]


def _map(places: pd.DataFrame, column: str, title: str, stations: pd.DataFrame) -> go.Figure:
    """Colour some places by a column, with the real stations as black dots."""
    size = float(np.clip(330 / np.sqrt(len(places)), 2, 16))
    symbol = np.where(places["outside"], "x", "square") if "outside" in places else "circle"
    plot = plots.coloured_map(places, column, title, size=size, symbol=symbol)
    placed = stations.dropna(subset=POSITION)
    dots = plots.points(placed, ["station"] * len(placed), marker={"color": "black", "size": 5})
    return plot.add_trace(dots)
