"""Errors by any label of the steps, as sums that groups of sensors can add up."""

import numpy as np
import pandas as pd

from vsray.evaluation import metrics
from vsray.network import Array, gaps
from vsray.network.panel import Panel


def sums(estimate: Panel, truth: Panel, by: str, labels: Array) -> pd.DataFrame:
    """For each of the steps' labels: the `readings`, and the sums of their sizes and absolute
    errors."""
    cells = {
        "readings": truth.mask,
        "error": np.abs(metrics.errors(estimate, truth)),
        "size": np.abs(truth.values),
    }
    rows = pd.DataFrame(
        {name: gaps.filled(own.astype(float)).sum(axis=1) for name, own in cells.items()}
    )
    return (
        rows.groupby(labels)
        .sum()
        .rename_axis("value")
        .reset_index()
        .assign(by=by, variable=truth.channels[0].variable)
    )


def means(parts: list[pd.DataFrame]) -> pd.DataFrame:
    """A row for each variable, label and value: its `mae`, and that as a share of the readings'
    size."""
    table = (
        pd.concat(parts)
        .groupby(["variable", "by", "value"], as_index=False)
        .sum()
        .query("readings > 0")
    )
    error, size = table.pop("error"), table.pop("size")
    return table.assign(mae=error / table["readings"], relative_mae=error / size.where(size > 0))
