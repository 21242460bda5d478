"""A window as a row of its principal components, for generators that know nothing of time."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from vsray.network import Array


class OnComponents(ABC):
    """A smooth series varies little from step to step, and a generator's own noise would swamp
    that. On components of equal variance it errs in proportion, in slow and fast changes alike."""

    most_components: ClassVar[int] = 64
    """Any further ones, which are the smallest, are drawn as normal noise."""

    @abstractmethod
    def rows(self, scores: Array, count: int, seed: int) -> Array:
        """New rows like `scores`, whose columns are uncorrelated and standardised."""

    def generate(self, windows: Array, count: int, seed: int) -> Array:
        flat = windows.reshape(len(windows), -1).astype(float)
        scores, sizes, directions = np.linalg.svd(flat - flat.mean(axis=0), full_matrices=False)
        learned = int(np.clip((sizes > 1e-6 * sizes[0]).sum(), 1, self.most_components))
        drawn = np.random.default_rng([seed, 1]).normal(size=(count, len(sizes)))
        drawn[:, :learned] = self.rows(scores[:, :learned] * len(flat) ** 0.5, count, seed)
        flat = (drawn * sizes / len(flat) ** 0.5) @ directions + flat.mean(axis=0)
        return flat.reshape(count, *windows.shape[1:])
