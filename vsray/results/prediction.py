"""What `predict` says of the estimates that it has written."""

from dataclasses import dataclass
from typing import Any

import pandas as pd


@dataclass(frozen=True)
class Prediction:
    run: str
    output: str | None
    rows: int
    first: str
    last: str
    step: str
    silent: dict[str, float]
    """For each input station that lacked readings, the share of the steps without one."""
    masked: int
    """How many readings failed the checks."""
    unknown_stations: list[str]
    outside: int
    """At how many steps a calibration's inputs lay outside the range that it has seen."""
    sensors: pd.DataFrame
    """A row for each estimated sensor, with its scores against any real `readings`."""
    notes: list[str]

    @property
    def scored(self) -> pd.DataFrame:
        return self.sensors[self.sensors["readings"] > 0]

    def summary(self) -> dict[str, Any]:
        keys = ("run", "rows", "output", "first", "last", "silent", "masked", "unknown_stations")
        summary = {key: getattr(self, key) for key in (*keys, "notes")}
        if self.outside:
            summary["outside"] = self.outside
        if len(self.scored):
            summary["coverage"] = self.scored["coverage"].mean()
            summary["scores"] = self.scored.reset_index().to_dict("records")
        if self.scored["variable"].nunique() == 1:
            summary["mae"] = self.scored["mae"].mean()
        return summary
