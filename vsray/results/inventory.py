"""The result of `info`."""

from dataclasses import asdict, dataclass
from typing import Any

import pandas as pd

from vsray.network.readings import MODELLED, Reason
from vsray.results.base import Result, Subject
from vsray.results.geojson import geojson


@dataclass(frozen=True)
class VariableInventory:
    subject: Subject
    stations: pd.DataFrame
    """A row for each station, with its period, its counts and a count for each reason."""
    availability: pd.DataFrame
    """The share of each interval that usable readings cover, with a row for each station."""
    values: pd.DataFrame
    """By rounded value, how many readings have it `before` and `after` the checks."""
    ambiguous: list[dict[str, Any]]
    """The zeros that may be closures: see `closures.listed`."""

    @property
    def readings(self) -> int:
        return int(self.stations["readings"].sum())

    @property
    def available(self) -> float:
        return float(self.stations["availability"].mean())

    @property
    def reasons(self) -> dict[Reason, int]:
        """How many readings are flagged for each reason that occurs."""
        occurring = (reason for reason in Reason if reason.label in self.stations)
        return {reason: int(self.stations[reason.label].sum()) for reason in occurring}

    def flagged(self, flag: str) -> int:
        return sum(count for reason, count in self.reasons.items() if reason.flag == flag)

    def summary(self) -> dict[str, Any]:
        modelled = (reason.flag for reason in MODELLED if reason in self.reasons)
        flags = {flag: self.flagged(flag) for flag in ("suspect", "invalid", *modelled)}
        return {
            **asdict(self.subject),
            "stations": len(self.stations),
            "readings": self.readings,
            "availability": self.available,
            "flags": {"ok": self.readings - sum(flags.values())} | flags,
            "reasons": {reason.label: count for reason, count in self.reasons.items()},
            "ambiguous": self.ambiguous,
        }


@dataclass(frozen=True)
class Inventory(Result):
    dataset: str
    version: int
    zone: str
    variables: dict[str, VariableInventory]
    stations: pd.DataFrame
    hand_flags: list[dict[str, Any]]
    sources: list[str]

    @property
    def positions(self) -> int:
        return int(self.stations["latitude"].count())

    def summary(self) -> dict[str, Any]:
        return {
            "zone": self.zone,
            "stations": len(self.stations),
            "positions": self.positions,
            "version": self.version,
            "variables": {name: variable.summary() for name, variable in self.variables.items()},
            "hand_flags": self.hand_flags,
            "sources": self.sources,
        }

    def tables(self) -> dict[str, pd.DataFrame]:
        table = pd.concat(
            variable.stations.reset_index().assign(variable=name)
            for name, variable in self.variables.items()
        )
        return {"quality": table.fillna({reason.label: 0 for reason in Reason})}

    def files(self) -> dict[str, bytes]:
        return geojson(self.stations)
