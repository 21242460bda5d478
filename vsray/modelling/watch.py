"""Kept sensors that watch each other: each is estimated from the others, and the errors are
followed from day to day."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from vsray.methods import gaussian
from vsray.methods.changes import COOLING, MAIN_TEST, Change, DailyTests
from vsray.network import Array, gaps
from vsray.network.clock import DAY, HOUR
from vsray.network.panel import Panel

FEWEST_STATIONS = 3
"""Of two that disagree, either could be wrong."""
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
class Watch:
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

    def errors(self, panel: Panel, columns: Array) -> Array:
        """Of these stations by day, shape (days, columns), on the scale of `scaled`. A day needs
        half of its readings, and of its peers two."""
        scaled = self.scaled(panel)
        errors = np.column_stack(
            [scaled[:, n] - self._design(panel, scaled, n) @ self.weights[n] for n in columns]
        )
        errors[
            np.column_stack(
                [(~np.isnan(scaled[:, self.peers[n]])).sum(axis=1) < 2 for n in columns]
            )
        ] = np.nan
        return _daily(panel, errors, self.trust[panel.grid.calendar[1] // HOUR][:, columns])

    def size_of(self, panel: Panel, column: int, shift: float) -> float:
        """The gain, or the offset, that moves a station's scaled readings up by `shift` to those
        of `panel`."""
        if self.softening is None:
            return float(shift * self.spread[column])
        values, gains = np.maximum(panel.values[:, column], 0), np.geomspace(0.02, 50, 400)
        values = values[~np.isnan(values)][:, None]
        moved = np.log(
            (values + self.softening[column]) / (values / gains + self.softening[column])
        )
        return float(np.interp(shift * self.spread[column], gaps.mean(moved, 0), gains))

    def detectable(self, history: Panel, tests: DailyTests) -> Array:
        """The least gain, or offset, that would more likely than not be named within two weeks."""
        shifts = MAIN_TEST.threshold * tests.spread(MAIN_TEST)
        return np.array(
            [
                self.size_of(history, n, each) if each > 0 else np.nan
                for n, each in enumerate(shifts)
            ]
        )

    def faults(self, panel: Panel, learned_days: int, first_day: int) -> tuple[list[Fault], Array]:
        """Those found from `first_day` on, and the daily errors.

        A fault moves its peers' errors too. So the clearest is named first, and taken out before
        the search goes on.
        """
        day, everyone = day_numbers(panel), np.arange(len(panel.channels))
        errors = original = self.errors(panel, everyone)
        tests, faults, quiet_until = (
            DailyTests(errors[:learned_days]),
            list[Fault](),
            np.full(len(everyone), first_day),
        )
        while change := tests.first(errors, quiet_until):
            column, station = change.column, panel.stations[change.column]
            span = slice(*np.searchsorted(day, [change.since, change.until]))
            size, values = self.size_of(panel[span], column, change.shift), panel.values.copy()
            later = values[span.start :, column]
            later[:] = later - size if self.softening is None else later / size
            panel, errors = replace(panel, values=values), errors.copy()
            touched = np.flatnonzero([n == column or column in self.peers[n] for n in everyone])
            errors[:, touched] = self.errors(panel, touched)
            quiet_until = np.maximum(quiet_until, change.found)
            quiet_until[column] = change.found + COOLING
            self._enter(faults, Fault(station, change, size))
        return faults, original

    def _enter(self, faults: list[Fault], new: Fault) -> None:
        """A change at a station with an open fault may only end it, or correct its size."""
        place = next(
            (
                n
                for n, each in enumerate(faults)
                if each.station == new.station and each.ended is None
            ),
            None,
        )
        if place is None:
            faults.append(new)
            return
        old, gains = faults[place], self.softening is not None
        total = old.size * new.size if gains else old.size + new.size
        before, after = np.log([old.size, total]) if gains else (old.size, total)
        if abs(after) < abs(before) / 2 or (after * before < 0 and abs(after) < abs(before)):
            faults[place] = replace(old, ended=max(new.change.since, old.change.found))
        elif after * before > 0 and abs(after) < 2 * abs(before):
            faults[place] = replace(old, size=total)
        else:
            faults[place] = replace(old, ended=max(new.change.since, old.change.found))
            faults.append(replace(new, size=total))


def _transformed(values: Array, softening: Array | None) -> Array:
    return values.astype(float) if softening is None else np.log(np.maximum(values, 0) + softening)


def day_numbers(panel: Panel) -> Array:
    """Each row's local day, from 0."""
    return panel.grid.calendar[0] - panel.grid.calendar[0][0]


def _daily(panel: Panel, values: Array, weights: Array) -> Array:
    """Weighted means by day, shape (days, columns), of the days that have half of their steps."""
    day, there = day_numbers(panel), ~np.isnan(values)
    total, weight, count = (
        pd.DataFrame(each).groupby(day).sum().reindex(range(day[-1] + 1), fill_value=0).to_numpy()
        for each in (gaps.filled(values) * weights, there * weights, there)
    )
    return gaps.ratio(total, weight * (count >= panel.grid.steps_in(DAY) / 2))
