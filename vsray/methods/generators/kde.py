"""Draws from a Gaussian kernel density."""

from dataclasses import dataclass

import numpy as np
from pydantic import PositiveFloat

from vsray.methods.generators.components import OnComponents
from vsray.network import Array


@dataclass(frozen=True)
class KDE(OnComponents):
    """A real window plus noise, shrunk so that the variance stays (Silverman, 1986)."""

    smoothing: PositiveFloat = 1.0
    """The bandwidth, in multiples of that of Scott's rule."""

    def sample(self, scores: Array, count: int, seed: int) -> Array:
        random = np.random.default_rng(seed)
        width = self.smoothing * len(scores) ** (-1 / (scores.shape[1] + 4))
        return random.normal(random.choice(scores, count), width) / np.hypot(1, width)
