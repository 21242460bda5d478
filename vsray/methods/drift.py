"""Kept sensors that watch each other: each is estimated from the others, and the errors are
followed from day to day."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from vsray.methods import gaussian
from vsray.methods.changes import COOLING, MAIN_TEST, MEMORY, Change, DailyTests, cut_short, end_of
from vsray.network import Array, gaps
from vsray.network.clock import DAY, HOUR
from vsray.network.panel import Panel

FEWEST_STATIONS = 3
"""Of two that disagree, either could be wrong."""
_NEGLIGIBLE = 0.05  # a gain, or an offset in the readings' spreads
_RELAPSE = 7  # days
_PEERS, _PENALTY = 12, 0.002
_SOFTENING = 0.3  # of the mean, added before the logarithm, so that the lowest readings do not rule


@dataclass(frozen=True)
class Fault:
    station: str
    change: Change
    size: float
    """A gain, for a quantity that starts at zero; else an offset in its unit."""
    ended: int | None = None
    """The day from which it agreed with the others again."""


@dataclass(frozen=True)
class PeerDriftDetector:
    """For the channels of one variable, at steps of an hour or more."""

    softening: Array | None
    """None for a quantity that does not start at zero, whose faults are offsets and not gains."""
    centre: Array
    spread: Array
    peers: list[Array]
    precisions: list[Array]
    weights: list[Array]
    trust: Array
    """The weight of each hour of the day in a day's mean error, shape (24, stations)."""

    @classmethod
    def fitted(cls, history: Panel) -> Self:
        softening = (
            _SOFTENING * gaps.mean(np.abs(history.values), 0) + 1e-9
            if history.variables[0].low == 0
            else None
        )
        plain = _transformed(history.values, softening)
        watch = cls(
            softening,
            gaps.mean(plain, 0),
            np.maximum(gaps.spread(plain, 0), 1e-9),
            [],
            [],
            [],
            np.ones((24, len(history.channels))),
        )
        scaled, hour = watch.scaled(history), history.grid.calendar[1] // HOUR
        correlation, overlap = gaussian.anomaly_correlation(scaled, scaled)
        for column, own in enumerate(scaled.T):
            ranked = np.argsort(
                -np.abs(gaussian.shrunk(correlation[column], overlap[column])), kind="stable"
            )
            among = np.ix_(*[peers := ranked[ranked != column][:_PEERS]] * 2)
            watch.peers.append(peers)
            watch.precisions.append(
                np.linalg.inv(gaussian.valid_correlation(correlation[among], overlap[among]))
            )
            there = ~np.isnan(own)
            design = watch._design(history, scaled, column)[there]
            gram = design.T @ design + _PENALTY * max(there.sum(), 1) * np.eye(design.shape[1])
            watch.weights.append(np.linalg.solve(gram, design.T @ own[there]))
            errors = np.abs(own[there] - design @ watch.weights[-1])
            usual = gaps.ratio(
                np.bincount(hour[there], errors, 24), np.bincount(hour[there], minlength=24), 1
            )
            watch.trust[:, column] = np.maximum(usual, 0.3 * gaps.mean(errors, 1) + 1e-9) ** -2
        return watch

    def scaled(self, panel: Panel) -> Array:
        return (_transformed(panel.values, self.softening) - self.centre) / self.spread

    def _design(self, panel: Panel, scaled: Array, column: int) -> Array:
        """The peers now, a step ago and over the last day, each also by their level; and the
        clock."""
        peers = gaussian.conditional_fill(scaled[:, self.peers[column]], self.precisions[column])
        level, angle = (
            peers.mean(axis=1, keepdims=True),
            2 * np.pi * np.outer(panel.grid.calendar[1] / DAY, [1, 2]),
        )
        waves = np.column_stack([np.sin(angle), np.cos(angle), np.ones(len(angle))])
        clock = np.hstack([waves, waves * (panel.grid.weekday > 4)[:, None]])
        earlier = (
            np.vstack([peers[:1], peers[:-1]]),
            gaps.trailing_mean(peers, panel.grid.steps_in(DAY)),
        )
        return np.hstack(
            [peers, peers * level, *earlier, peers.std(axis=1, keepdims=True), clock, clock * level]
        )

    def errors(self, panel: Panel, columns: Array, doubted: Sequence[int] = ()) -> Array:
        """Of these stations by day, shape (days, columns), on the scale of `scaled`. A day needs
        half of its readings, and two peers that report and are not `doubted`."""
        own = self.scaled(panel)
        peers = np.where(np.isin(np.arange(own.shape[1]), doubted), np.nan, own)
        expected = np.column_stack(
            [self._design(panel, peers, n) @ self.weights[n] for n in columns]
        )
        reporting = np.column_stack([(~np.isnan(peers[:, self.peers[n]])).sum(1) for n in columns])
        weights = self.trust[panel.grid.calendar[1] // HOUR][:, columns]
        if self.softening is not None:
            softened = np.exp(expected * self.spread[columns] + self.centre[columns])
            weights = weights * _emphasis(softened, self.softening[columns])
        return _daily(panel, np.where(reporting >= 2, own[:, columns] - expected, np.nan), weights)

    def size_of(self, panel: Panel, column: int, shift: float, evenly: bool = False) -> float:
        """The gain, or the offset, that moves a station's scaled readings up by `shift` to those
        of `panel`. The shift is a mean as in `errors`, or one over all readings `evenly`."""
        if self.softening is None:
            return float(shift * self.spread[column])
        values, gains = np.maximum(panel.values[:, column], 0), np.geomspace(0.02, 50, 400)
        values, softening = values[~np.isnan(values)][:, None], self.softening[column]
        sound = values / gains + softening
        weights = _emphasis(sound, softening) ** (not evenly)
        moved = gaps.ratio(
            (np.log((values + softening) / sound) * weights).sum(0), weights.sum(0), 0
        )
        return float(np.interp(shift * self.spread[column], moved, gains))

    def _tests(self, errors: Array) -> DailyTests:
        scale = (
            np.ones_like(self.spread) if self.softening is None else self.spread * (1 + _SOFTENING)
        )
        return DailyTests(errors, _NEGLIGIBLE / scale)

    def detectable(self, history: Panel, errors: Array) -> Array:
        """The least gain, or offset, that would more likely than not be named within two weeks."""
        shifts = self._tests(errors).bound(MAIN_TEST)
        return np.array(
            [
                self.size_of(history, n, each) if each > 0 else np.nan
                for n, each in enumerate(shifts)
            ]
        )

    def faults(self, panel: Panel, learned_days: int, first_day: int) -> tuple[list[Fault], Array]:
        """Those found from `first_day` on, and the daily errors.

        A fault moves its peers' errors too. So the clearest is named first, and its station is no
        one's peer until the fault has left the days that the tests look at.
        """
        day, everyone = day_numbers(panel), np.arange(len(panel.channels))
        original, faults, today = self.errors(panel, everyone), list[Fault](), first_day
        missing = missing_days(panel)
        heard = np.full(len(everyone), first_day - 1)
        while today < len(original):
            over = {each: (each.ended or len(original)) + MEMORY for each in faults}
            doubted = {each.change.column for each, end in over.items() if end > today}
            errors, quiet_until = original.copy(), np.maximum(heard + 1, today)
            if (
                touched := np.flatnonzero([not doubted.isdisjoint(each) for each in self.peers])
            ).size:
                errors[:, touched] = self.errors(panel, touched, list(doubted))
            tests = self._tests(errors[:learned_days].copy())
            for fault in faults:
                column, since, found = fault.change.column, fault.change.since, fault.change.found
                errors[since : fault.ended, column] -= fault.change.shift
                quiet_until[column] = max(quiet_until[column], found + COOLING)
                if over[fault] > today:  # its size is known only roughly
                    tests.least[column] = max(tests.least[column], abs(fault.change.shift) / 3)
            today = min([end for end in over.values() if end > today] + [len(original)])
            if change := tests.first(errors[:today], quiet_until, missing[:today]):
                ended = end_of(errors[:, change.column], change)
                change = cut_short(errors[:, change.column], change, ended)
                span = panel[slice(*np.searchsorted(day, [change.since, change.until]))]
                size = self.size_of(span, change.column, change.shift)
                faults = _with(faults, Fault(panel.stations[change.column], change, size, ended))
                today = heard[change.column] = change.found
        return faults, original


def _with(faults: list[Fault], new: Fault) -> list[Fault]:
    """A change that undoes a station's open fault is its end, and one that repeats a fault within
    days of its end shows that it never ended. Neither is a new one."""
    change = new.change
    for old in (each for each in faults if each.station == new.station):
        ended, ratio = old.ended or np.inf, change.shift / old.change.shift
        if ended > change.found and -1.5 < ratio < 0:
            mended = replace(old, ended=max(change.since, old.change.found + 1))
        elif change.since - _RELAPSE <= ended < change.found and 0 < ratio < 1.5:
            mended = replace(old, ended=new.ended)
        else:
            continue
        return [mended if each is old else each for each in faults]
    return [*faults, new]


def _transformed(values: Array, softening: Array | None) -> Array:
    return values.astype(float) if softening is None else np.log(np.maximum(values, 0) + softening)


def _emphasis(softened: Array, softening: Array) -> Array:
    """A gain shows where readings are high. Where they are low, zero errors and rounding rule."""
    return np.clip(1 - softening / softened, 0.2, 1) ** 4


def day_numbers(panel: Panel) -> Array:
    """Each row's local day, from 0."""
    return panel.grid.calendar[0] - panel.grid.calendar[0][0]


def missing_days(panel: Panel) -> Array:
    """Mark the days on which no station has a reading, shape (days,)."""
    return np.bincount(day_numbers(panel), panel.mask.any(axis=1)) == 0


def _daily(panel: Panel, values: Array, weights: Array) -> Array:
    """Weighted means by day, shape (days, columns), of the days that have half of their steps."""
    day, there = day_numbers(panel), ~np.isnan(values)
    total, weight, count = (
        pd.DataFrame(each).groupby(day).sum().reindex(range(day[-1] + 1), fill_value=0).to_numpy()
        for each in (gaps.filled(values) * weights, there * weights, there)
    )
    return gaps.ratio(total, weight * (count >= panel.grid.steps_in(DAY) / 2))
