"""What a forecaster reads, and where each series lies in a row of its table."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from vsray.modelling.forecasts.pool import Pool, columns_of
from vsray.network import Array
from vsray.network.clock import DAY, WEEK

CLOCK = 3
"""The columns of the clock: the weekday, the share of the day, and whether it is a holiday."""


@dataclass(frozen=True)
class Context:
    """The user's choice of what a forecaster reads of its own variable."""

    window: int
    """The station's own latest steps."""
    week: bool = True
    """The same times a day and a week before, and the mean of the last week."""
    related: bool = True
    """The stations that are most like it, and the mean of all the others."""


@dataclass(frozen=True)
class Layout:
    """All lengths are in steps. It is the same for every pool of a sweep."""

    window: int
    leads: tuple[int, ...]
    day: int
    lags: tuple[int, ...]
    """How long ago the same time of day and of the week were last seen by every lead, if read."""
    columns: int
    """Of the variable itself: two for a direction, and otherwise one."""
    observed: tuple[int, ...]
    ahead: tuple[int, ...]
    """The columns that each variable's mixes have: those known so far, and those known ahead."""
    traits: int
    change: float = 1.0
    """How much an anomaly typically changes in a step."""
    anchor: Array = field(default_factory=lambda: np.empty(0))
    """By lead, the first guess's weights on the last anomaly and on the last day's, (2, leads)."""
    scale: Array = field(default_factory=lambda: np.empty(0))
    """By lead, the first guess's mean absolute error. A model learns that error in this unit."""

    @classmethod
    def of(cls, context: Context, pool: Pool, leads: tuple[int, ...], step: int) -> Self:
        """Return the layout, which `Examples.anchored` has yet to give its first guess."""
        periods = [max(round(duration / step), 1) for duration in (DAY, WEEK)]
        lags = [-(-max(leads) // period) * period for period in periods]
        widths: tuple[dict[int, int], ...] = ({}, {})
        for mix in pool.mixes:
            by_source = widths[mix.known_ahead]
            columns = columns_of(pool.scalers[mix.source])
            by_source[mix.source] = by_source.get(mix.source, 0) + columns
        return cls(
            window=context.window,
            leads=leads,
            day=periods[0],
            lags=tuple(lags) if context.week else (),
            columns=columns_of(pool.own),
            observed=tuple(widths[False].values()),
            ahead=tuple(widths[True].values()),
            traits=pool.static.shape[1],
        )

    @property
    def horizon(self) -> int:
        return max(self.leads)

    @property
    def history(self) -> int:
        """How many steps before its issue a forecast can depend on."""
        return self.window - 1 + max(self.lags, default=0)

    @property
    def widths(self) -> list[int]:
        """The columns of each field of `framing.Series`."""
        earlier = len(self.lags) * self.columns
        level = bool(self.lags) * self.columns
        mixes = [sum(self.observed), sum(self.ahead)]
        return [self.columns, self.columns, earlier, level, *mixes, CLOCK, self.traits]
