"""Windows of readings: what a windowed model sees, and how they are cut from a panel."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Self

import numpy as np

from vsray.methods.profile import week_slots
from vsray.modelling.features import Features, Recipe
from vsray.modelling.problem import Problem
from vsray.modelling.protocols import STORED_AS
from vsray.network import Array
from vsray.network.clock import DAY, Grid
from vsray.network.panel import Panel

CLOCK_FEATURES = 5
_LEVELS = Recipe(levels=True)


@dataclass(frozen=True)
class WindowSpec:
    window: int
    """Its length in steps."""
    layout: Literal["present", "lags", "interactions", "sequence"]
    anchor: Literal["last", "profile", "mean"]
    """The first guess that the model corrects."""

    @property
    def forecasts(self) -> bool:
        """Whether it is a forecaster that vsray 0.2.0 stored, with a group for each station."""
        return self.anchor == "last"


class WindowBatch(NamedTuple):
    """One group's windows, standardised, for its targets at `rows`."""

    rows: Array
    inputs: Array
    """Shape (rows, steps, columns)."""
    targets: Array


@dataclass(frozen=True)
class SeriesGroup:
    """Channels that go through a model together: a station of a forecaster, or else all of them."""

    features: Features
    target_scale: Array = field(metadata={STORED_AS: "pace"})
    """How much the targets typically change over the horizon, in their standard deviations."""
    static: Array
    """A forecaster's traits of a station: how changeable it is, its level and its place."""

    @classmethod
    def of(cls, problem: Problem) -> Self:
        features = Features.fitted(_LEVELS, problem.inputs, problem.targets)
        return cls(features, np.ones_like(features.targets.mean), np.zeros(1, np.float32))

    def batch(
        self, spec: WindowSpec, inputs: Panel, targets: Panel | None, rows: Array
    ) -> WindowBatch:
        """Cut the windows for some rows. Steps before the record's first are gaps."""
        input_scaler = self.features.inputs
        target_scaler = self.features.targets
        steps = self._steps(spec, rows)
        windows = input_scaler.standardised(inputs.take(input_scaler.channels).values)[
            steps.clip(0)
        ]
        windows[steps < 0] = np.nan
        readings = np.empty((0, len(target_scaler.channels)))
        if targets:
            readings = targets.take(target_scaler.channels).values[rows]
        return WindowBatch(rows, windows, target_scaler.standardised(readings))

    def synthetic_batch(self, spec: WindowSpec, values: Array, last_row: Array) -> WindowBatch:
        """Cut windows from the ends of synthetic ones, which may be longer."""
        input_scaler = self.features.inputs
        target_scaler = self.features.targets
        channels = len(input_scaler.channels)
        inputs = values[:, -spec.window :, :channels].reshape(-1, channels)
        shape = (len(values), spec.window, len(input_scaler.mean))
        targets = target_scaler.standardised(values[:, -1, -len(target_scaler.channels) :])
        return WindowBatch(last_row, input_scaler.standardised(inputs).reshape(shape), targets)

    def arrays(self, spec: WindowSpec, batch: WindowBatch, grid: Grid) -> list[Array]:
        """Return the fields of `framing.Windows`. The first step's clock serves those before it."""
        steps = np.column_stack([self._steps(spec, batch.rows).clip(0), batch.rows])
        slots = week_slots(grid)[steps]
        clock = np.column_stack([grid.weekday, grid.calendar[1] / DAY])
        return [
            batch.inputs,
            self.features.inputs.standard_profile[slots[:, :-1]],
            self.features.targets.standard_profile[slots[:, -1]],
            clock[steps],
            np.tile(self.target_scale, (len(steps), 1)),
            np.tile(self.static, (len(steps), 1)),
        ]

    def lost(self, spec: WindowSpec, inputs: Panel, start: int) -> Array:
        """Return what `Features.lost` does. A forecaster loses only as its last reading ages."""
        inputs = inputs.take(self.features.inputs.channels)
        if not spec.forecasts:
            return self.features.lost(inputs, start)
        horizon = self.features.horizon
        rows = np.arange(len(inputs.grid))
        last = np.maximum.accumulate(np.where(inputs.mask[:, 0], rows, -spec.window - horizon))
        now = rows[start:] - horizon
        age = np.where(now < 0, spec.window, now - last[now.clip(0)])
        return np.where(age < spec.window, (age / max(spec.window, 24)) ** 1.5, 1)[:, None]

    def _steps(self, spec: WindowSpec, rows: Array) -> Array:
        """Return the rows of each window, which are negative before the record's first."""
        return rows[:, None] - self.features.horizon + np.arange(1 - spec.window, 1)
