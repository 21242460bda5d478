"""One pass over a sheet, from cells to readings."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache

import numpy as np

from vsray.errors import UserError
from vsray.network import Array, units
from vsray.network.clock import NO_TIME
from vsray.network.readings import INVALID, SET_ASIDE, Readings, Reason
from vsray.network.variables import Variable, folded, is_known, variable
from vsray.sources import limits, numerals, times
from vsray.sources.account import SENTINELS, Account, Audit
from vsray.sources.layout import Layout, Measure, as_id, split_unit
from vsray.sources.numerals import Numerals
from vsray.sources.sheets import Cells, as_text


def read(layout: Layout, account: Account) -> Iterator[Readings]:
    """Every cell as a reading, in file order for each station.

    A blank cell has NaN as its value. One that cannot be stored has a reason from `SET_ASIDE` up.
    """
    return _Reader(layout, account).readings()


class _Reader:
    def __init__(self, layout: Layout, account: Account) -> None:
        self.layout, self.account, self.label = layout, account, layout.sheet.label
        self.numerals = Numerals(cache(self._decimal_mark), layout.options.missing)
        self.trust_odd_numbers = "none" in layout.options.missing
        self.audit = Audit(self.label, self.trust_odd_numbers)
        self.first_passes: set[tuple[object, ...]] = set()
        self.stray: tuple[int, str] | None = None
        self.variables: set[str] = set()

    def readings(self) -> Iterator[Readings]:
        for cells in self.layout.cells(self.account):
            if len(cells):
                yield from self._chunk(cells)
        self.audit.conclude()

    def _decimal_mark(self) -> str:
        layout = self.layout
        if stated := {"point": ".", "comma": ","}.get(layout.options.decimal or "", layout.decimal):
            return stated
        columns = (c.columns[m.column] for c in layout.cells(Account()) for m in layout.measures)
        return numerals.decimal_mark(columns, layout.sheet.delimiter, self.label)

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
        self._second_passes(cells, time, np.flatnonzero((first != second)[stamp]), second[stamp])
        placing = np.where(timeless, Reason.NO_TIME, Reason.SKIPPED_HOUR).astype(np.uint8)
        placing[time != NO_TIME] = Reason.NONE

        ids, station = self._stations(cells, timeless)
        placing[
            np.array([not name for name in ids], bool)[station]
            & (placing == 0)
            & ("station" in layout.roles)
        ] = Reason.NO_STATION
        found, has_value = defaultdict(list), np.zeros(len(cells), bool)
        for measure in layout.measures:
            for kind, unit, rows in self._variables(cells, measure, timeless):
                value, reason = self._values(cells, measure, kind, unit, rows, timeless)
                has_value[rows] |= ~np.isnan(value)
                names = (measure.station,) if measure.station else ids
                reason = np.maximum(reason, placing[rows])
                found[kind.name].append(
                    Readings(kind.name, names, station[rows], time[rows], value, reason)
                )
        self._timeless_rows(cells, timeless, has_value, texts, stamp)
        for name, parts in found.items():
            readings = parts[0] if len(parts) == 1 else Readings.joined(name, parts)
            self._count(readings)
            yield readings

    def _second_passes(self, cells: Cells, time: Array, repeated: Array, second: Array) -> None:
        """A time in autumn's repeated hour is the first pass, and its next mention the second."""
        if not len(repeated):
            return
        keys = [
            self.layout.roles[role] for role in ("station", "variable") if role in self.layout.roles
        ]
        owners = [as_text(cells.columns[key].take(repeated)).to_pylist() for key in keys]
        for row, key in zip(
            repeated, zip(time[repeated].tolist(), *owners, strict=True), strict=True
        ):
            if key in self.first_passes:
                time[row] = second[row]
            self.first_passes.add(key)

    def _stations(self, cells: Cells, timeless: Array) -> tuple[tuple[str, ...], Array]:
        roles = self.layout.roles
        if "station" in roles:
            texts, station = cells.distinct(roles["station"])
            ids = tuple(map(self.layout.station_id, texts))
        else:
            ids, station = (self.layout.measures[0].station,), np.zeros(len(cells), np.int32)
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

    def _variables(
        self, cells: Cells, measure: Measure, timeless: Array
    ) -> Iterator[tuple[Variable, str, Array | slice]]:
        """The column's rows, by their variable and its unit."""
        roles, options = self.layout.roles, self.layout.options
        if measure.variable and "unit" not in roles:
            yield variable(measure.variable), measure.unit, slice(None)
            return
        none = np.zeros(len(cells), int)
        names, name_of = (
            ([measure.variable], none) if measure.variable else cells.distinct(roles["variable"])
        )
        stated, unit_of = cells.distinct(roles["unit"]) if "unit" in roles else ([""], none)
        group = name_of.astype(int) * len(stated) + unit_of
        order = np.argsort(group, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(group[order])) + 1):
            written = names[name_of[rows[0]]]
            name, unit = split_unit(options.renamed(as_id(written)))
            kind = variable(name)
            if timeless[rows].all() or (written and not name):
                continue
            if not name:
                rows = rows[~timeless[rows]]
                raise UserError(
                    f"{self.label}, line {cells.lines[rows[0]]}: the variable is not named."
                )
            self._admit(kind.name)
            if options.variable and folded(variable(options.variable).name) != folded(kind.name):
                self.account.other_lines["other variables"] += len(rows)
                continue
            yield (
                kind,
                options.unit_of(written, kind.name)
                or stated[unit_of[rows[0]]]
                or unit
                or measure.unit,
                rows,
            )

    def _admit(self, name: str) -> None:
        self.variables.add(name)
        if len(self.variables) > limits.VARIABLES or len(name) > limits.NAME_LENGTH:
            raise UserError(
                f"{self.label} names over {limits.VARIABLES:,} variables, or one of over "
                f"{limits.NAME_LENGTH} characters. Is --variable-column needed?"
            )

    def _values(
        self,
        cells: Cells,
        measure: Measure,
        kind: Variable,
        unit: str,
        rows: Array | slice,
        timeless: Array,
    ) -> tuple[Array, Array]:
        """The values of some rows in the catalogue's unit, and the reasons for their flags."""
        column = self.layout.numbers(cells, measure)
        if not isinstance(rows, slice):
            cells, column = cells.where(np.isin(np.arange(len(cells)), rows)), column.take(rows)
        values, unreadable = self.numerals.read(column, compass=kind.circular)
        if (wrong := unreadable[~timeless[rows][unreadable]]).size:
            text = as_text(column)[wrong[0]].as_py()
            raise UserError(
                f"{self.label}, line {cells.lines[wrong[0]]}: {text[:60]!r} under "
                f"{self.layout.header[measure.column]!r} is not a number. Correct it, or add "
                f"--missing={text[:60]!r} if it means that there is no reading."
            )
        if not self.trust_odd_numbers and np.fmin.reduce(values, initial=0) <= max(SENTINELS):
            values = np.where(np.isin(values, SENTINELS), np.nan, values)
        reason = np.zeros(len(values), np.uint8)
        reason[:] = self.layout.publisher_flags(cells, measure, values)
        present = ~np.isnan(values)
        if present.any():
            values = self._converted(values, kind, unit)
            if not unit or not is_known(kind.name):
                self.audit.watch(kind, values[present & (reason == 0) & ~timeless[rows]])
        reason[present & ~kind.possible(values) & (reason < INVALID)] = Reason.OUT_OF_RANGE
        return values, reason

    def _converted(self, values: Array, kind: Variable, unit: str) -> Array:
        if not unit:
            self.account.assumed.add(kind.name)
        elif not is_known(kind.name) and self.account.units.get(kind.name, unit) != unit:
            raise UserError(
                f"{self.label} has {kind.name} in both {self.account.units[kind.name]} and {unit}, "
                "and vsray cannot convert a variable that it does not know. Use one unit."
            )
        else:
            self.account.units[kind.name] = unit
        try:
            return units.convert(values, unit, kind)
        except UserError as error:
            raise UserError(f"{self.label}: {error}") from None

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

    def _count(self, readings: Readings) -> None:
        blank = np.isnan(readings.value)
        self.account.blank += int((blank & (readings.reason != Reason.NO_TIME)).sum())
        aside = readings.reason[(readings.reason >= SET_ASIDE) & ~blank]
        self.account.set_aside += Counter(Reason(code).label for code in aside.tolist())
