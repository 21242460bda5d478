"""The report of `monitor`: the state of each kept station, and then the evidence for its alerts."""

from datetime import timedelta

import pandas as pd
import plotly.graph_objects as go

from vsray.report import maps, plots
from vsray.report import monitoring_text as text
from vsray.report.maps import Mark
from vsray.report.naming import Names
from vsray.report.page import Columns, Page, Section, Table, percent, whole
from vsray.report.words import spoken
from vsray.results.monitoring import Alert, AlertState, Monitoring, Status, VariableCheck

_MOST_PLOTS = 24
_FIRST_PAGE_ROWS = 16
_SHOWN_AROUND = timedelta(days=42)
_MARKS: dict[str, Mark] = {
    Status.NEW: Mark("new alert", plots.RED, "x", 1.7),
    Status.OPEN: Mark("open alert", plots.ORANGE, "triangle-up", 1.6),
    Status.ACKNOWLEDGED: Mark("acknowledged", plots.INK, "diamond", 1.3),
    Status.UNTESTED: Mark("not fully tested", "white", "square"),
    Status.SOUND: Mark("no alert", plots.SKY, "circle"),
}
_COUNTED = {
    AlertState.NEW: "New alerts",
    AlertState.OPEN: "Open from earlier",
    AlertState.ACKNOWLEDGED: "Acknowledged",
    AlertState.ENDED: "Ended",
}
_SENSITIVITY = (
    "A sudden drift of the size in the last column is found within two weeks about half of the "
    "time. A smaller one is found less often."
)
_SENSOR = {"station": "Station", "name": "Name", "variable": "Variable"}
_KEPT: Columns = {
    **_SENSOR,
    "status": "Status",
    "reporting": ("Reporting", percent),
    "drift": "Drift that shows in two weeks",
}
_ALERTS: Columns = {"state": "State", "detected": "Detected", "message": "Alert", "reason": "Note"}
_SPOT_CHECKS: Columns = {
    **_SENSOR,
    "verdict": "Verdict",
    "readings": ("Readings", whole),
    "mae": "Average error",
    "planned_mae": "Planned",
    "bias": "Bias",
    "coverage": ("In interval", percent),
}


def summary(result: Monitoring) -> dict[str, object]:
    """Return what `--json` prints."""
    names = Names.of(result.stations)
    advice = {"risks": text.risks(result), "next_steps": text.next_steps(result)}
    return result.summary(lambda item: text.words(item, names)) | advice


def page(result: Monitoring) -> Page:
    names = Names.of(result.stations)
    sensors = _kept_sensors(result, names)
    sites = pd.DataFrame(summary(result)["measure_next"], columns=["station", "variable", "why"])
    spots = "Readings at retired sites, against their virtual sensors."
    if result.spot_checks.empty:
        spots = "The input has no reading of a retired site."
    sections = [
        *_alerts("New and open alerts", result.with_state(AlertState.NEW, AlertState.OPEN), names),
        *_alerts("Acknowledged alerts", result.with_state(AlertState.ACKNOWLEDGED), names),
        *_alerts("Alerts that have ended", result.with_state(AlertState.ENDED), names),
        *_alerts("Outages that are over", result.outages, names),
        *(_without_alerts(check, names) for check in result.checks if len(check.departures)),
        *([_every_sensor(sensors)] if len(sensors) > _FIRST_PAGE_ROWS else []),
        Section("Where to measure next", table=_named(sites, result, {**_SENSOR, "why": "Why"})),
        Section("Spot measurements", spots, table=_named(result.spot_checks, result, _SPOT_CHECKS)),
    ]
    return Page(
        title=f"The state of the run {result.run}",
        lines=text.finding(result),
        about=f"{result.first} to {result.last}",
        figures={label: whole(len(result.with_state(state))) for state, label in _COUNTED.items()},
        sections=sections,
        risks=text.risks(result),
        next_steps=text.next_steps(result),
        overview=_overview(sensors),
        notes=text.notes(result),
    )


def _named(rows: pd.DataFrame, result: Monitoring, columns: Columns) -> Table:
    return Table.of(rows.join(result.stations.filter(["name"]), on="station"), columns)


def _kept_sensors(result: Monitoring, names: Names) -> pd.DataFrame:
    """Return the sensors by station, the gravest first, with the smallest `drift` in words."""
    drifts = [
        None if pd.isna(size) else text.size(size, check.unit)
        for check in result.checks
        for size in check.sensors["smallest_drift"]
    ]
    sensors = result.sensors.assign(drift=pd.array(drifts, "str")).set_index("station")
    sensors = names.in_order(sensors.join(result.stations))
    return sensors.sort_values("status", key=lambda s: s.map(list(Status).index), kind="stable")


def _overview(sensors: pd.DataFrame) -> Section:
    stations = sensors[~sensors.index.duplicated()]  # each with its gravest status
    charts = maps.by_kind(stations, "status", _MARKS)
    remark = f"{_SENSITIVITY} {maps.unplaced(stations)}"
    if len(sensors) > _FIRST_PAGE_ROWS:
        remark += f" The table has the gravest {_FIRST_PAGE_ROWS} of {len(sensors):,} sensors."
    table = Table.of(sensors[:_FIRST_PAGE_ROWS].reset_index(), _KEPT)
    return Section("The kept stations", remark, charts, table)


def _every_sensor(sensors: pd.DataFrame) -> Section:
    return Section("Every kept sensor", table=Table.of(sensors.reset_index(), _KEPT))


def _alerts(title: str, alerts: list[Alert], names: Names) -> list[Section]:
    if not alerts:
        return []
    rows = pd.DataFrame({key: [getattr(alert, key, "") for alert in alerts] for key in _ALERTS})
    rows["message"] = [text.words(alert, names) for alert in alerts]
    charts = [_alert_plot(alert, names) for alert in alerts[:_MOST_PLOTS] if alert.size is not None]
    remark = ""
    if charts:
        remark = (
            "Each chart has the departure that its alert quotes, by day and over ten days. Zero "
            "is the level before it, and the dashed line is the size in the message."
        )
    return [Section(title, remark, charts, Table.of(rows, _ALERTS), columns=2)]


def _alert_plot(alert: Alert, names: Names) -> go.Figure:
    assert alert.days is not None
    assert alert.size is not None
    dates = alert.days.index
    end = alert.ended or dates[-1]
    days = alert.days[(dates >= alert.since - _SHOWN_AROUND) & (dates <= end + _SHOWN_AROUND)]
    place = names(alert.station) if alert.station else "The whole network"
    plot = _plot(f"{place}: {spoken(alert.variable)}", days, alert.unit)
    level = 100 * alert.size if alert.unit is None else alert.size
    quoted = {"mode": "lines", "line": {"color": plots.RED, "dash": "dash"}, "name": "the alert"}
    plot.add_scatter(x=[alert.since, end], y=[level, level], **quoted)
    return plot.add_vrect(alert.since, end, fillcolor=plots.RED, opacity=0.08, line_width=0)


def _without_alerts(check: VariableCheck, names: Names) -> Section:
    alerted = {alert.station for alert in check.alerts if alert.size is not None}
    stations = names.ordered(set(check.departures.dropna(axis=1, how="all")) - alerted)
    charts = [_plot(names(s), check.departures[s], check.unit) for s in stations[:_MOST_PLOTS]]
    if None not in alerted:
        charts.insert(0, _plot("The whole network", check.network_departure, check.unit))
    remark = (
        "How far each station lay from what the others imply, and the network from its usual "
        "level, by day and over ten days."
    )
    if len(stations) > _MOST_PLOTS:
        remark += f" These are the first {_MOST_PLOTS} of {len(stations):,} stations."
    return Section(f"{spoken(check.variable)} where there was no drift", remark, charts, columns=3)


def _plot(title: str, days: pd.Series, unit: str | None) -> go.Figure:
    if unit is None:
        days = 100 * days
        unit = "%"
    plot = plots.canvas(220, title, y=unit, showlegend=False, yaxis={"zeroline": True})
    dots = {"color": plots.GREY, "size": 3}
    plot.add_scatter(x=days.index, y=days, mode="markers", marker=dots, name="day")
    smooth = days.rolling(10, 5, center=True).mean()
    plot.add_scatter(x=days.index, y=smooth, mode="lines", line_color=plots.BLUE, name="ten days")
    return plot
