"""Finding a table's header, and columns in it by name or by their first values."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import median_low
from typing import Self

from vsray.errors import UserError, listing, unknown
from vsray.network import units
from vsray.network.variables import folded
from vsray.sources import numerals, times
from vsray.sources.layout import NoTable
from vsray.sources.options import ReadOptions
from vsray.sources.sheets import Cells, Row, Sheet


def words(text: str) -> tuple[str, ...]:
    return tuple(text.split())


# Folded names, the likeliest first.
STATION = words(
    "station stationid stationcode sensorid sensor siteid sitecode site locationid location "
    "deviceid device detectorid detector nodeid node estacion codigocorto numersta idelem "
    "stationname sitename sensorname locationname id"
)
LATITUDE = words("latitude lat latitud latitudwgs84 latitudewgs84")
LONGITUDE = words("longitude lon long lng longitud longitudwgs84 longitudewgs84")
ALTITUDE = words("altitude elevation altitud alt elev")
WHEN = words(
    "time timestamp datetime date fechahora fecha datum zeit dateandtime day dia ts epoch "
    "epochtime unixtime epochms timestampms starttime start from"
)
YEAR = words("year yr yyyy ano anio")
_SEARCHED_ROWS = 100
_SEARCHED_CELLS = 50
_SAMPLE = 40


def bare(heading: str) -> str:
    """A heading's folded name, without a unit or a remark in brackets."""
    return folded(re.sub(r"\s*[(\[].*", "", heading))


def zoneless(heading: str) -> str:
    """`bare`, without a word for the time zone: `Date (UTC)` and `date_local` are `date`."""
    name = bare(heading)
    return name and (re.sub(r"(utc|gmt|local|lst)$|^(utc|local)", "", name) or "time")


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
        names = sheet.head[row]
        skip = row + 1 + extra
        below = [cells for cells in sheet.head[skip:] if any(cells)]
        # Rows often end with a separator that the header lacks.
        if below and not any(any(cells[len(names) :]) for cells in below):
            names = _padded(names, max(len(names), median_low(map(len, below))))
        rows = [_padded(cells, len(names)) for cells in below]
        if rows and not extra and _is_units_row(rows[0]):
            skip = sheet.head.index(below[0], row) + 1
            return cls(sheet, names, skip, rows[1:], list(map(_unbracketed, rows[0])))
        return cls(sheet, names, skip, rows, [""] * len(names))

    @classmethod
    def with_names(cls, sheet: Sheet, *required: str) -> Self | None:
        """The header that has all these folded names, if the sheet starts with one."""
        for number, row in enumerate(sheet.head[:_SEARCHED_CELLS]):
            if len(row) < 1000 and set(required) <= set(map(folded, row)):
                return cls.at(sheet, number)
        return None

    @cached_property
    def _bare(self) -> list[str]:
        return list(map(bare, self.names))

    def find(self, names: Sequence[str], taken: Collection[int] = ()) -> int | None:
        """The column with the first of these folded names."""
        for name in names:
            for column, heading in enumerate(self._bare):
                if heading == name and column not in taken:
                    return column
        return None

    def roles(self, names: Mapping[str, Sequence[str]]) -> dict[str, int]:
        """Find the column of each role. Roles without a column are left out."""
        columns = {role: self.find(spellings) for role, spellings in names.items()}
        return {role: column for role, column in columns.items() if column is not None}

    def named(self, name: str) -> int:
        """The column that a user or a format names."""
        for normalise in (str, folded):
            headings = list(map(normalise, self.names))
            if normalise(name) in headings:
                return headings.index(normalise(name))
        raise unknown(f"column in {self.sheet.label} named", name, filter(None, self.names))

    def sample(self, column: int) -> list[str]:
        """The column's first values, without the missing ones."""
        return [row[column] for row in self.rows if not numerals.is_blank(row[column])]

    def mostly(self, column: int, test: Callable[[str], object]) -> bool:
        sample = self.sample(column)[:_SAMPLE]
        return bool(sample) and sum(bool(test(text)) for text in sample) >= len(sample) / 2

    def counts_rows(self, column: int) -> bool:
        sample = self.sample(column)[:_SAMPLE]
        counts = ([str(first + row) for row in range(len(sample))] for first in (0, 1))
        return len(sample) > 3 and sample in counts

    def cells(self, columns: Sequence[int]) -> Cells:
        return Cells.of(self.rows, range(len(self.rows)), columns)


def _padded(row: Row, width: int) -> Row:
    return (row + [""] * width)[:width]


def _unbracketed(cell: str) -> str:
    return re.sub(r"^[(\[] *(.*?) *[)\]]$", r"\1", cell)


def _is_units_row(row: Row) -> bool:
    if any(numerals.is_number(cell) or times.is_date(cell) for cell in row):
        return False
    return any(units.parse(_unbracketed(cell)) for cell in row)


def _dated(row: Row) -> set[int]:
    return {column for column, cell in enumerate(row[:_SEARCHED_CELLS]) if times.is_date(cell)}


def find_header(sheet: Sheet, options: ReadOptions) -> Header:
    """Find the fullest row that names a time, or else the row above the first dates."""
    head = sheet.head
    filled = [number for number, row in enumerate(head) if any(row)][:_SEARCHED_ROWS]
    if not filled:
        raise NoTable(f"{sheet.label} is empty.")
    wanted = set(map(zoneless, options.time_column[:1])) or {*WHEN, *YEAR}

    def names_time(row: Row) -> bool:
        texts = (cell for cell in row if not cell[:1].isdigit())
        return not wanted.isdisjoint(map(zoneless, texts)) and not _dated(row)

    if rows := [number for number in filled if names_time(head[number])]:
        return Header.at(sheet, fullest_row(sheet, rows))
    if (row := _above_dates([head[number] for number in filled])) is not None:
        return Header.at(sheet, filled[row])
    if options.time_column:
        return Header.at(sheet, filled[0])
    if _dated(head[filled[0]]):
        raise UserError(f"{sheet.label} has no header. Add a first line that names its columns.")
    raise no_time_column(sheet, head[filled[0]])


def fullest_row(sheet: Sheet, rows: Sequence[int]) -> int:
    return max(rows, key=lambda number: sum(map(bool, sheet.head[number])))


def _above_dates(rows: list[Row]) -> int | None:
    """The last row without a date before two that have one in the same column."""
    dated = list(map(_dated, rows))
    for above in range(len(rows) - 1):
        if not dated[above] and set.intersection(*dated[above + 1 : above + 3]):
            has_units = above > 0 and _is_units_row(rows[above])
            return above - (has_units and len(rows[above - 1]) == len(rows[above]))
    return None


def no_time_column(sheet: Sheet, names: Row) -> NoTable:
    return NoTable(
        f"{sheet.label} has no time column among: {listing(name[:40] for name in names if name)}. "
        "Call it `time`, or name it with --time-column."
    )
