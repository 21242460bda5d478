"""The predictor: all that is needed to turn new readings into estimates, whatever study made it."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from vsray.evaluation import intervals
from vsray.evaluation.intervals import ConformalInterval
from vsray.evaluation.metrics import Estimates
from vsray.methods.quality.series import QualityBaseline
from vsray.modelling.features import bounded
from vsray.modelling.promise import Promise
from vsray.modelling.protocols import STORED_AS, Fitted, with_spread
from vsray.network import Array
from vsray.network.averaging import Averaging
from vsray.network.holidays import NO_HOLIDAYS
from vsray.network.panel import Channel, Panel
from vsray.network.variables import variable

HALF_CIRCLE = 179.99


def with_half_widths(estimate: Panel, half_widths: Array) -> Estimates:
    """Add intervals, within physical bounds, and for a direction short of the whole circle."""
    most = [HALF_CIRCLE if kind.circular else np.inf for kind in estimate.variables]
    below, above = np.minimum(half_widths, np.array(most, np.float32))
    lower = bounded(estimate.values - below, estimate.channels)
    upper = bounded(estimate.values + above, estimate.channels)
    return Estimates(estimate, lower, upper)


def aged(fresh: Estimates, promise: Promise) -> Estimates:
    """Widen the intervals for the time since each site was last measured."""
    factor = promise.widening.factor(promise.ages(fresh.value.stations, fresh.value.grid))
    return (
        fresh if (factor == 1).all() else with_half_widths(fresh.value, factor * fresh.half_widths)
    )


@dataclass(frozen=True)
class CalibratedModel:
    """A fitted model with its intervals."""

    fitted: Fitted
    with_inputs: ConformalInterval = field(metadata={STORED_AS: "informed"})
    without_inputs: ConformalInterval = field(metadata={STORED_AS: "blind"})
    superseded: tuple[Channel, ...] = ()
    """Targets for which another model now answers."""
    visited: Array = field(default_factory=lambda: np.empty(0, np.float32))
    """The `corrections`, once any of its sites has been visited."""
    by_spread: bool = False
    """Whether `with_inputs` follows the model's own spread, rather than its estimate."""

    @property
    def corrections(self) -> Array:
        """The gain and the offset that visits have given each fitted target, shape (2, targets)."""
        if self.visited.size:
            return self.visited
        return np.outer([1, 0], np.ones(len(self.fitted.targets))).astype(np.float32)

    @property
    def inputs(self) -> tuple[Channel, ...]:
        return self.fitted.inputs

    @property
    def targets(self) -> tuple[Channel, ...]:
        return tuple(each for each in self.fitted.targets if each not in self.superseded)

    @property
    def answered(self) -> Array:
        """The places of its `targets` among the fitted ones."""
        return np.flatnonzero([each not in self.superseded for each in self.fitted.targets])

    def with_interval(self, estimate: Panel, spread: Array, lost: Array) -> Estimates:
        """Put intervals around the fitted model's estimates, given what it tells of them."""
        narrow = self.with_inputs.half_widths(spread if self.by_spread else estimate.values)
        wide = self.without_inputs.half_widths(estimate.values)
        return with_half_widths(estimate, intervals.blended(narrow, wide, lost))

    def predict(self, inputs: Panel, start: int = 0, issues: Array | None = None) -> Estimates:
        """Estimate from row `start` on, and forecast only from the rows `issues` if given.

        Channels that are not its inputs are ignored.
        """
        inputs = inputs.take(self.inputs)
        lost = self.fitted.lost(inputs, start)
        estimate, spread = with_spread(self.fitted, inputs, start, issues)
        if self.visited.size:
            gain, offset = self.visited
            values = bounded(gain * estimate.values + offset, estimate.channels)
            estimate = replace(estimate, values=values)
        every = self.with_interval(estimate, spread, lost)
        if not self.superseded:
            return every
        return Estimates(
            every.value.take(self.targets),
            every.lower[:, self.answered],
            every.upper[:, self.answered],
        )


@dataclass(frozen=True)
class ReadingWay:
    """One set of options with which some of a run's own files were read."""

    options: dict[str, Any]
    units: dict[str, list[str]]
    """By variable, those that the files came in."""
    shapes: list[str]
    tables: list[str]
    """Hashes of the files' kinds of header, and of the files themselves."""


@dataclass(frozen=True)
class Predictor:
    step: int
    zone: str
    reading: dict[str, Any]
    """The options that the run's own files were read with, as defaults for new ones."""
    units: dict[str, list[str]]
    """By variable, those that the run's own files came in. An empty one stands for none."""
    stations: tuple[str, ...]
    """Every station that the run knew, whether or not it is an input or a target."""
    quality_baselines: dict[str, dict[str, QualityBaseline]] = field(metadata={STORED_AS: "habits"})
    """By variable and station: what the quality checks hold new readings against."""
    parts: tuple[CalibratedModel, ...]
    """Each answers for its own targets, from a few of the inputs."""
    namesakes: tuple[str, ...] = ()
    """Targets that only share a real station's id, so that its readings are no truth for them."""
    ranges: dict[str, dict[str, list[float]]] = field(default_factory=dict)
    """Of a calibration, whose inputs are raw signals: by station and variable, the least and the
    most that the collocation saw."""
    holidays: str = NO_HOLIDAYS
    """The region whose public holidays the models know."""
    ways: tuple[ReadingWay, ...] = ()
    """The ways in which its files were read, if they differ. `reading` has what they share."""
    plain_means: bool = True
    """Whether its models learned from arithmetic means of sound levels and gusts, as those of
    0.2.0 and before did."""
    promises: dict[str, Promise] = field(default_factory=dict)
    """Of a plan, by variable."""
    known_ahead: tuple[str, ...] = ()
    """Of a forecaster, the variables that it must be given for the steps that it forecasts."""

    def averaging(self, name: str) -> Averaging:
        """Return how a variable's readings become a step, which must be as it was in training."""
        averaging = variable(name).averaging
        if self.plain_means and averaging in (Averaging.ENERGY, Averaging.MAXIMUM):
            return Averaging.MEAN
        return averaging

    @property
    def inputs(self) -> list[Channel]:
        return sorted({channel for part in self.parts for channel in part.inputs})

    @property
    def targets(self) -> list[Channel]:
        return sorted(channel for part in self.parts for channel in part.targets)

    @property
    def horizon(self) -> int:
        return max(part.fitted.horizon for part in self.parts)

    @property
    def leads(self) -> list[int]:
        """A forecaster's. Those of 0.2.0 have their one lead only as their horizon."""
        leads = {channel.lead for channel in self.parts[0].targets}
        return sorted(leads - {0}) or [self.horizon]

    @property
    def memory(self) -> int:
        """How many steps before its own an estimate can depend on."""
        return max(part.fitted.memory(self.step) for part in self.parts)

    def range_of(self, part: CalibratedModel) -> Array:
        """Return the least and the most that a part has seen of each input, shape (2, inputs)."""
        ends = [
            self.ranges.get(c.station, {}).get(c.variable, [-np.inf, np.inf]) for c in part.inputs
        ]
        return np.array(ends, np.float32).reshape(-1, 2).T

    def of_variable(self, name: str) -> Self:
        return replace(
            self, parts=tuple(each for each in self.parts if each.targets[0].variable == name)
        )

    def parts_without(self, targets: set[Channel]) -> list[CalibratedModel]:
        """Return the parts as they stand once newer models answer for these targets."""
        return [
            replace(part, superseded=(*part.superseded, *sorted(targets & set(part.targets))))
            for part in self.parts
            if not targets.issuperset(part.targets)
        ]

    def promise_of(self, part: CalibratedModel) -> Promise:
        return self.promises.get(part.targets[0].variable, Promise())

    def predict(self, inputs: Panel, start: int = 0) -> Iterator[Estimates]:
        """Estimate part by part, so that a city's estimates need not all be in memory."""
        return (aged(part.predict(inputs, start), self.promise_of(part)) for part in self.parts)
