"""Ingest: files into a dataset, as one transaction."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from tempfile import TemporaryDirectory

import pandas as pd

from vsray.engine import cluster, session, streaming
from vsray.errors import UserError
from vsray.locations import Location
from vsray.network import clock
from vsray.network.clock import Period
from vsray.network.stations import merged
from vsray.sources import files, formats, stations
from vsray.sources.account import Account
from vsray.sources.layout import Layout
from vsray.sources.options import ReadOptions
from vsray.store import datasets
from vsray.store.datasets import Dataset
from vsray.store.root import Store, Work
from vsray.studies.execution import hashed, request_of
from vsray.studies.ingest import workers
from vsray.studies.ingest.ledger import Ledger
from vsray.studies.ingest.preview import preview
from vsray.studies.outcome import Outcome
from vsray.studies.specs import Ingest

_TASK_BYTES = 2**25  # small files share a task, and so their Parquet files


@dataclass
class Plan:
    """What an ingest has to do, worked out from the first lines of its files."""

    layouts: list[Layout]
    sources: dict[str, str]
    """The new files' names by their hashes."""
    repeated: list[str]
    """The files that the dataset has already."""
    stations: pd.DataFrame
    zone: str | None
    notes: list[str] = field(default_factory=list)


def ingest(spec: Ingest, store: Store) -> Outcome:
    if spec.dry_run:
        with TemporaryDirectory() as folder:
            plan = _plan(spec, Dataset.find(store, spec.dataset), Location(folder))
            notes = plan.notes + [f"The dataset has {label} already." for label in plan.repeated]
            period = Period.parse(spec.start, spec.end, plan.zone or "UTC")
            return preview(spec, plan.layouts, plan.stations, notes, plan.zone, period)
    with store.work() as work:
        before = Dataset.find(store, spec.dataset)
        plan = _plan(spec, before, work.scratch)
        if before and not plan.sources and spec.holidays in (None, before.holidays):
            data = {
                "dataset": before.name,
                "version": before.version,
                "stored": 0,
                "skipped": plan.repeated,
            }
            return Outcome([f"{before.name} has these files already. Nothing changed."], data)
        try:
            return _carry_out(spec, plan, before, store, work)
        except BaseException:
            datasets.discard(store, spec.dataset, work.id)
            raise


def _plan(spec: Ingest, before: Dataset | None, scratch: Location) -> Plan:
    if not spec.files and before is None:
        raise UserError(
            f"There is no dataset {spec.dataset} to add stations to. Name files of readings too."
        )
    given = spec.reading()
    tables, lists = (
        files.expand(spec.files, scratch / "files"),
        files.expand(spec.stations, scratch / "lists"),
    )
    # A station list often lies in the same folder as the readings.
    tables = [
        source for source in tables if source.location not in {each.location for each in lists}
    ]
    places = list(dict.fromkeys(source.location for source in tables))
    with ThreadPoolExecutor(4) as pool:
        digests = dict(zip(places, pool.map(files.digest, places), strict=True))
    # A file that names no station is named after one, so its name is part of what it says.
    how = spec.model_dump(
        include={*ReadOptions.model_fields, "start", "end"}, exclude_defaults=True
    )
    known = {key for each in before.ingests for key in each.sources} if before else set()
    options = given.model_copy(
        update={"timezone": given.timezone or (before.zone if before else None)}
    )
    layouts, notes = formats.layouts(tables, options, before.variables if before else ())
    plan = Plan([], {}, [], merged([]), before.zone if before else given.timezone, notes)
    for layout in layouts:
        source, named = (
            layout.sheet.source,
            sorted({measure.station for measure in layout.measures}),
        )
        key = hashed(
            digests[source.location], source.member, getattr(layout.sheet, "tab", ""), how, named
        )
        if key in known or key in plan.sources:
            plan.repeated.append(layout.sheet.label)
        else:
            plan.sources[key] = layout.sheet.label
            plan.layouts.append(layout)
            plan.zone = plan.zone or layout.zone
    if plan.zone and not options.timezone:  # plain tables beside files that tell the zone
        for layout in plan.layouts:
            layout.clock = replace(layout.clock, zone=layout.clock.zone or plan.zone)
    if lists:
        listed, notes = stations.read_stations(lists, given, spec.crs)
        key = hashed(listed.to_json())
        if key not in known:
            plan.stations, plan.sources[key] = listed, ", ".join(each.label for each in lists)
            plan.notes += notes
    return plan


def _carry_out(
    spec: Ingest, plan: Plan, before: Dataset | None, store: Store, work: Work
) -> Outcome:
    sequence = before.next_sequence() if before else time.time_ns() // 1000
    folder = datasets.folder_of(store.datasets / spec.dataset, work.id)
    period, account, written = Period.parse(spec.start, spec.end, plan.zone or "UTC"), Account(), []
    if plan.layouts:
        session.expect(sum(layout.sheet.source.size for layout in plan.layouts))
        cluster.check_shared([work.scratch / "alive"], "the store")
        cluster.check_shared([layout.sheet.source.location for layout in plan.layouts], "the files")
        names = [
            *(before.variables if before else ()),
            *(m.variable for each in plan.layouts for m in each.measures),
        ]
        spellings = {name.casefold(): name for name in reversed(names)}
        readers = [
            partial(
                workers.read, layouts, spellings, period, work.scratch / f"account-{number}.json"
            )
            for number, layouts in enumerate(_packed(plan.layouts))
        ]
        written = streaming.stream(readers, partial(workers.write, folder, sequence), "Ingesting")
        for number in range(len(readers)):
            account.add(Account.from_json((work.scratch / f"account-{number}.json").read()))
        account.check_options(spec)
    ledger = Ledger.of(written, account, before, plan.layouts)
    placed, notes = stations.from_places(account.places)
    listed = merged([placed, plan.stations])
    record = datasets.Ingest(
        id=work.id,
        sequence=sequence,
        request=request_of(spec),
        # Of several stated offsets, the least is standard time.
        zone=plan.zone or clock.fixed_zone(min(account.offsets, default=0)),
        options=spec.reading().model_dump(mode="json", exclude_defaults=True),
        sources=plan.sources,
        variables=ledger.extents,
        lists_stations=not listed.empty,
        holidays=spec.holidays
        or (None if before else next((each.holidays for each in plan.layouts), None)),
    )
    new_files = [file for block in written for file in block.files]
    after = datasets.commit(store, spec.dataset, record, new_files, ledger.channels, listed)
    notes += plan.notes + list(dict.fromkeys(note for each in plan.layouts for note in each.notes))
    if not plan.zone and len(account.offsets) > 1:
        notes.append(
            f"The times state several offsets, and the calendar uses {after.zone} all year. To "
            "follow daylight saving, ingest into a new dataset with --timezone."
        )
    return ledger.outcome(after, plan.repeated, notes)


def _packed(layouts: list[Layout]) -> Iterator[dict[int, Layout]]:
    """Consecutive files by their numbers, about a task's worth at a time."""
    pack: dict[int, Layout] = {}
    for number, layout in enumerate(layouts):
        pack[number] = layout
        if sum(each.sheet.source.size for each in pack.values()) >= _TASK_BYTES or len(pack) == 500:
            yield pack
            pack = {}
    if pack:
        yield pack
