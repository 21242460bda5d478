"""Changes in daily series: a station's error against its peers, and the whole network's level.

Series have the shape (days, stations), with NaN in the gaps, and a day is a row number. `missing`
marks the days on which no station has a reading, shape (days,). Every threshold is in multiples of
how much the same statistic varied in the training period.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from vsray.methods.harmonics import DAYS_PER_YEAR, harmonics
from vsray.network import Array, gaps

QUIET_DAYS = 14  # after a station's alert, it gets no other
FEWEST_DAYS = 14  # of history, to know how much the errors vary
_BASELINE_DAYS = 21
_MOST_OF_A_YEAR = 330  # days


class ShiftTest(NamedTuple):
    """A test of the mean of the latest `days`."""

    days: int
    against_recent: bool
    """Whether the baseline is the three weeks before those days, or else the training period."""
    threshold: float


SUDDEN = ShiftTest(12, True, 4.2)
_GROSS = ShiftTest(3, True, 7.0)
_CREEPING = ShiftTest(28, False, 8.0)
_AFTER_A_PAUSE = {_GROSS: _CREEPING._replace(days=1), SUDDEN: _CREEPING._replace(days=7)}
"""What replaces a test for a station that has no recent weeks. These are quicker, so that it is
named before the peers that it misleads."""
MEMORY = SUDDEN.days + _BASELINE_DAYS
"""How many days the tests look back."""
_NETWORK = ShiftTest(21, False, 3.0)


class Change(NamedTuple):
    column: int
    detected: int
    since: int
    until: int
    """The end of the days from which `shift` is estimated."""
    shift: float
    ended: int | None = None

    def level_before(self, series: Array) -> float:
        """Return the level of a series from which this is a shift."""
        return float(gaps.mean(series[self.since : self.until], self.shift) - self.shift)


def _trailing_mean(series: Array, days: int) -> Array:
    return pd.DataFrame(series).rolling(days, min_periods=max(int(0.7 * days), 1)).mean().to_numpy()


def _statistic(series: Array, test: ShiftTest) -> Array:
    latest = _trailing_mean(series, test.days)
    if not test.against_recent:
        return latest
    baseline = pd.DataFrame(series).rolling(_BASELINE_DAYS, min_periods=_BASELINE_DAYS // 4).mean()
    return latest - baseline.shift(test.days).to_numpy()


def _supplied(missing: Array, test: ShiftTest) -> Array:
    """Return the share of each day's baseline that is not `missing`, shape (days, 1)."""
    supplied = pd.DataFrame(~missing).rolling(_BASELINE_DAYS, min_periods=1).mean()
    return supplied.shift(test.days, fill_value=1).to_numpy()


def _least_statistic(series: Array, test: ShiftTest, missing: Array) -> Array:
    """Return the statistic with each `missing` day counted against a change.

    Such a day may have been as usual as the training period. Or, in a baseline, it may have been
    like the tested days, whose level would then be nothing new.
    """
    if test.against_recent:
        return _statistic(series, test) * _supplied(missing, test)
    return _statistic(np.where(missing[:, None], 0, series), test)


def _spread(history: Array, test: ShiftTest) -> Array:
    """Return the root mean square of a test's statistic in training, shape (stations,).

    A short history shows too little of the slow variation. So the spread is never taken to be much
    under that of a first-order autoregression with the same variance and lag-1 correlation.
    """
    observed = np.sqrt(gaps.mean(_statistic(history, test) ** 2, 0))
    variance = gaps.mean(history**2, 0)
    correlation = np.clip(gaps.ratio(gaps.mean(history[1:] * history[:-1], 0), variance, 0), 0, 0.8)
    share = 1 / test.days + (1 / _BASELINE_DAYS if test.against_recent else 0)
    share_if_correlated = np.minimum(share * (1 + correlation) / (1 - correlation), 1)
    spread = np.maximum(observed, 0.85 * np.sqrt(variance * share_if_correlated))
    # The errors of a short history are those of a model that is overfitted to it.
    days = (~np.isnan(history)).sum(axis=0)
    inflation = np.sqrt(1 + (2 * _BASELINE_DAYS / np.maximum(days, 1)) ** 2)
    return np.where(days >= FEWEST_DAYS, spread * inflation, np.nan)


def is_tested(errors: Array) -> Array:
    """Mark the stations whose last days have enough errors for a moderate fault to show."""
    latest = [_statistic(errors, test)[-3:] for test in (SUDDEN, _CREEPING)]
    return ~np.isnan(np.vstack(latest)).all(axis=0)


@dataclass(frozen=True)
class DailyTests:
    history: Array
    """The daily errors of the training period."""
    negligible: Array
    """For each station, the shift below which there is no alert, however clear it is."""

    def bound(self, test: ShiftTest) -> Array:
        """Return the statistic beyond which each station has an alert.

        A fault in training inflates a station's spread, and would hide later ones. So the ratio of
        its spread to its noise from day to day is capped at the network's median.
        """
        spread = _spread(self.history, test)
        noise = gaps.mean(np.abs(np.diff(self.history, axis=0)))
        cap = noise * gaps.quantiles(gaps.ratio(spread, noise)[:, None], [0.5])[0]
        return np.maximum(test.threshold * np.minimum(spread, cap), self.negligible)

    def first_change(self, errors: Array, quiet_until: Array, missing: Array) -> Change | None:
        """Find the clearest change on the first day that has one, from `quiet_until` on."""
        statistics = {
            test: _least_statistic(errors, test, missing) for test in (_GROSS, SUDDEN, _CREEPING)
        }
        for test, substitute in _AFTER_A_PAUSE.items():
            # Weeks that were not supplied are no pause: they may show that the level is not new.
            paused = np.isnan(statistics[test]) * _supplied(missing, test)
            statistics[substitute] = _least_statistic(errors, substitute, missing) * paused
        ratios = [gaps.ratio(np.abs(statistics[test]), self.bound(test)) for test in statistics]
        may_alert = (np.arange(len(errors))[:, None] >= quiet_until) & ~np.isnan(errors)
        excess = gaps.filled(np.array(ratios)) * may_alert
        days = np.flatnonzero((excess > 1).any(axis=(0, 2)))
        if not days.size:
            return None
        day = int(days[0])
        number, column = divmod(int(excess[:, day].argmax()), errors.shape[1])
        test = list(statistics)[number]
        sign = np.sign(statistics[test][day, column])
        return _located(errors[:, column], column, day, test, sign)


def _located(series: Array, column: int, detected: int, test: ShiftTest, sign: float) -> Change:
    """Date a change at the split that leaves the days before and after it most unlike."""
    until = _before_reversal(series, detected, test, sign)
    splits = []
    for since in range(max(detected - max(2 * test.days, 14), 1), detected + 1):
        before = series[max(since - _BASELINE_DAYS, 0) : since]
        after = series[since:until]
        shift = gaps.mean(after, 0) - (gaps.mean(before, 0) if test.against_recent else 0)
        count = np.sum(~np.isnan(after))
        clarity = sign * shift * np.sqrt(count / (1 + count / _BASELINE_DAYS))
        splits.append((0 if np.isnan(series[since]) else clarity, since, shift))
    _, since, shift = max(splits)
    return Change(column, detected, since, until, float(shift))


def _before_reversal(series: Array, detected: int, test: ShiftTest, sign: float) -> int:
    """Return the end of the days that tell a change's size: its quiet days, or fewer.

    A later change that goes as far the other way must not be averaged in.
    """
    first = max(detected + 1 - test.days, 0)
    baseline = series[max(first - _BASELINE_DAYS, 0) : first]
    departures = sign * (series - (gaps.mean(baseline, 0) if test.against_recent else 0))
    size = gaps.mean(departures[first : detected + 1], 0)
    later = departures[detected + 1 : detected + QUIET_DAYS]
    reversed_days = np.flatnonzero(_trailing_mean(later, _GROSS.days) < -abs(size))
    if reversed_days.size:
        return detected + 1 + max(int(reversed_days[0]) - _GROSS.days + 1, 0)
    return detected + 1 + len(later)


def with_end(series: Array, change: Change) -> Change:
    """End a change in the first week that is back within a third of its shift, if there is one."""
    level = change.level_before(series)
    share = (series - level) / change.shift
    sound_weeks = np.flatnonzero(_trailing_mean(share[change.detected :], 7) < 1 / 3)
    if not sound_weeks.size:
        return change
    last = change.detected + int(sound_weeks[0])
    week = range(max(last - 6, change.detected), last)
    ended = next((day for day in week if share[day] < 0.5), last)
    if not change.since < ended < change.until:
        return change._replace(ended=ended)
    # The sound days would hide part of the shift, and its end would look like another fault.
    shift = gaps.mean(series[change.since : ended], 0) - level
    return change._replace(until=ended, shift=float(shift), ended=ended)


def unusual_level(levels: Array, weekday: Array, learned_days: int) -> tuple[Array, ShiftTest]:
    """Return the network's daily level less what is usual, and the test that suits it.

    `levels` is (days, hours of the day). What is usual goes by the weekday and, if the history has
    a whole year, by the season. The hours that the weather moves least count most.
    """
    seasonal = np.sum(~np.isnan(levels[:learned_days]).all(axis=1)) >= _MOST_OF_A_YEAR
    design = np.eye(7)[weekday]
    if seasonal:
        design = np.hstack([design, harmonics(np.arange(len(levels)) / DAYS_PER_YEAR, 2)])
    residuals = np.full_like(levels, np.nan)
    for hour, level in enumerate(levels.T):
        known = np.flatnonzero(~np.isnan(level[:learned_days]))
        if known.size:
            residuals[:, hour] = level - design @ np.linalg.lstsq(design[known], level[known])[0]
    smoothed = _trailing_mean(residuals[:learned_days], _NETWORK.days if seasonal else 7)
    variance = gaps.mean(smoothed**2)
    floored = np.maximum(variance, 0.2 * gaps.mean(variance))
    weight = gaps.ratio(np.ones(len(variance)), floored**2, 0)
    covered = ~np.isnan(residuals) @ weight
    mean = gaps.ratio(gaps.filled(residuals) @ weight, covered)
    test = _NETWORK._replace(against_recent=not seasonal)
    return np.where(covered > weight.sum() / 2, mean, np.nan), test


def network_changes(
    level: Array, test: ShiftTest, learned_days: int, first_day: int, missing: Array
) -> list[Change]:
    """Find the changes in an `unusual_level`. Each lasts until it is under half the threshold."""
    bound = test.threshold * _spread(level[:learned_days, None], test)
    statistic = gaps.ratio(_least_statistic(level[:, None], test, missing), bound)[:, 0]
    excess = np.where(missing, np.nan, np.abs(statistic))
    changes: list[Change] = []
    day = first_day
    while (over := np.flatnonzero(excess[day:] > 1)).size:
        day += int(over[0])
        change = _located(level, 0, day, test, np.sign(statistic[day]))
        if changes:  # the earlier one has given way to this
            since = max(change.since, changes[-1].detected + 1)
            change = change._replace(since=since)
            changes[-1] = changes[-1]._replace(ended=min(changes[-1].ended or since, since))
        calm = np.flatnonzero(excess[day:] < 0.5)
        day = day + int(calm[0]) if calm.size else len(level)
        # Against the recent past, any lasting change soon becomes the new usual.
        has_ended = calm.size and not test.against_recent
        changes.append(change._replace(ended=day) if has_ended else change)
    return changes
