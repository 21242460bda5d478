"""Alerts that someone has taken note of. Each note is a small file beside its plan's own."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta

from pydantic import BaseModel, ValidationError

from vsray.errors import Damaged, UserError, listing
from vsray.hashes import hashed
from vsray.locations import Location
from vsray.results.monitoring import Alert, DeadSensor
from vsray.store.root import Store
from vsray.store.runs import Run

EVERY = "all"
NETWORK = "network"
_WORSE = 1.5  # times the acknowledged size, from which an alert calls again


class Acknowledgement(BaseModel):
    station: str | None
    variable: str
    kind: str
    since: date
    through: date
    """The last day of the alert that had been seen."""
    size: float | None
    reason: str
    made: datetime

    def covers(self, alert: Alert) -> bool:
        """Tell whether an alert is this one. Later readings may have moved its start a little."""
        if (alert.station, alert.variable, alert.kind) != (self.station, self.variable, self.kind):
            return False
        if alert.size and self.size and not 0 < alert.size / self.size < _WORSE:
            return False
        had_begun = alert.since <= self.through
        if isinstance(alert, DeadSensor) and alert.perhaps_earlier:
            # Over days that were not supplied, the sensor may have come back and died again.
            had_begun = alert.since <= self.through + timedelta(days=1)
        return had_begun and (alert.ended or date.max) > self.since


def add(run: Run, alerts: list[Alert], places: Sequence[str], last: date, reason: str) -> None:
    """Acknowledge the alerts at some `places`: stations' ids, `NETWORK` or `EVERY`."""
    alerted = [alert.station or NETWORK for alert in alerts]
    if unknown := set(places) - {*alerted, EVERY}:
        known = listing(dict.fromkeys(alerted), 20) or "none"
        raise UserError(
            f"There is no alert to acknowledge at {listing(sorted(unknown))}. Those with one "
            f"are: {known}."
        )
    for alert, place in zip(alerts, alerted, strict=True):
        if place in places or EVERY in places:
            note = Acknowledgement(
                station=alert.station,
                variable=alert.variable,
                kind=alert.kind,
                since=alert.since,
                through=alert.last_day(last),
                size=alert.size,
                reason=reason,
                made=datetime.now(UTC),
            )
            content = note.model_dump_json()
            (_folder(run) / f"{hashed(content)[:16]}.json").write(content.encode())


def applied(store: Store, run: Run, alerts: list[Alert]) -> list[Alert]:
    """Mark the alerts that were acknowledged for a plan, or for one that it is a refit of."""
    files = [file for each in _lineage(store, run) for file in _folder(each).files()]
    notes = [_read(file) for file in files if file.name.endswith(".json")]
    notes.sort(key=lambda note: note.made)
    marked = []
    for alert in alerts:
        covering = [note for note in notes if note.covers(alert)]
        reason = next((note.reason for note in reversed(covering) if note.reason), "")
        marked.append(replace(alert, acknowledged=bool(covering), reason=reason))
    return marked


def _folder(run: Run) -> Location:
    return run.location / run.manifest.folder / "acknowledged"


def _lineage(store: Store, run: Run) -> Iterator[Run]:
    yield run
    name = run.manifest.summary.get("refit_of")
    earlier = Run.find(store, name) if name else None
    # A deleted run's name may have gone to a later one.
    if earlier and earlier.manifest.created < run.manifest.created:
        yield from _lineage(store, earlier)


def _read(file: Location) -> Acknowledgement:
    try:
        return Acknowledgement.model_validate_json(file.read())
    except ValidationError as error:
        raise Damaged(f"{file} is damaged. Delete it, and acknowledge its alert again.") from error
