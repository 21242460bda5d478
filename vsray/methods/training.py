"""The training loop that every network shares."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from vsray.methods.device import device
from vsray.network import Array, gaps

Batch = TypeVar("Batch")


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """torch's own random numbers, for weights, dropout and noise, without touching the caller's."""
    with torch.random.fork_rng(devices=[0] * (device() == "cuda")):
        torch.manual_seed(seed)
        yield


def tensor(array: Array) -> Tensor:
    return torch.tensor(array, dtype=torch.float32, device=device())


def perceptron(widths: Sequence[int], seed: int) -> nn.Sequential:
    """Linear layers of these widths with ReLU between them."""
    with seeded(seed):
        layers = [part for pair in pairwise(widths) for part in (nn.Linear(*pair), nn.ReLU())]
    return nn.Sequential(*layers[:-1])


def one_cycle(peak: float, steps: int) -> Array:
    """Learning rates that rise to `peak` in a tenth of the steps, and then fall to zero."""
    return peak * np.interp(np.linspace(0, 1, steps), [0, 0.1, 1], [0.1, 1, 0])


def adam(*networks: nn.Module, decay: float = 0) -> torch.optim.Optimizer:
    parameters = [each for network in networks for each in network.to(device()).parameters()]
    return torch.optim.AdamW(parameters, weight_decay=decay, fused=True)


def moments(optimiser: torch.optim.Optimizer) -> dict[str, Array]:
    """All that Adam remembers, for a checkpoint."""
    return {
        f"{number}/{name}": value.cpu().numpy().copy()
        for number, own in optimiser.state_dict()["state"].items()
        for name, value in own.items()
    }


def restore_moments(optimiser: torch.optim.Optimizer, saved: dict[str, Array]) -> None:
    """From those of the arrays that `moments` named."""
    state: dict[int, dict[str, Tensor]] = {}
    for key, array in saved.items():
        if "/" in key:
            number, name = key.split("/")
            state.setdefault(int(number), {})[name] = torch.tensor(array)
    optimiser.load_state_dict(optimiser.state_dict() | {"state": state})


def shuffled(arrays: Sequence[Array], batch: int, seed: int) -> Iterator[list[Tensor]]:
    """Batches of the arrays' rows, without end. The order is drawn on the CPU, so that a GPU sees
    the same batches."""
    tensors, count = list(map(tensor, arrays)), len(arrays[0])
    random, batch, order = np.random.default_rng(seed), min(batch, count), np.empty(0, int)
    while True:
        if len(order) < batch:
            order = np.append(order, random.permutation(count))
        rows, order = torch.tensor(order[:batch], device=device()), order[batch:]
        yield [each.index_select(0, rows) for each in tensors]


def run_steps(
    optimiser: torch.optim.Optimizer,
    cost: Callable[[Batch], Tensor],
    batches: Iterable[Batch],
    rates: Sequence[float] | Array,
    clip: float = 0,
) -> float:
    """One step for each learning rate, with gradients no longer than `clip`. Returns the mean
    cost."""
    total, settings = torch.zeros((), device=device()), optimiser.param_groups[0]
    for rate, batch in zip(rates, batches, strict=False):
        settings["lr"] = float(rate)
        optimiser.zero_grad()
        (loss := cost(batch)).backward()
        if clip:
            nn.utils.clip_grad_norm_(settings["params"], clip, foreach=True)
        optimiser.step()
        total += loss.detach()
    return float(total) / max(len(rates), 1)


def train(
    network: nn.Module,
    features: Array,
    targets: Array,
    loss: Callable[[Tensor], Tensor],
    *,
    rates: Sequence[float] | Array,
    batch: int,
    decay: float,
    seed: int,
) -> None:
    """Regression. `loss` turns errors into costs cell by cell, and a gap in `targets` costs
    nothing."""
    run_steps(
        adam(network, decay=decay),
        lambda rows: (loss(network(rows[0]) - rows[1]) * rows[2]).mean(),
        shuffled([features, gaps.filled(targets), ~np.isnan(targets)], batch, seed),
        rates,
    )
    network.cpu()


def layers_of(network: nn.Sequential) -> dict[str, Array]:
    """A perceptron's weights, as `estimators.perceptron.forward` takes them."""
    linear = [layer for layer in network if isinstance(layer, nn.Linear)]
    return {
        f"layer{number}": torch.vstack([layer.weight.T, layer.bias]).detach().numpy()
        for number, layer in enumerate(linear)
    }
