"""The control: what a generator gives if it learns nothing but the mean and the covariance."""

import numpy as np

from vsray.methods.generators.components import OnComponents
from vsray.network import Array


class Gaussian(OnComponents):
    def sample(self, scores: Array, count: int, seed: int) -> Array:
        return np.random.default_rng(seed).normal(size=(count, scores.shape[1]))
