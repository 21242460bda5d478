"""One network's training, epoch by epoch, in one process or as one of several workers."""

import math
from collections.abc import Callable, Iterator
from dataclasses import astuple, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from vsray.methods import training
from vsray.methods.estimators import State
from vsray.methods.training import Plateau

if TYPE_CHECKING:
    from vsray.methods.sequence.network import Network

_ROWS_AT_ONCE = 1024
_WEIGHTS = "weights/"
_BEST = "best/"


class Batch(NamedTuple):
    features: Tensor
    wanted: Tensor
    weight: Tensor
    """How much each wanted number counts, which is zero in a gap. Neither has a NaN."""


class TrainingRun:
    """Without `patience`, it trains for the network's `epochs`, on its schedule.

    With it, the rate falls each time that the cost on some held-out examples has stopped falling.
    Training ends when that no longer helps, and the weights with the least such cost are kept.
    """

    def __init__(self, network: "Network", seed: int) -> None:
        self.network = network
        with training.seeded(seed):
            self.module = network.build()
        self.optimiser = training.Adam(self.module, decay=network.decay)
        self.plateau = Plateau(network.patience)
        self.epoch = 0
        self.state = state_of(self.module)
        """The weights to use."""

    def epochs(
        self,
        batches: Iterator[Batch],
        checks: Batch | None,
        seed: int,
        wrapped: nn.Module | None = None,
        agreed: Callable[[float], float] = float,
    ) -> Iterator[float]:
        """Train, and yield the mean cost of each epoch.

        Each of several workers has its module `wrapped`, and stops by a cost that all `agreed`.
        """
        forward = wrapped or self.module
        if checks is None and self.network.patience:  # the record is too short to hold any out
            usual = min(self.network.epochs, type(self.network).epochs)
            self.network = replace(self.network, epochs=usual)
        while self.epoch < self.network.epochs and not self.plateau.is_reached:
            with training.seeded(seed * 10_007 + self.epoch):
                cost = training.run_steps(
                    self.optimiser,
                    lambda batch: self._cost(forward, batch),
                    batches,
                    self._rates(settles=checks is not None),
                    clip=1,
                )
            self.epoch += 1
            if checks is None or self.plateau.is_lowest(agreed(self._checked(checks))):
                self.state = state_of(self.module)
            yield cost

    def _rates(self, settles: bool) -> training.Rates:
        network = self.network
        steps = math.ceil(network.epoch_rows / network.batch)
        if settles:
            warming = np.minimum(np.linspace(0.1, 1, steps) + self.epoch, 1)
            return network.rate * self.plateau.share * warming
        if network.schedule == "constant":
            return np.full(steps, network.rate)
        rates = training.one_cycle(network.rate, network.epochs * steps)
        return rates.reshape(-1, steps)[self.epoch]

    def _cost(self, forward: nn.Module, batch: Batch) -> Tensor:
        loss = torch.abs if self.network.loss == "mae" else torch.square
        costs = self.module.cost(forward(batch.features), batch.wanted, loss)
        return (costs * batch.weight).mean()

    @torch.no_grad()
    def _checked(self, checks: Batch) -> float:
        """Return the weighted mean error of the estimates alone."""
        loss = torch.abs if self.network.loss == "mae" else torch.square
        self.module.eval()
        outputs = [self.module(rows)[..., 0] for rows in checks.features.split(_ROWS_AT_ONCE)]
        self.module.train()
        return float((loss(torch.cat(outputs) - checks.wanted) * checks.weight).mean())

    def checkpoint(self) -> State:
        """Return all that is needed to go on later, as named arrays."""
        arrays = self.optimiser.moments()
        arrays |= {_WEIGHTS + name: each for name, each in state_of(self.module).items()}
        arrays |= {_BEST + name: each for name, each in self.state.items()}
        return arrays | {"progress": np.array([self.epoch, *astuple(self.plateau)], float)}

    def restore(self, checkpoint: State) -> None:
        weights = _under(_WEIGHTS, checkpoint)
        self.module.load_state_dict({name: torch.tensor(each) for name, each in weights.items()})
        self.optimiser.restore(checkpoint)
        self.state = best_of(checkpoint)
        epoch, patience, least, waited, cuts = checkpoint["progress"].tolist()
        self.epoch = int(epoch)
        self.plateau = Plateau(int(patience), least, int(waited), int(cuts))


def best_of(checkpoint: State) -> State:
    """Return the weights to use from a `TrainingRun.checkpoint`."""
    return _under(_BEST, checkpoint)


def _under(prefix: str, arrays: State) -> State:
    return {name[len(prefix) :]: each for name, each in arrays.items() if name.startswith(prefix)}


def state_of(module: nn.Module) -> State:
    return {name: value.cpu().numpy().copy() for name, value in module.state_dict().items()}
