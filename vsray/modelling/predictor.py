"""The predictor: all that is needed to turn new readings into estimates, whatever study made it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from vsray.evaluation import intervals
from vsray.evaluation.intervals import Band
from vsray.evaluation.metrics import Estimates
from vsray.methods.quality.series import Habits
from vsray.modelling.features import bounded
from vsray.modelling.models import FittedModel
from vsray.network.panel import Channel, Panel

_HALF_CIRCLE = 179.99


@dataclass(frozen=True)
class CalibratedModel:
    """A fitted model with its intervals."""

    fitted: FittedModel
    informed: Band
    blind: Band

    @property
    def inputs(self) -> tuple[Channel, ...]:
        return self.fitted.features.inputs.channels

    @property
    def targets(self) -> tuple[Channel, ...]:
        return self.fitted.features.targets.channels

    def predict(self, inputs: Panel, start: int = 0) -> Estimates:
        """From row `start` on. Channels that are not its inputs are ignored."""
        inputs = inputs.take(self.inputs)
        estimate = self.fitted.predict(inputs, start)
        lost = self.fitted.features.lost(inputs, start)
        reach = intervals.reach(self.informed, self.blind, estimate.values, lost)
        below, above = np.minimum(
            reach, [_HALF_CIRCLE if kind.circular else np.inf for kind in estimate.variables]
        )
        lower, upper = estimate.values - below, estimate.values + above
        return Estimates(estimate, bounded(lower, self.targets), bounded(upper, self.targets))


@dataclass(frozen=True)
class Predictor:
    step: int
    zone: str
    reading: dict[str, Any]
    """The options that the run's own files were read with, as defaults for new ones."""
    stations: tuple[str, ...]
    """Every station that the run knew, whether or not it is an input or a target."""
    habits: dict[str, dict[str, Habits]]
    """By variable and station: what the quality checks hold new readings against."""
    parts: tuple[CalibratedModel, ...]
    """Each answers for its own targets, from a few of the inputs."""

    @property
    def inputs(self) -> list[Channel]:
        return sorted({channel for part in self.parts for channel in part.inputs})

    @property
    def targets(self) -> list[Channel]:
        return sorted(channel for part in self.parts for channel in part.targets)

    @property
    def horizon(self) -> int:
        return max(part.fitted.features.horizon for part in self.parts)

    @property
    def memory(self) -> int:
        """How many steps before its own an estimate can depend on."""
        return max(part.fitted.memory(self.step) for part in self.parts)

    def predict(self, inputs: Panel, start: int = 0) -> Iterator[Estimates]:
        """Part by part, so that a city's estimates need not all be in memory."""
        return (part.predict(inputs, start) for part in self.parts)
