"""The weekly profile: what a sensor usually reads at this time of the week."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.ndimage import gaussian_filter1d

from vsray.network import Array, gaps
from vsray.network.clock import DAY, HOUR, MINUTE, Grid

_FINEST_SLOT = 5 * MINUTE
_ROUNDING = 1e-11
_EVERY_DAY = np.zeros(7, int)
_WEEKEND = np.array([0, 0, 0, 0, 0, 1, 1])
_WEEKDAY = np.arange(7)
# From coarse to fine: which days are pooled, and over how long neighbouring slots are smoothed.
_LAYERS = (
    (_EVERY_DAY, (HOUR, HOUR // 4, 0)),
    (_WEEKEND, (HOUR // 2, 0)),
    (_WEEKDAY, (HOUR // 2, 0)),
)


def slots_per_day(step: int) -> int:
    return max(1, DAY // max(step, _FINEST_SLOT))


def week_slots(grid: Grid) -> Array:
    """Return each row's slot of the local week, which starts on Monday."""
    slots = slots_per_day(grid.step)
    return grid.weekday * slots + grid.calendar[1] * slots // DAY


@dataclass(frozen=True)
class SlotSums:
    """The sums from which the channels' profiles, means and spreads all follow."""

    count: Array
    total: Array
    """Both have the shape (days of a fortnight, slots of a day, channels)."""
    squares: Array
    """The sum of each channel's squares."""

    @classmethod
    def of(cls, values: Array, grid: Grid) -> Self:
        slots = slots_per_day(grid.step)
        cell = grid.calendar[0] // 7 % 2 * 7 * slots + week_slots(grid)
        shape = (14, slots, values.shape[1])
        missing = np.isnan(values)
        readings = np.where(missing, np.float64(0), values)
        return cls(
            count=gaps.totals(~missing, cell, 14 * slots).reshape(shape).astype(float),
            total=gaps.totals(readings, cell, 14 * slots).reshape(shape),
            squares=np.einsum("ij,ij->j", readings, readings),
        )

    @property
    def mean(self) -> Array:
        """Each channel's mean, which is zero if it has no readings."""
        return gaps.ratio(self.total.sum(axis=(0, 1)), self.count.sum(axis=(0, 1)), 0)

    def spread(self, around: Array) -> Array:
        """Return each channel's standard deviation around a profile, or around its mean."""
        count, total = (_by_week(sums) for sums in (self.count, self.total))
        readings = count.sum(axis=0)
        bias = gaps.ratio((total - count * around).sum(axis=0), readings, 0)
        centre = around + bias
        squares = self.squares + (centre * (count * centre - 2 * total)).sum(axis=0)
        # What is left of a constant channel's squares is rounding.
        squares[squares < _ROUNDING * self.squares] = 0
        return np.sqrt(gaps.ratio(squares, readings, 0))

    def profile(self, weekdays: bool = True) -> Array:
        """Return the usual value in each of `week_slots`, shape (slots, channels).

        A mean per slot would simply memorise a short record. So the profile is built in layers,
        from the shape of any day to the detail of each weekday, and each layer is shrunk by how
        well two halves of the record agree on it. A long record gets close to the mean per slot.
        A channel without readings gets zeros. Without `weekdays`, all days are alike.
        """
        _, slots, channels = self.total.shape
        profile = np.tile(self.mean, (7, slots, 1))
        for kind_of_day, smoothings in _LAYERS if weekdays else _LAYERS[:1]:
            total = _by_kind(self.total, kind_of_day)
            count = _by_kind(self.count, kind_of_day)
            # The coarser layers are the same on all the days of one kind.
            _, first_days = np.unique(kind_of_day, return_index=True)
            by_kind = profile[first_days]
            for smoothing in smoothings:
                by_kind += _layer(total - count * by_kind, count, smoothing * slots / DAY)
            profile = by_kind[kind_of_day]
        return profile.reshape(7 * slots, channels).astype(np.float32)


def weekly_profile(values: Array, grid: Grid, weekdays: bool = True) -> Array:
    """Return the `SlotSums.profile` of values of shape (steps, channels), with NaN in the gaps."""
    return SlotSums.of(values, grid).profile(weekdays)


def _by_week(sums: Array) -> Array:
    """Add up the two weeks of a fortnight, shape (slots of the week, channels)."""
    _, slots, channels = sums.shape
    return sums.reshape(2, 7 * slots, channels).sum(axis=0)


def _by_kind(sums: Array, kind_of_day: Array) -> Array:
    """Add up a fortnight's odd days and its even days, shape (2, kinds of day, slots, channels).

    Each weekday has one of each.
    """
    days = np.arange(14)
    member = np.zeros((2, kind_of_day.max() + 1, 14))
    member[days % 2, kind_of_day[days % 7], days] = 1
    return np.tensordot(member, sums, 1)


def _layer(total: Array, count: Array, smoothing: float) -> Array:
    """Turn residuals `_by_kind` into their shrunk means, shape (kinds of day, slots, channels)."""
    if smoothing:
        total, count = (
            gaussian_filter1d(sums, smoothing, axis=2, mode="wrap") for sums in (total, count)
        )
    odd, even = gaps.ratio(total, count, 0)
    both = gaps.ratio(total.sum(axis=0), count.sum(axis=0), 0)
    weight = count.min(axis=0)
    signal, seen = ((weight * product).sum(axis=(0, 1)) for product in (odd * even, both**2))
    return both * np.clip(gaps.ratio(signal, seen, 0), 0, 1)
