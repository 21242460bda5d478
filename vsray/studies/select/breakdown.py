"""Errors by any label of the steps, as sums that groups of sensors can add up."""

import numpy as np
import pandas as pd

from vsray.evaluation import metrics
from vsray.network import Array
from vsray.network.clock import HOUR
from vsray.network.panel import Panel
from vsray.results.selection import seasons_of


def sums(estimate: Panel, truth: Panel, labels: dict[str, Array]) -> pd.DataFrame:
    """Sum up the readings, their sizes and their absolute errors, `by` each labelling of steps."""
    steps = {
        "readings": truth.mask.sum(axis=1, dtype=float),
        "error": np.nansum(np.abs(metrics.errors(estimate, truth)), axis=1, dtype=float),
        "size": np.nansum(np.abs(truth.values), axis=1, dtype=float),
    }
    tables = [
        pd.DataFrame({"value": values} | steps).groupby("value", as_index=False).sum().assign(by=by)
        for by, values in labels.items()
    ]
    return pd.concat(tables).assign(variable=truth.channels[0].variable)


def by_calendar(estimate: Panel, truth: Panel, fold_starts: list[int]) -> pd.DataFrame:
    """Return the `sums` by season, hour, kind of day, and the fold that a row lies in."""
    grid = truth.grid
    labels = {
        "season": seasons_of(grid),
        "hour": np.char.zfill((grid.calendar[1] // HOUR).astype(str), 2),
        "day": np.select([grid.holiday, grid.weekday > 4], ["holiday", "weekend"], "working day"),
        "fold": np.searchsorted(fold_starts, np.arange(len(grid)), "right").astype(str),
    }
    return sums(estimate, truth, labels)


def means(parts: list[pd.DataFrame]) -> pd.DataFrame:
    """Turn sums into the `mae` and the `relative_mae` of each variable, label and value."""
    table = pd.concat(parts).groupby(["variable", "by", "value"], as_index=False).sum()
    table = table[table["readings"] > 0]
    error = table.pop("error")
    size = table.pop("size")
    return table.assign(mae=error / table["readings"], relative_mae=error / size.where(size > 0))
