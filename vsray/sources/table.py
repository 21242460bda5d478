"""Plain tables, in four shapes: long, a column per variable, a column per station, one station."""

import re
from collections import Counter, defaultdict
from dataclasses import replace

from vsray.errors import UserError, listing, unknown
from vsray.network import units
from vsray.network.readings import MODELLED
from vsray.network.variables import folded, is_known, variable
from vsray.sources import headers, limits, numerals, times
from vsray.sources.headers import Header, words
from vsray.sources.layout import Layout, Measure, as_id, split_unit
from vsray.sources.options import ReadOptions
from vsray.sources.sheets import Sheet
from vsray.sources.time_columns import clock_of, stated_zone, time_columns

_ROLES = {
    "station": headers.STATION,
    "variable": words("variable parameter param pollutant species quantity magnitud"),
    "value": words("value valor reading measurement concentration"),
    "unit": words("unit units unidad"),
    "flag": words("flag qcflag qccode qualityflag qc"),
    "latitude": headers.LATITUDE,
    "longitude": headers.LONGITUDE,
    "altitude": headers.ALTITUDE,
}
_BOOKKEEPING = {
    *words("index row record year month day hour minute weekday week"),
    *headers.STATION,
} - {"sensor"}
# A number with something around it, such as `<5` or `12 ppb`, marks a column of readings. Reading
# it then stops with the line, where taking the column for text would lose it in silence.
_ALMOST_A_NUMBER = re.compile(r"[<>]? ?-?\d+([.,]\d+)? ?[^\d\s:/-]*")


def recognise(sheet: Sheet, options: ReadOptions) -> Layout:
    return layout_of(headers.find_header(sheet, options), options)


def layout_of(header: Header, options: ReadOptions, ending: bool = False) -> Layout:
    """Work out what each column means. With `ending`, times end their intervals by default."""
    ways = time_columns(header, options)
    clock = clock_of(header, ways[0], options, ending=ending)
    timing = {column for way in ways for column in way}
    roles = _roles(header, options, timing)
    value = roles.pop("value", None)
    layout = Layout(header.sheet, options, header.names, header.skip, clock, [], roles)
    layout.zone = header.sheet.zone_of(clock.columns[0]) or stated_zone(header, clock.columns[0])
    station = "" if "station" in roles else options.station or header.sheet.name
    free = sorted(set(range(len(header.names))) - timing - set(roles.values()))
    if "variable" in roles and value is not None:
        layout.measures = [Measure(value, "", split_unit(header.names[value])[1], station)]
    else:
        column_roles = _column_roles(header, roles)
        marks = {column for paired in column_roles.values() for column in paired.values()}
        free = [column for column in free if column not in marks]
        columns = [header.named(options.value_column)] if options.value_column else free
        measures = []
        for column in _with_readings(header, options, columns):
            measure = _variable_column(header, options, column, station)
            measures.append(replace(measure, roles=column_roles.get(column, {})))
        layout.measures = _shaped(header, options, measures, layout.notes)
        _refuse_duplicate_columns(header, layout.measures)
    used = {measure.column for measure in layout.measures} | {header.find(["reason"])}
    if left_out := [column for column in free if column not in used and header.sample(column)]:
        names = (header.names[column] or f"number {column + 1} (no name)" for column in left_out)
        layout.notes.append(f"Columns left out: {listing(names, 12)}.")
    _refuse_unnamed_stations(header, layout)
    return layout


def _roles(header: Header, options: ReadOptions, timing: set[int]) -> dict[str, int]:
    given = {
        "station": options.station_column,
        "variable": options.variable_column,
        "value": options.value_column,
    }
    roles = {role: header.named(name) for role, name in given.items() if name}
    # A column that the user renames holds readings, or is to be left out.
    taken = timing | {n for n, name in enumerate(header.names) if options.renamed(name) != name}
    taken |= {n for n in range(len(header.names)) if _only_looks_like_station(header, n)}
    for role, names in _ROLES.items():
        column = header.find(names, {*taken, *roles.values()})
        if column is not None:
            roles.setdefault(role, column)
    source = header.find(["source"]) if "variable" in roles else None
    if source is not None and _is_provenance(header, source):
        roles.setdefault("flag", source)
    # Alt, Lat or Flag among columns of numbers may well be stations.
    lone = [] if {"latitude", "longitude"} <= set(roles) else ["latitude", "longitude", "altitude"]
    if options.variable and not {"station", "variable"} & set(roles):
        for role in {*lone, "flag", "unit"} & set(roles):
            if header.mostly(roles[role], numerals.is_number):
                del roles[role]
    if "variable" in roles and "value" not in roles:
        raise UserError(
            f"{header.sheet.label} has a column {header.names[roles['variable']]!r} but none "
            "called `value`. Name the column of values with --value-column."
        )
    return roles


def _is_provenance(header: Header, column: int) -> bool:
    """Detect the column in which `impute` and `augment` mark values that are no readings."""
    said = {text.lower() for text in header.sample(column)}
    return said <= {"measured", *(reason.label for reason in MODELLED)}


def _column_roles(header: Header, roles: dict[str, int]) -> dict[int, dict[str, int]]:
    """Move repeated units and flags (`no2, unit, o3, unit`) from `roles` to the column before."""
    by_column: dict[int, dict[str, int]] = defaultdict(dict)
    marks = {
        column: role
        for role in ("unit", "flag")
        for column, name in enumerate(header.names)
        if folded(re.sub(r"\.\d+$", "", name)) in _ROLES[role]  # pandas numbers its repeats
    }
    for column, role in marks.items():
        if list(marks.values()).count(role) > 1:
            by_column[max(set(range(column)) - set(marks), default=-1)][role] = column
            roles.pop(role, None)
    return by_column


def _only_looks_like_station(header: Header, column: int) -> bool:
    """Detect an `id` that counts the rows, or a `sensor` that holds its readings."""
    name = folded(header.names[column])
    if name == "id":
        return header.counts_rows(column)
    varied = name == "sensor" and len(set(header.sample(column))) > len(header.rows) / 2
    return varied and header.mostly(column, re.compile(r"-?\d+[.,]\d+").fullmatch)


def _with_readings(header: Header, options: ReadOptions, columns: list[int]) -> list[int]:
    """Return those of `columns` that hold readings."""

    def is_value(text: str) -> bool:
        return (
            numerals.is_number(text)
            or text in options.missing
            or bool(_ALMOST_A_NUMBER.fullmatch(text))
        )

    def holds_readings(column: int) -> bool:
        name = header.names[column]
        if (renamed := options.renamed(name)) != name:
            return bool(renamed)
        if not name or name.startswith("Unnamed: ") or folded(name) in _BOOKKEEPING:
            return False
        if folded(name) in ("no", "n") and header.counts_rows(column):
            return False
        return (
            is_known(split_unit(name)[0])
            or not header.sample(column)
            or header.mostly(column, is_value)
        )

    wanted = list(filter(holds_readings, columns))
    if not wanted:
        raise UserError(
            f"{header.sheet.label} has no column of numbers beside its times: "
            f"{listing(filter(None, header.names))}."
        )
    return wanted


def _variable_column(header: Header, options: ReadOptions, column: int, station: str) -> Measure:
    heading = header.names[column]
    below = header.units[column]
    name, unit = split_unit(as_id(heading))
    renamed = options.renamed(heading)
    kind = variable(renamed if renamed != heading else options.renamed(name))
    below = below if units.parse(below) or not numerals.is_blank(below) else ""
    return Measure(
        column, kind.name, options.unit_of(heading, name, kind.name) or unit or below, station
    )


def _shaped(
    header: Header, options: ReadOptions, measures: list[Measure], notes: list[str]
) -> list[Measure]:
    """What `--variable` makes of the columns: it picks one, names the only one, or, in a table
    without stations, makes each of them a station."""
    names = [measure.variable for measure in measures]
    # With two catalogue names among them, the columns are variables whatever else they are.
    known = sum(is_known(m.variable) and len(header.names[m.column]) > 1 for m in measures)
    may_be_stations = bool(measures[0].station) and not options.station and known < 2
    if not options.variable:
        if len(measures) > limits.VARIABLES:
            raise UserError(
                f"{header.sheet.label} would have over {limits.VARIABLES:,} variables. If its "
                "columns are stations, say what they measure with --variable."
            )
        if len(names) > 1 and may_be_stations and not any(map(is_known, names)):
            notes.append(
                "Each column was read as a variable. If they are stations, use --variable."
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
        return [_station_column(header, options, measure, wanted) for measure in measures]
    if len(names) > 1 or is_known(names[0]):
        raise unknown(f"variable in {header.sheet.label} named", wanted, names)
    return [replace(measures[0], variable=wanted, unit=options.unit_of(wanted) or measures[0].unit)]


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
                f"be {series}. Rename one, in the file or with --columns."
            )


def _refuse_unnamed_stations(header: Header, layout: Layout) -> None:
    """Many different rows for one time mean that a column of stations or variables was missed."""
    keys = layout.series_columns
    texts, stamp = times.stamp_texts(header.cells(layout.clock.columns), layout.clock.columns)
    rows = {tuple(row): texts[number] for row, number in zip(header.rows, stamp, strict=True)}
    repeats = Counter((when, *(row[key] for key in keys)) for row, when in rows.items() if when)
    if repeats.total() - len(repeats) > max(0.3 * repeats.total(), 4):
        which, count = repeats.most_common(1)[0]
        raise UserError(
            f"{header.sheet.label} has {count} different rows for {' '.join(which)}. Name the "
            "column that tells them apart with --station-column, --variable-column or "
            "--time-column."
        )
