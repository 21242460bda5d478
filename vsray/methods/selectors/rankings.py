"""Selectors that score each sensor by itself and keep the top k.

Mutual information and phase are Eq. 17 and Eq. 7 of the information-density paper; variance,
correlation and random are its baselines.
"""

from abc import ABC, abstractmethod

import numpy as np

from vsray.methods.density.pairs import mean_with_others
from vsray.methods.selectors import Constraints, SensorStatistics
from vsray.network import Array


class Ranking(ABC):
    @abstractmethod
    def scores(self, statistics: SensorStatistics, seed: int) -> Array:
        """Score each sensor. A higher score is kept sooner, and NaN last."""

    def choose(
        self, statistics: SensorStatistics, count: int, rules: Constraints, seed: int
    ) -> list[int]:
        order = np.argsort(-self.scores(statistics, seed), kind="stable")
        free = order[(rules.allowed & ~rules.required)[order]]
        return np.append(np.flatnonzero(rules.required), free)[:count].tolist()


class MutualInformation(Ranking):
    """The largest mean mutual information with the other sensors."""

    def scores(self, statistics: SensorStatistics, seed: int) -> Array:
        return mean_with_others(statistics.mutual_information)


class Phase(Ranking):
    """The smallest mean angle to the other sensors' principal daily patterns."""

    def scores(self, statistics: SensorStatistics, seed: int) -> Array:
        return -mean_with_others(statistics.phase)


class LowMutualInformation(MutualInformation):
    """The paper's control: the sensors of least density."""

    def scores(self, statistics: SensorStatistics, seed: int) -> Array:
        return -super().scores(statistics, seed)


class LowPhase(Phase):
    """The paper's control: the sensors of least density, which have the largest angles."""

    def scores(self, statistics: SensorStatistics, seed: int) -> Array:
        return -super().scores(statistics, seed)


class Variance(Ranking):
    """The largest variance, on the objective's scale."""

    def scores(self, statistics: SensorStatistics, seed: int) -> Array:
        return statistics.spread * statistics.weight


class Correlation(Ranking):
    """The smallest mean absolute correlation with the other sensors."""

    def scores(self, statistics: SensorStatistics, seed: int) -> Array:
        return -mean_with_others(np.abs(statistics.correlation))


class Random(Ranking):
    def scores(self, statistics: SensorStatistics, seed: int) -> Array:
        return np.random.default_rng(seed).random(len(statistics.spread))
