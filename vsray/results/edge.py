"""The result of `edge`."""

from dataclasses import asdict, dataclass
from typing import Any


@dataclass(frozen=True)
class Parity:
    """How an export compares with its original on a run's test period, in the variable's unit."""

    steps: int
    latency_ms: float
    difference: float
    """The root mean square of the export's estimates less the original's."""
    error: float
    """The original's, as its intervals expect it."""
    departure: float
    """The `difference` as a share of that error."""
    rmse: float = float("nan")
    original_rmse: float = float("nan")
    """On held-out readings, if the run keeps a model that has not learned them."""

    @property
    def loss(self) -> float:
        return self.rmse / max(self.original_rmse, 1e-30) - 1


@dataclass(frozen=True)
class Export:
    run: str
    output: str
    script: str
    bytes: int
    numbers: int
    int8: dict[str, int]
    """How many of its `numbers` are int8, by the kind of layer that they belong to."""
    parity: Parity

    def summary(self) -> dict[str, Any]:
        file = {name: value for name, value in vars(self).items() if name != "parity"}
        return file | asdict(self.parity) | {"loss": self.parity.loss}
