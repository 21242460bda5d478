"""Selectors: which sensors to keep."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from vsray.network import Array

SELECTORS = {
    "conditional-variance": "vsray.methods.selectors.conditional_variance:ConditionalVariance",
    "mutual-information": "vsray.methods.selectors.rankings:MutualInformation",
    "phase": "vsray.methods.selectors.rankings:Phase",
    "variance": "vsray.methods.selectors.rankings:Variance",
    "correlation": "vsray.methods.selectors.rankings:Correlation",
    "qr": "vsray.methods.selectors.qr:PivotedQR",
    "random": "vsray.methods.selectors.rankings:Random",
    "low-mutual-information": "vsray.methods.selectors.rankings:LowMutualInformation",
    "low-phase": "vsray.methods.selectors.rankings:LowPhase",
}
ON_ANOMALIES = ("conditional-variance", "variance", "random")
"""The selectors that read no matrix but the covariance of the anomalies."""


@dataclass(frozen=True)
class SensorStatistics:
    """What the training readings say about N sensors. Matrices are (N, N), the rest (N,)."""

    anomaly_covariance: Array
    """The covariance of departures from the weekly profile. It is positive definite."""
    correlation: Array
    """The correlation of the readings themselves. Here and in the next two, NaN is unknown."""
    mutual_information: Array
    phase: Array
    spread: Array
    """The standard deviation of the readings."""
    weight: Array
    """The cost of one unit of error at each sensor."""
    availability: Array
    """The share of steps at which each sensor can help to estimate the others."""
    per_variable: tuple["SensorStatistics", ...] = ()
    """In a study of several variables, the statistics of each. The fields above then pool them."""

    @property
    def variables(self) -> tuple["SensorStatistics", ...]:
        return self.per_variable or (self,)


class Quota(NamedTuple):
    """Bounds on the sum of the kept sensors' `shares`: a count within a group, or a cost."""

    name: str
    shares: Array
    least: float
    most: float


@dataclass(frozen=True)
class Constraints:
    """Boolean masks over the sensors. Every `required` one is also `allowed`."""

    required: Array
    allowed: Array
    quotas: tuple[Quota, ...] = ()
    """`constrained.choose` sees to these, so that a selector need not."""
    cost: Array | None = None

    @property
    def price(self) -> Array:
        """Each sensor's cost, as a number above zero that a gain can be divided by."""
        if self.cost is None:
            return np.ones(len(self.allowed))
        return np.maximum(self.cost, 1e-6 * max(self.cost.max(), 1e-9))


class Selector(Protocol):
    def choose(
        self, statistics: SensorStatistics, count: int, rules: Constraints, seed: int
    ) -> list[int]:
        """Return `count` distinct sensors: all that are required, and none that is not allowed."""
