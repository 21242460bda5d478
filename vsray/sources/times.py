"""Dates and times as people write them."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vsray.errors import UserError
from vsray.network import Array
from vsray.network.clock import DAY, HOUR, MINUTE, NO_TIME, SECOND
from vsray.sources import limits, numerals, zones
from vsray.sources.sheets import Cells, distinct

_MONTHS = (
    "jan|ene|gen|jän feb|fév|fev mar|mär|mrz|mrt|maa apr|abr|avr may|mai|mag|mei jun|juin|giu "
    "jul|juil|lug aug|ago|aoû|aou sep|set oct|okt|ott|out nov dec|dic|dez|déc"
).split()
NAMED_ZONES = {"z": 0, "utc": 0, "gmt": 0}
NAMED_ZONES |= {name.lower(): hours for name, hours in zones.HOURS.items() if name != "CST"}
_CLOCK = (
    r"(?:(?:t|_|,? +(?:at |- )?)(?P<hour>\d{1,2})"
    r"(?:[:.h]?(?P<minute>\d\d)(?:[:.]?(?P<second>\d\d(?:[.,]\d+)?))?)?h?"
    r" ?(?:(?P<half>[ap])\.? ?m\.?)?)?"
    rf" ?(?P<zone>{'|'.join(NAMED_ZONES)})?"
    r"(?:(?P<sign>[-+])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?$"
)
_YEAR_FIRST = r"^(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)" + _CLOCK
_YEAR_LAST = r"^(?P<day>\d\d?)[-/.](?P<month>\d\d?)[-/.](?P<year>\d{4}|\d\d)" + _CLOCK
_SHORT_YEAR_FIRST = _YEAR_FIRST.replace("{4}", "{2}", 1)
_UNSETTLED = re.compile(r"(\d\d?)[-/](\d\d?)[-/](\d{4}|\d\d)(?!\d)")
_COMPACT = re.compile(r"((?:19|20)\d\d)(0[1-9]|1[0-2])([0-3]\d)(?:(\d\d|\d{4}|\d{6})|([ t_].*))?")
_SHORT_COMPACT = re.compile(r"(\d{5,6})( .*)?")
_DAY_COUNT = re.compile(r"(\d{5}) (\d\d?(?:[:.].*)?)")
_EAST_ASIAN = re.compile(r"^(\d{4}) ?[年년] ?(\d\d?) ?[月월] ?(\d\d?) ?[日일]")
_MONTH_NAME = re.compile(
    r"(?:[a-z]{3,9},? )??(?:(?P<before>\d\d?)(?:st|nd|rd|th|\.)?[-/ ]?(?:de )?"
    r"(?P<name>[a-zäéû]{3,10})\.?"
    r"|(?P<leading>[a-z]{3,10})\.? (?P<after>\d\d?)(?:st|nd|rd|th)?)"
    r"(?:, |[-/ ])?(?:de )?(?P<year>\d{4}|\d\d)(?P<rest>.*)"
)
_TIME_OF_DAY = re.compile(
    r"\d{1,2}([:.h]\d\d){1,2}(\.\d+)? ?([ap]\.? ?m\.?)?(z|[-+]\d\d:?\d\d)?", re.I
)
_RANGE = re.compile(r"(?<![\d:])(\d\d?):(\d\d) ?[-\u2013] ?(\d\d?):(\d\d)$")
_SPACED_RANGE = re.compile(r"(?<=:\d\d) [-\u2013] (\S+ )?\d\d?:\d\d(:\d\d)?$")
_HOUR_RANGE = re.compile(r"(\d\d?)h? ?- ?\d\d?h?")
_OWN_CLOCK = re.compile(
    r"(?i)(?P<date>.+?)[ T](?P<hour>\d\d?):(?P<minute>\d\d)[:.\d]*(?: ?[ap]m)? ?"
    r"(?P<zone>z|[-+]\d\d:?\d\d)?"
)
_EXCEL_EPOCH = -25_569 * DAY  # 30 December 1899
_EXCEL_DAYS = range(25_570, 73_000)
HALVES = ("am", "pm")
NAIVE = np.iinfo(np.int64).min


class OpenOrder(UserError):
    """No date tells whether the day or the month comes first."""


class Stamps(NamedTuple):
    wall: Array
    """What the text says, counted like an instant; `NO_TIME` if it is no time."""
    offset: Array
    """The offset from UTC that the text states, or `NAIVE`."""
    impossible: Array
    """It has the form of a time, but is none: the 31st of February."""


@lru_cache(maxsize=4096)
def _plain(text: str) -> str:
    """Remove the apostrophes and number formats that spreadsheets add."""
    return numerals.as_digits(text.strip("'"))


def _standard(text: str, order: str | None = None) -> str:
    """Dates without separators or with a month's name, rewritten with the year first."""
    text = " ".join(_plain(text).casefold().split())
    text = _SPACED_RANGE.sub("", text)
    text = text if text.isascii() else unicodedata.normalize("NFKC", text)
    text = _EAST_ASIAN.sub(r"\1-\2-\3", text)
    if (
        order
        and (match := _SHORT_COMPACT.fullmatch(text))
        and (len(match[1]) == 6 or order == "ymd")
    ):
        digits = match[1].zfill(6)
        return f"{digits[:2]}-{digits[2:4]}-{digits[4:]}{match[2] or ''}"
    if match := _COMPACT.fullmatch(text):
        return f"{match[1]}-{match[2]}-{match[3]}{match[5] or ' ' + (match[4] or '00')}"
    if (match := _DAY_COUNT.fullmatch(text)) and int(match[1]) in _EXCEL_DAYS:
        return f"{np.datetime64(_EXCEL_EPOCH // DAY + int(match[1]), 'D')} {match[2]}"
    if match := _MONTH_NAME.fullmatch(text):
        month = _month(match["name"] or match["leading"])
        year = _full_year(np.array(int(match["year"])))
        return (
            f"{year}-{month}-{match['before'] or match['after']}{match['rest']}" if month else text
        )
    return text


def _month(name: str) -> int:
    """Return the number of a month with its name in a Western European language, or else 0."""
    starts = (tuple(names.split("|")) for names in _MONTHS)
    return next((n for n, start in enumerate(starts, 1) if name.lower().startswith(start)), 0)


def _full_year(year: Array) -> Array:
    return year + np.where(year < 70, 2000, np.where(year < 100, 1900, 0))


def parse(texts: Sequence[str], order: str | None = None) -> Stamps:
    """`order` is `dmy`, `mdy` or `ymd`. Dates with points have the day first unless it says
    otherwise."""
    texts = _starts_of_ranges(texts)
    wall, offset = np.full((2, len(texts)), NO_TIME)
    matched = np.zeros(len(texts), bool)

    def take(pattern: str, rows: Array, column: pa.Array, swap: bool = False) -> None:
        parts = pc.extract_regex(column, pattern)
        hit = parts.is_valid().to_numpy(zero_copy_only=False)
        if hit.any():
            wall[rows[hit]], offset[rows[hit]] = _assemble(parts.filter(hit), swap)
            matched[rows[hit]] = True

    lower = pc.ascii_lower(pa.array(texts, pa.string()))
    take(_YEAR_FIRST, np.arange(len(texts)), lower)
    if order != "ymd" and (rest := np.flatnonzero(~matched)).size:
        take(_YEAR_LAST, rest, lower.take(rest), order == "mdy")
    if not (rest := np.flatnonzero(~matched)).size:
        return Stamps(wall, offset, wall == NO_TIME)
    standard = pa.array([_standard(texts[row], order) for row in rest.tolist()], pa.string())
    take(_YEAR_FIRST, rest, standard)
    take(_YEAR_LAST, rest, standard, order == "mdy")
    if order == "ymd":
        take(_SHORT_YEAR_FIRST, rest, standard)
    for row in np.flatnonzero(~matched).tolist():
        wall[row], offset[row] = _counted(texts[row])
    return Stamps(wall, offset, matched & (wall == NO_TIME))


def are_ranges(texts: Sequence[str]) -> bool:
    """Tell whether times are written with both their start and their end."""
    is_spaced = any(map(_SPACED_RANGE.search, texts[:3]))
    return is_spaced or _starts_of_ranges(texts) is not texts


def _starts_of_ranges(texts: Sequence[str]) -> Sequence[str]:
    """Cut 08:00-09:00 to its start. Unlike an offset from UTC, a range's end moves with it."""
    if not any(map(_RANGE.search, texts[:3])):
        return texts
    ranges = [match for match in map(_RANGE.search, texts) if match]
    minutes = np.array([match.groups() for match in ranges], int).reshape(-1, 2, 2) @ [60, 1]
    lengths = (minutes[:, 1] - minutes[:, 0]) % (24 * 60)
    ends = np.unique(minutes[:, 1])
    moves = len(ends) > 1 and (lengths == np.bincount(lengths).argmax()).mean() > 0.9
    is_no_offset = (ends % 15).any() or ends.max() > 14 * 60
    return [_RANGE.sub(r"\1:\2", text) for text in texts] if moves or is_no_offset else texts


def _assemble(parts: pa.StructArray, swap: bool) -> tuple[Array, Array]:
    def text(name: str) -> Array:
        return np.asarray(parts.field(name))

    def value(name: str) -> Array:
        digits = pc.replace_substring(pc.utf8_lpad(parts.field(name), 1, "0"), ",", ".")
        return np.asarray(digits.cast(pa.float64()))

    year = _full_year(value("year"))
    hour = value("hour")
    half = text("half")
    month, day = (value("day"), value("month")) if swap else (value("month"), value("day"))
    real = (month >= 1) & (month <= 12) & (value("minute") < 60) & (value("second") <= 60)
    real &= (year >= limits.YEARS[0]) & (year <= limits.YEARS[1]) & ((half == "") | (hour <= 12))
    hour = np.where(half == "", hour, hour % 12 + 12 * (half == "p"))
    first = ((year - 1970) * 12 + month - 1).astype(int).astype("datetime64[M]")
    date = first.astype("datetime64[D]") + (day - 1).astype(int)
    time = (hour * HOUR + value("minute") * MINUTE + value("second") * SECOND).round().astype(int)
    real &= (date.astype("datetime64[M]") == first) & (time <= DAY)
    named = np.array([NAMED_ZONES.get(zone, 0) for zone in text("zone")])
    sign = np.where(text("sign") == "-", -1, 1)
    stated = sign * (value("hours") * HOUR + value("minutes") * MINUTE)
    naive = (text("zone") == "") & (text("sign") == "")
    return (
        np.where(real & (np.abs(stated) <= 14 * HOUR), date.astype(int) * DAY + time, NO_TIME),
        np.where(naive, NAIVE, (named * HOUR + stated).astype(int)),
    )


def _counted(text: str) -> tuple[int, int]:
    """A spreadsheet's count of days, or an epoch time in any unit from seconds to nanoseconds."""
    if re.fullmatch(r"\d+(?:[.,]\d+)?", text):
        count = float(text.replace(",", "."))
        if _EXCEL_DAYS.start <= count < _EXCEL_DAYS.stop:
            return _EXCEL_EPOCH + round(count * 86_400) * SECOND, NAIVE
        for per_second in (1, 1e3, 1e6, 1e9):
            if 3e8 < count / per_second < 4.1e9:
                return round(count / per_second * 1e3) * 1000, 0
    return NO_TIME, NAIVE


def is_date(text: str) -> bool:
    """Tell whether a cell is written as a date. A bare number is not, though it may mean one."""
    text = _standard(text) if len(text) < 60 and not text.isdigit() else ""
    return bool(re.match(_YEAR_FIRST, text) or re.match(_YEAR_LAST, text))


def whole_hour(text: str) -> int | None:
    """Return the hour of a cell such as 8, 08:00 or 25:00, if it has no minutes."""
    match = re.fullmatch(r"([01]?\d|2[0-5])(:00){0,2}", _plain(text))
    return int(match[1]) if match else None


def is_time_of_day(text: str) -> bool:
    return bool(_TIME_OF_DAY.fullmatch(text))


def date_order(columns: Iterable[pa.Array], label: str, usual: str | None = None) -> str:
    """Return `dmy` or `mdy`, by the file's first date that reads only one way.

    If none does, the format's `usual` order holds, unless it makes every date the same day of
    another month.
    """
    ambiguous = ""
    parts: dict[str, set[int]] = {"dmy": set(), "mdy": set()}
    for column in columns:
        matches = list(filter(None, map(_UNSETTLED.match, distinct(column)[0])))
        firsts, lasts = ({match[part] for match in matches} for part in (1, 3))
        is_short = bool(matches) and len(matches[0][3]) == 2
        if is_short and usual == "ymd":
            return usual
        if is_short and len(lasts) > max(len(firsts), 2):
            raise UserError(
                f"{label}: in dates such as {matches[0][0]} the last part changes most, so the "
                "year may be first. Say which with --date-order ymd, dmy or mdy."
            )
        for match in matches:
            first = int(match[1])
            second = int(match[2])
            if (first > 12) != (second > 12):
                return "dmy" if first > 12 else "mdy"
            ambiguous = ambiguous or (match[0] if first != second else "")
            parts["dmy"].add(first)
            parts["mdy"].add(second)
    if usual in parts and (len(parts[usual]) > 1 or max(map(len, parts.values())) <= 1):
        return usual
    if ambiguous:
        raise OpenOrder(
            f"{label}: no date tells whether {ambiguous} has the day or the month first. Say which "
            "with --date-order dmy or --date-order mdy."
        )
    return "dmy"


def needs_order(texts: Iterable[str]) -> bool:
    return any(map(_UNSETTLED.match, texts))


def stamp_texts(cells: Cells, columns: Sequence[int]) -> tuple[list[str], Array]:
    """The different times in the rows, each as one text, and which of them each row has.

    The columns are a date, or a year, a month and a day; and then any parts of the time of day.
    """
    if len(columns) == 1:
        return cells.distinct(columns[0])
    combinations, index = cells.combinations(columns)
    clocks = {parts[-1] for parts in combinations if parts[0][:1].isdigit()}  # not a footer's
    numbers = {int(text) for text in clocks if text.isdecimal()}
    is_numbered = {25, 26} <= numbers and max(numbers) < 100  # as the 48 half-hours may be
    if len(columns) in (2, 4) and max(numbers, default=0) > 25 and not is_numbered:
        for parts in combinations:  # 30 is 00:30
            parts[-1] = parts[-1].zfill(4) if parts[-1].isdecimal() else parts[-1]
    return list(map(joined, combinations)), index


def joined(parts: list[str]) -> str:
    """Return a date, or a year, a month and a day, and any parts of the time of day as one text."""
    parts = list(map(_plain, parts))
    if not all(parts):
        return " ".join(parts).strip() + "?" if any(parts) else ""
    if len(parts) > 2 and len(parts[0]) in (2, 4) and parts[0].isdecimal():
        year, month, day, *rest = parts
        century = "" if len(year) == 4 else "20" if int(year) < 70 else "19"
        month = month if month.isdecimal() else str(_month(month) or month)
        parts = [f"{century}{year}-{month}-{day}", *rest]
    date, *time = parts
    if time and time[-1].lower() in HALVES:
        return f"{joined(parts[:-1])} {time[-1]}" if len(time) > 1 else " ".join(parts)
    clock = ":".join(part.zfill(2) for part in time) or "00"
    if "-" in clock and (hours := _HOUR_RANGE.fullmatch(clock)):
        clock = hours[1].zfill(2)
    if ":" not in date or not (stamp := _OWN_CLOCK.fullmatch(date)):
        return f"{date} {clock}"
    # The date has a time of day too. An hour that only repeats it must not cut its minutes off.
    if clock.isdecimal() and int(stamp["hour"]) % 12 == int(clock) % 12 and stamp["minute"] != "00":
        return date
    return f"{stamp['date']} {clock}{stamp['zone'] or ''}"
