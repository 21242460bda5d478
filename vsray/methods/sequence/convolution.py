"""Two convolutions over time, and attention."""

from torch import Tensor, nn

from vsray.methods.sequence.network import Attention, Network, Reader, Summarising


class Convolving(Summarising):
    def __init__(self, settings: Network) -> None:
        shape, hidden = settings.shape, settings.hidden
        super().__init__(shape, 2 * hidden, hidden, settings.dropout)
        self.filters = nn.Sequential(
            nn.Conv1d(shape.step, hidden, 3, padding=1),
            nn.ReLU(),
            nn.Conv1d(hidden, hidden, 3, padding=1),
            nn.ReLU(),
        )
        self.attention = Attention(hidden)

    def summary(self, past: Tensor) -> Tensor:
        return self.attention(self.filters(past.mT).mT)


class CNNAttention(Network):
    def build(self) -> Reader:
        return Convolving(self)
