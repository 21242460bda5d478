"""Live inputs that stand still while their profile and the other inputs say that they should not.

A sensor that keeps moving is never doubted here, however far it strays: that may be a real event.
Arrays have the shape (steps, sensors) and NaN in the gaps, and no row depends on a later one.
"""

import numpy as np

from vsray.methods import gaussian
from vsray.network import Array, gaps

REPEATS = 3
"""From this many equal readings in a row, a sensor stands still."""
_TOLERATED = 1.5  # standard deviations
_ENOUGH = 12.0
_LOW_TAIL = 1.5  # small counts repeat, and are zero, more often than a normal distribution allows


def runs(values: Array) -> tuple[Array, Array]:
    """The row at which each cell's run of equal values began, and its readings so far.

    A gap neither ends a run nor adds to it.
    """
    rows, present = np.arange(len(values))[:, None], ~np.isnan(values)
    latest = np.maximum.accumulate(np.where(present, rows, 0))
    held = np.take_along_axis(values, latest, axis=0)
    changed = np.ones(values.shape, bool)
    changed[1:] = held[1:] != held[:-1]
    began = np.maximum.accumulate(np.where(changed, rows, 0))
    return began, _total_since(present, began)


def _total_since(amounts: Array, began: Array) -> Array:
    total = np.cumsum(amounts, axis=0)
    return total - np.take_along_axis(total - amounts, began, axis=0)


def surprise(
    anomalies: Array, usual: Array, precision: Array, still: Array, counts: Array
) -> Array:
    """How far each `still` cell is from what the moving sensors imply, in standard deviations.

    `anomalies` are departures from the profile `usual`. Both are in units of the anomalies' spread,
    and `precision` is their inverse correlation. With no sensor moving, the profile is expected.
    `counts`, of shape (sensors,), marks those that count traffic.
    """
    moving = np.where(still, np.nan, anomalies)
    expected = gaussian.conditional_fill(moving, precision)
    spread = np.ones(moving.shape)
    for rows, absent in gaussian.gap_patterns(np.isnan(moving)):
        covariance = np.linalg.inv(precision[absent][:, absent])
        spread[rows[:, None], absent] = np.sqrt(np.diag(covariance))
    distance = np.abs(anomalies - expected)
    if counts.any():
        # A regression falls short of a snow day, when each street has a fraction of its traffic.
        fraction = gaps.quantiles(gaps.ratio(usual + moving, usual).T[counts], [0.5], 1).T
        least = np.minimum(expected, usual * (fraction - 1))
        shortfall = np.maximum(least - anomalies, 0) / _LOW_TAIL
        distance = np.where(counts & (anomalies < expected), shortfall, distance)
    return np.where(still, distance / spread, np.nan)


def contradicted(surprises: Array, began: Array, zero: Array) -> Array:
    """The cells from which a run has been too surprising, up to its end.

    The evidence is the run's sum of squared `surprises`, less what is tolerated. One zero can be
    enough. Another value may repeat by chance, and must surprise at least twice.
    """
    excess = np.fmax(surprises.astype(float) ** 2 - _TOLERATED**2, 0)
    evidence = np.minimum(excess / _ENOUGH, np.where(zero, 2, 0.75))
    return _total_since(evidence, began) > 1
