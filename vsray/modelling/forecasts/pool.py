"""A pool: stations that share a forecaster, and the further series that each of them reads."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from vsray.methods import gaussian, grouping
from vsray.methods.profile import week_slots
from vsray.modelling.features import Features, Recipe, Scaler
from vsray.modelling.problem import Problem
from vsray.network import Array, gaps
from vsray.network.clock import YEAR, Grid
from vsray.network.panel import Channel, Panel

_RELATED = 4  # stations
_ELSEWHERE = 1e-5  # the weight of other stations' instruments, beside a station's own
_CORRELATED_ROWS = 10_000


@dataclass(frozen=True)
class Mix:
    """A series for each station: a weighted mean of the anomalies of one variable's channels."""

    source: int
    """Which of the pool's scalers has those channels."""
    weights: Array
    """Shape (stations, channels)."""
    known_ahead: bool = False


@dataclass(frozen=True)
class Pool:
    scalers: tuple[Scaler, ...]
    """That of the stations to forecast, and then one for each further variable."""
    mixes: tuple[Mix, ...]
    static: Array
    """Each station's traits, shape (stations, traits): first its anomalies' spread as a share of
    its readings', and then how changeable it is, its level and its place."""
    precision: Array
    """The inverse correlation of the stations' anomalies, by which stuck sensors are found."""

    @classmethod
    def of(cls, problem: Problem, related: bool) -> Self:
        """Learn from the targets' readings, and from the inputs at the steps that have any.

        With `related`, a station also reads the few that are most like it, and the mean of all.
        """
        targets = problem.targets
        # Streets change, so older readings make a worse profile. They still train the forecaster.
        last_year = targets.last_readings(targets.grid.steps_in(YEAR))
        own = Scaler.smoothest(last_year, root=True)
        anomalies = own.anomalies(targets)
        sample = anomalies[gaps.sample_rows(anomalies, _CORRELATED_ROWS)]
        correlation = gaussian.valid_correlation(*gaussian.anomaly_correlation(sample, sample))
        stations = len(targets.channels)
        scalers = [own]
        mixes = []
        if related:
            mixes += [Mix(0, _most_alike(correlation[:stations, :stations]))]
            mixes += [Mix(0, 1 - np.eye(stations, dtype=np.float32))]
        meanwhile = np.asarray(targets.mask.any(axis=1, keepdims=True))
        for name in problem.further_variables:
            channels = [channel for channel in problem.inputs.channels if channel.variable == name]
            scalers.append(Scaler.smoothest(problem.inputs.take(channels).where(meanwhile), True))
            is_own = np.equal.outer(targets.stations, scalers[-1].stations)
            weights = np.where(is_own, 1, _ELSEWHERE).astype(np.float32)
            weights /= weights.max(axis=1, keepdims=True)  # which keeps them above zero in int8
            mixes.append(Mix(len(scalers) - 1, weights, name in problem.known_ahead))
        static = np.column_stack([_traits(own, anomalies), _standard_places(problem)])
        precision = np.linalg.inv(correlation)
        return cls(tuple(scalers), tuple(mixes), static.astype(np.float32), precision)

    @property
    def own(self) -> Scaler:
        return self.scalers[0]

    @property
    def channels(self) -> tuple[Channel, ...]:
        return tuple(channel for scaler in self.scalers for channel in scaler.channels)

    @property
    def features(self) -> Features:
        nothing = np.empty((len(self.precision), 0))
        return Features(Recipe(root=True), 0, self.own, self.own, self.precision, nothing)

    def usual(self, grid: Grid) -> Array:
        """Return the profile less the mean, in the anomalies' units, shape (steps, columns)."""
        own = self.own
        return gaps.ratio(own.usual - own.mean, own.anomaly_scale, 0)[week_slots(grid)]

    def physical(self, anomalies: Array, slots: Array) -> Array:
        """Turn anomalies (stations, ..., columns) into readings, shape (..., stations).

        `slots` has the slot of the week of each, shape (...).
        """
        own = self.own
        columns = np.moveaxis(anomalies, 0, -1).reshape(slots.size, -1)
        readings = own.unscaled(columns * own.anomaly_scale + own.usual[slots.ravel()])
        return readings.reshape(*slots.shape, -1)


def columns_of(scaler: Scaler) -> int:
    """Return how many columns each of its channels has, which is two for a direction."""
    return len(scaler.mean) // len(scaler.channels)


def _most_alike(correlation: Array) -> Array:
    weights = np.zeros(correlation.shape, np.float32)
    for station, likeness in enumerate(correlation):
        best = grouping.most_similar(likeness, _RELATED, exclude=[station], least=0)
        weights[station, best] = likeness[best] ** 2
    return weights


def _traits(own: Scaler, anomalies: Array) -> Array:
    stations = slice(len(own.channels))
    share_unusual = gaps.ratio(own.anomaly_scale, own.level_scale, 0)
    change = np.maximum(gaps.mean(np.abs(np.diff(anomalies, axis=0)), 1), 0.01)
    level = np.arcsinh(gaps.ratio(own.mean, own.level_scale, 0))
    return np.column_stack([share_unusual, np.log(change) + 1, level - 1])[stations]


def _standard_places(problem: Problem) -> Array:
    if problem.places is None:
        return np.empty((len(problem.targets.channels), 0))
    known = problem.places.dropna(axis=1, how="all")
    scaled = (known - known.mean()) / known.std(ddof=0).replace(0, np.nan)
    return scaled.reindex(problem.targets.stations).fillna(0).to_numpy(float)


def extended(panel: Panel, steps: int) -> Panel:
    """Return the panel with at least that many empty steps after its end."""
    grid = panel.grid
    last = int(grid.edges[-1]) + (steps + 1) * grid.step
    return panel.on(Grid.spanning(int(grid.edges[0]), last, grid.step, grid.zone, grid.holidays))
