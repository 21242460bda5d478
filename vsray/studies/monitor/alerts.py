"""From one variable's kept sensors to alerts: a drift, a death, or a change in the whole
network."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from vsray.methods import changes
from vsray.modelling.watch import FEWEST_STATIONS, Watch, day_numbers
from vsray.network import gaps
from vsray.network.clock import DAY, HOUR, stamps
from vsray.network.panel import Panel
from vsray.report.words import with_unit

_DEAD_AFTER = 2 * DAY
Alert = dict[str, Any]


@dataclass(frozen=True)
class Checked:
    alerts: list[Alert]
    sensors: pd.DataFrame
    """A row for each, with its `smallest_drift`: a share, or else in the variable's unit."""
    days: pd.DataFrame
    """By date and station, how far it lay from its peers, in the same way."""
    level: pd.Series
    """By date, how far the network lay from its usual level."""


def check(learned: Panel, new: Panel, arrived: int, start: int, stop: int) -> Checked:
    """The new readings begin at the row `arrived`, and alerts are for those from `start` to
    `stop`."""
    kind, grid = new.variables[0], new.grid
    whole = replace(
        new, values=np.where(np.arange(len(grid))[:, None] < arrived, learned.values, new.values)
    )[:stop]
    alerts = _deaths(whole, arrived, start)
    sensors = pd.DataFrame(
        {
            "station": new.stations,
            "variable": kind.name,
            "reporting": new[start:stop].mask.mean(axis=0),
            "smallest_drift": np.nan,
        }
    )
    # What the plan learned from must not take in the very readings that are on trial.
    history = learned[: min(np.flatnonzero(learned.mask.any(axis=1)).max(initial=0) + 1, start)]
    if (
        kind.circular
        or kind.accumulates
        or grid.step > DAY
        or len(new.channels) < 2
        or history.mask.any(axis=1).sum() * grid.step < changes.FEWEST_DAYS * DAY
    ):
        return Checked(alerts, sensors, pd.DataFrame(), pd.Series(dtype=float))

    history, hourly = history.averaged(HOUR), whole.averaged(HOUR)
    watch, learned_days, first_day = (
        Watch.fitted(history),
        day_numbers(history)[-1] + 1,
        day_numbers(whole)[start],
    )
    dates = stamps(hourly.grid.instants[:1], grid.zone).tz_localize(None).normalize()[
        0
    ] + pd.to_timedelta(range(day_numbers(hourly)[-1] + 1), "D")
    relative, errors = watch.softening is not None, np.full((len(dates), len(new.channels)), np.nan)

    def departure(scaled: Any, spread: Any) -> Any:
        return np.expm1(scaled * spread) if relative else scaled * spread

    def when(day: int | None) -> str | None:
        return None if day is None else f"{dates[day]:%Y-%m-%d}"

    def alert(
        station: str | None, what: str, change: changes.Change, ended: int | None, size: float
    ) -> Alert:
        about = {
            "station": station,
            "variable": kind.name,
            "kind": what,
            "since": when(change.since),
            "detected": when(change.found),
        }
        amount = f"{abs(size):.0%}" if relative else with_unit(abs(size), kind.unit)
        who = (
            f"{station} has read {kind.name}"
            if station
            else f"The whole network's {kind.name} has been"
        )
        text = (
            f"{who} about {amount} {'higher' if size > 0 else 'lower'} than "
            f"{'the others imply' if station else 'is usual'} since {about['since']}"
        )
        text += (
            f", until {when(ended)}."
            if ended
            else "."
            if station
            else ". Check the virtual sensors with spot measurements."
        )
        return about | {"ended": when(ended), "size": size, "message": text}

    if len(new.channels) >= FEWEST_STATIONS:
        faults, errors = watch.faults(hourly, learned_days, first_day)
        drifts = [
            alert(each.station, "drift", each.change, each.ended, each.size - relative)
            for each in faults
        ]
        # A sensor that sticks looks like a drift until the checks have seen a day of it.
        dying = {
            each["station"]: pd.Timestamp(each["since"]) - pd.Timedelta(days=3) for each in alerts
        }
        alerts += [
            each
            for each in drifts
            if pd.Timestamp(each["since"]) < dying.get(each["station"], pd.Timestamp.max)
        ]
        sensors["smallest_drift"] = watch.detectable(history, errors[:learned_days]) - relative

    scaled, levels = watch.scaled(hourly), np.full((len(dates), 24), np.nan)
    middle = np.where(hourly.mask.mean(axis=1) > 0.5, gaps.quantiles(scaled.T, [0.5])[0], np.nan)
    levels[day_numbers(hourly), hourly.grid.calendar[1] // HOUR] = middle
    weekday = (
        pd.Series(hourly.grid.weekday)
        .groupby(day_numbers(hourly))
        .first()
        .reindex(range(len(dates)), fill_value=0)
        .to_numpy()
    )
    left, test = changes.unusual_level(levels, weekday, learned_days)
    for change, ended in changes.network_changes(left, test, learned_days, first_day):
        span = hourly[slice(*np.searchsorted(day_numbers(hourly), [change.since, change.until]))]
        size = np.median(
            [
                watch.size_of(span, int(n), change.shift)
                for n in np.flatnonzero(span.mask.any(axis=0))
            ]
        )
        alerts.append(alert(None, "network", change, ended, float(size) - relative))
    shown = slice(max(first_day - 28, 0), None)
    return Checked(
        alerts,
        sensors.assign(drift_unit="share" if relative else kind.unit),
        pd.DataFrame(departure(errors, watch.spread), dates, new.stations)[shown],
        pd.Series(departure(left, np.median(watch.spread)), dates)[shown],
    )


def _deaths(panel: Panel, arrived: int, start: int) -> list[Alert]:
    """Stations without a usable reading at the input's end, for two days or more. A stuck one has
    none, since its readings fail the checks."""
    grid, alerts = panel.grid, []
    for channel, there in zip(panel.channels, panel.mask.T, strict=True):
        last = np.flatnonzero(there).max(initial=-1)
        if len(grid) - max(last + 1, arrived) >= (steps := max(grid.steps_in(_DEAD_AFTER), 2)):
            rows = [min(last + 1, len(grid) - 1), max(max(last + 1, arrived) + steps - 1, start)]
            since, found = (f"{each:%Y-%m-%d}" for each in stamps(grid.instants[rows], grid.zone))
            message = (
                f"{channel.station} has given no usable reading of {channel.variable} since "
                f"{since}."
            )
            alerts.append(
                channel._asdict()
                | {
                    "kind": "dead",
                    "since": since,
                    "detected": found,
                    "ended": None,
                    "size": None,
                    "message": message,
                }
            )
    return alerts
