"""Finding a table's header, and the columns that say when and where each reading was taken."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from vsray.errors import UserError, listing, unknown
from vsray.network import cadence, units
from vsray.network.clock import HOUR, NO_TIME
from vsray.network.variables import folded
from vsray.sources import numerals, times
from vsray.sources.layout import NoTable
from vsray.sources.options import ReadOptions
from vsray.sources.sheets import Cells, Row, Sheet
from vsray.sources.times import Clock


def _words(text: str) -> tuple[str, ...]:
    return tuple(text.split())


# Folded names, the likeliest first.
STATION = _words(
    "station stationid stationcode sensorid sensor siteid sitecode site locationid location "
    "deviceid device detectorid detector nodeid node estacion codigocorto numersta idelem "
    "stationname sitename sensorname locationname id"
)
LATITUDE = _words("latitude lat latitud latitudwgs84 latitudewgs84")
LONGITUDE = _words("longitude lon long lng longitud longitudwgs84 longitudewgs84")
ALTITUDE = _words("altitude elevation altitud alt elev")
_WHEN = _words(
    "time timestamp datetime date fechahora fecha datum zeit dateandtime day dia ts epoch unixtime "
    "epochms timestampms starttime start from"
)
_TIME_OF_DAY = _words("time hour hora heure uhrzeit zeit timeofday hh hr")
_PARTS = tuple(
    map(
        _words,
        (
            "year yr yyyy ano anio",
            "month mo mes mm",
            "day dy dia dd",
            "hour hr hora hh time",
            "minute min minuto",
            "second sec",
        ),
    )
)
_ZONE_WORD = re.compile(r"(?:utc|gmt|local|lst)$|^(?:utc|local)")


@dataclass(frozen=True)
class Header:
    """A header and the first rows below it."""

    sheet: Sheet
    names: Row
    skip: int
    """The rows before the first reading."""
    rows: list[Row]
    """As wide as the header."""
    units: Row
    """From a row of units under the names, if there is one."""

    @classmethod
    def at(cls, sheet: Sheet, row: int, extra: int = 0) -> Self:
        """The header in that row of the sheet, with `extra` more rows before the readings."""
        below = [each for each in sheet.head[row + 1 + extra :] if any(each)]
        names = sheet.head[row]
        # Rows often end with a separator that the header lacks, or the other way round.
        usual = int(np.median([len(each) for each in below])) if below else 0
        if usual > len(names) and not any(
            cell for each in below[:20] for cell in each[len(names) :]
        ):
            names = names + [""] * (usual - len(names))
        padded = [(each + [""] * len(names))[: len(names)] for each in below]
        stated = padded[0] if padded and not extra and _is_units_row(padded[0]) else None
        if stated is None:
            return cls(sheet, names, row + 1 + extra, padded, [""] * len(names))
        skip = sheet.head.index(below[0], row) + 1
        return cls(sheet, names, skip, padded[1:], [cell.strip("[]() ") for cell in stated])

    @classmethod
    def with_names(cls, sheet: Sheet, *required: str) -> Self | None:
        """The header that has all these folded names, if the sheet starts with one."""
        for number, row in enumerate(sheet.head[:30]):
            if set(required) <= set(map(folded, row)):
                return cls.at(sheet, number)
        return None

    def find(self, names: Sequence[str], taken: Collection[int] = ()) -> int | None:
        """The column with the first of these folded names. A unit after a name is ignored."""
        own = [folded(re.sub(r"\s*[(\[].*", "", name)) for name in self.names]
        found = (
            n for name in names for n, each in enumerate(own) if each == name and n not in taken
        )
        return next(found, None)

    def named(self, name: str) -> int:
        """The column that a user or a format names."""
        for same in (lambda text: text, folded):
            if same(name) in (own := list(map(same, self.names))):
                return own.index(same(name))
        raise unknown(f"column in {self.sheet.label} named", name, filter(None, self.names))

    def sample(self, column: int) -> list[str]:
        """The column's first values, without the missing ones."""
        return [row[column] for row in self.rows if not numerals.is_blank(row[column])]

    def mostly(self, column: int, test: Callable[[str], bool]) -> bool:
        sample = self.sample(column)[:40]
        return bool(sample) and sum(map(test, sample)) >= 0.5 * len(sample)

    def counts_rows(self, column: int) -> bool:
        sample = self.sample(column)[:40]
        return (
            len(sample) > 3
            and sample[0] in "01"
            and sample == [str(int(sample[0]) + n) for n in range(len(sample))]
        )

    def cells(self, columns: Sequence[int]) -> Cells:
        return Cells.of(self.rows, range(len(self.rows)), columns)


def _is_units_row(row: Row) -> bool:
    plain = [cell.strip("[]() ") for cell in row]
    return any(map(units.parse, plain)) and not any(
        numerals.is_number(cell) or times.is_date(cell) for cell in plain
    )


def _when(name: str) -> str:
    """A heading's folded name without a word for its zone, or a note in brackets."""
    return _ZONE_WORD.sub("", folded(re.sub(r"\s*[(\[].*", "", name))) or folded(name) and "time"


def find_header(sheet: Sheet, options: ReadOptions) -> Header:
    """Below any title: the fullest row that names a time, or else the row above the first dates."""
    head = sheet.head
    wanted = set(map(folded, options.time_column[:1])) or {*_WHEN, *_PARTS[0]}

    def names_time(row: Row) -> bool:
        named = any(wanted & {_when(cell), folded(cell)} for cell in row)
        return named and not any(map(times.is_date, row[:50]))

    if rows := [number for number, row in enumerate(head[:100]) if names_time(row)]:
        return Header.at(sheet, max(rows, key=lambda number: sum(map(bool, head[number]))))
    filled = [number for number, row in enumerate(head) if sum(map(bool, row)) > 0][:100]
    dated = [
        {n for n, cell in enumerate(head[number][:50]) if times.is_date(cell)} for number in filled
    ]
    for above, (here, below) in enumerate(
        zip(dated[1:], [*dated[2:], dated[-1:] and dated[-1]], strict=False)
    ):
        if here & below and not dated[above]:
            units_between = (
                above > 0
                and _is_units_row(head[filled[above]])
                and len(head[filled[above - 1]]) == len(head[filled[above]])
            )
            return Header.at(sheet, filled[above - units_between])
    if not filled:
        raise NoTable(f"{sheet.label} is empty.")
    if options.time_column:
        return Header.at(sheet, filled[0])
    if dated[0]:
        raise UserError(f"{sheet.label} has no header. Add a first line that names its columns.")
    raise _no_time(sheet, head[filled[0]])


def _no_time(sheet: Sheet, names: Row) -> NoTable:
    return NoTable(
        f"{sheet.label} has no time column among: {listing(name[:40] for name in names if name)}. "
        "Call it `time`, or name it with --time-column."
    )


def time_columns(header: Header, options: ReadOptions) -> list[tuple[int, ...]]:
    """Every way in which the table gives the time, the one to use first."""
    if options.time_column:
        return [tuple(map(header.named, options.time_column))]
    names = list(map(_when, header.names))
    few = (
        range(len(names))
        if len(names) < 300
        else [n for n in range(len(names)) if n < 5 or names[n] in _WHEN or not names[n]]
    )
    dated = [
        n
        for n in few
        if header.mostly(n, times.is_date) or (names[n] in _WHEN and header.mostly(n, _is_stamp))
    ]
    # 18.00.00 under `Time` is a time of day, though it has the form of a date.
    dated = [
        n
        for n in dated
        if not (
            names[n] in _TIME_OF_DAY and header.mostly(n, times.is_time_of_day) and len(dated) > 1
        )
    ]
    dated.sort(
        key=lambda n: (
            names[n] not in _WHEN,
            not _is_utc(header.names[n]),
            _WHEN.index(names[n]) if names[n] in _WHEN else 0,
        )
    )
    clocks = [
        n
        for n in few
        if n not in dated and (names[n] in _TIME_OF_DAY or _has_clock_text(header, n))
    ]
    ways: list[tuple[int, ...]] = []
    for column in dated:
        has_clock = len({text[-9:] for text in header.sample(column) if ":" in text}) > 1
        beside = sorted(
            (n for n in clocks if header.sample(n)), key=lambda n: (abs(n - column), n < column)
        )
        ways.append((column,) if has_clock or not beside else (column, beside[0]))
    parts: list[int] = []
    for words in _PARTS:
        if (column := header.find(words)) is None:
            break
        parts.append(column)
    ways += [tuple(parts)] if len(parts) >= 3 else []
    if ways:
        return ways
    if (column := header.find(_WHEN)) is not None and header.mostly(
        column, lambda text: any(map(str.isdigit, text))
    ):
        raise UserError(
            f"{header.sheet.label}: {header.sample(column)[0][:60]!r} under {header.names[column]!r} "
            "is not a date and time. Write it as 2019-07-01 08:00, or name the columns that hold "
            "one with --time-column."
        )
    raise (
        _no_time(header.sheet, header.names)
        if header.rows
        else NoTable(f"{header.sheet.label} has no rows below its header.")
    )


def _is_stamp(text: str) -> bool:
    return bool(times.parse([text]).wall[0] != NO_TIME)


def _is_utc(name: str) -> bool:
    return bool(re.search(r"(?i)(utc|gmt)\W*$|^utc", name))


def _has_clock_text(header: Header, column: int) -> bool:
    return header.mostly(column, lambda text: ":" in text and times.is_time_of_day(text))


def clock_of(
    header: Header,
    columns: tuple[int, ...],
    options: ReadOptions,
    zone: str | None = None,
    order: str | None = None,
    ending: bool = False,
) -> Clock:
    """The clock of these columns. `zone`, `order` and `ending` are what a format takes for granted."""
    sheet, heading = header.sheet, header.names[columns[0]]
    order = options.date_order or order
    if order is None and len(columns) < 3 and times.needs_order(header.sample(columns[0])):
        whole = (
            c.columns[columns[0]] for c in sheet.cells(header.skip, len(header.names), columns[:1])
        )
        order = times.date_order(whole, sheet.label)
    numbered = options.hour_ending is not False and _numbers_hours(header, columns)
    length = HOUR if numbered else 0
    if not numbered and (ending if options.hour_ending is None else options.hour_ending):
        wall = times.parse(times.stamp_texts(header.cells(columns), columns)[0], order).wall
        length = cadence.spacing(np.unique(wall[wall != NO_TIME])) or HOUR
    stated = re.search(r"(?i)(?:utc|gmt) ?([-+])(\d\d?):?(\d\d)?", heading)
    own = (
        f"UTC{stated[1]}{stated[2]:0>2}:{stated[3] or '00'}"
        if stated
        else "UTC"
        if _is_utc(heading)
        else None
    )
    return Clock(columns, own or zone or options.timezone, order, length, numbered)


def _numbers_hours(header: Header, columns: tuple[int, ...]) -> bool:
    """Whether the hours run from 1 to 24, so that each is named after its end."""
    if len(columns) not in (2, 4) or not header.mostly(
        columns[-1], lambda text: text.isdigit() and len(text) < 3
    ):
        return False
    for cells in header.sheet.cells(header.skip, len(header.names), columns[-1:]):
        hours = {int(text) for text in cells.distinct(columns[-1])[0] if text.isdigit()}
        if hours & {0, 24}:
            return 0 not in hours
    return False
