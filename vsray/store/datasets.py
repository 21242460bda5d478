"""A dataset: the readings and stations that a series of ingests has built up."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from vsray.errors import UserError, listing, unknown
from vsray.network import cadence
from vsray.network.clock import HOUR, Period
from vsray.network.holidays import country_of
from vsray.network.readings import Reason, Stretch
from vsray.network.stations import typed
from vsray.network.variables import folded, variable
from vsray.store.contents import Contents, HandFlag, Source
from vsray.store.log import Log
from vsray.store.notes import Note
from vsray.store.root import Store, is_name
from vsray.store.shards import DamagedShard, ShardFile, merged_again, shard_of

_BY_HAND = {"invalid": Reason.MANUAL, "suspect": Reason.MANUAL_DOUBT, "ok": Reason.NONE}


@dataclass(frozen=True)
class Dataset:
    """One version of a dataset. It never changes."""

    name: str
    version: int
    note: Note
    """That of the commit which made this version."""
    contents: Contents
    files: list[ShardFile]

    @classmethod
    def find(cls, store: Store, name: str, version: int | None = None) -> Self | None:
        log = Log(store, name)
        if (latest := log.latest()) is None:
            return None
        if version is None:
            version = store.pinned.get(name, latest)
        if not 0 <= version <= latest:
            raise UserError(f"The dataset {name} has versions 0 to {latest}, and no {version}.")
        return cls(name, *log.read(version))

    @classmethod
    def open(cls, store: Store, name: str, version: int | None = None) -> Self:
        if dataset := cls.find(store, name, version):
            return dataset
        raise no_dataset(store, name)

    @property
    def stamp(self) -> str:
        """The stamp identifies this content, even among datasets that had the same name."""
        return self.note.stamp

    @property
    def zone(self) -> str:
        return self.contents.zone

    @property
    def holidays(self) -> str:
        """The region that an ingest last named, or else the time zone's country."""
        return self.contents.holidays or country_of(self.zone)

    @property
    def variables(self) -> list[str]:
        return sorted(self.contents.extents)

    def variable(self, name: str) -> str:
        """Return the stored name for what a user typed."""
        if name in self.variables:
            return name
        for same in (str, folded):
            for stored in self.variables:
                if same(variable(stored).name) == same(variable(name).name):
                    return stored
        raise unknown(f"variable in the dataset {self.name} named", name, self.variables)

    def unit(self, name: str) -> str:
        return variable(name).unit or max(self.contents.came_in(name), default="")

    def span(self, name: str) -> Period:
        extent = self.contents.extents[name]
        return Period(extent.first, extent.last + 1)

    def cadences(self, name: str) -> Counter[int]:
        """Return how many seconds of the variable's readings were taken at each step."""
        return Counter(self.contents.extents[name].cadences)

    def step(self, name: str) -> int:
        """Return the variable's own step. If each ingest was a snapshot, it is their spacing."""
        ends = np.unique(self.contents.extents[name].ends)
        return cadence.common_step(self.cadences(name)) or cadence.spacing(ends) or HOUR

    def sources(self, name: str) -> list[Source]:
        """Return the tables that brought readings of a variable."""
        return [source for source in self.contents.sources if name in source.units]

    def sources_in(self, file: ShardFile) -> list[Source]:
        """Return the tables whose readings may be in a file."""
        return [source for source in self.sources(file.variable) if file.may_hold(source.origin)]

    @property
    def labels(self) -> list[str]:
        """The names of the tables and station lists that it was built from."""
        tables = (*self.contents.sources, *self.contents.station_lists)
        return [table.label for table in tables if table.label]

    @property
    def hand_flags(self) -> list[HandFlag]:
        return self.contents.flags

    def stretches(self, name: str) -> list[Stretch]:
        """Return the variable's hand flags, in the order in which they were set."""
        return [
            Stretch(station, flag.start, flag.stop, _BY_HAND[flag.flag], flag.note)
            for flag in self.hand_flags
            if flag.variable in (None, name)
            for station in flag.stations
        ]

    @property
    def channels(self) -> dict[str, list[str]]:
        """The stations that have readings, by variable."""
        return {name: extent.stations for name, extent in self.contents.extents.items()}

    @cached_property
    def listed(self) -> pd.DataFrame:
        """The station lists, merged, with every column as text."""
        return self.contents.listed()

    def stations(self, name: str | None = None) -> pd.DataFrame:
        """Return the stations with readings of a variable, or of any, indexed by id."""
        ids = self.channels[name] if name else sorted(set().union(*self.channels.values()))
        return typed(self.listed.set_index("station").reindex(pd.Index(ids, name="station")))

    def shard_files(
        self, name: str, period: Period, stations: Sequence[str] | None = None
    ) -> dict[int, list[ShardFile]]:
        """Return by shard the files that may hold readings of these stations within the period."""
        wanted = None if stations is None else set(map(shard_of, stations))
        by_shard: dict[int, list[ShardFile]] = {}
        for file in self.files:
            overlaps = file.last >= period.start and file.first < period.stop
            if file.variable == name and overlaps and (wanted is None or file.shard in wanted):
                by_shard.setdefault(file.shard, []).append(file)
        return dict(sorted(by_shard.items()))


def next_ingest(dataset: Dataset | None) -> int:
    """Return the time in microseconds, or just after the last ingest if a clock is behind."""
    sources = dataset.contents.sources if dataset else []
    return max([time.time_ns() // 1000, *(source.origin.ingest + 1 for source in sources)])


def dataset_names(store: Store) -> list[str]:
    names = filter(is_name, store.datasets.names())
    return [name for name in names if Log(store, name).latest() is not None]


def no_dataset(store: Store, name: str) -> UserError:
    return unknown(f"dataset in {store.root} named", name, dataset_names(store))


def with_remedy(store: Store, damage: DamagedShard) -> str:
    """Return the message on a damaged file of readings, with the tables that would replace it."""
    name = damage.file.location.uri.removeprefix(f"{store.datasets.uri}/").partition("/")[0]
    latest = Dataset.open(store.unpinned(), name)
    for file, parts in Log(store, name).merges(latest.version).items():
        if file.location == damage.file.location and merged_again(file, parts):
            return (
                f"{damage} Nothing is lost: `vsray restore {name} --version {latest.version}` "
                "mends it from the files that were merged into it."
            )
    if damage.file.location not in {file.location for file in latest.files}:
        return (
            f"{damage} Only earlier versions of the dataset {name} need it. Put it back from a "
            "backup, or use the latest version."
        )
    labels = list(dict.fromkeys(source.label for source in latest.sources_in(damage.file)))
    return (
        f"{damage} It holds {damage.file.variable} of the dataset {name}. Put it back from a "
        f"backup, or ingest these files again, together and with the same options: "
        f"{listing(labels, len(labels))}."
    )
