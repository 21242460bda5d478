"""Sequence models: networks that read a window of steps. Each is an estimator with a `Shape`."""

from dataclasses import dataclass

NETWORKS = {
    "mlp": "vsray.methods.sequence.perceptron:MLP",
    "bilstm": "vsray.methods.sequence.recurrent:BiLSTM",
    "bigru": "vsray.methods.sequence.recurrent:BiGRU",
    "gru": "vsray.methods.sequence.recurrent:GRU",
    "gru-attention": "vsray.methods.sequence.recurrent:GRUAttention",
    "lstm-attention": "vsray.methods.sequence.recurrent:LSTMAttention",
    "cnn-attention": "vsray.methods.sequence.convolution:CNNAttention",
    "transformer": "vsray.methods.sequence.transformer:Transformer",
    "vae-regressor": "vsray.methods.sequence.variational:VAERegressor",
    "tft": "vsray.methods.sequence.tft:TFT",
}


@dataclass(frozen=True)
class Shape:
    """How a row of features is laid out: each step of the window, each lead, and the station.

    A step holds its observed variables and then its known ones, such as the clock. Of a
    lead only the known ones are given. The tuples have each variable's count of features.
    """

    window: int
    observed: tuple[int, ...]
    known: tuple[int, ...]
    static: int
    outputs: int
    ahead: bool
    """Whether the target lies after the window, rather than at its last step."""
    leads: int = 1
    """The steps to estimate. The outputs are those of the first, then of the second, and so on."""

    @property
    def step(self) -> int:
        return sum(self.observed) + sum(self.known)

    @property
    def context(self) -> int:
        return self.leads * sum(self.known) + self.static

    @property
    def width(self) -> int:
        return self.window * self.step + self.context
