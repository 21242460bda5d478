"""`ingest --dry-run`: how files would be read, from reading them through here and storing
nothing."""

from typing import Any

from vsray.commands.ingest.corrections import Correction, zone_after
from vsray.commands.ingest.plan import Plan
from vsray.commands.ingest.summary import itemised
from vsray.commands.ingest.workers import storable
from vsray.errors import listing
from vsray.network import clock
from vsray.network.clock import Period, format_duration
from vsray.network.readings import INVALID
from vsray.results.outcome import Outcome, jsonable
from vsray.sources import reader
from vsray.sources.account import Account
from vsray.sources.layout import Layout
from vsray.specs import Ingest
from vsray.store.contents import Contents

_SHOWN = 5


def preview(spec: Ingest, plan: Plan) -> Outcome:
    zone = zone_after(plan)
    period = Period.parse(spec.start, spec.end, zone)
    described = [_described(table.layout, plan.zone and zone, period) for table in plan.to_read]
    lines = [line for file in described[:_SHOWN] for line in _lines(file)]
    if len(described) > _SHOWN:
        lines.append(f"{len(described) - _SHOWN} more files can be read; --json describes each.")
    stations = Contents(zone="UTC", station_lists=plan.station_lists).listed()
    if len(stations):
        placed = stations["latitude"].count()
        lines.append(f"{len(stations):,} stations are listed, {placed:,} of them with a position.")
    notes = plan.notes + [f"The dataset has {label} already." for label in plan.skipped]
    if plan.before and (replaced := Correction.of(plan, plan.before).replaced):
        labels = listing(source.label for source in replaced)
        notes.append(f"This would take the place of all that was stored before from {labels}.")
    data = {"dry_run": True, "files": described, "listed_stations": len(stations), "notes": notes}
    return Outcome([*lines, *notes], jsonable(data))


def _described(layout: Layout, zone: str | None, period: Period) -> dict[str, Any]:
    account = Account()
    stations = set()
    variables: dict[str, dict[str, Any]] = {}
    for readings in reader.read(layout, account):
        if not len(readings := storable(readings, period, account)):
            continue
        stations.update(readings.reporting)
        first = {
            "time": clock.iso(readings.time[:1], zone or "UTC")[0],
            "station": readings.stations[readings.station[0]],
            "value": readings.value[0],
        }
        unit = account.unit(readings.variable)
        seen = variables.setdefault(
            readings.variable, {"unit": unit, "readings": 0, "invalid": 0, "first": first}
        )
        seen["readings"] += len(readings)
        seen["invalid"] += int((readings.reason >= INVALID).sum())
    when = layout.clock
    return {
        "file": layout.sheet.label,
        "format": layout.format,
        "encoding": getattr(layout.sheet, "encoding", None),
        "separator": layout.sheet.delimiter,
        "time_columns": [layout.header[column] for column in when.columns],
        "zone": "as the times state it"
        if account.offsets
        else when.zone or "none, so no daylight saving",
        "date_order": when.order,
        "ending": format_duration(when.ending) if when.ending else None,
        "columns": layout.headings,
        "rows": account.rows,
        "set_aside": dict(account.set_aside),
        "stations": sorted(stations),
        "variables": variables,
        "notes": layout.notes + account.unit_notes(),
    }


def _lines(file: dict[str, Any]) -> list[str]:
    text = f", {file['encoding']}, separated by {file['separator']!r}" if file["encoding"] else ""
    order = {"dmy": "; day first", "mdy": "; month first", "ymd": "; year first", None: ""}[
        file["date_order"]
    ]
    ending = f"; each ends its {file['ending']}" if file["ending"] else ""
    lines = [
        f"time: {' + '.join(map(repr, file['time_columns']))}; zone: {file['zone']}{order}{ending}",
        *(f"{role}: column {name!r}" for role, name in file["columns"].items()),
        f"stations: {listing(file['stations'])}",
    ]
    for name, seen in file["variables"].items():
        first = seen["first"]
        lines.append(
            f"{name}: {seen['readings']:,} readings, {seen['invalid']:,} invalid; the first is "
            f"{first['value']:g} {seen['unit']} at {first['station']}, {first['time']}"
        )
    lines += [f"set aside: {itemised(file['set_aside'])}"] if file["set_aside"] else []
    heading = f"{file['file']}: format {file['format']}{text}, {file['rows']:,} rows"
    return [heading, *(f"  {line}" for line in lines + file["notes"])]
