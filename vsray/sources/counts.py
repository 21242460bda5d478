"""Counts of vehicles or people, which vsray holds per hour whatever their step."""

import re

import numpy as np

from vsray.errors import UserError, listing
from vsray.network import Array, cadence, units
from vsray.network.clock import DAY, HOUR, NO_TIME, format_duration
from vsray.network.readings import Readings
from vsray.network.variables import Variable, variable

_EXAMINED = 50_000  # rows
_COUNT = re.compile(
    r"(?i)(?<![a-z])(counts?|cnt|vol|volumes?|totals?|veh|vehicles|cars|number|anzahl|kfz|aforo|"
    r"recuento|conteo|vehiculos|comptage|passages|aantal)(?![a-z])"
)
_HOURLY = re.compile(r"(?i)hourly|per.?h(ou)?r|(?<![a-z])(rate|vph)(?![a-z])")


def is_counted(kind: Variable) -> bool:
    return units.dimension(kind.unit) == "rate"


def steps_of(time: Array, station: Array) -> list[int]:
    """Return the steps at which stations report, leaving out those of under a tenth of the time."""
    time = time[:_EXAMINED]
    station = station[:_EXAMINED][time != NO_TIME]
    time = time[time != NO_TIME]
    if not len(time) or cadence.spacing(np.unique(time)) == HOUR:
        return [HOUR] if len(time) else []
    names = tuple(map(str, range(station.max() + 1)))
    readings = Readings("", names, station, time, time, time).latest()
    seconds = cadence.cadences(readings)
    return [step for step, share in seconds.most_common() if share > seconds.total() / 10]


def unit_of(kind: Variable, stated: str, heading: str, steps: list[int]) -> str:
    """Return the unit of counts as a rate, or nothing if it is the catalogue's.

    `stated` is empty or names no length of time, as `vehicles` does. `steps` are from `steps_of`.
    """
    words = _spaced(heading)
    if steps == [HOUR] or not (steps or stated or _COUNT.search(words)):
        return stated and f"{stated.removesuffix('/interval')}/h"
    is_rate = kind.name == "traffic_flow" and variable(heading) is kind
    if not stated and (is_rate or _HOURLY.search(words)):
        return ""
    is_regular = len(steps) == 1
    # Counts every few hours may be of one hour each.
    is_whole = is_regular and (steps[0] < HOUR or steps[0] == DAY)
    if (stated and is_regular) or (is_whole and _COUNT.search(words)):
        return f"{stated.removesuffix('/interval') or 'count'}/{_length(steps[0])}"
    example = _length(steps[0]) if steps else "15min"
    every = f"every {listing(map(format_duration, steps))}" if steps else "for one time only"
    raise UserError(
        f"{heading!r} has counts {every}, and does not say how long each was counted. Add --unit "
        f"{kind.name}=count/{example} if each is of its own interval, or --unit "
        f"{kind.name}={kind.unit} if they are rates."
    )


def _length(step: int) -> str:
    return f"{step // DAY}d" if step % DAY == 0 else format_duration(step)


def names_count(heading: str) -> bool:
    """Tell whether a heading has a word such as `count` or `volume`."""
    return bool(_COUNT.search(_spaced(heading)))


def _spaced(heading: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading)
