"""A linear model and a perceptron side by side, on a flat row of features."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field, PositiveInt
from torch import Tensor, nn

from vsray.methods.sequence.network import QUANTILES, Network, QuantileModule, WindowModule


class Perceptron(QuantileModule):
    def __init__(self, settings: Network) -> None:
        super().__init__(settings.shape)
        hidden = settings.hidden
        outputs = self.shape.outputs * len(QUANTILES)
        self.linear = nn.Linear(self.shape.width, outputs)
        self.layers = nn.Sequential(
            # Stations share their weather, and it would learn each day of that by heart.
            nn.Dropout(settings.dropout),
            nn.Linear(self.shape.width, hidden),
            nn.ReLU(),
            nn.Linear(hidden, hidden),
            nn.ReLU(),
            nn.Linear(hidden, outputs),
        )
        # It starts from the first guess, and not from a random correction of it.
        nn.init.zeros_(self.linear.weight)

    def forward(self, features: Tensor) -> Tensor:
        return (self.linear(features) + self.layers(features)).unflatten(1, (-1, len(QUANTILES)))


@dataclass(frozen=True)
class MLP(Network):
    """A step costs far less than a recurrent network's, so it is wider and takes many more."""

    hidden: Annotated[int, Field(ge=4, le=1024)] = 256
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.2
    rate: Annotated[float, Field(gt=0)] = 2e-3
    decay: Annotated[float, Field(ge=0)] = 1.0
    batch: PositiveInt = 256
    epoch_rows: PositiveInt = 38_400

    def build(self) -> WindowModule:
        return Perceptron(self)
