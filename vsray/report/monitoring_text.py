"""What `monitor` says."""

import pandas as pd

from vsray.errors import Caution, listing
from vsray.methods.changes import FEWEST_DAYS, MEMORY
from vsray.methods.drift import FEWEST_STATIONS
from vsray.report.naming import Names
from vsray.report.words import counted, day, joined, spoken, with_unit
from vsray.results import monitoring
from vsray.results.monitoring import Alert, AlertState, Monitoring, SpotVerdict

_MOST_NAMED = 12
_MOST_SPELLED_OUT = 5  # alerts of one state; the report has them all
_SPOT_VERDICTS = {
    SpotVerdict.AS_PLANNED: "the estimates are as good as planned",
    SpotVerdict.TOO_LITTLE: "there is too little to tell",
    SpotVerdict.WORSE: "the estimates are worse than planned",
}
_NOT_TESTED = (
    f"Not fully tested for drift, which needs {FEWEST_STATIONS} kept sensors, {FEWEST_DAYS} days "
    f"of history, readings of the last {MEMORY} days, and neither a direction nor rain"
)


def words(item: Alert | monitoring.Untested | monitoring.Recommendation, names: Names) -> str:
    """Return the message of an alert, the note on what is untested, or the reasons to measure."""
    match item:
        case Alert():
            return _message(item, names)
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
                f"A change in the whole network's {spoken(item.variable)} in the {item.days} days "
                "without readings cannot be told from the season, with under a year of history."
            )
        case monitoring.Recommendation():
            reasons = [f"leans on {names(s)}, which has an alert" for s in item.suspect_inputs]
            if item.failed:
                reasons.append(item.failed)
            if pd.notna(item.relative_mae):
                reasons.append(f"an error of {item.relative_mae:.0%}")
            return "; ".join([*reasons, f"last measured on {item.last_measured}"])
    raise TypeError(item)


def _message(alert: Alert, names: Names) -> str:
    variable = spoken(alert.variable)
    is_earlier = isinstance(alert, monitoring.DeadSensor) and alert.perhaps_earlier
    since = f"{day(alert.since)} or earlier" if is_earlier else day(alert.since)
    when = f"from {since} until {day(alert.ended)}" if alert.ended else f"since {since}"
    station = names(alert.station or "")
    if alert.size is None:
        verb = "gave" if alert.ended else "has given"
        return f"{station} {verb} no usable reading of {variable} {when}."
    direction = "higher" if alert.size > 0 else "lower"
    change = f"about {size(abs(alert.size), alert.unit)} {direction}"
    if alert.station is None:
        verb = "was" if alert.ended else "has been"
        return f"The whole network's {variable} {verb} {change} than usual {when}."
    verb = "read" if alert.ended else "has read"
    return f"{station} {verb} {variable} {change} than the other stations imply {when}."


def size(change: float, unit: str | None) -> str:
    """Return a share, or a change in this unit."""
    return f"{change:.0%}" if unit is None else with_unit(change, unit)


def screening_notes(screening: monitoring.Screening) -> list[str]:
    counts = {
        "readings were invalid, and were not used": screening.invalid,
        "unknown stations were ignored": screening.unknown_stations,
    }
    cautions = [Caution(f"{count:,} {what}.") for what, count in counts.items() if count]
    return [*cautions, *screening.notes]


def lines(result: Monitoring) -> list[str]:
    """Return all that the command prints."""
    return [*finding(result), *risks(result), *notes(result), *next_steps(result)]


def finding(result: Monitoring) -> list[str]:
    """Return the headline, a line for each alert that stands, and one for all the others."""
    names = Names.of(result.stations)
    said = [_headline(result)]
    for state in (AlertState.NEW, AlertState.OPEN):
        alerts = result.with_state(state)
        said += [f"{state.capitalize()}: {_message(a, names)}" for a in alerts[:_MOST_SPELLED_OUT]]
        if more := alerts[_MOST_SPELLED_OUT:]:
            said.append(f"{state.capitalize()} too, at: {_places(more, names)}.")
    for state in (AlertState.ACKNOWLEDGED, AlertState.ENDED):
        if alerts := result.with_state(state):
            said.append(f"{state.capitalize()}: {_places(alerts, names)}.")
    return said


def _headline(result: Monitoring) -> str:
    counts = {state: len(result.with_state(state)) for state in AlertState}
    standing = [
        counted(counts[state], f"{state} alert")
        for state in (AlertState.NEW, AlertState.OPEN)
        if counts[state]
    ]
    kept = counted(result.sensors["station"].nunique(), "kept station")
    period = f"from {day(result.first)} to {day(result.last)}"
    nothing = "No new or open alert" if result.alerts else "No alert"
    text = f"{joined(standing) or nothing} at the {kept}, {period}."
    if result.needs_attention and not standing:
        text += " Some have ended without being acknowledged."
    return text


def _places(alerts: list[Alert], names: Names) -> str:
    counts = pd.Series([alert.station or "" for alert in alerts]).value_counts()
    places = [
        (names(station) or "the whole network")
        + (f" {counts[station]} times" if counts[station] > 1 else "")
        for station in names.ordered(counts.index)
    ]
    return listing(places, _MOST_NAMED)


def next_steps(result: Monitoring) -> list[str]:
    names = Names.of(result.stations)
    standing = result.with_state(AlertState.NEW, AlertState.OPEN)
    steps = []
    if faulty := {alert.station for alert in standing if alert.station}:
        steps.append(
            "Have these checked on site, since the estimates that lean on them are off too: "
            f"{names.listing(faulty, 5)}."
        )
    if result.needs_attention:
        steps.append(
            "Once an alert is in hand, run this again with --acknowledge and the station's id, or "
            "the word network. It then no longer sets the exit status."
        )
    if (result.spot_checks["verdict"] == SpotVerdict.WORSE).any():
        steps.append("Retrain the virtual sensors that were worse than planned (vsray refit).")
    if sites := [names(site.channel.station) for site in result.measure_next]:
        is_urgent = any(alert.station is None for alert in standing)
        when = "now, since the whole network has changed" if is_urgent else "next"
        steps.append(
            f"To test the estimates, measure at these retired sites {when}: {listing(sites)}."
        )
    return steps


def risks(result: Monitoring) -> list[str]:
    """Say what the absence of an alert does not rule out."""
    names = Names.of(result.stations)
    untested = [words(item, names) for item in result.untested]
    sensors = result.sensors
    if len(blind := sensors[sensors["smallest_drift"].isna()]):
        untested.append(f"{_NOT_TESTED}: {_sensors(blind, result)}.")
    return list(map(Caution, untested))


def notes(result: Monitoring) -> list[str]:
    names = Names.of(result.stations)
    said = [
        f"Against readings at retired sites, {_SPOT_VERDICTS[verdict]}: {_sensors(rows, result)}."
        for verdict, rows in result.spot_checks.groupby("verdict")
    ]
    if result.outages:
        said.append(f"Outages that are over: {_places(result.outages, names)}.")
    return said + screening_notes(result.screening)


def _sensors(rows: pd.DataFrame, result: Monitoring) -> str:
    names = Names.of(result.stations)
    variables = names.in_order(rows.set_index("station"))["variable"]
    if len(result.checks) == 1:
        return listing(map(names, variables.index), _MOST_NAMED)
    each = (f"{spoken(variable)} at {names(station)}" for station, variable in variables.items())
    return listing(each, _MOST_NAMED)
