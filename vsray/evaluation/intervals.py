"""Intervals calibrated on out-of-sample errors.

This is split conformal prediction with errors normalised by their expected size (Lei et al., 2018,
"Distribution-free predictive inference for regression"), and each tail calibrated by itself.
"""

from dataclasses import astuple, dataclass, replace
from typing import Self

import numpy as np

from vsray.network import Array, gaps

COVERAGE = 0.9
_FEWEST_ERRORS = 10
_MOST_STEPS = 10_000  # which place an interval's coverage to within 0.3%
_FLOOR = 0.25  # of the mean error: no level is trusted to have almost none
_CONSTANT_ERROR = 0.01  # of a reading that never varied, whose digits say little of its precision


def rounding_error(readings: Array) -> Array:
    """Return half a unit of the last digit that each channel's readings use, shape (channels,).

    A reading does not show the truth more exactly than that, so no half-width is smaller.
    `readings` has the shape (steps, channels), with NaN in the gaps.
    """
    errors = np.full(readings.shape[1], 0.5)
    has_decimals = (readings > np.floor(readings)).any(axis=0)
    for column in np.flatnonzero(has_decimals):
        errors[column] = _last_digit(readings[:, column]) / 2
    least = np.fmin.reduce(readings, initial=np.inf)
    is_constant = least == np.fmax.reduce(readings, initial=-np.inf)
    return np.where(is_constant, np.maximum(errors, _CONSTANT_ERROR * np.abs(least)), errors)


def _last_digit(series: Array) -> float:
    """Return the largest of 1, 0.1, 0.01 and so on, of which every reading is a multiple."""
    values = np.unique(series[np.isfinite(series)]).astype(float)
    tolerance = 1e-6 * np.abs(values)  # float32 has about seven digits
    digit = 1.0
    while (np.abs(values - digit * np.round(values / digit)) > tolerance).any():
        digit /= 10
    return digit


def _tails(errors: Array) -> tuple[float, float]:
    """Return the half-widths below and above that hold `COVERAGE` of these errors.

    A bias may last or may pass, so each is the larger of those with it and without it.
    """
    if len(errors) < _FEWEST_ERRORS:
        return 0, 0
    ranked = np.sort(errors)
    rank = max(int((1 - COVERAGE) / 2 * (len(ranked) + 1)), 1)
    low, bias, high = ranked[[rank - 1, len(ranked) // 2, -rank]]
    return max(-low, bias - low), max(high, high - bias)


@dataclass(frozen=True)
class ConformalInterval:
    """How far below and above an estimate the truth may lie. Every field has shape (channels,)."""

    floor: Array
    intercept: Array
    slope: Array
    """The expected size of an error is `intercept + slope * estimate`, and at least `floor`."""
    below: Array
    above: Array
    """The interval's half-widths, in multiples of that size."""

    @classmethod
    def calibrated(
        cls, estimate: Array, error: Array, readings: Array, untested_half_width: float = 0
    ) -> Self:
        """Calibrate on estimates and their errors (truth - estimate), of shape (steps, channels).

        `readings` are all that is known of those channels, at any steps. With too few errors, the
        half-width is twice their standard deviation, and at least `untested_half_width`.
        """
        rounding = rounding_error(readings)
        rows = gaps.sample_rows(error, _MOST_STEPS)
        error = error[rows]
        estimate = np.where(np.isnan(error), np.nan, estimate[rows])
        size = gaps.mean(np.abs(error), 0)
        centre = gaps.mean(estimate, 0)
        offset = estimate - centre
        slope = gaps.ratio(gaps.mean(offset * np.abs(error), 0), gaps.mean(offset**2, 0), 0)
        intercept = size - slope * centre
        # Errors are not trusted to go on shrinking beyond the levels that were seen.
        least_seen = (intercept + slope * gaps.quantiles(estimate, [0.05, 0.95], 0)).min(axis=0)
        floor = np.max([_FLOOR * size, least_seen, rounding], axis=0)
        normalised = error / np.maximum(intercept + slope * estimate, floor)
        # The many dry hours of a rain gauge must not decide the tails of the wet ones.
        active = estimate > np.fmin.reduce(readings, initial=np.inf) + 2 * rounding
        tails = np.zeros((2, error.shape[1]))
        for column, series in enumerate(normalised.T):
            every = series[~np.isnan(series)]
            tails[:, column] = _tails(every)
            if len(when_active := series[active[:, column]]) < len(every):
                tails[:, column] = np.maximum(tails[:, column], _tails(when_active))
        known = (~np.isnan(error)).sum(axis=0) >= _FEWEST_ERRORS
        floor = np.where(known, floor, 1)
        tails[:, ~known] = np.fmax(2 * gaps.spread(readings[:, ~known]), untested_half_width)
        below, above = np.maximum(tails, rounding / floor)
        return cls(floor, np.where(known, intercept, 1), np.where(known, slope, 0), below, above)

    def half_widths(self, estimate: Array) -> Array:
        """Return the half-widths below and above, shape (2, steps, channels)."""
        tails = np.array([self.below, self.above], estimate.dtype)
        return tails[:, None] * self.size(estimate)

    def size(self, estimate: Array) -> Array:
        intercept, slope, floor = np.array([self.intercept, self.slope, self.floor], estimate.dtype)
        return np.maximum(intercept + slope * estimate, floor)

    def take(self, columns: list[int]) -> Self:
        return type(self)(*(field[columns] for field in astuple(self)))

    def where(self, keep: Array, other: Self) -> Self:
        """Return this interval for the channels in `keep`, and the other for the rest."""
        return type(self)(*np.where(keep, astuple(self), astuple(other)))

    def widened(self, factor: Array) -> Self:
        """Return the interval with each channel's half-widths multiplied by its `factor`."""
        return replace(self, below=self.below * factor, above=self.above * factor)


@dataclass(frozen=True)
class PooledInterval:
    """An interval for errors whose size depends on their circumstances more than on their channel.

    The logarithm of that size is linear in some error features. The first is the logarithm of the
    distance to a reading. Channels share the line and the tails, and each has a factor of its own.
    """

    weights: Array
    seen: Array
    """The least and the most of each feature in calibration, shape (2, features)."""
    tails: Array
    """The half-widths below and above in multiples of the size, shape (2, channels)."""
    rounding: Array
    """The least half-width, shape (channels,)."""

    @classmethod
    def calibrated(cls, features: Array, channel: Array, error: Array, readings: Array) -> Self:
        """Calibrate on each held-out reading's `features`, the number of its channel and its error.

        With too few errors, a channel's half-width is twice the standard deviation of its
        `readings`, whose shape is (steps, channels).
        """
        from sklearn.linear_model import PoissonRegressor

        count = features.shape[1]
        rounding = rounding_error(readings)
        size = np.abs(error).astype(float)
        if len(error) < 3 * _FEWEST_ERRORS or not size.any():
            tails = np.tile(2 * gaps.spread(readings, 0), (2, 1))
            return cls(np.zeros(count), np.zeros((2, count)), tails, rounding)
        features = features.astype(float)
        seen = np.stack([features.min(axis=0), features.max(axis=0)])
        scale = features.std(axis=0) + 1e-3
        line = PoissonRegressor(alpha=10 / len(error), solver="newton-cholesky")
        line.fit((features - features.mean(axis=0)) / scale, size / size.mean())
        weights = line.coef_ / scale
        expected = np.exp(_centred(features, seen) @ weights)
        ratio = error / expected
        # Neighbouring errors are alike, so a channel needs many before its own factor counts.
        prior = 10 * _FEWEST_ERRORS
        total = np.bincount(channel, np.abs(ratio) / np.abs(ratio).mean(), len(rounding)) + prior
        factor = total / (np.bincount(channel, minlength=len(rounding)) + prior)
        ratio /= factor[channel]
        levels = [(1 - COVERAGE) / 2, (1 + COVERAGE) / 2]
        plain = np.quantile(ratio, levels, method="inverted_cdf")
        # Also by weight, or the many dry hours of a rain gauge would decide the wet ones' tails.
        weighted = np.quantile(ratio, levels, method="inverted_cdf", weights=expected)
        below = -min(plain[0], weighted[0], 0)
        above = max(plain[1], weighted[1], 0)
        return cls(weights, seen, np.outer([below, above], factor), rounding)

    def half_widths(self, features: Array) -> Array:
        """Return those below and above, shape (2, steps, channels).

        `features` has the shape (steps, channels, features). Further from a reading than
        calibration went, the half-widths grow as the distance's fourth root.
        """
        beyond = np.maximum(features[..., 0] - self.seen[1, 0], 0) if self.weights.any() else 0
        size = np.exp(_centred(features, self.seen) @ self.weights + beyond / 4)
        return np.maximum(self.tails[:, None] * size, self.rounding)


def _centred(features: Array, seen: Array) -> Array:
    """Return the features within the range that was seen, less its middle.

    One that hardly varies can get a large weight, and its level times that overflows `exp`.
    """
    return features.clip(*seen) - seen.mean(axis=0)


def interval_score(half_widths: Array, error: Array) -> Array:
    """Return each interval's width plus its penalty for a miss (Gneiting and Raftery, 2007)."""
    below, above = half_widths
    missed_by = np.maximum(np.maximum(-below - error, error - above), 0)
    return below + above + 2 / (1 - COVERAGE) * missed_by


def lost_among_peers(missing: Array, reliance: Array) -> Array:
    """Return the share that is `lost` with the missing stations, shape (steps, targets).

    `missing` is (steps, stations), and `reliance` (stations, targets) has each target's shares. The
    others largely make up for a missing station, until few are left.
    """
    return np.minimum(missing.astype(reliance.dtype) @ reliance, 1) ** 4


def blended(narrow: Array, wide: Array, lost: Array) -> Array:
    """Blend the half-widths with all inputs and with none, both of shape (2, steps, channels).

    `lost` is the share of what the inputs explain that is missing at each step. The variance moves
    with it from that of the one interval to that of the other.
    """
    # Without inputs a model is never surer, whatever a short calibration period suggests.
    wide = np.maximum(wide, 1.05 * narrow)
    return np.sqrt((1 - lost) * narrow**2 + lost * wide**2)
