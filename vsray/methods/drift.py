"""Drift detection: each station is estimated from its peers, and its daily errors are followed.

Panels hold one variable, at steps of an hour or more. Their days are numbered from the first.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from vsray.methods import changes, gaussian, grouping
from vsray.methods.changes import Change, DailyTests
from vsray.methods.harmonics import harmonics
from vsray.network import Array, gaps
from vsray.network.clock import DAY, HOUR, Grid
from vsray.network.panel import Panel

FEWEST_STATIONS = 3  # of two that disagree, either could be wrong
_NEGLIGIBLE = 0.05  # a share, or an offset in the readings' standard deviations
_RELAPSE_DAYS = 7
_UNDOES = (-1.5, -2 / 3)  # a shift of so many times a drift is its end
_PEERS = 12
_RIDGE_PENALTY = 0.002
_LOG_OFFSET = 0.3  # of the mean, added before the logarithm so that the lowest readings do not rule
_QUANTILES = np.linspace(0.005, 0.995, 100)  # which stand for all of a station's readings


@dataclass(frozen=True)
class Scale:
    """A standard scale for each station, on which a fault is a shift. Arrays are (stations,)."""

    log_offset: Array | None
    """The faults of a quantity that starts at zero are gains, so it is scaled as log(reading +
    log_offset). For any other they are offsets, and this is None."""
    mean: Array
    spread: Array

    @classmethod
    def fitted(cls, history: Panel) -> Self:
        log_offset = None
        if history.variables[0].low == 0:
            log_offset = _LOG_OFFSET * gaps.mean(np.abs(history.values), 0) + 1e-9
        values = _transformed(history.values, log_offset)
        return cls(log_offset, gaps.mean(values, 0), np.maximum(gaps.spread(values, 0), 1e-9))

    @property
    def relative(self) -> bool:
        """Whether the size of a fault is a share of the sound reading, or else in its unit."""
        return self.log_offset is not None

    def scaled(self, panel: Panel) -> Array:
        return (_transformed(panel.values, self.log_offset) - self.mean) / self.spread

    def sizes(self, panel: Panel, column: int, shifts: Array, emphasised: bool = True) -> Array:
        """Return the size of each fault that would have raised a station's scaled readings so much.

        A shift is a mean in which high readings are `emphasised`, as in the daily errors, or not.
        """
        if self.log_offset is None:
            return shifts * self.spread[column]
        log_offset = self.log_offset[column]
        typical = gaps.quantiles(panel.values[:, [column]], _QUANTILES, 0)
        readings = np.maximum(typical, 0)
        gains = np.geomspace(0.02, 50, 400)
        sound = readings / gains + log_offset
        weights = _emphasis(sound, log_offset) if emphasised else np.ones_like(sound)
        raised = np.log((readings + log_offset) / sound)
        mean_shifts = gaps.ratio((raised * weights).sum(axis=0), weights.sum(axis=0), 0)
        return np.asarray(np.interp(shifts * self.spread[column], mean_shifts, gains) - 1)

    def network_sizes(self, panel: Panel, shifts: Array) -> Array:
        """Return the median `sizes` of shifts in the network's level, at the reporting stations."""
        columns = np.flatnonzero(panel.mask.any(axis=0)).tolist()
        sizes = [self.sizes(panel, column, shifts, emphasised=False) for column in columns]
        return np.asarray(np.median(sizes, axis=0))


class Course(NamedTuple):
    """The size of a change while it lasts, and the same measure on each day of the panel."""

    size: float
    days: Array

    @classmethod
    def of(cls, series: Array, change: Change, sizes: Callable[[Array], Array]) -> Self:
        """`sizes` turns shifts of the daily `series` into the sizes of faults."""
        shifts = series - change.level_before(series)
        mean = gaps.mean(shifts[change.since : change.ended], change.shift)
        return cls(float(sizes(mean)), sizes(shifts))


@dataclass(frozen=True)
class PeerRegression:
    """A ridge regression of one station's scaled readings on those of its peers."""

    peers: list[int]
    precision: Array
    """The inverse of the peers' correlations, by which their gaps are filled."""
    coefficients: Array
    hour_weights: Array
    """The weight of each hour of the day in a day's mean error, shape (24,)."""

    @classmethod
    def fitted(cls, scaled: Array, grid: Grid, column: int, peers: list[int]) -> Self:
        inputs = scaled[:, peers]
        correlation = gaussian.valid_correlation(*gaussian.anomaly_correlation(inputs, inputs))
        precision = np.linalg.inv(correlation)
        present = ~np.isnan(scaled[:, column])
        design = _design(inputs, precision, grid)[present]
        target = scaled[present, column]
        penalty = _RIDGE_PENALTY * max(len(target), 1) * np.eye(design.shape[1])
        coefficients = np.linalg.solve(design.T @ design + penalty, design.T @ target)

        errors = np.abs(target - design @ coefficients)
        hour = grid.calendar[1][present] // HOUR
        by_hour = gaps.ratio(np.bincount(hour, errors, 24), np.bincount(hour, minlength=24), 1)
        floor = 0.3 * gaps.mean(errors, 1) + 1e-9
        return cls(peers, precision, coefficients, np.maximum(by_hour, floor) ** -2)


def _design(peers: Array, precision: Array, grid: Grid) -> Array:
    """Return features of the peers now, a step ago and over the last day, and of the clock."""
    now = gaussian.conditional_fill(peers, precision)
    last_day = gaps.trailing_means(now, [grid.steps_in(DAY)], np.arange(len(now)))
    earlier = [np.vstack([now[:1], now[:-1]]), *last_day]
    level = now.mean(axis=1, keepdims=True)
    waves = np.column_stack([harmonics(grid.calendar[1] / DAY, 2), np.ones(len(grid))])
    clock = np.hstack([waves, waves * (grid.weekday > 4)[:, None]])
    return np.column_stack([now, now * level, *earlier, now.std(axis=1), clock, clock * level])


@dataclass(frozen=True)
class PeerDriftDetector:
    """It tests a panel that begins with its history, and goes on with the new readings."""

    history: Panel
    scale: Scale
    regressions: list[PeerRegression]

    @classmethod
    def fitted(cls, history: Panel) -> Self:
        scale = Scale.fitted(history)
        scaled = scale.scaled(history)
        regressions = []
        for column, similarity in enumerate(grouping.similarity(scaled, scaled)):
            peers = grouping.most_similar(np.abs(similarity), _PEERS, exclude=[column])
            regressions.append(PeerRegression.fitted(scaled, history.grid, column, peers))
        return cls(history, scale, regressions)

    @property
    def learned_days(self) -> int:
        return int(day_numbers(self.history)[-1]) + 1

    def errors(self, panel: Panel, drifts: Sequence[Change] = ()) -> Array:
        """Return each station's scaled error against its peers by day, shape (days, stations).

        While a station has one of the `drifts`, it is no one's peer.
        """
        scaled = self.scale.scaled(panel)
        sound = scaled.copy()
        for drift in drifts:
            sound[_rows_of(panel, drift), drift.column] = np.nan
        columns = range(len(self.regressions))
        return np.column_stack([self._errors(panel, scaled, column, sound) for column in columns])

    def _errors(self, panel: Panel, scaled: Array, column: int, sound: Array) -> Array:
        """Return one station's daily errors. They need two peers whose readings are `sound`."""
        regression = self.regressions[column]
        peers = sound[:, regression.peers]
        expected = _design(peers, regression.precision, panel.grid) @ regression.coefficients
        weights = regression.hour_weights[panel.grid.calendar[1] // HOUR]
        if self.scale.log_offset is not None:
            level = np.exp(expected * self.scale.spread[column] + self.scale.mean[column])
            weights = weights * _emphasis(level, self.scale.log_offset[column])
        errors = scaled[:, column] - expected
        errors[(~np.isnan(peers)).sum(axis=1) < 2] = np.nan
        return _daily_mean(panel, errors, weights)

    def _tests(self, errors: Array) -> DailyTests:
        negligible = np.full(errors.shape[1], _NEGLIGIBLE)
        if self.scale.relative:
            negligible /= self.scale.spread * (1 + _LOG_OFFSET)
        return DailyTests(errors[: self.learned_days].copy(), negligible)

    def smallest_drifts(self, errors: Array) -> Array:
        """Return the size that is named within two weeks half of the time, or NaN if untested."""
        shifts = self._tests(errors).bound(changes.SUDDEN)
        sizes = np.full(len(shifts), np.nan)
        for column in np.flatnonzero((shifts > 0) & changes.is_tested(errors)).tolist():
            sizes[column] = self.scale.sizes(self.history, column, shifts[column])
        return sizes

    def drifts(self, panel: Panel, errors: Array, first_day: int) -> list[Change]:
        """Find the changes in a panel's `errors` that are detected from `first_day` on.

        A drift moves its peers' errors too. So the clearest is named first, and its station is no
        one's peer until the drift has left the days that the tests look at.
        """
        scaled = self.scale.scaled(panel)
        missing = missing_days(panel)
        next_alert = np.full(len(panel.channels), first_day)
        drifts: list[Change] = []
        today = first_day
        while today < len(errors):
            forgotten = {drift: (drift.ended or len(errors)) + changes.MEMORY for drift in drifts}
            recent = [drift for drift in drifts if forgotten[drift] > today]
            suspects = [drift.column for drift in recent]
            sound = scaled.copy()
            sound[:, suspects] = np.nan
            corrected = errors.copy()
            for column, regression in enumerate(self.regressions):
                if set(suspects) & set(regression.peers):
                    corrected[:, column] = self._errors(panel, scaled, column, sound)
            tests = self._tests(corrected)
            with_own_drifts = corrected.copy()
            for drift in drifts:
                corrected[drift.since : drift.ended, drift.column] -= drift.shift
            for drift in recent:  # its size is known only roughly
                negligible = max(tests.negligible[drift.column], abs(drift.shift) / 3)
                tests.negligible[drift.column] = negligible

            quiet_until = np.maximum(next_alert, today)
            today = min([len(errors), *(forgotten[drift] for drift in recent)])
            if change := tests.first_change(corrected[:today], quiet_until, missing[:today]):
                change = changes.with_end(corrected[:, change.column], change)
                count = len(drifts)
                drifts = _merged(drifts, change, with_own_drifts[:, change.column])
                today = change.detected
                quiet_days = changes.QUIET_DAYS if len(drifts) > count else 1
                next_alert[change.column] = today + quiet_days
        return drifts

    def departures(self, errors: Array) -> Array:
        """Return daily `errors` as the sizes of the faults that would give them."""
        each = enumerate(errors.T)
        return np.column_stack([self.scale.sizes(self.history, n, shifts) for n, shifts in each])

    def drift_course(self, panel: Panel, errors: Array, drift: Change) -> Course:
        sizes = partial(self.scale.sizes, panel[_rows_of(panel, drift)], drift.column)
        return Course.of(errors[:, drift.column], drift, sizes)

    def network_level(self, panel: Panel) -> tuple[Array, changes.ShiftTest]:
        """Return `changes.unusual_level` of the stations' median."""
        median = gaps.quantiles(self.scale.scaled(panel).T, [0.5])[0]
        # The median of two would follow either one's fault.
        enough = panel.mask.sum(axis=1) >= max(FEWEST_STATIONS, len(panel.channels) // 2 + 1)
        day = day_numbers(panel)
        levels = np.full((day[-1] + 1, 24), np.nan)
        levels[day, panel.grid.calendar[1] // HOUR] = np.where(enough, median, np.nan)
        weekday = np.zeros(len(levels), int)
        weekday[day] = panel.grid.weekday
        return changes.unusual_level(levels, weekday, self.learned_days)

    def network_course(self, panel: Panel, level: Array, change: Change) -> Course:
        sizes = partial(self.scale.network_sizes, panel[_rows_of(panel, change)])
        return Course.of(level, change, sizes)


def _merged(drifts: list[Change], new: Change, series: Array) -> list[Change]:
    """Add a change to the drifts, so that those of one station take turns.

    `series` has that station's errors. The change's shift is from the level of its last drift.
    """
    old = next((drift for drift in reversed(drifts) if drift.column == new.column), None)
    if old is None:
        return [*drifts, new]
    ratio = new.shift / old.shift
    following = []
    if old.ended is None or old.ended > new.detected:
        since = max(new.since, old.detected + 1)
        mended = old._replace(ended=since)
        if not _UNDOES[0] < ratio < _UNDOES[1]:
            remaining = new._replace(since=since, shift=old.shift + new.shift, ended=None)
            following = [changes.with_end(series, remaining)]
    elif new.since - _RELAPSE_DAYS <= old.ended and 0 < ratio < 1.5:  # it had never ended
        mended = old._replace(ended=new.ended)
    else:
        mended = old
        following = [new._replace(since=max(new.since, old.ended))]
    return [mended if drift is old else drift for drift in drifts] + following


def _transformed(values: Array, log_offset: Array | None) -> Array:
    if log_offset is None:
        return values.astype(float)
    return np.log(np.maximum(values, 0) + log_offset)


def _emphasis(offset_readings: Array, log_offset: Array) -> Array:
    """Weigh high readings most, since a gain shows there. In low ones, rounding and offsets do."""
    return np.clip(1 - log_offset / offset_readings, 0.2, 1) ** 4


def day_numbers(panel: Panel) -> Array:
    """Return each row's local day, from 0."""
    return panel.grid.calendar[0] - panel.grid.calendar[0][0]


def missing_days(panel: Panel) -> Array:
    """Mark the days on which no station has a reading, shape (days,)."""
    return np.bincount(day_numbers(panel), panel.mask.any(axis=1)) == 0


def _rows_of(panel: Panel, change: Change) -> slice:
    return slice(*np.searchsorted(day_numbers(panel), [change.since, change.ended or np.inf]))


def _daily_mean(panel: Panel, series: Array, weights: Array) -> Array:
    """Return a series' weighted mean on each day that has half of its steps."""
    day = day_numbers(panel)
    present = ~np.isnan(series)
    total = np.bincount(day, gaps.filled(series) * weights)
    mean = gaps.ratio(total, np.bincount(day, present * weights))
    return np.where(np.bincount(day, present) >= panel.grid.steps_in(DAY) / 2, mean, np.nan)
