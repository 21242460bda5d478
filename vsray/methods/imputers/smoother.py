"""The Gaussian smoother: time, neighbours and other variables in one linear model."""

from dataclasses import dataclass

import numpy as np
from scipy import signal

from vsray.methods.imputers import Filler, Guess, Table
from vsray.methods.imputers.autoregression import Autoregression, fitted_seasons
from vsray.methods.imputers.simple import interpolated
from vsray.network import Array, gaps

_SEASON_DAYS, _SEASON_STEPS = 30, 720
_OFFSET_DAYS = 2
_WARM_UP = 96  # steps


class Smoother:
    """Takes out each column's slow offset from its like, and fits a vector autoregression to what
    is left. The coefficients change from month to month, as the weather's habits do."""

    anomalies = True

    def fit(self, table: Table, seed: int) -> Filler:
        return FittedSmoother.of(table).fill


@dataclass(frozen=True)
class Smoothed:
    """Some rows of every column."""

    mean: Array
    deviation: Array
    surprise: Array
    """One for each row: see `Autoregression.surprise`."""


@dataclass(frozen=True)
class FittedSmoother:
    seasons: list[Autoregression]
    """For the rows about 0, `spacing`, twice that and so on. The last also serves later rows."""
    spacing: int

    @classmethod
    def of(cls, table: Table) -> "FittedSmoother":
        spacing = max(_SEASON_DAYS * table.day, _SEASON_STEPS)
        values = table.values - slow_offsets(table, slice(0, len(table.values)))
        return cls(fitted_seasons(values, interpolated(values), spacing), spacing)

    def smoothed(self, table: Table, rows: slice) -> Smoothed:
        """Each season is solved over a window that is fixed on the record's own rows, and fades
        into the next. So the result has no seams, whichever rows are asked for."""
        steps, spacing = len(table.values), self.spacing
        seasons = range(rows.start // spacing, -(-(rows.stop - 1) // spacing) + 1)
        reach = spacing + _WARM_UP
        span = slice(
            max(seasons[0] * spacing - reach, 0), min(seasons[-1] * spacing + reach, steps)
        )
        offsets = slow_offsets(table, span)
        values = table.values[span] - offsets
        mean, deviation, surprise = offsets.copy(), np.zeros_like(offsets), np.zeros(len(values))
        for season in seasons:
            model, centre = self.seasons[min(season, len(self.seasons) - 1)], season * spacing
            own = slice(max(centre - reach - span.start, 0), centre + reach - span.start)
            known = model.posterior(values[own], table.causal)
            weight = np.maximum(
                1 - abs(np.arange(span.start, span.stop)[own] - centre) / spacing, 0
            )
            mean[own] += weight[:, None] * known.mean
            deviation[own] += weight[:, None] * known.deviation
            surprise[own] += weight * model.surprise(known.mean, values[own])
        asked = slice(rows.start - span.start, rows.stop - span.start)
        return Smoothed(mean[asked], deviation[asked], surprise[asked])

    def fill(self, table: Table, rows: slice) -> Guess:
        known = self.smoothed(table, rows)
        return Guess(known.mean[:, table.target], known.deviation[:, table.target])


def slow_offsets(table: Table, rows: slice) -> Array:
    """How far each column has lain above the others of its kind, over about two days.

    It fades to zero in a long gap.
    """
    width = int(np.clip(_OFFSET_DAYS * table.day, 14, 576))
    lags = np.arange(-3 * width, 3 * width + 1)
    kernel = np.exp(-0.5 * (lags / width) ** 2) * (lags >= 0 if table.causal else 1)
    kernel = (kernel / kernel.sum())[:, None]
    first = max(rows.start - 6 * width, 0)
    values = table.values[first : rows.stop + 6 * width].astype(float)
    offsets = np.zeros_like(values)
    for kind in np.flatnonzero(np.bincount(table.kind) > 1):
        own, found = values[:, table.kind == kind], 0.0
        support = signal.oaconvolve(~np.isnan(own) * 1.0, kernel, "same", axes=0) + 0.3
        # The second pass frees the common level from which stations happen to report.
        for _ in range(2):
            departures = gaps.filled(own - gaps.mean((own - found).T)[:, None])
            found = signal.oaconvolve(departures, kernel, "same", axes=0) / support
        offsets[:, table.kind == kind] = found
    return offsets[rows.start - first : rows.stop - first]
