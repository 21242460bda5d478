"""Models that learn from a target's own history: a recipe for features, and an estimator."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar, cast

import numpy as np

from vsray import names
from vsray.methods.estimators import ESTIMATORS, Estimator, GoesOn, State
from vsray.methods.regressors import estimator_class
from vsray.modelling.features import Features, Recipe
from vsray.modelling.problem import Problem
from vsray.modelling.protocols import Fitted, Model, SingleModel
from vsray.modelling.steadying import steadied
from vsray.network import Array
from vsray.network.clock import YEAR
from vsray.network.panel import Channel, Panel

_HALF_LIFE = 0.5  # years


@dataclass(frozen=True)
class Regression(SingleModel):
    tag: ClassVar[str] = "Regression"

    name: str
    recipe: Recipe
    estimator: str
    """A name in `ESTIMATORS`, a user's `module:Class`, or a regressor's expression."""
    settings: dict[str, Any] = field(default_factory=dict)
    neural: bool = False
    """Whether it trains faster on a GPU."""
    most_rows: int = 60_000
    """About the most steps that its estimator learns from. A regression on p features and n rows
    has an error about p / 2n above its limit, which for 24 inputs is then 0.1%."""

    def load(self) -> Estimator:
        estimator: Estimator = estimator_class(self.estimator, ESTIMATORS)(**self.settings)
        return estimator

    def suits(self, problem: Problem) -> bool:
        return bool(problem.inputs.channels) or not self.recipe.uses_inputs

    def fit(self, problem: Problem, seed: int) -> "FittedRegression":
        features, matrix, wanted = self._examples(problem)
        return FittedRegression(self, features, self.load().fit(matrix, wanted, seed))

    def refit(self, problem: Problem, seed: int, earlier: Callable[[], Fitted]) -> Fitted:
        estimator = self.load()
        if not isinstance(estimator, GoesOn):
            return self.fit(problem, seed)
        before = cast(FittedRegression, earlier())
        columns = before.features.targets.columns_of(problem.targets.channels)
        start = estimator.for_targets(before.state, columns)
        features, matrix, wanted = self._examples(problem)
        return FittedRegression(self, features, estimator.go_on(start, matrix, wanted, seed))

    def _examples(self, problem: Problem) -> tuple[Features, Array, Array]:
        """Return the fitted features, and the two matrices that the estimator learns from."""
        rows = np.flatnonzero(problem.targets.mask.any(axis=1))
        stop = rows.max(initial=0) + 1
        inputs = problem.inputs[:stop]
        targets = problem.targets[:stop]
        if self.recipe.robust:
            inputs, targets = steadied(inputs, targets)
        # What the inputs read long before a late joiner's first reading tells nothing of it.
        memory = self.recipe.memory(inputs.grid.step)
        start = max(rows.min(initial=stop - 1) - memory, 0)
        inputs = inputs[start:]
        targets = targets[start:]
        features = Features.fitted(self.recipe, inputs, targets)
        rows = _training_rows(targets, self.recipe.recent, self.most_rows)
        return features, features.matrix(inputs, rows), features.encode(targets, rows)


def is_robust(model: Model) -> bool:
    """Tell whether a model, or any member of a fusion, has a robust recipe."""
    return any(isinstance(member, Regression) and member.recipe.robust for member in model.members)


def _training_rows(targets: Panel, recent: bool, most: int) -> Array:
    """Return the rows with a reading, or of a long record about `most` of them.

    If `recent`, they are those of the last year, and a share of the rest that halves with age.
    Thinning weighs the rows for any estimator, and a long record then costs little more.
    """
    rows = np.flatnonzero(targets.mask.any(axis=1))
    share = np.ones(len(rows))
    if recent:
        instants = targets.grid.instants[rows]
        years_before = (instants[-1:] - instants) / YEAR - 1
        share = 0.5 ** np.maximum(years_before / _HALF_LIFE, 0)
    share *= most / max(share.sum(), most)
    # At random, since an even spacing would favour some hours of the day.
    return rows[np.random.default_rng(0).random(len(share)) < share]


@dataclass(frozen=True)
class FittedRegression:
    tag: ClassVar[str] = "FittedRegression"
    horizon: ClassVar[int] = 0

    model: Regression
    features: Features
    state: State

    @property
    def feature_sets(self) -> list[Features]:
        return [self.features]

    @property
    def inputs(self) -> tuple[Channel, ...]:
        return self.features.inputs.channels

    @property
    def targets(self) -> tuple[Channel, ...]:
        return self.features.targets.channels

    @property
    def reliance(self) -> Array:
        weights = self.features.reliance[: len(self.inputs), : len(self.targets)]
        return np.abs(weights) * self.model.recipe.uses_inputs

    @property
    def own_code(self) -> list[str]:
        return names.users_own(self.model.estimator)

    def memory(self, step: int) -> int:
        return self.model.recipe.memory(step)

    def predict(self, inputs: Panel, start: int = 0) -> Panel:
        first = max(start - self.memory(inputs.grid.step), 0)
        rows = np.arange(start, len(inputs.grid)) - first
        matrix = self.features.matrix(inputs[first:], rows)
        scaled = self.model.load().predict(self.state, matrix)
        return self.features.decode(scaled, inputs.grid[start:])

    def lost(self, inputs: Panel, start: int = 0) -> Array:
        return self.features.lost(inputs, start) * self.model.recipe.uses_inputs
