"""What every fitted forecaster does with its forecasts, however it makes them."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from vsray.modelling.features import Features
from vsray.modelling.forecasts.pool import Pool
from vsray.modelling.leads import at_leads
from vsray.network import Array
from vsray.network.panel import Channel, Panel

STALE = 24
"""The steps without a reading after which a forecast is no better than one without any."""


class FittedForecasts(ABC):
    """The base of the fitted forecasters."""

    pool: Pool

    @property
    @abstractmethod
    def leads(self) -> tuple[int, ...]: ...

    @property
    @abstractmethod
    def window(self) -> int:
        """How many steps a reading can be old and still be carried forward."""

    @abstractmethod
    def issued_at(self, inputs: Panel, issues: Array) -> tuple[Array, Array]:
        """Return the forecasts from these rows and their spreads, in the variable's unit.

        Both have the shape (issues, stations, leads). A row before the first is negative.
        """

    @property
    def inputs(self) -> tuple[Channel, ...]:
        return self.pool.channels

    @property
    def targets(self) -> tuple[Channel, ...]:
        return at_leads(self.pool.own.channels, self.leads)

    @property
    def horizon(self) -> int:
        return max(self.leads)

    @property
    def reliance(self) -> Array:
        own = np.eye(len(self.inputs), len(self.pool.own.channels), dtype=np.float32)
        return own.repeat(len(self.leads), axis=1)

    @property
    def feature_sets(self) -> Sequence[Features]:
        return [self.pool.features]

    def predict(self, inputs: Panel, start: int = 0) -> Panel:
        return self.with_spread(inputs, start)[0]

    def with_spread(
        self, inputs: Panel, start: int = 0, issues: Array | None = None
    ) -> tuple[Panel, Array]:
        steps = len(inputs.grid)
        first = start - self.horizon
        every = np.arange(first, steps - min(self.leads))
        issues = every if issues is None else np.intersect1d(every, issues)
        shape = (steps - start, len(self.pool.own.channels), len(self.leads))
        values, spreads = np.full((2, *shape), np.nan, np.float32)
        if len(issues):
            forecast, spread = self.issued_at(inputs, issues)
            for column, lead in enumerate(self.leads):
                rows = issues + lead - start
                inside = (rows >= 0) & (rows < len(values))
                values[rows[inside], :, column] = forecast[inside, :, column]
                spreads[rows[inside], :, column] = spread[inside, :, column]
        flat = (len(values), -1)
        return Panel(inputs.grid[start:], self.targets, values.reshape(flat)), spreads.reshape(flat)

    def lost(self, inputs: Panel, start: int = 0) -> Array:
        """A forecast loses its inputs only as the station's own last reading ages."""
        present = inputs.take(self.pool.own.channels).mask
        rows = np.arange(len(present))[:, None]
        age = rows - np.maximum.accumulate(np.where(present, rows, -self.window))
        share = np.where(age < self.window, (age / max(self.window, STALE)) ** 1.5, 1)
        issues = rows[start:] - np.array(self.leads)
        by_lead = np.where(issues[..., None] < 0, 1, share.astype(np.float32)[issues.clip(0)])
        return by_lead.transpose(0, 2, 1).reshape(len(issues), -1)
