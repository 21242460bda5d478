"""Headings that are times: a column for each hour or interval of a day, or each day of a month."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from vsray.network.variables import folded
from vsray.sources.sheets import Row

_DAY_MINUTES = 24 * 60
_CLOCK = r"(\d\d?)(?:[:._h]?(\d\d))?(?::00)?[ _]*(?:([ap])\.?m\.?)?"
_UNIT = r"[ _]*(?:h|hrs?|uhr|시|時|时)?"
_TIME = re.compile(rf"[a-z_ ]*?{_CLOCK}{_UNIT}(?:[ _]*(?:[-–~_]|to|a|à|bis)[ _]*{_CLOCK}{_UNIT})?")
_IS_CLOCK = re.compile(r"\d[:.h]\d\d|\d[ _]*[ap]\.?m|\d *h? *[-–~] *\d|^[a-z_]*\d{4}$")
_PLAIN_CLOCK = re.compile(r"(?i)\d(:\d\d|h|[ _]*[ap]\.?m| ?uhr|[시時时])")
_NUMBERED = re.compile(r"(\D*)(\d{1,3})(?:\.0)?(\D*)")
# Workbooks hold 24:00 as a duration, or as the first day of their calendar.
_WORKBOOK_MIDNIGHT = re.compile(r"1 day, 0:00:00|(1900-01-01|1899-12-31)( 00:00:00)?")
_HOUR_WORDS = "h hh hr hrs he hour hours hora heure stunde std uhr ora uur godz 시 時 时 点".split()
_HOUR_WORDS = [*map(folded, _HOUR_WORDS), "hourending"]
_DAY_WORDS = "d day dia tag jour giorno value".split()
_STEP_BY_COUNT = {24: 60, 25: 60, 48: 30, 96: 15, 144: 10, 288: 5}  # in minutes


class Slots(NamedTuple):
    """One family of such headings."""

    columns: tuple[int, ...]
    labels: tuple[str, ...]
    """Days and whole hours are numbers, as the headings have them. Other times are as 08:15."""
    role: str = "hour"
    starts: bool = False
    """Whether the labels are known to be the starts of their intervals."""
    affix: str | None = None
    """The text around numbers that need not be times. It is None if they must be."""


def families(names: Row) -> Iterator[Slots]:
    """Yield each family of headings that may be times."""
    clocks: defaultdict[str, dict[int, tuple[int, bool]]] = defaultdict(dict)
    numbered: defaultdict[str, dict[int, int]] = defaultdict(dict)
    for column, name in enumerate(names):
        text = "24:00" if _WORKBOOK_MIDNIGHT.fullmatch(name) else name.casefold()
        if match := _NUMBERED.fullmatch(text):
            numbered[folded(match[1] + match[3])][column] = int(match[2])
        if _IS_CLOCK.search(text) and (time := _minutes(text)):
            clocks[re.split(r"[\d_ ]", text)[0]][column] = time
    for times in clocks.values():
        # 0100, 0.10 and 1-2 may be ids, depths or links, unless they fill a day.
        is_plain = _PLAIN_CLOCK.search(names[min(times)])
        if (slots := _of_clock_times(times)) and (is_plain or _fills_day(times)):
            yield slots
    for affix, numbers in numbered.items():
        if slots := _of_numbers(affix, numbers):
            yield slots


def _minutes(text: str) -> tuple[int, bool] | None:
    """Return the minutes into the day of a time or a range's start, and whether it is a range."""
    if not (match := _TIME.fullmatch(text)):
        return None
    hour, minute, half, end_hour, end_minute, end_half = match.groups()
    start = _into_day(hour, minute, half)
    if end_hour and end_half and not half:  # in 11:00-12:00 PM, only the end is after noon
        end = _into_day(end_hour, end_minute, end_half)
        start = (end - (end - start) % 720) % _DAY_MINUTES
    is_hour = minute or half or end_half or not end_hour or (int(end_hour) - int(hour)) % 24 == 1
    return (start, bool(end_hour)) if is_hour and int(minute or 0) < 60 and start <= 1500 else None


def _fills_day(times: dict[int, tuple[int, bool]]) -> bool:
    minutes = sorted(minute for minute, _ in times.values())
    steps = {later - earlier for earlier, later in pairwise(minutes)}
    return len(steps) == 1 and minutes[-1] - minutes[0] >= _DAY_MINUTES / 2 and len(minutes) > 11


def _into_day(hour: str, minute: str | None, half: str | None) -> int:
    hours = int(hour) if not half else int(hour) % 12 + (12 if half == "p" else 0)
    return 60 * hours + int(minute or 0)


def _of_clock_times(times: dict[int, tuple[int, bool]]) -> Slots | None:
    minutes = [minute for minute, _ in times.values()]
    are_ranges = all(is_range for _, is_range in times.values())
    if len(minutes) > 3 and minutes[-1] == 0 and 0 < minutes[0] < minutes[-2] and not are_ranges:
        minutes[-1] = _DAY_MINUTES
    steps = [later - earlier for earlier, later in pairwise(sorted(set(minutes)))]
    if len(steps) < 3 or min(steps) < 5 or any(step % min(steps) for step in steps):
        return None
    step = min(steps)
    if step == 60 and not any(minute % 60 for minute in minutes):
        labels = [str(minute // 60) for minute in minutes]
        return Slots(tuple(times), tuple(labels), starts=are_ranges)
    are_ends = not are_ranges and max(minutes) == _DAY_MINUTES and min(minutes) > 0
    starts = [minute - step if are_ends else minute for minute in minutes]
    return Slots(tuple(times), tuple(map(_clock_text, starts)), starts=are_ranges or are_ends)


def _of_numbers(affix: str, numbers: dict[int, int]) -> Slots | None:
    first = min(numbers.values())
    count = len(numbers)
    if sorted(numbers.values()) != list(range(first, first + count)) or count < 4:
        return None
    columns = tuple(numbers)
    labels = tuple(map(str, numbers.values()))
    if affix in _HOUR_WORDS and first + count <= 26 and (count > 11 or affix != "h"):
        return Slots(columns, labels)
    if first == 1 and 28 <= count <= 31:
        return Slots(columns, labels, "day", affix=None if affix in _DAY_WORDS else affix)
    if first > 1 or count not in _STEP_BY_COUNT:
        return None
    if (step := _STEP_BY_COUNT[count]) == 60:
        return Slots(columns, labels, affix=affix)
    starts = (_clock_text((number - first) * step) for number in numbers.values())
    return Slots(columns, tuple(starts), starts=True, affix=affix)


def _clock_text(minutes: int) -> str:
    return f"{minutes // 60:02}:{minutes % 60:02}"
