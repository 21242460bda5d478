"""The Parquet files behind a dataset. Each holds one variable for one shard of the stations."""

import uuid
import zlib
from collections import Counter
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from vsray.errors import Damaged
from vsray.hashes import checksum
from vsray.locations import Location
from vsray.network import Array, cadence
from vsray.network.clock import DAY, Period
from vsray.network.readings import Readings, Reason

SHARDS = 32
_WRITERS = 3  # threads, which keep an idle core or a slow store busy
SCHEMA = pa.schema(
    {
        "time": pa.timestamp("us", "UTC"),
        "station": pa.string(),
        "value": pa.float64(),
        "flag": pa.string(),
        "reason": pa.string(),
        # Of rows for one time, station and variable, the greatest (ingest, position) holds.
        "ingest": pa.int64(),
        "position": pa.int64(),
        "variable": pa.string(),
        "shard": pa.int32(),
    }
)
PARTITIONS = ["variable", "shard"]
SOURCE_BITS = 36
"""A position has its source's number above these bits, and counts that source's readings below."""
_STORED = [name for name in SCHEMA.names if name not in PARTITIONS]
_TEXT = ["station", "flag", "reason"]
_REASONS = {reason.label: reason for reason in Reason}


def shard_of(station: str) -> int:
    return zlib.crc32(station.encode()) % SHARDS


class Origin(NamedTuple):
    """Which of a dataset's sources a row came from."""

    ingest: int
    """The time of the ingest in microseconds since 1970, which is later than any earlier one's."""
    number: int
    """The source's number within that ingest."""


@dataclass(frozen=True, order=True)
class ShardFile:
    """A file as the log lists it. Files sort by the time of their first reading."""

    first: int
    last: int
    """The instants of its first and last reading."""
    variable: str
    shard: int
    location: Location
    first_ingest: int
    last_ingest: int
    """The least and the greatest `ingest` of its rows. They differ once files are merged."""
    rows: int
    size: int
    """In bytes."""

    def may_hold(self, origin: Origin) -> bool:
        return self.first_ingest <= origin.ingest <= self.last_ingest


class DamagedShard(Damaged):
    """A file of readings is missing, or is not as it was written."""

    def __init__(self, message: str, file: ShardFile) -> None:
        super().__init__(message, file)
        self.file = file

    def __str__(self) -> str:
        return str(self.args[0])


@dataclass(frozen=True)
class Written:
    """What a worker tells the driver about one block of readings."""

    files: list[ShardFile]
    variable: str
    spans: dict[str, tuple[int, int]]
    """Each station's first and last instant."""
    repeats: bool
    """Whether a station has a time twice."""
    reasons: Counter[str]
    cadences: Counter[int]
    days: set[int]


def write(readings: Readings, position: Array, folder: Location, ingest: int) -> Written:
    """Write a file for each shard that the readings touch. Their names are new on every attempt."""
    shards = np.array([shard_of(name) for name in readings.stations])
    # One linear sort by shard and station, which `latest` then need not repeat.
    rank = np.argsort(np.argsort(shards, kind="stable")).astype(np.min_scalar_type(len(shards)))
    order = np.argsort(rank[readings.station], kind="stable")
    sizes = np.bincount(shards, np.bincount(readings.station, minlength=len(shards)), SHARDS)
    bounds = np.append(0, np.cumsum(sizes)).astype(int)
    names = pa.array(readings.stations, pa.string())

    def written(shard: int) -> tuple[ShardFile, Readings]:
        rows = order[bounds[shard] : bounds[shard + 1]]
        part = readings[rows]
        table = _as_table(part, names, position[rows], ingest)
        return _write_file(table, part.variable, shard, folder), part.latest()

    files = []
    spans = {}
    repeats = False
    steps = Counter[int]()
    with ThreadPoolExecutor(_WRITERS) as pool:
        for file, distinct in pool.map(written, np.flatnonzero(sizes).tolist()):
            files.append(file)
            repeats |= len(distinct) < file.rows
            steps += cadence.cadences(distinct)
            for station, span in distinct.by_station():
                spans[station] = int(distinct.time[span.start]), int(distinct.time[span.stop - 1])
    counts = np.bincount(readings.reason)
    reasons = Counter(
        {Reason(code).label: int(counts[code]) for code in np.flatnonzero(counts).tolist()}
    )
    day = readings.time // DAY
    days = set((day.min() + np.flatnonzero(np.bincount(day - day.min()))).tolist())
    return Written(files, readings.variable, spans, repeats, reasons, steps, days)


def flag_columns(reason: Array) -> dict[str, pa.DictionaryArray]:
    """Return the columns `flag` and `reason`, as text."""
    present = [Reason(code) for code in sorted(pa.array(reason).unique().to_pylist())]
    flags = sorted({each.flag for each in present})
    index = np.zeros((2, 256), np.int8)
    index[:, present] = [[flags.index(each.flag) for each in present], list(range(len(present)))]
    labels = [each.label for each in present]
    return {
        "flag": pa.DictionaryArray.from_arrays(index[0].take(reason), pa.array(flags, pa.string())),
        "reason": pa.DictionaryArray.from_arrays(
            index[1].take(reason), pa.array(labels, pa.string())
        ),
    }


def _as_table(part: Readings, names: pa.Array, position: Array, ingest: int) -> pa.Table:
    used = np.flatnonzero(np.bincount(part.station))
    renumbered = np.zeros(len(names), np.int32)
    renumbered[used] = np.arange(len(used))
    return pa.table(
        {
            "time": pa.array(part.time, SCHEMA.field("time").type),
            "station": pa.DictionaryArray.from_arrays(renumbered[part.station], names.take(used)),
            "value": part.value,
            **flag_columns(part.reason),
            "ingest": np.full(len(part), ingest),
            "position": position,
        }
    )


def _encoded(table: pa.Table) -> bytes:
    stream = pa.BufferOutputStream()
    pq.write_table(
        table,
        stream,
        compression="zstd",
        use_dictionary=["station", "value", "flag", "reason", "ingest"],
        column_encoding=dict.fromkeys(("time", "position"), "DELTA_BINARY_PACKED"),
        write_statistics=["time"],
        write_batch_size=2**16,
        write_page_checksum=True,  # for readers that take only part of a file, as `sql` does
        store_schema=False,  # other readers should see plain text, not Arrow's dictionaries
    )
    return bytes(stream.getvalue())


def _write_file(table: pa.Table, variable: str, shard: int, folder: Location) -> ShardFile:
    """Write the rows under a new name, which ends with the checksum of the file's bytes."""
    content = _encoded(table)
    location = folder / f"{uuid.uuid4().hex[:16]}-{checksum(content)}.parquet"
    location.write(content)
    time = table["time"].cast(pa.int64()).to_numpy()
    ingest = table["ingest"].to_numpy()
    return ShardFile(
        first=int(time.min()),
        last=int(time.max()),
        variable=variable,
        shard=shard,
        location=location,
        first_ingest=int(ingest.min()),
        last_ingest=int(ingest.max()),
        rows=len(table),
        size=len(content),
    )


def merge(files: Sequence[ShardFile], folder: Location) -> ShardFile:
    """Write all the rows of one variable's and shard's files as one file, sorted by station."""
    return _write_file(_merged(files), files[0].variable, files[0].shard, folder)


def merged_again(file: ShardFile, parts: Sequence[ShardFile]) -> bytes | None:
    """Return a merged file's very bytes from its parts, or None if they do not give those."""
    try:
        content = _encoded(_merged(parts))
    except DamagedShard:
        return None
    return content if checksum(content) == _checksum_of(file) else None


def _merged(files: Sequence[ShardFile]) -> pa.Table:
    table = pa.concat_tables([_read_file(file, _STORED) for file in sorted(files)])
    return table.take(pc.sort_indices(table["station"].cast(pa.string())))


def without(file: ShardFile, origins: Collection[Origin], folder: Location) -> list[ShardFile]:
    """Return what is left of a file without these sources' rows: itself, a new file or nothing."""
    table = _read_file(file, _STORED)
    ingest = table["ingest"].to_numpy()
    number = table["position"].to_numpy() >> SOURCE_BITS
    unwanted = np.zeros(len(table), bool)
    for each in {origin.ingest for origin in origins}:
        numbers = [origin.number for origin in origins if origin.ingest == each]
        unwanted |= (ingest == each) & np.isin(number, numbers)
    if unwanted.all():
        return []
    if not unwanted.any():
        return [file]
    return [_write_file(table.filter(~unwanted), file.variable, file.shard, folder)]


def read(files: Sequence[ShardFile], variable: str, period: Period) -> Readings:
    """Return the readings that hold within the period, sorted by station and time."""
    files = sorted(files)
    rows = read_rows(files, variable)
    inside = (rows.time >= period.start) & (rows.time < period.stop)
    rows = rows.within(period)
    if rows.is_sorted():
        return rows
    order = rows.order()
    ordered = rows[order]
    superseded = ordered.superseded()
    if not superseded.any():
        return ordered
    # Few rows share a station and a time, so only those are sorted by their precedence.
    ingest, position = precedence(files)
    tied = np.flatnonzero(superseded | np.roll(superseded, 1))
    stored = np.flatnonzero(inside)[order[tied]]
    keys = (position[stored], ingest[stored], ordered.time[tied], ordered.station[tied])
    order[tied] = order[tied][np.lexsort(keys)]
    return rows[order[~superseded]]


def read_rows(files: Sequence[ShardFile], variable: str) -> Readings:
    """Return every row of the files as it is stored, also those that later ones override."""
    parts = []
    for file in files:
        table = _read_file(file, ["time", "station", "value", "reason"])
        for time, station, value, reason in (batch.columns for batch in table.to_batches()):
            codes = np.array([_REASONS[label] for label in reason.dictionary.to_pylist()], np.uint8)
            part = Readings(
                variable,
                tuple(station.dictionary.to_pylist()),
                station.indices.to_numpy(),
                time.to_numpy().view(np.int64),
                value.to_numpy(),
                codes[reason.indices.to_numpy()],
            )
            parts.append(part)
    return Readings.joined(variable, parts)


def precedence(files: Sequence[ShardFile]) -> tuple[Array, Array]:
    """Return the `ingest` and the `position` of each row of `read_rows`."""
    table = pa.concat_tables([_read_file(file, ["ingest", "position"]) for file in files])
    return table["ingest"].to_numpy(), table["position"].to_numpy()


def check(file: ShardFile) -> None:
    """Raise `DamagedShard` unless the file is as it was written."""
    # A file of format 1 has no checksum, and must be decoded to tell.
    _read_file(file, [] if _checksum_of(file) else _STORED)


def is_whole(file: ShardFile) -> bool:
    try:
        check(file)
    except DamagedShard:
        return False
    return True


def _checksum_of(file: ShardFile) -> str:
    return file.location.name.removesuffix(".parquet").partition("-")[2]


def _read_file(file: ShardFile, columns: list[str]) -> pa.Table:
    try:
        content = file.location.read()
    except FileNotFoundError:
        raise DamagedShard(f"{file.location} is missing.", file) from None
    expected = _checksum_of(file)
    if len(content) == file.size and (not expected or expected == checksum(content)):
        with suppress(pa.ArrowException, OSError):
            parquet = pq.ParquetFile(pa.BufferReader(content), read_dictionary=_TEXT)
            return parquet.read(columns, use_threads=False)
    raise DamagedShard(f"{file.location} is damaged.", file)
