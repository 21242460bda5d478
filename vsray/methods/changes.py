"""Changes in daily series: a station's error against its peers, and the whole network's level.

Every threshold is in multiples of how much the same statistic varied while the plan was trained.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from vsray.network import Array, gaps

COOLING = 14
"""The days after a station's alert in which it gets no other."""
FEWEST_DAYS = 14
"""Of history, to know how much the errors vary."""
_BASELINE = 21
_YEAR, _MOST_OF_A_YEAR = 365.2425, 330


class Test(NamedTuple):
    days: int
    """The latest days, whose mean is tested."""
    against_recent: bool
    """Against the three weeks before them, or else against the training period."""
    threshold: float


MAIN_TEST = Test(12, True, 4.2)
_GROSS, _CREEPING = Test(3, True, 7.0), Test(28, False, 8.0)
_TESTS = (_GROSS, MAIN_TEST, _CREEPING)
_AFTER_A_PAUSE = (_CREEPING._replace(days=1), _CREEPING._replace(days=7))
"""In place of the first two, for a station that has no recent weeks to be held against. They are
quicker, so that it is named before the peers that it misleads."""
MEMORY = MAIN_TEST.days + _BASELINE
"""How many days the tests look back."""
_NETWORK_DAYS, _NETWORK_THRESHOLD = 21, 3.0


class Change(NamedTuple):
    """Its days are row numbers."""

    column: int
    found: int
    since: int
    until: int
    """The end of the days from which `shift` is estimated."""
    shift: float


def _mean(series: Array, days: int) -> pd.DataFrame:
    return pd.DataFrame(series).rolling(days, min_periods=max(int(0.7 * days), 1)).mean()


def _statistic(series: Array, test: Test) -> Array:
    earlier = (
        pd.DataFrame(series).rolling(_BASELINE, min_periods=_BASELINE // 4).mean().shift(test.days)
    )
    return (_mean(series, test.days) - (earlier if test.against_recent else 0)).to_numpy()


def _supplied(missing: Array, test: Test) -> Array:
    """Return the share of each day's baseline that is not `missing`, shape (days, 1)."""
    supplied = pd.DataFrame(~missing).rolling(_BASELINE, min_periods=1).mean()
    return supplied.shift(test.days, fill_value=1).to_numpy()


def _least_statistic(series: Array, test: Test, missing: Array) -> Array:
    """Return the statistic with each `missing` day counted against a change.

    Such a day may have been as usual as the training period. Or, in a baseline, it may have been
    like the tested days, whose level would then be nothing new.
    """
    if test.against_recent:
        return _statistic(series, test) * _supplied(missing, test)
    return _statistic(np.where(missing[:, None], 0, series), test)


def _spread(history: Array, test: Test) -> Array:
    """A short history shows too little of the slow variation. So the spread is never taken to be
    much under that of days which each resemble the last as much as these do."""
    seen = np.sqrt(gaps.mean(_statistic(history, test) ** 2, 0))
    single, days = np.sqrt(gaps.mean(history**2, 0)), (~np.isnan(history)).sum(axis=0)
    lasting = np.clip(gaps.ratio(gaps.mean(history[1:] * history[:-1], 0), single**2, 0), 0, 0.8)
    share = (1 + lasting) / (1 - lasting) * (1 / test.days + test.against_recent / _BASELINE)
    # The errors of a short history are those of a model that has all but learned it by heart.
    doubt = np.sqrt(1 + (2 * _BASELINE / np.maximum(days, 1)) ** 2)
    return np.where(
        days >= FEWEST_DAYS,
        np.maximum(seen, 0.85 * single * np.sqrt(np.minimum(share, 1))) * doubt,
        np.nan,
    )


def is_tested(errors: Array) -> Array:
    """For each station, whether the last days have enough errors for a moderate fault to show."""
    latest = [_statistic(errors, each)[-3:] for each in (MAIN_TEST, _CREEPING)]
    return ~np.isnan(np.vstack(latest)).all(axis=0)


@dataclass(frozen=True)
class DailyTests:
    history: Array
    """The daily errors of the training period, shape (days, stations)."""

    least: Array
    """For each station, the smallest shift that is worth an alert, however clear a smaller one
    is."""

    def bound(self, test: Test) -> Array:
        """A station that had a fault in training must not be deaf for good. So none is taken to
        wander more, for its noise from day to day, than the median station does."""
        spread, noise = (
            _spread(self.history, test),
            gaps.mean(np.abs(np.diff(self.history, axis=0))),
        )
        usual = noise * gaps.quantiles(gaps.ratio(spread, noise)[:, None], [0.5])[0]
        return np.maximum(test.threshold * np.minimum(spread, usual), self.least)

    def first(self, errors: Array, quiet_until: Array, missing: Array) -> Change | None:
        """Find the clearest change on the first day that has one.

        `missing` marks the days on which no station has a reading, shape (days,).
        """
        tests = (*_TESTS, *_AFTER_A_PAUSE)
        statistics = [_least_statistic(errors, each, missing) for each in _TESTS]
        for number, stand_in in enumerate(_AFTER_A_PAUSE):
            # Weeks that were not supplied are no pause: they may show that the level is not new.
            paused = np.isnan(statistics[number]) * _supplied(missing, _TESTS[number])
            statistics.append(_least_statistic(errors, stand_in, missing) * paused)
        bounds = np.array([self.bound(each) for each in tests])
        may_speak = (np.arange(len(errors))[:, None] >= quiet_until) & ~np.isnan(errors)
        excess = gaps.filled(gaps.ratio(np.abs(statistics), bounds[:, None])) * may_speak
        if not (days := np.flatnonzero((excess > 1).any(axis=(0, 2)))).size:
            return None
        day = int(days[0])
        test, column = np.unravel_index(excess[:, day].argmax(), excess[:, day].shape)
        sign = np.sign(statistics[test][day, column])
        return _located(errors[:, column], int(column), day, tests[test], sign)


def _located(series: Array, column: int, found: int, test: Test, sign: float) -> Change:
    """At the split that leaves the days before and after it most unlike."""
    until, best = min(found + COOLING, len(series)), []
    for since in range(max(found - max(2 * test.days, 14), 1), found + 1):
        before, after = series[max(since - _BASELINE, 0) : since], series[since:until]
        shift = gaps.mean(after, 0) - (gaps.mean(before, 0) if test.against_recent else 0)
        count = np.sum(~np.isnan(after))
        best.append(
            (
                sign * shift * np.sqrt(count / (1 + count / _BASELINE)) * ~np.isnan(series[since]),
                since,
                shift,
            )
        )
    _, since, shift = max(best)
    return Change(column, found, since, until, float(shift))


def end_of(series: Array, change: Change) -> int | None:
    """The first day of the first week that is back within a third of the shift, if there is one."""
    level = gaps.mean(series[change.since : change.until], 0) - change.shift
    share = (series - level) / change.shift
    weeks = np.flatnonzero(_mean(share[change.found :], 7).to_numpy()[:, 0] < 1 / 3)
    if not len(weeks):
        return None
    last = change.found + int(weeks[0])
    return next((day for day in range(max(last - 6, change.found), last) if share[day] < 0.5), last)


def cut_short(series: Array, change: Change, ended: int | None) -> Change:
    """Return the change with its shift estimated from the days before it `ended` alone.

    The sound days after those would hide part of it, and its end would look like another fault.
    """
    if ended is None or not change.since < ended < change.until:
        return change
    level = gaps.mean(series[change.since : change.until], 0) - change.shift
    shift = gaps.mean(series[change.since : ended], 0) - level
    return change._replace(until=ended, shift=float(shift))


def unusual_level(levels: Array, weekday: Array, learned_days: int) -> tuple[Array, Test]:
    """The network's daily level less what is usual, and the test that suits it.

    `levels` is (days, hours of the day). What is usual goes by the weekday and, if the history has
    a whole year, by the season. The hours that the weather moves least count most.
    """
    seasonal = np.sum(~np.isnan(levels[:learned_days]).all(axis=1)) >= _MOST_OF_A_YEAR
    angle = 2 * np.pi * np.outer(np.arange(len(levels)) / _YEAR, [1, 2] if seasonal else [])
    design, left = np.hstack([np.eye(7)[weekday], np.sin(angle), np.cos(angle)]), levels.copy()
    for own in left.T:
        known = np.flatnonzero(~np.isnan(own[:learned_days]))
        own -= design @ np.linalg.lstsq(design[known], own[known])[0] if len(known) else np.nan
    variance = gaps.mean(
        _mean(left[:learned_days], _NETWORK_DAYS if seasonal else 7).to_numpy() ** 2
    )
    weight = gaps.ratio(
        np.ones(len(variance)), np.maximum(variance, 0.2 * gaps.mean(variance)) ** 2, 0
    )
    covered = ~np.isnan(left) @ weight
    level = gaps.ratio(gaps.filled(left) @ weight, covered * (covered > weight.sum() / 2))
    return level, Test(_NETWORK_DAYS, not seasonal, _NETWORK_THRESHOLD)


def network_changes(
    left: Array, test: Test, learned_days: int, first_day: int, missing: Array
) -> list[tuple[Change, int | None]]:
    """Each with the day on which it was over, if it is. It lasts until it has shrunk to half the
    threshold, so that one event is one change."""
    bound = test.threshold * _spread(left[:learned_days, None], test)
    statistic = gaps.ratio(_least_statistic(left[:, None], test, missing), bound)[:, 0]
    excess = np.where(missing, np.nan, np.abs(statistic))
    found = []
    day = first_day
    while (over := np.flatnonzero(excess[day:] > 1)).size:
        day += int(over[0])
        change = _located(left, 0, day, test, np.sign(statistic[day]))
        calm = np.flatnonzero(excess[change.found :] < 0.5)
        day = change.found + int(calm[0]) if calm.size else len(left)
        # Against the recent past, any lasting change soon becomes the new usual.
        found.append((change, day if calm.size and not test.against_recent else None))
    return found
