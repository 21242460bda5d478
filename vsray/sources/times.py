"""Dates and times as people write them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vsray.errors import UserError
from vsray.network import Array, clock
from vsray.network.clock import DAY, HOUR, MINUTE, NO_TIME, SECOND
from vsray.sources import limits
from vsray.sources.sheets import Cells, distinct

_MONTHS = "jan|ene feb mar apr|abr may jun jul aug|ago sep oct nov dec|dic".split()
NAMED_ZONES = {"z": 0, "utc": 0, "gmt": 0, "cet": 1, "cest": 2, "est": -5, "edt": -4}
NAMED_ZONES |= {"mst": -7, "mdt": -6, "pst": -8, "pdt": -7}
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
_MONTH_NAME = re.compile(
    r"(?:[a-z]{3,9},? )??(?:(?P<before>\d\d?)(?:st|nd|rd|th)?[-/ ]?(?:de )?(?P<name>[a-z]{3,10})\.?"
    r"|(?P<leading>[a-z]{3,10})\.? (?P<after>\d\d?)(?:st|nd|rd|th)?)"
    r"(?:, |[-/ ])?(?:de )?(?P<year>\d{4}|\d\d)(?P<rest>.*)"
)
_TIME_OF_DAY = re.compile(
    r"\d{1,2}([:.h]\d\d){1,2}(\.\d+)? ?([ap]\.? ?m\.?)?(z|[-+]\d\d:?\d\d)?", re.I
)
_EXCEL_EPOCH = -25_569 * DAY  # 30 December 1899
HALVES = ("am", "pm")
NAIVE = np.iinfo(np.int64).min


class Stamps(NamedTuple):
    wall: Array
    """What the text says, counted like an instant; `NO_TIME` if it is no time."""
    offset: Array
    """The offset from UTC that the text states, or `NAIVE`."""
    impossible: Array
    """It has the form of a time, but is none: the 31st of February."""


def _standard(text: str) -> str:
    """Dates without separators or with a month's name, rewritten with the year first."""
    text = " ".join(text.casefold().removeprefix("'").split())
    if match := _COMPACT.fullmatch(text):
        return f"{match[1]}-{match[2]}-{match[3]}{match[5] or ' ' + (match[4] or '00')}"
    if match := _MONTH_NAME.fullmatch(text):
        month = _month(match["name"] or match["leading"])
        year = _full_year(np.array(int(match["year"])))
        return (
            f"{year}-{month}-{match['before'] or match['after']}{match['rest']}" if month else text
        )
    return text


def _month(name: str) -> int:
    """Return the number of a month with an English or Spanish name, or else 0."""
    return next(
        (n for n, names in enumerate(_MONTHS, 1) if name[:3].lower() in names.split("|")), 0
    )


def _full_year(year: Array) -> Array:
    return year + np.where(year < 70, 2000, np.where(year < 100, 1900, 0))


def parse(texts: Sequence[str], order: str | None = None) -> Stamps:
    """`order` is `dmy`, `mdy` or `ymd`. Dates with points have the day first unless it says
    otherwise."""
    wall, offset = np.full((2, len(texts)), NO_TIME)
    matched = np.zeros(len(texts), bool)

    def take(pattern: str, rows: Array, column: pa.Array, swap: bool = False) -> None:
        parts = pc.extract_regex(column, pattern)
        hit = parts.is_valid().to_numpy(zero_copy_only=False)
        wall[rows[hit]], offset[rows[hit]] = _assemble(parts.filter(hit), swap)
        matched[rows[hit]] = True

    take(_YEAR_FIRST, np.arange(len(texts)), pc.ascii_lower(pa.array(texts, pa.string())))
    if not (rest := np.flatnonzero(~matched)).size:
        return Stamps(wall, offset, wall == NO_TIME)
    standard = pa.array([_standard(texts[row]) for row in rest.tolist()], pa.string())
    take(_YEAR_FIRST, rest, standard)
    take(_SHORT_YEAR_FIRST if order == "ymd" else _YEAR_LAST, rest, standard, order == "mdy")
    for row in np.flatnonzero(~matched).tolist():
        wall[row], offset[row] = _counted(texts[row])
    return Stamps(wall, offset, matched & (wall == NO_TIME))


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
        if 25_569 < count < 73_000:
            return _EXCEL_EPOCH + round(count * 86_400) * SECOND, NAIVE
        for per_second in (1, 1e3, 1e6, 1e9):
            if 3e8 < count / per_second < 4.1e9:
                return round(count / per_second * 1e3) * 1000, 0
    return NO_TIME, NAIVE


def is_date(text: str) -> bool:
    """Tell whether a cell is written as a date. A bare number is not, though it may mean one."""
    text = _standard(text) if len(text) < 60 and not text.isdigit() else ""
    return bool(re.match(_YEAR_FIRST, text) or re.match(_YEAR_LAST, text))


def is_time_of_day(text: str) -> bool:
    return bool(_TIME_OF_DAY.fullmatch(text))


def date_order(columns: Iterable[pa.Array], label: str) -> str:
    """`dmy` or `mdy`, by the file's first date that reads only one way."""
    ambiguous = ""
    for column in columns:
        matches = list(filter(None, map(_UNSETTLED.match, distinct(column)[0])))
        firsts, lasts = ({match[part] for match in matches} for part in (1, 3))
        if len(lasts) > max(len(firsts), 2) and len(matches[0][3]) == 2:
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
    if ambiguous:
        raise UserError(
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
    parts = [cells.distinct(column) for column in columns]
    if len(parts) == 1:
        return parts[0]
    clock, index = parts[-1]
    if len(parts) in (2, 4) and any(text.isdecimal() and int(text) > 24 for text in clock):
        padded = [text.zfill(4) if text.isdecimal() else text for text in clock]  # 30 is 00:30
        parts[-1] = (padded, index)
    rows = np.zeros(len(cells), np.int64)
    for texts, index in parts:
        combined = rows * len(texts) + index
        _, first, rows = np.unique(combined, return_index=True, return_inverse=True)
    return [_joined([texts[index[row]] for texts, index in parts]) for row in first], rows


def _joined(parts: list[str]) -> str:
    parts = [re.sub(r"^(\d+)\.0$", r"\1", part) for part in parts]
    if not all(parts):
        return " ".join(parts).strip() + "?" if any(parts) else ""
    if len(parts) > 2 and re.fullmatch(r"\d\d|\d{4}", parts[0]):
        year, month, day, *rest = parts
        parts = [f"{_full_year(np.array(int(year)))}-{_month(month) or month}-{day}", *rest]
    date, *time = parts
    if time and time[-1].lower() in HALVES:
        return f"{_joined(parts[:-1])} {time[-1]}" if len(time) > 1 else " ".join(parts)
    clock = ":".join(part.zfill(2) for part in time) or "00"
    # A range of times, such as 6:00-6:59, stands for its start.
    clock = re.sub(r"^(\d\d?:\d\d)(?: ?- ?\d\d?:\d9| - \d\d?:\d\d)$", r"\1", clock)
    return f"{re.sub(r'[ T]0?0:00(:00)?([.]0+)?$', '', date)} {clock}"


@dataclass(frozen=True)
class Clock:
    """How one file's times become instants."""

    columns: tuple[int, ...]
    zone: str | None
    """The zone of times that state no offset. None is a clock without daylight saving."""
    order: str | None = None
    ending: int = 0
    """The length of the interval, if times label its end."""
    numbered: bool = False
    """Whether the hours are numbered 1 to 24, rather than read off a clock."""
    standard_time: bool = False
    """Whether the file ignores the zone's daylight saving."""

    def instants(self, stamps: Stamps) -> tuple[Array, Array]:
        """The start of each interval: if it is the clock's first pass, and if it is its second."""
        known = stamps.wall != NO_TIME
        naive = stamps.offset == NAIVE
        wall = np.where(known, stamps.wall, 0)
        zone = self.zone or "UTC"
        if self.standard_time:
            year = np.arange(0, 360, 30) * DAY + int(wall.max(initial=0))
            zone = clock.fixed_zone(int((clock.wall_clock(year, zone) - year).min()))
        passes = []
        for repeated in (False, True):
            start = clock.localize(wall - self.ending, zone, repeated)
            if 0 < self.ending <= HOUR and not self.numbered:  # longer steps follow the clock
                end = clock.localize(wall, zone, repeated)
                before_end = np.maximum(end, NO_TIME + self.ending) - self.ending
                start = np.where(end == NO_TIME, start, before_end)
            stated = wall - np.where(naive, 0, stamps.offset) - self.ending
            passes.append(np.where(known, np.where(naive, start, stated), NO_TIME))
        return passes[0], passes[1]
