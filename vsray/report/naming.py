"""Stations as a reader knows them: by name, and in natural order."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Self

import pandas as pd
from natsort import natsort_keygen, ns

from vsray.errors import listing

natural = natsort_keygen(alg=ns.IGNORECASE)
"""The key by which 2 comes before 10, and `Loop 9` before `loop 11`."""


@dataclass(frozen=True)
class Names:
    by_id: Mapping[str, str]
    """The names of those stations that have one."""

    @classmethod
    def of(cls, stations: pd.DataFrame) -> Self:
        """Take the names from a table that is indexed by station, and may have none."""
        names = stations.reindex(columns=["name"])["name"].dropna().astype("str").str.strip()
        return cls({station: name for station, name in names.items() if name not in ("", station)})

    def __call__(self, station: str) -> str:
        """Return a station's name, with the id that commands take if the name lacks it."""
        name = self.short(station)
        return name if name == station or station in name.split() else f"{name} ({station})"

    def short(self, station: str) -> str:
        return self.by_id.get(station, station)

    def ordered(self, stations: Iterable[str]) -> list[str]:
        return sorted(stations, key=lambda station: natural(self(station)))

    def listing(self, stations: Iterable[str], most: int = 8) -> str:
        """Return up to `most` stations in natural order, and how many more there are."""
        return listing(map(self, self.ordered(stations)), most)

    def in_order(self, table: pd.DataFrame) -> pd.DataFrame:
        """Sort a table that is indexed by station."""
        rank = {station: number for number, station in enumerate(self.ordered(set(table.index)))}
        return table.sort_index(key=lambda stations: stations.map(rank), kind="stable")
