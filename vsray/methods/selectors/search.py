"""A set of kept sensors on its way to a plan: what adding, swapping or losing one would do."""

import numpy as np

from vsray.methods.selectors import Constraints, SensorStatistics
from vsray.methods.selectors.conditioning import Conditioned
from vsray.methods.selectors.feasibility import Feasibility
from vsray.network import Array

_SHORTLIST = 64


class Search:
    """A greedy search, which in a large network scores only the likely candidates again.

    That works since a sensor's gain seldom grows as others are kept (lazy greedy: Minoux, 1978).
    """

    def __init__(
        self, statistics: SensorStatistics, rules: Constraints, feasibility: Feasibility
    ) -> None:
        self.variables = statistics.variables
        self.rules = rules
        self.feasibility = feasibility
        required = np.flatnonzero(rules.required)
        self.conditioned = [Conditioned(v.anomaly_covariance, required) for v in self.variables]
        self._gain = np.full(len(rules.allowed), np.inf)

    @property
    def kept(self) -> list[int]:
        return self.conditioned[0].kept

    def keep(self, sensor: int) -> None:
        for matrix in self.conditioned:
            matrix.keep(sensor)

    def release(self, sensor: int) -> None:
        for matrix in self.conditioned:
            matrix.release(sensor)

    def free(self) -> Array:
        free = self.rules.allowed.copy()
        free[self.kept] = False
        return free

    def admits(self, sensor: int) -> bool:
        """Tell whether the quotas could still be met with this sensor kept too."""
        return not self.rules.quotas or self.feasibility.admits([*self.kept, sensor])

    def variance(self, one_fails: bool = False) -> Array:
        """Return the conditional variances, shape (variables, sensors)."""
        if one_fails:
            return np.array([matrix.worst_variance() for matrix in self.conditioned])
        return np.array([matrix.variance for matrix in self.conditioned])

    def variance_without(self, sensor: int) -> Array:
        return np.array([matrix.variance_without(sensor) for matrix in self.conditioned])

    def loss(self, without: int | None = None) -> float:
        """Return the weighted sum of the conditional standard deviations."""
        variance = self.variance() if without is None else self.variance_without(without)
        weight = np.array([variable.weight for variable in self.variables])
        return float((weight * np.sqrt(variance)).sum())

    def gains(self, candidates: Array, without: int | None = None) -> Array:
        gains = np.zeros(len(candidates))
        for matrix, variable in zip(self.conditioned, self.variables, strict=True):
            gains += matrix.gains(candidates, variable.weight, variable.availability, without)
        return gains

    def fill(self, price: Array | float, only_minimums: bool = False) -> None:
        """Add the best for its price, for as long as the rules leave room."""
        possible = self.rules.allowed.copy()
        while True:
            free = self.free() & possible & self.feasibility.fitting(self.kept)
            if only_minimums:
                free &= self.feasibility.wanted(self.kept)
            if not free.any():
                return
            best = self._best(free, price)
            if self.admits(best):
                self.keep(best)
            else:
                possible &= ~self.feasibility.alike(best)

    def _best(self, free: Array, price: Array | float) -> int:
        stale = free.copy()
        while stale[leader := int(np.where(free, self._gain / price, -np.inf).argmax())]:
            batch = _largest(self._gain / price, stale)
            self._gain[batch] = self.gains(batch)
            stale[batch] = False
        return leader

    def swap(self, sensor: int) -> None:
        """Exchange a kept sensor for a better one: one like it, or the best elsewhere."""
        free = self.free() & self.feasibility.replacing(self.kept, sensor)
        alike = np.zeros(len(free))
        for matrix in self.conditioned:
            alike += matrix.row(sensor) ** 2 / np.maximum(matrix.variance, 1e-300)
        rivals = np.union1d(_largest(alike, free), _largest(self._gain, free))
        candidates = np.append(sensor, rivals)
        gains = self.gains(candidates, without=sensor)
        if gains.max() > gains[0] * (1 + 1e-4):
            self.release(sensor)
            self.keep(int(candidates[gains.argmax()]))


def _largest(values: Array, among: Array) -> Array:
    """Return a shortlist of the places of the largest values, the largest first."""
    members = np.flatnonzero(among)
    if len(members) > _SHORTLIST:
        least = np.partition(values[members], -_SHORTLIST)[-_SHORTLIST]
        members = members[values[members] >= least]
    return members[np.argsort(-values[members], kind="stable")[:_SHORTLIST]]
