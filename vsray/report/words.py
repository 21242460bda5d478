"""Numbers, dates and variables as a reader wants them."""

import math
import re
from collections.abc import Sequence
from datetime import date

_FORMULAS = {name: name.upper() for name in "no2 no o3 so2 co ch4 pm1 pm10".split()}
_FORMULAS |= {"nox": "NOx", "pm25": "PM2.5"}
_TIME_UNITS = {"s": "second", "min": "minute", "h": "hour", "d": "day", "w": "week"}


def figure(value: float) -> str:
    """Three significant digits, with an exponent only if they are tiny."""
    if not math.isfinite(value):
        return ""
    digits = 2 - math.floor(math.log10(abs(value))) if value else 0
    return f"{value:,.{max(digits, 0)}f}" if digits <= 6 else f"{value:.2e}"


def with_unit(value: float, unit: str) -> str:
    return figure(value) + (unit if unit in ("°", "") else f" {unit}")


def joined(words: Sequence[str]) -> str:
    """Return the words as `a, b and c`."""
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def titled(name: str, unit: str) -> str:
    """Return a quantity's name with its unit in brackets, if it has one."""
    return f"{name} ({unit})" if unit else name


def amount(value: float) -> str:
    """A cost, in full."""
    return f"{value:,.2f}".removesuffix(".00")


def spoken(variables: str) -> str:
    """Return one or more variables as prose has them, such as `NO2, traffic flow`."""
    return ", ".join(_FORMULAS.get(name, name.replace("_", " ")) for name in variables.split(", "))


def capitalised(text: str) -> str:
    """Return the text with a capital in front. Unlike `str.capitalize`, it leaves `NO2` alone."""
    return text[:1].upper() + text[1:]


def day(time: date | str) -> str:
    """Return the day of a date or an ISO 8601 time, as `3 March 2020`."""
    when = date.fromisoformat(str(time)[:10])
    return f"{when.day} {when:%B %Y}"


def counted(count: int, noun: str) -> str:
    """Return `1 station` or `1,200 stations`."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def lasting(duration: str) -> str:
    """Return a duration such as `15min` as `15 minutes`."""
    match = re.fullmatch(r"(\d+)([a-z]+)", duration)
    if not match or match[2] not in _TIME_UNITS:
        return duration
    return counted(int(match[1]), _TIME_UNITS[match[2]])
