"""What the models that learn from windows of steps have in common."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

from vsray.methods.sequence import NETWORKS
from vsray.modelling.protocols import SingleModel

MOST_NUMBERS = 40_000_000
"""Windows that are learned from as one matrix have at most this many features between them."""
FEWEST_EPOCH_ROWS = 1024
SILENCED = 0.03
"""The share of windows in which a series falls silent, so that a network learns its masks."""


@dataclass(frozen=True)
class WindowLearner(SingleModel):
    """An estimator or a network that reads windows, of which some may be synthetic."""

    name: str
    estimator: str
    """The name of an estimator or a network, a `module:Class`, or a regressor's expression."""
    settings: dict[str, Any] = field(default_factory=dict)
    generator: str = ""
    """Whose windows it also trains on: a key of the problem's `synthetic`."""
    share: float = 0.5
    """The share of the examples that are synthetic."""

    @property
    def neural(self) -> bool:
        return self.estimator in NETWORKS

    @property
    def unaugmented(self) -> Self:
        return replace(self, generator="")
