"""Intervals calibrated on out-of-sample errors.

This is split conformal prediction with errors normalised by their expected size (Lei et al., 2018,
"Distribution-free predictive inference for regression"), and each tail calibrated by itself.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from vsray.network import Array, gaps

COVERAGE = 0.9
_FEWEST_ERRORS = 10
_FLOOR = 0.25  # of the mean error: no level is trusted to have almost none


@dataclass(frozen=True)
class Band:
    """How far below and above an estimate the truth may lie. Every field has shape (channels,)."""

    floor: Array
    intercept: Array
    slope: Array
    """The expected size of an error is `intercept + slope * estimate`, and at least `floor`."""
    below: Array
    above: Array
    """The interval's reach, in multiples of that size."""

    @classmethod
    def calibrated(cls, estimate: Array, error: Array, unknown_reach: Array) -> Self:
        """From estimates and their errors (truth - estimate), both of shape (steps, channels).

        A channel with too few errors gets `unknown_reach` either way.
        """
        estimate = np.where(np.isnan(error), np.nan, estimate)
        size, centre = gaps.mean(np.abs(error), 0), gaps.mean(estimate, 0)
        offset = estimate - centre
        slope = gaps.ratio(gaps.mean(offset * np.abs(error), 0), gaps.mean(offset**2, 0), 0)
        intercept = size - slope * centre
        # Errors are not trusted to go on shrinking beyond the levels that were seen.
        least_seen = (intercept + slope * gaps.quantiles(estimate, [0.05, 0.95], 0)).min(axis=0)
        floor = np.maximum(np.maximum(_FLOOR * size, least_seen), 1e-30)
        normalised = error / np.maximum(intercept + slope * estimate, floor)
        count = (~np.isnan(error)).sum(axis=0)
        known = count >= _FEWEST_ERRORS
        below, above = np.zeros((2, len(count)))
        for column in np.flatnonzero(known):
            ranked = np.sort(normalised[:, column])[: count[column]]
            rank = max(int((1 - COVERAGE) / 2 * (count[column] + 1)), 1)
            # A bias may last or may pass, so each tail reaches as far as it does with or without
            # it.
            low, bias, high = ranked[[rank - 1, len(ranked) // 2, -rank]]
            below[column], above[column] = max(-low, bias - low), max(high, high - bias)
        return cls(
            np.where(known, floor, 1),
            np.where(known, intercept, 1),
            np.where(known, slope, 0),
            np.where(known, below, unknown_reach),
            np.where(known, above, unknown_reach),
        )

    def reach(self, estimate: Array) -> Array:
        """Below and above, shape (2, steps, channels)."""
        size = np.maximum(self.intercept + self.slope * estimate, self.floor)
        return np.stack([self.below * size, self.above * size])


def reach(informed: Band, blind: Band, estimate: Array, lost: Array) -> Array:
    """An interval's reach below and above, shape (2, steps, channels).

    `informed` is calibrated with the inputs and `blind` without any. `lost` is the share of what
    the inputs explain that is missing at each step, and the variance moves between the two with it.
    """
    narrow = informed.reach(estimate)
    # Without inputs a model is never surer, whatever a short calibration period suggests.
    wide = np.maximum(blind.reach(estimate), 1.05 * narrow)
    return np.sqrt((1 - lost) * narrow**2 + lost * wide**2)
