"""One layer of a Transformer's encoder (Vaswani et al., 2017), with learned positions."""

import math

import torch
from torch import Tensor, nn

from vsray.methods.sequence.network import Network, SummaryModule, WindowModule

_HEADS = 4


class Encoder(SummaryModule):
    def __init__(self, settings: Network) -> None:
        width = math.ceil(settings.hidden / _HEADS) * _HEADS
        super().__init__(settings.shape, width, width, settings.dropout)
        self.embedding = nn.Linear(self.shape.step, width)
        self.position = nn.Parameter(0.1 * torch.randn(self.shape.window, width))
        self.layer = nn.TransformerEncoderLayer(
            width, _HEADS, 2 * width, settings.dropout, batch_first=True, norm_first=True
        )

    def summary(self, past: Tensor) -> Tensor:
        return self.layer(self.embedding(past) + self.position)[:, -1]


class Transformer(Network):
    def build(self) -> WindowModule:
        return Encoder(self)
