"""The default selector."""

from dataclasses import dataclass

import numpy as np

from vsray.methods.selectors import Constraints, Evidence
from vsray.methods.selectors.conditioning import Conditioned
from vsray.network import Array

_SHORTLIST = 64


@dataclass(frozen=True)
class ConditionalVariance:
    """Adds the sensor that most reduces the others' conditional variance, then tries swaps.

    It minimises the weighted sum of conditional standard deviations, to which the mean absolute
    error of Gaussian anomalies is proportional.
    """

    swap_rounds: int = 3

    def choose(self, evidence: Evidence, count: int, rules: Constraints, seed: int) -> list[int]:
        network = Conditioned(evidence.anomaly_covariance, np.flatnonzero(rules.required))
        search = _Search(network, evidence, rules.allowed)
        while len(network.kept) < count:
            network.keep(search.best())
        for _ in range(self.swap_rounds):
            movable = [sensor for sensor in network.kept if not rules.required[sensor]]
            if not sum(search.swap(sensor) for sensor in movable):
                break
        return network.kept

    def meet(self, evidence: Evidence, limits: Array, rules: Constraints) -> list[int]:
        """Few sensors that bring every other's conditional variance within `limits`.

        Greedy order needs far more. This keeps the irreplaceable, adds for the worst served, and
        then prunes those that later additions made redundant.
        """
        covariance = evidence.anomaly_covariance
        best_case = Conditioned(covariance, np.flatnonzero(rules.allowed))
        least = best_case.variance
        least[best_case.kept] = -1 / np.diag(best_case.swept)[best_case.kept]
        irreplaceable = rules.allowed & (least > limits)
        limits = np.where(~rules.allowed & (least > limits), np.inf, limits)  # beyond help
        network = Conditioned(covariance, np.flatnonzero(rules.required | irreplaceable))
        while (excess := network.variance / limits).max() > 1:
            worst = int(excess.argmax())
            helps = network.swept[worst] ** 2 / np.maximum(network.variance, 1e-300)
            helps[~rules.allowed] = helps[network.kept] = -1
            if helps.max() < 0:
                break
            network.keep(int(helps.argmax()))
        for sensor in list(network.kept):
            if not rules.required[sensor] and (network.variance_without(sensor) <= limits).all():
                network.release(sensor)
        return network.kept


class _Search:
    """Finds the best addition or swap. In a large network it re-scores only the likely candidates,
    since a sensor's gain seldom grows as others are kept (lazy greedy: Minoux, 1978)."""

    def __init__(self, network: Conditioned, evidence: Evidence, allowed: Array) -> None:
        self.network, self.evidence, self.allowed = network, evidence, allowed
        self.gain = np.full(len(allowed), np.inf)

    def best(self) -> int:
        free = self._free()
        stale = free.copy()
        while stale[leader := int(np.where(free, self.gain, -np.inf).argmax())]:
            batch = _largest(self.gain, stale)
            self.gain[batch], stale[batch] = self._gains(batch), False
        return leader

    def swap(self, sensor: int) -> bool:
        """Exchange a kept sensor for a better one: one like it, or the best elsewhere."""
        free, network = self._free(), self.network
        alike = network.swept[sensor] ** 2 / np.maximum(network.variance, 1e-300)
        rivals = np.union1d(_largest(alike, free), _largest(self.gain, free))
        candidates = np.append(sensor, rivals)
        gains = self._gains(candidates, without=sensor)
        if gains.max() <= gains[0] * (1 + 1e-4):
            return False
        network.release(sensor)
        network.keep(int(candidates[gains.argmax()]))
        return True

    def _free(self) -> Array:
        free = self.allowed.copy()
        free[self.network.kept] = False
        return free

    def _gains(self, candidates: Array, without: int | None = None) -> Array:
        evidence = self.evidence
        return self.network.gains(candidates, evidence.weight, evidence.availability, without)


def _largest(values: Array, among: Array) -> Array:
    members = np.flatnonzero(among)
    return members[np.argsort(-values[members], kind="stable")[:_SHORTLIST]]
