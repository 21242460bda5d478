"""Models that read a window of steps: calibrations, and the networks as virtual sensors."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from vsray import names
from vsray.errors import UserError
from vsray.methods.estimators import ESTIMATORS, Estimator, State
from vsray.methods.regressors import estimator_class
from vsray.methods.sequence import NETWORKS
from vsray.modelling.features import Features
from vsray.modelling.learner import FEWEST_EPOCH_ROWS, MOST_NUMBERS, SILENCED, WindowLearner
from vsray.modelling.problem import Problem
from vsray.modelling.protocols import STORED_AS, last_fit
from vsray.modelling.windows import SeriesGroup, WindowBatch, WindowSpec
from vsray.network import Array
from vsray.network.clock import Grid
from vsray.network.panel import Channel, Panel

READERS = ESTIMATORS | NETWORKS | {"anchor": "vsray.methods.estimators.median:Zero"}
"""All that can read a window's features. `anchor` is the persistence that 0.2.0 stored."""
MOST_EXAMPLES = 60_000
EPOCH_ROWS = 6400
_ROWS_AT_ONCE = 4096


@dataclass(frozen=True)
class Windowed(WindowLearner):
    tag: ClassVar[str] = "Windowed"

    window_spec: WindowSpec = field(kw_only=True, metadata={STORED_AS: "frame"})

    def suits(self, problem: Problem) -> bool:
        return bool(problem.inputs.channels)

    def load(self, group: SeriesGroup, **defaults: Any) -> Any:
        """Return its estimator, or its network with the shape for this group's windows."""
        kind = estimator_class(self.estimator, READERS)
        if not self.neural:
            return kind(**self.settings)
        from vsray.modelling.framing import shape_of

        return kind(shape_of(self.window_spec, group), **defaults | self.settings)

    def framed(self, group: SeriesGroup, batch: WindowBatch, grid: Grid) -> tuple[Array, Array]:
        """Return the features and the anchors of a batch, each with a row for each window."""
        import torch

        from vsray.modelling import framing

        arrays = group.arrays(self.window_spec, batch, grid)
        windows = framing.Windows(*(torch.tensor(array, dtype=torch.float32) for array in arrays))
        features, anchor = framing.framed(self.window_spec, windows)
        return features.numpy(), anchor.numpy()

    def examples(self, problem: Problem, group: SeriesGroup, seed: int) -> tuple[Array, Array, int]:
        """Return features and what the estimator is to learn, in time order, and how many are real.

        A problem with over `MOST_EXAMPLES` windows gives an even sample.
        """
        random = np.random.default_rng(seed)
        width = 4 * self.window_spec.window * len(group.features.inputs.mean)
        most = max(min(MOST_EXAMPLES, MOST_NUMBERS // width), 1)
        batches = [self._real_batch(problem, group, most, random)]
        real = len(batches[0].rows)
        if not real:
            raise UserError("No step has both a reading to learn from and the inputs for it.")
        if self.generator:
            values, _, last_row = problem.synthetic[self.generator]
            drawn = np.arange(round(real * self.share / (1 - self.share))) % len(values)
            batches.append(group.synthetic_batch(self.window_spec, values[drawn], last_row[drawn]))
        if self.neural:
            batches = [each._replace(inputs=_silenced(each.inputs, random)) for each in batches]
        batch = WindowBatch(*map(np.concatenate, zip(*batches, strict=True)))
        in_time = np.argsort(batch.rows, kind="stable")
        batch = WindowBatch(*(array[in_time] for array in batch))
        features, anchor = self.framed(group, batch, problem.targets.grid)
        return features, (batch.targets - anchor) / group.target_scale, real

    def _real_batch(
        self, problem: Problem, group: SeriesGroup, most: int, random: np.random.Generator
    ) -> WindowBatch:
        targets = problem.targets
        rows = np.sort(random.permutation(np.flatnonzero(targets.mask.any(axis=1)))[:most])
        batch = group.batch(self.window_spec, problem.inputs, targets, rows)
        present = ~np.isnan(batch.inputs[:, -1])
        # An example with its inputs missing teaches a linear model only to distrust them.
        copes_with_gaps = self.neural or self.window_spec.anchor == "profile"
        usable = present.any(axis=1) if copes_with_gaps else present.all(axis=1)
        return WindowBatch(*(array[usable] for array in batch))

    def fit_epochs(self, problem: Problem, seed: int) -> Iterator[tuple["FittedWindowed", float]]:
        group = SeriesGroup.of(problem)
        features, corrections, real = self.examples(problem, group, seed)
        if not self.neural:
            estimator: Estimator = self.load(group)
            yield FittedWindowed(self, (group,), estimator.fit(features, corrections, seed)), np.nan
            return
        network = self.load(group, epoch_rows=int(np.clip(real, FEWEST_EPOCH_ROWS, EPOCH_ROWS)))
        for state, cost in network.fit_epochs(features, corrections, seed):
            yield FittedWindowed(self, (group,), state), cost

    def fit(self, problem: Problem, seed: int) -> "FittedWindowed":
        return last_fit(self.fit_epochs(problem, seed))


def _silenced(inputs: Array, random: np.random.Generator) -> Array:
    """Return windows (count, steps, columns) in some of which an input falls silent."""
    count, steps, columns = inputs.shape
    falls_silent = random.random((count, 1, columns)) < SILENCED
    since = np.where(falls_silent, random.integers(-steps, steps, (count, 1, columns)), steps)
    return np.where(np.arange(steps)[:, None] >= since, np.float32(np.nan), inputs)


@dataclass(frozen=True)
class FittedWindowed:
    tag: ClassVar[str] = "FittedWindowed"

    model: Windowed
    groups: tuple[SeriesGroup, ...] = field(metadata={STORED_AS: "units"})
    state: State

    @property
    def feature_sets(self) -> list[Features]:
        return [group.features for group in self.groups]

    @property
    def inputs(self) -> tuple[Channel, ...]:
        return tuple(channel for each in self.feature_sets for channel in each.inputs.channels)

    @property
    def targets(self) -> tuple[Channel, ...]:
        return tuple(channel for each in self.feature_sets for channel in each.targets.channels)

    @property
    def horizon(self) -> int:
        return self.groups[0].features.horizon

    @property
    def reliance(self) -> Array:
        if len(self.groups) > 1:
            return np.eye(len(self.groups))
        return np.abs(self.groups[0].features.reliance[: len(self.inputs), : len(self.targets)])

    @property
    def own_code(self) -> list[str]:
        return names.users_own(self.model.estimator)

    @property
    def epochs(self) -> int:
        return self.model.load(self.groups[0]).epochs if self.model.neural else 1

    def memory(self, step: int) -> int:
        return self.model.window_spec.window - 1 + self.horizon

    def at(self, inputs: Panel, rows: Array) -> Array:
        """Estimate every target at these sorted rows, in its unit, shape (rows, targets)."""
        estimator = self.model.load(self.groups[0])
        size = max(_ROWS_AT_ONCE // len(self.groups), 256)
        values = np.empty((len(rows), len(self.targets)), np.float32)
        for first in range(0, len(rows), size):
            chunk = rows[first : first + size]
            offset = max(chunk[0] - self.memory(inputs.grid.step), 0)
            nearby = inputs[offset : chunk[-1] + 1]
            values[first : first + size] = self._estimate(estimator, nearby, chunk - offset)
        return values

    def _estimate(self, estimator: Estimator, inputs: Panel, rows: Array) -> Array:
        framed = [
            self.model.framed(
                group, group.batch(self.model.window_spec, inputs, None, rows), inputs.grid
            )
            for group in self.groups
        ]
        outputs = estimator.predict(self.state, np.vstack([features for features, _ in framed]))
        parts = zip(self.groups, framed, np.split(outputs, len(self.groups)), strict=True)
        return np.hstack(
            [
                group.features.targets.physical(anchor + group.target_scale * correction)
                for group, (_, anchor), correction in parts
            ]
        )

    def predict(self, inputs: Panel, start: int = 0) -> Panel:
        values = self.at(inputs, np.arange(start, len(inputs.grid)))
        return Panel(inputs.grid[start:], self.targets, values)

    def lost(self, inputs: Panel, start: int = 0) -> Array:
        return np.hstack(
            [group.lost(self.model.window_spec, inputs, start) for group in self.groups]
        )
