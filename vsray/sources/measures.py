"""The columns of a plain table that hold readings: of which variable, unit and station each is."""

import re
from collections import defaultdict
from dataclasses import replace

from vsray.errors import Caution, UserError, listing, unknown
from vsray.network import units
from vsray.network.variables import folded, is_known, variable
from vsray.sources import flags, headers, limits, mergers, numerals
from vsray.sources.headers import Header, words
from vsray.sources.labels import as_id
from vsray.sources.layout import Layout, Measure, split_unit
from vsray.sources.options import ReadOptions
from vsray.sources.roles import ColumnRoles, holds_flags
from vsray.sources.sheets import NoTable

_BOOKKEEPING = {
    *words("index row record year month day hour minute weekday week mdate objectid fid rowid"),
    *headers.STATION,
} - {"sensor"}
# A number with something around it, such as `<5` or `12 ppb`, marks a column of readings. If it
# cannot be read, that stops with the line, where taking the column for text would lose it.
_ALMOST_A_NUMBER = re.compile(r"[<>]? ?-?\d+([.,]\d+)? ?[^\d\s:/-]*")


def measures_of(
    header: Header, layout: Layout, free: list[int], value: int | None, beside: ColumnRoles
) -> list[Measure]:
    """Return the columns of readings, among those that are `free` and the one called `value`."""
    options = layout.options
    station = "" if layout.station else options.station or header.sheet.name
    if layout.variable and value is not None:
        unit = split_unit(header.names[value])[1] or header.units[value]
        return [Measure(value, "", unit, station, beside.get(value, {}))]
    if value is not None:
        free = [value] if _is_only_value(header, options, free) else sorted([*free, value])
    measures = [
        replace(_variable_column(header, options, column, station), roles=beside.get(column, {}))
        for column in with_readings(header, options, free)
    ]
    if not layout.station:
        measures = _under_station_row(header, options, measures)
    measures = _shaped(header, options, measures, layout.notes)
    _refuse_duplicate_columns(header, measures)
    return measures


def _is_only_value(header: Header, options: ReadOptions, others: list[int]) -> bool:
    """--variable names a column called `value`, unless it picks one of the others."""
    if options.value_column or header.body.block:
        return True
    if not options.variable:
        return False
    names = (_variable_column(header, options, column, "").variable for column in others)
    return folded(variable(options.variable).name) not in map(folded, names)


def with_readings(header: Header, options: ReadOptions, columns: list[int]) -> list[int]:
    """Return those of `columns` that hold readings."""

    has_stations = options.station_column or header.find(headers.STATION) is not None
    may_be_stations = options.variable and not has_stations

    def is_value(text: str) -> bool:
        if numerals.is_number(text) or text in options.missing or _ALMOST_A_NUMBER.fullmatch(text):
            return True
        beside = numerals.without_mark(text)[1]
        return bool(units.parse(beside) or flags.with_unit(beside)[1])

    def holds_readings(column: int) -> bool:
        name = header.names[column]
        if column == header.unrolled.get("value"):
            return True
        if (renamed := _renamed(options, name)) != name and not options.variable_column:
            return bool(renamed)
        if options.named_exactly(name) is not None:
            return bool(options.named_exactly(name))
        if not name or name.startswith("Unnamed: ") or folded(name) in _BOOKKEEPING:
            return False
        is_number = folded(name) in ("", "no", "n", "nr") and header.sample(column)[:1] in (
            ["0"],
            ["1"],
        )
        if (is_number or mergers.is_id(name)) and header.counts_rows(column):
            return False
        is_spare_flag = flags.is_heading(name) and holds_flags(header, column)
        if (mergers.is_id(name) or is_spare_flag) and not may_be_stations:
            return False
        return (
            is_known(split_unit(name)[0])
            or not header.sample(column)
            or header.mostly(column, is_value)
        )

    wanted = list(filter(holds_readings, columns))
    if not wanted:
        raise NoTable(
            f"{header.sheet.label} has no column of numbers beside its times: "
            f"{listing(filter(None, header.names))}."
        )
    return wanted


def _renamed(options: ReadOptions, heading: str) -> str:
    """Return what --columns makes of a heading, with or without its unit, or else the heading."""
    name = split_unit(as_id(heading))[0]
    for each in (heading, name):
        if (exact := options.named_exactly(each)) is not None:
            return exact
    renamed = options.renamed(name)
    return heading if renamed == name else renamed


def _variable_column(header: Header, options: ReadOptions, column: int, station: str) -> Measure:
    heading = header.names[column]
    name, unit = split_unit(as_id(heading))
    renamed = _renamed(options, heading)
    kind, _, part = (name, "", "") if renamed == heading else renamed.partition("@")
    below = header.units[column]
    below = below if units.parse(below) or not numerals.is_blank(below) else ""
    unit = unit or below or header.preamble.unit_of(heading)
    # A part is the station itself, where the table has no other.
    whole = "-".join(filter(None, (options.station if station else "", part)))
    return Measure(column, variable(kind).name, unit, whole if part else station)


def _under_station_row(
    header: Header, options: ReadOptions, measures: list[Measure]
) -> list[Measure]:
    """Give each column the station that is named above it, or above the last one before it."""
    names = header.preamble.by_column(headers.STATION)
    if options.station_row and not names:
        rows = [row for row in header.preamble.rows if any(row) and not row[0]]
        names = {
            n: cell
            for row in rows[-1:]
            for n, cell in enumerate(row)
            if re.search(r"[^\W\d]", cell)
        }
    if options.station or not (len(names) > 1 or (names and options.station_row)):
        return measures

    def station_above(column: int) -> str:
        return as_id(names[max((n for n in names if n <= column), default=min(names))])

    return [replace(measure, station=station_above(measure.column)) for measure in measures]


def _shaped(
    header: Header, options: ReadOptions, measures: list[Measure], notes: list[str]
) -> list[Measure]:
    """What `--variable` makes of the columns: it picks one, names the only one, or, in a table
    without stations, makes each of them a station."""
    names = [measure.variable for measure in measures]
    # With two catalogue names among them, the columns are variables whatever else they are.
    known = sum(is_known(m.variable) and len(header.names[m.column]) > 1 for m in measures)
    has_no_station = {measure.station for measure in measures} == {header.sheet.name}
    may_be_stations = has_no_station and known < 2 and not (options.across or header.body.block)
    if options.across == "stations" or (header.body.block and not is_known(names[0])):
        _require_variable(header, options, names)
    if options.across == "stations":
        wanted = variable(str(options.variable)).name
        return [_station_column(header, options, measure, wanted) for measure in measures]
    if not options.variable:
        if len(measures) > limits.VARIABLES:
            raise UserError(
                f"{header.sheet.label} would have over {limits.VARIABLES:,} variables. If its "
                "columns are stations, say what they measure with --variable."
            )
        if len(names) > 1 and may_be_stations and not any(map(is_known, names)):
            notes.append(
                Caution("Each column was read as a variable. If they are stations, use --variable.")
            )
        return measures
    wanted = variable(options.variable).name
    named = [measure for measure in measures if folded(measure.variable) == folded(wanted)]
    # One letter, as in T, U, V, is more likely a station than the variable's short name.
    if named and not (
        may_be_stations and len(names) > 1 and len(header.names[named[0].column]) == 1
    ):
        return [replace(measure, variable=wanted) for measure in named]
    if may_be_stations and not (len(names) == 1 and is_known(names[0])):
        if len(names) == 1 and (options.value_column or folded(names[0]) in headers.VALUE):
            notes.append(
                Caution(
                    f"The station is named {names[0]!r}, after its column, as it would be in any "
                    "such file. Give it a name of its own with --station."
                )
            )
        return [_station_column(header, options, measure, wanted) for measure in measures]
    if len(names) > 1 or is_known(names[0]):
        raise unknown(f"variable in {header.sheet.label} named", wanted, names)
    return [replace(measures[0], variable=wanted, unit=options.unit_of(wanted) or measures[0].unit)]


def _require_variable(header: Header, options: ReadOptions, names: list[str]) -> None:
    if not options.variable and (options.across == "stations" or names == ["value"]):
        each = "time" if header.body.block else "station"
        raise UserError(
            f"{header.sheet.label} has a column for each {each}, and does not say what they "
            "measure. Name that with --variable or --variable-column."
        )


def _station_column(header: Header, options: ReadOptions, measure: Measure, wanted: str) -> Measure:
    column = measure.column
    heading = as_id(options.renamed(header.names[column]))
    station, unit = split_unit(heading)
    if not units.fits(unit, variable(wanted)):  # the brackets are part of the station's name
        station = heading
        unit = header.units[column]
    if len(station) > limits.NAME_LENGTH:
        raise UserError(
            f"{header.sheet.label} has a heading of over {limits.NAME_LENGTH} characters."
        )
    return Measure(column, wanted, options.unit_of(wanted) or unit, station, measure.roles)


def _refuse_duplicate_columns(header: Header, measures: list[Measure]) -> None:
    headings = defaultdict(list)
    for measure in measures:
        headings[measure.variable.casefold(), measure.station].append(header.names[measure.column])
    for (name, station), columns in headings.items():
        if len(columns) > 1:
            series = f"{name} at {station}" if station else name
            raise UserError(
                f"{header.sheet.label}: the columns {columns[0]!r} and {columns[1]!r} would both "
                f"be {series}. Rename one, in the file or with --columns. If a row above the "
                "header names their stations, add --station-row."
            )
