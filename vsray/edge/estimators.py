"""Fitted estimators as modules, from (rows, features) to (rows, targets)."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from vsray.edge.columns import Piece
from vsray.methods.estimators import State
from vsray.methods.sequence import NETWORKS


class Sum(Piece):
    """The parts that the plain estimators' states are made of: a constant, a line, a perceptron
    and trees. The line is not a matrix product, so that it never becomes int8."""

    def __init__(self, estimator: Any, state: State) -> None:
        super().__init__()
        self.has, self.depth = set(state), getattr(estimator, "depth", 0)
        self.keep(
            **{
                name.replace("children", "branches"): array
                for name, array in state.items()
                if not name.startswith("layer")
            }
        )
        layers = [
            state[f"layer{n}"] for n in range(sum(name.startswith("layer") for name in state))
        ]
        self.layers = nn.ModuleList(nn.Linear(*np.shape(each[:-1])) for each in layers)
        for linear, each in zip(self.layers, layers, strict=True):
            linear.load_state_dict(
                {"weight": torch.tensor(each[:-1].T), "bias": torch.tensor(each[-1])}
            )

    def forward(self, features: Tensor) -> Tensor:
        parts = [self.median.expand(len(features), -1)] if "median" in self.has else []
        if "weights" in self.has:
            parts.append((features[:, :, None] * self.weights[:-1]).sum(1) + self.weights[-1])
        if len(self.layers):
            hidden = self.layers[0](features)
            for layer in self.layers[1:]:
                hidden = layer(hidden.relu())
            parts.append(hidden)
        if "roots" in self.has:
            node = self.roots.reshape(1, -1).expand(len(features), -1).long()
            for _ in range(self.depth):
                right = features.gather(1, self.feature[node].long()) > self.threshold[node]
                node = self.branches.flatten()[2 * node + right.long()].long()
            parts.append(self.value[node].unflatten(1, self.roots.shape).mean(2))
        return sum(parts[1:], parts[0])


class FirstHead(nn.Module):
    def __init__(self, estimator: Any, state: State) -> None:
        super().__init__()
        self.network = estimator.module(state)

    def forward(self, features: Tensor) -> Tensor:
        return self.network(features)[..., 0]


_PLAIN = ("anchor", "median", "ridge", "bayesian-ridge", "ridge-mlp", "paper-mlp", "forest")
MODULES: dict[str, Callable[[Any, State], nn.Module]] = {
    **dict.fromkeys(_PLAIN, Sum),
    **dict.fromkeys(NETWORKS, FirstHead),
}
"""By estimator. One that is not here cannot go to a device."""
