"""The result of `rota`."""

from dataclasses import asdict, dataclass
from typing import Any

import pandas as pd

from vsray.data.output import csv_bytes
from vsray.results.base import Result, Subject


@dataclass(frozen=True)
class PlannedRota(Result):
    subject: Subject
    plan: str
    units: int
    visit_days: int
    sites: int
    visits: pd.DataFrame
    """A row for each: its `first_day`, its `last_day`, the `unit` and the `station`."""
    errors: pd.DataFrame
    """By site, its `mae` in the backtest, and its `visited_mae` with such a rota."""
    fixed_gain: float
    """The share by which as many fixed sensors would lower the error. NaN is unknown."""

    @property
    def round_days(self) -> float:
        """How long it takes to visit every site once."""
        return self.sites * self.visit_days / self.units

    @property
    def gain(self) -> float:
        """The share by which the rota lowered the error in the backtest."""
        means = self.errors.mean()
        return float(1 - means["visited_mae"] / means["mae"])

    @property
    def fixed_is_better(self) -> bool:
        return self.fixed_gain > self.gain

    def summary(self) -> dict[str, Any]:
        keys = ("plan", "units", "visit_days", "sites", "round_days", "gain", "fixed_gain")
        return {
            **asdict(self.subject),
            **{key: getattr(self, key) for key in (*keys, "fixed_is_better")},
            **self.errors.mean().to_dict(),
            "visits": len(self.visits),
        }

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"rota": self.visits, "visited": self.errors.rename_axis("station").reset_index()}

    def files(self) -> dict[str, bytes]:
        return {"rota.csv": csv_bytes(self.visits)}
