"""Live inputs that stand still while their profile and the other inputs say that they should not.

A sensor that keeps moving is never doubted here, however far it strays: that may be a real event.
Arrays have a row per step and NaN in the gaps, and no row depends on a later one.
"""

import numpy as np

from vsray.methods import gaussian
from vsray.network import Array, gaps

_REPEATS = 3
_TOLERATED = 1.5  # standard deviations
_ENOUGH = 12.0
_LOW_TAIL = 1.5  # small counts repeat, and are zero, more often than a normal distribution allows


def _run_totals(values: Array, amounts: Array) -> Array:
    """Sum the `amounts` since one sensor's value last changed. A gap does not end a run."""
    changes = np.zeros(len(values), bool)
    present = np.flatnonzero(~np.isnan(values))
    changes[present[1:]] = np.diff(values[present]) != 0
    began = np.maximum.accumulate(np.where(changes, np.arange(len(values)), 0))
    total = np.cumsum(amounts)
    return total - (total - amounts)[began]


def repeating(values: Array) -> Array:
    """Mark where one sensor has read the same value three times in a row."""
    present = ~np.isnan(values)
    return present & (_run_totals(values, present) >= _REPEATS)


def surprise(
    anomalies: Array, usual: Array, precision: Array, still: Array, counts: Array
) -> Array:
    """Return how many standard deviations each `still` cell is from what the moving ones imply.

    `anomalies` are departures from the profile `usual`. Both are in units of the anomalies' spread,
    and `precision` is their inverse correlation. With no sensor moving, the profile is expected.
    All have a column per sensor, and `counts` marks the sensors that count traffic.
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


def contradicted(values: Array, surprises: Array) -> Array:
    """Mark one sensor's run of equal values, from where it has been too surprising to its end.

    The evidence is the run's sum of squared `surprises`, less what is tolerated. One zero can be
    enough. Another value may repeat by chance, and must surprise at least twice.
    """
    excess = np.fmax(surprises.astype(float) ** 2 - _TOLERATED**2, 0)
    evidence = np.minimum(excess / _ENOUGH, np.where(values == 0, 2, 0.75))
    return ~np.isnan(values) & (_run_totals(values, evidence) > 1)
