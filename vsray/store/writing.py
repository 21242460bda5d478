"""Writing new readings, a block at a time, into a file for each shard."""

from collections import Counter
from concurrent.futures import Executor
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from vsray.locations import Location
from vsray.network import Array, cadence
from vsray.network.clock import DAY
from vsray.network.readings import Readings, Reason, run_lengths
from vsray.store import shards
from vsray.store.shards import Draft, ShardFile

SPANS = pa.schema({"station": pa.string(), "first": pa.int64(), "last": pa.int64()})


@dataclass
class Written:
    """What a worker tells the driver about some readings of one variable."""

    variable: str
    files: list[ShardFile] = field(default_factory=list)
    spans: pa.Table = field(default_factory=SPANS.empty_table)
    """The first and last instant of each station in each block."""
    repeats: set[int] = field(default_factory=set)
    """The shards in which a station has a time twice within one block."""
    reasons: Counter[str] = field(default_factory=Counter)
    cadences: Counter[int] = field(default_factory=Counter)
    days: set[int] = field(default_factory=set)


class _Survey(NamedTuple):
    """The same of one shard's part of a block."""

    first: Array
    last: Array
    repeats: bool
    cadences: Counter[int]
    days: list[int]


class Writer:
    """Gathers one variable's readings of one ingest. The shards are encoded on `threads`."""

    def __init__(self, variable: str, ingest: int, threads: Executor) -> None:
        self._ingest = ingest
        self._threads = threads
        self._drafts: dict[int, Draft] = {}
        self._written = Written(variable)

    def add(self, block: Readings, position: Array) -> None:
        """Add a row group, sorted by station, to the file of each shard that the block touches."""
        written = self._written
        names = pa.array(block.stations, pa.string())
        rows_of = _RowsByStation(block.station, len(names))
        shard_of = np.array([shards.shard_of(name) for name in block.stations])
        members = {
            shard: np.flatnonzero((shard_of == shard) & (rows_of.counts > 0))
            for shard in np.unique(shard_of[rows_of.counts > 0]).tolist()
        }
        for shard in members.keys() - self._drafts.keys():
            self._drafts[shard] = Draft(written.variable, shard)

        def add_shard(shard: int) -> _Survey:
            stations = members[shard]
            rows = rows_of(stations)
            part = Readings(
                block.variable,
                tuple(block.stations[number] for number in stations.tolist()),
                np.repeat(np.arange(len(stations), dtype=np.int32), rows_of.counts[stations]),
                block.time.take(rows),
                block.value.take(rows),
                block.reason.take(rows),
            )
            self._drafts[shard].add(_as_table(part, self._ingest, position.take(rows)))
            return _survey(part)

        surveys = list(self._threads.map(add_shard, members))
        for shard, survey in zip(members, surveys, strict=True):
            if survey.repeats:
                written.repeats.add(shard)
            written.cadences += survey.cadences
            written.days.update(survey.days)
        spans = {
            "station": names.take(np.concatenate(list(members.values()))),
            "first": np.concatenate([survey.first for survey in surveys]),
            "last": np.concatenate([survey.last for survey in surveys]),
        }
        written.spans = pa.concat_tables([written.spans, pa.table(spans)])
        counts = np.bincount(*run_lengths(block.reason))
        for code in np.flatnonzero(counts).tolist():
            written.reasons[Reason(code).label] += int(counts[code])

    def save(self, folder: Location) -> Written:
        """Write the files. Their names are new on every attempt."""
        drafts = self._drafts.values()
        self._written.files = list(self._threads.map(lambda draft: draft.save(folder), drafts))
        return self._written


class _RowsByStation:
    """Finds stations' rows. It sorts runs rather than rows, since many files go by station."""

    def __init__(self, station: Array, stations: int) -> None:
        run_station, lengths = run_lengths(station)
        starts = np.cumsum(lengths) - lengths
        # NumPy sorts small integers in linear time.
        order = np.argsort(run_station.astype(np.min_scalar_type(stations)), kind="stable")
        self.counts = np.bincount(run_station, lengths, stations).astype(int)
        self._runs = np.bincount(run_station, minlength=stations)
        self._first_run = np.cumsum(self._runs) - self._runs
        self._starts = starts[order]
        self._lengths = lengths[order]

    def __call__(self, stations: Array) -> Array:
        runs = ranges(self._first_run[stations], self._runs[stations])
        return ranges(self._starts[runs], self._lengths[runs])


def ranges(starts: Array, lengths: Array) -> Array:
    """Return the integers of several ranges, one range after another."""
    numbers = np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)
    numbers += np.arange(len(numbers))
    return numbers


def _as_table(part: Readings, ingest: int, position: Array) -> pa.Table:
    return pa.table(
        {
            "time": pa.array(part.time).view(shards.SCHEMA.field("time").type),
            "station": shards.coded(part.station, part.stations),
            "value": part.value,
            **shards.flag_columns(part.reason),
            "ingest": np.full(len(part), ingest),
            "position": position,
        }
    )


def _survey(part: Readings) -> _Survey:
    """Describe readings that are sorted by station, in which every station has a row."""
    distinct = part.latest()
    bounds = np.searchsorted(distinct.station, np.arange(len(part.stations) + 1, dtype=np.int32))
    return _Survey(
        first=distinct.time[bounds[:-1]],
        last=distinct.time[bounds[1:] - 1],
        repeats=len(distinct) < len(part),
        cadences=cadence.cadences(distinct),
        days=np.unique(run_lengths(distinct.time // DAY)[0]).tolist(),
    )
