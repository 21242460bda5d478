"""Synthetic windows of readings, from any generator."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.metrics import pairwise_distances_argmin

from vsray import names
from vsray.errors import UserError
from vsray.methods.generators import GENERATORS
from vsray.methods.imputers.simple import interpolated
from vsray.methods.profile import week_slots
from vsray.modelling.features import Scaler
from vsray.modelling.problem import Problem, Synthetic
from vsray.modelling.windows import WindowSpec
from vsray.network import Array
from vsray.network.panel import Panel

FEWEST_WINDOWS = 32
_MOST_WINDOWS, _MOST_NUMBERS = 4000, 4_000_000
_MOST_MISSING = 0.1


@dataclass(frozen=True)
class RealWindows:
    """A sample of a network's windows. Each panel is a place, with the same variables as the
    next."""

    panels: Sequence[Panel]
    place: Array
    last_row: Array
    length: int

    @classmethod
    def of(cls, panels: Sequence[Panel], length: int, seed: int) -> Self:
        found = []
        for number, panel in enumerate(panels):
            missing = np.cumsum(np.append(0, 1 - panel.mask.mean(axis=1)))
            share = (missing[length:] - missing[:-length]) / length
            rows = np.flatnonzero(share <= _MOST_MISSING) + length - 1
            found.append(np.column_stack([np.full(len(rows), number), rows]))
        most = min(_MOST_WINDOWS, _MOST_NUMBERS // (length * len(panels[0].channels)))
        place, last_row = np.random.default_rng(seed).permutation(np.vstack(found))[:most].T
        if len(place) < FEWEST_WINDOWS:
            raise UserError(
                f"Only {len(place)} windows of {length} steps are nearly complete, and a generator "
                f"needs {FEWEST_WINDOWS}. Use a shorter --window, or a longer period."
            )
        return cls(panels, place, last_row, length)

    def cut(self, arrays: Sequence[Array]) -> Array:
        """Shape (windows, steps, columns), from an array (steps, columns) for each place."""
        steps = self.last_row[:, None] + np.arange(1 - self.length, 1)
        return np.stack(arrays)[self.place[:, None], steps]

    def synthesised(
        self, generator: str, settings: dict[str, Any], count: int, seed: int
    ) -> Synthetic:
        """A generator learns departures from the profile, so that it need not know the clock.

        Each new window takes the place and the time of the real one that it is most like. So a
        calm night is not given the swings of a summer's day.
        """
        scalers = [Scaler.smoothest(panel, root=True) for panel in self.panels]
        real = self.cut(
            [
                interpolated(scaler.anomalies(panel))
                for scaler, panel in zip(scalers, self.panels, strict=True)
            ]
        )
        made = names.load("generator", generator, GENERATORS)(**settings).generate(
            real, count, seed
        )
        if made.shape != (count, *real.shape[1:]) or not np.isfinite(made).all():
            raise UserError(f"The generator {generator} did not return {count} whole windows.")
        nearest = pairwise_distances_argmin(
            *(each.reshape(len(each), -1).astype(np.float32) for each in (made, real))
        )
        place, last_row = self.place[nearest], self.last_row[nearest]
        slots = week_slots(self.panels[0].grid)[last_row[:, None] + np.arange(1 - self.length, 1)]
        values = np.empty((count, self.length, len(self.panels[0].channels)), np.float32)
        for number, scaler in enumerate(scalers):
            columns = (
                made[place == number] * scaler.anomaly_scale + scaler.usual[slots[place == number]]
            )
            own = scaler.unscaled(columns.reshape(-1, columns.shape[2]))
            values[place == number] = own.reshape(-1, *values.shape[1:])
        return Synthetic(values, place, last_row)


def for_problem(
    problem: Problem,
    frame: WindowSpec,
    generator: str,
    settings: dict[str, Any],
    count: int,
    seed: int,
) -> Synthetic:
    """From the steps at which the targets have readings, for windows of up to the frame's
    length."""
    targets = problem.targets
    if frame.anchor == "last":
        panels = [targets.take([channel]) for channel in targets.channels]
    else:
        known = np.asarray(targets.mask.any(axis=1, keepdims=True))
        panels = [Panel.joined([problem.inputs.where(known), targets])]
    real = RealWindows.of(panels, frame.window + problem.horizon, seed)
    return real.synthesised(generator, settings, count, seed)
