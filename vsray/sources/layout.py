"""A layout says what each column of a sheet means.

A format is a function that recognises a sheet and returns its layout. One whose rows need
reshaping, or whose publisher flags readings, subclasses `Layout`.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
import pyarrow as pa

from vsray.errors import UserError, unknown
from vsray.hashes import hashed
from vsray.network import Array, units
from vsray.network.readings import MODELLED, Readings, Reason
from vsray.network.variables import folded, is_known, variable
from vsray.sources.account import SENTINELS, Account
from vsray.sources.options import ReadOptions
from vsray.sources.sheets import Cells, Row, Sheet
from vsray.sources.times import Clock

_FLAGS = dict.fromkeys(("", "ok", "v", "valid", "good", "0", "measured"), Reason.NONE)
_FLAGS |= dict.fromkeys(("invalid", "bad", "error", "fail", "failed"), Reason.PUBLISHER)
_FLAGS |= {reason.label: reason for reason in MODELLED}


class NoTable(UserError):
    """The sheet holds no readings at all: it may be a read-me among data files."""


@dataclass(frozen=True)
class Measure:
    """A column of values."""

    column: int
    variable: str = ""
    """Empty in a long table, where each row names its own."""
    unit: str = ""
    station: str = ""
    """Empty if each row names its own."""
    roles: dict[str, int] = field(default_factory=dict)
    """Columns with the `unit` or the `flag` of this column alone."""


@dataclass
class Layout:
    format: ClassVar[str] = "table"
    holidays: ClassVar[str | None] = None
    """The region of a format that only one city publishes."""
    sentinels: ClassVar[tuple[float, ...]] = SENTINELS
    """The numbers that stand for no reading."""

    sheet: Sheet
    options: ReadOptions
    header: Row
    skip: int
    """The rows before the first reading."""
    clock: Clock
    measures: list[Measure]
    roles: dict[str, int] = field(default_factory=dict)
    """The columns with each row's `station`, `variable`, `unit` and `flag`, its station's
    `latitude`, `longitude`, `altitude` and `name`, and any that a format needs."""
    zone: str | None = None
    """The local zone, if the format or the file tells it."""
    notes: list[str] = field(default_factory=list)
    rounded: bool = False
    """Whether the publisher rounds this form of a file, and also issues an exact one."""
    wind_speeds: list[Measure] = field(default_factory=list)
    """Where only directions are asked for: the columns that may hold the speeds, which tell a calm
    from a north wind."""

    def roles_for(self, measure: Measure) -> dict[str, int]:
        return self.roles | measure.roles

    @property
    def series_columns(self) -> list[int]:
        """The columns that tell which station and variable a row belongs to."""
        return [self.roles[role] for role in ("station", "variable") if role in self.roles]

    def identity(self, digest: str) -> str:
        """Return a hash of the table's bytes, given the digest of the file that it is in."""
        return table_identity(digest, self.sheet.source.member, getattr(self.sheet, "tab", ""))

    @property
    def shape(self) -> str:
        """A hash that tables of one kind share, whichever times, stations and values they have."""
        times = [folded(self.header[column]) for column in self.clock.columns]
        roles = {role: folded(self.header[column]) for role, column in self.roles.items()}
        return hashed(self.format, times, roles)[:12]

    def names(self) -> set[str]:
        """All that `--unit` and `--columns` may call its columns, folded."""
        headings = (name for heading in self.header for name in (heading, split_unit(heading)[0]))
        return set(map(folded, (*headings, *(measure.variable for measure in self.measures))))

    def cells(self, account: Account) -> Iterator[Cells]:
        wanted = {*self.clock.columns, *self.roles.values()}
        wanted |= {column for m in self.measures for column in (m.column, *m.roles.values())}
        for cells in self.sheet.cells(self.skip, len(self.header), sorted(wanted)):
            account.rows += len(cells)
            yield cells

    def publisher_flags(self, cells: Cells, measure: Measure, values: Array) -> Array | int:
        """Return a `Reason` for each value. One with an unknown flag counts as doubtful."""
        if (column := self.roles_for(measure).get("flag")) is None:
            return Reason.NONE
        texts, rows = cells.distinct(column)
        return np.array([_FLAGS.get(text.lower(), Reason.PUBLISHER_DOUBT) for text in texts])[rows]

    def reconciled(self, parts: Iterator[Readings]) -> Iterator[Readings]:
        """The sheet's readings, with any flags that depend on other rows."""
        return parts

    def numbers(self, cells: Cells, measure: Measure) -> pa.Array:
        """A column's values, without any marks that the publisher mixes in."""
        return cells.columns[measure.column]

    def station_id(self, text: str) -> str:
        return as_id(text)


def table_identity(digest: str, member: str | None = None, tab: str = "") -> str:
    """Return a hash of a table, from its file's digest and its place in an archive or workbook."""
    return hashed(digest, member, tab)[:32]


def as_id(text: str) -> str:
    """An id without the marks that keep it text in a spreadsheet."""
    return re.sub(r"""^'(?=[-=+@\d])|^="(.*)"$""", lambda match: match[1] or "", text.strip())


def split_unit(heading: str) -> tuple[str, str]:
    """`NO2 (ppb)` and `no2_ppb` as a name and a unit. `CO(GT)` has no unit, and stays whole."""
    bracketed = re.fullmatch(r"(.+?)\s*[(\[]\s*(.+?)\s*[)\]]", heading)
    if bracketed and units.parse(bracketed[2]):
        return bracketed[1], bracketed[2]
    if not is_known(heading):
        for separator in re.finditer(r"[\s_,/]+(?:in )?", heading):
            name = heading[: separator.start()]
            unit = heading[separator.end() :]
            if is_known(name) and units.fits(unit, variable(name)):
                return name, unit
    return heading, ""


def only_wanted(measures: list[Measure], options: ReadOptions, sheet: Sheet) -> list[Measure]:
    """All of a format's columns, or the one that `--variable` names."""
    if not options.variable:
        return measures
    wanted = variable(options.variable).name
    if named := [measure for measure in measures if measure.variable == wanted]:
        return named
    raise unknown(f"variable in {sheet.label} named", wanted, [m.variable for m in measures])
