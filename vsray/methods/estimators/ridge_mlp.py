"""Ridge regression, corrected by a small network."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

from vsray.methods.estimators import State
from vsray.methods.estimators.perceptron import forward, layers
from vsray.methods.estimators.ridge import Ridge
from vsray.network import Array

if TYPE_CHECKING:  # only a fit needs torch
    from torch.nn import Sequential

_EFFORT_TO_GO_ON = 1 / 3  # errors are then within about 1% of a fresh fit's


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

        network = training.perceptron([features.shape[1], *self.hidden, targets.shape[1]], seed)
        for parameter in network[-1].parameters():
            parameter.data.zero_()
        return self._trained(network, features, targets, seed, effort=1)

    def for_targets(self, state: State, columns: Array) -> State:
        """Return the network with these outputs alone."""
        last = f"layer{len(layers(state)) - 1}"
        return state | {last: state[last][:, columns]}

    def go_on(self, state: State, features: Array, targets: Array, seed: int) -> State:
        """Fit the regression anew, and train the network of `state` a little further."""
        from vsray.methods import training

        network = training.perceptron_of(layers(state))
        return self._trained(network, features, targets, seed, _EFFORT_TO_GO_ON)

    def _trained(
        self, network: "Sequential", features: Array, targets: Array, seed: int, effort: float
    ) -> State:
        """Train for `effort` times the usual number of steps."""
        from vsray.methods import training

        linear = Ridge().fit(features, targets, seed)
        residuals = targets - Ridge().predict(linear, features)
        usual = min(self.steps, self.epochs * math.ceil(len(features) / self.batch))
        rates = training.one_cycle(self.rate, math.ceil(effort * usual))
        schedule = training.Schedule(rates, self.batch, self.decay)
        return linear | training.fit_perceptron(network, features, residuals, abs, schedule, seed)

    def predict(self, state: State, features: Array) -> Array:
        return Ridge().predict(state, features) + forward(state, features)
