"""From a plan's kept sensors to alerts: a drift, a death, or a change in the whole network."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from vsray.errors import listing
from vsray.methods import changes
from vsray.methods.drift import FEWEST_STATIONS, PeerDriftDetector, day_numbers, missing_days
from vsray.network import Array, gaps
from vsray.network.clock import DAY, HOUR, stamps
from vsray.network.panel import Panel
from vsray.plans.readings import Record
from vsray.report.words import with_unit

_DEAD_AFTER = 2 * DAY
_STICKING = pd.Timedelta(days=3)  # for so long, a stuck sensor can look like a drift
_LONG_PAUSE = 14  # days
Alert = dict[str, Any]


@dataclass(frozen=True)
class Checked:
    """Of one variable."""

    alerts: list[Alert]
    """Also those that are over."""
    sensors: pd.DataFrame
    """A row for each, with its `smallest_drift`: a share, or else in the variable's unit. It is NaN
    for one that could not be tested."""
    days: pd.DataFrame = field(default_factory=pd.DataFrame)
    """By date and station, how far it lay from its peers, in the same way."""
    level: pd.Series = field(default_factory=lambda: pd.Series(dtype=float))
    """By date, how far the network lay from its usual level."""
    notes: list[str] = field(default_factory=list)


def check(record: Record) -> dict[str, Checked]:
    """Test the new readings of each variable, from the record's `start` to its `stop`."""
    learned = record.learned
    before = np.arange(len(learned.grid))[:, None] < record.arrived
    whole = replace(learned, values=np.where(before, learned.values, record.new.values))
    whole = whole[: record.stop]
    # What the plan learned from must not take in the very readings that are on trial.
    learned_rows = np.flatnonzero(learned.mask.any(axis=1)).max(initial=0) + 1
    history = learned[: min(learned_rows, record.start)]
    checked = {}
    for name in dict.fromkeys(channel.variable for channel in whole.channels):
        own = [channel for channel in whole.channels if channel.variable == name]
        checked[name] = _variable(history.take(own), whole.take(own), record.start, record.given)
    return checked


def _variable(history: Panel, whole: Panel, start: int, given: int) -> Checked:
    kind = whole.variables[0]
    step = whole.grid.step
    # No sensor is dead for want of the files before the input.
    missing = missing_days(whole)[day_numbers(whole)]
    unbroken = max(start, int(np.flatnonzero(missing[:given]).max(initial=-1)) + 1)
    deaths = _deaths(whole, unbroken)
    notes = []
    if (len(whole.grid) - unbroken) * step < _DEAD_AFTER:
        notes.append("Not tested for dead sensors, which needs the readings of two days.")
    sensors = pd.DataFrame({"station": whole.stations, "variable": kind.name}).assign(
        reporting=whole[max(start, given) :].mask.mean(axis=0), smallest_drift=np.nan
    )
    if (
        kind.circular
        or kind.accumulates
        or step > DAY
        or len(whole.channels) < FEWEST_STATIONS
        or history.mask.any(axis=1).sum() * step < changes.FEWEST_DAYS * DAY
    ):
        return Checked(deaths, sensors, notes=notes)
    trial = _Trial(history.averaged(HOUR), whole.averaged(HOUR), day_numbers(whole)[start])
    drifts, errors, smallest = trial.drifts()
    shifts, level, network_notes = trial.network()
    dying = {each["station"]: pd.Timestamp(each["since"]) for each in deaths if not each["ended"]}
    drifts = [
        each
        for each in drifts
        if pd.Timestamp(each["since"]) + _STICKING < dying.get(each["station"], pd.Timestamp.max)
    ]
    shown = slice(max(trial.first_day - 28, 0), None)
    return Checked(
        deaths + drifts + shifts,
        sensors.assign(smallest_drift=smallest, drift_unit="share" if trial.gains else kind.unit),
        errors[shown],
        level[shown],
        notes + trial.untested() + network_notes,
    )


@dataclass(frozen=True)
class _Trial:
    """One variable's readings, at steps of an hour or more. Its days are counted from the first."""

    history: Panel
    whole: Panel
    first_day: int

    @cached_property
    def watch(self) -> PeerDriftDetector:
        return PeerDriftDetector.fitted(self.history)

    @property
    def gains(self) -> bool:
        """Whether faults are gains, and not offsets."""
        return self.watch.softening is not None

    @property
    def learned_days(self) -> int:
        return day_numbers(self.history)[-1] + 1

    @cached_property
    def dates(self) -> pd.DatetimeIndex:
        grid = self.whole.grid
        first = stamps(grid.instants[:1], grid.zone)[0].date()
        return pd.date_range(first, periods=day_numbers(self.whole)[-1] + 1)

    @cached_property
    def missing(self) -> Array:
        return missing_days(self.whole)

    @property
    def lacking(self) -> Array:
        """The missing days between the plan's own period and the latest reading."""
        days = np.flatnonzero(self.missing)
        latest = np.flatnonzero(~self.missing).max()
        return days[(days >= self.learned_days) & (days < latest)]

    def untested(self) -> list[str]:
        """Return a note on the days that are lacking, if any are."""
        if not len(self.lacking):
            return []
        stretches = np.split(self.lacking, np.flatnonzero(np.diff(self.lacking) > 1) + 1)
        dates = self.dates.strftime("%Y-%m-%d")
        spans = listing(f"from {dates[days[0]]} to {dates[days[-1]]}" for days in stretches)
        return [
            f"There are no readings {spans}. So a drift that began then is not tested unless it "
            f"is large, and the {changes.MEMORY} days that follow are tested less keenly. Ingest "
            "those readings into the plan's dataset, or give their files too."
        ]

    def drifts(self) -> tuple[list[Alert], pd.DataFrame, Array]:
        """With the daily departures, and each station's smallest drift if it could be tested."""
        watch, stations = self.watch, self.whole.stations
        faults, errors = watch.faults(self.whole, self.learned_days, self.first_day)
        smallest = watch.detectable(self.history, errors[: self.learned_days]) - self.gains
        return (
            [self._alert(each.station, each.change, each.ended, each.size) for each in faults],
            pd.DataFrame(self._departure(errors, watch.spread), self.dates, stations),
            np.where(changes.is_tested(errors), smallest, np.nan),
        )

    def network(self) -> tuple[list[Alert], pd.Series, list[str]]:
        """With the daily departure of its level, and a note on what could not be tested."""
        whole, watch, day = self.whole, self.watch, day_numbers(self.whole)
        # The median of two would follow either one's fault.
        enough = whole.mask.sum(axis=1) >= max(FEWEST_STATIONS, len(whole.channels) // 2 + 1)
        levels, weekday = np.full((len(self.dates), 24), np.nan), np.zeros(len(self.dates), int)
        levels[day, whole.grid.calendar[1] // HOUR] = np.where(
            enough, gaps.quantiles(watch.scaled(whole).T, [0.5])[0], np.nan
        )
        weekday[day] = whole.grid.weekday
        left, test = changes.unusual_level(levels, weekday, self.learned_days)
        alerts = []
        found = changes.network_changes(left, test, self.learned_days, self.first_day, self.missing)
        for change, ended in found:
            span = whole[slice(*np.searchsorted(day, [change.since, change.until]))]
            reporting = np.flatnonzero(span.mask.any(axis=0)).tolist()
            size = np.median(
                [watch.size_of(span, each, change.shift, evenly=True) for each in reporting]
            )
            alerts.append(self._alert(None, change, ended, float(size)))
        notes = []
        if test.against_recent and len(self.lacking) > _LONG_PAUSE:
            notes.append(
                f"A change in the whole network's {whole.variables[0].name} in the "
                f"{len(self.lacking)} days without readings cannot be told from the season, with "
                "under a year of history."
            )
        level = pd.Series(self._departure(left, np.median(watch.spread)), self.dates)
        return alerts, level, notes

    def _departure(self, scaled: Array, spread: Array | np.floating) -> Array:
        return np.expm1(scaled * spread) if self.gains else scaled * spread

    def _alert(
        self, station: str | None, change: changes.Change, ended: int | None, size: float
    ) -> Alert:
        kind, size = self.whole.variables[0], size - self.gains
        since, found, until = (
            None if day is None else f"{self.dates[day]:%Y-%m-%d}"
            for day in (change.since, change.found, ended)
        )
        amount = f"{abs(size):.0%}" if self.gains else with_unit(abs(size), kind.unit)
        how = f"about {amount} {'higher' if size > 0 else 'lower'} than"
        message = (
            f"{station} has read {kind.name} {how} the others imply"
            if station
            else f"The whole network's {kind.name} has been {how} is usual"
        )
        message += f" since {since}" + (f", until {until}." if until else ".")
        if not (station or until):
            message += " Check the virtual sensors with spot measurements."
        about = {"station": station, "variable": kind.name, "since": since, "detected": found}
        what = "drift" if station else "network"
        return about | {"kind": what, "ended": until, "size": size, "message": message}


def _deaths(panel: Panel, start: int) -> list[Alert]:
    """Two days or more on trial without a usable reading. A stuck sensor has none, since its
    readings fail the checks."""
    grid, alerts, steps = panel.grid, [], max(panel.grid.steps_in(_DEAD_AFTER), 2)

    def date(row: int) -> str:
        return f"{stamps(grid.instants[[row]], grid.zone)[0]:%Y-%m-%d}"

    for channel, there in zip(panel.channels, panel.mask[start:].T, strict=True):
        ends = start + np.flatnonzero(np.diff(there, prepend=True, append=True)).reshape(-1, 2)
        for first, stop in ends[ends[:, 1] - ends[:, 0] >= steps]:
            since, ended = date(first), date(stop) if stop < len(grid) else None
            message = (
                f"{channel.station} has given no usable reading of {channel.variable} since "
                + "at least " * bool(first == start)
                + since
                + (f", until {ended}." if ended else ".")
            )
            alerts.append(
                channel._asdict()
                | {"since": since, "detected": date(first + steps - 1), "kind": "dead"}
                | {"ended": ended, "size": None, "message": message}
            )
    return alerts
