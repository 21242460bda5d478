"""Models that read a window of steps: forecasters, calibrations, and the sequence networks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from vsray import names
from vsray.errors import UserError
from vsray.methods.estimators import ESTIMATORS, Estimator, State
from vsray.methods.sequence import NETWORKS
from vsray.modelling.problem import Problem
from vsray.modelling.protocols import SingleModel
from vsray.modelling.windows import SeriesGroup, WindowBatch, WindowSpec
from vsray.network import Array
from vsray.network.clock import Grid
from vsray.network.panel import Channel, Panel

READERS = ESTIMATORS | NETWORKS | {"anchor": "vsray.methods.estimators.median:Zero"}
MOST_EXAMPLES, EPOCH_ROWS = 60_000, 6400
_MOST_FEATURES = 40_000_000  # numbers in a training matrix
_ROWS_AT_ONCE = 4096
_SILENCED = 0.03
"""The share of examples in which an input falls silent, so that a network learns its masks."""


@dataclass(frozen=True)
class Windowed(SingleModel):
    tag: ClassVar[str] = "Windowed"

    name: str
    frame: WindowSpec
    estimator: str
    """A name in `READERS`, or a user's `module:Class`."""
    settings: dict[str, Any] = field(default_factory=dict)
    generator: str = ""
    """Whose windows it also trains on: a key of the problem's `synthetic`."""
    share: float = 0.5
    """Of the examples, how many are synthetic."""

    @property
    def neural(self) -> bool:
        return self.estimator in NETWORKS

    def suits(self, problem: Problem) -> bool:
        return bool(problem.inputs.channels)

    def load(self, unit: SeriesGroup, **further: Any) -> Any:
        kind = names.load("model", self.estimator, READERS)
        if not self.neural:
            return kind(**self.settings)
        from vsray.modelling.framing import shape_of

        sizes = len(unit.features.inputs.mean), len(unit.target_scale), len(unit.static)
        return kind(
            shape_of(self.frame, *sizes, unit.features.horizon > 0), **further | self.settings
        )

    def framed(self, unit: SeriesGroup, cut: WindowBatch, grid: Grid) -> tuple[Array, Array]:
        """Features and anchors."""
        import torch

        from vsray.modelling import framing

        arrays = (
            torch.tensor(each, dtype=torch.float32) for each in unit.arrays(self.frame, cut, grid)
        )
        features, anchor = framing.framed(self.frame, framing.Windows(*arrays))
        return features.numpy(), anchor.numpy()

    def examples(
        self, problem: Problem, units: Sequence[SeriesGroup], seed: int
    ) -> tuple[Array, Array, int]:
        """Features and what the estimator is to learn, in time order; and how many are real.

        A large problem gives an even sample.
        """
        forecast, random = self.frame.anchor == "last", np.random.default_rng(seed)
        source = (
            problem.targets if forecast else problem.inputs
        )  # which lacks the held-out readings
        width = 4 * self.frame.window * len(units[0].features.inputs.mean)
        most = max(min(MOST_EXAMPLES, _MOST_FEATURES // width) // len(units), 1)
        cuts = []
        for unit in units:
            rows = np.flatnonzero(
                problem.targets.take(unit.features.targets.channels).mask.any(axis=1)
            )
            rows = np.sort(random.permutation(rows)[:most])
            cut = unit.cut(self.frame, source, problem.targets, rows)
            # An example with its inputs missing teaches a linear model only to distrust them.
            there = ~np.isnan(cut.inputs[:, -1])
            usable = (
                there.any(axis=1)
                if self.neural or self.frame.anchor == "profile"
                else there.all(axis=1)
            )
            cuts.append((unit, WindowBatch(*(each[usable] for each in cut))))
        if not (real := sum(len(cut.rows) for _, cut in cuts)):
            raise UserError("No step has both a reading to learn from and the inputs for it.")
        if self.generator:
            made = problem.synthetic[self.generator]
            drawn = np.arange(round(real * self.share / (1 - self.share))) % len(made.place)
            for number, unit in enumerate(units):
                mine = drawn[made.place[drawn] == number]
                cuts.append(
                    (unit, unit.cut_synthetic(self.frame, made.values[mine], made.last_row[mine]))
                )
        if self.neural:
            cuts = [
                (unit, cut._replace(inputs=_silenced(cut.inputs, random))) for unit, cut in cuts
            ]
        features, wanted = [], []
        for unit, cut in (cuts := [each for each in cuts if len(each[1].rows)]):
            own, anchor = self.framed(unit, cut, problem.targets.grid)
            features.append(own)
            wanted.append((cut.targets - anchor) / unit.target_scale)
        order = np.argsort(np.concatenate([cut.rows for _, cut in cuts]), kind="stable")
        return np.vstack(features)[order], np.vstack(wanted)[order], real

    def fit_epochs(self, problem: Problem, seed: int) -> Iterator[tuple["FittedWindowed", float]]:
        """The model after each epoch, with its training cost. Most estimators have only one."""
        units = tuple(SeriesGroup.each(problem, self.frame))
        features, wanted, real = self.examples(problem, units, seed)
        if not self.neural:
            estimator: Estimator = self.load(units[0])
            yield FittedWindowed(self, units, estimator.fit(features, wanted, seed)), np.nan
            return
        network = self.load(units[0], epoch_rows=int(np.clip(real, 1024, EPOCH_ROWS)))
        for state, cost in network.fit_epochs(features, wanted, seed):
            yield FittedWindowed(self, units, state), cost

    def fit(self, problem: Problem, seed: int) -> "FittedWindowed":
        *_, (fitted, _) = self.fit_epochs(problem, seed)
        return fitted


def _silenced(inputs: Array, random: np.random.Generator) -> Array:
    count, steps, columns = inputs.shape
    since = np.where(
        random.random((count, 1, columns)) < _SILENCED,
        random.integers(-steps, steps, (count, 1, columns)),
        steps,
    )
    return np.where(np.arange(steps)[:, None] >= since, np.float32(np.nan), inputs)


@dataclass(frozen=True)
class FittedWindowed:
    tag: ClassVar[str] = "FittedWindowed"

    model: Windowed
    units: tuple[SeriesGroup, ...]
    state: State

    @property
    def inputs(self) -> tuple[Channel, ...]:
        return tuple(channel for unit in self.units for channel in unit.features.inputs.channels)

    @property
    def targets(self) -> tuple[Channel, ...]:
        return tuple(channel for unit in self.units for channel in unit.features.targets.channels)

    @property
    def horizon(self) -> int:
        return self.units[0].features.horizon

    @property
    def reliance(self) -> Array:
        if len(self.units) > 1:
            return np.eye(len(self.units))
        return np.abs(self.units[0].features.reliance[: len(self.inputs), : len(self.targets)])

    @property
    def own_code(self) -> list[str]:
        return [self.model.estimator] * names.is_users_own(self.model.estimator)

    @property
    def epochs(self) -> int:
        return self.model.load(self.units[0]).epochs if self.model.neural else 1

    def memory(self, step: int) -> int:
        return self.model.frame.window - 1 + self.horizon

    def at(self, inputs: Panel, rows: Array) -> Array:
        """Every target at these rows, in its unit."""
        model, estimator = self.model, self.model.load(self.units[0])
        values = np.empty((len(rows), len(self.targets)), np.float32)
        size = max(_ROWS_AT_ONCE // len(self.units), 256)
        for first in range(0, len(rows), size):
            own = rows[first : first + size]
            offset = max(own[0] - self.memory(inputs.grid.step), 0)
            near = inputs[offset : own[-1] + 1]
            cuts = (unit.cut(model.frame, near, None, own - offset) for unit in self.units)
            features, anchors = zip(
                *map(model.framed, self.units, cuts, [near.grid] * len(self.units)), strict=True
            )
            outputs = np.split(estimator.predict(self.state, np.vstack(features)), len(self.units))
            values[first : first + size] = np.hstack(
                [
                    unit.features.targets.physical(anchor + unit.target_scale * output)
                    for unit, anchor, output in zip(self.units, anchors, outputs, strict=True)
                ]
            )
        return values

    def predict(self, inputs: Panel, start: int = 0) -> Panel:
        return Panel(
            inputs.grid[start:], self.targets, self.at(inputs, np.arange(start, len(inputs.grid)))
        )

    def lost(self, inputs: Panel, start: int = 0) -> Array:
        return np.hstack([unit.lost(self.model.frame, inputs, start) for unit in self.units])
