"""The result of `density`."""

from dataclasses import asdict, dataclass
from typing import Any

import pandas as pd

from vsray.data.pair_statistics import Pairs
from vsray.results.base import Result, Subject
from vsray.results.geojson import geojson


@dataclass(frozen=True)
class InformationDensity(Result):
    subject: Subject
    sensors: pd.DataFrame
    """By id, each sensor's mean mutual information and phase with the others, the densest first."""
    pairs: pd.DataFrame
    """A row for each pair within an area."""
    largest_area: Pairs

    @property
    def disjoint_pairs(self) -> int:
        return int((self.pairs["overlap"] == 0).sum())

    def summary(self) -> dict[str, Any]:
        return asdict(self.subject) | {
            "stations": len(self.sensors),
            "pairs": len(self.pairs),
            "densest": list(self.sensors.index[:5]),
            "disjoint_pairs": self.disjoint_pairs,
        }

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"density": self.sensors.reset_index(), "pairs": self.pairs}

    def files(self) -> dict[str, bytes]:
        return geojson(self.sensors)
