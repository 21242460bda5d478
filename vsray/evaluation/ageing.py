"""How a virtual sensor's error grows with its age, which is the time since its site was measured.

The evidence is from rolling origins (Tashman, 2000): models that were fitted on one end of the
record, and scored on the rest. Shifts of level are rare, so it is pooled over the stations.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from statistics import NormalDist
from typing import Self

import numpy as np
import pandas as pd

from vsray.evaluation.intervals import COVERAGE
from vsray.network import Array, gaps
from vsray.network.clock import YEAR
from vsray.network.panel import Panel

YEARS = 3
"""How many years ahead a plan states its error."""
CAUTION = 0.8
"""A verdict is on the error that this share of the sensors is expected to stay within."""
_SQUARE_ROOT_LAW = np.diff(np.arange(YEARS + 1) ** 1.5)  # the mean of √age in each year


def ages(training: Panel) -> tuple[Array, Array]:
    """Return each step's distance in years from a model's training readings, and its age.

    A model that has learned from less than a year goes stale sooner. So its age is counted in
    lengths of its training, which makes it comparable with the final model's in years.
    """
    rows = np.flatnonzero(training.mask.any(axis=1))
    edges = training.grid.edges
    start = edges[rows[0]]
    stop = edges[rows[-1] + 1]
    distance = np.maximum(edges[1:] - stop, start - edges[:-1]).clip(0)
    return distance / YEAR, distance / min(stop - start, YEAR)


def error_sums(aged: Array, fresh: Array, training: Panel) -> pd.DataFrame:
    """Sum one origin's absolute errors and the blocked folds', by station and year of age.

    Both have the shape of `training`, and count where both are known. `reach` is the greatest
    distance in years.
    """
    distance, age = ages(training)
    both = ~np.isnan(aged + fresh)
    tables = []
    for year in np.unique(age.astype(int)):
        cells = both & (age.astype(int) == year)[:, None]
        sums = {
            "station": training.stations,
            "year": year,
            "aged": np.where(cells, np.abs(aged), 0).sum(axis=0, dtype=float),
            "fresh": np.where(cells, np.abs(fresh), 0).sum(axis=0, dtype=float),
            "reach": np.where(cells, distance[:, None], 0).max(axis=0),
        }
        tables.append(pd.DataFrame(sums))
    return pd.concat(tables)


@dataclass(frozen=True)
class ErrorGrowth:
    """The errors to expect, as multiples of the error over blocked folds of the record."""

    ratios: tuple[float, ...] = (1.0,) * YEARS
    """For each of the `YEARS` after the record."""
    measured_years: int = 0
    """How many of those the origins reach half-way into. The others are extrapolated."""
    cautious: float = 1.0
    """The first year's ratio that a share `CAUTION` of the sensors stay within."""
    uncertainty: float = 0.0
    """The standard deviation of the logarithm of the first year's mean error."""

    @classmethod
    def of(cls, origins: Iterable[pd.DataFrame], fold_errors: Array) -> Self:
        """Pool tables of `error_sums` that also name their `origin`.

        `fold_errors` has each blocked fold's mean error. Years differ as these do, though less.
        """
        sums = pd.concat([pd.DataFrame(columns=["origin", "station", "year"]), *origins])
        seasons = _log_spread(fold_errors) / np.sqrt(max(len(fold_errors), 1))
        first = sums[sums["year"] == 0]
        if first.empty or not first["fresh"].sum():
            return cls(uncertainty=seasons)
        measured_years = min(int(sums["reach"].max() + 0.5), YEARS)
        measured = _ratios(sums, ["year"])[: max(measured_years, 1)]
        ratios = np.maximum.accumulate(measured[~np.isnan(measured)])
        # A random walk's distance grows as the square root of the time.
        law = _SQUARE_ROOT_LAW[len(ratios) :] / _SQUARE_ROOT_LAW[len(ratios) - 1]
        later = ratios[-1] + max(ratios[-1] - 1, 0) * (law - 1)
        cautious = np.nanquantile(_ratios(first, ["origin", "station"]), CAUTION)
        uncertainty = np.hypot(seasons, _log_spread(_ratios(first, ["origin"])))
        every = tuple(np.append(ratios, later).tolist())
        return cls(every, measured_years, float(max(cautious, every[0])), float(uncertainty))

    def by_year(self, first_year: float) -> pd.DataFrame:
        """Return for each `year` the `expected_mae`, its 90% range and if it is `extrapolated`."""
        year = np.arange(1, YEARS + 1)
        expected = first_year * np.array(self.ratios) / self.ratios[0]
        margin = np.exp(NormalDist().inv_cdf((1 + COVERAGE) / 2) * self.uncertainty * np.sqrt(year))
        columns = {
            "year": year,
            "expected_mae": expected,
            "lower": expected / margin,
            "upper": expected * margin,
            "extrapolated": year > self.measured_years,
        }
        return pd.DataFrame(columns)


def _ratios(sums: pd.DataFrame, by: list[str]) -> Array:
    totals = sums.groupby(by)[["aged", "fresh"]].sum().astype(float)
    return gaps.ratio(totals["aged"].to_numpy(), totals["fresh"].to_numpy())


def _log_spread(values: Array) -> float:
    positive = values[values > 0]
    return float(np.log(positive).std(ddof=1)) if len(positive) > 1 else 0.0
