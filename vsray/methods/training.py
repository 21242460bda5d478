"""The training loop that every network shares."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from typing import NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from vsray.methods.device import device
from vsray.network import Array, gaps

Batch = TypeVar("Batch")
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


def one_cycle(peak: float, steps: int) -> Array:
    """Return learning rates that rise to `peak` in a tenth of the steps, and then fall to zero."""
    return peak * np.interp(np.linspace(0, 1, steps), [0, 0.1, 1], [0.1, 1, 0])


def adam(*networks: nn.Module, decay: float = 0) -> torch.optim.Optimizer:
    """Move the networks to the device, and return one optimiser for all their parameters."""
    parameters = nn.ModuleList(networks).to(device()).parameters()
    return torch.optim.AdamW(parameters, weight_decay=decay, fused=True)


def moments(optimiser: torch.optim.Optimizer) -> dict[str, Array]:
    """Return Adam's state as named arrays, for a checkpoint."""
    return {
        f"{number}/{name}": value.cpu().numpy().copy()
        for number, state in optimiser.state_dict()["state"].items()
        for name, value in state.items()
    }


def restore_moments(optimiser: torch.optim.Optimizer, saved: dict[str, Array]) -> None:
    """Load the arrays that `moments` named, and ignore any others."""
    state: dict[int, dict[str, Tensor]] = {}
    for key, array in saved.items():
        if "/" in key:
            number, name = key.split("/")
            state.setdefault(int(number), {})[name] = torch.tensor(array)
    optimiser.load_state_dict(optimiser.state_dict() | {"state": state})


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
    optimiser: torch.optim.Optimizer,
    cost: Callable[[Batch], Tensor],
    batches: Iterable[Batch],
    rates: Sequence[float] | Array,
    clip: float = 0,
) -> float:
    """Take a step at each rate, with gradients no longer than `clip`, and return the mean cost."""
    total = torch.zeros((), device=device())
    settings = optimiser.param_groups[0]
    for rate, batch in zip(rates, batches, strict=False):
        settings["lr"] = float(rate)
        optimiser.zero_grad()
        batch_cost = cost(batch)
        batch_cost.backward()
        if clip:
            nn.utils.clip_grad_norm_(settings["params"], clip, foreach=True)
        optimiser.step()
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
    run_steps(adam(network, decay=plan.decay), cost, batches, plan.rates)
    linear = [layer for layer in network.cpu() if isinstance(layer, nn.Linear)]
    return {
        f"layer{number}": torch.vstack([layer.weight.T, layer.bias]).detach().numpy()
        for number, layer in enumerate(linear)
    }
