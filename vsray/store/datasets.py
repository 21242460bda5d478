"""A dataset: the readings and stations that a series of ingests has built up."""

import io
import json
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel

from vsray.errors import UserError, unknown
from vsray.locations import Location
from vsray.network import cadence
from vsray.network.clock import HOUR, Period
from vsray.network.holidays import country_of
from vsray.network.readings import Reason, Stretch
from vsray.network.stations import merged, typed
from vsray.network.variables import folded, variable
from vsray.store import delta
from vsray.store.root import Store, checked_name
from vsray.store.shards import ShardFile, shard_of

_ATTEMPTS = 50
_BY_HAND = {"invalid": Reason.MANUAL, "suspect": Reason.MANUAL_DOUBT, "ok": Reason.NONE}
# Delta's tools leave alone the files whose names begin with an underscore.
_STATIONS, _CHANNELS = "_stations.parquet", "_channels.json"


class Extent(BaseModel):
    """What one ingest brought of one variable."""

    unit: str
    came_in: list[str]
    """The units of the files, as they or the options stated them. An empty one stands for none."""
    first: int
    last: int
    cadences: dict[int, int]


class HandFlag(BaseModel):
    """A person's word on the readings from `start` up to `stop`."""

    stations: list[str]
    variable: str | None
    """None is all of them."""
    start: int
    stop: int
    flag: str
    note: str

    def overlaps(self, other: Self) -> bool:
        variables = {self.variable, other.variable}
        shared = set(self.stations) & set(other.stations) and (
            None in variables or len(variables) == 1
        )
        return bool(shared) and self.start < other.stop and other.start < self.stop


class Ingest(BaseModel):
    """The note on a commit."""

    id: str
    sequence: int
    """Microseconds since 1970, or just above the previous ingest's if a clock was behind."""
    zone: str
    request: str
    """A hash of what was asked, by which a job that is run again knows its own versions."""
    options: dict[str, Any] = {}
    sources: dict[str, str] = {}
    """The files' names, by a hash of their content and of how they were read."""
    variables: dict[str, Extent] = {}
    lists_stations: bool = False
    flags: list[HandFlag] = []
    holidays: str | None = None


@dataclass(frozen=True)
class Dataset:
    """One version of a dataset. It never changes."""

    name: str
    location: Location
    version: int
    ingests: list[Ingest]
    files: list[ShardFile]

    @classmethod
    def find(cls, store: Store, name: str, version: int | None = None) -> Self | None:
        location = store.datasets / checked_name(name)
        if (latest := delta.latest_version(location)) is None:
            return None
        if version is not None and not 0 <= version <= latest:
            raise UserError(f"The dataset {name} has versions 0 to {latest}, and no {version}.")
        log = delta.snapshot(location, latest if version is None else version)
        return cls(name, location, log.version, [Ingest(**note) for note in log.notes], log.files)

    @classmethod
    def open(cls, store: Store, name: str, version: int | None = None) -> Self:
        if dataset := cls.find(store, name, version):
            return dataset
        raise unknown(f"dataset in {store.root} named", name, dataset_names(store))

    @property
    def stamp(self) -> str:
        """Identifies this content, even among datasets that had the same name."""
        return self.ingests[-1].id

    @property
    def zone(self) -> str:
        return self.ingests[0].zone

    @property
    def holidays(self) -> str:
        """The region that an ingest last named, or else the time zone's country."""
        named = (each.holidays for each in reversed(self.ingests) if each.holidays)
        return next(named, None) or country_of(self.zone)

    @property
    def variables(self) -> list[str]:
        return sorted({name for ingest in self.ingests for name in ingest.variables})

    def variable(self, name: str) -> str:
        """The stored name for what a user typed."""
        for same in (str, folded):
            for stored in self.variables:
                if same(stored) == same(variable(name).name):
                    return stored
        raise unknown(f"variable in the dataset {self.name} named", name, self.variables)

    def _extents(self, name: str) -> list[Extent]:
        return [ingest.variables[name] for ingest in self.ingests if name in ingest.variables]

    def unit(self, name: str) -> str:
        return next((extent.unit for extent in self._extents(name) if extent.unit), "")

    def span(self, name: str) -> Period:
        extents = self._extents(name)
        return Period(min(e.first for e in extents), max(e.last for e in extents) + 1)

    def cadences(self, name: str) -> Counter[int]:
        """How many seconds of the variable's readings were taken at each step."""
        return sum((Counter(extent.cadences) for extent in self._extents(name)), Counter[int]())

    def step(self, name: str) -> int:
        """The variable's own step. If each ingest was a snapshot, the time between those."""
        ends = np.unique([[extent.first, extent.last] for extent in self._extents(name)])
        return cadence.common_step(self.cadences(name)) or cadence.spacing(ends) or HOUR

    def reading_options(self, name: str) -> dict[str, Any]:
        """Those on which every ingest of this variable agrees."""
        first, *rest = (ingest.options for ingest in self.ingests if name in ingest.variables)
        return {
            key: value
            for key, value in first.items()
            if all(other.get(key) == value for other in rest)
        }

    def came_in(self, name: str) -> list[str]:
        return sorted({unit for extent in self._extents(name) for unit in extent.came_in})

    def next_sequence(self) -> int:
        return max(time.time_ns() // 1000, *(ingest.sequence + 1 for ingest in self.ingests))

    @property
    def hand_flags(self) -> list[HandFlag]:
        return [flag for ingest in self.ingests for flag in ingest.flags]

    def stretches(self, name: str) -> list[Stretch]:
        """The variable's hand flags, in the order in which they were set."""
        return [
            Stretch(station, flag.start, flag.stop, _BY_HAND[flag.flag], flag.note)
            for flag in self.hand_flags
            if flag.variable in (None, name)
            for station in flag.stations
        ]

    def folder(self, ingest_id: str) -> Location:
        return folder_of(self.location, ingest_id)

    @cached_property
    def channels(self) -> dict[str, list[str]]:
        """The stations that have readings, by variable."""
        found: dict[str, set[str]] = {name: set() for name in self.variables}
        for ingest in self.ingests:
            for name, stations in json.loads((self.folder(ingest.id) / _CHANNELS).read()).items():
                found[name].update(stations)
        return {name: sorted(stations) for name, stations in found.items()}

    @cached_property
    def listed(self) -> pd.DataFrame:
        """The station lists, merged, with every column as text."""
        lists = [self.folder(i.id) / _STATIONS for i in self.ingests if i.lists_stations]
        return merged([pd.read_parquet(io.BytesIO(file.read())) for file in lists])

    def stations(self, name: str | None = None) -> pd.DataFrame:
        """The stations with readings of a variable, or of any, indexed by id."""
        ids = self.channels[name] if name else sorted(set().union(*self.channels.values()))
        return typed(self.listed.set_index("station").reindex(pd.Index(ids, name="station")))

    def shard_files(
        self, name: str, period: Period, stations: Sequence[str] | None = None
    ) -> dict[int, list[ShardFile]]:
        """By shard, the files that may hold readings of these stations within the period."""
        wanted = None if stations is None else set(map(shard_of, stations))
        found: dict[int, list[ShardFile]] = {}
        for file in self.files:
            overlaps = file.last >= period.start and file.first < period.stop
            if file.variable == name and overlaps and (wanted is None or file.shard in wanted):
                found.setdefault(file.shard, []).append(file)
        return dict(sorted(found.items()))


def dataset_names(store: Store) -> list[str]:
    folders = [folder for folder in store.datasets.children() if folder.is_folder()]
    return [folder.name for folder in folders if delta.latest_version(folder) is not None]


def folder_of(dataset: Location, ingest_id: str) -> Location:
    """Where all that an ingest writes goes."""
    return dataset / "data" / ingest_id


def commit(
    store: Store,
    name: str,
    ingest: Ingest,
    files: Sequence[ShardFile],
    channels: dict[str, list[str]],
    stations: pd.DataFrame,
) -> Dataset:
    """Make an ingest part of the dataset, in one transaction, whoever else is writing."""
    location = store.datasets / name
    folder = folder_of(location, ingest.id)
    _keep_only(folder, {file.location for file in files})
    (folder / _CHANNELS).write(json.dumps(channels).encode())
    if ingest.lists_stations:
        (folder / _STATIONS).write(stations.to_parquet(index=False))
    store.mark()
    for _ in range(_ATTEMPTS):
        delta.commit(location, delta.latest_version(location), files, ingest.model_dump())
        # The log decides, since a commit can succeed although its reply was lost.
        dataset = Dataset.open(store, name)
        if any(each.id == ingest.id for each in dataset.ingests):
            return dataset
    raise UserError(f"Too many jobs are writing to the dataset {name} at once. Try again.")


def _keep_only(folder: Location, wanted: set[Location]) -> None:
    """Remove what tasks wrote before they failed and were run again."""
    present = set(folder.files())
    if wanted - present:
        raise UserError(
            f"Files that the workers wrote are not in {folder}. Either the nodes do not share this "
            "store, or `vsray clean` took this job for dead. Nothing was stored; run it again."
        )
    for stray in present - wanted:
        stray.delete()


def discard(store: Store, name: str, ingest_id: str) -> None:
    """Remove an ingest's files unless it was committed."""
    dataset, location = Dataset.find(store, name), store.datasets / name
    if dataset is None or all(ingest.id != ingest_id for ingest in dataset.ingests):
        folder_of(location, ingest_id).delete()
        for folder in (location / "data", location / "_delta_log", location, store.datasets):
            folder.prune()
