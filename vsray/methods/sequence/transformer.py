"""One layer of a Transformer's encoder (Vaswani et al., 2017), with learned positions."""

import torch
from torch import Tensor, nn

from vsray.methods.sequence.network import Network, Reader, Summarising

_HEADS = 4


class Encoder(Summarising):
    def __init__(self, settings: Network) -> None:
        shape, width = settings.shape, -(-settings.hidden // _HEADS) * _HEADS
        super().__init__(shape, width, width, settings.dropout)
        self.embedding = nn.Linear(shape.step, width)
        self.position = nn.Parameter(0.1 * torch.randn(shape.window, width))
        self.layer = nn.TransformerEncoderLayer(
            width, _HEADS, 2 * width, settings.dropout, batch_first=True, norm_first=True
        )

    def summary(self, past: Tensor) -> Tensor:
        return self.layer(self.embedding(past) + self.position)[:, -1]


class Transformer(Network):
    def build(self) -> Reader:
        return Encoder(self)
