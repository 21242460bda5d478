"""What the sequence models share: their settings, their training and their state."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import starmap
from typing import Annotated, Literal

import numpy as np
import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn

from vsray.methods import training
from vsray.methods.device import device
from vsray.methods.estimators import State
from vsray.methods.sequence import Shape
from vsray.methods.sequence.training_run import Batch, TrainingRun
from vsray.methods.training import Loss
from vsray.network import Array, gaps

QUANTILES = (0.5, 0.05, 0.95)
_ROWS_AT_ONCE = 512
_BLOCKS = 40
_CHECKED_BLOCK = 8  # of so many, one is held out to tell when training should stop


class WindowModule(nn.Module):
    """A module from rows of features to (rows, outputs, heads). Head 0 is the estimate.

    The attributes that hold parameters give them their names in stored runs, so none is renamed.
    """

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape = shape

    def unpack(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Return the window (rows, steps, features), and the leads with the station."""
        past, context = features.split([self.shape.window * self.shape.step, self.shape.context], 1)
        return past.reshape(-1, self.shape.window, self.shape.step), context

    def cost(self, output: Tensor, wanted: Tensor, loss: Loss) -> Tensor:
        """Return the cost of each row and output, which may use the other heads."""
        return loss(output[..., 0] - wanted)


class QuantileModule(WindowModule):
    """A module whose heads are the `QUANTILES`."""

    def cost(self, output: Tensor, wanted: Tensor, loss: Loss) -> Tensor:
        """Return the quantile loss (Koenker and Bassett, 1978), with `loss` for head 0."""
        errors = wanted[..., None] - output[..., 1:]
        levels = output.new_tensor(QUANTILES[1:])
        tails = torch.maximum(levels * errors, (levels - 1) * errors).sum(2)
        return super().cost(output, wanted, loss) / 2 + tails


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
    patience: Annotated[int, Field(ge=0)] = 0
    """If not zero, it trains until held-out examples stop improving, waiting this many epochs for
    each gain. `epochs` is then only a limit. See `TrainingRun`."""

    def build(self) -> WindowModule:
        raise NotImplementedError

    def module(self, state: State) -> WindowModule:
        """Return the module with these trained parameters, ready to predict."""
        with training.seeded(0):
            network = self.build()
        network.load_state_dict({name: torch.tensor(array) for name, array in state.items()})
        return network.eval()

    def train(
        self, batches: Iterator[Batch], checks: Batch | None, seed: int
    ) -> Iterator[tuple[State, float]]:
        """Yield the state and the mean cost after each epoch."""
        run = TrainingRun(self, seed)
        for cost in run.epochs(batches, checks, seed):
            yield run.state, cost

    def fit_epochs(
        self, features: Array, targets: Array, seed: int
    ) -> Iterator[tuple[State, float]]:
        """Train on rows in time order, whose targets may have gaps."""
        arrays = [features, gaps.filled(targets), ~np.isnan(targets)]
        held_out = is_check(len(features), self.shape.window) & bool(self.patience)
        checks = None
        if held_out.any():
            checks = Batch(*(training.tensor(array[held_out]) for array in arrays))
            arrays = [array[~held_out] for array in arrays]
        return self.train(starmap(Batch, training.shuffled(arrays, self.batch, seed)), checks, seed)

    def fit(self, features: Array, targets: Array, seed: int) -> State:
        *_, (state, _) = self.fit_epochs(features, targets, seed)
        return state

    def heads_of(self, state: State) -> Callable[[Array], Array]:
        """Return the trained function from features to (rows, outputs, heads)."""
        network = self.module(state).to(device())

        @torch.no_grad()
        def heads(features: Array) -> Array:
            batches = training.tensor(features).split(_ROWS_AT_ONCE)
            return torch.cat([network(batch) for batch in batches]).cpu().numpy()

        return heads

    def predict(self, state: State, features: Array) -> Array:
        return self.heads_of(state)(features)[..., 0]


def is_check(steps: int, shortest: int) -> Array:
    """Mark the blocks of steps, each at least that long, by which training tells when to stop."""
    block = np.arange(steps) // max(steps // _BLOCKS, shortest, 1)
    last = block.max(initial=0) - 1  # the last that is sure to be whole
    return (block % _CHECKED_BLOCK == min(_CHECKED_BLOCK // 2, last)) & (last > 1)


def two_layers(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.ReLU(), nn.Linear(hidden, outputs))
