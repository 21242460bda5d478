"""Finding a table's header, and columns in it by name or by their first values."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import median_low
from typing import Self

from vsray.errors import UserError, listing, unknown
from vsray.network import units
from vsray.network.variables import folded
from vsray.sources import numerals, times
from vsray.sources.body import Block, Body, fits_row
from vsray.sources.options import ReadOptions
from vsray.sources.preamble import Preamble
from vsray.sources.sheets import Cells, NoTable, Row, Sheet


def words(text: str) -> tuple[str, ...]:
    return tuple(map(folded, text.split()))


# Folded names, the likeliest first.
STATION = words(
    "station stationid stationcode sensorid sensor siteid sitecode site locationid location "
    "deviceid device detectorid detector nodeid node estacion codigocorto numersta idelem "
    "stationname sitename sensorname locationname id stationsid stationnumber stationno sitenumber "
    "siteno stn estacio estacao stazione messstelle zahlstelle zaehlstelle standort "
    "codesite codieoi stationscode"
)
LATITUDE = words(
    "latitude lat latitud latitudwgs84 latitudewgs84 sitelatitude nblatitude latitudine "
    "breitengrad geobreite geogrbreite"
)
LONGITUDE = words(
    "longitude lon long lng longitud longitudwgs84 longitudewgs84 sitelongitude nblongitude "
    "longitudine langengrad laengengrad geolaenge geogrlaenge"
)
VALUE = words(
    "value valor reading measurement concentration samplemeasurement valeur wert messwert valore"
)
ALTITUDE = words("altitude elevation altitud alt elev stationshoehe")
WHEN = words(
    "time timestamp datetime date fechahora fecha datum zeit dateandtime day dia ts epoch "
    "epochtime unixtime epochms timestampms starttime start from data dataora dateheure "
    "zeitstempel zeitpunkt yyyymmdd yymmdd yyyymmddhh 일자 일시 날짜 日付 日時 日期 时间 年月日時"
)
YEAR = words("year yr yyyy yy ano anio any jahr annee anno jaar")
DATE_PARTS = (
    YEAR,
    words("month mo mes mm monat mois mese maand"),
    words("mdate dayofmonth day dy dia dd tag jour giorno dag"),
)
_RULE = re.compile(r"[-=_+:| ]*[-=]{2}[-=_+:| ]*")
_SEARCHED_ROWS = 100
_SEARCHED_CELLS = 50
_SAMPLE = 40


def bare(heading: str) -> str:
    """A heading's folded name, without a unit or a remark in brackets."""
    return folded(re.sub(r"\s*[(\[\uff08].*", "", heading))


def zoneless(heading: str) -> str:
    """`bare`, without a word for the time zone: `Date (UTC)` and `date_local` are `date`."""
    name = bare(heading)
    return name and (re.sub(r"(utc|gmt|local|lst)$|^(utc|local)", "", name) or "time")


@dataclass(frozen=True)
class Header:
    """A header and the first rows below it."""

    body: Body
    names: Row
    rows: list[Row]
    """As wide as the header."""
    units: Row
    """From a row of units under the names, if there is one."""
    preamble: Preamble
    unrolled: dict[str, int] = field(default_factory=dict)
    """Where a block was unrolled: the columns of its labels, under its role, `value` and `flag`."""

    @property
    def sheet(self) -> Sheet:
        return self.body.sheet

    @classmethod
    def at(cls, sheet: Sheet, row: int, extra: int = 0) -> Self:
        """The header in that row of the sheet, with `extra` more rows before the readings."""
        names = sheet.head[row]
        below = [n for n in range(row + 1 + extra, len(sheet.head)) if is_filled(sheet.head[n])]
        rows = [sheet.head[number] for number in below]
        # Rows often end with a separator that the header lacks.
        if rows and not any(any(cells[len(names) :]) for cells in rows):
            names = _padded(names, max(len(names), median_low(map(len, rows))))
        rows = [_padded(cells, len(names)) for cells in rows]
        stated = [""] * len(names)
        skip = row + 1 + extra
        if rows and not extra and _is_units_row(rows[0]):
            stated = list(map(_unbracketed, rows.pop(0)))
            skip = below[0] + 1
        while skip < len(sheet.head) and _is_rule(sheet.head[skip]):
            skip += 1
        return cls(Body(sheet, skip, len(names)), names, rows, stated, Preamble(sheet.head[:row]))

    @classmethod
    def given(cls, sheet: Sheet, names: Sequence[str]) -> Self:
        """Return a header with these names, above the first row that has numbers or dates."""
        has_data = [
            number
            for number, row in enumerate(sheet.head)
            if any(numerals.is_number(cell) or times.is_date(cell) for cell in row)
        ]
        if not has_data:
            raise NoTable(f"{sheet.label} has no row with numbers.")
        width = median_low(len(sheet.head[number]) for number in has_data)
        if width < len(names):
            raise UserError(f"{sheet.label} has {width} columns, and --header names {len(names)}.")
        first = next(n for n in has_data if sum(map(bool, sheet.head[n])) > min(width / 2 - 1, 2))
        rows = [_padded(row, width) for row in sheet.head[first:] if is_filled(row)]
        named = _padded(["" if name == "_" else name for name in names], width)
        preamble = Preamble(sheet.head[:first])
        return cls(Body(sheet, first, width), named, rows, [""] * width, preamble)

    def only(self, wanted: Mapping[str, str]) -> Self:
        """Return the table with only the rows that have these values, by column."""
        patterns = {self.named(name): pattern for name, pattern in wanted.items()}
        rows = [
            row for row in self.rows if all(fits_row(row[n], text) for n, text in patterns.items())
        ]
        # The first rows may all be of another kind, and then one of them shows the columns.
        return replace(self, body=replace(self.body, only=patterns), rows=rows or self.rows[:1])

    def with_unrolled(self, block: Block) -> Self:
        """Return the table with a row for each value of the block. Its first rows are a sample."""
        others = block.others(len(self.names))
        added = {block.role: block.role, "value": "value"}
        if block.flags:
            added["flag"] = self.names[block.flags[0]]
        rows = [
            [*(row[n] for n in others), block.labels[place], row[block.values[place]]]
            + [row[column] for column in block.flags[place : place + 1]]
            for row in self.rows
            for place in block.sampled
        ]
        stated = [self.units[n] for n in others] + ["", self.units[block.values[0]], ""]
        return type(self)(
            replace(self.body, block=block),
            [*(self.names[n] for n in others), *added.values()],
            rows,
            stated[: len(others) + len(added)],
            self.preamble,
            {role: len(others) + number for number, role in enumerate(added)},
        )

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
        if (column := self.find([folded(name)])) is not None:
            return column
        raise unknown(f"column in {self.sheet.label} named", name, filter(None, self.names))

    def sample(self, column: int) -> list[str]:
        """The column's first values, without the missing ones."""
        if column not in self._samples:
            cells = [row[column] for row in self.rows]
            blanks = set(filter(numerals.is_blank, set(cells)))
            self._samples[column] = [cell for cell in cells if cell not in blanks]
        return self._samples[column]

    @cached_property
    def _samples(self) -> dict[int, list[str]]:
        return {}

    def mostly(self, column: int, test: Callable[[str], object]) -> bool:
        sample = self.sample(column)[:_SAMPLE]
        passed = sum(count for text, count in Counter(sample).items() if test(text))
        return bool(sample) and passed >= len(sample) / 2

    def counts_rows(self, column: int) -> bool:
        sample = self.sample(column)[:_SAMPLE]
        if len(sample) <= 3 or not all(map(str.isdecimal, sample)):
            return False
        return all(int(text) == int(sample[0]) + row for row, text in enumerate(sample))

    def cells(self, columns: Sequence[int]) -> Cells:
        return Cells.of(self.rows, range(len(self.rows)), columns)


def _padded(row: Row, width: int) -> Row:
    return (row + [""] * width)[:width]


def _is_rule(row: Row) -> bool:
    """Detect a row of dashes, such as a database's shell draws under a header."""
    return any(row) and all(_RULE.fullmatch(cell) for cell in row if cell)


def is_filled(row: Row) -> bool:
    return any(row) and not _is_rule(row)


def _unbracketed(cell: str) -> str:
    return re.sub(r"^[(\[] *(.*?) *[)\]]$", r"\1", cell)


def _is_units_row(row: Row) -> bool:
    if any(numerals.is_number(cell) or times.is_date(cell) for cell in row):
        return False
    return any(units.parse(_unbracketed(cell)) for cell in row[:1000])


def _dated(row: Row) -> set[int]:
    return {column for column, cell in enumerate(row[:_SEARCHED_CELLS]) if times.is_date(cell)}


def find_header(sheet: Sheet, options: ReadOptions) -> Header:
    """Find the fullest row that names a time, or else the row above the first dates."""
    if options.header:
        return Header.given(sheet, options.header)
    head = sheet.head
    filled = [number for number, row in enumerate(head) if is_filled(row)][:_SEARCHED_ROWS]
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
    if dated := _dated(head[filled[0]]):
        raise _no_header(sheet, head[filled[0]], dated)
    if options.time_column:
        return Header.at(sheet, filled[0])
    raise no_time_column(sheet, head[filled[0]])


def _no_header(sheet: Sheet, row: Row, dated: set[int]) -> UserError:
    if len(dated) > 3:
        return UserError(
            f"{sheet.label} has dates across its first row, and vsray reads them down a column. "
            "Transpose the table."
        )
    example = ",".join("time" if column == min(dated) else "_" for column in range(len(row)))
    return UserError(
        f"{sheet.label} has no header. Name its {len(row)} columns with --header {example}, with "
        "`station` or a variable in place of each _ that you need."
    )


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
