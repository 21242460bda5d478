"""The smoother, corrected by a small network that has practised on the record's own outages."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from scipy.ndimage import uniform_filter1d

from vsray.evaluation import outages
from vsray.methods.estimators import State
from vsray.methods.estimators.perceptron import forward
from vsray.methods.imputers import Filler, Guess, Table
from vsray.methods.imputers.smoother import FittedSmoother, Smoothed
from vsray.network import Array, gaps

_NEIGHBOURS = 6
_REACH = 168  # steps: no feature looks further
_CELLS_AT_ONCE = 200_000


@dataclass(frozen=True)
class SmootherMLP:
    """The network learns the smoother's error, in multiples of the smoother's own deviation.

    Every round of practice hides the same record's readings, so the network could learn single
    events by heart. Noise on its inputs prevents that.
    """

    rounds: int = 10
    examples: int = 400_000
    steps: int = 2000
    noise: float = 0.5
    anomalies: ClassVar[bool] = True

    def fit(self, table: Table, seed: int) -> Filler:
        from vsray.methods import training

        smoother, random = FittedSmoother.of(table), np.random.default_rng(seed)
        partners = _partners(smoother)
        features, errors = self._practice(table, smoother, partners, seed)
        if not len(errors):
            return smoother.fill
        centre, scale = features.mean(axis=0), features.std(axis=0) + 1e-3
        features = (features - centre) / scale
        features += self.noise * random.standard_normal(features.shape, np.float32)
        network = training.perceptron([features.shape[1], 128, 128, 1], seed)
        steps = min(self.steps, 3 * -(-len(features) // 512))
        schedule = training.Schedule(training.one_cycle(3e-3, steps), batch=512, decay=0.1)
        layers = training.fit_perceptron(network, features, errors[:, None], abs, schedule, seed)
        state = layers | {"centre": centre, "scale": scale}
        return Corrected(smoother, partners, state)

    def _practice(
        self, table: Table, smoother: FittedSmoother, partners: Array, seed: int
    ) -> tuple[Array, Array]:
        """Features of hidden readings, and the smoother's errors at them."""
        features, errors, missing = [], [], np.isnan(table.values)
        is_target = np.isin(np.arange(missing.shape[1]), table.target)
        for number in range(self.rounds):
            hidden = outages.like_real(
                missing, table.target, table.station, 0.12, table.day, [seed, 2, number]
            )
            masked = replace(table, values=np.where(hidden, np.nan, table.values))
            known = smoother.smoothed(masked, slice(0, len(missing)))
            every = np.argwhere(hidden & is_target)
            cells = tuple(every[:: len(every) // _CELLS_AT_ONCE + 1].T)
            features.append(_Around(masked, known, partners).features(*cells))
            errors.append((table.values - known.mean)[cells] / known.deviation[cells])
            if sum(map(len, errors)) >= self.examples:
                break
        return np.vstack(features), np.concatenate(errors)


def _partners(smoother: FittedSmoother) -> Array:
    """For each column, those with which it has the strongest lasting partial correlation."""
    count = len(smoother.seasons[0].whitening)
    lasting = [model.whitening.reshape(count, -1, count).sum(axis=1) for model in smoother.seasons]
    precision = np.sum([each.T @ each for each in lasting], axis=0)
    strength = -precision / np.sqrt(np.diag(precision) + 1e-12)
    np.fill_diagonal(strength, -np.inf)
    return np.argsort(-strength, axis=1, kind="stable")[:, np.arange(_NEIGHBOURS) % count]


@dataclass(frozen=True)
class Corrected:
    smoother: FittedSmoother
    partners: Array
    state: State

    def refitted(self, table: Table) -> Filler:
        """A few more readings sharpen the smoother, but teach the network nothing new."""
        return replace(self, smoother=FittedSmoother.of(table))

    def __call__(self, table: Table, rows: slice) -> Guess:
        span = slice(
            max(rows.start - 2 * _REACH, 0), min(rows.stop + 2 * _REACH, len(table.values))
        )
        known, asked = (
            self.smoother.smoothed(table, span),
            slice(rows.start - span.start, rows.stop - span.start),
        )
        own = {name: getattr(table, name)[span] for name in ("values", "usual", "time_of_day")}
        around, value = _Around(replace(table, **own), known, self.partners), known.mean.copy()
        step, target = np.nonzero(np.isnan(table.values[rows, table.target]))
        for first in range(0, len(step), _CELLS_AT_ONCE):
            some = slice(first, first + _CELLS_AT_ONCE)
            cells = step[some] + asked.start, table.target[target[some]]
            features = (around.features(*cells) - self.state["centre"]) / self.state["scale"]
            value[cells] += forward(self.state, features)[:, 0] * known.deviation[cells]
        doubt = known.deviation * np.sqrt(around.mean_over(known.surprise, 13))[:, None]
        return Guess(value[asked, table.target], doubt[asked, table.target])


class _Around:
    """What surrounds a gap: its edges, the network, and the target's partners."""

    def __init__(self, table: Table, known: Smoothed, partners: Array) -> None:
        self.table, self.known, self.partners = table, known, partners
        self.missing = np.isnan(table.values)
        self.runs = outages.Runs.of(self.missing)
        alike = table.kind[:, None] == table.kind
        self.network = known.mean @ (alike / alike.sum(axis=0))
        self.silent = self.missing @ (alike / alike.sum(axis=0))

    def mean_over(self, values: Array, window: int) -> Array:
        """Centred, unless it must end at the present."""
        origin = window // 2 * self.table.causal
        return uniform_filter1d(values.astype(float), window, 0, mode="nearest", origin=origin)

    def features(self, row: Array, column: Array) -> Array:
        """Shape (cells, features). Differences are in multiples of the smoother's deviation."""
        table, mean, ahead = self.table, self.known.mean, not self.table.causal
        guess, deviation = mean[row, column], self.known.deviation[row, column]
        before = np.maximum(self.runs.before[row, column], row - _REACH)
        after = np.minimum(self.runs.after[row, column], row + _REACH) if ahead else before
        progress = (row - before) / np.maximum(after - before, 1) * ahead

        def at(rows: Array, columns: Array = column, values: Array = mean) -> Array:
            return values[np.clip(rows, 0, len(mean) - 1 if ahead else row), columns]

        def bridged(values: Array, columns: Array) -> Array:
            """Another series, moved so that it meets the target at both edges of the gap."""
            first, last = (at(edge) - at(edge, columns, values) for edge in (before, after))
            return at(row, columns, values) + first + (last - first) * progress

        partners, day = self.partners[column].T, min(table.day, _REACH)
        bridges = [bridged(mean, partner) for partner in partners]
        apart = gaps.filled(table.values - self.network)
        rivals = [
            *(at(rows) for rows in (before, after, row - 1, row + 1, row - day, row + day)),
            at(before) + (at(after) - at(before)) * progress,
            *(at(row, partner) for partner in partners),
            *bridges,
            np.median(bridges, axis=0),
            bridged(self.network, column),
            at(row, values=self.network),
            *(
                (
                    self.network
                    + self.mean_over(apart, n) / (self.mean_over(~self.missing, n) + 0.05)
                )[row, column]
                for n in (25, _REACH + 1)
            ),
        ]
        slopes = [
            *(at(before - lag) - at(before) for lag in (1, 2)),
            *(at(after + lag * ahead) - at(after) for lag in (1, 2)),
            *(at(edge, values=self.network) - at(edge) for edge in (before, after)),
            *(at(edge, partner) - at(edge) for edge in (before, after) for partner in partners[:3]),
            *(
                at(row + lag, values=self.network) - self.network[row, column]
                for lag in (-3, -1, 1, 3)
            ),
        ]
        angle = 2 * np.pi * table.time_of_day[row]
        context = [
            guess,
            progress,
            *(at(rows, values=table.usual) for rows in (row, before, after)),
            *np.log([deviation, row - before + 0.5, abs(after - row) + 0.5]),
            *(at(row + lag, values=self.silent) for lag in (-1, 0, 1)),
            *(np.log(self.mean_over(self.known.surprise, n))[row] for n in (5, 25)),
            *(np.arcsinh(self.known.deviation[row, partner] / deviation) for partner in partners),
            np.sin(angle),
            np.cos(angle),
        ]
        differences = np.array([*(each - guess for each in rivals), *slopes], np.float32)
        return np.vstack([context, np.arcsinh(differences / deviation)], dtype=np.float32).T.copy()
