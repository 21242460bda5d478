"""Conditional kernel density estimation.

The KL-fusion paper draws from a KDE without timestamps (its Eq. 13). Conditioned on the other
stations' readings at that time, the same density gives an estimate for each step.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from vsray.methods.estimators import State
from vsray.network import Array, gaps

_ROWS_AT_ONCE = 1024


@dataclass(frozen=True)
class ConditionalKDE:
    """The conditional mean under a Gaussian kernel, which is the Nadaraya-Watson estimator.

    A kernel loses its way in many dimensions, so it works on the features' leading `components`.
    Its bandwidth is the one of `bandwidths` that best predicts a block of time from the others.
    """

    components: int = 5
    most_rows: int = 4000
    bandwidths: tuple[float, ...] = (0.03, 0.06, 0.12, 0.25, 0.5)
    """As shares of the leading component's spread."""

    def fit(self, features: Array, targets: Array, seed: int) -> State:
        rows = np.sort(np.random.default_rng(seed).permutation(len(features))[: self.most_rows])
        features = features[rows]
        targets = targets[rows]
        _, singular, axes = np.linalg.svd(features - features.mean(axis=0), full_matrices=False)
        axes = axes[: self.components].T * np.sqrt(len(rows)) / max(singular[0], 1e-9)
        points = features @ axes
        held_out = np.arange(len(rows)) * 16 // len(rows) % 4 == 1  # four of 16 blocks

        def error(bandwidth: float) -> float:
            scaled = points / bandwidth
            estimate = _kernel_mean(scaled[held_out], scaled[~held_out], targets[~held_out])
            return float(np.nansum(np.abs(estimate - targets[held_out])))

        bandwidth = min(self.bandwidths, key=error)
        return {"axes": axes / bandwidth, "points": points / bandwidth, "targets": targets}

    def predict(self, state: State, features: Array) -> Array:
        return _kernel_mean(features @ state["axes"], state["points"], state["targets"])


def _kernel_mean(queries: Array, points: Array, targets: Array) -> Array:
    """Return for each query the mean of the points' targets, weighted by a unit Gaussian."""
    result = np.zeros((len(queries), targets.shape[1]))
    if not len(points):
        return result
    known = (~np.isnan(targets)).astype(np.float32)
    for start in range(0, len(queries), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        distance = cdist(queries[rows], points, "sqeuclidean")
        # Relative to the nearest point and capped, so that a far query still has weights.
        distance = np.minimum(distance - distance.min(axis=1, keepdims=True), 80)
        weights = np.exp(-distance.astype(np.float32) / 2)
        result[rows] = gaps.ratio(weights @ gaps.filled(targets), weights @ known, 0)
    return result
