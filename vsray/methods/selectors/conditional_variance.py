"""The default selector."""

from dataclasses import dataclass, replace

import numpy as np

from vsray.methods.selectors import Constraints, SensorStatistics
from vsray.methods.selectors.constrained import variance_given
from vsray.methods.selectors.feasibility import Feasibility
from vsray.methods.selectors.search import Search
from vsray.network import Array

_SMALL_NETWORK = 100
_STARTS = 8
_WORTH_A_ROUND = 0.002  # of the loss; each round of swaps gains less than the one before


@dataclass(frozen=True)
class ConditionalVariance:
    """Adds the sensor that most reduces the others' conditional variance, then tries swaps.

    It minimises the weighted sum of conditional standard deviations, to which the mean absolute
    error of Gaussian anomalies is proportional.
    """

    swap_rounds: int = 3

    def choose(
        self, statistics: SensorStatistics, count: int, rules: Constraints, seed: int
    ) -> list[int]:
        return self.within(statistics, count, replace(rules, cost=None))

    def within(
        self, statistics: SensorStatistics, count: int | None, rules: Constraints
    ) -> list[int]:
        """Choose within any quotas.

        An early choice can trap a greedy search, so a small network's starts from several sensors.
        Under a budget it goes by gain for the money as well as by gain.
        """
        feasibility = Feasibility(rules, count)
        starts: list[int | None] = [None]
        if len(rules.allowed) <= _SMALL_NETWORK:
            starts += _best_starts(Search(statistics, rules, feasibility))
        prices = [rules.price] if rules.cost is None else [np.ones(len(rules.cost)), rules.price]
        plans = []
        for price in prices:
            # Many starts lead to the same sensors, whose swaps need to be tried only once.
            greedy: dict[frozenset[int], Search] = {}
            for first in starts:
                search = Search(statistics, rules, feasibility)
                if first is not None:
                    search.keep(first)
                search.fill(price)
                greedy.setdefault(frozenset(search.kept), search)
            plans += [self._swapped(search, price) for search in greedy.values()]
        return min(plans, key=Search.loss).kept

    def _swapped(self, search: Search, price: Array | float) -> Search:
        for _ in range(self.swap_rounds):
            movable = [sensor for sensor in search.kept if not search.rules.required[sensor]]
            before = search.loss()
            for sensor in movable:
                search.swap(sensor)
            search.fill(price)  # with any money that the swaps have freed
            if search.loss() >= (1 - _WORTH_A_ROUND) * before:
                break
        return search

    def meet(
        self,
        statistics: SensorStatistics,
        limits: Array,
        rules: Constraints,
        one_fails: bool = False,
    ) -> list[int]:
        """Return few sensors that bring every other's conditional variance within `limits`.

        Greedy order needs far more. This keeps the irreplaceable, adds for the worst served, and
        then prunes those that later additions made redundant, the dearest first.
        """
        search = Search(statistics, rules, Feasibility(rules, None))
        irreplaceable = _least_variance(statistics, rules, one_fails) > limits
        for sensor in np.flatnonzero(search.free() & irreplaceable.any(axis=0)).tolist():
            if search.admits(sensor):
                search.keep(sensor)
        limits = np.where(irreplaceable & ~rules.allowed, np.inf, limits)  # beyond help

        possible = search.free()
        while possible.any() and (excess := search.variance(one_fails) / limits).max() > 1:
            variable, worst = np.unravel_index(excess.argmax(), excess.shape)
            gain = search.conditioned[variable].help_for(int(worst), one_fails) / rules.price
            best = int(np.where(possible, gain, -1).argmax())
            if search.admits(best):
                search.keep(best)
                possible[best] = False
            else:
                possible &= ~search.feasibility.alike(best)
        search.fill(rules.price, only_minimums=True)

        for sensor in sorted(search.kept, key=lambda kept: -rules.price[kept]):
            rest = [other for other in search.kept if other != sensor]
            if rules.required[sensor] or not rest or not search.feasibility.holds(rest):
                continue
            if (search.variance_without(sensor) > limits).any():
                continue
            if not one_fails or (variance_given(statistics, rest, one_fails) <= limits).all():
                search.release(sensor)
        return search.kept


def _best_starts(search: Search) -> list[int]:
    """Return the sensors that gain most as a first choice, and leave the quotas possible."""
    free = np.flatnonzero(search.free() & search.feasibility.fitting(search.kept))
    if not len(free):
        return []
    ranked = free[np.argsort(-search.gains(free), kind="stable")].tolist()
    return [sensor for sensor in ranked[: 2 * _STARTS] if search.admits(sensor)][:_STARTS]


def _least_variance(statistics: SensorStatistics, rules: Constraints, one_fails: bool) -> Array:
    """Return each sensor's variance given all the allowed others, shape (variables, sensors)."""
    allowed = np.flatnonzero(rules.allowed)
    least = variance_given(statistics, allowed.tolist(), one_fails)
    for variance, variable in zip(least, statistics.variables, strict=True):
        precision = np.linalg.inv(variable.anomaly_covariance[np.ix_(allowed, allowed)])
        variance[allowed] = 1 / np.diag(precision)
    return least
