"""Features, from one declarative recipe. Every window is finite and ends at the present."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from vsray.methods import gaussian
from vsray.methods.harmonics import DAYS_PER_YEAR, harmonics
from vsray.methods.profile import SlotSums, week_slots
from vsray.network import Array, gaps
from vsray.network.clock import DAY, HOUR, Grid
from vsray.network.panel import Channel, Panel, by_variable
from vsray.network.variables import variable

EVERY_ROW = slice(None)
_CORRELATED_ROWS = 10_000  # which tell a correlation to within 0.01


@dataclass(frozen=True)
class Recipe:
    """How readings become features and targets."""

    levels: bool = False
    """Work on departures from each channel's mean, rather than from its weekly profile."""
    root: bool = False
    """Work on square roots of quantities that start at zero, whose noise grows with their level."""
    lags: tuple[int, ...] = (0, 1)
    """Each input this many steps ago."""
    windows: tuple[int, ...] = (HOUR, 4 * HOUR, DAY)
    """Each input's trailing mean over these durations."""
    clock: bool = True
    """The time of day and the day of the week."""
    season: bool = False
    """The time of year."""
    robust: bool = False
    """Learn from series that are freed of their shifts in level, and restrain any input that the
    others contradict."""
    recent: bool = False
    """Learn from all of the last year's readings, and from ever fewer of the earlier ones."""

    @property
    def uses_inputs(self) -> bool:
        return bool(self.lags or self.windows)

    def window_steps(self, step: int) -> list[int]:
        """Return the windows in steps, less those that the lags already span."""
        return sorted({n for window in self.windows if (n := window // step) > len(self.lags)})

    def memory(self, step: int) -> int:
        """Return how many earlier steps a row's features depend on."""
        return max([0, *self.lags, *(window - 1 for window in self.window_steps(step))])


@dataclass(frozen=True)
class Scaler:
    """A scaler turns channels into columns of about unit size, and back.

    A direction is two columns: its sine in its own place, and its cosine after all the channels.
    """

    channels: tuple[Channel, ...]
    rooted: Array
    usual: Array
    """The weekly profile, shape (slots of the week, columns)."""
    anomaly_scale: Array
    mean: Array
    level_scale: Array

    @classmethod
    def fitted(cls, panel: Panel, root: bool, weekdays: bool = True) -> Self:
        rooted = [root and kind.low == 0 and not kind.circular for kind in panel.variables]
        columns = _columns(panel.values, panel.channels, np.array(rooted, bool))
        sums = SlotSums.of(columns, panel.grid)
        usual = sums.profile(weekdays)
        level_scale = sums.spread(sums.mean)
        anomaly_scale = np.maximum(sums.spread(usual), 1e-3 * level_scale)
        statistics = (anomaly_scale, sums.mean, level_scale)
        return cls(panel.channels, np.array(rooted, bool), usual, *np.array(statistics, np.float32))

    @classmethod
    def smoothest(cls, panel: Panel, root: bool) -> Self:
        """Fit a weekly profile or a daily one, whichever leaves the smaller changes.

        Traffic follows the week. But the weekdays' means of weather are chance, and would only put
        a step into every midnight.
        """

        def roughness(scaler: Scaler) -> float:
            left = scaler.anomalies(panel) * gaps.ratio(scaler.anomaly_scale, scaler.level_scale)
            return float(np.nansum(np.diff(left, axis=0) ** 2))

        daily = cls.fitted(panel, root, weekdays=False)
        weekly = cls.fitted(panel, root, weekdays=True)
        return weekly if roughness(weekly) < 0.97 * roughness(daily) else daily

    @property
    def stations(self) -> list[str]:
        return [channel.station for channel in self.channels]

    def columns_of(self, channels: Sequence[Channel]) -> Array:
        """Return the numbers of the columns that a scaler of just these channels would have."""
        own = np.array([self.channels.index(channel) for channel in channels], int)
        circular = _circular(self.channels)
        cosine = len(self.channels) + np.cumsum(circular) - 1
        return np.append(own, cosine[own[circular[own]]])

    def of_channel(self, number: int) -> Self:
        """Return one channel's scaler, from that of channels of one variable."""
        columns = slice(number, None, len(self.channels))
        statistics = (self.usual, self.anomaly_scale, self.mean, self.level_scale)
        rooted = self.rooted[number : number + 1]
        return type(self)(
            (self.channels[number],), rooted, *(each[..., columns] for each in statistics)
        )

    @property
    def standard_profile(self) -> Array:
        return gaps.ratio(self.usual - self.mean, self.level_scale, 0)

    def standardised(self, values: Array) -> Array:
        """Turn readings (steps, channels) into standard deviations from their mean."""
        columns = _columns(values, self.channels, self.rooted)
        return gaps.ratio(columns - self.mean, self.level_scale, 0) + 0 * columns

    def physical(self, standardised: Array) -> Array:
        return self.unscaled(standardised * self.level_scale + self.mean)

    def anomalies(self, panel: Panel, rows: Array | slice = EVERY_ROW) -> Array:
        """Return the departures from the profile, shape (rows, columns), with NaN in the gaps.

        A channel that never varied in training tells nothing, and is all gaps.
        """
        return self.departures(panel.values[rows], week_slots(panel.grid)[rows])

    def departures(self, values: Array, slots: Array) -> Array:
        """Return the anomalies of readings (steps, channels) in these slots of the week."""
        departures = _columns(values, self.channels, self.rooted)
        departures -= self.usual.take(slots, axis=0)
        departures /= np.where(self.anomaly_scale > 0, self.anomaly_scale, np.nan)
        return departures

    def levels(self, anomalies: Array, grid: Grid, rows: Array | slice = EVERY_ROW) -> Array:
        """Turn departures from the profile, at these rows, into departures from the mean."""
        columns = anomalies * self.anomaly_scale + self.usual[week_slots(grid)[rows]]
        return gaps.ratio(columns - self.mean, self.level_scale, 0)

    def decode(self, scaled: Array, grid: Grid, levels: bool) -> Panel:
        """Turn anomalies or levels into values in the variables' units, within physical bounds."""
        if levels:
            return Panel(grid, self.channels, self.physical(scaled))
        columns = scaled * self.anomaly_scale + self.usual[week_slots(grid)]
        return Panel(grid, self.channels, self.unscaled(columns))

    def unscaled(self, columns: Array) -> Array:
        values, cosines = np.hsplit(columns, [len(self.channels)])
        circular = _circular(self.channels)
        values[:, circular] = np.degrees(np.arctan2(values[:, circular], cosines))
        return bounded(np.where(self.rooted, np.maximum(values, 0) ** 2, values), self.channels)


def _circular(channels: tuple[Channel, ...]) -> Array:
    return np.array([variable(channel.variable).circular for channel in channels], bool)


def _columns(values: Array, channels: tuple[Channel, ...], rooted: Array) -> Array:
    roots = np.maximum(values, np.zeros(len(channels), values.dtype))  # faster than a scalar zero
    np.sqrt(roots, out=roots)
    values = roots if rooted.all() else np.where(rooted, roots, values)
    circular = _circular(channels)
    angles = np.radians(values[:, circular])
    values[:, circular] = np.sin(angles)
    return np.hstack([values, np.cos(angles)]) if circular.any() else values


def bounded(values: Array, channels: tuple[Channel, ...]) -> Array:
    """Bring `values` (steps, channels) within each variable's physical range, as float32."""
    result = np.empty(values.shape, np.float32)
    for kind, columns in by_variable(channels):
        result[:, columns] = kind.bounded(values[:, columns])
    return result


@dataclass(frozen=True)
class Features:
    """A recipe, with all that it learned from the training readings."""

    recipe: Recipe
    horizon: int
    """Zero, except in the forecasters that vsray 0.2.0 stored."""
    inputs: Scaler
    targets: Scaler
    precision: Array
    """The inverse correlation of the inputs' columns, from which their gaps are filled."""
    reliance: Array
    """Regression of the targets' columns on the inputs', which tells what a gap costs."""

    @classmethod
    def fitted(cls, recipe: Recipe, inputs: Panel, targets: Panel) -> Self:
        """Learn from the readings in `targets`, and from the inputs at the steps that have any."""
        inputs = inputs.where(np.asarray(targets.mask.any(axis=1, keepdims=True)))
        input_scaler = Scaler.fitted(inputs, recipe.root)
        target_scaler = Scaler.fitted(targets, recipe.root)
        sample = gaps.sample_rows(targets.values, _CORRELATED_ROWS)
        known = input_scaler.anomalies(inputs, sample)
        anomalies = target_scaler.anomalies(targets, sample)
        among = gaussian.valid_correlation(*gaussian.anomaly_correlation(known, known))
        towards, _ = gaussian.anomaly_correlation(known, anomalies)
        precision = np.linalg.inv(among)
        reliance = precision @ gaps.filled(towards)
        return cls(recipe, 0, input_scaler, target_scaler, precision, reliance)

    def matrix(self, inputs: Panel, rows: Array) -> Array:
        """Return the features of some rows, shape (rows, features), as float32 without gaps.

        A row depends on no later reading. The first reading stands in for those before it.
        """
        grid = inputs.grid
        parts = self._of_inputs(inputs, rows) if self.recipe.uses_inputs else []
        day, time_of_day = grid.calendar
        if self.recipe.clock:
            # A day has few different times, so each one's waves are found once.
            place, times = pd.factorize(time_of_day[rows])
            parts.append(harmonics(times / DAY, 3).astype(np.float32).take(place, axis=0))
            parts.append(np.eye(7, dtype=np.float32).take(grid.weekday[rows], axis=0))
        if self.recipe.season:  # more harmonics would not carry over to months unseen in training
            parts.append(harmonics(day[rows] / DAYS_PER_YEAR, 1))
        return np.hstack([np.empty((len(rows), 0), np.float32), *parts], dtype=np.float32)

    def _of_inputs(self, inputs: Panel, rows: Array) -> list[Array]:
        """Return the inputs at each lag, and then their mean over each window."""
        # Gaps are filled as anomalies, so that with every input silent the profile remains.
        known = gaussian.conditional_fill(self.inputs.anomalies(inputs), self.precision)
        if self.recipe.robust:
            known = gaussian.restrained(known, self.precision)
        if self.recipe.levels:
            known = self.inputs.levels(known, inputs.grid)
        lagged = [known.take(np.maximum(rows - lag, 0), axis=0) for lag in self.recipe.lags]
        return lagged + gaps.trailing_means(known, self.recipe.window_steps(inputs.grid.step), rows)

    def encode(self, targets: Panel, rows: Array) -> Array:
        """Return what an estimator learns, shape (rows, columns), with NaN in the gaps."""
        anomalies = self.targets.anomalies(targets, rows)
        if self.recipe.levels:
            return self.targets.levels(anomalies, targets.grid, rows)
        return anomalies

    def decode(self, scaled: Array, grid: Grid) -> Panel:
        return self.targets.decode(scaled, grid, self.recipe.levels)

    def lost(self, inputs: Panel, start: int = 0) -> Array:
        """Return the missing share of what the inputs tell of a target, from row `start` on."""
        missing = np.isnan(self.inputs.anomalies(inputs, slice(start, None)))
        lost = gaussian.lost_share(missing, self.precision, self.reliance)
        return lost[:, : len(self.targets.channels)]
