"""The checks that need only a station's own readings, applied to a network's."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from vsray.methods.quality import spike, stuck
from vsray.methods.quality.series import Habits, Series
from vsray.network.readings import Readings
from vsray.network.variables import variable

CHECKS = (stuck.dead, stuck.constant, spike.spike)
MEMORY = 2 * stuck.LONG
"""How far back a causal check needs to see."""


def habits_of(series: Series) -> Habits:
    lively = stuck.is_lively(series)
    alive = ~stuck.dead(series, Habits(lively, 0, np.inf)).mask
    living = replace(series, time=series.time[alive], value=series.value[alive])
    return Habits(lively, *spike.median_and_ceiling(living))


def checked(
    readings: Readings, known: Mapping[str, Habits] | None = None
) -> tuple[Readings, dict[str, Habits]]:
    """The readings, sorted by station and time, with the checks' reasons; and the habits used.

    With `known` habits the checks are causal, and other stations are left as they are.
    """
    reasons, usable, habits = readings.reason.copy(), readings.usable, dict(known or {})
    for station, span in readings.by_station():
        rows = span.start + np.flatnonzero(usable[span])
        if not len(rows) or (known is not None and station not in known):
            continue
        kind = variable(readings.variable)
        series = Series(readings.time[rows], readings.value[rows], kind, known is not None)
        if known is None:
            habits[station] = habits_of(series)
        for check in CHECKS:
            mask, reason = check(series, habits[station])
            reasons[rows[mask]] = np.maximum(reasons[rows[mask]], reason)
    return replace(readings, reason=reasons), habits
