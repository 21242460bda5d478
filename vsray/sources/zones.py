"""Time zones as files state them, in a heading, a preamble or a column."""

import re
from functools import cache
from zoneinfo import available_timezones

import numpy as np

from vsray.network import clock
from vsray.network.clock import DAY, HOUR, MINUTE, SECOND

ABBREVIATIONS = {
    "WET": (0, "Europe/Lisbon"), "BST": (1, "Europe/London"),
    "CET": (1, "Europe/Paris"), "CEST": (2, "Europe/Paris"),
    "MEZ": (1, "Europe/Paris"), "MESZ": (2, "Europe/Paris"),
    "EET": (2, "Europe/Athens"), "EEST": (3, "Europe/Athens"),
    "EST": (-5, "America/New_York"), "EDT": (-4, "America/New_York"),
    "CST": (-6, "America/Chicago"), "CDT": (-5, "America/Chicago"),
    "MST": (-7, "America/Denver"), "MDT": (-6, "America/Denver"),
    "PST": (-8, "America/Los_Angeles"), "PDT": (-7, "America/Los_Angeles"),
    "AEST": (10, "Australia/Sydney"), "AEDT": (11, "Australia/Sydney"),
    "NZST": (12, "Pacific/Auckland"), "NZDT": (13, "Pacific/Auckland"),
    "JST": (9, "Asia/Tokyo"), "KST": (9, "Asia/Seoul"),
}  # fmt: skip
"""Each one's hours ahead of UTC, and a place whose changing clock people also call by that name."""

_ZONE = re.compile(
    r"(?P<place>\b[A-Z][a-z]+/[A-Za-z_/-]+)"
    r"|(?i:(?<![a-z])(?:utc|gmt)|(?<=date)utc|(?<=time)utc|(?<=time)gmt)"
    r"(?: ?(?P<sign>[-+\u2212]) ?(?P<hours>\d\d?)(?::?(?P<minutes>\d\d))?(?![\d.])|(?![a-z]))"
    r"|(?<=[a-z])(?:Utc|UTC|Gmt|GMT)(?![a-z])"
    rf"|(?<![A-Za-z])(?P<short>{'|'.join(ABBREVIATIONS)})(?![A-Za-z])"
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
        if offset <= 14 * HOUR:
            fixed = clock.fixed_zone(offset if match["sign"] == "+" else -offset)
            zones.append(match["place"] or match["short"] or fixed)
    return list(dict.fromkeys(zones))


def of_cell(text: str) -> str | None:
    """Return the zone in a cell of a column of zones or offsets, such as +01:00, -5 or CEST."""
    if re.fullmatch(r"[-+](0\d|1[0-4])(00|30|45)|[-+]?\d\d?:\d\d", text):
        return next(iter(named_in(f"UTC{text if text[0] in '+-' else '+' + text}")), None)
    if re.fullmatch(r"[-+]?\d+(\.\d+)?", text):
        number = float(text)
        unit = HOUR if abs(number) <= 14 else MINUTE if abs(number) <= 840 else SECOND
        return clock.fixed_zone(round(number * unit)) if abs(number * unit) <= 14 * HOUR else None
    zone = next(iter(named_in("UTC" if text == "Z" else text)), None)
    return fixed(zone) if zone in ABBREVIATIONS else zone


def fixed(abbreviation: str) -> str:
    """Return the offset that an abbreviation strictly stands for."""
    return clock.fixed_zone(ABBREVIATIONS[abbreviation][0] * HOUR)


def standard(zone: str, instant: int) -> str:
    """Return a zone's offset without daylight saving, in the year after an instant."""
    year = np.arange(0, 360, 30) * DAY + instant
    return clock.fixed_zone(int((clock.wall_clock(year, zone) - year).min()))
