"""Estimates against the real readings that have come since, beside what was promised."""

from dataclasses import replace

import numpy as np
import pandas as pd

from vsray.evaluation import metrics
from vsray.evaluation.metrics import Estimates
from vsray.modelling import leads
from vsray.modelling.promise import Promise
from vsray.network import gaps
from vsray.network.panel import Panel


def scores(estimates: Estimates, truth: Panel) -> pd.DataFrame:
    """Return each channel's `metrics.score`, with its `variable` and its intervals' `coverage`.

    A forecast's leads are scored together.
    """
    estimates = leads.estimates_by_station(estimates)
    truth = leads.by_station(truth)
    return metrics.score(estimates.value, truth).assign(
        variable=[channel.variable for channel in truth.channels],
        coverage=metrics.coverage(estimates, truth),
    )


def against_promise(estimates: Estimates, truth: Panel, promise: Promise) -> pd.DataFrame:
    """Return the `scores`, with the `expected_mae` that was promised for the steps of `truth`."""
    promised = np.where(truth.mask, promise.errors(truth.stations, truth.grid), np.nan)
    by_station = leads.by_station(replace(truth, values=promised))
    return scores(estimates, truth).assign(expected_mae=gaps.mean(by_station.values))


def by_year(estimates: Estimates, truth: Panel, promise: Promise) -> pd.DataFrame:
    """Score each calendar `year` and channel, on the readings that a plan has not learned from."""
    grid = truth.grid
    last_days = promise.last_days(truth.stations)
    truth = truth.where((grid.calendar[0][:, None] > last_days) | np.isinf(last_days))
    years = grid.periods("1y")
    bounds = np.searchsorted(grid.instants, years.edges)
    tables = []
    for year, start, stop in zip(years.years, bounds[:-1], bounds[1:], strict=True):
        table = against_promise(estimates[start:stop], truth[start:stop], promise)
        tables.append(table[table["readings"] > 0].assign(year=year))
    return pd.concat(tables)
