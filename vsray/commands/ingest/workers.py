"""Reading an ingest's tables and writing their readings as shards, in a task for each pack."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import groupby

import numpy as np

from vsray import prefetch
from vsray.commands.ingest.plan import Plan
from vsray.commands.ingest.tables import Table
from vsray.engine import cluster, session, tasks
from vsray.locations import Location
from vsray.network.clock import Period
from vsray.network.readings import SET_ASIDE, Readings, Reason
from vsray.network.variables import variable
from vsray.sources import reader
from vsray.sources.account import Account
from vsray.store.shards import SOURCE_BITS
from vsray.store.writing import Writer, Written

_TASK_BYTES = 2**25  # small files share a task, and so their Parquet files
_TASK_TABLES = 500
_BLOCK_ROWS = 2_400_000  # about 70 MB
_HELD_ROWS = 8_000_000  # so that variables fill their blocks in turn, and writing starts early
_UNSAVED_ROWS = 64_000_000  # compressed, these take from 50 MB for counts to 500 MB for noise
_WRITING_THREADS = 3


def store_tables(
    plan: Plan, period: Period, scratch: Location, folder: Location
) -> tuple[list[Written], list[Account]]:
    """Write a period's readings into `folder`. Return what was written, and the accounts."""
    tables = plan.to_read
    if not tables:
        return [], []
    packs = list(_packed(tables))
    # One task has threads of its own, so Ray can save only the time of the others.
    session.expect(sum(sorted(map(_size, packs))[:-1]))
    cluster.check_shared([scratch / "alive"], "the store")
    cluster.check_shared([table.layout.sheet.source.location for table in tables], "the files")
    names = list(plan.before.variables) if plan.before else []
    names += [measure.variable for table in tables for measure in table.layout.measures]
    spellings = {variable(name).name.casefold(): name for name in reversed(names)}
    refs = [tasks.submit(store_pack, pack, period, spellings, folder) for pack in packs]
    written = []
    accounts = []
    for pack_written, pack_accounts in tasks.gather(refs, "Ingesting"):
        written += pack_written
        accounts += pack_accounts
    return written, accounts


def _size(pack: list[Table]) -> int:
    return sum(table.layout.sheet.source.size for table in pack)


def _packed(tables: list[Table]) -> Iterator[list[Table]]:
    """Yield consecutive tables of one ingest, about a task's worth at a time."""
    for _, together in groupby(tables, lambda table: table.source.origin.ingest):
        pack: list[Table] = []
        for table in together:
            pack.append(table)
            if _size(pack) >= _TASK_BYTES or len(pack) == _TASK_TABLES:
                yield pack
                pack = []
        if pack:
            yield pack


def store_pack(
    tables: list[Table], period: Period, spellings: dict[str, str], folder: Location
) -> tuple[list[Written], list[Account]]:
    """Read some tables on one thread, while others write the blocks that are full."""
    ingest = tables[0].source.origin.ingest
    accounts = [Account() for _ in tables]
    written = []
    writers: dict[str, Writer] = {}
    unsaved = 0
    with ThreadPoolExecutor(_WRITING_THREADS) as threads:
        for parts in prefetch.ahead(_blocks(tables, accounts, period, spellings), 2):
            name = parts[0][0].variable
            block = Readings.joined(name, [part for part, _ in parts])
            position = np.concatenate(
                [np.arange(first, first + len(part)) for part, first in parts]
            )
            if name not in writers:
                writers[name] = Writer(name, ingest, threads)
            writers[name].add(block, position)
            unsaved += len(block)
            if unsaved >= _UNSAVED_ROWS:
                written += [writers.pop(name).save(folder) for name in list(writers)]
                unsaved = 0
        written += [writer.save(folder) for writer in writers.values()]
    return written, accounts


def _blocks(
    tables: list[Table], accounts: list[Account], period: Period, spellings: dict[str, str]
) -> Iterator[list[tuple[Readings, int]]]:
    """Yield blocks of one variable each: its parts, each with the position of its first reading.

    `spellings` has the variables' names by their lower case, so that `Level` and `level` are one.
    A series that began under what has since become an alias, such as `LAeq`, goes on under that.
    """
    held: defaultdict[str, list[tuple[Readings, int]]] = defaultdict(list)
    sizes = Counter[str]()
    for table, account in zip(tables, accounts, strict=True):
        position = table.source.origin.number << SOURCE_BITS
        for readings in reader.read(table.layout, account):
            if not len(readings := storable(readings, period, account)):
                continue
            name = spellings.setdefault(readings.variable.casefold(), readings.variable)
            account.units.setdefault(name, account.units[readings.variable])
            held[name].append((replace(readings, variable=name), position))
            position += len(readings)
            sizes[name] += len(readings)
            fullest = max(sizes, key=sizes.__getitem__)
            if sizes[fullest] >= _BLOCK_ROWS or sizes.total() >= _HELD_ROWS:
                del sizes[fullest]
                yield held.pop(fullest)
    yield from held.values()


def storable(readings: Readings, period: Period, account: Account) -> Readings:
    """Leave out blanks and what is set aside, and set aside what lies outside the period."""
    keep = (readings.reason < SET_ASIDE) & ~np.isnan(readings.value)
    if period != Period():
        outside = keep & ((readings.time < period.start) | (readings.time >= period.stop))
        account.set_aside += Counter({Reason.OUTSIDE_PERIOD.label: int(outside.sum())})
        keep &= ~outside
    return readings if keep.all() else readings[keep]
