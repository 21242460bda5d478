"""Features, from one declarative recipe. Every window is finite and ends at the present."""

from dataclasses import dataclass
from itertools import groupby
from typing import Self

import numpy as np

from vsray.methods import gaussian
from vsray.methods.harmonics import DAYS_PER_YEAR, harmonics
from vsray.methods.profile import week_slots, weekly_profile
from vsray.network import Array, gaps
from vsray.network.clock import DAY, HOUR, Grid
from vsray.network.panel import Channel, Panel
from vsray.network.variables import variable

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
        usual = weekly_profile(columns, panel.grid, weekdays)
        level_scale = gaps.spread(columns, 0)
        anomaly_scale = gaps.spread(columns - usual[week_slots(panel.grid)], 0)
        statistics = (
            np.maximum(anomaly_scale, 1e-3 * level_scale),
            gaps.mean(columns, 0),
            level_scale,
        )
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
    def standard_profile(self) -> Array:
        return gaps.ratio(self.usual - self.mean, self.level_scale, 0)

    def standardised(self, values: Array) -> Array:
        """Turn readings (steps, channels) into standard deviations from their mean."""
        columns = _columns(values, self.channels, self.rooted)
        return gaps.ratio(columns - self.mean, self.level_scale, 0) + 0 * columns

    def physical(self, standardised: Array) -> Array:
        return self.unscaled(standardised * self.level_scale + self.mean)

    def anomalies(self, panel: Panel) -> Array:
        """Return the departures from the profile, shape (steps, columns), with NaN in the gaps.

        A channel that never varied in training tells nothing, and is all gaps.
        """
        departures = (
            _columns(panel.values, self.channels, self.rooted) - self.usual[week_slots(panel.grid)]
        )
        return gaps.ratio(departures, self.anomaly_scale)

    def levels(self, anomalies: Array, grid: Grid) -> Array:
        """Turn departures from the profile into departures from the mean."""
        columns = anomalies * self.anomaly_scale + self.usual[week_slots(grid)]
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
    roots = np.sqrt(np.maximum(values, 0))
    values = roots if rooted.all() else np.where(rooted, roots, values)
    circular = _circular(channels)
    angles = np.radians(values[:, circular])
    values[:, circular] = np.sin(angles)
    return np.hstack([values, np.cos(angles)]) if circular.any() else values


def bounded(values: Array, channels: tuple[Channel, ...]) -> Array:
    """Bring `values` (steps, channels) within each variable's physical range, as float32."""
    result = np.empty(values.shape, np.float32)
    start = 0
    for name, run in groupby(channel.variable for channel in channels):
        columns = slice(start, start + len(list(run)))
        result[:, columns] = variable(name).bounded(values[:, columns])
        start = columns.stop
    return result


@dataclass(frozen=True)
class Features:
    """A recipe, with all that it learned from the training readings."""

    recipe: Recipe
    horizon: int
    inputs: Scaler
    targets: Scaler
    precision: Array
    """The inverse correlation of the inputs' columns, from which their gaps are filled."""
    reliance: Array
    """Regression of the targets' columns on the inputs', which tells what a gap costs."""

    @classmethod
    def fitted(cls, recipe: Recipe, inputs: Panel, targets: Panel, horizon: int) -> Self:
        """Learn from the readings in `targets`, and from the inputs at the steps that have any."""
        rows = gaps.shifted(np.asarray(targets.mask.any(axis=1, keepdims=True)), -horizon, False)
        inputs = inputs.where(rows)
        input_scaler = Scaler.fitted(inputs, recipe.root)
        target_scaler = Scaler.fitted(targets, recipe.root)
        earlier = gaps.shifted(input_scaler.anomalies(inputs), horizon)
        anomalies = target_scaler.anomalies(targets)
        sample = gaps.sample_rows(anomalies, _CORRELATED_ROWS)
        earlier = earlier[sample]
        among = gaussian.valid_correlation(*gaussian.anomaly_correlation(earlier, earlier))
        towards, _ = gaussian.anomaly_correlation(earlier, anomalies[sample])
        precision = np.linalg.inv(among)
        reliance = precision @ gaps.filled(towards)
        return cls(recipe, horizon, input_scaler, target_scaler, precision, reliance)

    def matrix(self, inputs: Panel) -> Array:
        """Return the features, shape (steps, features), as float32 without gaps.

        Row t depends on no reading later than t - horizon. The first reading stands in for those
        before it.
        """
        grid = inputs.grid
        # Gaps are filled as anomalies, so that with every input silent the profile remains.
        known = gaussian.conditional_fill(self.inputs.anomalies(inputs), self.precision)
        if self.recipe.robust:
            known = gaussian.restrained(known, self.precision)
        if self.recipe.levels:
            known = self.inputs.levels(known, grid)
        known = gaps.shifted(known, self.horizon, 0)
        parts = [known[np.maximum(np.arange(len(grid)) - lag, 0)] for lag in self.recipe.lags]
        parts += [gaps.trailing_mean(known, steps) for steps in self.recipe.window_steps(grid.step)]
        day, time_of_day = grid.calendar
        if self.recipe.clock:
            parts += [harmonics(time_of_day / DAY, 3), np.eye(7)[grid.weekday]]
        if self.recipe.season:  # more harmonics would not carry over to months unseen in training
            parts.append(harmonics(day / DAYS_PER_YEAR, 1))
        return np.hstack([np.empty((len(grid), 0)), *parts], dtype=np.float32)

    def encode(self, targets: Panel) -> Array:
        """Return what an estimator learns, shape (steps, columns), with NaN in the gaps."""
        anomalies = self.targets.anomalies(targets)
        return self.targets.levels(anomalies, targets.grid) if self.recipe.levels else anomalies

    def decode(self, scaled: Array, grid: Grid) -> Panel:
        return self.targets.decode(scaled, grid, self.recipe.levels)

    def lost(self, inputs: Panel, start: int = 0) -> Array:
        """Return the missing share of what the inputs tell of a target, from row `start` on."""
        missing = gaps.shifted(np.isnan(self.inputs.anomalies(inputs)), self.horizon, True)[start:]
        lost = gaussian.lost_share(missing, self.precision, self.reliance)
        return lost[:, : len(self.targets.channels)]
