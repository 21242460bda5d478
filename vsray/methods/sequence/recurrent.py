"""Recurrent networks. torch's have tanh, where the KL-fusion paper's have ReLU."""

import torch
from torch import Tensor, nn

from vsray.methods.sequence.network import Attention, Network, SummaryModule, WindowModule


class Bidirectional(SummaryModule):
    """Table 6 of the KL-fusion paper, whose `hidden` is 64 and whose `dropout` is 0.3.

    It reads the window both ways. The window still ends before a forecast's target.
    """

    def __init__(self, cell: type[nn.LSTM | nn.GRU], settings: Network) -> None:
        hidden = settings.hidden
        half = hidden // 2
        super().__init__(settings.shape, 2 * half, max(half, 32), settings.dropout * 2 / 3)
        self.first = cell(self.shape.step, hidden, batch_first=True, bidirectional=True)
        self.between = nn.Dropout(settings.dropout)
        self.second = cell(2 * hidden, half, batch_first=True, bidirectional=True)

    def summary(self, past: Tensor) -> Tensor:
        steps = self.between(self.first(past)[0])
        forwards, backwards = self.second(steps)[0].chunk(2, 2)
        return torch.cat([forwards[:, -1], backwards[:, 0]], 1)


class OneWay(SummaryModule):
    def __init__(self, cell: type[nn.LSTM | nn.GRU], settings: Network, attends: bool) -> None:
        hidden = settings.hidden
        width = 2 * hidden if attends else hidden
        super().__init__(settings.shape, width, hidden, settings.dropout)
        self.cell = cell(self.shape.step, hidden, batch_first=True)
        self.attention = Attention(hidden) if attends else None

    def summary(self, past: Tensor) -> Tensor:
        steps = self.cell(past)[0]
        return self.attention(steps) if self.attention else steps[:, -1]


class BiLSTM(Network):
    def build(self) -> WindowModule:
        return Bidirectional(nn.LSTM, self)


class BiGRU(Network):
    def build(self) -> WindowModule:
        return Bidirectional(nn.GRU, self)


class GRU(Network):
    def build(self) -> WindowModule:
        return OneWay(nn.GRU, self, attends=False)


class GRUAttention(Network):
    def build(self) -> WindowModule:
        return OneWay(nn.GRU, self, attends=True)


class LSTMAttention(Network):
    def build(self) -> WindowModule:
        return OneWay(nn.LSTM, self, attends=True)
