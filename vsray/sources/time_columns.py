"""Which columns of a table give the time, and on what clock."""

import re
from zoneinfo import available_timezones

import numpy as np

from vsray.errors import UserError
from vsray.network import cadence
from vsray.network.clock import HOUR, NO_TIME
from vsray.sources import times
from vsray.sources.headers import WHEN, YEAR, Header, no_time_column, words, zoneless
from vsray.sources.layout import NoTable
from vsray.sources.options import ReadOptions
from vsray.sources.times import Clock

_TIME_OF_DAY = words("time hour hora heure uhrzeit zeit timeofday hh hr")
_MINUTE = words("minute min minuto")
_PARTS = (
    YEAR,
    words("month mo mes mm"),
    words("day dy dia dd"),
    words("hour hr hora hh time"),
    _MINUTE,
    words("second sec"),
)
_WIDE = 300  # in a wider table, only the first columns are searched by their values


def time_columns(header: Header, options: ReadOptions) -> list[tuple[int, ...]]:
    """Every way in which the table gives the time, the one to use first."""
    if options.time_column:
        return [tuple(map(header.named, options.time_column))]
    if not header.rows:
        raise NoTable(f"{header.sheet.label} has no rows below its header.")
    if ways := _stamps(header) + _calendar_parts(header):
        narrow = range(min(len(header.names), _WIDE))
        half = [n for n in narrow if header.mostly(n, lambda text: text.lower() in times.HALVES)]
        return [(*way, *half[:1]) for way in ways]
    column = header.find(WHEN)
    if column is not None and header.mostly(column, re.compile(r"\d").search):
        raise UserError(
            f"{header.sheet.label}: {header.sample(column)[0][:60]!r} under "
            f"{header.names[column]!r} is not a date and time. Write it as 2019-07-01 08:00, or "
            "name the columns that hold one with --time-column."
        )
    raise no_time_column(header.sheet, header.names)


def _stamps(header: Header) -> list[tuple[int, ...]]:
    """Columns of dates, each with the nearest time of day if it has none of its own."""
    names = list(map(zoneless, header.names))
    searched = [
        n for n, name in enumerate(names) if len(names) < _WIDE or n < 5 or name in (*WHEN, "")
    ]

    def is_date(column: int) -> bool:
        if names[column] not in WHEN:
            return header.mostly(column, times.is_date)
        wall = times.parse(header.sample(column)).wall  # a bare number may be an epoch time
        return header.mostly(column, times.is_date) or 0 < len(wall) <= 2 * (wall != NO_TIME).sum()

    def is_clock(column: int) -> bool:
        if names[column] in _TIME_OF_DAY:
            return bool(header.sample(column))
        return header.mostly(column, lambda text: ":" in text and times.is_time_of_day(text))

    def preference(column: int) -> tuple[int, ...]:
        named = names[column] in WHEN
        return (
            _is_end(header.names[column]),
            not named,
            _zone_in(header.names[column]) is None,
            named and WHEN.index(names[column]),
        )

    dates = sorted(filter(is_date, searched), key=preference)
    if len(dates) > 1:  # 18.00.00 under `Time` has the form of a date, but is none
        dates = [n for n in dates if not (is_clock(n) and header.mostly(n, times.is_time_of_day))]
    clocks = [column for column in searched if column not in dates and is_clock(column)]
    ways: list[tuple[int, ...]] = []
    for date in dates:
        wall = times.parse(header.sample(date)).wall
        if not clocks or (wall[wall != NO_TIME] % (24 * HOUR)).any():
            ways.append((date,))
            continue
        clock = min(clocks, key=lambda n: (_is_end(header.names[n]), abs(n - date), n < date))
        minute = header.find(_MINUTE) if header.mostly(clock, str.isdigit) else None
        ways.append((date, clock) if minute is None else (date, clock, minute))
    return ways


def _calendar_parts(header: Header) -> list[tuple[int, ...]]:
    """Year, month and day, and as many of hour, minute and second as there are."""
    parts: list[int] = []
    for names in _PARTS:
        if (column := header.find(names)) is None:
            break
        parts.append(column)
    return [tuple(parts)] if len(parts) >= 3 else []


def _is_end(heading: str) -> bool:
    return bool(re.search(r"(?i)(?<![a-z])(end|ending|stop|until|fin)(?![a-z])|^to$", heading))


def _zone_in(heading: str) -> str | None:
    """`Time (UTC+1)` and `datetime_utc` tell their own offset."""
    if offset := re.search(r"(?i)(?:utc|gmt) ?([-+])(\d\d?):?(\d\d)?", heading):
        return f"UTC{offset[1]}{offset[2]:0>2}:{offset[3] or '00'}"
    return "UTC" if re.search(r"(?i)(utc|gmt)\W*$|^utc", heading) else None


def stated_zone(header: Header, time: int) -> str | None:
    """The local zone, from a `timezone` column or from a heading such as `Time (Europe/Madrid)`."""
    column = header.find(("timezone", "tz"))
    named = set() if column is None else set(header.sample(column))
    named = named or set(re.findall(r"[A-Z]\w+/[\w/]+", header.names[time]))
    return min(named) if len(named) == 1 and named <= available_timezones() else None


def clock_of(
    header: Header,
    columns: tuple[int, ...],
    options: ReadOptions,
    zone: str | None = None,
    order: str | None = None,
    ending: bool = False,
) -> Clock:
    """`zone`, `order` and `ending` are what a format takes for granted."""
    order = options.date_order or order
    if order is None and times.needs_order(header.sample(columns[0])):
        whole = header.sheet.cells(header.skip, len(header.names), columns[:1])
        order = times.date_order((cells.columns[columns[0]] for cells in whole), header.sheet.label)
    numbered = options.hour_ending is not False and _numbers_hours(header, columns)
    length = HOUR if numbered else 0
    ending |= _is_end(header.names[columns[-1]])
    if not numbered and (ending if options.hour_ending is None else options.hour_ending):
        wall = times.parse(times.stamp_texts(header.cells(columns), columns)[0], order).wall
        length = cadence.spacing(np.unique(wall[wall != NO_TIME])) or HOUR
    heading = header.names[columns[0]]
    zone = _zone_in(heading) or zone or stated_zone(header, columns[0]) or options.timezone
    if zone is None and (short := re.search(r"\b(CES?T|[ECMP][SD]T|BST|[EW]ET)\b", heading)):
        raise UserError(
            f"{header.sheet.label}: times in {short[0]} may or may not follow daylight saving. "
            "Give --timezone a place, such as Europe/Madrid, or an offset, such as UTC+01:00."
        )
    return Clock(columns, zone, order, length, numbered)


def _numbers_hours(header: Header, columns: tuple[int, ...]) -> bool:
    """Tell whether the hours run from 1 to 24, so that each is named after its end."""
    if len(columns) not in (2, 4) or not header.mostly(columns[-1], re.compile(r"\d\d?").fullmatch):
        return False
    for cells in header.sheet.cells(header.skip, len(header.names), columns[-1:]):
        hours = {int(text) for text in cells.distinct(columns[-1])[0] if text.isdecimal()}
        if hours & {0, 24}:
            return 0 not in hours
    return False
