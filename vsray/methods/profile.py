"""The weekly profile: what a sensor usually reads at this time of the week."""

import numpy as np
from scipy import sparse
from scipy.ndimage import gaussian_filter1d

from vsray.network import Array, gaps
from vsray.network.clock import DAY, HOUR, MINUTE, Grid

_FINEST_SLOT = 5 * MINUTE
_EVERY_DAY = np.zeros(7, int)
_WEEKEND = np.array([0, 0, 0, 0, 0, 1, 1])
_WEEKDAY = np.arange(7)
# From coarse to fine: which days are pooled, and over how long neighbouring slots are smoothed.
_LAYERS = (
    (_EVERY_DAY, HOUR),
    (_EVERY_DAY, HOUR // 4),
    (_EVERY_DAY, 0),
    (_WEEKEND, HOUR // 2),
    (_WEEKEND, 0),
    (_WEEKDAY, HOUR // 2),
    (_WEEKDAY, 0),
)


def slots_per_day(step: int) -> int:
    return max(1, DAY // max(step, _FINEST_SLOT))


def week_slots(grid: Grid) -> Array:
    """Return each row's slot of the local week, which starts on Monday."""
    slots = slots_per_day(grid.step)
    return grid.weekday * slots + grid.calendar[1] * slots // DAY


def weekly_profile(values: Array, grid: Grid, weekdays: bool = True) -> Array:
    """Return the usual value in each of `week_slots`, shape (slots, channels), despite gaps.

    A mean per slot would simply memorise a short record. So the profile is built in layers, from
    the shape of any day to the detail of each weekday, and each layer is shrunk by how well two
    halves of the record agree on it. A long record gets close to the mean per slot. A channel
    without readings gets zeros. Without `weekdays`, all days are alike.
    """
    slots = slots_per_day(grid.step)
    channels = values.shape[1]
    cell = grid.calendar[0] // 7 % 2 * 7 * slots + week_slots(grid)
    pool = sparse.csr_array(
        (np.ones(len(cell), np.float32), (cell, np.arange(len(cell)))), (14 * slots, len(cell))
    )
    centre = gaps.mean(values, 0)
    shape = (14, slots, channels)  # the days of a fortnight
    total = (pool @ gaps.filled(values - centre.astype(values.dtype))).reshape(shape)
    count = (pool @ (~np.isnan(values)).astype(np.float32)).reshape(shape)
    profile = np.zeros((7, slots, channels))
    for kind_of_day, smoothing in _LAYERS if weekdays else _LAYERS[:3]:
        residual = total - count * np.tile(profile, (2, 1, 1))
        profile += _layer(residual, count, kind_of_day, smoothing * slots / DAY)[kind_of_day]
    return (profile + centre).reshape(7 * slots, channels).astype(np.float32)


def _layer(total: Array, count: Array, kind_of_day: Array, smoothing: float) -> Array:
    """Return the shrunk mean residuals, shape (kinds of day, slots, channels)."""
    # Odd and even days of the fortnight: each weekday has one of each.
    member = np.zeros((2, kind_of_day.max() + 1, 14))
    member[np.arange(14) % 2, np.tile(kind_of_day, 2), np.arange(14)] = 1
    total, count = (np.tensordot(member, sums, 1) for sums in (total, count))
    if smoothing:
        total, count = (
            gaussian_filter1d(sums, smoothing, axis=2, mode="wrap") for sums in (total, count)
        )
    odd, even = gaps.ratio(total, count, 0)
    both = gaps.ratio(total.sum(axis=0), count.sum(axis=0), 0)
    weight = count.min(axis=0)
    signal, seen = ((weight * product).sum(axis=(0, 1)) for product in (odd * even, both**2))
    return both * np.clip(gaps.ratio(signal, seen, 0), 0, 1)
