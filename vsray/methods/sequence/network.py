"""What the sequence models share: their settings, their training and their state."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn

from vsray.methods import training
from vsray.methods.estimators import State
from vsray.methods.sequence import Shape
from vsray.network import Array

_ROWS_AT_ONCE = 1024


class Reader(nn.Module):
    """Its output is (rows, outputs, heads), of which head 0 is the estimate. Others are for
    `cost`."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape = shape

    def parts(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """The window (rows, steps, features), and the context: the target's step, the station."""
        past, context = features.split([self.shape.window * self.shape.step, self.shape.context], 1)
        return past.reshape(-1, self.shape.window, self.shape.step), context

    def cost(self, output: Tensor, wanted: Tensor, loss: Callable[[Tensor], Tensor]) -> Tensor:
        """For each row and output."""
        return loss(output[..., 0] - wanted)


class Summarising(Reader):
    """A network that sums its window up in `width` features, before a dense layer of `dense`."""

    def __init__(self, shape: Shape, width: int, dense: int, dropout: float) -> None:
        super().__init__(shape)
        self.dropout = nn.Dropout(dropout)
        self.head = nn.Sequential(
            nn.Linear(width + shape.context, dense), nn.ReLU(), nn.Linear(dense, shape.outputs)
        )

    def summary(self, past: Tensor) -> Tensor:
        raise NotImplementedError

    def forward(self, features: Tensor) -> Tensor:
        past, context = self.parts(features)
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

    def build(self) -> Reader:
        raise NotImplementedError

    def module(self, state: State) -> Reader:
        with training.seeded(0):
            network = self.build()
        network.load_state_dict({name: torch.tensor(array) for name, array in state.items()})
        return network.eval()

    def train_epoch(
        self,
        network: nn.Module,
        optimiser: torch.optim.Optimizer,
        batches: Iterator[list[Tensor]],
        epoch: int,
        seed: int,
    ) -> float:
        """On batches of features and targets. `network` may be wrapped for parallel training."""
        reader = network if isinstance(network, Reader) else network.get_submodule("module")
        assert isinstance(reader, Reader)
        steps, loss = (
            -(-self.epoch_rows // self.batch),
            torch.abs if self.loss == "mae" else torch.square,
        )
        rates = training.one_cycle(self.rate, steps * self.epochs)[epoch * steps :][:steps]

        def cost(batch: list[Tensor]) -> Tensor:
            features, wanted = batch
            return (
                reader.cost(network(features), wanted.nan_to_num(), loss) * ~wanted.isnan()
            ).mean()

        with training.seeded(seed * 10_007 + epoch):
            rates = rates if self.schedule == "one-cycle" else np.full(steps, self.rate)
            return training.run_steps(optimiser, cost, batches, rates, clip=1)

    def fit_epochs(
        self, features: Array, targets: Array, seed: int
    ) -> Iterator[tuple[State, float]]:
        """The state and the mean cost after each epoch."""
        with training.seeded(seed):
            network = self.build()
        optimiser = training.adam(network, decay=self.decay)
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
            rows = torch.tensor(features, dtype=torch.float32).split(_ROWS_AT_ONCE)
            return torch.cat([network(each)[..., 0] for each in rows]).numpy()


def state_of(network: nn.Module) -> State:
    return {name: each.cpu().numpy().copy() for name, each in network.state_dict().items()}
