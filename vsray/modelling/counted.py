"""Models that need only a short count at their target, and the intervals of their estimates."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, cast

import numpy as np
import pandas as pd

from vsray.evaluation import metrics
from vsray.evaluation.intervals import ConformalInterval, lost_among_peers
from vsray.methods.estimators import State
from vsray.methods.short_counts import EXPANSIONS, Expansion
from vsray.modelling.conformal import Conformal
from vsray.modelling.evaluation import pooled
from vsray.modelling.features import bounded
from vsray.modelling.folds import HeldOut
from vsray.modelling.predictor import CalibratedModel
from vsray.modelling.problem import Problem
from vsray.modelling.protocols import Fitted, SingleModel
from vsray.network import Array, gaps
from vsray.network.clock import Grid
from vsray.network.panel import Channel, Panel
from vsray.network.variables import variable


@dataclass(frozen=True)
class FromCount(SingleModel):
    tag: ClassVar[str] = "FromCount"

    name: str
    """A name in `EXPANSIONS`."""

    def load(self, channel: Channel) -> Expansion:
        is_proportional = variable(channel.variable).low == 0
        return EXPANSIONS[self.name](is_proportional)

    def suits(self, problem: Problem) -> bool:
        """Ask for some inputs, and for one variable throughout that is no direction."""
        kinds = {*problem.inputs.variables, *problem.targets.variables}
        return bool(problem.inputs.channels) and len(kinds) == 1 and not kinds.pop().circular

    def fit(self, problem: Problem, seed: int) -> "FittedFromCount":
        inputs = problem.inputs
        targets = problem.targets
        state = self.load(targets.channels[0]).fit(inputs.values, targets.values, inputs.grid)
        counted = targets.mask.sum(axis=0) * targets.grid.step
        return FittedFromCount(self, inputs.channels, targets.channels, state, counted)


@dataclass(frozen=True)
class FittedFromCount:
    tag: ClassVar[str] = "FittedFromCount"
    horizon: ClassVar[int] = 0
    feature_sets: ClassVar[tuple[()]] = ()

    model: FromCount
    inputs: tuple[Channel, ...]
    targets: tuple[Channel, ...]
    state: State
    counted: Array
    """For how long each target was counted, in microseconds."""

    @property
    def own_code(self) -> list[str]:
        return []

    @property
    def reliance(self) -> Array:
        weights = np.abs(self.state["weights"])
        return gaps.ratio(weights, weights.sum(axis=0), 0)

    @property
    def scale(self) -> Array:
        """What each target's errors are in proportion to: its level, if the variable has a zero."""
        level = self.state["level"]
        return level if variable(self.targets[0].variable).low == 0 else np.ones_like(level)

    def memory(self, step: int) -> int:
        return 0

    def predict(self, inputs: Panel, start: int = 0) -> Panel:
        inputs = inputs[start:]
        values = self.model.load(self.targets[0]).predict(self.state, inputs.values, inputs.grid)
        return Panel(inputs.grid, self.targets, bounded(values, self.targets))

    def lost(self, inputs: Panel, start: int = 0) -> Array:
        return lost_among_peers(~inputs[start:].mask, self.reliance)


@dataclass(frozen=True, eq=False)
class PooledOverCounts:
    """An `IntervalMethod` that calibrates every site on counts that were cut from other stations.

    Errors are pooled as shares of a site's level, and of the usual error for its count's length.
    """

    error_by_length: pd.Series
    """The relative error, by a count's length in microseconds. It may be empty."""
    grid: Grid

    def calibrate(
        self, fitted: Fitted, known: Problem, held_out: Sequence[HeldOut]
    ) -> CalibratedModel:
        return self.around(fitted, self.relative_intervals(held_out))

    def usual_error(self, fitted: Fitted) -> Array:
        """Return what each target's count leads one to expect, up to a common factor."""
        counted = cast(FittedFromCount, fitted).counted
        if self.error_by_length.empty:
            return np.ones(len(counted))
        lengths = np.log(self.error_by_length.index.to_numpy(float))
        return np.interp(np.log(counted), lengths, self.error_by_length.to_numpy())

    def relative_intervals(self, held_out: Sequence[HeldOut]) -> list[ConformalInterval]:
        """Return the intervals of one channel in those shares, with its inputs and without them."""
        with_inputs = [self._relative(each, each.estimate) for each in held_out]
        without_inputs = [self._relative(each, each.without_inputs) for each in held_out]
        intervals = []
        for pairs in (with_inputs, without_inputs):
            estimate, truth = (pooled(Panel.joined(side)) for side in zip(*pairs, strict=True))
            intervals.append(Conformal().interval([estimate], [truth], truth))
        return intervals

    def around(self, fitted: Fitted, relative: Sequence[ConformalInterval]) -> CalibratedModel:
        """Give each of a model's targets the `relative_intervals`, in its own units."""
        error = self.usual_error(fitted)
        size = error * np.maximum(cast(FittedFromCount, fitted).scale, 1e-9)

        def in_units(interval: ConformalInterval) -> ConformalInterval:
            return ConformalInterval(
                floor=interval.floor * size,
                intercept=interval.intercept * size,
                slope=interval.slope * error,
                below=interval.below.repeat(len(size)),
                above=interval.above.repeat(len(size)),
            )

        with_inputs, without_inputs = relative
        return CalibratedModel(fitted, in_units(with_inputs), in_units(without_inputs))

    def _relative(self, fold: HeldOut, estimate: Panel) -> tuple[Panel, Panel]:
        """Return a fold's estimates in shares of the level, and the truth that has their errors."""
        scale = cast(FittedFromCount, fold.fitted).scale
        shares = gaps.ratio(estimate.values, scale)
        errors = metrics.errors(estimate, fold.truth)
        truth = shares + gaps.ratio(errors, scale * self.usual_error(fold.fitted))
        return (
            replace(estimate, values=shares.astype(np.float32)).on(self.grid),
            replace(estimate, values=truth.astype(np.float32)).on(self.grid),
        )
