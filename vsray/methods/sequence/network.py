"""What the sequence models share: their settings, their training and their state."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn

from vsray.methods import training
from vsray.methods.estimators import State
from vsray.methods.sequence import Shape
from vsray.methods.training import Loss
from vsray.network import Array

_ROWS_AT_ONCE = 1024


class WindowModule(nn.Module):
    """A module from rows of features to (rows, outputs, heads). Head 0 is the estimate.

    The attributes that hold parameters give them their names in stored runs, so none is renamed.
    """

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape = shape

    def unpack(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Return the window (rows, steps, features), and the target's step with the station."""
        past, context = features.split([self.shape.window * self.shape.step, self.shape.context], 1)
        return past.reshape(-1, self.shape.window, self.shape.step), context

    def cost(self, output: Tensor, wanted: Tensor, loss: Loss) -> Tensor:
        """Return the cost of each row and output, which may use the other heads."""
        return loss(output[..., 0] - wanted)


class SummaryModule(WindowModule):
    """A network that sums its window up in `width` features, before a dense layer of `dense`."""

    def __init__(self, shape: Shape, width: int, dense: int, dropout: float) -> None:
        super().__init__(shape)
        self.dropout = nn.Dropout(dropout)
        self.head = two_layers(width + shape.context, dense, shape.outputs)

    def summary(self, past: Tensor) -> Tensor:
        raise NotImplementedError

    def forward(self, features: Tensor) -> Tensor:
        past, context = self.unpack(features)
        return self.head(torch.cat([self.dropout(self.summary(past)), context], 1))[..., None]


class Attention(nn.Module):
    """A weighted mean of the steps, by additive attention (Bahdanau et al., 2015), and the last."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.score = nn.Sequential(nn.Linear(width, width), nn.Tanh(), nn.Linear(width, 1))

    def forward(self, steps: Tensor) -> Tensor:
        return torch.cat([(self.score(steps).softmax(1) * steps).sum(1), steps[:, -1]], 1)


@dataclass(frozen=True)
class Network:
    """The settings of a sequence model. A subclass says which module it builds."""

    shape: Shape
    hidden: Annotated[int, Field(ge=4, le=1024)] = 32
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.05
    rate: Annotated[float, Field(gt=0)] = 5e-3
    schedule: Literal["one-cycle", "constant"] = "one-cycle"
    decay: Annotated[float, Field(ge=0)] = 0.05
    loss: Literal["mae", "mse"] = "mae"
    epochs: Annotated[int, Field(ge=1, le=10_000)] = 9
    batch: PositiveInt = 64
    epoch_rows: PositiveInt = 6400
    """An epoch's length. It does not grow with the record, nor with synthetic data."""

    def build(self) -> WindowModule:
        raise NotImplementedError

    def module(self, state: State) -> WindowModule:
        """Return the module with these trained parameters, ready to predict."""
        with training.seeded(0):
            network = self.build()
        network.load_state_dict({name: torch.tensor(array) for name, array in state.items()})
        return network.eval()

    def train_epoch(
        self,
        network: nn.Module,
        optimiser: training.Adam,
        batches: Iterator[list[Tensor]],
        epoch: int,
        seed: int,
    ) -> float:
        """Train on batches of features and targets, and return the mean cost."""
        module: Any = getattr(network, "module", network)  # parallel training wraps it
        loss = torch.abs if self.loss == "mae" else torch.square
        steps = math.ceil(self.epoch_rows / self.batch)
        rates = np.full(steps, self.rate)
        if self.schedule == "one-cycle":
            rates = training.one_cycle(self.rate, self.epochs * steps).reshape(-1, steps)[epoch]

        def cost(batch: list[Tensor]) -> Tensor:
            features, wanted = batch
            costs = module.cost(network(features), wanted.nan_to_num(), loss)
            return (costs * ~wanted.isnan()).mean()

        with training.seeded(seed * 10_007 + epoch):
            return training.run_steps(optimiser, cost, batches, rates, clip=1)

    def fit_epochs(
        self, features: Array, targets: Array, seed: int
    ) -> Iterator[tuple[State, float]]:
        """Yield the state and the mean cost after each epoch."""
        with training.seeded(seed):
            network = self.build()
        optimiser = training.Adam(network, decay=self.decay)
        batches = training.shuffled([features, targets], self.batch, seed)
        for epoch in range(self.epochs):
            cost = self.train_epoch(network, optimiser, batches, epoch, seed)
            yield state_of(network), cost

    def fit(self, features: Array, targets: Array, seed: int) -> State:
        *_, (state, _) = self.fit_epochs(features, targets, seed)
        return state

    def predict(self, state: State, features: Array) -> Array:
        network = self.module(state)
        with torch.no_grad():
            batches = torch.tensor(features, dtype=torch.float32).split(_ROWS_AT_ONCE)
            return torch.cat([network(batch)[..., 0] for batch in batches]).numpy()


def two_layers(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.ReLU(), nn.Linear(hidden, outputs))


def state_of(network: nn.Module) -> State:
    return {name: value.cpu().numpy().copy() for name, value in network.state_dict().items()}
