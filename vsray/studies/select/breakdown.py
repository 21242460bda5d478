"""Errors by any label of the steps, as sums that groups of sensors can add up."""

import numpy as np
import pandas as pd

from vsray.evaluation import metrics
from vsray.network import Array
from vsray.network.clock import HOUR
from vsray.network.panel import Panel
from vsray.results.selection import seasons_of


def sums(estimate: Panel, truth: Panel, labels: dict[str, pd.Categorical]) -> pd.DataFrame:
    """Sum up the readings, their sizes and their absolute errors, `by` each labelling of steps."""
    steps = pd.DataFrame(
        {
            "readings": truth.mask.sum(axis=1, dtype=float),
            "error": np.nansum(np.abs(metrics.errors(estimate, truth)), axis=1, dtype=float),
            "size": np.nansum(np.abs(truth.values), axis=1, dtype=float),
        }
    )
    tables = [
        steps.assign(value=values).groupby("value", as_index=False).sum().assign(by=by)
        for by, values in labels.items()
    ]
    return pd.concat(tables).astype({"value": "str"}).assign(variable=truth.channels[0].variable)


def numbered(numbers: Array, digits: int = 1) -> pd.Categorical:
    """Label steps by whole numbers, with zeros in front so that the labels sort as text."""
    return pd.Categorical(numbers).rename_categories(lambda number: f"{number:0{digits}}")


def by_calendar(estimate: Panel, truth: Panel, fold_starts: list[int]) -> pd.DataFrame:
    """Return the `sums` by season, hour, kind of day, and the fold that a row lies in."""
    grid = truth.grid
    kind_of_day = np.where(grid.holiday, 2, grid.weekday > 4)
    labels = {
        "season": seasons_of(grid),
        "hour": numbered(grid.calendar[1] // HOUR, digits=2),
        "day": pd.Categorical.from_codes(kind_of_day, ["working day", "weekend", "holiday"]),
        "fold": numbered(np.searchsorted(fold_starts, np.arange(len(grid)), "right")),
    }
    return sums(estimate, truth, labels)


def means(parts: list[pd.DataFrame]) -> pd.DataFrame:
    """Turn sums into the `mae` and the `relative_mae` of each variable, label and value."""
    table = pd.concat(parts).groupby(["variable", "by", "value"], as_index=False).sum()
    table = table[table["readings"] > 0]
    error = table.pop("error")
    size = table.pop("size")
    return table.assign(mae=error / table["readings"], relative_mae=error / size.where(size > 0))
