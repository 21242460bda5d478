"""Which columns of a table give the time."""

import re

from vsray.errors import UserError
from vsray.network.clock import DAY, NO_TIME
from vsray.sources import times, zones
from vsray.sources.headers import DATE_PARTS, WHEN, Header, no_time_column, words, zoneless
from vsray.sources.options import ReadOptions
from vsray.sources.sheets import NoTable

_HOUR = words("hour hr hora hh stunde heure ora uur hourending he hourbeginning hourday hourofday")
_TIME_OF_DAY = (*_HOUR, *words("time uhrzeit zeit timeofday hhmm"))
_MINUTE = words("minute min minuto")
_PARTS = (*DATE_PARTS, (*_HOUR, "time"), (*_MINUTE, "mm", "mn"), words("second sec"))
_WIDE = 300  # in a wider table, only the first columns are searched by their values


def time_columns(header: Header, options: ReadOptions) -> list[tuple[int, ...]]:
    """Every way in which the table gives the time, the one to use first."""
    if not header.rows:
        raise NoTable(f"{header.sheet.label} has no rows below its header.")
    if options.time_column:
        return [_named(header, options)]
    if ways := _stamps(header) + _calendar_parts(header):
        narrow = range(min(len(header.names), _WIDE))
        half = [n for n in narrow if header.mostly(n, lambda text: text.lower() in times.HALVES)]
        hour = [header.unrolled["hour"]] if "hour" in header.unrolled else []
        return [tuple(dict.fromkeys((*way, *hour, *half[:1]))) for way in ways]
    column = header.find(WHEN)
    if column is not None and header.mostly(column, re.compile(r"\d{6}").fullmatch):
        if options.date_order:
            return [(column, *header.roles({"hour": _TIME_OF_DAY}).values())]
        raise UserError(
            f"{header.sheet.label}: {header.sample(column)[0]} under {header.names[column]!r} may "
            "have the year first or last. Say which with --date-order ymd, dmy or mdy."
        )
    if column is not None and header.mostly(column, re.compile(r"\d").search):
        raise UserError(
            f"{header.sheet.label}: {header.sample(column)[0][:60]!r} under "
            f"{header.names[column]!r} is not a date and time. Write it as 2019-07-01 08:00, or "
            "name the columns that hold one with --time-column."
        )
    raise no_time_column(header.sheet, header.names)


def _named(header: Header, options: ReadOptions) -> tuple[int, ...]:
    try:
        columns = tuple(map(header.named, options.time_column))
    except UserError as error:  # a legend or a station list beside the readings has no such column
        has_dates = any(times.is_date(cell) for row in header.rows[:5] for cell in row[:50])
        raise (UserError if has_dates else NoTable)(str(error)) from None
    if not header.mostly(columns[0], re.compile(r"\d").search):
        raise NoTable(f"{header.sheet.label} has no times under {header.names[columns[0]]!r}.")
    return (
        *columns,
        *(header.unrolled[role] for role in ("day", "hour") if role in header.unrolled),
    )


def _stamps(header: Header) -> list[tuple[int, ...]]:
    """Columns of dates, each with the nearest time of day if it has none of its own."""
    names = list(map(zoneless, header.names))
    searched = [
        n for n, name in enumerate(names) if len(names) < _WIDE or n < 5 or name in (*WHEN, "")
    ]

    def is_date(column: int) -> bool:
        if (is_written := header.mostly(column, times.is_date)) or names[column] not in WHEN:
            return is_written
        wall = times.parse(header.sample(column)).wall  # a bare number may be an epoch time
        return 0 < len(wall) <= 2 * (wall != NO_TIME).sum()

    def is_clock(column: int) -> bool:
        if names[column] in _TIME_OF_DAY:
            return bool(header.sample(column))
        return header.mostly(column, lambda text: ":" in text and times.is_time_of_day(text))

    def preference(column: int) -> tuple[int, ...]:
        named = names[column] in WHEN
        return (
            is_end(header.names[column]),
            not named,
            not zones.named_in(header.names[column]),
            (times.parse(header.sample(column)[:1]).offset == times.NAIVE).all(),
            named and WHEN.index(names[column]),
        )

    dates = list(filter(is_date, searched))
    if len(dates) > 1:
        dates.sort(key=preference)
        # 18.00.00 under `Time` has the form of a date, but is none.
        dates = [n for n in dates if not (is_clock(n) and header.mostly(n, times.is_time_of_day))]
    clocks = [column for column in searched if column not in dates and is_clock(column)]
    ways: list[tuple[int, ...]] = []
    for date in dates:
        if not clocks or _has_times_of_day(header, date):
            ways.append((date,))
            continue
        clock = min(clocks, key=lambda n: (is_end(header.names[n]), abs(n - date), n < date))
        minute = header.find(_MINUTE) if header.mostly(clock, str.isdigit) else None
        ways.append((date, clock) if minute is None else (date, clock, minute))
    return ways


def _has_times_of_day(header: Header, column: int) -> bool:
    wall = times.parse(header.sample(column)).wall
    return bool((wall[wall != NO_TIME] % DAY).any())


def _calendar_parts(header: Header) -> list[tuple[int, ...]]:
    """Year, month and day, and as many of hour, minute and second as there are."""
    parts: list[int] = []
    for names in _PARTS:
        if (column := header.find(names, parts)) is None:
            break
        parts.append(column)
    return [tuple(parts)] if len(parts) >= 3 else []


def is_end(heading: str) -> bool:
    """Tell whether a heading says that its times end their intervals."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading)
    ends = r"(?i)(?<![a-z])(end|ending|endtime|enddate|stop|until|fin|ende|bis|hasta)(?![a-z])"
    return bool(re.search(ends, spaced)) or heading.lower() in ("to", "he")
