"""The checks, applied to each station of a network."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np

from vsray.methods.quality import spike, stuck, swing
from vsray.methods.quality.confirmation import Events, confirmed
from vsray.methods.quality.presets import PRESETS
from vsray.methods.quality.series import QualityBaseline, Series
from vsray.network import Array
from vsray.network.clock import Period
from vsray.network.readings import INVALID, Readings, Reason, Stretch
from vsray.network.variables import variable

CHECKS = (stuck.dead, stuck.unchanging, stuck.constant, spike.peak, spike.spike, swing.swing)
MEMORY = stuck.LONGEST_CLOSURE + stuck.LONG
"""How far back a causal check needs to see."""
_CONFIRMABLE = (Reason.DEAD, Reason.SPIKE, Reason.PEAK)


def habits_of(series: Series) -> QualityBaseline:
    rhythm = stuck.rhythm(series)
    alive = ~stuck.dead(series, QualityBaseline(*rhythm, 0, np.inf)).mask
    living = replace(series, time=series.time[alive], value=series.value[alive])
    return QualityBaseline(*rhythm, *spike.median_and_ceiling(living))


@dataclass(frozen=True)
class Screen:
    """Which checks to run, and what people or other checks have said of certain stretches."""

    preset: str = "default"
    by_hand: Sequence[Stretch] = ()
    """In the order in which they were set. A later one overrides, and `NONE` overrules the
    checks."""
    found: Sequence[Stretch] = ()
    """By holding stations against each other. `NONE` marks what other stations confirm."""
    raw: bool = False
    """Whether the readings are an uncalibrated sensor's, which may lie below their range."""
    renewals: Sequence[int] = ()
    """With these instants every check is causal: from each on, it goes by the habits before it."""

    def apply(
        self, readings: Readings, known: Mapping[str, QualityBaseline] | None = None
    ) -> tuple[Readings, dict[str, QualityBaseline]]:
        """The readings, which are sorted by station and time, with reasons; and the habits used.

        With `known` habits the checks are causal, and other stations are left unchecked.
        """
        reasons, habits = self._stored_reasons(readings), dict(known or {})
        found = _by_station(self.found)
        for epoch, learned in self._epochs(readings, known):
            for station, rows, series in self._series(readings, epoch.stop, learned):
                habits[station] = learned[station] if learned else habits_of(series)
                verdict = self._checked(series, habits[station], found.get(station, ()))
                flagged = np.flatnonzero((verdict > 0) & (series.time >= epoch.start))
                reasons[rows[flagged]] = np.maximum(reasons[rows[flagged]], verdict[flagged])
        by_hand = _by_station(self.by_hand)
        for station, span in readings.by_station():
            time, own = readings.time[span], reasons[span]
            for stretch in found.get(station, ()):
                own[stretch.rows(time)] = np.maximum(own[stretch.rows(time)], stretch.reason)
            if station in by_hand:
                said = _said(by_hand[station], time)
                own[:] = np.where(said == Reason.NONE, readings.reason[span], np.maximum(own, said))
        return replace(readings, reason=reasons), habits

    def events(
        self, readings: Readings, known: Mapping[str, QualityBaseline] | None = None
    ) -> list[tuple[Period, Events]]:
        """What each station tells the others, in each epoch of its habits."""
        return [
            (epoch, Events.of(station, series, learned[station] if learned else habits_of(series)))
            for epoch, learned in self._epochs(readings, known)
            for station, _, series in self._series(readings, epoch.stop, learned)
        ]

    def confirming(self, events: Sequence[tuple[Period, Events]], live: bool = False) -> Self:
        """The screen that spares what a whole network's `events` confirm.

        `live` says that they came from `known` habits.
        """
        found = list(self.found)
        for start, stop in sorted({(epoch.start, epoch.stop) for epoch, _ in events}):
            network = [each for epoch, each in events if epoch.start == start]
            found += [
                stretch._replace(start=max(stretch.start, start), stop=min(stretch.stop, stop))
                for stretch in confirmed(network, causal=live or bool(self.renewals))
                if stretch.stop > start and stretch.start < stop
            ]
        return replace(self, found=found)

    def _stored_reasons(self, readings: Readings) -> Array:
        reasons, kind = readings.reason.copy(), variable(readings.variable)
        if self.raw:
            below = (readings.value < kind.low) & (readings.value >= kind.raw_low)
            reasons[below & (reasons == Reason.OUT_OF_RANGE)] = Reason.NONE
        return reasons

    def _epochs(
        self, readings: Readings, known: Mapping[str, QualityBaseline] | None
    ) -> Iterator[tuple[Period, Mapping[str, QualityBaseline] | None]]:
        """Each period, with the habits that were known at its start, if the checks are causal."""
        if not self.renewals:
            yield Period(), known
            return
        for start, stop in pairwise([*self.renewals, Period.stop]):
            before = self._series(readings, start, None)
            yield Period(start, stop), {name: habits_of(series) for name, _, series in before}

    def _series(
        self, readings: Readings, stop: int, known: Mapping[str, QualityBaseline] | None
    ) -> Iterator[tuple[str, Array, Series]]:
        """Each station to check, and the rows and the series of its valid readings up to `stop`."""
        kind, by_hand = variable(readings.variable), _by_station(self.by_hand)
        valid = (self._stored_reasons(readings) < INVALID) & (readings.time < stop)
        for station, span in readings.by_station():
            if station in by_hand:
                valid[span] &= _said(by_hand[station], readings.time[span]) < INVALID
            rows = span.start + np.flatnonzero(valid[span])
            if len(rows) and (known is None or station in known):
                time, value = readings.time[rows], readings.value[rows]
                yield station, rows, Series(time, value, kind, causal=known is not None)

    def _checked(self, series: Series, habits: QualityBaseline, found: Sequence[Stretch]) -> Array:
        """The highest reason that the checks give each reading."""
        real = np.zeros(len(series.time), bool)
        for stretch in found:
            real[stretch.rows(series.time)] |= stretch.reason == Reason.NONE
        verdict = np.zeros(len(series.time), np.uint8)
        for check in (*CHECKS, *PRESETS[self.preset]):
            mask, reason = check(series, habits)
            rows = np.flatnonzero(mask & ~real if reason in _CONFIRMABLE else mask)
            verdict[rows] = np.maximum(verdict[rows], reason)
        return verdict


def _said(by_hand: Sequence[Stretch], time: Array) -> Array:
    """The reason that was last set by hand for each of a station's instants, or else -1."""
    said = np.full(len(time), -1)
    for stretch in by_hand:
        said[stretch.rows(time)] = stretch.reason
    return said


def _by_station(stretches: Sequence[Stretch]) -> dict[str, list[Stretch]]:
    grouped: dict[str, list[Stretch]] = {}
    for stretch in stretches:
        grouped.setdefault(stretch.station, []).append(stretch)
    return grouped
