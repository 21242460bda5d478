"""The Parquet files behind a dataset. Each holds one variable for one shard of the stations."""

import uuid
import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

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
_REASONS = {reason.label: reason for reason in Reason}


def shard_of(station: str) -> int:
    return zlib.crc32(station.encode()) % SHARDS


@dataclass(frozen=True, order=True)
class ShardFile:
    """Files sort in the order of their rows' precedence."""

    ingest: int
    position: int
    """The least of its rows'. Within a variable and shard, files' positions do not interleave."""
    variable: str
    shard: int
    location: Location
    first: int
    last: int
    rows: int
    size: int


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
    """One file for each shard that the readings touch. Their names are new on every attempt."""
    shards = np.array([shard_of(name) for name in readings.stations])
    # One linear sort by shard and station, which `latest` then need not repeat.
    rank = np.argsort(np.argsort(shards, kind="stable")).astype(np.min_scalar_type(len(shards)))
    order = np.argsort(rank[readings.station], kind="stable")
    sizes = np.bincount(shards, np.bincount(readings.station, minlength=len(shards)), SHARDS)
    bounds = np.append(0, np.cumsum(sizes)).astype(int)
    names = pa.array(readings.stations, pa.string())

    def written(shard: int) -> tuple[ShardFile, Readings]:
        rows = order[bounds[shard] : bounds[shard + 1]]
        part, own = readings[rows], position[rows]
        location = folder / f"{uuid.uuid4().hex}.parquet"
        size = _write_file(part, names, own, ingest, location)
        where = (ingest, int(own.min()), part.variable, shard, location)
        first, last = int(part.time.min()), int(part.time.max())
        return ShardFile(*where, first, last, len(part), size), part.latest()

    files, spans, repeats, steps = [], {}, False, Counter[int]()
    with ThreadPoolExecutor(_WRITERS) as pool:
        for file, distinct in pool.map(written, np.flatnonzero(sizes).tolist()):
            files.append(file)
            repeats |= len(distinct) < file.rows
            steps += cadence.cadences(distinct)
            for station, own in distinct.by_station():
                spans[station] = int(distinct.time[own.start]), int(distinct.time[own.stop - 1])
    counts = np.bincount(readings.reason)
    reasons = Counter(
        {Reason(code).label: int(counts[code]) for code in np.flatnonzero(counts).tolist()}
    )
    day = readings.time // DAY
    days = set((day.min() + np.flatnonzero(np.bincount(day - day.min()))).tolist())
    return Written(files, readings.variable, spans, repeats, reasons, steps, days)


def flag_columns(reason: Array) -> dict[str, pa.DictionaryArray]:
    """The columns `flag` and `reason`, as text."""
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


def _write_file(part: Readings, names: pa.Array, position: Array, ingest: int, to: Location) -> int:
    used = np.flatnonzero(np.bincount(part.station))
    renumbered = np.zeros(len(names), np.int32)
    renumbered[used] = np.arange(len(used))
    table = pa.table(
        {
            "time": pa.array(part.time, SCHEMA.field("time").type),
            "station": pa.DictionaryArray.from_arrays(renumbered[part.station], names.take(used)),
            "value": part.value,
            **flag_columns(part.reason),
            "ingest": pa.DictionaryArray.from_arrays(np.zeros(len(part), np.int8), [ingest]),
            "position": position,
        }
    )
    with to.writer() as file:
        pq.write_table(
            table,
            file,
            compression="zstd",
            use_dictionary=["station", "value", "flag", "reason", "ingest"],
            column_encoding=dict.fromkeys(("time", "position"), "DELTA_BINARY_PACKED"),
            write_statistics=["time"],
            write_batch_size=2**16,
            store_schema=False,  # other readers should see plain text, not Arrow's dictionaries
        )
        return int(file.tell())


def read_all(files: Sequence[ShardFile], variable: str, period: Period) -> Readings:
    """Every row of the files within the period, replaced ones too, in order of precedence."""
    parts = [part for file in sorted(files) for part in _read_file(file, period)]
    return Readings.joined(variable, parts)


def positions(files: Sequence[ShardFile]) -> Array:
    """Those of the rows of `read_all`, over all time."""
    tables = (
        pq.ParquetFile(pa.BufferReader(file.location.read())).read(["position"])
        for file in sorted(files)
    )
    return np.concatenate([table["position"].to_numpy() for table in tables])


def read(files: Sequence[ShardFile], variable: str, period: Period) -> Readings:
    """The readings that hold, sorted by station and time."""
    return read_all(files, variable, period).latest()


def _read_file(file: ShardFile, period: Period) -> Iterable[Readings]:
    parquet = pq.ParquetFile(
        pa.BufferReader(file.location.read()), read_dictionary=["station", "reason"]
    )
    table = parquet.read(["time", "station", "value", "reason"], use_threads=False)
    for time, station, value, reason in (batch.columns for batch in table.to_batches()):
        codes = np.array([_REASONS[label] for label in reason.dictionary.to_pylist()], np.uint8)
        part = Readings(
            file.variable,
            tuple(station.dictionary.to_pylist()),
            station.indices.to_numpy(),
            time.to_numpy().view(np.int64),
            value.to_numpy(),
            codes[reason.indices.to_numpy()],
        )
        yield part.within(period)
