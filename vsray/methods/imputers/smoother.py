"""The Gaussian smoother: time, neighbours and other variables in one linear model."""

from dataclasses import dataclass

import numpy as np
from scipy import signal

from vsray.evaluation.outages import Runs
from vsray.methods.imputers import Filler, Guess, Table
from vsray.methods.imputers.autoregression import Autoregression, fitted_seasons
from vsray.methods.imputers.simple import interpolated
from vsray.network import Array, gaps

_SEASON_DAYS = 30
_FEWEST_SEASON_STEPS = 720
_OFFSET_DAYS = 2
_BACKFITS = 10
_WARM_UP = 96  # steps


class Smoother:
    """A vector autoregression of each column less its offset from the others of its kind.

    The coefficients change from month to month, as the weather's patterns do.
    """

    anomalies = True

    def fit(self, table: Table, seed: int) -> Filler:
        return FittedSmoother.of(table)


@dataclass(frozen=True)
class Smoothed:
    """Some rows of every column."""

    mean: Array
    sigma: Array
    surprise: Array
    """One for each row: see `Autoregression.surprise`."""


@dataclass(frozen=True)
class FittedSmoother:
    seasons: list[Autoregression]
    """The models of the rows about 0, `spacing`, twice that and so on. The last has the rest."""
    spacing: int
    lasting: Array
    """Each column's `lasting_offsets`."""

    @classmethod
    def of(cls, table: Table) -> "FittedSmoother":
        spacing = max(_SEASON_DAYS * table.day, _FEWEST_SEASON_STEPS)
        lasting = lasting_offsets(table)
        values = table.values - slow_offsets(table, slice(0, len(table.values)), lasting)
        # From a straight line across an absence, the fit would learn that a station is on its own.
        absent = Runs.of(np.isnan(values)).absent
        start = interpolated(np.where(absent, _common_level(values, table.kind), values))
        return cls(fitted_seasons(values, start, spacing), spacing, lasting)

    def smoothed(self, table: Table, rows: slice) -> Smoothed:
        """Solve each season over a window that is fixed on the record, and fade it into the next.

        So the result has no seams, whichever rows are asked for.
        """
        spacing = self.spacing
        seasons = range(rows.start // spacing, -(-(rows.stop - 1) // spacing) + 1)
        margin = spacing + _WARM_UP
        start = max(seasons[0] * spacing - margin, 0)
        stop = min(seasons[-1] * spacing + margin, len(table.values))
        mean = slow_offsets(table, slice(start, stop), self.lasting)
        values = table.values[start:stop] - mean
        sigma = np.zeros_like(mean)
        surprise = np.zeros(len(values))
        for season in seasons:
            model = self.seasons[min(season, len(self.seasons) - 1)]
            centre = season * spacing - start
            window = slice(max(centre - margin, 0), centre + margin)
            posterior = model.posterior(values[window], table.causal)
            weight = np.maximum(1 - abs(np.arange(len(values))[window] - centre) / spacing, 0)
            mean[window] += weight[:, None] * posterior.mean
            sigma[window] += weight[:, None] * posterior.sigma
            surprise[window] += weight * model.surprise(posterior.mean, values[window])
        asked = slice(rows.start - start, rows.stop - start)
        return Smoothed(mean[asked], sigma[asked], surprise[asked])

    def __call__(self, table: Table, rows: slice) -> Guess:
        smoothed = self.smoothed(table, rows)
        return Guess(smoothed.mean[:, table.target], smoothed.sigma[:, table.target])


def lasting_offsets(table: Table) -> Array:
    """Return how far each column lies above the others of its kind on average, shape (columns,).

    A station that measured only in winter has winter in its profile, and the others have not.
    """
    offsets = np.zeros(len(table.kind))
    for _ in range(_BACKFITS):
        offsets = gaps.mean(table.values - _common_level(table.values - offsets, table.kind), 0)
    return offsets


def slow_offsets(table: Table, rows: slice, lasting: Array) -> Array:
    """Return how far each column has lain above the others of its kind, over about two days.

    In a long gap this fades to the `lasting` offset.
    """
    width = int(np.clip(_OFFSET_DAYS * table.day, 14, 576))
    lags = np.arange(-3 * width, 3 * width + 1)
    kernel = np.exp(-0.5 * (lags / width) ** 2) * (lags >= 0 if table.causal else 1)
    kernel = (kernel / kernel.sum())[:, None]
    first = max(rows.start - 6 * width, 0)
    values = table.values[first : rows.stop + 6 * width] - lasting
    support = signal.oaconvolve(~np.isnan(values) * 1.0, kernel, "same", axes=0) + 0.3
    offsets = np.zeros_like(values)
    for _ in range(2):  # the second pass frees the common level from which stations report
        departures = gaps.filled(values - _common_level(values - offsets, table.kind))
        offsets = signal.oaconvolve(departures, kernel, "same", axes=0) / support
    return lasting + offsets[rows.start - first : rows.stop - first]


def _common_level(values: Array, kinds: Array) -> Array:
    """Return for each cell the mean of the columns of its kind, at its step."""
    labels, kind = np.unique(kinds, return_inverse=True)
    members = (kinds[:, None] == labels).astype(float)
    return gaps.ratio(gaps.filled(values) @ members, ~np.isnan(values) @ members)[:, kind]
