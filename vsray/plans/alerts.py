"""From a plan's kept sensors to alerts: a drift, a dead sensor, or a change in the network."""

from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import pandas as pd

from vsray.methods import changes
from vsray.methods.drift import (
    FEWEST_STATIONS,
    Course,
    PeerDriftDetector,
    day_numbers,
    missing_days,
)
from vsray.network import Array
from vsray.network.clock import DAY, HOUR, stamps
from vsray.network.panel import Panel
from vsray.plans.readings import Timeline
from vsray.results.monitoring import (
    Alert,
    DeadSensor,
    Drift,
    MissingDays,
    NetworkChange,
    UnderTwoDays,
    UnknownSeason,
    Untested,
    VariableCheck,
)

_DEAD_AFTER = 2 * DAY
_STICKING = timedelta(days=3)  # for so long, a stuck sensor can look like a drift
_LONG_PAUSE = 14  # days
_DAYS_SHOWN_BEFORE = 28


def check(timeline: Timeline) -> list[VariableCheck]:
    """Test the new readings of each variable."""
    checks = []
    channels = timeline.new.channels
    for name in dict.fromkeys(channel.variable for channel in channels):
        part = timeline.take([channel for channel in channels if channel.variable == name])
        result = _check_silence(part)
        checks.append(_check_drift(part, result) if _can_test_drift(part.history) else result)
    return checks


def _check_silence(timeline: Timeline) -> VariableCheck:
    """Find the dead sensors. A stuck one is among them, since its readings fail the checks."""
    panel = timeline.whole
    kind = panel.variables[0]
    # No sensor is dead for want of the files before the input.
    missing = missing_days(panel)[day_numbers(panel)][: timeline.first_given]
    start = max(timeline.tested.start, int(np.flatnonzero(missing).max(initial=-1)) + 1)
    steps = max(panel.grid.steps_in(_DEAD_AFTER), 2)
    dates = _dates(panel)[day_numbers(panel)]
    alerts: list[Alert] = []
    for station, present in zip(panel.stations, panel.mask[start:].T, strict=True):
        gaps = start + np.flatnonzero(np.diff(present, prepend=True, append=True)).reshape(-1, 2)
        for first, stop in gaps[gaps[:, 1] - gaps[:, 0] >= steps].tolist():
            ended = dates[stop] if stop < len(dates) else None
            days = (dates[first], dates[first + steps - 1], ended)
            alerts.append(DeadSensor(station, kind.name, *days, perhaps_earlier=first == start))

    is_short = (len(panel.grid) - start) * panel.grid.step < _DEAD_AFTER
    untested: list[Untested] = [UnderTwoDays()] if is_short else []
    reporting = panel[max(timeline.tested.start, timeline.first_given) :].mask.mean(axis=0)
    stations = pd.Index(panel.stations, name="station")
    sensors = pd.DataFrame({"reporting": reporting, "smallest_drift": np.nan}, stations)
    return VariableCheck(kind.name, kind.unit, alerts, untested, sensors)


def _can_test_drift(history: Panel) -> bool:
    kind = history.variables[0]
    if kind.circular or kind.accumulates or history.grid.step > DAY:
        return False
    days = history.mask.any(axis=1).sum() * history.grid.step / DAY
    return len(history.channels) >= FEWEST_STATIONS and days >= changes.FEWEST_DAYS


def _check_drift(timeline: Timeline, silence: VariableCheck) -> VariableCheck:
    """Add the drifts of stations, and the changes in the whole network, to the dead sensors."""
    detector = PeerDriftDetector.fitted(timeline.history.averaged(HOUR))
    scale = detector.scale
    unit = None if scale.relative else silence.unit
    first_day = int(day_numbers(timeline.new)[timeline.tested.start])
    panel = timeline.whole.averaged(HOUR)
    dates = _dates(panel)
    missing = missing_days(panel)

    def alert_of(
        kind: type[Alert], station: str | None, change: changes.Change, course: Course
    ) -> Alert:
        return kind(
            station=station,
            variable=silence.variable,
            since=dates[change.since],
            detected=dates[change.detected],
            ended=None if change.ended is None else dates[change.ended],
            size=course.size,
            unit=unit,
            days=pd.Series(course.days, dates),
        )

    alerts = list(silence.alerts)
    dead_since = {alert.station: alert.since for alert in alerts if not alert.ended}
    errors = detector.errors(panel)
    drifts = detector.drifts(panel, errors, first_day)
    own_errors = detector.errors(panel, drifts) if drifts else errors
    for drift in drifts:
        station = panel.stations[drift.column]
        dies = dead_since.get(station, date.max)
        if dates[drift.since] + _STICKING < dies:
            alert = alert_of(Drift, station, drift, detector.drift_course(panel, own_errors, drift))
            alerts.append(replace(alert, ended=alert.ended or dead_since.get(station)))
    level, test = detector.network_level(panel)
    for change in changes.network_changes(level, test, detector.learned_days, first_day, missing):
        alerts.append(
            alert_of(NetworkChange, None, change, detector.network_course(panel, level, change))
        )

    untested = list(silence.untested)
    lacking = np.flatnonzero(missing[: np.flatnonzero(~missing).max()])
    lacking = lacking[lacking >= detector.learned_days]
    if lacking.size:
        spans = np.split(dates[lacking], np.flatnonzero(np.diff(lacking) > 1) + 1)
        untested.append(MissingDays(tuple((span[0], span[-1]) for span in spans)))
    if test.against_recent and lacking.size > _LONG_PAUSE:
        untested.append(UnknownSeason(silence.variable, lacking.size))

    shown = slice(max(first_day - _DAYS_SHOWN_BEFORE, 0), None)
    departures = pd.DataFrame(detector.departures(own_errors), dates, panel.stations)
    network = pd.Series(scale.network_sizes(detector.history, level), dates)
    return replace(
        silence,
        unit=unit,
        alerts=alerts,
        untested=untested,
        sensors=silence.sensors.assign(smallest_drift=detector.smallest_drifts(errors)),
        departures=departures.iloc[shown],
        network_departure=network.iloc[shown],
    )


def _dates(panel: Panel) -> Array:
    """Return the local date of each of a panel's `day_numbers`."""
    first = stamps(panel.grid.instants[:1], panel.grid.zone)[0].date()
    return pd.date_range(first, periods=day_numbers(panel)[-1] + 1).date
