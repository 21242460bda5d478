"""The results of `estimate`."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from enum import StrEnum
from typing import Any

import pandas as pd

from vsray.data.output import csv_bytes
from vsray.modelling.models import PROFILE
from vsray.network.panel import Channel
from vsray.network.stations import POSITION
from vsray.results.base import Subject
from vsray.results.comparison import ComparedModels
from vsray.results.geojson import geojson
from vsray.results.scores import KEYS


class Strategy(StrEnum):
    """How new sensors are placed in a test. The values are in the JSON, so they never change."""

    NONE = "no new sensor"
    RANDOM = "at random"
    EVEN = "evenly spaced"
    INFORMATIVE = "most informative"


@dataclass(frozen=True)
class Additions:
    """The sites that are best for new sensors."""

    gains: pd.Series
    """By site, in the order of choice: the share by which it lowers the uncertainty elsewhere."""
    errors: pd.DataFrame
    """The MAE at stations that were left out, with a row for each test and a column for each
    `Strategy`. A network too small to test has no rows."""
    tested_count: int
    """How many sensors each test added."""

    def summary(self) -> dict[str, Any]:
        return {
            "add": list(self.gains.index),
            "gains": self.gains.tolist(),
            "placement": self.errors.mean().dropna().to_dict(),
        }


@dataclass(frozen=True)
class NewSites(ComparedModels):
    """Its comparison is of the stations that were left out, each with its `nearest_km`."""

    subject: Subject
    model: str
    covariates: list[str]
    sites: pd.DataFrame
    """By id: the position, `nearest_km`, the `mean` with its `lower` and `upper` bound, the mean
    `half_width` of a step, and whether it is `outside`."""
    additions: Additions | None

    @property
    def added(self) -> pd.DataFrame:
        """The sites that are best for new sensors, in order, each with its `gain`."""
        gains = self.additions.gains if self.additions else pd.Series(name="gain")
        return gains.to_frame().join(self.sites.filter(["name", *POSITION]))

    @property
    def outside(self) -> list[str]:
        return list(self.sites.index[self.sites["outside"]])

    @property
    def mae_by_model(self) -> dict[str, float]:
        return self.comparison.ranking().set_index("method")["mae"].to_dict()

    def summary(self) -> dict[str, Any]:
        return {
            **asdict(self.subject),
            "model": self.model,
            "sites": len(self.sites),
            "stations": len(self.stations),
            "covariates": self.covariates,
            **{score: self.comparison.overall(score) for score in ("mae", "rmse", "coverage")},
            "methods": self.mae_by_model,
            "worst_coverage": self.comparison.targets["coverage"].min(),
            "outside": self.outside,
            **(self.additions.summary() if self.additions else {}),
        }

    def tables(self) -> dict[str, pd.DataFrame]:
        tables = self.comparison.tables() | {"sites": self.sites.reset_index()}
        return tables | ({"additions": self.added.reset_index()} if self.additions else {})

    def files(self) -> dict[str, bytes]:
        return geojson(self.sites) | {"sites.csv": csv_bytes(self.sites.reset_index())}


@dataclass(frozen=True)
class Backups(ComparedModels):
    """Its comparison has a target for each backup, with its `model` and `profile_mae`."""

    subjects: list[Subject]
    """One for each variable. All are on one grid."""
    skipped: list[Channel]
    """Those that have too few readings, or no other station to estimate them from."""
    too_rare: list[str]
    """The variables that are measured less often than the grid's step."""

    @property
    def subject(self) -> Subject:
        first = self.subjects[0]
        return replace(first, variable="every variable", unit="") if self.subjects[1:] else first

    @property
    def profile_only(self) -> list[Channel]:
        """The backups that no other station helps."""
        targets = self.comparison.targets
        return [Channel(*row) for row in targets[targets["model"] == PROFILE.name][KEYS].to_numpy()]

    def summary(self) -> dict[str, Any]:
        variables = {}
        for subject in self.subjects:
            targets = self.comparison.of_variable(subject.variable).targets
            scores = targets[["mae", "profile_mae", "coverage"]].mean().to_dict()
            variables[subject.variable] = scores | {"unit": subject.unit, "stations": len(targets)}
        return {
            **asdict(self.subject),
            "variables": variables,
            "backups": len(self.comparison.targets),
            "cannot_judge": labels(self.skipped),
            **variables.get(self.subject.variable, {}),
        }


def labels(channels: Iterable[Channel]) -> list[str]:
    return [f"{channel.variable} at {channel.station}" for channel in channels]
