"""What Ray Data's workers do in an ingest: read files into blocks, and write blocks as shards."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from vsray.locations import Location
from vsray.network.clock import Period
from vsray.network.readings import SET_ASIDE, Readings, Reason
from vsray.sources import reader
from vsray.sources.account import Account
from vsray.sources.layout import Layout
from vsray.store import shards
from vsray.store.shards import Written
from vsray.studies.output import labels

_BLOCK_ROWS = 2_400_000  # about 80 MB, which Ray Data passes on without cutting or joining
_HELD_ROWS = 8_000_000  # so that variables fill their blocks in turn, and writing starts early
FILE_BITS = 36
"""A position is its file's number in the ingest above these bits, and a count of readings below."""


def read(
    layouts: dict[int, Layout], spellings: dict[str, str], period: Period, account_file: Location
) -> Iterator[pa.Table]:
    """Blocks of one variable each, from files by their numbers. `spellings` has the variables'
    names by their lower case, so that `Level` and `level` are one."""
    account = Account()
    held: defaultdict[str, list[tuple[Readings, int]]] = defaultdict(list)
    for number, layout in layouts.items():
        position = number << FILE_BITS
        for readings in reader.read(layout, account):
            if len(readings := storable(readings, period, account)):
                name = spellings.setdefault(readings.variable.casefold(), readings.variable)
                account.units.setdefault(name, account.units[readings.variable])
                held[name].append((readings, position))
                position += len(readings)
            sizes = {name: sum(len(part) for part, _ in parts) for name, parts in held.items()}
            if max(sizes.values(), default=0) >= _BLOCK_ROWS or sum(sizes.values()) >= _HELD_ROWS:
                fullest = max(sizes, key=sizes.__getitem__)
                yield _block(fullest, held.pop(fullest))
    yield from map(_block, held, held.values())
    account_file.write(account.to_json())


def _block(name: str, parts: list[tuple[Readings, int]]) -> pa.Table:
    readings = Readings.joined(name, [part for part, _ in parts])
    return pa.table(
        {
            "variable": labels(np.zeros(len(readings), np.int32), [name]),
            "station": labels(readings.station, readings.stations),
            "time": readings.time,
            "value": readings.value,
            "reason": readings.reason,
            "position": np.concatenate(
                [np.arange(first, first + len(part)) for part, first in parts]
            ),
        }
    )


def storable(readings: Readings, period: Period, account: Account) -> Readings:
    """Without blanks and what is set aside, to which those outside the period are added."""
    keep = (readings.reason < SET_ASIDE) & ~np.isnan(readings.value)
    if period != Period():
        outside = keep & ((readings.time < period.start) | (readings.time >= period.stop))
        account.set_aside += Counter({Reason.OUTSIDE_PERIOD.label: int(outside.sum())})
        keep &= ~outside
    return readings if keep.all() else readings[keep]


def write(folder: Location, ingest: int, block: pa.Table) -> list[Written]:
    """Ray Data may have joined or cut the blocks, so each stretch of one variable is taken
    alone."""
    written = []
    for batch in block.to_batches():
        variable, station, time, value, reason, position = batch.columns
        codes = variable.indices.to_numpy()
        readings = Readings(
            "",
            tuple(station.dictionary.to_pylist()),
            *(c.to_numpy() for c in (station.indices, time, value, reason)),
        )
        starts = np.flatnonzero(np.diff(codes, prepend=-1))
        for rows in map(slice, starts, [*starts[1:], None]):
            name = variable.dictionary[codes[rows.start]].as_py()
            part = replace(readings[rows], variable=name)
            written.append(shards.write(part, position.to_numpy()[rows], folder, ingest))
    return written
