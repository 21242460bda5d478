"""Training a generator's networks until they stop improving on windows that they do not see."""

from collections.abc import Callable
from copy import deepcopy

import numpy as np
import torch
from torch import Tensor, nn

from vsray.methods import curves, training
from vsray.methods.training import Plateau
from vsray.network import Array

_HELD_OUT = 0.1
_PATIENCE = 3  # rounds


def split(windows: Array, seed: int) -> tuple[Array, Tensor]:
    """Return the windows to train on, and the tenth by which to tell when to stop."""
    shuffled = np.random.default_rng(seed).permutation(windows)
    count = max(int(_HELD_OUT * len(windows)), 2)
    return shuffled[count:], training.tensor(shuffled[:count])


def settle(
    name: str,
    networks: nn.Module,
    train: Callable[[float], object],
    held_out_cost: Callable[[], Tensor],
    most_rounds: int,
) -> None:
    """Train in rounds, and leave the networks as they were when the held-out cost was least.

    `train` takes the share of its learning rate to use. The costs make the curve `name`.
    """
    plateau = Plateau(_PATIENCE)
    best = deepcopy(networks.state_dict())
    for _ in range(most_rounds):
        train(plateau.share)
        with torch.no_grad(), training.seeded(0):  # the same noise, so that costs compare
            cost = float(held_out_cost())
        curves.note(name, cost)
        if plateau.is_lowest(cost):
            best = deepcopy(networks.state_dict())
        if plateau.is_reached:
            break
    networks.load_state_dict(best)
