"""Two convolutions over time, and attention."""

from torch import Tensor, nn

from vsray.methods.sequence.network import Attention, Network, SummaryModule, WindowModule


class Convolutional(SummaryModule):
    def __init__(self, settings: Network) -> None:
        hidden = settings.hidden
        super().__init__(settings.shape, 2 * hidden, hidden, settings.dropout)
        self.filters = nn.Sequential(
            nn.Conv1d(self.shape.step, hidden, 3, padding=1),
            nn.ReLU(),
            nn.Conv1d(hidden, hidden, 3, padding=1),
            nn.ReLU(),
        )
        self.attention = Attention(hidden)

    def summary(self, past: Tensor) -> Tensor:
        return self.attention(self.filters(past.mT).mT)


class CNNAttention(Network):
    def build(self) -> WindowModule:
        return Convolutional(self)
