"""Calms. Loggers write a direction of 0 when there is no wind, and that is no north wind."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from vsray.network.readings import INVALID, Readings, Reason

SPEED = "wind_speed"
DIRECTION = "wind_direction"


def flagged(parts: Iterable[Readings], other_speeds: Iterable[Readings]) -> Iterator[Readings]:
    """Yield a sheet's readings, with `NO_DIRECTION` on each direction of 0 whose speed is 0.

    That speed may be anywhere in the sheet, so the directions from the first 0 onward are held
    until its end. `other_speeds` are those that `parts` leave out. They are read only if a
    direction is 0.
    """
    directions: list[Readings] = []
    calms: list[Readings] = []
    for part in parts:
        if part.variable == SPEED:
            calms.append(_usable_zeros(part))
        if part.variable == DIRECTION and (directions or (part.value == 0).any()):
            directions.append(part)
        else:
            yield part
    if not directions:
        return
    calms += map(_usable_zeros, other_speeds)
    calm = _stations_and_times(Readings.joined(SPEED, calms))
    for part in directions:
        zeros = np.flatnonzero((part.value == 0) & (part.reason < INVALID))
        reason = part.reason.copy()
        reason[zeros[_stations_and_times(part[zeros]).isin(calm)]] = Reason.NO_DIRECTION
        yield replace(part, reason=reason)


def _usable_zeros(speeds: Readings) -> Readings:
    return speeds[speeds.usable & (speeds.value == 0)]


def _stations_and_times(readings: Readings) -> pd.MultiIndex:
    stations = np.array(readings.stations, object)[readings.station]
    return pd.MultiIndex.from_arrays([stations, readings.time])
