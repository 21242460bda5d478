"""Windows of readings: what a windowed model sees, and how they are cut from a panel."""

from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, Self

import numpy as np

from vsray.methods.profile import week_slots
from vsray.modelling.features import Features, Recipe, Scaler
from vsray.modelling.problem import Problem
from vsray.modelling.protocols import STORED_AS
from vsray.network import Array, gaps
from vsray.network.clock import DAY, Grid
from vsray.network.panel import Panel

CLOCK_FEATURES = 5


@dataclass(frozen=True)
class WindowSpec:
    window: int
    """In steps."""
    layout: Literal["present", "lags", "interactions", "sequence"]
    anchor: Literal["last", "profile", "mean"]
    """What the model corrects. `last` makes it a forecaster, of each station from its own past."""


class WindowBatch(NamedTuple):
    """Windows of one unit, standardised, for the targets at `rows`."""

    rows: Array
    inputs: Array
    """Shape (rows, steps, columns)."""
    targets: Array


@dataclass(frozen=True)
class SeriesGroup:
    """Channels that go through a model together: a station of a forecaster, or else all of them."""

    features: Features
    target_scale: Array = field(metadata={STORED_AS: "pace"})
    static: Array
    """How changeable the targets are, their level in their own spreads, and the station's place."""

    @classmethod
    def each(cls, problem: Problem, frame: WindowSpec) -> list[Self]:
        recipe, horizon = Recipe(levels=True), problem.horizon
        if frame.anchor != "last":
            features = Features.fitted(recipe, problem.inputs, problem.targets, horizon)
            return [cls(features, np.ones_like(features.targets.mean), np.zeros(1, np.float32))]
        places, units = _standard_places(problem), []
        for channel, place in zip(problem.targets.channels, places, strict=True):
            own = problem.targets.take([channel])
            scaler, features = (
                Scaler.smoothest(own, root=False),
                Features.fitted(recipe, own, own, horizon),
            )
            levels = scaler.standardised(own.values)
            target_scale = np.maximum(
                gaps.mean(np.abs(levels[horizon:] - levels[:-horizon]), 1), 0.01
            )
            level = np.arcsinh(gaps.ratio(scaler.mean, scaler.level_scale, 0))
            static = np.array([np.log(target_scale.mean()) + 1, level[0], *place], np.float32)
            units.append(
                cls(
                    replace(features, inputs=scaler, targets=scaler),
                    target_scale.astype(np.float32),
                    static,
                )
            )
        return units

    def cut(
        self, frame: WindowSpec, inputs: Panel, targets: Panel | None, rows: Array
    ) -> WindowBatch:
        given, wanted = self.features.inputs, self.features.targets
        steps = self.steps(frame, rows)
        values = given.standardised(inputs.take(given.channels).values)[steps.clip(0)]
        values[steps < 0] = np.nan
        known = (
            targets.take(wanted.channels).values[rows]
            if targets
            else np.empty((0, len(wanted.channels)))
        )
        return WindowBatch(rows, values, wanted.standardised(known))

    def cut_synthetic(self, frame: WindowSpec, values: Array, last_row: Array) -> WindowBatch:
        """From the ends of windows that may be longer than the frame's."""
        given, wanted = self.features.inputs, self.features.targets
        stop = values.shape[1] - self.features.horizon
        inputs = values[:, stop - frame.window : stop, : len(given.channels)]
        inputs = given.standardised(inputs.reshape(-1, len(given.channels)))
        targets = wanted.standardised(values[:, -1, -len(wanted.channels) :])
        return WindowBatch(
            last_row, inputs.reshape(len(values), frame.window, len(given.mean)), targets
        )

    def steps(self, frame: WindowSpec, rows: Array) -> Array:
        """The rows of each window, which are negative before the record's first."""
        return rows[:, None] - self.features.horizon + np.arange(1 - frame.window, 1)

    def arrays(self, frame: WindowSpec, cut: WindowBatch, grid: Grid) -> list[Array]:
        """The fields of `framing.Windows`. The first step's clock stands in for those before it."""
        steps = np.column_stack([self.steps(frame, cut.rows).clip(0), cut.rows])
        slots, clock = (
            week_slots(grid)[steps],
            np.column_stack([grid.weekday, grid.calendar[1] / DAY]),
        )
        return [
            cut.inputs,
            self.features.inputs.standard_profile[slots[:, :-1]],
            self.features.targets.standard_profile[slots[:, -1]],
            clock[steps],
            *(np.tile(each, (len(steps), 1)) for each in (self.target_scale, self.static)),
        ]

    def lost(self, frame: WindowSpec, inputs: Panel, start: int) -> Array:
        """As `Features.lost`. A forecaster loses its footing only as its last reading ages."""
        own = inputs.take(self.features.inputs.channels)
        lost = self.features.lost(own, start)
        if frame.anchor != "last":
            return lost
        rows = np.arange(len(own.grid))
        last = np.maximum.accumulate(
            np.where(own.mask[:, 0], rows, -frame.window - self.features.horizon)
        )
        now = rows[start:] - self.features.horizon
        age = np.where(now < 0, frame.window, now - last[now.clip(0)])
        return np.where(age < frame.window, (age / max(frame.window, 24)) ** 1.5, 1)[:, None]


def _standard_places(problem: Problem) -> Array:
    if problem.places is None:
        return np.empty((len(problem.targets.channels), 0))
    known = problem.places.dropna(axis=1, how="all")
    scaled = (known - known.mean()) / known.std(ddof=0).replace(0, np.nan)
    return scaled.reindex(problem.targets.stations).fillna(0).to_numpy(float)
