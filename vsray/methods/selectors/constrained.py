"""Any selector, held to every constraint."""

from bisect import bisect_left

import numpy as np

from vsray import names
from vsray.errors import UserError
from vsray.methods.selectors import SELECTORS, Constraints, Selector, SensorStatistics
from vsray.methods.selectors.feasibility import Feasibility
from vsray.network import Array


def choose(
    name: str, statistics: SensorStatistics, count: int | None, rules: Constraints, seed: int
) -> list[int]:
    """Have the named selector keep `count` sensors, or as many as the rules leave room for.

    The rules must be possible. A selector with a `within` method meets the quotas its own way. Of
    any other, each choice is taken in turn unless it would make them impossible.
    """
    selector = names.load("selector", name, SELECTORS)()
    if count is not None and not rules.quotas:
        return _checked(selector, statistics, count, rules, seed)
    if hasattr(selector, "within"):
        return list(selector.within(statistics, count, rules))
    feasibility = Feasibility(rules, count)
    kept = rules.required.copy()
    free = rules.allowed & ~kept & feasibility.fitting(np.flatnonzero(kept))
    while free.any():
        size = min(count or len(kept), kept.sum() + free.sum())
        remaining = Constraints(kept.copy(), kept | free)
        for sensor in _checked(selector, statistics, size, remaining, seed):
            if not free[sensor]:
                continue
            if feasibility.admits([*np.flatnonzero(kept), sensor]):
                kept[sensor] = True
                free &= ~kept & feasibility.fitting(np.flatnonzero(kept))
            else:
                free &= ~feasibility.alike(sensor)
    return np.flatnonzero(kept).tolist()


def _checked(
    selector: Selector, statistics: SensorStatistics, count: int, rules: Constraints, seed: int
) -> list[int]:
    kept = [int(number) for number in selector.choose(statistics, int(count), rules, seed)]
    allowed, required = (set(np.flatnonzero(mask)) for mask in (rules.allowed, rules.required))
    if len(set(kept)) != count or len(kept) != count or not required <= set(kept) <= allowed:
        raise UserError(
            f"The selector {type(selector).__name__} must return {count} different sensors, with "
            "all that are required and none that is not allowed."
        )
    return kept


def variance_given(statistics: SensorStatistics, kept: list[int], one_fails: bool = False) -> Array:
    """Return each sensor's anomaly variance given the kept ones, shape (variables, sensors).

    With `one_fails`, it is given all of them but the one that it can least do without.
    """
    variances = []
    for variable in statistics.variables:
        covariance = variable.anomaly_covariance
        precision = np.linalg.inv(covariance[np.ix_(kept, kept)])
        weights = precision @ covariance[kept]
        variance = np.maximum(np.diag(covariance) - (weights * covariance[kept]).sum(axis=0), 0)
        if one_fails:
            variance += (weights**2 / np.diag(precision)[:, None]).max(axis=0, initial=0)
        variance[kept] = 0
        variances.append(variance)
    return np.array(variances)


def fewest_within(
    name: str,
    statistics: SensorStatistics,
    limits: Array,
    rules: Constraints,
    one_fails: bool,
    seed: int,
) -> list[int]:
    """Return few sensors that bring the others' variances within `limits`, where any can.

    A selector with a `meet` method finds them its own way. Any other is asked for more and more.
    """
    selector = names.load("selector", name, SELECTORS)()
    if hasattr(selector, "meet"):
        return list(selector.meet(statistics, limits, rules, one_fails))
    allowed = np.flatnonzero(rules.allowed).tolist()
    reachable = variance_given(statistics, allowed, one_fails) <= limits
    counts = list(range(max(rules.required.sum(), 1), len(allowed) + 1))
    if rules.quotas:
        counts = [count for count in counts if Feasibility(rules, count).admits([])]

    def enough(count: int) -> bool:
        kept = choose(name, statistics, count, rules, seed)
        return bool((variance_given(statistics, kept, one_fails) <= limits)[reachable].all())

    fewest = min(bisect_left(counts, True, key=enough), len(counts) - 1)
    return choose(name, statistics, counts[fewest], rules, seed) if counts else []
