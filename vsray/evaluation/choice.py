"""The one rule by which a study chooses among its candidates."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal, Protocol, Self

import numpy as np
import pandas as pd

from vsray.evaluation import metrics, significance
from vsray.network import Array, gaps
from vsray.network.panel import Panel, index_of

CLEAR_WIN = 0.01
"""One error must be lower than another by this share to count as lower."""
_ONE_STANDARD_ERROR = 0.16  # as a one-sided p-value
_TARGET = ["station", "variable"]


@dataclass(frozen=True)
class Losses:
    """One candidate's errors on held-out readings."""

    sums: pd.DataFrame
    """A row for each `station`, `variable` and local `day` that has readings: their `count`, and
    the sums of their `absolute` and `squared` errors."""

    @classmethod
    def of(cls, estimate: Panel, truth: Panel) -> Self:
        """Sum up an estimate's errors. It must have a value for every reading of `truth`."""
        errors = metrics.errors(estimate, truth).astype(float)
        if np.isnan(errors[truth.mask]).any():
            raise ArithmeticError("Some readings have no estimate.")
        days, groups = np.unique(truth.grid.calendar[0], return_inverse=True)
        absolute = np.abs(gaps.filled(errors))
        keys = index_of(truth.channels)
        target, targets = pd.factorize(keys)  # a forecast's leads are added up

        def totals(terms: Array) -> Array:
            by_day = gaps.totals(terms, groups, len(days))
            return gaps.totals(by_day.T, target, len(targets)).T

        count = totals(truth.mask).astype(int)
        day, column = np.nonzero(count)
        sums = targets.to_frame(index=False, name=_TARGET).iloc[column]
        return cls(
            sums.assign(
                day=days[day],
                count=count[day, column],
                absolute=totals(absolute)[day, column],
                squared=totals(absolute**2)[day, column],
            )
        )

    @classmethod
    def joined(cls, parts: Iterable[Self]) -> Self:
        """Put together the losses at different targets or on different days."""
        return cls(pd.concat(part.sums for part in parts))

    def by_target(self) -> pd.DataFrame:
        """Return the `mae` and the `rmse`, indexed by station and variable."""
        total = self.sums.groupby(_TARGET)[["count", "absolute", "squared"]].sum()
        mae = total["absolute"] / total["count"]
        return pd.DataFrame({"mae": mae, "rmse": np.sqrt(total["squared"] / total["count"])})

    def overall(self, metric: str = "mae", weight: pd.Series | None = None) -> float:
        """Return the mean of the targets' errors, each times its station's `weight` if given."""
        errors = self.by_target()[metric]
        if weight is not None:
            errors = errors.mul(weight, level="station")
        return float(errors.mean())

    def by_day(self) -> pd.DataFrame:
        """Return the MAE with a row for each day, and a column for each station and variable."""
        total = self.sums.groupby(["day", *_TARGET])[["count", "absolute"]].sum()
        return (total["absolute"] / total["count"]).unstack(_TARGET)

    def p_smaller(self, rival: Self) -> float:
        """Return the p-value of the test that these errors are smaller, day by day."""
        errors, rivals = (each.by_day().mean(axis=1).to_numpy() for each in (self, rival))
        return significance.smaller_on_days(errors, rivals)


class Rule(Protocol):
    def choose(self, losses: Mapping[str, Losses]) -> str:
        """Return the name of the winner. The candidates are in order, the simplest first."""


@dataclass(frozen=True, eq=False)
class SimplestBest:
    """Take the simplest candidate that no later one clearly beats."""

    margin: float = CLEAR_WIN
    metric: Literal["mae", "rmse"] = "mae"
    significant: bool = False
    """Whether a later candidate's daily errors must also be lower by a standard error.

    This is the one-standard-error rule (Breiman et al., 1984), which guards a short record. A test
    at the 5% level would too often keep a worse model, since a month has few independent days.
    """
    weight: pd.Series | None = None
    """By station, the cost of a unit of error."""

    def choose(self, losses: Mapping[str, Losses]) -> str:
        costs = {name: each.overall(self.metric, self.weight) for name, each in losses.items()}
        winner = next(iter(costs))
        for name, cost in costs.items():
            if not cost < (1 - self.margin) * costs[winner]:
                continue
            if self.significant and losses[name].p_smaller(losses[winner]) >= _ONE_STANDARD_ERROR:
                continue
            winner = name
        return winner
