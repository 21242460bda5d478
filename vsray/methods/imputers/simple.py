"""The trivial answers, which use no other sensor."""

import numpy as np

from vsray.evaluation.outages import Runs
from vsray.methods.imputers import Filler, Guess, Table
from vsray.network import Array, gaps


class Profile:
    """What the station usually reads at that time of the week."""

    anomalies = False

    def fit(self, table: Table, seed: int) -> Filler:
        return lambda table, rows: Guess.plain(table.usual[rows, table.target])


class Linear:
    """A straight line across the gap; or the last reading, where no later one may be used."""

    anomalies = False

    def fit(self, table: Table, seed: int) -> Filler:
        return lambda table, rows: Guess.plain(
            interpolated(table.values[:, table.target], table.causal)[rows]
        )


def interpolated(values: Array, causal: bool = False) -> Array:
    """Interpolate down each column. One with no reading becomes zero, which is the mean."""
    runs = Runs.of(np.isnan(values))
    first, last = (np.take_along_axis(values, rows.clip(0, len(values) - 1), 0) for rows in runs)
    if causal:
        return gaps.filled(first)
    first = np.where(np.isnan(first), last, first)
    last = np.where(np.isnan(last), first, last)
    return gaps.filled(first + (last - first) * runs.elapsed / (runs.length + 1))
