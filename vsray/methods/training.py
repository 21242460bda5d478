"""The training loop that every network shares."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from vsray.methods.device import device
from vsray.network import Array, gaps


def perceptron(widths: Sequence[int], seed: int) -> nn.Sequential:
    """Linear layers of these widths with ReLU between them."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        layers = [part for pair in pairwise(widths) for part in (nn.Linear(*pair), nn.ReLU())]
    return nn.Sequential(*layers[:-1])


def one_cycle(peak: float, steps: int) -> Array:
    """Learning rates that rise to `peak` in a tenth of the steps, and then fall to zero."""
    return peak * np.interp(np.linspace(0, 1, steps), [0, 0.1, 1], [0.1, 1, 0])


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
    """One AdamW step per learning rate in `rates`, on shuffled batches of rows.

    `loss` turns errors into costs cell by cell. A gap in `targets` costs nothing. The order of the
    rows is drawn on the CPU, so that a GPU sees the same batches.
    """
    inputs, wanted, present = (
        torch.tensor(array, dtype=torch.float32, device=device())
        for array in (features, gaps.filled(targets), ~np.isnan(targets))
    )
    network.to(device())
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=decay, fused=True)
    random, batch = np.random.default_rng(seed), min(batch, len(inputs))
    epochs = -(-len(rates) * batch // len(inputs))
    order = np.concatenate([random.permutation(len(inputs)) for _ in range(epochs)])
    for rate, rows in zip(rates, torch.tensor(order, device=device()).split(batch), strict=False):
        optimiser.param_groups[0]["lr"] = float(rate)
        error = network(inputs.index_select(0, rows)) - wanted.index_select(0, rows)
        optimiser.zero_grad()
        (loss(error) * present.index_select(0, rows)).mean().backward()
        optimiser.step()
    network.cpu()


def layers_of(network: nn.Sequential) -> dict[str, Array]:
    """A perceptron's weights, as `estimators.perceptron.forward` takes them."""
    linear = [layer for layer in network if isinstance(layer, nn.Linear)]
    return {
        f"layer{number}": torch.vstack([layer.weight.T, layer.bias]).detach().numpy()
        for number, layer in enumerate(linear)
    }
