"""Imputers as models that `evaluate` can compare, and the intervals of what they fill."""

import sys
from dataclasses import dataclass, replace
from typing import ClassVar, Self, cast

import numpy as np
import pandas as pd
from scipy.ndimage import uniform_filter1d

from vsray import names
from vsray.evaluation import metrics
from vsray.evaluation.intervals import PooledInterval, rounding_error
from vsray.evaluation.metrics import Estimates
from vsray.evaluation.outages import Runs
from vsray.methods.imputers import IMPUTERS, Filler, Table
from vsray.methods.profile import week_slots
from vsray.modelling.features import Scaler
from vsray.modelling.folds import FoldFit, complete
from vsray.modelling.predictor import with_half_widths
from vsray.modelling.problem import Problem
from vsray.modelling.protocols import SingleModel
from vsray.network import Array, gaps
from vsray.network.clock import DAY
from vsray.network.panel import Channel, Panel

FALLBACK = "network-level"


@dataclass(frozen=True)
class Filled(Panel):
    """Targets with their gaps filled, and what the imputer has seen of its errors' size."""

    sigma: Array
    """The imputer's own `Guess.sigma`, shape (steps, targets)."""
    volatility: Array
    """How much the targets change around each step, shape (steps,)."""


@dataclass(frozen=True)
class ImputerModel(SingleModel):
    """A model whose inputs begin with its own targets, and which fills their gaps."""

    name: str
    """A name in `IMPUTERS`, or a user's `module:Class`."""
    causal: bool = False
    optional: bool = False
    """Whether it is costly and was not named, so that it is left out where it has no prospect."""

    def suits(self, problem: Problem) -> bool:
        targets = problem.targets.channels
        return problem.inputs.channels[: len(targets)] == targets

    def fit(self, problem: Problem, seed: int) -> "FittedImputer":
        panel = problem.inputs
        imputer = names.load("method", self.name, IMPUTERS)()
        scaler = Scaler.smoothest(panel, True) if imputer.anomalies else Scaler.fitted(panel, False)
        scaled = FittedImputer(self, scaler, imputer.anomalies, problem.targets.channels)
        return replace(scaled, filler=imputer.fit(scaled.table(panel), seed))


@dataclass(frozen=True)
class FittedImputer:
    """An imputer, between readings in their units and the scale that it works on."""

    tag: ClassVar[str] = "FittedImputer"
    horizon: ClassVar[int] = 0
    feature_sets: ClassVar[tuple[()]] = ()

    model: ImputerModel
    scaler: Scaler
    anomalies: bool
    targets: tuple[Channel, ...]
    filler: Filler | None = None

    @property
    def inputs(self) -> tuple[Channel, ...]:
        return self.scaler.channels

    @property
    def reliance(self) -> Array:
        """Any input may inform any target."""
        return np.ones((len(self.inputs), len(self.targets)))

    @property
    def own_code(self) -> list[str]:
        return names.users_own(self.model.name)

    def memory(self, step: int) -> int:
        return sys.maxsize  # a gap may be of any length

    def lost(self, inputs: Panel, start: int = 0) -> Array:
        """Return the share of the targets that are silent, shape (steps, targets)."""
        silent = ~inputs[start:].take(self.targets).mask
        return np.broadcast_to(silent.mean(axis=1, keepdims=True), silent.shape)

    def refitted(self, panel: Panel, seed: int) -> "FittedImputer":
        """Fit again on more readings of the same channels."""
        panel = panel.take(self.inputs)
        if refit_cheaply := getattr(self.filler, "refitted", None):
            return replace(self, filler=refit_cheaply(self.table(panel)))
        return self.model.fit(Problem(panel, panel.take(self.targets)), seed)

    def predict(self, inputs: Panel, start: int = 0) -> Filled:
        return self.at(inputs, slice(start, len(inputs.grid)))

    def at(self, inputs: Panel, rows: slice) -> Filled:
        """Fill the targets at some rows, from the inputs at any."""
        assert self.filler
        table = self.table(inputs.take(self.inputs))
        guess = self.filler(table, rows)
        scaled = np.zeros_like(table.values[rows], np.float32)
        scaled[:, table.target] = guess.value
        decoded = self.scaler.decode(scaled, inputs.grid[rows], levels=not self.anomalies)
        known = inputs[rows].take(self.targets)
        values = np.where(known.mask, known.values, decoded.take(self.targets).values)
        sigma = guess.sigma[:, : len(self.targets)]
        return Filled(known.grid, self.targets, values, sigma, _volatility(table)[rows])

    def table(self, panel: Panel) -> Table:
        values = self.scaler.anomalies(panel)
        # A direction has a second column, for its cosine, after all the channels.
        directions = np.flatnonzero([kind.circular for kind in panel.variables])
        channel = np.append(np.arange(len(panel.channels)), directions)
        is_cosine = np.arange(len(channel)) >= len(panel.channels)
        variable = np.unique([each.variable for each in panel.channels], return_inverse=True)[1]
        return Table(
            values=values if self.anomalies else self.scaler.levels(values, panel.grid),
            usual=self.scaler.standard_profile[week_slots(panel.grid)],
            target=np.flatnonzero(channel < len(self.targets)),
            kind=2 * variable[channel] + is_cosine,
            station=np.unique(panel.stations, return_inverse=True)[1][channel],
            time_of_day=panel.grid.calendar[1] / DAY,
            day=panel.grid.steps_in(DAY),
            causal=self.model.causal,
        )

    def error_features(self, inputs: Panel, filled: Filled) -> Array:
        """Return what tells of the size of each error, shape (rows, targets, features)."""
        targets = inputs.take(self.targets)
        start = int(inputs.grid.rows(filled.grid.edges[0]))
        rows = slice(start, start + len(filled.grid))
        runs = Runs.of(~targets.mask)
        distance = np.maximum(runs.elapsed if self.model.causal else runs.distance, 1)[rows]
        columns = slice(len(self.targets))
        level_scale = self.scaler.level_scale[columns]
        unexplained = gaps.ratio(self.scaler.anomaly_scale[columns], level_scale, 1)
        size = level_scale ** (1 + self.scaler.rooted[columns])
        # Errors grow with the level only in a quantity that starts at zero.
        kind = targets.variables[0]
        per_size = gaps.ratio(np.array(kind.low == 0 and not kind.circular), size)
        # Rain at one gauge is the best sign that another's gap was wet.
        network_level = gaps.mean((targets.values[rows] * per_size).T, 0)
        features = np.broadcast_arrays(
            np.log(distance),
            1 / distance,
            np.log(np.maximum(filled.sigma, 1e-3)),
            self.lost(targets[rows]),
            np.log(filled.volatility[:, None]),
            np.log(np.maximum(size, 1e-6)),
            np.log(np.maximum(unexplained, 1e-6)),
            np.log(gaps.filled(filled.values * per_size) + 0.1),
            np.log(network_level + 0.01)[:, None],
        )
        return np.stack(features, axis=2, dtype=np.float32)


@dataclass(frozen=True)
class CalibratedImputer:
    """An imputer with its intervals, whose width depends on the circumstances of each gap."""

    fitted: FittedImputer
    interval: PooledInterval

    @classmethod
    def of(cls, model: ImputerModel, fold: FoldFit, readings: Panel) -> Self:
        """Return a model as it is fitted on a fold, with intervals from its errors there.

        Those are at all the `readings` that the fold hides, also in gaps too long to be scored.
        """
        filled = cast(Filled, fold.member_estimate(model))
        fitted = cast(FittedImputer, fold.fits[model.name])
        known = fold.known.targets
        cells = np.nonzero(readings.mask & ~known.mask)
        features = fitted.error_features(fold.inputs, filled)[cells]
        errors = metrics.errors(filled, readings)[cells]
        return cls(fitted, PooledInterval.calibrated(features, cells[1], errors, known.values))

    def fill(self, inputs: Panel, rows: slice) -> Estimates:
        """Return the targets' values and intervals at `rows`. Only the gaps mean anything."""
        filled = self.fitted.at(inputs, rows)
        half_widths = self.interval.half_widths(self.fitted.error_features(inputs, filled))
        estimate = Panel(filled.grid, filled.channels, filled.values)
        return with_half_widths(complete(estimate, self.fitted.model.name), half_widths)


def _volatility(table: Table) -> Array:
    """Return the targets' mean change from step to step, over the 25 steps around each."""
    change = gaps.mean(np.abs(np.diff(table.values[:, table.target], axis=0, prepend=np.nan)).T)
    series = [gaps.filled(change), ~np.isnan(change)]
    total, count = uniform_filter1d(series, 25, mode="constant", origin=12 if table.causal else 0)
    return (total + 0.02) / (count + 0.05)


def network_level(targets: Panel, others: Panel, causal: bool) -> Estimates:
    """Estimate stations that have too few readings to learn from, by the median of the others.

    That is scaled or moved to agree on average with a station's readings. The half-width is two
    standard deviations of all readings. If `causal`, both are NaN before the first.
    """
    kind = targets.variables[0]
    readings = targets.values.astype(float)

    def total(values: Array) -> Array:
        sums = np.nancumsum(values, axis=0)
        return sums if causal else sums[-1:]

    def bridged(series: Array) -> Array:
        frame = pd.DataFrame(series)
        return (frame.ffill() if causal else frame.interpolate(limit_direction="both")).to_numpy()

    if kind.circular:
        angles = np.radians(others.values.T)
        level = np.arctan2(bridged(gaps.mean(np.sin(angles))), bridged(gaps.mean(np.cos(angles))))
        value = np.degrees(level + np.angle(total(np.exp(1j * (np.radians(readings) - level)))))
        return with_half_widths(
            replace(targets, values=kind.bounded(value)), np.full((2, *value.shape), np.inf)
        )
    level = bridged(gaps.quantiles(others.values.T, [0.5])[0])
    if kind.low == 0:
        value = level * gaps.ratio(total(readings), total(level * targets.mask), 1)
    else:
        value = level + gaps.ratio(total(readings - level), total(targets.mask), 0)
    every = np.hstack([others.values, readings])
    count = total(~np.isnan(every)).sum(axis=1)
    mean, mean_square = (gaps.ratio(total(every**power).sum(axis=1), count) for power in (1, 2))
    spread = np.sqrt(np.maximum(mean_square - mean**2, 0))
    # Where all readings so far are equal, the first one gives their rounding.
    half_width = np.maximum(2 * spread, rounding_error(every[~np.isnan(every)][:1, None]))
    half_widths = np.broadcast_to(half_width[:, None], (2, *value.shape))
    return with_half_widths(replace(targets, values=kind.bounded(value)), half_widths)
