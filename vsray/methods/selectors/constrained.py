"""Any selector, held to every constraint."""

from bisect import bisect_left

import numpy as np

from vsray.errors import UserError
from vsray.methods.selectors import Constraints, Selector, SensorStatistics
from vsray.methods.selectors.feasibility import Feasibility
from vsray.network import Array


def choose(
    selector: Selector, evidence: SensorStatistics, count: int | None, rules: Constraints, seed: int
) -> list[int]:
    """`count` sensors or, without a count, as many as the rules leave room for. The rules must be
    possible.

    A selector with a `within` method meets the quotas its own way. Of any other, each choice is
    taken in turn unless it would make them impossible.
    """
    if count is not None and not rules.quotas:
        return _asked(selector, evidence, count, rules, seed)
    if hasattr(selector, "within"):
        return list(selector.within(evidence, count, rules))
    book, kept, free = (
        Feasibility(rules, count),
        rules.required.copy(),
        rules.allowed & ~rules.required,
    )
    while (free := free & book.fitting(np.flatnonzero(kept))).any():
        size = min(count or len(kept), kept.sum() + free.sum())
        for sensor in _asked(selector, evidence, size, Constraints(kept.copy(), kept | free), seed):
            if free[sensor]:
                kept[sensor] = book.admits([*np.flatnonzero(kept), sensor])
                free &= np.arange(len(kept)) != sensor if kept[sensor] else ~book.alike(sensor)
                free &= book.fitting(np.flatnonzero(kept))
    return np.flatnonzero(kept).tolist()


def _asked(
    selector: Selector, evidence: SensorStatistics, count: int, rules: Constraints, seed: int
) -> list[int]:
    kept = [int(number) for number in selector.choose(evidence, int(count), rules, seed)]
    allowed, required = (set(np.flatnonzero(mask)) for mask in (rules.allowed, rules.required))
    if len(set(kept)) != count or len(kept) != count or not required <= set(kept) <= allowed:
        raise UserError(
            f"The selector {type(selector).__name__} must return {count} different sensors, with "
            "all that are required and none that is not allowed."
        )
    return kept


def variance_given(evidence: SensorStatistics, kept: list[int], one_fails: bool = False) -> Array:
    """Each sensor's anomaly variance given the kept ones, shape (variables, sensors). With
    `one_fails`, given all but the one that it can least do without."""
    variances = []
    for covariance in (each.anomaly_covariance for each in evidence.variables):
        precision = np.linalg.inv(covariance[np.ix_(kept, kept)])
        weights = precision @ covariance[kept]
        variance = np.maximum(np.diag(covariance) - (weights * covariance[kept]).sum(axis=0), 0)
        variance += one_fails * (weights**2 / np.diag(precision)[:, None]).max(axis=0, initial=0)
        variance[kept] = 0
        variances.append(variance)
    return np.array(variances)


def fewest_within(
    selector: Selector,
    evidence: SensorStatistics,
    limits: Array,
    rules: Constraints,
    one_fails: bool,
    seed: int,
) -> list[int]:
    """Few sensors that bring the others' conditional variances within `limits`, where any can.

    A selector with a `meet` method finds them its own way. Any other is asked for more and more.
    """
    if hasattr(selector, "meet"):
        return list(selector.meet(evidence, limits, rules, one_fails))
    reachable = (
        variance_given(evidence, np.flatnonzero(rules.allowed).tolist(), one_fails) <= limits
    )
    counts = list(range(max(rules.required.sum(), 1), rules.allowed.sum() + 1))
    counts = (
        [count for count in counts if Feasibility(rules, count).admits([])]
        if rules.quotas
        else counts
    )

    def enough(count: int) -> bool:
        kept = choose(selector, evidence, count, rules, seed)
        return bool((variance_given(evidence, kept, one_fails) <= limits)[reachable].all())

    fewest = min(bisect_left(counts, True, key=enough), len(counts) - 1)
    return choose(selector, evidence, counts[fewest], rules, seed) if counts else []
