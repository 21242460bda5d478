"""The checks that need only a station's own readings, applied to a network's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from vsray.methods.quality import spike, stuck, swing
from vsray.methods.quality.presets import PRESETS
from vsray.methods.quality.series import Habits, Series
from vsray.network.clock import Period
from vsray.network.readings import INVALID, Readings, Reason, Stretch
from vsray.network.variables import variable

CHECKS = (stuck.dead, stuck.unchanging, stuck.constant, spike.peak, spike.spike, swing.swing)
MEMORY = stuck.LONGEST_CLOSURE + stuck.LONG
"""How far back a causal check needs to see."""


def habits_of(series: Series) -> Habits:
    rhythm = stuck.rhythm(series)
    alive = ~stuck.dead(series, Habits(*rhythm, 0, np.inf)).mask
    living = replace(series, time=series.time[alive], value=series.value[alive])
    return Habits(*rhythm, *spike.median_and_ceiling(living))


@dataclass(frozen=True)
class Screen:
    """Which checks to run, and what people or other checks have said of certain stretches."""

    preset: str = "default"
    by_hand: Sequence[Stretch] = ()
    """In the order in which they were set. A later one overrides, and `NONE` overrules the
    checks."""
    found: Sequence[Stretch] = ()
    """By the checks against neighbours."""
    raw: bool = False
    """Whether the readings are an uncalibrated sensor's, which may lie below their range."""
    renewals: Sequence[int] = ()
    """With these instants every check is causal: from each on, it goes by the habits before it."""

    def apply(
        self, readings: Readings, known: Mapping[str, Habits] | None = None
    ) -> tuple[Readings, dict[str, Habits]]:
        """The readings, which are sorted by station and time, with reasons; and the habits used.

        With `known` habits the checks are causal, and other stations are left unchecked.
        """
        if self.renewals:
            return self._in_epochs(readings)
        reasons, habits = readings.reason.copy(), dict(known or {})
        kind, by_hand, found = (
            variable(readings.variable),
            _by_station(self.by_hand),
            _by_station(self.found),
        )
        if self.raw:
            below = (readings.value < kind.low) & (readings.value >= kind.raw_low)
            reasons[below & (reasons == Reason.OUT_OF_RANGE)] = Reason.NONE
        for station, span in readings.by_station():
            time, own = readings.time[span], reasons[span]
            said = np.full(len(time), -1)
            for stretch in by_hand.get(station, ()):
                said[stretch.rows(time)] = stretch.reason
            rows = np.flatnonzero((own < INVALID) & (said < INVALID))
            if len(rows) and (known is None or station in known):
                series = Series(time[rows], readings.value[span][rows], kind, known is not None)
                habits[station] = known[station] if known else habits_of(series)
                for check in (*CHECKS, *PRESETS[self.preset]):
                    mask, reason = check(series, habits[station])
                    own[rows[mask]] = np.maximum(own[rows[mask]], reason)
            for stretch in found.get(station, ()):
                own[stretch.rows(time)] = np.maximum(own[stretch.rows(time)], stretch.reason)
            if station in by_hand:
                own[:] = np.where(said == Reason.NONE, readings.reason[span], np.maximum(own, said))
        return replace(readings, reason=reasons), habits

    def _in_epochs(self, readings: Readings) -> tuple[Readings, dict[str, Habits]]:
        plain, reasons = replace(self, renewals=()), readings.reason.copy()
        for start, stop in pairwise([*self.renewals, Period.stop]):
            habits = plain.apply(readings[readings.time < start])[1]
            rows = np.flatnonzero(readings.time < stop)
            own = readings.time[rows] >= start
            reasons[rows[own]] = plain.apply(readings[rows], habits)[0].reason[own]
        return replace(readings, reason=reasons), habits


def _by_station(stretches: Sequence[Stretch]) -> dict[str, list[Stretch]]:
    grouped: dict[str, list[Stretch]] = {}
    for stretch in stretches:
        grouped.setdefault(stretch.station, []).append(stretch)
    return grouped
