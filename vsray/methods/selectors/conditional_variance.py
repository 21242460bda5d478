"""The default selector."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from vsray.methods.selectors import Constraints, SensorStatistics
from vsray.methods.selectors.constrained import variance_given
from vsray.methods.selectors.feasibility import Feasibility
from vsray.methods.selectors.search import Search
from vsray.network import Array

_SMALL, _STARTS = 100, 8


@dataclass(frozen=True)
class ConditionalVariance:
    """Adds the sensor that most reduces the others' conditional variance, then tries swaps.

    It minimises the weighted sum of conditional standard deviations, to which the mean absolute
    error of Gaussian anomalies is proportional.
    """

    swap_rounds: int = 3

    def choose(
        self, evidence: SensorStatistics, count: int, rules: Constraints, seed: int
    ) -> list[int]:
        return self._best_from(Search(evidence, rules, Feasibility(rules, count)), None, 1.0).kept

    def within(
        self, evidence: SensorStatistics, count: int | None, rules: Constraints
    ) -> list[int]:
        """Quotas can trap a greedy search, so a small network's starts from several sensors. Under
        a budget it goes by gain for the money as well as by gain."""
        book = Feasibility(rules, count)
        starts: list[int | None] = [None]
        if len(rules.allowed) <= _SMALL:
            search = Search(evidence, rules, book)
            free = np.flatnonzero(search.free() & book.fitting(search.kept))
            ranked = (
                free[np.argsort(-search.gains(free), kind="stable")].tolist() if len(free) else []
            )
            starts += [each for each in ranked[: 2 * _STARTS] if book.admits([*search.kept, each])][
                :_STARTS
            ]
        prices = [1.0] if rules.cost is None else [1.0, _price(rules)]
        plans = (
            self._best_from(Search(evidence, rules, book), *pair)
            for pair in product(starts, prices)
        )
        return min(plans, key=Search.loss).kept

    def _best_from(self, search: Search, first: int | None, price: Array | float) -> Search:
        if first is not None:
            search.keep(first)
        search.fill(price)
        for _ in range(self.swap_rounds):
            movable = [sensor for sensor in search.kept if not search.rules.required[sensor]]
            if not sum(search.swap(sensor) for sensor in movable):
                break
            search.fill(price)  # with any money that the swaps have freed
        return search

    def meet(
        self, evidence: SensorStatistics, limits: Array, rules: Constraints, one_fails: bool = False
    ) -> list[int]:
        """Few sensors that bring every other's conditional variance within `limits`.

        Greedy order needs far more. This keeps the irreplaceable, adds for the worst served, and
        then prunes those that later additions made redundant, the dearest first.
        """
        book, allowed = Feasibility(rules, None), np.flatnonzero(rules.allowed)
        search, least = (
            Search(evidence, rules, book),
            variance_given(evidence, allowed.tolist(), one_fails),
        )
        for own, layer in zip(least, evidence.variables, strict=True):
            own[allowed] = 1 / np.diag(
                np.linalg.inv(layer.anomaly_covariance[np.ix_(allowed, allowed)])
            )

        def admits(sensor: int) -> bool:
            return not rules.quotas or book.admits([*search.kept, sensor])

        for sensor in np.flatnonzero(search.free() & (least > limits).any(axis=0)).tolist():
            if admits(sensor):
                search.keep(sensor)
        limits = np.where(~rules.allowed & (least > limits), np.inf, limits)  # beyond help
        open_to = rules.allowed.copy()
        while (excess := search.variance(one_fails) / limits).max() > 1 and (
            free := search.free() & open_to
        ).any():
            layer_number, worst = np.unravel_index(excess.argmax(), excess.shape)
            helps = search.layers[layer_number].help_for(int(worst), one_fails) / _price(rules)
            if admits(best := int(np.where(free, helps, -1).argmax())):
                search.keep(best)
            else:
                open_to &= ~book.alike(best)
        search.fill(_price(rules), only_minimums=True)
        for sensor in sorted(
            search.kept, key=lambda each: -np.broadcast_to(_price(rules), len(open_to))[each]
        ):
            rest = [each for each in search.kept if each != sensor]
            if rules.required[sensor] or not rest or (rules.quotas and not book.holds(rest)):
                continue
            if (search.variance_without(sensor) <= limits).all() and (
                not one_fails or (variance_given(evidence, rest, one_fails) <= limits).all()
            ):
                search.release(sensor)
        return search.kept


def _price(rules: Constraints) -> Array | float:
    return 1.0 if rules.cost is None else np.maximum(rules.cost, 1e-6 * max(rules.cost.max(), 1e-9))
