"""A layout says what each column of a sheet means.

The plain-table options, typed or from a recipe, make one. A format with rules that no option can
state subclasses `Layout`.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import ClassVar

import pyarrow as pa

from vsray.errors import unknown
from vsray.hashes import hashed
from vsray.network import Array, units
from vsray.network.readings import Readings, Reason
from vsray.network.variables import Variable, folded, is_known, variable
from vsray.sources.account import SENTINELS, Account
from vsray.sources.body import Body
from vsray.sources.clocks import Clock
from vsray.sources.flags import Legend
from vsray.sources.labels import Label
from vsray.sources.options import ReadOptions
from vsray.sources.sheets import Cells, Row, Sheet


@dataclass(frozen=True)
class Measure:
    """A column of values."""

    column: int
    variable: str = ""
    """Empty in a long table, where each row names its own."""
    unit: str = ""
    station: str = ""
    """Where each row names its station, this is empty or a part of it, such as a direction."""
    roles: dict[str, int] = field(default_factory=dict)
    """Columns with the `unit` or the `flag` of this column alone."""


@dataclass
class Layout:
    sentinels: ClassVar[tuple[float, ...]] = SENTINELS
    """The numbers that stand for no reading."""

    body: Body
    options: ReadOptions
    header: Row
    clock: Clock
    measures: list[Measure]
    station: Label | None = None
    variable: Label | None = None
    roles: dict[str, int] = field(default_factory=dict)
    """The columns with each row's `unit` and `flag`, its station's `latitude`, `longitude`,
    `altitude` and `name`, and any that a format needs."""
    legend: Legend = field(default_factory=Legend)
    preamble_units: dict[str, str] = field(default_factory=dict)
    """The unit that the preamble gives each of the catalogue's variables, if it gives one."""
    places: dict[str, dict[str, str]] = field(default_factory=dict)
    """The positions that the preamble gives, by station."""
    notes: list[str] = field(default_factory=list)
    format: str = "table"
    holidays: str | None = None
    """The region of a format that only one city publishes."""
    rounded: bool = False
    """Whether the publisher rounds this form of a file, and also issues an exact one."""
    wind_speeds: list[Measure] = field(default_factory=list)
    """Where only directions are asked for: the columns that may hold the speeds, which tell a calm
    from a north wind."""

    @property
    def sheet(self) -> Sheet:
        return self.body.sheet

    @property
    def zone(self) -> str | None:
        """The local zone, if the format or the file tells it."""
        return self.clock.local_zone

    def roles_for(self, measure: Measure) -> dict[str, int]:
        return self.roles | measure.roles

    @property
    def series_columns(self) -> list[int]:
        """The columns that tell which station and variable a row belongs to."""
        return [n for label in (self.station, self.variable) if label for n in label.columns]

    @property
    def headings(self) -> dict[str, str]:
        """The heading of each role, with commas between several."""
        labels = {"station": self.station, "variable": self.variable}
        columns = {role: label.columns for role, label in labels.items() if label}
        columns |= {role: (column,) for role, column in self.roles.items()}
        return {role: ",".join(self.header[n] for n in each) for role, each in columns.items()}

    def identity(self, digest: str) -> str:
        """Return a hash of the table's bytes, given the digest of the file that it is in."""
        return table_identity(digest, self.sheet.source.member, getattr(self.sheet, "tab", ""))

    @property
    def shape(self) -> str:
        """A hash that tables of one kind share, whichever times, stations and values they have."""
        times = [folded(self.header[column]) for column in self.clock.columns]
        roles = {role: folded(heading) for role, heading in self.headings.items()}
        return hashed(self.format, times, roles)[:12]

    def names(self) -> set[str]:
        """All that `--unit` and `--columns` may call its columns, folded."""
        headings = [*self.header, *(self.body.block.headings if self.body.block else ())]
        headings += [split_unit(heading)[0] for heading in self.header]
        return set(map(folded, (*headings, *(measure.variable for measure in self.measures))))

    def cells(self, account: Account) -> Iterator[Cells]:
        wanted = {*self.clock.needed_columns, *self.series_columns, *self.roles.values()}
        wanted |= {column for m in self.measures for column in (m.column, *m.roles.values())}
        return self.body.cells(sorted(wanted), account)

    def publisher_flags(self, cells: Cells, measure: Measure, values: Array) -> Array | int:
        """Return a `Reason` for each value, by the rules of the format's own."""
        return Reason.NONE

    def reconciled(self, parts: Iterator[Readings]) -> Iterator[Readings]:
        """The sheet's readings, with any flags that depend on other rows."""
        return parts

    def numbers(self, cells: Cells, measure: Measure) -> pa.Array:
        """A column's values, without any marks of the format's own."""
        return cells.columns[measure.column]


def table_identity(digest: str, member: str | None = None, tab: str = "") -> str:
    """Return a hash of a table, from its file's digest and its place in an archive or workbook."""
    return hashed(digest, member, tab)[:32]


def split_unit(heading: str) -> tuple[str, str]:
    """`NO2 (ppb)` and `no2_ppb` as a name and a unit. `CO(GT)` has no unit, and stays whole."""
    for start in (r".+?", r".+"):  # in `Ozone (O3) (ppb)`, the unit is in the last brackets
        bracketed = re.fullmatch(rf"({start})\s*[(\[\uff08]\s*(.+?)\s*[)\]\uff09]", heading)
        if bracketed and units.parse(bracketed[2]):
            name = bracketed[1].strip()
            # `PM2.5 (count)` is not in a unit of PM2.5, but another quantity.
            is_count = units.dimension(bracketed[2]) == "count"
            is_other = is_count and is_known(name) and not units.fits("count", variable(name))
            return (heading, "") if is_other else (name, bracketed[2])
    if not is_known(heading):
        for separator in re.finditer(r"[\s_,/]+(?:in )?", heading):
            name = heading[: separator.start()]
            unit = heading[separator.end() :]
            if is_known(name) and units.fits(unit, variable(name)):
                return name, unit
    return heading, ""


def final_unit(heading: str, kind: Variable) -> str:
    """Return the unit in which a heading such as `Avg mph` ends, given the variable that it holds.

    One or two letters, as in `Sensor F`, count only where another word names the variable.
    """
    if not is_known(kind.name):
        return ""
    words = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", heading).replace("_", " ").split()
    names_variable = any(variable(word) is kind for word in words[:-1])
    for start in range(len(words)):
        unit = " ".join(words[start:])
        is_clear = names_variable or len(unit) > 2 or not unit.isalpha()
        # A word such as `vehicles` does not tell how long they were counted.
        if is_clear and units.fits(unit, kind) and units.dimension(unit) != "count":
            return unit
    return ""


def only_wanted(measures: list[Measure], options: ReadOptions, sheet: Sheet) -> list[Measure]:
    """All of a format's columns, or the one that `--variable` names."""
    if not options.variable:
        return measures
    wanted = variable(options.variable).name
    if named := [measure for measure in measures if measure.variable == wanted]:
        return named
    raise unknown(f"variable in {sheet.label} named", wanted, [m.variable for m in measures])
