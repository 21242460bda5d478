"""The reports of `estimate`."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from vsray.errors import listing
from vsray.modelling.models import NETWORK_MEDIAN
from vsray.network.panel import Channel
from vsray.network.stations import POSITION
from vsray.report import comparison, counts, maps, plots
from vsray.report.naming import Names
from vsray.report.page import Columns, Page, Section, Table, about, percent, whole
from vsray.report.words import capitalised, figure, spoken, with_unit
from vsray.results.counts import CountedSites
from vsray.results.estimation import Additions, Backups, NewSites, Strategy
from vsray.specs import Estimate

_MOST_LISTED = 5000
_MOST_LABELLED = 30  # sites; more are likely a grid, whose cells have no names
_LEFT_OUT = (
    "Each station was left out in turn, with any at its position. The other stations chose its "
    "method, fusion weights and interval."
)
_SITES: Columns = {
    "station": "Site",
    "name": "Name",
    "mean": "Mean",
    "lower": "From",
    "upper": "To",
    "half_width": "Half-width of a step",
    "nearest_km": "Nearest station (km)",
    "outside": "Network",
}
_ADDED: Columns = {
    "station": "Site",
    "name": "Name",
    "latitude": ("Latitude", "{:.5f}".format),
    "longitude": ("Longitude", "{:.5f}".format),
    "gain": ("Gain", percent),
}


def page(result: NewSites | CountedSites | Backups) -> Page:
    if isinstance(result, CountedSites):
        return counts.page(result)
    return _sites_page(result) if isinstance(result, NewSites) else _backups_page(result)


def written(spec: Estimate, rows: int) -> str:
    line = f"Wrote {rows:,} rows to {spec.output}."
    if spec.station:
        line += " The backups learned from this period, so they fit it better than they will later."
    return line


def _sites_page(result: NewSites) -> Page:
    unit = result.subject.unit
    sites = result.sites
    charts = [
        _map_of_means(sites, f"Mean estimate ({unit})", result.stations),
        _map(sites, "half_width", f"Half-width of the 90% interval ({unit})", result.stations),
    ]
    key = (
        "Over the whole period. Circles are the measured means of the stations that have most of "
        "it, and black dots are stations. A cross is far outside the network."
    )
    listed = sites.nlargest(_MOST_LISTED, "half_width").reset_index()
    listed["outside"] = np.where(listed["outside"], "far outside", "")
    limit = f"The {_MOST_LISTED:,} least certain." if len(sites) > _MOST_LISTED else ""
    # The same stations validate and test, so their errors would only be shown twice.
    methods = result.comparison.methods.drop(columns="validation_mae")
    sections = [
        *_additions(result),
        Section("The estimates and their uncertainty", key, charts, columns=2),
        *comparison.sections(
            replace(result.comparison, methods=methods), unit, _LEFT_OUT, Names.of(result.stations)
        ),
        comparison.sensors(
            "The stations that were left out", result.comparison.targets, unit, result.stations
        ),
        Section("Sites", limit, table=Table.of(listed, _SITES)),
    ]
    figures = {"Sites": whole(len(sites)), "Method": result.model}
    figures |= comparison.figures(result.comparison, unit)
    lines = _sites_finding(result)
    step = "Where a site matters, measure there for some days. --counts then corrects its level."
    title = "Estimates at new sites"
    risks = comparison.narrow_ranges(result.comparison.overall("coverage"))
    return Page(title, lines, about(result.subject), figures, sections, risks, [step])


def _sites_finding(result: NewSites) -> list[str]:
    left_out = result.comparison
    mae = with_unit(left_out.overall("mae"), result.subject.unit)
    median_mae = with_unit(result.mae_by_model[NETWORK_MEDIAN.name], result.subject.unit)
    lines = [
        f"Expect the {spoken(result.subject.variable)} at these {len(result.sites):,} sites to be "
        f"off by {mae} on average.",
        f"The method is {result.model}, from {len(result.stations):,} stations. That error is "
        f"the one at {len(left_out.targets):,} real stations, each left out in turn.",
        f"The network's median alone has {median_mae}. The 90% intervals held "
        f"{left_out.overall('coverage'):.0%} of those stations' readings, and "
        f"{left_out.targets['coverage'].min():.0%} at the worst, since a site's own offset lasts.",
    ]
    if result.additions:
        lines[:0] = _additions_finding(result.additions, result.subject.unit)
    if result.outside:
        outside = Names.of(result.sites).listing(result.outside, 12)
        lines.append(f"Far outside the network, where that error does not apply: {outside}.")
    return lines


def _additions_finding(additions: Additions, unit: str) -> list[str]:
    gains = listing((f"{site} ({gain:.1%})" for site, gain in additions.gains.items()), 12)
    lines = [f"New sensors would lower the uncertainty at the other sites most at {gains}."]
    if additions.errors.empty:
        return [*lines, "The network has too few stations to test that choice on."]
    errors = {name: with_unit(error, unit) for name, error in additions.errors.mean().items()}
    lines.append(
        f"In {len(additions.errors)} tests on a third of the real stations, adding "
        f"{additions.tested_count} that way took the error elsewhere from {errors[Strategy.NONE]} "
        f"to {errors[Strategy.INFORMATIVE]}. A random choice had {errors[Strategy.RANDOM]}, and "
        f"even spacing {errors[Strategy.EVEN]}."
    )
    return lines


def _additions(result: NewSites) -> list[Section]:
    if not result.additions:
        return []
    added = result.added
    plot = _map(result.sites, "half_width", "The uncertainty today", result.stations)
    star = {"color": plots.RED, "size": 16, "symbol": "star"}
    maps.add_points(plot, added, ["new sensor"] * len(added), labelled=True, marker=star)
    text = (
        "Stars are the new sensors, and black dots the stations. Each gain is the share by which "
        "that sensor lowers the other sites' uncertainty, once those above it stand."
    )
    return [Section("Where to add sensors", text, [plot], Table.of(added.reset_index(), _ADDED))]


def _backups_page(result: Backups) -> Page:
    sections = []
    for subject in result.subjects:
        backups = result.comparison.of_variable(subject.variable)
        heading = f"{capitalised(spoken(subject.variable))}: the backups"
        sections.append(comparison.sensors(heading, backups.targets, subject.unit, result.stations))
        sections += comparison.sections(
            backups, subject.unit, comparison.BLOCKED_FOLDS, Names.of(result.stations)
        )
    figures = {"Backups": whole(len(result.comparison.targets))}
    if len(result.subjects) == 1:
        figures |= comparison.figures(result.comparison, result.subject.unit)
    lines = _backups_finding(result)
    step = "When a station is out of order, vsray predict gives its readings from the others."
    title = "Backups for real stations"
    risks = comparison.narrow_ranges(result.comparison.overall("coverage"))
    return Page(title, lines, about(result.subject), figures, sections, risks, [step])


def _backups_finding(result: Backups) -> list[str]:
    stations = result.comparison.targets["station"].unique()
    whose = f"{len(stations):,} stations"
    if len(stations) == 1:
        whose = f"station {Names.of(result.stations)(stations[0])}"
    errors = []
    for subject in result.subjects:
        mae = result.comparison.of_variable(subject.variable).overall("mae")
        errors.append(f"{with_unit(mae, subject.unit)} for {spoken(subject.variable)}")
    coverage = result.comparison.overall("coverage")
    lines = [
        f"From the other stations, the backups of {whose} were off in the test, on average, "
        f"by {'; '.join(errors)}.",
        f"Their 90% intervals held {coverage:.0%} of the test readings.",
    ]
    names = Names.of(result.stations)

    def labels(channels: Iterable[Channel]) -> list[str]:
        return [f"{spoken(each.variable)} at {names(each.station)}" for each in channels]

    rare = f"Rarer than every {result.subject.step}, so each needs a run with its own --variable"
    remarks = {
        "No other station helps, so the weekly profile stands in for": labels(result.profile_only),
        "No backup, for lack of readings there or elsewhere": labels(result.skipped),
        rare: result.too_rare,
    }
    return lines + [f"{text}: {listing(items, 12)}." for text, items in remarks.items() if items]


def _map(sites: pd.DataFrame, column: str, title: str, stations: pd.DataFrame) -> go.Figure:
    """Colour the sites by a column, with the real stations as black dots."""
    plot = _sites_map(sites, column, title, stations)
    placed = maps.placed(stations)
    dots = {"color": "black", "size": 5}
    return maps.add_points(plot, placed, ["station"] * len(placed), labelled=False, marker=dots)


def _map_of_means(sites: pd.DataFrame, title: str, stations: pd.DataFrame) -> go.Figure:
    """Colour the sites by their estimated means, and the stations alike by their measured ones."""
    plot = _sites_map(sites, "mean", title, stations)
    measured = maps.placed(stations).dropna(subset="mean")
    every = pd.concat([sites["mean"], measured["mean"]])
    circles = {"color": measured["mean"].tolist(), "size": 11, "line": {"width": 1.5}}
    details = (f"measured {figure(mean)}" for mean in measured["mean"])
    maps.add_points(plot, measured, details, labelled=True, marker=circles)
    shared = {"colorscale": "Viridis", "cmin": every.min(), "cmax": every.max()}
    return plot.update_traces(marker=shared)


def _sites_map(sites: pd.DataFrame, column: str, title: str, stations: pd.DataFrame) -> go.Figure:
    """Draw the sites as squares, on a map that has room for the stations too."""
    plot = maps.empty(pd.concat([sites[POSITION], maps.placed(stations)[POSITION]]), title)
    size = float(np.clip(330 / np.sqrt(len(sites)), 2, 16))
    symbol = np.where(sites["outside"], "x", "square")
    is_few = len(sites) <= _MOST_LABELLED
    return maps.add_values(plot, sites, column, labelled=is_few, size=size, symbol=symbol)
