"""Each row's instant, across clock changes and the ways in which a day's end is written."""

from collections import defaultdict
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from vsray.errors import UserError
from vsray.network import Array, clock
from vsray.network.clock import DAY, HOUR, NO_TIME
from vsray.sources import limits, numerals, times, zones
from vsray.sources.account import SENTINELS, Account
from vsray.sources.layout import Layout
from vsray.sources.sheets import Cells, Row, as_text
from vsray.sources.times import Stamps


class TimedRows(NamedTuple):
    cells: Cells
    time: Array
    """Instants. `NO_TIME` where a row has no time, or lies in spring's skipped hour."""
    timeless: Array
    """Where a row has no time."""
    texts: list[str]
    stamp: Array
    """Which of `texts` each row has."""


class TimeReader:
    """Reads the times in one pass over a sheet."""

    def __init__(self, layout: Layout, account: Account) -> None:
        self.layout = layout
        self.clock = layout.clock
        self.zone = layout.clock.zone or "UTC"
        self.account = account
        self.label = layout.sheet.label
        self.first_passes: set[tuple[object, ...]] = set()
        self.midnight_is_late = False

    def read(self, cells: Cells) -> TimedRows:
        """Return the rows' times. Rows that only fill a table's grid, as 30 February does, go."""
        texts, stamp = times.stamp_texts(cells, self.clock.columns)
        stamps = self._with_late_midnights(times.parse(texts, self.clock.order), cells, stamp)
        self.account.offsets.update(np.unique(stamps.offset[stamps.offset != times.NAIVE]).tolist())
        first, second = self.clock.instants(stamps, self.zone)
        if self.clock.ending and not self.clock.numbered and (first != second).any():
            first, second = self._as_repeated(cells, stamps, stamp, first, second)
        timeless = stamps.wall == NO_TIME
        is_odd = (first != second) | ((first == NO_TIME) & ~timeless) | stamps.impossible
        if self.clock.first_hour is not None and is_odd.any():
            counted = self._by_elapsed_hours(cells.combinations(self.clock.columns)[0])
            first, second = (
                np.where(counted == NO_TIME, each, counted) for each in (first, second)
            )
            timeless &= counted == NO_TIME
        if (impossible := stamps.impossible & timeless).any():
            self._refuse_unless_filler(cells, np.flatnonzero(impossible[stamp]), texts, stamp)
            rows = np.flatnonzero(~impossible[stamp])
            cells = cells.take(rows)
            stamp = stamp[rows]
        index = stamp
        if self.clock.zone_column is not None and len(cells):
            first, second, index = self._by_zone(cells, stamps, stamp)
        time = first[index]
        if (first != second).any():
            repeated = np.flatnonzero((first != second)[index])
            oldest_first = repeated[::-1] if _is_newest_first(stamps.wall[stamp]) else repeated
            self._second_passes(cells, time, oldest_first, second[index])
        return TimedRows(cells, time, timeless[stamp], texts, stamp)

    def not_a_time(self, line: int, text: str) -> UserError:
        if text.endswith("?"):
            return UserError(
                f"{self.label}, line {line} lacks a part of its time, and has only {text[:-1]!r}. "
                "Fill it in on every row."
            )
        order = " Is --date-order right?" if self.layout.options.date_order else ""
        return UserError(
            f"{self.label}, line {line}: {text[:60]!r} is not a time between the years "
            f"{limits.YEARS[0]} and {limits.YEARS[1]}. Correct or remove that line.{order}"
        )

    def _refuse_unless_filler(
        self, cells: Cells, rows: Array, texts: list[str], stamp: Array
    ) -> None:
        block = self.layout.body.block
        has_value = self._has_value(cells)
        for row in rows:
            text = texts[stamp[row]]
            if block and block.role == "day" and text.endswith(("-29 00", "-30 00", "-31 00")):
                continue
            date, _, hour = text.rpartition(" ")
            if self.clock.first_hour is None or times.whole_hour(hour) != 25:
                raise self.not_a_time(cells.lines[row], text)
            if has_value[row]:
                raise UserError(
                    f"{self.label}, line {cells.lines[row]} has an hour 25 on {date}, a day "
                    f"that is not 25 hours long in {self.zone}. Give the zone whose clocks go back "
                    "on that day, as --timezone Europe/Madrid, or correct the line."
                )

    def _has_value(self, cells: Cells) -> Array:
        blanks = {*self.layout.options.missing, *(f"{number:g}" for number in SENTINELS)}
        has_value = np.zeros(len(cells), bool)
        for measure in self.layout.measures:
            texts, index = cells.distinct(measure.column)
            is_value = [not (numerals.is_blank(text) or text in blanks) for text in texts]
            has_value |= np.array(is_value, bool)[index]
        return has_value

    def _days_and_hours(self, stamps: list[Row]) -> tuple[Array, Array]:
        """Return each stamp's midnight on the wall clock, and its hour counted from 0."""
        days = times.parse([times.joined(parts[:-1]) for parts in stamps], self.clock.order).wall
        numbers = (times.whole_hour(parts[-1]) for parts in stamps)
        hours = np.array([-1 if number is None else number for number in numbers])
        return days, hours - (self.clock.first_hour or 0)

    @cached_property
    def _counted_days(self) -> list[int]:
        """The days of a clock change whose hours are counted from midnight, to 23 or 25, rather
        than named after the clock."""
        hours = defaultdict(set)
        for cells in self.layout.cells(Account()):
            stamps, stamp = cells.combinations(self.clock.columns)
            used = [stamps[number] for number in np.unique(stamp[self._has_value(cells)])]
            for day, hour in zip(*self._days_and_hours(used), strict=True):
                hours[day].add(hour)
        days = np.array(sorted(set(hours) - {NO_TIME}), np.int64)
        lengths = (self._midnights(days + DAY) - self._midnights(days)) // HOUR
        # Where hours run from 0 to 24 on ordinary days too, 24 is only the next midnight.
        is_usual = self.clock.first_hour == 0 and any(24 in hours[n] for n in days[lengths == 24])
        return [
            day
            for day, length in zip(days.tolist(), lengths, strict=True)
            if (length == 25 and 24 in hours[day] and not is_usual)
            or (length == 23 and hours[day] == set(range(23)))
        ]

    def _midnights(self, days: Array) -> Array:
        return clock.localize(days, self.zone, skipped="shift_forward")

    def _by_elapsed_hours(self, stamps: list[Row]) -> Array:
        """Return the instants of the stamps on those days, and `NO_TIME` for all others."""
        days, hours = self._days_and_hours(stamps)
        is_counted = np.isin(days, self._counted_days) & (hours >= 0) & (hours < 25)
        instants = np.full(len(stamps), NO_TIME)
        instants[is_counted] = self._midnights(days[is_counted]) + hours[is_counted] * HOUR
        return instants

    def _as_repeated(
        self, cells: Cells, stamps: Stamps, stamp: Array, first: Array, second: Array
    ) -> tuple[Array, Array]:
        """Return both passes by the interval's start, if the sheet repeats the end of autumn's
        second hour, 03:00, where a clock would show 02:00 twice."""
        by_start = replace(self.clock, numbered=True).instants(stamps, self.zone)
        rows = np.flatnonzero(((by_start[0] != by_start[1]) & (first == second))[stamp])
        columns = [*self.clock.columns, *self.layout.series_columns]
        different = cells.take(rows, columns).combinations(columns)[0]
        is_autumn = (first != second) | (by_start[0] != by_start[1])
        if len(different) > 0.75 * len(rows) or not len(rows):
            return first, second
        return np.where(is_autumn, by_start[0], first), np.where(is_autumn, by_start[1], second)

    def _by_zone(self, cells: Cells, stamps: Stamps, stamp: Array) -> tuple[Array, Array, Array]:
        """Return both passes of every stamp in every zone, and which of them each row has."""
        assert self.clock.zone_column is not None
        names, zone_of = cells.distinct(self.clock.zone_column)
        passes = []
        for number, name in enumerate(names):
            zone = self.clock.zone_by_cell.get(name) or zones.of_cell(name)
            lines = cells.lines[(zone_of == number) & (stamps.wall != NO_TIME)[stamp]]
            if not zone and len(lines):
                raise UserError(
                    f"{self.label}, line {lines[0]}: {name[:60]!r} is not a time zone. Correct it, "
                    "or give the zone of all rows with --file-timezone."
                )
            passes.append(self.clock.instants(stamps, zone or self.zone))
        first, second = np.concatenate(passes, axis=1)
        return first, second, zone_of.astype(np.int64) * len(stamps.wall) + stamp

    def _second_passes(self, cells: Cells, time: Array, repeated: Array, second: Array) -> None:
        """A time in autumn's repeated hour is the first pass, and its next mention the second."""
        columns = [cells.columns[column].take(repeated) for column in self.layout.series_columns]
        series = [as_text(column).to_pylist() for column in columns]
        keys = zip(time[repeated].tolist(), *series, strict=True)
        for row, key in zip(repeated, keys, strict=True):
            if key in self.first_passes:
                time[row] = second[row]
            self.first_passes.add(key)

    def _with_late_midnights(self, stamps: Stamps, cells: Cells, stamp: Array) -> Stamps:
        """Move each 00:00 to the next day, if the sheet writes it after 23:00 on the same date."""
        if not self.midnight_is_late and _follows_own_day(stamps.wall).any():
            self.midnight_is_late = self._has_late_midnights(cells, stamps.wall[stamp])
        if not self.midnight_is_late:
            return stamps
        is_midnight = (stamps.wall != NO_TIME) & (stamps.wall % DAY == 0)
        return stamps._replace(wall=np.where(is_midnight, stamps.wall + DAY, stamps.wall))

    def _has_late_midnights(self, cells: Cells, wall: Array) -> bool:
        columns = self.layout.series_columns
        series = cells.combinations(columns)[1] if columns else np.zeros(len(cells), int)
        rows = np.flatnonzero(wall != NO_TIME)[:: -1 if _is_newest_first(wall) else 1]
        rows = rows[np.argsort(series[rows], kind="stable")]
        apart = np.diff(wall[rows])
        goes_on = np.diff(series[rows]) == 0
        is_midnight = wall[rows[1:]] % DAY == 0
        is_late = goes_on & is_midnight & (apart <= -12 * HOUR) & (apart > -DAY)
        is_ordered = (apart[goes_on & ~is_late] < 0).sum() <= 0.1 * len(apart)
        if not (is_ordered and is_late.any() and is_late.sum() > (goes_on & is_midnight).sum() / 2):
            return False
        if not self.clock.ending and self.layout.options.hour_ending is None:
            raise UserError(
                f"{self.label}, line {cells.lines[rows[1:][is_late][0]]}: midnight comes last on "
                "its date, so it stands for 24:00. Times that are written so mostly end their "
                "intervals. Say whether they do, with --hour-ending or --no-hour-ending."
            )
        self.account.notes.add("A midnight that comes last on its date was read as 24:00.")
        return True


def _is_newest_first(wall: Array) -> bool:
    return bool(np.sign(np.diff(wall[wall != NO_TIME])).sum() < 0)


def _follows_own_day(wall: Array) -> Array:
    """Mark the midnights that come right after a later time of their own date."""
    ordered = wall[wall != NO_TIME][:: -1 if _is_newest_first(wall) else 1]
    apart = np.diff(ordered)
    return (ordered[1:] % DAY == 0) & (apart < 0) & (apart > -DAY)
