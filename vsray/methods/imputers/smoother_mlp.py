"""The smoother, corrected by a small network that is trained on the record's own outages."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.ndimage import uniform_filter1d

from vsray.evaluation import outages
from vsray.methods.estimators import State
from vsray.methods.estimators.perceptron import forward
from vsray.methods.harmonics import harmonics
from vsray.methods.imputers import Filler, Guess, Table
from vsray.methods.imputers.smoother import FittedSmoother, Smoothed
from vsray.network import Array, gaps

_NEIGHBOURS = 6
_MOST_LAG = 168  # steps: no feature looks further
_CELLS_AT_ONCE = 200_000
_DRAWS = 10
_HIDDEN_SHARE = 0.12
_ENOUGH_EXAMPLES = 400_000
_MOST_STEPS = 2000
_BATCH = 512
_INPUT_NOISE = 0.5
_PARTS = 8
_REWEIGHTINGS = 5


class SmootherMLP:
    """The network learns the smoother's error, in multiples of the smoother's sigma.

    Every draw of outages hides the same record's readings, so the network could learn single
    events by heart. Noise on its inputs prevents that.
    """

    anomalies = True

    def fit(self, table: Table, seed: int) -> Filler:
        from vsray.methods import training

        smoother = FittedSmoother.of(table)
        features, errors = _training_set(table, smoother, seed)
        if not len(errors):
            return smoother
        scaling = {"centre": features.mean(axis=0), "scale": features.std(axis=0) + 1e-3}
        features = (features - scaling["centre"]) / scaling["scale"]
        noise = np.random.default_rng(seed).standard_normal(features.shape, np.float32)
        network = training.perceptron([features.shape[1], 128, 128, 1], seed)
        features += _INPUT_NOISE * noise
        steps = min(_MOST_STEPS, 3 * -(-len(features) // _BATCH))
        schedule = training.Schedule(training.one_cycle(3e-3, steps), _BATCH, decay=0.1)
        layers = training.fit_perceptron(network, features, errors[:, None], abs, schedule, seed)
        return CorrectedSmoother(smoother, _neighbours(smoother), layers | scaling)


class _Examples(NamedTuple):
    """The readings that one draw of outages hides, in the order of time."""

    features: Array
    errors: Array
    """The smoother's, in multiples of its `sigma`."""
    sigma: Array

    @classmethod
    def drawn(cls, table: Table, smoother: FittedSmoother, seed: int, number: int) -> Self:
        missing = np.isnan(table.values)
        is_target = np.isin(np.arange(missing.shape[1]), table.target)
        draw = outages.Draw(_HIDDEN_SHARE, table.day, [seed, 2, number])
        hidden = outages.like_real(missing, table.target, table.station, draw)
        masked = replace(table, values=np.where(hidden, np.nan, table.values))
        smoothed = smoother.smoothed(masked, slice(0, len(missing)))
        every = np.argwhere(hidden & is_target)
        cells = tuple(every[:: len(every) // _CELLS_AT_ONCE + 1].T)
        features = _GapFeatures(masked, smoothed, _neighbours(smoother)).of(*cells)
        sigma = smoothed.sigma[cells]
        return cls(features, (table.values - smoothed.mean)[cells] / sigma, sigma)


def _training_set(table: Table, smoother: FittedSmoother, seed: int) -> tuple[Array, Array]:
    """Return the features and the errors of several draws."""
    draws = []
    for number in range(_DRAWS):
        draws.append(_Examples.drawn(table, smoother, seed, number))
        if sum(len(draw.errors) for draw in draws) >= _ENOUGH_EXAMPLES:
            break
    features = np.vstack([draw.features for draw in draws])
    return features, np.concatenate([draw.errors for draw in draws])


def linear_gain(table: Table, smoother: FittedSmoother, seed: int) -> float:
    """Return the share of the smoother's error that a linear stand-in for the network removes.

    That tells, in a twentieth of the time, whether the network is worth training. It has the same
    features and one draw of outages. Alternate eighths of the record fit it and score it.
    """
    features, errors, sigma = _Examples.drawn(table, smoother, seed, 0)
    if not errors.any():
        return 0.0
    features = (features - features.mean(axis=0)) / (features.std(axis=0) + 1e-3)
    features = np.column_stack([features, np.ones(len(errors))])
    is_odd = np.arange(len(errors)) * _PARTS // len(errors) % 2 == 1
    left = errors.copy()
    for fitted in (is_odd, ~is_odd):
        left[~fitted] -= features[~fitted] @ _least_absolute(features[fitted], errors[fitted])
    return float(1 - (np.abs(left) @ sigma) / (np.abs(errors) @ sigma))


def _least_absolute(features: Array, targets: Array) -> Array:
    """Fit a median regression by iteratively reweighted least squares.

    Its penalty does what the noise on the network's inputs does.
    """
    coefficients = np.zeros(features.shape[1])
    for _ in range(_REWEIGHTINGS):
        weight = 1 / np.maximum(np.abs(targets - features @ coefficients), 0.1)
        weighted = features.T * weight
        penalty = (_INPUT_NOISE**2 * weight.sum() + 1) * np.eye(len(coefficients))
        coefficients = np.linalg.solve(weighted @ features + penalty, weighted @ targets)
    return coefficients


def _neighbours(smoother: FittedSmoother) -> Array:
    """Return for each column those with which it has the strongest lasting partial correlation."""
    count = len(smoother.seasons[0].whitening)
    lasting = [model.whitening.reshape(count, -1, count).sum(axis=1) for model in smoother.seasons]
    precision = np.sum([whitening.T @ whitening for whitening in lasting], axis=0)
    strength = -precision / np.sqrt(np.diag(precision) + 1e-12)
    np.fill_diagonal(strength, -np.inf)
    return np.argsort(-strength, axis=1, kind="stable")[:, np.arange(_NEIGHBOURS) % count]


@dataclass(frozen=True)
class CorrectedSmoother:
    smoother: FittedSmoother
    neighbours: Array
    state: State

    def refitted(self, table: Table) -> Filler:
        """Refit the smoother alone. A few more readings teach the network nothing new."""
        return replace(self, smoother=FittedSmoother.of(table))

    def __call__(self, table: Table, rows: slice) -> Guess:
        start = max(rows.start - 2 * _MOST_LAG, 0)
        span = slice(start, min(rows.stop + 2 * _MOST_LAG, len(table.values)))
        smoothed = self.smoother.smoothed(table, span)
        series = {name: getattr(table, name)[span] for name in ("values", "usual", "time_of_day")}
        around = _GapFeatures(replace(table, **series), smoothed, self.neighbours)
        value = smoothed.mean.copy()
        step, target = np.nonzero(np.isnan(table.values[rows, table.target]))
        for first in range(0, len(step), _CELLS_AT_ONCE):
            batch = slice(first, first + _CELLS_AT_ONCE)
            cells = (step[batch] + rows.start - start, table.target[target[batch]])
            features = (around.of(*cells) - self.state["centre"]) / self.state["scale"]
            value[cells] += forward(self.state, features)[:, 0] * smoothed.sigma[cells]
        sigma = smoothed.sigma * np.sqrt(around.moving_mean(smoothed.surprise, 13))[:, None]
        asked = slice(rows.start - start, rows.stop - start)
        return Guess(value[asked, table.target], sigma[asked, table.target])


class _GapFeatures:
    """What surrounds a gap: its edges, the network, and the target's neighbours."""

    def __init__(self, table: Table, smoothed: Smoothed, neighbours: Array) -> None:
        self.table = table
        self.smoothed = smoothed
        self.neighbours = neighbours
        self.missing = np.isnan(table.values)
        self.runs = outages.Runs.of(self.missing)
        alike = table.kind[:, None] == table.kind
        self.network_mean = smoothed.mean @ (alike / alike.sum(axis=0))
        self.missing_share = self.missing @ (alike / alike.sum(axis=0))

    def moving_mean(self, values: Array, window: int) -> Array:
        """Average over a window that is centred, unless it must end at the present."""
        origin = window // 2 if self.table.causal else 0
        return uniform_filter1d(values.astype(float), window, 0, mode="nearest", origin=origin)

    def _shifted_network(self, window: int) -> Array:
        """Return the network's mean, moved by each column's offset from it in a window."""
        total = self.moving_mean(gaps.filled(self.table.values - self.network_mean), window)
        return self.network_mean + total / (self.moving_mean(~self.missing, window) + 0.05)

    def of(self, row: Array, column: Array) -> Array:
        """Return the cells' features, shape (cells, features). Differences are in sigmas."""
        mean = self.smoothed.mean
        network = self.network_mean
        sigma = self.smoothed.sigma[row, column]
        ahead = not self.table.causal
        before = np.maximum(self.runs.before[row, column], row - _MOST_LAG)
        after = np.minimum(self.runs.after[row, column], row + _MOST_LAG) if ahead else before
        edges = (before, after)
        progress = (row - before) / np.maximum(after - before, 1) * ahead

        def at(rows: Array, columns: Array = column, values: Array = mean) -> Array:
            return values[np.clip(rows, 0, len(mean) - 1 if ahead else row), columns]

        def bridged(values: Array, columns: Array) -> Array:
            """Move another series so that it meets the target at both edges of the gap."""
            first, last = (at(edge) - at(edge, columns, values) for edge in edges)
            return at(row, columns, values) + first + (last - first) * progress

        neighbours = self.neighbours[column].T
        day = min(self.table.day, _MOST_LAG)
        bridges = [bridged(mean, other) for other in neighbours]
        other_guesses = [
            *(at(rows) for rows in (*edges, row - 1, row + 1, row - day, row + day)),
            at(before) + (at(after) - at(before)) * progress,
            *(at(row, other) for other in neighbours),
            *bridges,
            np.median(bridges, axis=0),
            bridged(network, column),
            at(row, values=network),
            *(at(row, values=self._shifted_network(window)) for window in (25, _MOST_LAG + 1)),
        ]
        slopes = [
            *(at(before - lag) - at(before) for lag in (1, 2)),
            *(at(after + lag * ahead) - at(after) for lag in (1, 2)),
            *(at(edge, values=network) - at(edge) for edge in edges),
            *(at(edge, other) - at(edge) for edge in edges for other in neighbours[:3]),
            *(at(row + lag, values=network) - network[row, column] for lag in (-3, -1, 1, 3)),
        ]
        context = [
            at(row),
            progress,
            *(at(rows, values=self.table.usual) for rows in (row, *edges)),
            *np.log([sigma, row - before + 0.5, abs(after - row) + 0.5]),
            *(at(row + lag, values=self.missing_share) for lag in (-1, 0, 1)),
            *(np.log(self.moving_mean(self.smoothed.surprise, window))[row] for window in (5, 25)),
            *(np.arcsinh(self.smoothed.sigma[row, other] / sigma) for other in neighbours),
            *harmonics(self.table.time_of_day[row], 1).T,
        ]
        differences = np.vstack([np.array(other_guesses) - at(row), slopes], dtype=np.float32)
        return np.vstack([context, np.arcsinh(differences / sigma)], dtype=np.float32).T.copy()
