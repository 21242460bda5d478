"""The training loop that every network shares."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

from vsray.methods.device import device
from vsray.network import Array, gaps

_ADAM: dict[str, Any] = {
    "beta1": 0.9,
    "beta2": 0.999,
    "eps": 1e-8,
    "fused": True,
    "amsgrad": False,
    "maximize": False,
}

_CLEAR_GAIN = 0.002
_CUT = 0.25
_MOST_CUTS = 2

Batch = TypeVar("Batch")
Rates = Sequence[float] | Array
Loss = Callable[[Tensor], Tensor]
"""A function that turns errors into costs, cell by cell."""


class Schedule(NamedTuple):
    rates: Array
    """The learning rate of each step."""
    batch: int
    decay: float = 0


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed torch's random numbers within the block, and leave the caller's as they were."""
    with torch.random.fork_rng(devices=[0] if device() == "cuda" else []):
        torch.manual_seed(seed)
        yield


def tensor(array: Array) -> Tensor:
    return torch.tensor(array, dtype=torch.float32, device=device())


def perceptron(widths: Sequence[int], seed: int) -> nn.Sequential:
    """Return linear layers of these widths, with ReLU between them."""
    with seeded(seed):
        layers = [part for pair in pairwise(widths) for part in (nn.Linear(*pair), nn.ReLU())]
    return nn.Sequential(*layers[:-1])


def perceptron_of(layers: Sequence[Array]) -> nn.Sequential:
    """Return the perceptron with the layers that `fit_perceptron` gave."""
    network = perceptron([len(layers[0]) - 1, *(layer.shape[1] for layer in layers)], seed=0)
    for linear, layer in zip(list(network)[::2], layers, strict=True):
        weights = {"weight": torch.tensor(layer[:-1].T), "bias": torch.tensor(layer[-1])}
        linear.load_state_dict(weights)
    return network


def one_cycle(peak: float, steps: int) -> Array:
    """Return learning rates that rise to `peak` in a tenth of the steps, and then fall to zero."""
    return peak * np.interp(np.linspace(0, 1, steps), [0, 0.1, 1], [0.1, 1, 0])


@dataclass
class Plateau:
    """A watch on a held-out cost, which lowers the learning rate and at last ends the training."""

    patience: int
    """How many checks may pass without a clear gain before the rate is cut."""
    least: float = math.inf
    waited: int = 0
    cuts: int = 0

    @property
    def share(self) -> float:
        """The share of the first learning rate to go on with."""
        return _CUT**self.cuts

    @property
    def is_reached(self) -> bool:
        return self.cuts > _MOST_CUTS

    def is_lowest(self, cost: float) -> bool:
        """Take note of a check's cost, and tell whether it is the lowest so far."""
        is_clear = math.isinf(self.least) or cost < self.least - _CLEAR_GAIN * abs(self.least)
        self.waited = 0 if is_clear else self.waited + 1
        if self.waited >= self.patience:
            self.waited = 0
            self.cuts += 1
        is_lowest = cost < self.least
        self.least = min(self.least, cost)
        return is_lowest


class Adam:
    """AdamW (Loshchilov and Hutter, 2019) for some networks, which it moves to the device.

    It calls torch's own kernel. The class in `torch.optim` would first import torch's compiler,
    which takes longer than a small network's whole training.
    """

    def __init__(self, *networks: nn.Module, decay: float = 0) -> None:
        self.parameters = list(nn.ModuleList(networks).to(device()).parameters())
        self.decay = decay
        self._state = {
            "exp_avg": [torch.zeros_like(each) for each in self.parameters],
            "exp_avg_sq": [torch.zeros_like(each) for each in self.parameters],
            "step": [torch.zeros((), device=device()) for _ in self.parameters],
        }

    @torch.no_grad()
    def step(self, rate: float) -> None:
        """Move the parameters that have a gradient."""
        gradients = {
            n: each.grad for n, each in enumerate(self.parameters) if each.grad is not None
        }
        state = {name: [tensors[n] for n in gradients] for name, tensors in self._state.items()}
        adamw(
            params=[self.parameters[n] for n in gradients],
            grads=list(gradients.values()),
            exp_avgs=state["exp_avg"],
            exp_avg_sqs=state["exp_avg_sq"],
            max_exp_avg_sqs=[],
            state_steps=state["step"],
            lr=rate,
            weight_decay=self.decay,
            **_ADAM,
        )

    def moments(self) -> dict[str, Array]:
        """Return the state as named arrays, for a checkpoint."""
        return {name: values.cpu().numpy().copy() for name, values in self._named().items()}

    def restore(self, saved: dict[str, Array]) -> None:
        """Load the arrays that `moments` named, and ignore any others."""
        for name, values in self._named().items():
            if name in saved:
                values.copy_(torch.tensor(saved[name]).reshape(values.shape))

    def _named(self) -> dict[str, Tensor]:
        return {
            f"{number}/{name}": values
            for name, tensors in self._state.items()
            for number, values in enumerate(tensors)
        }


def shuffled(arrays: Sequence[Array], batch: int, seed: int) -> Iterator[list[Tensor]]:
    """Yield batches of the arrays' rows without end, in the same order on a CPU and on a GPU."""
    tensors = [tensor(array) for array in arrays]
    random = np.random.default_rng(seed)
    order = np.empty(0, int)
    while True:
        if len(order) < batch:
            order = np.append(order, random.permutation(len(arrays[0])))
        rows = torch.tensor(order[:batch], device=device())
        order = order[batch:]
        yield [values.index_select(0, rows) for values in tensors]


def run_steps(
    optimiser: Adam,
    cost: Callable[[Batch], Tensor],
    batches: Iterable[Batch],
    rates: Rates,
    clip: float = 0,
) -> float:
    """Take a step at each rate, with gradients no longer than `clip`, and return the mean cost."""
    total = torch.zeros((), device=device())
    for rate, batch in zip(rates, batches, strict=False):
        for parameter in optimiser.parameters:
            parameter.grad = None
        batch_cost = cost(batch)
        batch_cost.backward()
        if clip:
            nn.utils.clip_grad_norm_(optimiser.parameters, clip, foreach=True)
        optimiser.step(float(rate))
        total += batch_cost.detach()
    return float(total) / max(len(rates), 1)


def fit_perceptron(
    network: nn.Sequential, features: Array, targets: Array, loss: Loss, plan: Schedule, seed: int
) -> dict[str, Array]:
    """Train on targets with gaps, and return the layers that `perceptron.forward` takes."""

    def cost(batch: list[Tensor]) -> Tensor:
        inputs, wanted, present = batch
        return (loss(network(inputs) - wanted) * present).mean()

    batches = shuffled([features, gaps.filled(targets), ~np.isnan(targets)], plan.batch, seed)
    run_steps(Adam(network, decay=plan.decay), cost, batches, plan.rates)
    linear = [layer for layer in network.cpu() if isinstance(layer, nn.Linear)]
    return {
        f"layer{number}": torch.vstack([layer.weight.T, layer.bias]).detach().numpy()
        for number, layer in enumerate(linear)
    }
