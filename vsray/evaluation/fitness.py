"""Whether a virtual sensor serves the purpose that the real one did."""

from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np
import pandas as pd

from vsray.evaluation.metrics import Estimates
from vsray.evaluation.standards import GEH_LIMIT, GEH_SHARE, geh
from vsray.network import Array, gaps
from vsray.network.clock import DAY, HOUR, stamps
from vsray.network.panel import Panel

_MOST_OF_A_YEAR = 274 * DAY


class Fitness(StrEnum):
    """The values are stored in the column `fitness`, so they never change."""

    PASSES = "passes"
    UNTESTED = "untested"
    FAILS_GEH = "fails GEH"
    MISSES = "misses exceedances"
    MISJUDGES = "misjudges the annual mean"


@dataclass(frozen=True)
class Limits:
    """Limits on hourly and annual means, in the variable's unit. NaN stands for no limit."""

    hour: float = np.nan
    year: float = np.nan

    def __bool__(self) -> bool:
        return bool(self.hour > 0 or self.year > 0)


EU_LIMITS = {
    "no2": Limits(200, 40),
    "so2": Limits(hour=350),
    "o3": Limits(hour=180),  # the information threshold
    "pm10": Limits(year=40),
    "pm25": Limits(year=25),
    "benzene": Limits(year=5),
}
"""Those of Directive 2008/50/EC that are on hourly or annual means, in µg/m³."""


def for_traffic(estimate: Panel, truth: Panel) -> pd.DataFrame:
    """Return for each channel the share of its hourly flows with a GEH under 5, and its fitness."""
    values = geh(estimate.where(truth.mask).averaged(HOUR).values, truth.averaged(HOUR).values)
    hours = (~np.isnan(values)).sum(axis=0) * (truth.grid.step <= HOUR)
    share = gaps.ratio((values < GEH_LIMIT).sum(axis=0), hours)
    fitness = np.where(share >= GEH_SHARE, Fitness.PASSES, Fitness.FAILS_GEH)
    fitness = np.where(np.isnan(share), Fitness.UNTESTED, fitness)
    return pd.DataFrame({"geh_share": share, "fitness": fitness}, truth.stations)


def for_limits(estimates: Estimates, truth: Panel, limits: Limits) -> pd.DataFrame:
    """Return for each channel its annual mean, its hours above the limit, and its fitness.

    One that never exceeded the hourly limit has not shown that it would notice, and is untested.
    """
    value = estimates.value.where(truth.mask)
    table = pd.DataFrame(index=truth.stations)
    tested = misjudges = misses = pd.Series(False, table.index)
    if limits.year > 0:
        table["annual_mean"], table["annual_estimate"] = _worst_year(value, truth, limits.year)
        misjudges = (table["annual_mean"] > limits.year) != (table["annual_estimate"] > limits.year)
        tested = table["annual_mean"].notna() & (not limits.hour > 0)
    if limits.hour > 0 and truth.grid.step <= HOUR:
        upper = replace(truth, values=estimates.upper).where(truth.mask)
        exceeded = truth.averaged(HOUR).values > limits.hour
        table["exceedances"] = exceeded.sum(axis=0)
        for prefix, panel in {"": value, "upper_": upper}.items():
            above = panel.averaged(HOUR).values > limits.hour
            table[f"{prefix}caught"] = (exceeded & above).sum(axis=0)
            table[f"{prefix}missed"] = (exceeded & ~above).sum(axis=0)
            table[f"{prefix}invented"] = (~exceeded & above).sum(axis=0)
        misses = table["missed"] > 0
        tested = table["exceedances"] > 0
    outcomes = [Fitness.MISSES, Fitness.MISJUDGES, Fitness.PASSES]
    return table.assign(fitness=np.select([misses, misjudges, tested], outcomes, Fitness.UNTESTED))


def _worst_year(estimate: Panel, truth: Panel, limit: float) -> tuple[Array, Array]:
    """Return the true and the estimated mean of one year for each channel.

    It is a year that is put on the wrong side of the limit, or else the highest. Years begin with
    the record's first month, and one needs three quarters of its readings.
    """
    time = stamps(truth.grid.instants, truth.grid.zone)
    year = time.year - (time.month < time.month[0])
    full = pd.DataFrame(truth.mask).groupby(year).sum() * truth.grid.step >= _MOST_OF_A_YEAR
    measured, estimated = (
        np.where(full, [panel.long_term_means(year == number) for number in full.index], np.nan)
        for panel in (truth, estimate)
    )
    wrong_side = (measured > limit) != (estimated > limit)
    worst = np.where(full, measured + 1e9 * wrong_side, -np.inf).argmax(axis=0)
    columns = np.arange(len(worst))
    return measured[worst, columns], estimated[worst, columns]
