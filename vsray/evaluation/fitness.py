"""Whether a virtual sensor serves the purpose that the real one did."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from vsray.evaluation.metrics import Estimates
from vsray.evaluation.standards import GEH_LIMIT, GEH_SHARE, geh
from vsray.network import gaps
from vsray.network.clock import DAY, HOUR, stamps
from vsray.network.panel import Panel

PASSES, UNTESTED, FAILS_GEH = "passes", "untested", "fails GEH"
MISSES, MISJUDGES = "misses exceedances", "misjudges the annual mean"
_MOST_OF_A_YEAR = 274 * DAY


@dataclass(frozen=True)
class Limits:
    """In the variable's unit. NaN is none."""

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
    """A row per channel: the share of its hourly flows with a GEH under 5."""
    values = geh(*(each.averaged(HOUR).values for each in (estimate.where(truth.mask), truth)))
    hours = (~np.isnan(values)).sum(axis=0) * (truth.grid.step <= HOUR)
    share = gaps.ratio((values < GEH_LIMIT).sum(axis=0), hours)
    verdict = np.select([share >= GEH_SHARE, share < GEH_SHARE], [PASSES, FAILS_GEH], UNTESTED)
    return pd.DataFrame({"geh_share": share, "fitness": verdict}, truth.stations)


def for_limits(estimates: Estimates, truth: Panel, limits: Limits) -> pd.DataFrame:
    """A row per channel: its annual mean, and its hours above the limit.

    One that never exceeded the hourly limit has not shown that it would notice, and is untested.
    """
    value = estimates.value.where(truth.mask)
    table, upper = (
        pd.DataFrame(index=truth.stations),
        Panel(truth.grid, truth.channels, estimates.upper).where(truth.mask),
    )
    wrong_side, verdict = np.zeros(len(table), bool), np.full(len(table), UNTESTED)
    if limits.year > 0:
        table[["annual_mean", "annual_estimate"]] = _worst_year(value, truth, limits.year)
        wrong_side = (
            (table["annual_mean"] > limits.year) != (table["annual_estimate"] > limits.year)
        ).to_numpy()
        verdict = np.where(table["annual_mean"].isna(), UNTESTED, PASSES)
    if limits.hour > 0 and truth.grid.step <= HOUR:
        over, said, feared = (
            each.averaged(HOUR).values > limits.hour for each in (truth, value, upper)
        )
        counts = {
            "exceedances": over,
            "caught": over & said,
            "missed": over & ~said,
            "invented": ~over & said,
        }
        counts |= {
            "upper_caught": over & feared,
            "upper_missed": over & ~feared,
            "upper_invented": ~over & feared,
        }
        table = table.assign(**{name: mask.sum(axis=0) for name, mask in counts.items()})
        verdict = np.select(
            [table["missed"] > 0, table["exceedances"] > 0], [MISSES, PASSES], UNTESTED
        )
    elif limits.hour > 0:
        verdict = np.full(len(table), UNTESTED)
    return table.assign(fitness=np.where(wrong_side & (verdict != MISSES), MISJUDGES, verdict))


def _worst_year(estimate: Panel, truth: Panel, limit: float) -> np.ndarray:
    """The true and the estimated mean of one year for each channel: one that is put on the wrong
    side of the limit, or else the highest. Years begin with the record's first month, and one needs
    three quarters of its readings."""
    time = stamps(truth.grid.instants, truth.grid.zone)
    year = time.year - (time.month < time.month[0])
    full = pd.DataFrame(truth.mask).groupby(year).sum() * truth.grid.step >= _MOST_OF_A_YEAR
    real, ours = (
        np.where(full, [panel.long_term_means(year == each) for each in full.index], np.nan)
        for panel in (truth, estimate)
    )
    rank = np.where(full, real + 1e9 * ((real > limit) != (ours > limit)), -np.inf)
    return np.column_stack(
        [each[rank.argmax(axis=0), np.arange(len(rank.T))] for each in (real, ours)]
    )
