"""A window as a row of its principal components, for generators that know nothing of time."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from vsray.network import Array


class OnComponents(ABC):
    """A generator that works on standardised components, so that its noise is in proportion.

    A smooth series varies little from step to step, and noise on each step would swamp that.
    """

    most_components: ClassVar[int] = 64
    """Any further ones, which are the smallest, are drawn as normal noise."""

    @abstractmethod
    def sample(self, scores: Array, count: int, seed: int) -> Array:
        """Return new rows like `scores`, whose columns are uncorrelated and standardised."""

    def generate(self, windows: Array, count: int, seed: int) -> Array:
        flat = windows.reshape(len(windows), -1).astype(float)
        scores, singular, axes = np.linalg.svd(flat - flat.mean(axis=0), full_matrices=False)
        learned = int(np.clip((singular > 1e-6 * singular[0]).sum(), 1, self.most_components))
        drawn = np.random.default_rng([seed, 1]).normal(size=(count, len(singular)))
        drawn[:, :learned] = self.sample(scores[:, :learned] * len(flat) ** 0.5, count, seed)
        synthetic = (drawn * singular / len(flat) ** 0.5) @ axes + flat.mean(axis=0)
        return synthetic.reshape(count, *windows.shape[1:])
