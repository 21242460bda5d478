"""A sheet's values: which variable each is, as a number in the catalogue's unit, and its flag."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from vsray.errors import UserError, listing
from vsray.network import Array, units
from vsray.network.clock import HOUR, format_duration
from vsray.network.readings import INVALID, Reason, run_lengths
from vsray.network.variables import Variable, folded, is_known, variable
from vsray.sources import counts, flags, limits, numerals
from vsray.sources.account import Account, Audit
from vsray.sources.labels import as_id
from vsray.sources.layout import Layout, Measure, final_unit, split_unit
from vsray.sources.numerals import Numerals
from vsray.sources.row_times import TimedRows
from vsray.sources.sheets import Cells, as_text

# k and M may be multiples, and the letters O and l mistyped digits.
_MARK = re.compile(r"[^\W\dkKMOl]|[*#!?^+~)\]†]{1,3}|[(\[]\w{1,2}[)\]]")
_TENTHS = re.compile(r"(?i)(0[.,]1|1/10)(?!\d)|tenth")
_NOT_OF_VALUES = ("unit", "name", "latitude", "longitude", "altitude")


class Values(NamedTuple):
    variable: str
    rows: Array | slice
    value: Array
    reason: Array


class _Series(NamedTuple):
    """The rows of one column that have one variable and unit."""

    kind: Variable
    heading: str
    """What the file calls it."""
    given_unit: str
    """From the options, which outrank all that the file states."""
    stated_unit: str
    rows: Array | slice


class ValueReader:
    """Reads the values in one pass over a sheet, since some decisions rest on all of it."""

    def __init__(self, layout: Layout, account: Account) -> None:
        self.layout = layout
        self.account = account
        self.label = layout.sheet.label
        self.numerals = Numerals(self._decimal_mark, layout.options.missing)
        self.mark = {"point": ".", "comma": ",", None: ""}[layout.options.decimal]
        self.trust_odd_numbers = "none" in layout.options.missing
        self.audit = Audit(self.label, self.trust_odd_numbers)
        self.totals = {variable(name).name for name in layout.options.running_total}
        self.variables: set[str] = set()
        self.steps: dict[str, list[int]] = {}
        self.unexplained: set[str] = set()
        self.statuses: defaultdict[str, set[str]] = defaultdict(set)

    def read(self, timed: TimedRows, station: Array, measure: Measure) -> Iterator[Values]:
        """Rows without a time may be a footer, so text in them is no error."""
        cells = timed.cells
        roles = self.layout.roles_for(measure)
        needed = [measure.column, *(n for role, n in roles.items() if role not in _NOT_OF_VALUES)]
        for series in self._series(cells, measure, timed.timeless):
            rows = series.rows
            part = cells if isinstance(rows, slice) else cells.take(rows, needed)
            timeless = timed.timeless[rows]
            values, marked = self._numbers(part, measure, series.kind, timeless)
            reason = np.zeros(len(values), np.uint8)
            reason[:] = self.layout.publisher_flags(part, measure, values)
            is_read = ~np.isnan(values)
            if "flag" in roles:
                reason = np.maximum(reason, self._flags(part, roles["flag"], is_read & ~timeless))
            by_unit = self._with_marks(marked, series.kind, reason)
            if is_read.any():
                if counts.is_counted(series.kind) and not self.steps.get(series.kind.name):
                    time = timed.time[rows][is_read]
                    self.steps[series.kind.name] = counts.steps_of(time, station[rows][is_read])
                values = self._in_catalogue_unit(values, series, by_unit, ~timeless & (reason == 0))
            if series.kind.name not in self.totals:
                outside = is_read & ~series.kind.possible(values)
                reason[outside & (reason < INVALID)] = Reason.OUT_OF_RANGE
            yield Values(series.kind.name, rows, values, reason)

    def conclude(self) -> None:
        self.audit.conclude()
        for heading, codes in self.statuses.items():
            if {"0", "1"} <= codes:
                raise UserError(
                    f"{self.label}: {heading!r} is 0 in some rows and 1 in others, and either may "
                    "mean valid. Say which, with --flags 1=ok,0=invalid or --flags 0=ok,1=invalid."
                )
        if self.unexplained:
            self.account.notes.add(
                f"Readings with these flags are suspect, but in use: "
                f"{listing(sorted(self.unexplained))}. Say if one means ok or invalid, as --flags "
                f"'{min(self.unexplained)}=invalid'."
            )

    def _decimal_mark(self, at_hand: pa.Array) -> str:
        if not self.mark:
            chunks = self.layout.body.cells([measure.column for measure in self.layout.measures])
            columns = chain(
                [at_hand], (each for cells in chunks for each in cells.columns.values())
            )
            self.mark = numerals.decimal_mark(columns, self.layout.sheet.delimiter, self.label)
        return self.mark

    def _series(self, cells: Cells, measure: Measure, timeless: Array) -> Iterator[_Series]:
        options = self.layout.options
        stated, unit_of = self._stated_units(cells, self.layout.roles_for(measure))
        names = [measure.variable]
        group = unit_of
        if self.layout.variable:
            names, name_of = self.layout.variable.distinct(cells)
            group = name_of.astype(int) * len(stated) + unit_of
        for number, rows in _groups(group, len(names) * len(stated)):
            written = names[number // len(stated)]
            unit = stated[number % len(stated)]
            if not self.layout.variable:
                yield self._column_series(measure, unit, rows)
                continue
            self.account.names.add(folded(written))
            name, in_name = split_unit(options.renamed(written))
            name = options.renamed(name) if in_name else name
            if timeless[rows].all() or (written and not name):
                continue
            kind = self._admitted(name, cells.lines[rows][~timeless[rows]][0])
            if options.variable and folded(variable(options.variable).name) != folded(kind.name):
                self.account.other_lines["other variables"] += len(timeless[rows])
                continue
            unit = unit or in_name or split_unit(written)[1] or measure.unit
            heading = self.layout.header[measure.column]
            unit = unit or final_unit(written, kind) or final_unit(heading, kind)
            yield _Series(kind, written, options.unit_of(written, kind.name), unit, rows)

    def _column_series(self, measure: Measure, unit: str, rows: Array | slice) -> _Series:
        heading = self.layout.header[measure.column]
        given = self.layout.options.unit_of(heading, split_unit(heading)[0], measure.variable)
        kind = variable(measure.variable)
        unit = unit or measure.unit
        if block := self.layout.body.block:
            heading = "count" if block.role in ("hour", "day") else measure.variable
        elif measure.station == as_id(self.layout.options.renamed(heading)):
            # It heads a station, and says nothing of the values unless it is a word for a count.
            heading = heading if counts.names_count(heading) else measure.variable
        else:
            unit = unit or final_unit(heading, kind)
        return _Series(kind, heading, given, unit, rows)

    def _stated_units(self, cells: Cells, roles: dict[str, int]) -> tuple[list[str], Array | int]:
        """Return the rows' different units, from their own column or their flag's, and whose."""
        if "unit" in roles:
            texts, index = cells.distinct(roles["unit"])
            stated = list(map(_unit_in, texts))
        elif "flag" in roles:
            texts, index = cells.distinct(roles["flag"])
            stated = [flags.with_unit(text)[1] for text in texts]
        else:
            return [""], 0
        different = list(dict.fromkeys(stated))
        if len(different) == 1:
            return different, 0
        return different, np.array(list(map(different.index, stated)))[index]

    def _admitted(self, name: str, line: int) -> Variable:
        if not name:
            raise UserError(f"{self.label}, line {line}: the variable is not named.")
        self.variables.add(name)
        if len(self.variables) > limits.VARIABLES or len(name) > limits.NAME_LENGTH:
            raise UserError(
                f"{self.label} names over {limits.VARIABLES:,} variables, or one of over "
                f"{limits.NAME_LENGTH} characters. Is --variable-column needed?"
            )
        return variable(name)

    def _numbers(
        self, cells: Cells, measure: Measure, kind: Variable, timeless: Array
    ) -> tuple[Array, dict[str, Array]]:
        """Return a column's numbers, and the rows that have each mark or unit beside them."""
        column = self.layout.numbers(cells, measure)
        words = numerals.COMPASS if kind.circular else numerals.TRACES if kind.accumulates else {}
        values, beside = self.numerals.read(column, words)
        marked = {}
        for mark, rows in beside.items():
            values[rows[timeless[rows]]] = np.nan
            if mark is not None and self._is_mark_or_unit(mark):
                marked[mark] = rows
            elif (wrong := rows[~timeless[rows]]).size:
                text = as_text(column)[wrong[0]].as_py()[:60]
                as_mark = f", or --flags '{mark[:20]}=suspect' if that is a mark" if mark else ""
                raise UserError(
                    f"{self.label}, line {cells.lines[wrong[0]]}: {text!r} under "
                    f"{self._headings(measure)} is not a number. Correct it, or add "
                    f"--missing={text!r} if it means that there is no reading{as_mark}."
                )
        sentinels = self.layout.sentinels
        if not self.trust_odd_numbers and np.fmin.reduce(values, initial=0) <= max(sentinels):
            values = np.where(np.isin(values, sentinels), np.nan, values)
        return values, marked

    def _headings(self, measure: Measure) -> str:
        """Return what stands above a measure's values in the file, for a message."""
        if block := self.layout.body.block:
            return f"one of {block.headings[0]!r} to {block.headings[-1]!r}"
        return repr(self.layout.header[measure.column])

    def _is_mark_or_unit(self, mark: str) -> bool:
        flag = flags.with_unit(mark)[0]
        if flag in self.layout.legend.given or (units.parse(mark) and mark not in ("k", "M")):
            return True
        return bool(_MARK.fullmatch(flag)) or folded(flag) in flags.MEANINGS

    def _with_marks(
        self, marked: dict[str, Array], kind: Variable, reason: Array
    ) -> dict[str, Array]:
        """Flag the rows that have a mark, and return the rows that have each unit."""
        by_unit: dict[str, Array] = {}
        for mark, rows in marked.items():
            flag, unit = flags.with_unit(mark)
            # One letter, as in 12 V, is a unit only if it suits the variable.
            is_unit = units.fits(mark, kind) or (units.parse(mark) and len(mark) > 1)
            if is_unit and mark not in self.layout.legend.given:
                unit = mark
            else:
                reason[rows] = np.maximum(reason[rows], self._reason(flag, "mark"))
            if unit:
                by_unit[unit] = np.union1d(by_unit.get(unit, rows), rows)
        return by_unit

    def _flags(self, cells: Cells, column: int, is_read: Array) -> Array:
        """Return the reason of each row's flag."""
        texts, index = cells.distinct(column)
        heading = self.layout.header[column]
        kind = flags.kind_of(heading, texts)
        used = np.flatnonzero(np.bincount(run_lengths(index[is_read])[0]))
        reasons = np.zeros(len(texts), np.uint8)
        for number in used.tolist():
            flag = numerals.as_digits(flags.with_unit(texts[number])[0])
            reasons[number] = self._reason(flag, kind)
            if kind == "status" and not {flag, "other"} & set(self.layout.legend.given):
                self.statuses[heading].add(flag)
        return reasons.take(index)

    def _reason(self, flag: str, kind: str) -> int:
        if (reason := self.layout.legend.reason(flag, kind)) is not None:
            return int(reason)
        self.unexplained.add(flag[:20])
        return int(Reason.PUBLISHER_DOUBT)

    def _in_catalogue_unit(
        self, values: Array, series: _Series, by_unit: dict[str, Array], is_judged: Array
    ) -> Array:
        """Convert the values. Those in `by_unit` state a unit of their own."""
        kind = series.kind
        stated = series.stated_unit or self.layout.preamble_units.get(kind.name)
        usual = stated or self.layout.options.usual_unit(kind.name)
        if not by_unit:
            return self._converted(values, series, series.given_unit or usual, is_judged)
        rest = np.setdiff1d(np.flatnonzero(~np.isnan(values)), np.concatenate([*by_unit.values()]))
        # Where only some values have a unit, the others are in the same one.
        groups = [*by_unit.items(), (usual or (min(by_unit) if len(by_unit) == 1 else ""), rest)]
        for unit, rows in groups:
            if len(rows):
                unit = series.given_unit or unit
                values[rows] = self._converted(values[rows], series, unit, is_judged[rows])
        return values

    def _converted(self, values: Array, series: _Series, unit: str, is_judged: Array) -> Array:
        kind = series.kind
        seen = self.account.units.setdefault(kind.name, set())
        if other := [met for met in seen if not is_known(kind.name) and units.differ(met, unit)]:
            raise UserError(
                f"{self.label} has {kind.name} in both {other[0]} and {unit}, and vsray cannot "
                "convert a variable that it does not know. Use one unit."
            )
        if kind.accumulates and _TENTHS.search(unit):  # KNMI's -1 is a trace
            values = np.where(values == -1, 0, values)
        try:
            if counts.is_counted(kind) and kind.name not in self.totals:
                unit = self._as_rate(series, unit)
            values = units.convert(values, unit, kind)
        except UserError as error:
            raise UserError(f"{self.label}: {error}") from None
        seen.add(unit)
        if (not unit or not is_known(kind.name)) and kind.name not in self.totals:
            self.audit.watch(kind, values[is_judged & ~np.isnan(values)])
        return values

    def _as_rate(self, series: _Series, unit: str) -> str:
        if unit and units.dimension(unit) != "count":
            return unit
        name = series.kind.name
        steps = self.steps[name]
        rate = counts.unit_of(series.kind, unit, series.heading, steps)
        if not rate and steps and steps != [HOUR]:
            self.account.notes.add(
                f"{name} comes every {format_duration(steps[0])}, and was read as a rate per hour. "
                f"If its values are counts per interval, add --unit {name}=count."
            )
        return rate


def _groups(group: Array | int, count: int) -> Iterator[tuple[int, Array | slice]]:
    """Yield each number that occurs in `group`, which is below `count`, and its rows."""
    if count == 1 or isinstance(group, int):
        yield 0, slice(None)
        return
    order = np.argsort(group.astype(np.min_scalar_type(count)), kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(group[order])) + 1):
        yield int(group[rows[0]]), rows


def _unit_in(text: str) -> str:
    """Return a cell of units without a remark, such as the instrument in `ugm-3 (FIDAS)`."""
    short = re.sub(r"\s+\(.*\)$", "", text)
    if units.parse(text) or not units.parse(short):
        return "" if numerals.is_blank(text) and not units.parse(text) else text
    return short
