"""Ridge regression, corrected by a small network."""

import math
from dataclasses import dataclass

from vsray.methods.estimators import State
from vsray.methods.estimators.perceptron import forward
from vsray.methods.estimators.ridge import Ridge
from vsray.network import Array


@dataclass(frozen=True)
class RidgeMLP:
    """A perceptron learns what ridge leaves, with absolute error as its loss.

    It starts from no correction, and takes at most `steps` batches however long the record is.
    """

    hidden: tuple[int, ...] = (128, 128)
    epochs: int = 15
    steps: int = 1200
    batch: int = 256
    rate: float = 3e-3
    decay: float = 0.3

    def fit(self, features: Array, targets: Array, seed: int) -> State:
        from vsray.methods import training

        linear = Ridge().fit(features, targets, seed)
        residuals = targets - Ridge().predict(linear, features)
        network = training.perceptron([features.shape[1], *self.hidden, targets.shape[1]], seed)
        for parameter in network[-1].parameters():
            parameter.data.zero_()
        steps = min(self.steps, self.epochs * math.ceil(len(features) / self.batch))
        schedule = training.Schedule(training.one_cycle(self.rate, steps), self.batch, self.decay)
        return linear | training.fit_perceptron(network, features, residuals, abs, schedule, seed)

    def predict(self, state: State, features: Array) -> Array:
        return Ridge().predict(state, features) + forward(state, features)
