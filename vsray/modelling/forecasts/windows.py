"""A pool's series as one long table, from which windows are cut as they are needed."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from vsray.methods.device import device
from vsray.modelling.features import Scaler
from vsray.modelling.forecasts import framing
from vsray.modelling.forecasts.framing import Series
from vsray.modelling.forecasts.layout import Layout
from vsray.modelling.forecasts.pool import Pool, extended
from vsray.network import Array
from vsray.network.clock import DAY, Grid
from vsray.network.panel import Panel


@dataclass(frozen=True)
class Table:
    """Stretches of series, end to end. A window is named by the row of its issue."""

    layout: Layout
    rows: Tensor
    """Shape (rows, columns), with the columns of `Series`."""

    def cut(self, issues: Array) -> tuple[Series, Series]:
        """Return each window's own steps, and the steps of its leads."""
        layout = self.layout
        offsets = np.array([*range(1 - layout.window, 1), *layout.leads])
        index = torch.as_tensor((issues[:, None] + offsets).ravel(), device=self.rows.device)
        steps = self.rows.index_select(0, index).unflatten(0, (len(issues), len(offsets)))
        past, coming = steps.split([layout.window, len(layout.leads)], 1)
        return Series.of(layout, past), Series.of(layout, coming)

    def on_device(self) -> Self:
        return replace(self, rows=self.rows.to(device()))


@dataclass(frozen=True)
class PoolTable(Table):
    """A stretch for each station. Each has empty steps before the readings and after them."""

    grid: Grid
    """The steps of the readings, and the empty ones after them."""

    @classmethod
    def of(cls, layout: Layout, pool: Pool, readings: Panel) -> Self:
        readings = extended(readings, layout.horizon)
        grid = readings.grid
        by_source = [_by_station(each, _anomalies(each, readings)) for each in pool.scalers]
        mixes = [
            framing.Mixed(by_source[mix.source], torch.tensor(mix.weights), mix.known_ahead)
            for mix in pool.mixes
        ]
        # A holiday is the only day whose weekday is not the calendar's.
        day, time_of_day = grid.calendar
        clock = np.column_stack([grid.weekday, time_of_day / DAY, grid.weekday != day % 7])
        rows = framing.table(
            layout,
            by_source[0],
            _by_station(pool.own, pool.usual(grid)),
            mixes,
            torch.tensor(clock, dtype=torch.float32),
            torch.tensor(pool.static),
        )
        # The first step's clock and profile serve those before it, as they do on a device.
        before = rows[:, :1].repeat(1, _margin(layout), 1)
        blank = Series.of(layout, before)
        for anomalies in (blank.own, blank.earlier, blank.level, blank.observed, blank.ahead):
            anomalies.fill_(torch.nan)
        return cls(layout, torch.cat([before, rows], 1).flatten(0, 1), grid)

    def issues(self, stations: Array, rows: Array) -> Array:
        """Return the table's rows for these stations' numbers and these rows of the grid."""
        margin = _margin(self.layout)
        return stations * (margin + len(self.grid)) + margin + rows


def _margin(layout: Layout) -> int:
    return layout.window + layout.horizon


def _anomalies(scaler: Scaler, readings: Panel) -> Array:
    return scaler.anomalies(readings.take(scaler.channels))


def _by_station(scaler: Scaler, columns: Array) -> Tensor:
    """Turn a scaler's columns into the shape (channels, steps, columns of a channel)."""
    values = torch.tensor(columns, dtype=torch.float32)
    return values.unflatten(1, (-1, len(scaler.channels))).permute(2, 0, 1)
