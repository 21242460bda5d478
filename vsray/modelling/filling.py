"""Choosing among imputers: readings are hidden in outages, and filled as if they were gaps."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy.ndimage import uniform_filter1d

from vsray import names
from vsray.evaluation import metrics
from vsray.evaluation.choice import Losses, SimplestBest
from vsray.evaluation.intervals import PooledInterval, rounding_error
from vsray.evaluation.metrics import Estimates
from vsray.evaluation.outages import OUTAGES, Draw, Runs
from vsray.methods.imputers import IMPUTERS, Filler, Table
from vsray.methods.profile import week_slots
from vsray.modelling.features import Scaler
from vsray.modelling.folds import complete
from vsray.modelling.predictor import with_half_widths
from vsray.network import Array, gaps
from vsray.network.clock import DAY
from vsray.network.panel import Panel

FALLBACK = "network-level"
TEST, VALIDATION = range(2)
"""The purposes for which outages are drawn."""


@dataclass(frozen=True)
class FillSettings:
    methods: Sequence[str]
    causal: bool = False
    outages: str = "like-real"
    """A name in `OUTAGES`."""
    share: float = 0.05
    """The share of the readings that is hidden to choose a method, and again to test it."""
    seed: int = 0
    max_gap: int = sys.maxsize
    """The longest gap to fill, in steps."""

    def hidden(self, panel: Panel, targets: int, purpose: int) -> Array:
        """Return which readings to hide, if the first `targets` channels are to be filled."""
        station = np.unique(panel.stations, return_inverse=True)[1]
        # A causal run fills the beginning of every gap.
        max_gap = sys.maxsize if self.causal else self.max_gap
        draw = Draw(self.share, panel.grid.steps_in(DAY), [self.seed, purpose], max_gap)
        return OUTAGES[self.outages](~panel.mask, np.arange(targets), station, draw)

    def gap_steps(self, runs: Runs) -> Array:
        """Return the length of each cell's gap. A causal run knows only how long it has lasted."""
        return runs.elapsed if self.causal else runs.length


@dataclass(frozen=True)
class FittedImputer:
    """An imputer, between readings in their units and the scale that it works on."""

    method: str
    scaler: Scaler
    anomalies: bool
    targets: int
    """How many channels it fills. They come first."""
    settings: FillSettings
    filler: Filler | None = None
    interval: PooledInterval | None = None

    @classmethod
    def of(cls, name: str, panel: Panel, targets: int, settings: FillSettings) -> Self:
        imputer = names.load("method", name, IMPUTERS)()
        scaler = Scaler.smoothest(panel, True) if imputer.anomalies else Scaler.fitted(panel, False)
        scaled = cls(name, scaler, imputer.anomalies, targets, settings)
        return replace(scaled, filler=imputer.fit(scaled._table(panel), settings.seed))

    def refitted(self, panel: Panel) -> Self:
        """Fit again on more readings of the same channels, and keep the intervals."""
        panel = panel.take(self.scaler.channels)
        if refit_cheaply := getattr(self.filler, "refitted", None):
            return replace(self, filler=refit_cheaply(self._table(panel)))
        fitted = self.of(self.method, panel, self.targets, self.settings)
        return replace(fitted, interval=self.interval)

    def fill(self, panel: Panel, rows: slice) -> Estimates:
        """Return the targets' values and intervals at `rows`. Only the gaps mean anything."""
        assert self.interval
        estimate, error_features = self.estimate(panel.take(self.scaler.channels), rows)
        return with_half_widths(estimate, self.interval.half_widths(error_features))

    def estimate(self, panel: Panel, rows: slice) -> tuple[Panel, Array]:
        """Return the targets with their gaps filled, and the features of their errors' size."""
        assert self.filler
        table = self._table(panel)
        guess = self.filler(table, rows)
        scaled = np.zeros_like(table.values[rows], np.float32)
        scaled[:, table.target] = guess.value
        decoded = self.scaler.decode(scaled, panel.grid[rows], levels=not self.anomalies)
        targets = panel.take(panel.channels[: self.targets])
        values = np.where(
            targets.mask[rows], targets.values[rows], decoded.values[:, : self.targets]
        )
        estimate = complete(replace(targets[rows], values=values), self.method)
        return estimate, self._error_features(table, targets, rows, estimate, guess.sigma)

    def _table(self, panel: Panel) -> Table:
        values = self.scaler.anomalies(panel)
        # A direction has a second column, for its cosine, after all the channels.
        directions = np.flatnonzero([kind.circular for kind in panel.variables])
        channel = np.append(np.arange(len(panel.channels)), directions)
        is_cosine = np.arange(len(channel)) >= len(panel.channels)
        variable = np.unique([name for _, name in panel.channels], return_inverse=True)[1]
        return Table(
            values=values if self.anomalies else self.scaler.levels(values, panel.grid),
            usual=self.scaler.standard_profile[week_slots(panel.grid)],
            target=np.flatnonzero(channel < self.targets),
            kind=2 * variable[channel] + is_cosine,
            station=np.unique(panel.stations, return_inverse=True)[1][channel],
            time_of_day=panel.grid.calendar[1] / DAY,
            day=panel.grid.steps_in(DAY),
            causal=self.settings.causal,
        )

    def _error_features(
        self, table: Table, targets: Panel, rows: slice, estimate: Panel, sigma: Array
    ) -> Array:
        """Return what tells of the size of each error, shape (rows, targets, features)."""
        runs = Runs.of(~targets.mask)
        distance = np.maximum(runs.elapsed if table.causal else runs.distance, 1)[rows]
        level_scale = self.scaler.level_scale[: self.targets]
        unexplained = gaps.ratio(self.scaler.anomaly_scale[: self.targets], level_scale, 1)
        size = level_scale ** (1 + self.scaler.rooted[: self.targets])
        # Errors grow with the level only in a quantity that starts at zero.
        kind = targets.variables[0]
        per_size = gaps.ratio(np.array(kind.low == 0 and not kind.circular), size)
        # Rain at one gauge is the best sign that another's gap was wet.
        network_level = gaps.mean((targets.values[rows] * per_size).T, 0)
        features = np.broadcast_arrays(
            np.log(distance),
            1 / distance,
            np.log(np.maximum(sigma[:, : self.targets], 1e-3)),
            (~targets.mask[rows]).mean(axis=1, keepdims=True),
            np.log(_volatility(table)[rows, None]),
            np.log(np.maximum(size, 1e-6)),
            np.log(np.maximum(unexplained, 1e-6)),
            np.log(gaps.filled(estimate.values * per_size) + 0.1),
            np.log(network_level + 0.01)[:, None],
        )
        return np.stack(features, axis=2, dtype=np.float32)


def _volatility(table: Table) -> Array:
    """Return the targets' mean change from step to step, over the 25 steps around each."""
    change = gaps.mean(np.abs(np.diff(table.values[:, table.target], axis=0, prepend=np.nan)).T)
    series = [gaps.filled(change), ~np.isnan(change)]
    total, count = uniform_filter1d(series, 25, mode="constant", origin=12 if table.causal else 0)
    return (total + 0.02) / (count + 0.05)


def compare_imputers(
    panel: Panel, targets: int, settings: FillSettings
) -> tuple[dict[str, FittedImputer], str]:
    """Fit and calibrate every method on these readings, and name the winner."""
    hidden = settings.hidden(panel, targets, VALIDATION)
    known = panel.where(~hidden)
    truth = panel.where(hidden).take(panel.channels[:targets])
    gap_steps = settings.gap_steps(Runs.of(~known.mask[:, :targets]))
    cells = np.nonzero(truth.mask)
    imputers = {}
    losses = {}
    for name in settings.methods:
        imputer = FittedImputer.of(name, known, targets, settings)
        estimate, error_features = imputer.estimate(known, slice(0, len(panel.grid)))
        errors = metrics.errors(estimate, truth)[cells]
        readings = known.values[:, :targets]
        interval = PooledInterval.calibrated(error_features[cells], cells[1], errors, readings)
        imputers[name] = replace(imputer, interval=interval)
        losses[name] = Losses.of(estimate, truth.where(gap_steps <= settings.max_gap))
    return imputers, SimplestBest().choose(losses)


def network_level(targets: Panel, others: Panel, causal: bool) -> Estimates:
    """Estimate stations that have too few readings to learn from, by the median of the others.

    That is scaled or moved to agree on average with a station's readings. The half-width is two
    standard deviations of all readings. If `causal`, both are NaN before the first.
    """
    kind = targets.variables[0]
    readings = targets.values.astype(float)

    def total(values: Array) -> Array:
        sums = np.nancumsum(values, axis=0)
        return sums if causal else sums[-1:]

    def bridged(series: Array) -> Array:
        frame = pd.DataFrame(series)
        return (frame.ffill() if causal else frame.interpolate(limit_direction="both")).to_numpy()

    if kind.circular:
        angles = np.radians(others.values.T)
        level = np.arctan2(bridged(gaps.mean(np.sin(angles))), bridged(gaps.mean(np.cos(angles))))
        value = np.degrees(level + np.angle(total(np.exp(1j * (np.radians(readings) - level)))))
        return with_half_widths(
            replace(targets, values=kind.bounded(value)), np.full((2, *value.shape), np.inf)
        )
    level = bridged(gaps.quantiles(others.values.T, [0.5])[0])
    if kind.low == 0:
        value = level * gaps.ratio(total(readings), total(level * targets.mask), 1)
    else:
        value = level + gaps.ratio(total(readings - level), total(targets.mask), 0)
    every = np.hstack([others.values, readings])
    count = total(~np.isnan(every)).sum(axis=1)
    mean, mean_square = (gaps.ratio(total(every**power).sum(axis=1), count) for power in (1, 2))
    spread = np.sqrt(np.maximum(mean_square - mean**2, 0))
    # Where all readings so far are equal, the first one gives their rounding.
    half_width = np.maximum(2 * spread, rounding_error(every[~np.isnan(every)][:1, None]))
    half_widths = np.broadcast_to(half_width[:, None], (2, *value.shape))
    return with_half_widths(replace(targets, values=kind.bounded(value)), half_widths)
