"""Models: a recipe for features and an estimator, under one name."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from vsray import names
from vsray.errors import unknown
from vsray.methods.estimators import ESTIMATORS, Estimator, State
from vsray.modelling.features import Features, Recipe
from vsray.network.panel import Panel


@dataclass(frozen=True)
class Model:
    name: str
    recipe: Recipe
    estimator: str
    """A name in `ESTIMATORS`, or a user's `module:Class`."""
    neural: bool = False
    """Whether it trains faster on a GPU."""

    def load(self) -> Estimator:
        estimator: Estimator = names.load("model", self.estimator, ESTIMATORS)()
        return estimator


PROFILE = Model("profile", Recipe(lags=(), windows=(), clock=False), "median")
"""The trivial answer, which needs no sensor."""
_ON_ANOMALIES, _ON_LEVELS = Recipe(root=True), Recipe(root=True, levels=True)
_MODELS = {
    model.name: model
    for model in (
        PROFILE,
        Model("ridge", _ON_ANOMALIES, "ridge"),
        Model("ridge-levels", _ON_LEVELS, "ridge"),
        Model("ridge-mlp", _ON_LEVELS, "ridge-mlp", neural=True),
        Model(
            "paper-mlp",
            Recipe(levels=True, lags=(0,), windows=(), clock=False),
            "paper-mlp",
            neural=True,
        ),
    )
}
_AUTO = ("profile", "ridge", "ridge-levels", "ridge-mlp")


def candidates(name: str) -> list[Model]:
    """The models that a `--model` value stands for, the simplest first."""
    if names.is_users_own(name):
        own = Model(name, _ON_ANOMALIES, name)
        own.load()
        return [own]
    if name != "auto" and name not in _MODELS:
        raise unknown("model", name, ["auto", *_MODELS])
    return [_MODELS[each] for each in (_AUTO if name == "auto" else [name])]


@dataclass(frozen=True)
class FittedModel:
    model: Model
    features: Features
    state: State

    @classmethod
    def fit(cls, model: Model, inputs: Panel, targets: Panel, horizon: int, seed: int) -> Self:
        """Learn from every reading in `targets`: the caller has masked those that are held out."""
        span = slice(np.flatnonzero(targets.mask.any(axis=1)).max(initial=0) + 1)
        inputs, targets = inputs[span], targets[span]
        features = Features.fitted(model.recipe, inputs, targets, horizon)
        rows = targets.mask.any(axis=1)
        matrix, wanted = features.matrix(inputs)[rows], features.encode(targets)[rows]
        return cls(model, features, model.load().fit(matrix, wanted, seed))

    def memory(self, step: int) -> int:
        return self.model.recipe.memory(step) + self.features.horizon

    def predict(self, inputs: Panel, start: int = 0) -> Panel:
        """Every target at every step from row `start`; the rows before it only warm up."""
        first = max(start - self.memory(inputs.grid.step), 0)
        matrix = self.features.matrix(inputs[first:])[start - first :]
        scaled = self.model.load().predict(self.state, matrix)
        return self.features.decode(scaled, inputs.grid[start:])
