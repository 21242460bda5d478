"""Synthetic windows of readings, from any generator."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.metrics import pairwise_distances_argmin

from vsray.errors import UserError
from vsray.methods import generators
from vsray.methods.imputers.simple import interpolated
from vsray.methods.profile import week_slots
from vsray.modelling.features import Scaler
from vsray.modelling.problem import Problem, Synthetic
from vsray.network import Array
from vsray.network.panel import Panel

FEWEST_WINDOWS = 32
_MOST_WINDOWS = 4000
_MOST_NUMBERS = 4_000_000
_MOST_MISSING = 0.1


@dataclass(frozen=True)
class RealWindows:
    """A sample of a network's windows. Each panel is a place, and all have the same variables."""

    panels: Sequence[Panel]
    place: Array
    last_row: Array
    length: int

    @classmethod
    def of(cls, panels: Sequence[Panel], length: int, seed: int) -> Self:
        complete = []
        for number, panel in enumerate(panels):
            missing = np.cumsum(np.append(0, 1 - panel.mask.mean(axis=1)))
            share = (missing[length:] - missing[:-length]) / length
            rows = np.flatnonzero(share <= _MOST_MISSING) + length - 1
            complete.append(np.column_stack([np.full(len(rows), number), rows]))
        most = min(_MOST_WINDOWS, _MOST_NUMBERS // (length * len(panels[0].channels)))
        place, last_row = np.random.default_rng(seed).permutation(np.vstack(complete))[:most].T
        if len(place) < FEWEST_WINDOWS:
            raise UserError(
                f"Only {len(place)} windows of {length} steps are nearly complete, and a generator "
                f"needs {FEWEST_WINDOWS}. Use a shorter --window, or a longer period."
            )
        return cls(panels, place, last_row, length)

    def cut(self, arrays: Sequence[Array]) -> Array:
        """Cut the windows from an array for each place, as (windows, steps, columns)."""
        steps = self.last_row[:, None] + np.arange(1 - self.length, 1)
        return np.stack(arrays)[self.place[:, None], steps]

    def synthesised(
        self, generator: str, settings: dict[str, Any], count: int, seed: int
    ) -> Synthetic:
        """Train a generator on these windows, and return `count` new ones.

        It learns departures from the profile, so that it need not know the clock. Each new window
        takes the place and the time of the real one that it is most like, so that a calm night is
        not given the swings of a summer's day.
        """
        scalers = [Scaler.smoothest(panel, root=True) for panel in self.panels]
        anomalies = map(Scaler.anomalies, scalers, self.panels)
        real = self.cut(list(map(interpolated, anomalies)))
        generated = generators.load(generator, settings).generate(real, count, seed)
        if generated.shape != (count, *real.shape[1:]) or not np.isfinite(generated).all():
            raise UserError(f"The generator {generator} did not return {count} whole windows.")
        nearest = pairwise_distances_argmin(_flattened(generated), _flattened(real))
        place = self.place[nearest]
        last_row = self.last_row[nearest]
        slots = week_slots(self.panels[0].grid)[last_row[:, None] + np.arange(1 - self.length, 1)]
        values = np.empty((count, self.length, len(self.panels[0].channels)), np.float32)
        for number, scaler in enumerate(scalers):
            here = place == number
            columns = generated[here] * scaler.anomaly_scale + scaler.usual[slots[here]]
            readings = scaler.unscaled(columns.reshape(-1, columns.shape[2]))
            values[here] = readings.reshape(-1, *values.shape[1:])
        return Synthetic(values, place, last_row)


def _flattened(windows: Array) -> Array:
    return windows.reshape(len(windows), -1).astype(np.float32)


def for_problem(
    problem: Problem, window: int, generator: str, settings: dict[str, Any], count: int, seed: int
) -> Synthetic:
    """Generate windows of that length, from the steps at which the targets have readings."""
    targets = problem.targets
    if problem.leads:  # a forecaster's window is of one station
        sources = filter(None, (targets, problem.virtual))
        panels = [source.take([channel]) for source in sources for channel in targets.channels]
    else:
        known = np.asarray(targets.mask.any(axis=1, keepdims=True))
        panels = [Panel.joined([problem.inputs.where(known), targets])]
    real = RealWindows.of(panels, window + max(problem.leads, default=0), seed)
    windows = real.synthesised(generator, settings, count, seed)
    return windows._replace(place=windows.place % len(targets.channels))
