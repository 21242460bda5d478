"""Reading an ingest's tables into blocks, and writing the blocks as shards, in parallel."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import groupby, pairwise

import numpy as np
import pyarrow as pa
from pydantic import TypeAdapter

from vsray.commands.ingest.plan import Plan
from vsray.commands.ingest.tables import Table
from vsray.data.output import labels
from vsray.engine import cluster, session, streaming
from vsray.locations import Location
from vsray.network.clock import Period
from vsray.network.readings import SET_ASIDE, Readings, Reason
from vsray.network.variables import variable
from vsray.sources import reader
from vsray.sources.account import Account
from vsray.store import shards
from vsray.store.shards import SOURCE_BITS, Written

_TASK_BYTES = 2**25  # small files share a task, and so their Parquet files
_TASK_TABLES = 500
_BLOCK_ROWS = 2_400_000  # about 80 MB, which Ray Data passes on without cutting or joining
_HELD_ROWS = 8_000_000  # so that variables fill their blocks in turn, and writing starts early
_ACCOUNTS = TypeAdapter(list[Account])


def store_tables(
    plan: Plan, period: Period, scratch: Location, folder: Location
) -> tuple[list[Written], list[Account]]:
    """Write a period's readings into `folder`, and return the blocks and each table's account."""
    tables = plan.to_read
    if not tables:
        return [], []
    session.expect(sum(table.layout.sheet.source.size for table in tables))
    cluster.check_shared([scratch / "alive"], "the store")
    cluster.check_shared([table.layout.sheet.source.location for table in tables], "the files")
    names = list(plan.before.variables) if plan.before else []
    names += [measure.variable for table in tables for measure in table.layout.measures]
    spellings = {variable(name).name.casefold(): name for name in reversed(names)}
    packs = {
        scratch / f"account-{number}.json": pack for number, pack in enumerate(_packed(tables))
    }
    readers = [partial(read, pack, period, spellings, file) for file, pack in packs.items()]
    written = streaming.stream(readers, partial(write, folder), "Ingesting")
    return written, [account for file in packs for account in _ACCOUNTS.validate_json(file.read())]


def _packed(tables: list[Table]) -> Iterator[list[Table]]:
    """Yield consecutive tables of one ingest, about a task's worth at a time."""
    for _, together in groupby(tables, lambda table: table.source.origin.ingest):
        pack: list[Table] = []
        for table in together:
            pack.append(table)
            size = sum(each.layout.sheet.source.size for each in pack)
            if size >= _TASK_BYTES or len(pack) == _TASK_TABLES:
                yield pack
                pack = []
        if pack:
            yield pack


def read(
    tables: list[Table], period: Period, spellings: dict[str, str], account_file: Location
) -> Iterator[pa.Table]:
    """Yield blocks of one variable each, and then write the tables' accounts.

    `spellings` has the variables' names by their lower case, so that `Level` and `level` are one.
    A series that began under what has since become an alias, such as `LAeq`, goes on under that.
    """
    ingest = tables[0].source.origin.ingest
    accounts = [Account() for _ in tables]
    held: defaultdict[str, list[tuple[Readings, int]]] = defaultdict(list)
    for table, account in zip(tables, accounts, strict=True):
        position = table.source.origin.number << SOURCE_BITS
        for readings in reader.read(table.layout, account):
            if len(readings := storable(readings, period, account)):
                name = spellings.setdefault(readings.variable.casefold(), readings.variable)
                account.units.setdefault(name, account.units[readings.variable])
                held[name].append((readings, position))
                position += len(readings)
            sizes = {name: sum(len(part) for part, _ in parts) for name, parts in held.items()}
            if max(sizes.values(), default=0) >= _BLOCK_ROWS or sum(sizes.values()) >= _HELD_ROWS:
                fullest = max(sizes, key=sizes.__getitem__)
                yield _block(fullest, held.pop(fullest), ingest)
    for name, parts in held.items():
        yield _block(name, parts, ingest)
    account_file.write(_ACCOUNTS.dump_json(accounts))


def _block(name: str, parts: list[tuple[Readings, int]], ingest: int) -> pa.Table:
    readings = Readings.joined(name, [part for part, _ in parts])
    positions = [np.arange(first, first + len(part)) for part, first in parts]
    return pa.table(
        {
            # What all rows share goes in one label, which survives any cutting and joining.
            "heading": labels(np.zeros(len(readings), np.int32), [f"{ingest} {name}"]),
            "station": labels(readings.station, readings.stations),
            "time": readings.time,
            "value": readings.value,
            "reason": readings.reason,
            "position": np.concatenate(positions),
        }
    )


def storable(readings: Readings, period: Period, account: Account) -> Readings:
    """Leave out blanks and what is set aside, and set aside what lies outside the period."""
    keep = (readings.reason < SET_ASIDE) & ~np.isnan(readings.value)
    if period != Period():
        outside = keep & ((readings.time < period.start) | (readings.time >= period.stop))
        account.set_aside += Counter({Reason.OUTSIDE_PERIOD.label: int(outside.sum())})
        keep &= ~outside
    return readings if keep.all() else readings[keep]


def write(folder: Location, block: pa.Table) -> list[Written]:
    """Write a block. Ray Data may have joined blocks, so each stretch of one is taken alone."""
    written = []
    for batch in block.to_batches():
        heading, station, time, value, reason, position = batch.columns
        codes = heading.indices.to_numpy()
        columns = (column.to_numpy() for column in (station.indices, time, value, reason))
        readings = Readings("", tuple(station.dictionary.to_pylist()), *columns)
        starts = np.flatnonzero(np.diff(codes, prepend=-1))
        for start, stop in pairwise([*starts, len(codes)]):
            ingest, _, name = heading.dictionary[codes[start]].as_py().partition(" ")
            part = replace(readings[start:stop], variable=name)
            written.append(shards.write(part, position.to_numpy()[start:stop], folder, int(ingest)))
    return written
