"""One pass over a sheet, from cells to readings."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from vsray.errors import UserError
from vsray.network import Array
from vsray.network.clock import NO_TIME
from vsray.network.readings import SET_ASIDE, Readings, Reason
from vsray.network.variables import folded, variable
from vsray.sources import calms, limits, numerals, totals
from vsray.sources.account import Account
from vsray.sources.layout import Layout
from vsray.sources.preamble import Preamble
from vsray.sources.row_times import TimedRows, TimeReader
from vsray.sources.sheets import Cells, as_text
from vsray.sources.values import ValueReader

_LONGEST_FOOTER = 20  # rows with values
_MARKED_DATE = re.compile(r"\W*\d+[-/.]\d+[-/.]\d")


def read(layout: Layout, account: Account) -> Iterator[Readings]:
    """Every cell as a reading, in file order for each station.

    A blank cell has NaN as its value. One that cannot be stored has a reason from `SET_ASIDE` up.
    """
    parts = layout.reconciled(_Reader(layout, account).readings())
    for readings in totals.increases(calms.flagged(parts, _unasked_speeds(layout)), layout):
        _count(readings, account)
        yield readings


def _unasked_speeds(layout: Layout) -> Iterator[Readings]:
    if not layout.wind_speeds:
        return
    options = layout.options.model_copy(update={"variable": calms.SPEED})
    speeds = replace(layout, measures=layout.wind_speeds, options=options)
    with suppress(UserError):  # a fault in a column that was not asked for stops nothing
        yield from _Reader(speeds, Account()).readings()


def _count(readings: Readings, account: Account) -> None:
    blank = np.isnan(readings.value)
    account.readings += len(blank) - int(blank.sum())
    account.blank += int((blank & (readings.reason != Reason.NO_TIME)).sum())
    aside = readings.reason[(readings.reason >= SET_ASIDE) & ~blank]
    account.set_aside += Counter(Reason(code).label for code in aside.tolist())


class _Reader:
    def __init__(self, layout: Layout, account: Account) -> None:
        self.layout = layout
        self.account = account
        self.label = layout.sheet.label
        self.times = TimeReader(layout, account)
        self.values = ValueReader(layout, account)
        account.names |= layout.names()
        account.places |= layout.places
        self.lagging = {variable(name).name for name in layout.options.ending_variables}
        self.strays: dict[int, str] = {}

    def readings(self) -> Iterator[Readings]:
        for cells in self.layout.cells(self.account):
            if len(cells) and len((timed := self.times.read(cells)).cells):
                yield from self._chunk(timed)
        self.values.conclude()

    def _chunk(self, timed: TimedRows) -> Iterator[Readings]:
        layout = self.layout
        cells, time, timeless = timed[:3]
        row_reason = np.where(timeless, Reason.NO_TIME, Reason.SKIPPED_HOUR).astype(np.uint8)
        row_reason[time != NO_TIME] = Reason.NONE

        ids, station = self._stations(cells, timeless)
        if layout.station:
            nameless = np.array([not name for name in ids], bool)[station]
            row_reason[nameless & (row_reason == Reason.NONE)] = Reason.NO_STATION
        by_variable = defaultdict(list)
        has_value = np.zeros(len(cells), bool)
        for measure in layout.measures:
            names = _with_part(ids, measure.station)
            for name, rows, value, reason in self.values.read(timed, station, measure):
                has_value[rows] |= ~np.isnan(value)
                reason = np.maximum(reason, row_reason[rows])
                start = time[rows]
                if layout.clock.lag and name in self.lagging:
                    start = np.where(start == NO_TIME, start, start - layout.clock.lag)
                by_variable[name].append(Readings(name, names, station[rows], start, value, reason))
        self._timeless_rows(timed, has_value)
        for name, parts in by_variable.items():
            yield parts[0] if len(parts) == 1 else Readings.joined(name, parts)

    def _stations(self, cells: Cells, timeless: Array) -> tuple[tuple[str, ...], Array]:
        ids: tuple[str, ...] = ("",)
        station = np.zeros(len(cells), np.int32)
        if self.layout.station:
            texts, index = self.layout.station.distinct(cells)
            numbers = {text: number for number, text in enumerate(dict.fromkeys(texts))}
            ids = tuple(numbers)
            station = index.astype(np.int32, copy=False)
            if len(ids) < len(texts):  # one station is written in two ways
                station = np.array([numbers[text] for text in texts], np.int32)[index]
        dated = np.flatnonzero(~timeless)
        if {"latitude", "longitude"} <= set(self.layout.roles):
            self._note_places(cells, ids, station, dated)
        for number in (n for n, name in enumerate(ids) if len(name) > limits.NAME_LENGTH):
            if (rows := dated[station[dated] == number]).size:
                raise UserError(
                    f"{self.label}, line {cells.lines[rows[0]]}: a station's id is over "
                    f"{limits.NAME_LENGTH} characters long. Is --station-column needed?"
                )
        return ids, station

    def _note_places(self, cells: Cells, ids: tuple[str, ...], station: Array, rows: Array) -> None:
        numbers, first = np.unique(station[rows], return_index=True)
        columns = {
            role: as_text(cells.columns[self.layout.roles[role]].take(rows[first])).to_pylist()
            for role in ("name", "latitude", "longitude", "altitude")
            if role in self.layout.roles
        }
        parts = dict.fromkeys(measure.station for measure in self.layout.measures)
        for part in parts if self.layout.station else list(parts)[:1]:
            names = _with_part(ids, part)
            for row, number in enumerate(numbers):
                place: dict[str, str] = {role: column[row] for role, column in columns.items()}
                self.account.places.setdefault(names[number], place)

    def _timeless_rows(self, timed: TimedRows, has_value: Array) -> None:
        """A few values beside something that is not a time are a footer, unless readings follow."""
        cells = timed.cells
        headings = {self.layout.header[column] for column in self.layout.clock.columns} - {""}
        other_lines = {}
        for row in np.flatnonzero(timed.timeless).tolist():
            text = timed.texts[timed.stamp[row]]
            repeats_header = any(heading in text for heading in headings)
            if repeats_header and not has_value[row]:
                self._refuse_other_header(cells, row)
            if has_value[row] and text and not repeats_header and not numerals.is_blank(text):
                self.strays.setdefault(cells.lines[row], text)
            if not has_value[row]:
                other_lines[cells.lines[row]] = "text" if text else "empty"
        self._refuse_late_statement({timed.texts[n] for n in timed.stamp[timed.timeless][-20:]})
        self.account.other_lines.update(other_lines.values())
        for line, text in self.strays.items():
            is_followed = (cells.lines[~timed.timeless] > line).any()
            if is_followed or len(self.strays) > _LONGEST_FOOTER or _MARKED_DATE.match(text):
                raise self.times.not_a_time(line, text)

    def _refuse_late_statement(self, texts: set[str]) -> None:
        """A footer that tells how to read the times comes after they have been read."""
        options = self.layout.options
        footer = Preamble([[text] for text in sorted(texts) if text])
        has_zone = options.timezone or options.file_timezone or self.account.offsets
        if footer.says_ending and options.hour_ending is None and not self.layout.clock.ending:
            remedy = "--hour-ending or --no-hour-ending"
        elif set(footer.zones) - {"UTC", self.layout.clock.zone} and not has_zone:
            remedy = "--timezone"
        else:
            return
        raise UserError(
            f"{self.label} says below its rows: {footer.text[:200]!r}. Tell vsray what that means "
            f"for its times, with {remedy}."
        )

    def _refuse_other_header(self, cells: Cells, row: int) -> None:
        """The rows under a header with other names would be read as the first header's."""
        header = self.layout.header

        def cell(column: int) -> str:
            return str(as_text(cells.columns[column][row : row + 1])[0].as_py()).strip()

        if self.layout.body.block or cell(first := self.layout.clock.columns[0]) != header[first]:
            return
        for column in (measure.column for measure in self.layout.measures):
            if folded(cell(column)) != folded(header[column]):
                raise UserError(
                    f"{self.label}, line {cells.lines[row]} starts a second table, with "
                    f"{cell(column)[:60]!r} in place of {header[column]!r}. Save each table as a "
                    "file of its own."
                )


def _with_part(ids: tuple[str, ...], part: str) -> tuple[str, ...]:
    """Return the ids of the rows' stations, each with what a column adds, such as a direction."""
    return tuple(f"{name}-{part}" if name else part for name in ids) if part else ids
