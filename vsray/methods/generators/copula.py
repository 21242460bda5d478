"""Draws from a Gaussian copula with empirical margins."""

import numpy as np
from scipy import stats

from vsray.network import Array


class Copula:
    """Eq. 14 and 15 of the KL-fusion paper, with each step of each variable as a column."""

    def generate(self, windows: Array, count: int, seed: int) -> Array:
        flat = windows.reshape(len(windows), -1)
        normal = stats.norm.ppf(stats.rankdata(flat, axis=0) / (len(flat) + 1))
        normal = (normal - normal.mean(axis=0)) / (np.linalg.norm(normal, axis=0) + 1e-12)
        _, singular, axes = np.linalg.svd(normal, full_matrices=False)
        drawn = (np.random.default_rng(seed).normal(size=(count, len(singular))) * singular) @ axes
        columns = list(map(np.quantile, flat.T, stats.norm.cdf(drawn.T)))
        return np.column_stack(columns).reshape(count, *windows.shape[1:])
