"""From a bound on each sensor's error to a set of sensors, for any selector."""

from bisect import bisect_left

import numpy as np

from vsray.methods.selectors import Constraints, Evidence, Selector
from vsray.network import Array


def variance_given(evidence: Evidence, kept: list[int]) -> Array:
    """Each sensor's anomaly variance given the kept ones."""
    covariance = evidence.anomaly_covariance
    weights = np.linalg.solve(covariance[np.ix_(kept, kept)], covariance[kept])
    variance = np.maximum(np.diag(covariance) - (weights * covariance[kept]).sum(axis=0), 0)
    variance[kept] = 0
    return variance


def fewest_within(
    selector: Selector, evidence: Evidence, limits: Array, rules: Constraints, seed: int
) -> list[int]:
    """Few sensors that bring the others' conditional variances within `limits`, where any can.

    A selector with a `meet` method finds them its own way. Any other is asked for more and more.
    """
    if hasattr(selector, "meet"):
        return list(selector.meet(evidence, limits, rules))
    reachable = variance_given(evidence, np.flatnonzero(rules.allowed).tolist()) <= limits

    def enough(count: int) -> bool:
        kept = selector.choose(evidence, count, rules, seed)
        return bool((variance_given(evidence, kept) <= limits)[reachable].all())

    counts = range(rules.required.sum(), rules.allowed.sum() + 1)
    return selector.choose(evidence, counts[bisect_left(counts, True, key=enough)], rules, seed)
