"""The result of `estimate --counts`."""

from dataclasses import asdict, dataclass
from enum import StrEnum
from typing import Any

import pandas as pd

from vsray.data.output import csv_bytes
from vsray.network.variables import variable
from vsray.results.base import Subject
from vsray.results.comparison import ComparedModels
from vsray.results.geojson import geojson

ERRORS = ["error", "error_of_mean"]


class Refusal(StrEnum):
    """Why a count cannot be used. The values are in the JSON, so they never change."""

    BLANK = "has no readings"
    OUTSIDE = "lies outside the period"
    ZEROS = "is all zeros"
    TOO_SHORT = "is too short"
    TOO_RARE = "has a longer step than the study, which --step can match"
    NO_PERMANENT = "was made while no permanent station worked"


@dataclass(frozen=True)
class CountedSites(ComparedModels):
    """Its comparison is of trials: permanent stations that were cut down to such counts."""

    subject: Subject
    model: str
    sites: pd.DataFrame
    """By id: any position, when its count `began`, its `days`, and its `mean` of the period, which
    lies between `lower` and `upper` nine times in ten."""
    refused: pd.Series
    """By id, the `Refusal` of each other site."""
    errors: pd.DataFrame
    """For each trial and `method`, the `error` of a step and the `error_of_mean` of the period."""
    other_counts: pd.DataFrame
    """The same for trials of other `days`, each with its `season`."""
    notes: list[str]

    @property
    def errors_are_shares(self) -> bool:
        """Whether those errors are shares of a site's mean, rather than in the unit."""
        return variable(self.subject.variable).low == 0

    @property
    def by_method(self) -> pd.DataFrame:
        return self.errors.groupby("method", sort=False)[ERRORS].mean()

    def by(self, *columns: str) -> pd.DataFrame:
        """Return the mean errors of the other counts, for each method and value of some columns."""
        grouped = self.other_counts.groupby(["method", *columns], as_index=False)
        return grouped[ERRORS].mean()

    def summary(self) -> dict[str, Any]:
        return {
            **asdict(self.subject),
            "model": self.model,
            "sites": len(self.sites),
            "stations": len(self.stations),
            **{score: self.comparison.overall(score) for score in ("mae", "rmse", "coverage")},
            **self.by_method.loc[self.model].to_dict(),
            "methods": self.comparison.ranking().set_index("method")["mae"].to_dict(),
            "refused": self.refused.to_dict(),
        }

    def tables(self) -> dict[str, pd.DataFrame]:
        own = {"sites": self.sites.reset_index(), "other_counts": self.by("days", "season")}
        return self.comparison.tables() | own

    def files(self) -> dict[str, bytes]:
        return geojson(self.sites) | {"sites.csv": csv_bytes(self.sites.reset_index())}
