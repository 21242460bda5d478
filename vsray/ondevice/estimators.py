"""Fitted estimators as modules, from (rows, features) to (rows, targets)."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from vsray.methods.estimators import State
from vsray.methods.sequence import NETWORKS
from vsray.ondevice.layers import Layer


class Sum(Layer):
    """The sum of whichever a plain estimator has of a constant, a line, a perceptron and trees.

    The line is not a matrix product, so that it never becomes int8.
    """

    def __init__(self, estimator: Any, state: State) -> None:
        super().__init__()
        self.has = set(state)
        self.depth = getattr(estimator, "depth", 0)
        self.layers = nn.ModuleList()
        while (weights := state.get(f"layer{len(self.layers)}")) is not None:
            linear = nn.Linear(*weights[:-1].shape)
            tensor = torch.tensor(weights)
            linear.load_state_dict({"weight": tensor[:-1].T, "bias": tensor[-1]})
            self.layers.append(linear)
        for name, array in state.items():
            if not name.startswith("layer"):
                self.register(
                    **{name.replace("children", "branches"): array}
                )  # torch has that name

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


class _OneHead(Sum):
    def forward(self, features: Tensor) -> Tensor:
        return super().forward(features)[..., None]


def heads_module(name: str, estimator: Any, state: State) -> nn.Module:
    """Return a module that gives (rows, targets, heads), of which a plain estimator has one."""
    return estimator.module(state) if name in NETWORKS else _OneHead(estimator, state)
