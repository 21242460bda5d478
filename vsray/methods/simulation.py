"""A simulated city of traffic loops, for benchmarks and tests. None of its readings is real.

A loop's flow is its own weekly pattern, times a factor that the whole city shares, times that of
the neighbourhoods around it, times noise of its own. No month depends on another having been made,
so they can be made in any order, and they join without a seam.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.signal import fftconvolve

from vsray.network import Array

SLOTS = 96
_LOOPS_PER_NEIGHBOURHOOD = 18
_NEAREST = 4
_TURNOVER = 0.03  # of the loops are removed each year, and about as many installed


def _random(seed: int, *keys: int) -> np.random.Generator:
    return np.random.default_rng([seed, *keys])


def _days(month: np.datetime64) -> Array:
    return np.arange(month, month + 1, dtype="datetime64[D]")


@dataclass(frozen=True)
class Month:
    """A month's readings, each of shape (steps, loops), on the local clock."""

    flow: Array
    occupancy: Array
    load: Array
    speed: Array
    reports: Array
    doubtful: Array


@dataclass(frozen=True)
class City:
    seed: int
    scale: Array
    """Each loop's flow at its peak, in vehicles/h."""
    peaks: Array
    """Weights of the morning, midday and evening peaks, shape (3, loops)."""
    loadings: Array
    """How strongly each neighbourhood moves each loop, shape (neighbourhoods, loops)."""
    motorway: Array
    installed: Array
    removed: Array
    """The first month with readings, and the first without."""

    @classmethod
    def at(cls, latitude: Array, longitude: Array, months: Array, seed: int) -> Self:
        """Make a city with a loop at each position. Every loop works in some of `months`."""
        random = _random(seed)
        loops = len(latitude)
        km = 111.2 * np.column_stack([latitude, longitude * np.cos(np.radians(latitude.mean()))])
        centres = km[random.choice(loops, max(2, loops // _LOOPS_PER_NEIGHBOURHOOD), replace=False)]
        distance = np.hypot(*(centres[:, None] - km).transpose(2, 0, 1))
        radius = np.sort(distance, axis=0)[min(_NEAREST, len(centres)) - 1] + 1e-3
        loadings = np.exp(-3 * distance / radius) * (distance <= radius)
        loadings /= np.linalg.norm(loadings, axis=0)
        motorway = random.random(loops) < 0.08
        turnover = _TURNOVER * len(months) / 12
        late = random.random(loops) < turnover / (1 + turnover)
        installed = months[random.integers(len(months), size=loops) * late]
        return cls(
            seed,
            random.lognormal(6.0, 0.8, loops).clip(30, 3500) * np.where(motorway, 2.5, 1),
            random.uniform(0.3, 1, (3, loops)),
            loadings.astype(np.float32),
            motorway,
            installed,
            installed + 1 + random.exponential(12 / _TURNOVER, loops).astype(int),
        )

    def working(self, month: np.datetime64) -> Array:
        return (self.installed <= month) & (month < self.removed)

    def month(self, month: np.datetime64) -> Month:
        random = _random(self.seed, 1, int(month.astype(int)) + 10_000)
        days = _days(month)
        shape = (len(days) * SLOTS, len(self.scale))
        citywide = 0.08 * self._red_noise(month, 2, 1, SLOTS)
        local = 0.16 * self._red_noise(month, 3, len(self.loadings), 12) @ self.loadings
        individual = 0.05 * self._red_noise(month, 4, shape[1], 4)
        expected = (
            self._pattern(days)
            * self.scale.astype(np.float32)
            * np.exp(citywide + local + individual)
        )
        flow = (4 * random.poisson(expected / 4)).clip(0, 15_000).astype(np.int16)
        busy = (flow / (1.6 * self.scale).astype(np.float32)).clip(0, 1)
        speed = (90 - 55 * busy**2 + 4 * random.standard_normal(shape, np.float32)) * self.motorway
        dead = _spells(random, shape, 0.02, 6 * SLOTS, least=SLOTS + 8)
        spikes = random.random(shape, np.float32) < 2e-5
        flow = np.where(dead, 0, np.where(spikes, 19_000, flow)).astype(np.int16)
        reports = self.working(month) & ~_spells(random, shape, 1.5, 6)  # short gaps
        reports &= ~_spells(random, shape, 0.15, 4 * SLOTS)  # outages of days
        reports &= ~_spells(random, (shape[0], 1), 0.3, 8)  # the whole network at once
        measures = ((35 * busy**1.5, 100), (100 * busy, 100), (speed, 130))
        occupancy, load, speed = (
            np.where(dead, 0, values).clip(0, most).astype(np.int16) for values, most in measures
        )
        return Month(flow, occupancy, load, speed, reports, _spells(random, shape, 0.3, 4))

    def _pattern(self, days: Array) -> Array:
        hour = np.tile(np.arange(SLOTS) / 4, len(days))[:, None]
        weekend = np.repeat(~np.is_busday(days), SLOTS)[:, None]
        centre = np.array([8.5, 14, 19]) + 1.5 * weekend
        width = np.array([1.3, 3.0, 2.2])
        bumps = np.exp(-0.5 * (((hour - centre + 12) % 24 - 12) / width) ** 2)
        bumps *= np.where(weekend, [0.2, 0.7, 0.7], 1)
        day_of_year = np.repeat((days - days.astype("datetime64[Y]")).astype(int), SLOTS)[:, None]
        holidays = 1 - 0.4 * np.exp(-0.5 * ((day_of_year - 226) / 14) ** 2)  # August
        return ((0.06 + bumps @ self.peaks) * holidays).astype(np.float32)

    def _red_noise(self, month: np.datetime64, key: int, count: int, memory: int) -> Array:
        """Draw series of unit variance that forget over `memory` steps, shape (steps, count)."""
        kernel = np.exp(-np.arange(5 * memory) / memory, dtype=np.float32)

        def shocks(of: np.datetime64, last: int | None = None) -> Array:
            # Drawn from the month's end backwards, so that its tail is cheap to draw again.
            random = _random(self.seed, key, int(of.astype(int)) + 10_000)
            return random.standard_normal((last or len(_days(of)) * SLOTS, count), np.float32)[::-1]

        noise = np.vstack([shocks(month - 1, len(kernel) - 1), shocks(month)])
        return fftconvolve(noise, kernel[:, None] / np.linalg.norm(kernel), "valid", axes=0)


def _spells(
    random: np.random.Generator, shape: tuple[int, int], rate: float, length: float, least: int = 1
) -> Array:
    """Mark spells that begin `rate` times a month at each loop, and last about `length` steps."""
    mask = np.zeros(shape, bool)
    for loop in random.integers(0, shape[1], random.poisson(rate * shape[1])):
        start = random.integers(shape[0])
        mask[start : start + least + int(random.exponential(length)), loop] = True
    return mask
