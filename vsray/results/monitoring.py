"""The result of `monitor`."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date, timedelta
from enum import StrEnum
from typing import Any, ClassVar

import pandas as pd

from vsray.evaluation.fitness import Fitness
from vsray.network.panel import Channel

_ALERT_KEYS = "station variable kind state since detected ended size acknowledged reason".split()


class AlertState(StrEnum):
    NEW = "new"
    OPEN = "open"
    ACKNOWLEDGED = "acknowledged"
    ENDED = "ended"


class Status(StrEnum):
    """How a kept sensor stands, from the gravest."""

    NEW = "new alert"
    OPEN = "open alert"
    ACKNOWLEDGED = "acknowledged"
    UNTESTED = "not fully tested"
    SOUND = "no alert"


@dataclass(frozen=True)
class Alert:
    kind: ClassVar[str]
    """Its name in the JSON."""
    station: str | None
    variable: str
    since: date
    detected: date
    ended: date | None
    size: float | None = None
    unit: str | None = None
    """That of `size`, or None if it is a share."""
    days: pd.Series | None = field(default=None, compare=False, repr=False)
    """By date, the departure of which `size` is the mean while the alert lasts."""
    acknowledged: bool = False
    reason: str = ""
    """What was noted when it was acknowledged."""
    is_new: bool = False
    """Whether it was detected within the days that were asked about."""

    @property
    def state(self) -> AlertState:
        if self.ended:
            return AlertState.ENDED
        if self.acknowledged:
            return AlertState.ACKNOWLEDGED
        return AlertState.NEW if self.is_new else AlertState.OPEN

    def last_day(self, today: date) -> date:
        return self.ended - timedelta(days=1) if self.ended else today


class Drift(Alert):
    """A station's readings have moved away from what its peers imply."""

    kind = "drift"


class NetworkChange(Alert):
    """The whole network's level is unusual. It has no station."""

    kind = "network"


@dataclass(frozen=True)
class DeadSensor(Alert):
    """A sensor has had no usable reading for two days or more."""

    kind = "dead"
    perhaps_earlier: bool = False
    """Whether it was silent already when the tested readings begin."""


@dataclass(frozen=True)
class Untested:
    """Something that the readings do not suffice to test."""


class UnderTwoDays(Untested):
    """The input is too short to show a dead sensor."""


@dataclass(frozen=True)
class MissingDays(Untested):
    spans: tuple[tuple[date, date], ...]
    """The first and the last day of each stretch without readings since the plan's own period."""


@dataclass(frozen=True)
class UnknownSeason(Untested):
    """A change in the network during so many missing days cannot be told from the season."""

    variable: str
    days: int


@dataclass(frozen=True)
class VariableCheck:
    """What the kept sensors of one variable show. Departures are shares if `unit` is None."""

    variable: str
    unit: str | None
    alerts: list[Alert]
    """Those that are over, too."""
    untested: list[Untested]
    sensors: pd.DataFrame
    """By station, its share of steps `reporting`, and its `smallest_drift` if it was tested."""
    departures: pd.DataFrame = field(default_factory=pd.DataFrame)
    """By date and station, how far it lay from what its peers imply."""
    network_departure: pd.Series | None = None
    """By date, how far the network lay from its usual level."""


class SpotVerdict(StrEnum):
    AS_PLANNED = "as planned"
    TOO_LITTLE = "too little to tell"
    WORSE = "worse than planned"


@dataclass(frozen=True)
class Recommendation:
    """A retired sensor to measure next, and the reasons."""

    channel: Channel
    suspect_inputs: list[str]
    """The stations that it leans on, and that have an alert."""
    failed: Fitness | None
    relative_mae: float
    last_measured: str


@dataclass(frozen=True)
class Screening:
    """What was left out of a request's readings."""

    invalid: int
    unknown_stations: int
    notes: list[str]
    """Those of the reader and of the quality checks."""


@dataclass(frozen=True)
class Monitoring:
    run: str
    first: date
    last: date
    checks: list[VariableCheck]
    alerts: list[Alert]
    outages: list[Alert]
    """Dead sensors that are back, and so call for no action."""
    spot_checks: pd.DataFrame
    """A row for each retired sensor with new readings, with its scores and its `SpotVerdict`."""
    measure_next: list[Recommendation]
    screening: Screening
    stations: pd.DataFrame
    """The `name` and the position of each station of the plan's dataset."""

    def with_state(self, *states: AlertState) -> list[Alert]:
        return [alert for state in states for alert in self.alerts if alert.state is state]

    @property
    def needs_attention(self) -> bool:
        """Whether any alert has not been acknowledged, even one that has ended."""
        return not all(alert.acknowledged for alert in self.alerts)

    @property
    def untested(self) -> list[Untested]:
        return list(dict.fromkeys(item for check in self.checks for item in check.untested))

    @property
    def sensors(self) -> pd.DataFrame:
        """A row for each kept sensor, with its `status`."""
        table = pd.concat(
            check.sensors.assign(variable=check.variable, drift_unit=_unit_name(check.unit))
            for check in self.checks
        ).reset_index()
        standing = {
            (a.station, a.variable): Status[a.state.name] for a in self.alerts if not a.ended
        }
        statuses = []
        for sensor in table.itertuples():
            otherwise = Status.UNTESTED if pd.isna(sensor.smallest_drift) else Status.SOUND
            statuses.append(standing.get((sensor.station, sensor.variable), otherwise).value)
        return table.assign(status=statuses)

    def summary(self, words: Callable[[Alert | Untested | Recommendation], str]) -> dict[str, Any]:
        """Return what `--json` prints, which includes some of the report's `words`."""

        def entry(alert: Alert) -> dict[str, Any]:
            return {key: getattr(alert, key) for key in _ALERT_KEYS} | {"message": words(alert)}

        sites = [
            {"station": site.channel.station, "variable": site.channel.variable, "why": words(site)}
            for site in self.measure_next
        ]
        return {
            "run": self.run,
            "first": self.first,
            "last": self.last,
            "alerts": list(map(entry, self.alerts)),
            "outages": list(map(entry, self.outages)),
            "sensors": self.sensors.to_dict("records"),
            "spot_checks": self.spot_checks.to_dict("records"),
            "measure_next": sites,
            "untested": list(map(words, self.untested)),
        }


def _unit_name(unit: str | None) -> str:
    return "share" if unit is None else unit
