"""Whether a virtual sensor serves the purpose that the real one did."""

from enum import StrEnum

import numpy as np
import pandas as pd

from vsray.evaluation.standards import GEH_LIMIT, GEH_SHARE, geh
from vsray.network import gaps
from vsray.network.clock import HOUR
from vsray.network.panel import Panel


class Fitness(StrEnum):
    """The values are stored in the column `fitness`, so they never change."""

    PASSES = "passes"
    UNTESTED = "untested"
    FAILS_GEH = "fails GEH"
    MISSES = "misses exceedances"
    MISJUDGES = "misjudges the annual mean"
    AT_LIMIT = "at an annual limit"


UNFIT = (Fitness.MISSES, Fitness.MISJUDGES, Fitness.AT_LIMIT)
"""The outcomes that overrule a small error, the gravest first."""


def for_traffic(estimate: Panel, truth: Panel) -> pd.DataFrame:
    """Return for each channel the share of its hourly flows with a GEH under 5, and its fitness."""
    values = geh(estimate.where(truth.mask).averaged(HOUR).values, truth.averaged(HOUR).values)
    hours = (~np.isnan(values)).sum(axis=0) * (truth.grid.step <= HOUR)
    share = gaps.ratio((values < GEH_LIMIT).sum(axis=0), hours)
    fitness = np.where(share >= GEH_SHARE, Fitness.PASSES, Fitness.FAILS_GEH)
    fitness = np.where(np.isnan(share), Fitness.UNTESTED, fitness)
    return pd.DataFrame({"geh_share": share, "fitness": fitness}, truth.stations)
