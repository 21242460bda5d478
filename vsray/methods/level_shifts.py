"""Lasting shifts in a sensor's level, such as roadworks or a drifting instrument cause.

Series come as departures from the weekly profile, shape (steps, sensors), with NaN in the gaps.
"""

import numpy as np
import pandas as pd

from vsray.network import Array, gaps

_WINDOW_DAYS = 21
_FEWEST_DAYS = 3
_REFERENCE_DAYS = 365
_MOST_UNSTEADY = 0.9  # a few weeks can give more than 1, and no sensor is taken to be useless
_CLEAR = 3  # median absolute deviations from day to day, which is about two standard deviations


def daily_means(anomalies: Array, day: Array) -> pd.DataFrame:
    """Return a row for every local day from the first of `day` to the last."""
    days = range(day[0], day[-1] + 1)
    total = gaps.totals(gaps.filled(anomalies), day - day[0], len(days))
    count = gaps.totals(~np.isnan(anomalies), day - day[0], len(days))
    return pd.DataFrame(gaps.ratio(total, count), days)


def own_levels(daily: pd.DataFrame, network: pd.Series) -> pd.DataFrame:
    """Take out of each sensor's daily means the part that follows the network's.

    How closely it follows is found from the changes between days, which a shift hardly touches.
    """
    changes = daily.diff()
    network_changes = network.diff()
    products = changes.mul(network_changes, axis=0).sum()
    squares = changes.notna().mul(network_changes**2, axis=0).sum()
    slope = gaps.ratio(products.to_numpy(), squares.to_numpy(), 0)
    return daily - np.outer(network, slope)


def shifts(anomalies: Array, peers: Array, day: Array) -> Array:
    """Return how far each sensor's level is from its usual one, shape (steps, sensors).

    A level is a running median over three weeks, against the median of the `peers`. The usual one
    is its median over the sensor's last year. A shift within the noise of its days counts as none.
    """
    network = daily_means(peers, day).median(axis=1)
    own = own_levels(daily_means(anomalies, day), network)
    level = own.rolling(_WINDOW_DAYS, center=True, min_periods=_FEWEST_DAYS).median()
    noise = (own - level).abs().median()
    days_left = level.notna()[::-1].cumsum()[::-1]
    shift = level - level.where(days_left <= _REFERENCE_DAYS).median()
    return shift.where(shift.abs() > _CLEAR * noise, 0).loc[day].to_numpy(np.float32)


def unsteadiness(anomalies: Array, day: Array) -> Array:
    """Return the share of each sensor's variance that is its own level's, from week to week."""
    daily = daily_means(anomalies, day) * gaps.ratio(np.ones(1), gaps.spread(anomalies, 0))
    own = own_levels(daily, daily.median(axis=1))
    weekly = own.groupby(own.index // 7).median()
    return weekly.var(ddof=0).fillna(0).clip(upper=_MOST_UNSTEADY).to_numpy()
