"""Features, from one declarative recipe. Every window is finite and ends at the present."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from vsray.methods import gaussian
from vsray.methods.profile import week_slots, weekly_profile
from vsray.network import Array, gaps
from vsray.network.clock import DAY, HOUR, Grid
from vsray.network.panel import Channel, Panel
from vsray.network.variables import variable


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

    @property
    def uses_inputs(self) -> bool:
        return bool(self.lags or self.windows)

    def window_steps(self, step: int) -> list[int]:
        """The windows, less those that the lags already span."""
        return sorted({n for window in self.windows if (n := window // step) > len(self.lags)})

    def memory(self, step: int) -> int:
        """How many earlier steps a row's features depend on."""
        return max([0, *self.lags, *(window - 1 for window in self.window_steps(step))])


@dataclass(frozen=True)
class Scaler:
    """Turns channels into unit-sized columns, and back.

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
        """Traffic follows the week, but the weekdays' means of weather are chance, and only put a
        step into every midnight. The profile that leaves the smaller changes tells which holds."""
        daily, weekly = (cls.fitted(panel, root, weekdays) for weekdays in (False, True))
        left = (
            each.anomalies(panel) * gaps.ratio(each.anomaly_scale, each.level_scale)
            for each in (daily, weekly)
        )
        without, with_weekdays = (np.nansum(np.diff(each, axis=0) ** 2) for each in left)
        return weekly if with_weekdays < 0.97 * without else daily

    @property
    def standard_profile(self) -> Array:
        return gaps.ratio(self.usual - self.mean, self.level_scale, 0)

    def standardised(self, values: Array) -> Array:
        """Readings (steps, channels) as departures from their mean, with NaN in the gaps."""
        columns = _columns(values, self.channels, self.rooted)
        return gaps.ratio(columns - self.mean, self.level_scale, 0) + 0 * columns

    def physical(self, standardised: Array) -> Array:
        return self.unscaled(standardised * self.level_scale + self.mean)

    def anomalies(self, panel: Panel) -> Array:
        """Departures from the profile, shape (steps, columns), with NaN in the gaps.

        A channel that never varied in training tells nothing, and is all gaps.
        """
        departures = (
            _columns(panel.values, self.channels, self.rooted) - self.usual[week_slots(panel.grid)]
        )
        return gaps.ratio(departures, self.anomaly_scale)

    def levels(self, anomalies: Array, grid: Grid) -> Array:
        """The same readings as departures from their mean."""
        columns = anomalies * self.anomaly_scale + self.usual[week_slots(grid)]
        return gaps.ratio(columns - self.mean, self.level_scale, 0)

    def decode(self, scaled: Array, grid: Grid, levels: bool) -> Panel:
        """From anomalies or levels to values in the variables' units, within physical bounds."""
        if levels:
            return Panel(grid, self.channels, self.physical(scaled))
        columns = scaled * self.anomaly_scale + self.usual[week_slots(grid)]
        return Panel(grid, self.channels, self.unscaled(columns))

    def unscaled(self, columns: Array) -> Array:
        values, cosines = np.hsplit(columns, [len(self.channels)])
        circular = _circular(self.channels)
        values[:, circular] = np.degrees(np.arctan2(values[:, circular], cosines))
        values[:, self.rooted] = np.maximum(values[:, self.rooted], 0) ** 2
        return bounded(values, self.channels)


def _circular(channels: tuple[Channel, ...]) -> Array:
    return np.array([variable(channel.variable).circular for channel in channels], bool)


def _columns(values: Array, channels: tuple[Channel, ...], rooted: Array) -> Array:
    values, circular = values.copy(), _circular(channels)
    np.sqrt(np.maximum(values, 0), out=values, where=rooted)
    angles = np.radians(values[:, circular])
    values[:, circular] = np.sin(angles)
    return np.hstack([values, np.cos(angles)])


def bounded(values: Array, channels: tuple[Channel, ...]) -> Array:
    """`values` (steps, channels) brought within each variable's physical range, as float32."""
    names = np.array([channel.variable for channel in channels])
    result = np.empty(values.shape, np.float32)
    for name in set(names):
        result[:, names == name] = variable(name).bounded(values[:, names == name])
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
        """From the readings in `targets`, and from the inputs at the steps that have any."""
        rows = _shifted(np.asarray(targets.mask.any(axis=1, keepdims=True)), -horizon, False)
        inputs = inputs.where(rows)
        given, wanted = Scaler.fitted(inputs, recipe.root), Scaler.fitted(targets, recipe.root)
        columns = np.hstack([_shifted(given.anomalies(inputs), horizon), wanted.anomalies(targets)])
        correlation, overlap = gaussian.anomaly_correlation(columns, columns)
        count = len(given.mean)
        among = gaussian.valid_correlation(correlation[:count, :count], overlap[:count, :count])
        precision = np.linalg.inv(among)
        reliance = precision @ gaps.filled(correlation[:count, count:])
        return cls(recipe, horizon, given, wanted, precision, reliance)

    def matrix(self, inputs: Panel) -> Array:
        """Shape (steps, features), float32, without gaps.

        Row t depends on no reading later than t - horizon. The first reading stands in for those
        before it.
        """
        rows, grid = np.arange(len(inputs.grid)), inputs.grid
        # Gaps are filled as anomalies, so that with every input silent the profile remains.
        known = gaussian.conditional_fill(self.inputs.anomalies(inputs), self.precision)
        known = self.inputs.levels(known, grid) if self.recipe.levels else known
        known = _shifted(known, self.horizon, 0)
        parts = [known[np.maximum(rows - lag, 0)] for lag in self.recipe.lags]
        parts += [gaps.trailing_mean(known, n) for n in self.recipe.window_steps(grid.step)]
        parts += [clock_features(grid)] if self.recipe.clock else []
        parts += [season_features(grid)] if self.recipe.season else []
        return np.hstack([np.empty((len(grid), 0)), *parts], dtype=np.float32)

    def encode(self, targets: Panel) -> Array:
        """What an estimator learns: shape (steps, columns), with NaN in the gaps."""
        anomalies = self.targets.anomalies(targets)
        return self.targets.levels(anomalies, targets.grid) if self.recipe.levels else anomalies

    def decode(self, scaled: Array, grid: Grid) -> Panel:
        return self.targets.decode(scaled, grid, self.recipe.levels)

    def lost(self, inputs: Panel, start: int = 0) -> Array:
        """The missing share of what the inputs tell about each target, from row `start` on."""
        missing = _shifted(np.isnan(self.inputs.anomalies(inputs)), self.horizon, True)[start:]
        lost = gaussian.lost_share(missing, self.precision, self.reliance)
        return lost[:, : len(self.targets.channels)]


def clock_features(grid: Grid) -> Array:
    """Three harmonics of the local day, and an indicator for each day of the week."""
    angles = 2 * np.pi * np.outer(grid.calendar[1] / DAY, [1, 2, 3])
    return np.hstack([np.sin(angles), np.cos(angles), np.eye(7)[grid.weekday]])


def season_features(grid: Grid) -> Array:
    """One harmonic of the year: more would not carry over to months that training has not seen."""
    angle = 2 * np.pi * grid.calendar[0] / 365.2425
    return np.column_stack([np.sin(angle), np.cos(angle)])


def _shifted(values: Array, steps: int, fill: float = np.nan) -> Array:
    """Rows moved `steps` later."""
    if not steps:
        return values
    moved = np.roll(values, steps, axis=0)
    moved[slice(steps) if steps > 0 else slice(steps, None)] = fill
    return moved
