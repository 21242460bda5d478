"""The Parquet files behind a dataset. Each holds one variable for one shard of the stations."""

import uuid
import zlib
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from vsray.errors import Damaged
from vsray.hashes import checksum
from vsray.locations import Location
from vsray.network import Array
from vsray.network.clock import Period
from vsray.network.readings import Readings, Reason, run_lengths

SHARDS = 32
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
_TEXT = ["station", "flag", "reason"]
_CODED = pa.dictionary(pa.int32(), pa.string())
_IN_FILES = pa.schema(
    # Columns that cannot be null are faster to write and to read.
    pa.field(field.name, _CODED if field.name in _TEXT else field.type, nullable=False)
    for field in SCHEMA
    if field.name not in PARTITIONS
)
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


def coded(indices: Array, texts: Sequence[str]) -> pa.DictionaryArray:
    """Return a column of text, given which of the `texts` each row has."""
    return pa.DictionaryArray.from_arrays(indices, pa.array(texts, pa.string()), safe=False)


def flag_columns(reason: Array) -> dict[str, pa.DictionaryArray]:
    """Return the columns `flag` and `reason`, as text."""
    codes, lengths = run_lengths(reason)
    present = np.flatnonzero(np.bincount(codes))
    reasons = list(map(Reason, present.tolist()))

    def column(texts: list[str]) -> pa.DictionaryArray:
        different = sorted(set(texts))
        index = np.zeros(256, np.int32)
        index[present] = list(map(different.index, texts))
        return coded(np.repeat(index[codes], lengths), different)

    return {
        "flag": column([each.flag for each in reasons]),
        "reason": column([each.label for each in reasons]),
    }


class Draft:
    """A file that grows in memory, where it is kept compressed, by a row group at a time."""

    def __init__(self, variable: str, shard: int) -> None:
        self.variable = variable
        self.shard = shard
        self._rows = 0
        self._times: list[int] = []
        self._ingests: list[int] = []
        self._stream = pa.BufferOutputStream()
        self._parquet = pq.ParquetWriter(
            self._stream,
            _IN_FILES,
            compression="zstd",
            use_dictionary=[*_TEXT, "value"],
            column_encoding=dict.fromkeys(("time", "position"), "DELTA_BINARY_PACKED"),
            write_statistics=["time"],
            write_batch_size=2**16,
            write_page_checksum=True,  # for readers that take only part of a file, as `sql` does
            store_schema=False,  # other readers should see plain text, not Arrow's dictionaries
        )

    def add(self, rows: pa.Table) -> Self:
        self._parquet.write_table(pa.table(rows.columns, schema=_IN_FILES))
        time = rows["time"].to_numpy().view(np.int64)
        ingest = rows["ingest"].to_numpy()
        self._rows += len(rows)
        self._times += [int(time.min()), int(time.max())]
        self._ingests += [int(ingest.min()), int(ingest.max())]
        return self

    def finish(self) -> bytes:
        """Return the file's bytes. Nothing can be added afterwards."""
        self._parquet.close()
        return bytes(self._stream.getvalue())

    def save(self, folder: Location) -> ShardFile:
        """Write the file under a new name, which ends with the checksum of its bytes."""
        content = self.finish()
        location = folder / f"{uuid.uuid4().hex[:16]}-{checksum(content)}.parquet"
        location.write(content)
        return ShardFile(
            first=min(self._times),
            last=max(self._times),
            variable=self.variable,
            shard=self.shard,
            location=location,
            first_ingest=min(self._ingests),
            last_ingest=max(self._ingests),
            rows=self._rows,
            size=len(content),
        )


def merge(files: Sequence[ShardFile], folder: Location) -> ShardFile:
    """Write all the rows of one variable's and shard's files as one file, sorted by station."""
    return _merged(files).save(folder)


def merged_again(file: ShardFile, parts: Sequence[ShardFile]) -> bytes | None:
    """Return a merged file's very bytes from its parts, or None if they do not give those."""
    try:
        content = _merged(parts).finish()
    except DamagedShard:
        return None
    return content if checksum(content) == _checksum_of(file) else None


def _merged(files: Sequence[ShardFile]) -> Draft:
    table = _read_files(sorted(files), _IN_FILES.names)
    order = pc.sort_indices(table["station"].cast(pa.string()))
    return Draft(files[0].variable, files[0].shard).add(table.take(order))


def without(file: ShardFile, origins: Collection[Origin], folder: Location) -> list[ShardFile]:
    """Return what is left of a file without these sources' rows: itself, a new file or nothing."""
    table = _read_file(file, _IN_FILES.names)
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
    return [Draft(file.variable, file.shard).add(table.filter(~unwanted)).save(folder)]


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
    table = _read_files(files, ["ingest", "position"])
    return table["ingest"].to_numpy(), table["position"].to_numpy()


def check(file: ShardFile) -> None:
    """Raise `DamagedShard` unless the file is as it was written."""
    # A file of format 1 has no checksum, and must be decoded to tell.
    _read_file(file, [] if _checksum_of(file) else _IN_FILES.names)


def is_whole(file: ShardFile) -> bool:
    try:
        check(file)
    except DamagedShard:
        return False
    return True


def _checksum_of(file: ShardFile) -> str:
    return file.location.name.removesuffix(".parquet").partition("-")[2]


def _read_files(files: Sequence[ShardFile], columns: list[str]) -> pa.Table:
    tables = [_read_file(file, columns) for file in files]
    return pa.concat_tables(tables, promote_options="default")  # format 1 allowed nulls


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
