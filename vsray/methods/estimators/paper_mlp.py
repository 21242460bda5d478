"""The network of the information-density paper."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vsray.methods.estimators import State
from vsray.methods.estimators.perceptron import forward
from vsray.network import Array


@dataclass(frozen=True)
class PaperMLP:
    """Seven hidden layers, squared error and Adam, with the settings of the paper's Table II.

    The paper stops after 500 epochs without gain. This trains for `epochs`.
    """

    hidden: Sequence[int] = (32, 64, 128, 256, 512, 256, 64)
    epochs: int = 30
    batch: int = 64
    rate: float = 1e-3

    def fit(self, features: Array, targets: Array, seed: int) -> State:
        from vsray.methods import training

        network = training.perceptron([features.shape[1], *self.hidden, targets.shape[1]], seed)
        steps = self.epochs * math.ceil(len(features) / self.batch)
        schedule = training.Schedule(np.full(steps, self.rate), self.batch)
        return training.fit_perceptron(network, features, targets, lambda e: e**2, schedule, seed)

    def predict(self, state: State, features: Array) -> Array:
        return forward(state, features)
