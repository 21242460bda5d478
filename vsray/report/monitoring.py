"""The report of `monitor`."""

import pandas as pd
import plotly.graph_objects as go

from vsray.errors import listing
from vsray.methods.changes import FEWEST_DAYS, MEMORY
from vsray.methods.drift import FEWEST_STATIONS
from vsray.report import plots
from vsray.report.page import Columns, Page, Section, Table, percent, whole
from vsray.report.words import with_unit
from vsray.results import monitoring
from vsray.results.monitoring import Alert, Monitoring, SpotVerdict, VariableCheck

_MOST_PLOTS = 24
_NOT_TESTED = (
    f"Not fully tested for drift, which needs {FEWEST_STATIONS} kept sensors, {FEWEST_DAYS} days "
    f"of history, readings of the last {MEMORY} days, and neither a direction nor rain"
)
_SENSOR = {"station": "Station", "variable": "Variable"}
_KEPT: Columns = {**_SENSOR, "reporting": ("Reporting", percent), "drift": "Smallest drift"}
_SPOT_CHECKS: Columns = {
    **_SENSOR,
    "verdict": "Verdict",
    "readings": ("Readings", whole),
    "mae": "MAE",
    "planned_mae": "Planned",
    "bias": "Bias",
    "coverage": ("In interval", percent),
}


def words(item: Alert | monitoring.Untested | monitoring.Recommendation) -> str:
    """Return the message of an alert, the note on what is untested, or the reasons to measure."""
    match item:
        case monitoring.Drift():
            change = f"{_difference(item)} the others imply"
            return f"{item.station} has read {item.variable} {change} since {_span(item)}"
        case monitoring.NetworkChange():
            change = f"{_difference(item)} is usual"
            text = f"The whole network's {item.variable} has been {change} since {_span(item)}"
            advice = "Check the virtual sensors with spot measurements."
            return text if item.ended else f"{text} {advice}"
        case monitoring.DeadSensor():
            span = f"at least {_span(item)}" if item.perhaps_earlier else _span(item)
            return f"{item.station} has given no usable reading of {item.variable} since {span}"
        case monitoring.UnderTwoDays():
            return "Not tested for dead sensors, which needs the readings of two days."
        case monitoring.MissingDays():
            spans = listing(f"from {first} to {last}" for first, last in item.spans)
            return (
                f"There are no readings {spans}. So a drift that began then is not tested unless "
                f"it is large, and the {MEMORY} days that follow are tested less keenly. Ingest "
                "those readings into the plan's dataset, or give their files too."
            )
        case monitoring.UnknownSeason():
            return (
                f"A change in the whole network's {item.variable} in the {item.days} days without "
                "readings cannot be told from the season, with under a year of history."
            )
        case monitoring.Recommendation():
            reasons = [f"leans on {name}, which has an alert" for name in item.suspect_inputs]
            if item.failed:
                reasons.append(item.failed)
            if pd.notna(item.relative_mae):
                reasons.append(f"an error of {item.relative_mae:.0%}")
            return "; ".join([*reasons, f"last measured on {item.last_measured}"])
    raise TypeError(item)


def _span(alert: Alert) -> str:
    return f"{alert.since}, until {alert.ended}." if alert.ended else f"{alert.since}."


def _difference(alert: Alert) -> str:
    assert alert.size is not None
    direction = "higher" if alert.size > 0 else "lower"
    return f"about {_size(abs(alert.size), alert.unit)} {direction} than"


def _size(size: float, unit: str | None) -> str:
    return f"{size:.0%}" if unit is None else with_unit(size, unit)


def screening_notes(screening: monitoring.Screening) -> list[str]:
    counts = {
        "readings were invalid, and were not used": screening.invalid,
        "unknown stations were ignored": screening.unknown_stations,
    }
    return [f"{count:,} {what}." for what, count in counts.items() if count] + screening.notes


def _kept_sensors(result: Monitoring) -> pd.DataFrame:
    """Return the table of sensors, with the smallest `drift` in words where it was tested."""
    drifts = [
        None if pd.isna(size) else _size(size, check.unit)
        for check in result.checks
        for size in check.sensors["smallest_drift"]
    ]
    return result.sensors.assign(drift=pd.array(drifts, "str"))


def lines(result: Monitoring) -> list[str]:
    def names(rows: pd.DataFrame) -> pd.Series:
        if len(result.checks) == 1:
            return rows["station"]
        return rows["station"] + " (" + rows["variable"] + ")"

    sensors = _kept_sensors(result)
    tested = sensors.dropna(subset="drift")
    lists = {
        "The smallest drift that shows within two weeks": names(tested) + " " + tested["drift"],
        _NOT_TESTED: names(sensors.drop(tested.index)),
        "Outages that are over": [
            f"{outage.station} from {outage.since} to {outage.ended}" for outage in result.outages
        ],
    }
    for verdict, rows in result.spot_checks.groupby("verdict"):
        lists[f"Spot measurements, {verdict}"] = names(rows)
    lists["Take spot measurements next at"] = [site.channel.station for site in result.measure_next]

    count = len(result.alerts)
    alerts = {0: "No alert", 1: "1 alert"}.get(count, f"{count:,} alerts")
    text = [
        f"{alerts} for the {sensors['station'].nunique():,} kept stations of {result.run}, from "
        f"{result.first} to {result.last}.",
        *(f"{alert.detected}: {words(alert)}" for alert in result.alerts),
        *(f"{label}: {listing(items, 12)}." for label, items in lists.items() if len(items)),
    ]
    if (result.spot_checks["verdict"] == SpotVerdict.WORSE).any():
        text.append("`vsray refit` retrains the virtual sensors that have been measured.")
    return [*text, *map(words, result.untested), *screening_notes(result.screening)]


def page(result: Monitoring) -> Page:
    sites = pd.DataFrame(result.summary(words)["measure_next"])
    spots = "Readings at retired sites, against their virtual sensors."
    if result.spot_checks.empty:
        spots = "The input has no reading of a retired site."
    sections = [
        *(_departures(check, result.alerts) for check in result.checks if len(check.departures)),
        Section(
            "Kept sensors",
            "A sudden drift of the size shown is named within two weeks about half of the time.",
            table=Table.of(_kept_sensors(result), _KEPT),
        ),
        Section("Where to measure next", table=Table.of(sites, {**_SENSOR, "why": "Why"})),
        Section("Spot measurements", spots, table=Table.of(result.spot_checks, _SPOT_CHECKS)),
    ]
    period = f"{result.first} to {result.last}"
    return Page(f"Monitoring {result.run}", lines(result), period, sections=sections)


def _departures(check: VariableCheck, alerts: list[Alert]) -> Section:
    """Plot the whole network, then the stations with an alert, and then the others."""

    def alerts_at(station: str | None) -> list[Alert]:
        return [a for a in alerts if a.station == station and a.variable == check.variable]

    title = "The whole network, from its usual level"
    charts = [_plot(title, check.network_departure, check.unit, alerts_at(None))]
    stations = sorted(check.departures.dropna(axis=1, how="all"), key=lambda s: not alerts_at(s))
    for station in stations[:_MOST_PLOTS]:
        charts.append(_plot(station, check.departures[station], check.unit, alerts_at(station)))
    text = (
        "How far each station lay from what the others imply, by day and over ten days. An alert "
        "is shaded from its start."
    )
    return Section(check.variable, text, charts, columns=3)


def _plot(title: str, days: pd.Series, unit: str | None, alerts: list[Alert]) -> go.Figure:
    if unit is None:
        days = 100 * days
        unit = "%"
    plot = plots.canvas(220, title, y=unit, showlegend=False)
    dots = {"color": plots.GREY, "size": 3}
    plot.add_scatter(x=days.index, y=days, mode="markers", marker=dots, name="day")
    smooth = days.rolling(10, 7).mean()
    plot.add_scatter(x=days.index, y=smooth, mode="lines", line_color=plots.BLUE, name="ten days")
    for alert in alerts:
        end = alert.ended or days.index[-1]
        plot.add_vrect(alert.since, end, fillcolor=plots.RED, opacity=0.12, line_width=0)
    return plot
