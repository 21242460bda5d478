"""The ways in which readings combine over time."""

from enum import StrEnum

import numpy as np

from vsray.network import Array, gaps


class Averaging(StrEnum):
    """How several readings of a variable become the one value of a longer step."""

    MEAN = "mean"
    """The arithmetic mean."""
    VECTOR = "vector"
    """For a direction in degrees: the direction of the sum of unit vectors."""
    TOTAL = "total"
    """For an amount that adds up, such as rain: the sum."""
    ENERGY = "energy"
    """For a level L in decibels: the equivalent continuous level, 10 log10(mean(10^(L/10)))."""
    MAXIMUM = "maximum"
    """For a peak, such as a gust: the highest."""

    def combine(self, values: Array, groups: Array, size: int) -> Array:
        """Return a row for each of `size` groups, with NaN where a group has no value.

        `values` is a series, or has one in each column. `groups` has the group of each row.
        """
        missing = np.isnan(values)
        count = gaps.totals(~missing, groups, size).astype(float)
        count[count == 0] = np.nan

        def total(terms: Array) -> Array:
            return gaps.totals(np.where(missing, np.float64(0), terms), groups, size)

        def mean(terms: Array) -> Array:
            return total(terms) / count

        # Rounding gives a lone reading back as it was.
        match self:
            case Averaging.MEAN:
                return mean(values)
            case Averaging.VECTOR:
                angles = np.radians(values)
                direction = np.arctan2(mean(np.sin(angles)), mean(np.cos(angles)))
                return np.degrees(direction).round(6) % 360
            case Averaging.TOTAL:
                return np.where(np.isnan(count), np.nan, total(values))
            case Averaging.ENERGY:
                energy = mean(10 ** (values.astype(float) / 10))
                return (10 * np.log10(energy)).round(10)
            case Averaging.MAXIMUM:
                highest = np.full(count.shape, np.nan)
                np.fmax.at(highest, groups, values)
                return highest

    @property
    def long_term(self) -> "Averaging":
        """The way to find the usual value of one step in a long period.

        Totals and peaks have their arithmetic mean, so that it does not grow with the period.
        """
        return Averaging.MEAN if self in (Averaging.TOTAL, Averaging.MAXIMUM) else self

    def long_term_means(self, values: Array) -> Array:
        """Return the usual value of one step in each column of `values`, which may have gaps."""
        return np.asarray(self.long_term.combine(values, np.zeros(len(values), int), 1)[0])
