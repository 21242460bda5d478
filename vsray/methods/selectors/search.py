"""A set of kept sensors on its way to a plan: what adding, swapping or losing one would do."""

import numpy as np

from vsray.methods.selectors import Constraints, SensorStatistics
from vsray.methods.selectors.conditioning import Conditioned
from vsray.methods.selectors.feasibility import Feasibility
from vsray.network import Array

_SHORTLIST = 64


class Search:
    """In a large network it re-scores only the likely candidates, since a sensor's gain seldom
    grows as others are kept (lazy greedy: Minoux, 1978)."""

    def __init__(self, evidence: SensorStatistics, rules: Constraints, book: Feasibility) -> None:
        self.variables, self.rules, self.book = evidence.variables, rules, book
        self.layers = [
            Conditioned(each.anomaly_covariance, np.flatnonzero(rules.required))
            for each in self.variables
        ]
        self._gain = np.full(len(rules.allowed), np.inf)

    @property
    def kept(self) -> list[int]:
        return self.layers[0].kept

    def keep(self, sensor: int) -> None:
        for layer in self.layers:
            layer.keep(sensor)

    def release(self, sensor: int) -> None:
        for layer in self.layers:
            layer.release(sensor)

    def free(self) -> Array:
        free = self.rules.allowed.copy()
        free[self.kept] = False
        return free

    def variance(self, one_fails: bool = False) -> Array:
        """Shape (variables, sensors)."""
        return np.array(
            [each.worst_variance() if one_fails else each.variance for each in self.layers]
        )

    def variance_without(self, sensor: int) -> Array:
        return np.array([layer.variance_without(sensor) for layer in self.layers])

    def loss(self, without: int | None = None) -> float:
        """The weighted sum of the conditional standard deviations."""
        variance = self.variance() if without is None else self.variance_without(without)
        return float(
            sum(
                each.weight @ np.sqrt(own)
                for each, own in zip(self.variables, variance, strict=True)
            )
        )

    def gains(self, candidates: Array, without: int | None = None) -> Array:
        pairs = zip(self.layers, self.variables, strict=True)
        return np.sum(
            [
                layer.gains(candidates, own.weight, own.availability, without)
                for layer, own in pairs
            ],
            axis=0,
        )

    def fill(self, price: Array | float, only_minimums: bool = False) -> None:
        """Add the best for its price, for as long as the rules leave room."""
        open_to, book = self.rules.allowed.copy(), self.book
        while True:
            free = self.free() & open_to & book.fitting(self.kept)
            if not (free := free & book.wanted(self.kept) if only_minimums else free).any():
                return
            best = self._best(free, price)
            if not self.rules.quotas or book.admits([*self.kept, best]):
                self.keep(best)
            else:
                open_to &= ~book.alike(best)

    def _best(self, free: Array, price: Array | float) -> int:
        stale = free.copy()
        while stale[leader := int(np.where(free, self._gain / price, -np.inf).argmax())]:
            batch = _largest(self._gain / price, stale)
            self._gain[batch], stale[batch] = self.gains(batch), False
        return leader

    def swap(self, sensor: int) -> bool:
        """Exchange a kept sensor for a better one: one like it, or the best elsewhere."""
        free = self.free() & self.book.replacing(self.kept, sensor)
        alike = np.sum(
            [each.swept[sensor] ** 2 / np.maximum(each.variance, 1e-300) for each in self.layers],
            axis=0,
        )
        candidates = np.append(
            sensor, np.union1d(_largest(alike, free), _largest(self._gain, free))
        )
        gains = self.gains(candidates, without=sensor)
        if gains.max() <= gains[0] * (1 + 1e-4):
            return False
        self.release(sensor)
        self.keep(int(candidates[gains.argmax()]))
        return True


def _largest(values: Array, among: Array) -> Array:
    members = np.flatnonzero(among)
    return members[np.argsort(-values[members], kind="stable")[:_SHORTLIST]]
