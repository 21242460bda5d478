"""Time zones as files state them, in a heading, a preamble or a column."""

import re
from functools import cache
from zoneinfo import available_timezones

import numpy as np

from vsray.network import clock
from vsray.network.clock import DAY, HOUR, MINUTE, SECOND
from vsray.sources import numerals

HOURS = {
    "WET": 0, "BST": 1, "CET": 1, "CEST": 2, "MEZ": 1, "MESZ": 2, "EET": 2, "EEST": 3,
    "EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7,
    "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13, "JST": 9, "KST": 9,
}  # fmt: skip
"""How far each abbreviation is ahead of UTC."""
CHANGING = {
    name: place
    for names, place in {
        "WET BST": "Europe/London", "CET CEST": "Europe/Paris", "EET EEST": "Europe/Athens",
        "EST EDT": "America/New_York", "CST CDT": "America/Chicago", "MST MDT": "America/Denver",
        "PST PDT": "America/Los_Angeles", "AEST AEDT": "Australia/Sydney",
        "NZST NZDT": "Pacific/Auckland",
    }.items()
    for name in names.split()
}  # fmt: skip
"""The abbreviations by which people also call a clock that changes, and a place that has it."""

_ZONE = re.compile(
    r"(?P<place>\b[A-Z][a-z]+/[A-Za-z_/-]+)"
    r"|(?i:(?<![a-z])(?:utc|gmt)|(?<=date)utc|(?<=time)utc|(?<=time)gmt)"
    r"(?: ?(?P<sign>[-+\u2212]) ?(?P<hours>\d\d?)(?::?(?P<minutes>\d\d))?(?![\d.])|(?![a-z]))"
    r"|(?<=[a-z])(?:Utc|UTC|Gmt|GMT)(?![a-z])"
    rf"|(?<![A-Za-z])(?P<short>{'|'.join(HOURS)})(?![A-Za-z])"
)


@cache
def _places() -> set[str]:
    return available_timezones()


def is_place(zone: str) -> bool:
    return "/" in zone and zone in _places()


def named_in(text: str) -> list[str]:
    """Return the zones that a text names: as places, as fixed offsets, or as abbreviations."""
    zones = []
    for match in _ZONE.finditer(text):
        if match["place"] and not is_place(match["place"]):
            zones += named_in(match["place"].replace("/", " "))  # as in Date/Time
            continue
        offset = int(match["hours"] or 0) * HOUR + int(match["minutes"] or 0) * MINUTE
        if short := match["short"]:
            zones.append(short if short in CHANGING else fixed(short))
        elif offset <= 14 * HOUR:
            signed = offset if match["sign"] == "+" else -offset
            zones.append(match["place"] or clock.fixed_zone(signed))
    return list(dict.fromkeys(zones))


def of_cell(text: str) -> str | None:
    """Return the zone in a cell of a column of zones or offsets, such as +01:00, -5 or CEST."""
    if re.fullmatch(r"[-+](0\d|1[0-4])(00|30|45)|[-+]?\d\d?:\d\d", text):
        return next(iter(named_in(f"UTC{text if text[0] in '+-' else '+' + text}")), None)
    if re.fullmatch(r"[-+]?\d+(\.\d+)?", text := numerals.as_digits(text)):
        number = float(text)
        unit = HOUR if abs(number) <= 14 else MINUTE if abs(number) <= 840 else SECOND
        is_offset = abs(number * unit) <= 14 * HOUR and number * unit % (15 * MINUTE) == 0
        return clock.fixed_zone(round(number * unit)) if is_offset else None
    zone = next(iter(named_in("UTC" if text == "Z" else text)), None)
    return fixed(zone) if zone in CHANGING else zone


def fixed(abbreviation: str) -> str:
    """Return the offset that an abbreviation strictly stands for."""
    return clock.fixed_zone(HOURS[abbreviation] * HOUR)


def standard(zone: str, instant: int) -> str:
    """Return a zone's offset without daylight saving, in the year after an instant."""
    year = np.arange(0, 360, 30) * DAY + instant
    return clock.fixed_zone(int((clock.wall_clock(year, zone) - year).min()))
