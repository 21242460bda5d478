"""The contest among imputers: readings are hidden in outages, and filled as if they were gaps."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy.ndimage import uniform_filter1d

from vsray import names
from vsray.evaluation import metrics
from vsray.evaluation.intervals import PooledInterval, rounding_error
from vsray.evaluation.metrics import Estimates
from vsray.evaluation.outages import OUTAGES, Runs
from vsray.methods.imputers import IMPUTERS, Filler, Table
from vsray.methods.profile import week_slots
from vsray.modelling.features import Scaler
from vsray.modelling.predictor import with_half_widths
from vsray.network import Array, gaps
from vsray.network.clock import DAY
from vsray.network.panel import Panel

FALLBACK = "network-level"


@dataclass(frozen=True)
class Rules:
    methods: Sequence[str]
    causal: bool
    outages: str
    """A name in `OUTAGES`."""
    share: float
    """Of the readings, how many are hidden to choose a method, and as many again to test it."""
    seed: int

    def hidden(self, panel: Panel, targets: int, purpose: int) -> Array:
        """Readings to hide, if the first `targets` channels are to be filled."""
        station = np.unique(panel.stations, return_inverse=True)[1]
        day, seed = panel.grid.steps_in(DAY), [self.seed, purpose]
        draw = OUTAGES[self.outages]
        return draw(~panel.mask, np.arange(targets), station, self.share, day, seed)


@dataclass(frozen=True)
class Filling:
    """A fitted imputer, between readings in their units and the scale that it works on."""

    method: str
    scaler: Scaler
    anomalies: bool
    targets: int
    causal: bool
    filler: Filler | None = None
    band: PooledInterval | None = None

    @classmethod
    def fitted(cls, name: str, panel: Panel, targets: int, rules: Rules) -> Self:
        imputer = names.load("method", name, IMPUTERS)()
        scaler = Scaler.smoothest(panel, True) if imputer.anomalies else Scaler.fitted(panel, False)
        bare = cls(name, scaler, imputer.anomalies, targets, rules.causal)
        return replace(bare, filler=imputer.fit(bare._table(panel), rules.seed))

    def refitted(self, panel: Panel, rules: Rules) -> Self:
        """On more readings of the same channels, and with the same intervals."""
        if cheaply := getattr(self.filler, "refitted", None):
            return replace(self, filler=cheaply(self._table(panel)))
        return replace(self.fitted(self.method, panel, self.targets, rules), band=self.band)

    def _table(self, panel: Panel) -> Table:
        scaler, grid, count = self.scaler, panel.grid, len(panel.channels)
        values = scaler.anomalies(panel)
        turning = np.flatnonzero([kind.circular for kind in panel.variables])
        channel = np.append(np.arange(count), turning)
        kind = np.unique([each.variable for each in panel.channels], return_inverse=True)[1]
        return Table(
            values if self.anomalies else scaler.levels(values, grid),
            scaler.standard_profile[week_slots(grid)],
            np.flatnonzero(channel < self.targets),
            2 * kind[channel] + (np.arange(len(channel)) >= count),
            np.unique(panel.stations, return_inverse=True)[1][channel],
            grid.calendar[1] / DAY,
            grid.steps_in(DAY),
            self.causal,
        )

    def estimate(self, panel: Panel, rows: slice) -> tuple[Panel, Array]:
        """The targets' estimates, and clues to the size of their errors (rows, targets, clues)."""
        assert self.filler
        table, count = self._table(panel), self.targets
        guess = self.filler(table, rows)
        scaled = np.zeros((rows.stop - rows.start, table.values.shape[1]), np.float32)
        scaled[:, table.target] = guess.value
        estimate = self.scaler.decode(scaled, panel.grid[rows], levels=not self.anomalies)
        estimate = estimate.take(panel.channels[:count])

        missing = np.isnan(panel.values[:, :count])
        runs = Runs.of(missing)
        distance = runs.elapsed
        if not self.causal:
            ahead = np.where(runs.after < len(missing), runs.length + 1 - distance, len(missing))
            distance = np.minimum(np.where(runs.before >= 0, distance, len(missing)), ahead)
        changes = gaps.mean(
            np.abs(np.diff(table.values[:, table.target], axis=0, prepend=np.nan)).T
        )
        total, seen = (
            uniform_filter1d(each, 25, mode="constant", origin=12 * self.causal)
            for each in (gaps.filled(changes), ~np.isnan(changes) * 1.0)
        )
        typical = gaps.ratio(self.scaler.anomaly_scale, self.scaler.level_scale, 1)
        size = self.scaler.level_scale ** (1 + np.resize(self.scaler.rooted, len(typical)))
        from_zero = estimate.variables[0].low == 0 and not estimate.variables[0].circular
        # Rain at one gauge is the best sign that another's gap was wet.
        around = gaps.ratio(panel.values[rows, :count] * from_zero, size[:count])
        clues = np.broadcast_arrays(
            np.log(np.maximum(distance[rows], 1)),
            1 / np.maximum(distance[rows], 1),
            np.log(np.maximum(guess.doubt[:, :count], 1e-3)),
            missing[rows].mean(axis=1, keepdims=True),
            np.log((total[rows] + 0.02) / (seen[rows] + 0.05))[:, None],
            np.log(np.maximum(size[:count], 1e-6)),
            np.log(np.maximum(typical[:count], 1e-6)),
            np.log(gaps.ratio(estimate.values * from_zero, size[:count], 0) + 0.1),
            np.log(gaps.filled(gaps.mean(around.T)) + 0.01)[:, None],
        )
        return estimate, np.stack(clues, axis=2, dtype=np.float32)

    def calibrated(self, panel: Panel, truth: Panel) -> tuple[Self, float]:
        """With intervals from its errors at `truth`, which `panel` lacks; and its MAE there."""
        estimate, clues = self.estimate(panel, slice(0, len(panel.grid)))
        error, there = metrics.errors(estimate, truth), truth.mask
        readings = panel.values[:, : self.targets]
        band = PooledInterval.calibrated(clues[there], np.nonzero(there)[1], error[there], readings)
        return replace(self, band=band), float(gaps.mean(np.abs(error[there]), 0))

    def fill(self, panel: Panel, rows: slice) -> Estimates:
        """For the targets at `rows`, of which only the gaps mean anything."""
        assert self.band
        estimate, clues = self.estimate(panel.take(self.scaler.channels), rows)
        return with_half_widths(estimate, self.band.half_widths(clues))


def contest(panel: Panel, targets: int, rules: Rules) -> tuple[dict[str, Filling], str]:
    """Every method, fitted and calibrated on these readings, and the one with the least error."""
    hidden = rules.hidden(panel, targets, purpose=1)
    known, truth = panel.where(~hidden), panel.where(hidden).take(panel.channels[:targets])
    fillings, errors = {}, {}
    for name in rules.methods:
        fillings[name], errors[name] = Filling.fitted(name, known, targets, rules).calibrated(
            known, truth
        )
    return fillings, min(errors, key=errors.__getitem__)


def network_level(own: Panel, others: Panel, causal: bool) -> Estimates:
    """For stations with too few readings to learn from: the median of the others, scaled or moved
    to agree on average with the readings that the station has.

    The interval reaches two standard deviations of all readings. If `causal`, both are NaN before
    the first.
    """
    kind, readings = own.variables[0], own.values.astype(float)

    def total(values: Array) -> Array:
        sums = np.nancumsum(values, axis=0)
        return sums if causal else sums[-1:]

    def bridged(series: Array) -> Array:
        frame = pd.DataFrame(series)
        return (frame.ffill() if causal else frame.interpolate(limit_direction="both")).to_numpy()

    if kind.circular:
        east, north = (bridged(gaps.mean(f(np.radians(others.values)).T)) for f in (np.sin, np.cos))
        level = np.arctan2(east, north)
        value = np.degrees(level + np.angle(total(np.exp(1j * (np.radians(readings) - level)))))
    else:
        level = bridged(gaps.quantiles(others.values.T, [0.5])[0])
        if kind.low == 0:
            value = level * gaps.ratio(total(readings), total(level * own.mask), 1)
        else:
            value = level + gaps.ratio(total(readings - level), total(own.mask), 0)
    joined = np.hstack([others.values, readings])
    count, sums, squares = (
        total(each).sum(axis=1) for each in (~np.isnan(joined), joined, joined**2)
    )
    spread = np.sqrt(np.maximum(gaps.ratio(squares, count) - gaps.ratio(sums, count) ** 2, 0))
    # Where all readings so far are equal, the first one gives their rounding.
    first = joined[~np.isnan(joined)][:1, None]
    half_width = np.maximum(2 * spread, rounding_error(first))
    reach = np.broadcast_to(np.inf if kind.circular else half_width[:, None], (2, *value.shape))
    return with_half_widths(replace(own, values=kind.bounded(value)), reach)
