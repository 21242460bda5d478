"""The one rule by which a study chooses among its candidates."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import compress
from typing import Literal, Protocol, Self

import numpy as np
import pandas as pd

from vsray.evaluation import metrics, significance
from vsray.network import Array, gaps
from vsray.network.panel import Channel, Panel, index_of

CLEAR_WIN = 0.01
"""One error must be lower than another by this share to count as lower."""
_ONE_STANDARD_ERROR = 0.16  # as a one-sided p-value


@dataclass(frozen=True)
class Losses:
    """One candidate's errors on held-out readings."""

    targets: tuple[Channel, ...]
    days: Array
    """The targets and the local days that have readings, in order."""
    sums: Array
    """The count of the errors, and their absolute and squared sums, shape (3, days, targets)."""

    @classmethod
    def of(cls, estimate: Panel, truth: Panel) -> Self:
        """Sum up an estimate's errors. It must have a value for every reading of `truth`."""
        errors = metrics.errors(estimate, truth).astype(float)
        present = truth.mask
        if (np.isnan(errors) & present).any():
            raise ArithmeticError("Some readings have no estimate.")
        days, day = np.unique(truth.grid.calendar[0], return_inverse=True)
        absolute = np.abs(gaps.filled(errors))
        sums = [gaps.totals(terms, day, len(days)) for terms in (present, absolute, absolute**2)]
        # `joined` adds up a forecast's leads, sorts the targets, and drops what has no readings.
        targets = tuple(channel.measured for channel in truth.channels)
        return cls.joined([cls(targets, days, np.array(sums))])

    @classmethod
    def joined(cls, parts: Iterable[Self]) -> Self:
        """Put together the losses at different targets or on different days."""
        parts = list(parts)
        targets = sorted({target for part in parts for target in part.targets})
        column = {target: number for number, target in enumerate(targets)}
        days = np.unique(np.concatenate([part.days for part in parts]))
        sums = np.zeros((3, len(days), len(targets)))
        for part in parts:
            rows = np.searchsorted(days, part.days)
            columns = np.array([column[target] for target in part.targets], int)
            for total, terms in zip(sums, part.sums, strict=True):
                np.add.at(total, np.ix_(rows, columns), terms)
        is_day = sums[0].any(axis=1)
        is_target = sums[0].any(axis=0)
        return cls(
            tuple(compress(targets, is_target)), days[is_day], sums[:, is_day][..., is_target]
        )

    @property
    def readings(self) -> int:
        return int(self.sums[0].sum())

    def by_target(self) -> pd.DataFrame:
        """Return the `mae` and the `rmse`, indexed by station and variable."""
        return pd.DataFrame(self._errors(), index_of(self.targets))

    def overall(self, metric: str = "mae", weight: pd.Series | None = None) -> float:
        """Return the mean of the targets' errors, each times its station's `weight` if given."""
        errors = self._errors()[metric]
        if weight is not None:
            errors = errors * weight.reindex([target.station for target in self.targets]).to_numpy()
        return float(gaps.mean(errors))

    def _errors(self) -> dict[str, Array]:
        count, absolute, squared = self.sums.sum(axis=1)
        return {"mae": absolute / count, "rmse": np.sqrt(squared / count)}

    def by_day(self) -> pd.DataFrame:
        """Return the MAE with a row for each day, and a column for each station and variable."""
        count, absolute, _ = self.sums
        days = pd.Index(self.days, name="day")
        return pd.DataFrame(gaps.ratio(absolute, count), days, index_of(self.targets))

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
