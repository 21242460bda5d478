"""One pass over a sheet, from cells to readings."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from vsray.errors import UserError
from vsray.network import Array
from vsray.network.clock import NO_TIME
from vsray.network.readings import SET_ASIDE, Readings, Reason
from vsray.sources import calms, limits, numerals, times
from vsray.sources.account import Account
from vsray.sources.layout import Layout
from vsray.sources.sheets import Cells, as_text
from vsray.sources.values import ValueReader


def read(layout: Layout, account: Account) -> Iterator[Readings]:
    """Every cell as a reading, in file order for each station.

    A blank cell has NaN as its value. One that cannot be stored has a reason from `SET_ASIDE` up.
    """
    parts = layout.reconciled(_Reader(layout, account).readings())
    for readings in calms.flagged(parts, _unasked_speeds(layout)):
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
    account.blank += int((blank & (readings.reason != Reason.NO_TIME)).sum())
    aside = readings.reason[(readings.reason >= SET_ASIDE) & ~blank]
    account.set_aside += Counter(Reason(code).label for code in aside.tolist())


class _Reader:
    def __init__(self, layout: Layout, account: Account) -> None:
        self.layout = layout
        self.account = account
        self.label = layout.sheet.label
        self.values = ValueReader(layout, account)
        account.names |= layout.names()
        self.first_passes: set[tuple[object, ...]] = set()
        self.stray: tuple[int, str] | None = None

    def readings(self) -> Iterator[Readings]:
        for cells in self.layout.cells(self.account):
            if len(cells):
                yield from self._chunk(cells)
        self.values.audit.conclude()

    def _chunk(self, cells: Cells) -> Iterator[Readings]:
        layout = self.layout
        texts, stamp = times.stamp_texts(cells, layout.clock.columns)
        stamps = times.parse(texts, layout.clock.order)
        if (wrong := np.flatnonzero(stamps.impossible[stamp])).size:
            raise self._not_a_time(cells.lines[wrong[0]], texts[stamp[wrong[0]]])
        self.account.offsets.update(np.unique(stamps.offset[stamps.offset != times.NAIVE]).tolist())
        timeless = (stamps.wall == NO_TIME)[stamp]
        first, second = layout.clock.instants(stamps)
        time = first[stamp]
        if (first != second).any():
            repeated = np.flatnonzero((first != second)[stamp])
            newest_first = np.sign(np.diff(stamps.wall[stamp[~timeless]])).sum() < 0
            oldest_first = repeated[::-1] if newest_first else repeated
            self._second_passes(cells, time, oldest_first, second[stamp])
        row_reason = np.where(timeless, Reason.NO_TIME, Reason.SKIPPED_HOUR).astype(np.uint8)
        row_reason[time != NO_TIME] = Reason.NONE

        ids, station = self._stations(cells, timeless)
        if "station" in layout.roles:
            nameless = np.array([not name for name in ids], bool)[station]
            row_reason[nameless & (row_reason == Reason.NONE)] = Reason.NO_STATION
        by_variable = defaultdict(list)
        has_value = np.zeros(len(cells), bool)
        for measure in layout.measures:
            names = (measure.station,) if measure.station else ids
            for name, rows, value, reason in self.values.read(cells, measure, timeless):
                has_value[rows] |= ~np.isnan(value)
                reason = np.maximum(reason, row_reason[rows])
                by_variable[name].append(
                    Readings(name, names, station[rows], time[rows], value, reason)
                )
        self._timeless_rows(cells, timeless, has_value, texts, stamp)
        for name, parts in by_variable.items():
            yield parts[0] if len(parts) == 1 else Readings.joined(name, parts)

    def _second_passes(self, cells: Cells, time: Array, repeated: Array, second: Array) -> None:
        """A time in autumn's repeated hour is the first pass, and its next mention the second."""
        columns = [cells.columns[column].take(repeated) for column in self.layout.series_columns]
        series = [as_text(column).to_pylist() for column in columns]
        keys = zip(time[repeated].tolist(), *series, strict=True)
        for row, key in zip(repeated, keys, strict=True):
            if key in self.first_passes:
                time[row] = second[row]
            self.first_passes.add(key)

    def _stations(self, cells: Cells, timeless: Array) -> tuple[tuple[str, ...], Array]:
        roles = self.layout.roles
        if "station" in roles:
            texts, station = cells.distinct(roles["station"])
            ids = tuple(map(self.layout.station_id, texts))
        else:
            ids = (self.layout.measures[0].station,)
            station = np.zeros(len(cells), np.int32)
        dated = np.flatnonzero(~timeless)
        if "latitude" in roles and "longitude" in roles:
            numbers, first = np.unique(station[dated], return_index=True)
            for number, row in zip(numbers, dated[first], strict=True):
                place: dict[str, str] = {
                    role: as_text(cells.columns[roles[role]][row : row + 1])[0].as_py()
                    for role in ("name", "latitude", "longitude", "altitude")
                    if role in roles
                }
                self.account.places.setdefault(ids[number], place)
        for number in (n for n, name in enumerate(ids) if len(name) > limits.NAME_LENGTH):
            if (rows := dated[station[dated] == number]).size:
                raise UserError(
                    f"{self.label}, line {cells.lines[rows[0]]}: a station's id is over "
                    f"{limits.NAME_LENGTH} characters long. Is --station-column needed?"
                )
        return ids, station

    def _timeless_rows(
        self, cells: Cells, timeless: Array, has_value: Array, texts: list[str], stamp: Array
    ) -> None:
        """Values beside something that is not a time are a footer, unless readings follow them."""
        headings = {self.layout.header[column] for column in self.layout.clock.columns}
        for row in np.flatnonzero(timeless):
            text = texts[stamp[row]]
            repeats_header = any(heading and heading in text for heading in headings)
            if has_value[row] and text and not repeats_header and not numerals.is_blank(text):
                self.stray = self.stray or (cells.lines[row], text)
            if not has_value[row]:
                self.account.other_lines["text" if text else "empty"] += 1
        if self.stray and (cells.lines[~timeless] > self.stray[0]).any():
            raise self._not_a_time(*self.stray)

    def _not_a_time(self, line: int, text: str) -> UserError:
        order = " Is --date-order right?" if self.layout.options.date_order else ""
        return UserError(
            f"{self.label}, line {line}: {text[:60]!r} is not a time between the years "
            f"{limits.YEARS[0]} and {limits.YEARS[1]}. Correct or remove that line.{order}"
        )
