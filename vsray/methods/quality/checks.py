"""The checks, applied to each station of a network."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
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


def baseline_of(series: Series) -> QualityBaseline:
    rhythm = stuck.rhythm(series)
    alive = ~stuck.dead(series, QualityBaseline(*rhythm, 0, np.inf)).mask
    working = replace(series, time=series.time[alive], value=series.value[alive])
    return QualityBaseline(*rhythm, *spike.median_and_ceiling(working))


@dataclass(frozen=True)
class Screen:
    """Which checks to run, and what people or other checks have said of certain stretches."""

    preset: str = "default"
    by_hand: Sequence[Stretch] = ()
    """In the order in which they were set. A later one overrides, and `NONE` overrules the
    checks."""
    cross_checked: Sequence[Stretch] = ()
    """What comparing stations has found. `NONE` marks what other stations confirm."""
    raw: bool = False
    """Whether the readings are an uncalibrated sensor's, which may lie below their range."""
    renewals: Sequence[int] = ()
    """The instants at which baselines are learned anew. If there are any, every check is causal."""
    baselines: Mapping[str, QualityBaseline] = field(default_factory=dict)
    """By station, any that have been learned already from the very readings to be checked."""

    def apply(
        self, readings: Readings, known: Mapping[str, QualityBaseline] | None = None
    ) -> tuple[Readings, dict[str, QualityBaseline]]:
        """Flag readings that are sorted by station and time. Return them and the baselines used.

        With `known` baselines the checks are causal, and other stations are left unchecked.
        """
        reasons = self._stored_reasons(readings)
        baselines = dict(known or {})
        cross_checked = _by_station(self.cross_checked)
        for epoch, learned in self._epochs(readings, known):
            for station, rows, series in self._series(readings, epoch.stop, learned):
                baselines[station] = (learned or self.baselines).get(station) or baseline_of(series)
                verdict = self._checked(series, baselines[station], cross_checked.get(station, ()))
                flagged = np.flatnonzero((verdict > 0) & (series.time >= epoch.start))
                reasons[rows[flagged]] = np.maximum(reasons[rows[flagged]], verdict[flagged])
        by_hand = _by_station(self.by_hand)
        for station, span in readings.by_station():
            time = readings.time[span]
            station_reasons = reasons[span]
            for stretch in cross_checked.get(station, ()):
                covered = stretch.rows(time)
                station_reasons[covered] = np.maximum(station_reasons[covered], stretch.reason)
            if station in by_hand:
                manual = _manual_reasons(by_hand[station], time)
                highest = np.maximum(station_reasons, manual)
                reasons[span] = np.where(manual == Reason.NONE, readings.reason[span], highest)
        return replace(readings, reason=reasons), baselines

    def events(
        self, readings: Readings, known: Mapping[str, QualityBaseline] | None = None
    ) -> list[tuple[Period, Events]]:
        """Return the `Events` of each station, in each epoch of its baseline."""
        events = []
        for epoch, learned in self._epochs(readings, known):
            for station, _, series in self._series(readings, epoch.stop, learned):
                baseline = learned[station] if learned else baseline_of(series)
                events.append((epoch, Events.of(station, series, baseline)))
        return events

    def confirming(self, events: Sequence[tuple[Period, Events]], live: bool = False) -> Self:
        """Return the screen that spares what a whole network's `events` confirm.

        `live` says that they came from `known` baselines.
        """
        stretches = list(self.cross_checked)
        for start, stop in sorted({(epoch.start, epoch.stop) for epoch, _ in events}):
            network = [station for epoch, station in events if epoch.start == start]
            stretches += [
                stretch._replace(start=max(stretch.start, start), stop=min(stretch.stop, stop))
                for stretch in confirmed(network, causal=live or bool(self.renewals))
                if stretch.stop > start and stretch.start < stop
            ]
        return replace(self, cross_checked=stretches)

    def _stored_reasons(self, readings: Readings) -> Array:
        reasons = readings.reason.copy()
        kind = variable(readings.variable)
        if self.raw:
            below = (readings.value < kind.low) & (readings.value >= kind.raw_low)
            reasons[below & (reasons == Reason.OUT_OF_RANGE)] = Reason.NONE
        return reasons

    def _epochs(
        self, readings: Readings, known: Mapping[str, QualityBaseline] | None
    ) -> Iterator[tuple[Period, Mapping[str, QualityBaseline] | None]]:
        """Yield each period, with the baselines known at its start, if the checks are causal."""
        if not self.renewals:
            yield Period(), known
            return
        for start, stop in pairwise([*self.renewals, Period.stop]):
            before = self._series(readings, start, None)
            yield Period(start, stop), {name: baseline_of(series) for name, _, series in before}

    def _series(
        self, readings: Readings, stop: int, known: Mapping[str, QualityBaseline] | None
    ) -> Iterator[tuple[str, Array, Series]]:
        """Yield each station to check, with the rows and series of its valid readings to `stop`."""
        kind = variable(readings.variable)
        by_hand = _by_station(self.by_hand)
        valid = (self._stored_reasons(readings) < INVALID) & (readings.time < stop)
        for station, span in readings.by_station():
            if station in by_hand:
                valid[span] &= _manual_reasons(by_hand[station], readings.time[span]) < INVALID
            rows = span.start + np.flatnonzero(valid[span])
            if len(rows) and (known is None or station in known):
                time = readings.time[rows]
                value = readings.value[rows]
                yield station, rows, Series(time, value, kind, causal=known is not None)

    def _checked(
        self, series: Series, baseline: QualityBaseline, cross_checked: Sequence[Stretch]
    ) -> Array:
        """Return the highest reason that the checks give each reading."""
        real = np.zeros(len(series.time), bool)
        for stretch in cross_checked:
            real[stretch.rows(series.time)] |= stretch.reason == Reason.NONE
        verdict = np.zeros(len(series.time), np.uint8)
        for check in (*CHECKS, *PRESETS[self.preset]):
            mask, reason = check(series, baseline)
            rows = np.flatnonzero(mask & ~real if reason in _CONFIRMABLE else mask)
            verdict[rows] = np.maximum(verdict[rows], reason)
        return verdict


def _manual_reasons(by_hand: Sequence[Stretch], time: Array) -> Array:
    """Return the reason that was last set by hand for each of a station's instants, or else -1."""
    reasons = np.full(len(time), -1)
    for stretch in by_hand:
        reasons[stretch.rows(time)] = stretch.reason
    return reasons


def _by_station(stretches: Sequence[Stretch]) -> dict[str, list[Stretch]]:
    grouped: dict[str, list[Stretch]] = {}
    for stretch in stretches:
        grouped.setdefault(stretch.station, []).append(stretch)
    return grouped
