"""Errors by any label of the steps, as sums that groups of sensors can add up."""

import numpy as np
import pandas as pd

from vsray.evaluation import metrics
from vsray.network import Array
from vsray.network.panel import Panel


def sums(estimate: Panel, truth: Panel, by: str, labels: Array) -> pd.DataFrame:
    """Sum up the readings, their sizes and their absolute errors, for each label of the steps."""
    steps = {
        "value": labels,
        "readings": truth.mask.sum(axis=1, dtype=float),
        "error": np.nansum(np.abs(metrics.errors(estimate, truth)), axis=1, dtype=float),
        "size": np.nansum(np.abs(truth.values), axis=1, dtype=float),
    }
    table = pd.DataFrame(steps).groupby("value", as_index=False).sum()
    return table.assign(by=by, variable=truth.channels[0].variable)


def means(parts: list[pd.DataFrame]) -> pd.DataFrame:
    """Turn sums into the `mae` and the `relative_mae` of each variable, label and value."""
    table = pd.concat(parts).groupby(["variable", "by", "value"], as_index=False).sum()
    table = table[table["readings"] > 0]
    error = table.pop("error")
    size = table.pop("size")
    return table.assign(mae=error / table["readings"], relative_mae=error / size.where(size > 0))
