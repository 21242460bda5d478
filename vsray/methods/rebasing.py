"""Bringing a site's history to the level of its new measurements."""

from dataclasses import replace

import numpy as np
import pandas as pd

from vsray.evaluation import metrics
from vsray.network import Array, gaps
from vsray.network.panel import Panel

_CLEAR = 3  # standard errors of the daily biases, beyond which a site has changed its level
_CLOSED = 0.1  # of a site's level: a week under that is left out, rather than scaled up


def rebased(readings: Panel, is_new: Array, estimate: Panel) -> Panel:
    """Bring the older readings of one variable to the level of the new, where it clearly differs.

    A year of old readings would otherwise outvote a week of new ones. Levels are taken against the
    old model's `estimate`, week by week, since the site may have moved within its history too.

    A quantity that starts at zero changes by a factor, and any other by an offset. A level near
    zero gives no ratio. So the usual reading other than zero, times the share of zeros, is added to
    the levels: for sparse counts, the factor becomes an offset.
    """
    kind = readings.variables[0]
    day = readings.grid.calendar[0]
    history = readings.where(~is_new)
    new = readings.where(is_new)
    old_errors = pd.DataFrame(metrics.errors(estimate, history)).groupby(day).mean()
    new_errors = pd.DataFrame(metrics.errors(estimate, new)).groupby(day).mean()
    new_bias = new_errors.mean().to_numpy()
    has_moved = np.abs(new_bias) > _CLEAR * new_errors.sem().to_numpy()

    def weekly(daily: pd.DataFrame) -> Array:
        return daily.rolling(7, center=True, min_periods=1).median().loc[day].to_numpy()

    if kind.low == 0 and not kind.circular:
        zeros = gaps.ratio((history.values <= 0).sum(axis=0), history.mask.sum(axis=0), 1)
        added = zeros * gaps.mean(history.where(history.values > 0).values, 1)
        new_level = gaps.mean(estimate.where(new.mask).values, 0)
        new_gain = 1 + gaps.ratio(new_bias, new_level + added)
        old_levels = pd.DataFrame(estimate.where(history.mask).values).groupby(day).mean()
        old_gain = 1 + weekly(old_errors / (old_levels + added))
        old_gain = np.where(old_gain > _CLOSED, old_gain, np.nan)
        values = (history.values + added) * new_gain / old_gain - added
    else:
        values = history.values + new_bias - weekly(old_errors)
    values = kind.bounded(values).astype(np.float32)
    return replace(readings, values=np.where(has_moved & ~is_new, values, readings.values))
