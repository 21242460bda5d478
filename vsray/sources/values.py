"""A sheet's values: which variable each is, as a number in the catalogue's unit, and its flag."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from vsray.errors import UserError
from vsray.network import Array, units
from vsray.network.readings import INVALID, Reason
from vsray.network.variables import Variable, folded, is_known, variable
from vsray.sources import limits, numerals
from vsray.sources.account import Account, Audit
from vsray.sources.layout import Layout, Measure, as_id, split_unit
from vsray.sources.numerals import Numerals
from vsray.sources.sheets import Cells, as_text


class Values(NamedTuple):
    variable: str
    rows: Array | slice
    value: Array
    reason: Array


class ValueReader:
    """Reads the values in one pass over a sheet, since some decisions rest on all of it."""

    def __init__(self, layout: Layout, account: Account) -> None:
        self.layout = layout
        self.account = account
        self.label = layout.sheet.label
        self.numerals = Numerals(cache(self._decimal_mark), layout.options.missing)
        self.trust_odd_numbers = "none" in layout.options.missing
        self.audit = Audit(self.label, self.trust_odd_numbers)
        self.variables: set[str] = set()

    def read(self, cells: Cells, measure: Measure, timeless: Array) -> Iterator[Values]:
        """Rows that are `timeless` may be a footer, so text in them is no error."""
        for kind, unit, rows in self._variables(cells, measure, timeless):
            selected = cells if isinstance(rows, slice) else cells.take(rows)
            unit = unit or self.layout.options.usual_unit(kind.name)
            yield Values(
                kind.name, rows, *self._values(selected, measure, kind, unit, timeless[rows])
            )

    def _decimal_mark(self) -> str:
        layout = self.layout
        if layout.options.decimal:
            return {"point": ".", "comma": ","}[layout.options.decimal]
        columns = (c.columns[m.column] for c in layout.cells(Account()) for m in layout.measures)
        return numerals.decimal_mark(columns, layout.sheet.delimiter, self.label)

    def _variables(
        self, cells: Cells, measure: Measure, timeless: Array
    ) -> Iterator[tuple[Variable, str, Array | slice]]:
        """The column's rows, by their variable and its unit."""
        roles = self.layout.roles_for(measure)
        options = self.layout.options
        if measure.variable and "unit" not in roles:
            yield variable(measure.variable), measure.unit, slice(None)
            return
        same = np.zeros(len(cells), int)
        names, name_of = (
            ([measure.variable], same) if measure.variable else cells.distinct(roles["variable"])
        )
        stated, unit_of = cells.distinct(roles["unit"]) if "unit" in roles else ([""], same)
        group = name_of.astype(int) * len(stated) + unit_of
        order = np.argsort(group, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(group[order])) + 1):
            written = as_id(names[name_of[rows[0]]])
            self.account.names.add(folded(written))
            name, in_name = split_unit(options.renamed(written))
            if timeless[rows].all() or (written and not name):
                continue
            kind = self._admitted(name, cells.lines[rows[~timeless[rows]][0]])
            if options.variable and folded(variable(options.variable).name) != folded(kind.name):
                self.account.other_lines["other variables"] += len(rows)
                continue
            given = options.unit_of(written, kind.name)
            yield kind, given or stated[unit_of[rows[0]]] or in_name or measure.unit, rows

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

    def _values(
        self, cells: Cells, measure: Measure, kind: Variable, unit: str, timeless: Array
    ) -> tuple[Array, Array]:
        column = self.layout.numbers(cells, measure)
        values, unreadable = self.numerals.read(column, compass=kind.circular)
        if (wrong := unreadable[~timeless[unreadable]]).size:
            text = as_text(column)[wrong[0]].as_py()
            raise UserError(
                f"{self.label}, line {cells.lines[wrong[0]]}: {text[:60]!r} under "
                f"{self.layout.header[measure.column]!r} is not a number. Correct it, or add "
                f"--missing={text[:60]!r} if it means that there is no reading."
            )
        sentinels = self.layout.sentinels
        if not self.trust_odd_numbers and np.fmin.reduce(values, initial=0) <= max(sentinels):
            values = np.where(np.isin(values, sentinels), np.nan, values)
        reason = np.zeros(len(values), np.uint8)
        reason[:] = self.layout.publisher_flags(cells, measure, values)
        present = ~np.isnan(values)
        if present.any():
            values = self._converted(values, kind, unit)
            if not unit or not is_known(kind.name):
                self.audit.watch(kind, values[present & (reason == 0) & ~timeless])
        reason[present & ~kind.possible(values) & (reason < INVALID)] = Reason.OUT_OF_RANGE
        return values, reason

    def _converted(self, values: Array, kind: Variable, unit: str) -> Array:
        seen = self.account.units.setdefault(kind.name, set())
        if other := [met for met in seen if not is_known(kind.name) and units.differ(met, unit)]:
            raise UserError(
                f"{self.label} has {kind.name} in both {other[0]} and {unit}, and vsray cannot "
                "convert a variable that it does not know. Use one unit."
            )
        seen.add(unit)
        try:
            return units.convert(values, unit, kind)
        except UserError as error:
            raise UserError(f"{self.label}: {error}") from None
