"""The forecasts that need no model: the last reading, or that of a day or a week before."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from vsray.methods.profile import week_slots
from vsray.modelling.forecasts.base import FittedForecasts
from vsray.modelling.forecasts.pool import Pool, extended
from vsray.modelling.problem import Problem
from vsray.modelling.protocols import SingleModel
from vsray.network import Array
from vsray.network.panel import Panel

CARRIED = 24
"""For how many steps a reading stands in for those that are missing after it."""


@dataclass(frozen=True)
class Naive(SingleModel):
    """It repeats the latest reading that lies a whole number of periods before each lead.

    If that is missing, an earlier one's anomaly is carried forward, and at last the profile serves.
    """

    tag: ClassVar[str] = "Naive"

    name: str
    period: int
    """In microseconds. Without one it is the step, which makes the model persistence."""

    def suits(self, problem: Problem) -> bool:
        step = problem.targets.grid.step
        return bool(problem.leads) and (not self.period or self.period > step)

    def fit(self, problem: Problem, seed: int) -> "FittedNaive":
        period = problem.targets.grid.steps_in(self.period)
        lags = tuple(-(-lead // period) * period for lead in problem.leads)
        return FittedNaive(self, Pool.of(problem, related=False), problem.leads, lags)


@dataclass(frozen=True)
class FittedNaive(FittedForecasts):
    tag: ClassVar[str] = "FittedNaive"
    own_code: ClassVar[list[str]] = []

    model: Naive
    pool: Pool
    lead_steps: tuple[int, ...]
    lags: tuple[int, ...]
    """By lead, how many steps before its own the reading lies that it repeats."""

    @property
    def leads(self) -> tuple[int, ...]:
        return self.lead_steps

    @property
    def window(self) -> int:
        return CARRIED

    def memory(self, step: int) -> int:
        return max(self.lags) + CARRIED - 1

    def issued_at(self, inputs: Panel, issues: Array) -> tuple[Array, Array]:
        own = self.pool.own
        readings = inputs.take(own.channels)
        anomalies = own.anomalies(readings)
        rows = np.arange(len(anomalies))[:, None]
        last = np.maximum.accumulate(np.where(np.isnan(anomalies), -CARRIED, rows))
        carried = np.where(rows - last < CARRIED, np.take_along_axis(anomalies, last.clip(0), 0), 0)
        filled = own.decode(carried, readings.grid, levels=False).values
        series = np.where(readings.mask, readings.values, filled)

        sources = issues[:, None] + np.subtract(self.leads, self.lags)
        coming = week_slots(extended(readings, self.horizon).grid)
        usual = own.unscaled(own.usual.copy())[coming[(issues[:, None] + self.leads).clip(0)]]
        value = np.where(sources[..., None] < 0, usual, series[sources.clip(0)]).transpose(0, 2, 1)
        return value, np.zeros_like(value)
