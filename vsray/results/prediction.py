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
    average: str | None
    partial: list[str]
    """The starts of the averaged periods that the input covers only in part."""
    knows_means: bool
    """Whether the run knows how its errors age and average out, as a plan does."""
    silent: dict[str, float]
    """For each input station that lacked readings, the share of the steps without one."""
    masked: int
    """How many readings failed the checks."""
    unknown_stations: list[str]
    outside: int
    """At how many steps a calibration's inputs lay outside the range that it has seen."""
    sensors: pd.DataFrame
    """A row for each estimated sensor, with its scores against any real `readings`."""
    by_year: pd.DataFrame
    """The same for each `year` with readings that the run has not learned from."""
    notes: list[str]

    @property
    def years(self) -> pd.DataFrame:
        """The mean over the sensors in each year, beside the `expected_mae` that was promised.

        Where any sensor has a promise, both means are over those that do.
        """
        rows = self.by_year.reset_index()
        promises = rows.groupby(["variable", "year"])["expected_mae"].transform("count")
        years = rows[rows["expected_mae"].notna() | (promises == 0)].groupby(["variable", "year"])
        means = years[["mae", "expected_mae", "coverage"]].mean()
        return means.assign(sensors=years.size()).reset_index()

    @property
    def scored(self) -> pd.DataFrame:
        return self.sensors[self.sensors["readings"] > 0]

    def summary(self) -> dict[str, Any]:
        keys = ("run", "rows", "output", "first", "last", "silent", "masked", "unknown_stations")
        summary = {key: getattr(self, key) for key in (*keys, "notes")}
        if self.average:
            summary |= {"average": self.average, "partial": self.partial}
        if self.outside:
            summary["outside"] = self.outside
        if len(self.scored):
            summary["coverage"] = self.scored["coverage"].mean()
            summary["scores"] = self.scored.reset_index().to_dict("records")
            summary["years"] = self.years.to_dict("records")
            summary["scores_by_year"] = self.by_year.reset_index().to_dict("records")
        if self.scored["variable"].nunique() == 1:
            summary["mae"] = self.scored["mae"].mean()
        return summary
