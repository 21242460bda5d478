"""What a version of a dataset holds, apart from its rows. Nothing here reads or writes a file."""

from collections import Counter
from typing import Any, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict

from vsray.network import clock
from vsray.network.clock import Period
from vsray.network.stations import merged
from vsray.store.shards import Origin

_REMEMBERED_ENDS = 200


class Record(BaseModel):
    model_config = ConfigDict(frozen=True)


class Ingested(Record):
    """One table, such as a file or a workbook's sheet, as one ingest read it."""

    label: str
    table: str
    """A hash of the table's bytes, which stays the same under another name or other options."""


class Source(Ingested):
    """A table of readings."""

    origin: Origin
    options: dict[str, Any] = {}
    """The reading options, as they were given."""
    period: Period = Period()
    """The dates that `--start` and `--end` asked for, as if in UTC: the zone may yet change."""
    clock: str | None = None
    """The zone in which its times were read. Without one they are on a clock shown as UTC."""
    stated_zone: str | None = None
    """The zone that the options or the table named, if any did."""
    gave_zone: bool = False
    """Whether the dataset took its zone from the ingest of this table."""
    format: str = ""
    shape: str = ""
    """A hash of the headings of its times, stations and variables, which tables of a kind share."""
    columns: list[int] = []
    """The columns that held its readings. It is empty if they were too many to list."""
    named_after: str | None = None
    """The file's name, if that became the station."""
    units: dict[str, list[str]] = {}
    """For each variable that it brought, the units that it came in. An empty one is none."""


class Extent(Record):
    """Where and when one variable has readings."""

    stations: list[str]
    first: int
    last: int
    cadences: dict[int, int]
    """By step in microseconds, how many seconds of readings were taken at it."""
    ends: list[int]
    """The first and last instants of the latest ingests, which give the step of snapshots."""

    def plus(self, other: Self) -> Self:
        return type(self)(
            stations=sorted({*self.stations, *other.stations}),
            first=min(self.first, other.first),
            last=max(self.last, other.last),
            cadences=Counter(self.cadences) + Counter(other.cadences),
            ends=sorted({*self.ends, *other.ends})[-_REMEMBERED_ENDS:],
        )


class StationList(Ingested):
    """A table of stations."""

    columns: dict[str, list[str | None]]
    """Its cells as text, with the ids under `station`."""

    @classmethod
    def of(cls, label: str, table: str, stations: pd.DataFrame) -> Self:
        text = stations.astype("str").astype(object)
        return cls(label=label, table=table, columns=text.where(text.notna(), None).to_dict("list"))


class HandFlag(Record):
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
        same_variable = None in variables or len(variables) == 1
        same_station = not set(self.stations).isdisjoint(other.stations)
        return (
            same_variable and same_station and self.start < other.stop and other.start < self.stop
        )

    def on_clock(self, old_zone: str, new_zone: str) -> Self:
        """Return the flag for the same dates and hours in another zone."""

        def moved(instant: int) -> int:
            if instant in (Period.start, Period.stop):
                return instant
            wall = clock.wall_clock(np.array([instant]), old_zone)
            return int(clock.localize(wall, new_zone, skipped="shift_forward")[0])

        return self.model_copy(update={"start": moved(self.start), "stop": moved(self.stop)})


class Contents(Record):
    """All that a version holds, or what one commit adds to that."""

    zone: str
    holidays: str | None = None
    """The region that an ingest last named."""
    sources: list[Source] = []
    extents: dict[str, Extent] = {}
    places: dict[str, dict[str, str]] = {}
    """By station, the position and name that files of readings gave it."""
    station_lists: list[StationList] = []
    flags: list[HandFlag] = []

    def plus(self, added: Self) -> Self:
        extents = dict(self.extents)
        for name, extent in added.extents.items():
            extents[name] = extents[name].plus(extent) if name in extents else extent
        return self.model_copy(
            update={
                "holidays": added.holidays or self.holidays,
                "sources": self.sources + added.sources,
                "extents": extents,
                "places": self.places | added.places,
                "station_lists": self.station_lists + added.station_lists,
                "flags": self.flags + added.flags,
            }
        )

    def listed(self) -> pd.DataFrame:
        """Return a row for each station that is described, with every column as text.

        A later list wins where it has a value, and any list wins over a file of readings.
        """
        places = [{"station": station} | place for station, place in self.places.items()]
        lists = [pd.DataFrame(each.columns, dtype="str") for each in self.station_lists]
        return merged([pd.DataFrame(places, dtype="str"), *lists])

    def came_in(self, variable: str) -> list[str]:
        """Return the units in which the sources had a variable. An empty one stands for none."""
        return sorted({unit for source in self.sources for unit in source.units.get(variable, ())})
