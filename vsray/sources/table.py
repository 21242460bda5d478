"""Plain tables: from a header and the options to a layout."""

import re
from collections import defaultdict
from dataclasses import replace

from vsray.errors import UserError, listing, unknown
from vsray.network import units
from vsray.network.clock import format_duration
from vsray.network.variables import folded, is_known, variable
from vsray.sources import across, flags, headers, limits, mergers, numerals, roles, times
from vsray.sources.body import Block
from vsray.sources.clocks import clock_of
from vsray.sources.headers import Header, words
from vsray.sources.labels import Label, as_id
from vsray.sources.layout import Layout, Measure, split_unit
from vsray.sources.options import ReadOptions
from vsray.sources.recipes import PLAIN, Recipe
from vsray.sources.sheets import NoTable
from vsray.sources.time_columns import time_columns

_BOOKKEEPING = {
    *words("index row record year month day hour minute weekday week mdate objectid fid rowid"),
    *headers.STATION,
} - {"sensor"}
_STATISTICS = words("min max mean avg average median minimum maximum std sd count sum total n")
_PLACE = {
    "latitude": headers.LATITUDE,
    "longitude": headers.LONGITUDE,
    "altitude": headers.ALTITUDE,
}
# A number with something around it, such as `<5` or `12 ppb`, marks a column of readings. If it
# cannot be read, that stops with the line, where taking the column for text would lose it.
_ALMOST_A_NUMBER = re.compile(r"[<>]? ?-?\d+([.,]\d+)? ?[^\d\s:/-]*")


def layout_of(
    header: Header, options: ReadOptions, recipe: Recipe = PLAIN, ending: bool = False
) -> Layout:
    """Work out what each column means. With `ending`, times end their intervals by default."""
    if not header.body.block:
        header = header.only(options.rows) if options.rows else header
        if block := across.times_across(header, options):
            header = header.with_unrolled(block)
    if options.date_order is None and recipe.options.date_order == "ymd":
        options = options.model_copy(update={"date_order": "ymd"})
    ways = time_columns(header, options)
    usual = (recipe.options.timezone, recipe.options.date_order, ending)
    try:
        clock = clock_of(header, ways[0], options, *usual)
    except times.OpenOrder:
        if len(ways[-1]) < 3:
            raise
        clock = clock_of(header, ways[-1], options, *usual)  # year, month and day leave no doubt
    layout = Layout(header.body, options, header.names, clock, [])
    timing = {column for way in ways for column in way}
    timing |= set() if clock.zone_by_cell else set(clock.needed_columns)
    free = _assign_roles(header, layout, timing)
    value = layout.roles.pop("value", None)
    beside = roles.of_columns(header, options, [*free, *([] if value is None else [value])])
    layout.roles = _shared(header, layout, beside.pop(None, {})) | layout.roles
    marks = {*layout.roles.values(), *(n for each in beside.values() for n in each.values())}
    free = [column for column in free if column not in marks]

    if layout.variable and value is None:
        unrolled = header.with_unrolled(_beside_variables(header, layout, free, beside))
        return layout_of(unrolled, options, recipe, ending)
    station = "" if layout.station else options.station or header.sheet.name
    if layout.variable and value is not None:
        unit = split_unit(header.names[value])[1] or header.units[value]
        layout.measures = [Measure(value, "", unit, station, beside.get(value, {}))]
    else:
        # --variable names a column called `value`, unless it picks another.
        others = {
            folded(variable(split_unit(_renamed(options, header.names[n]))[0]).name) for n in free
        }
        is_named = options.variable and folded(variable(options.variable).name) not in others
        is_only = value is not None and (options.value_column or header.body.block or is_named)
        columns = sorted({*([] if is_only else free), *([] if value is None else [value])})
        measures = [
            replace(
                _variable_column(header, options, column, station), roles=beside.get(column, {})
            )
            for column in _with_readings(header, options, columns)
        ]
        measures = measures if layout.station else _under_station_row(header, options, measures)
        layout.measures = _shaped(header, options, measures, layout.notes)
        _refuse_duplicate_columns(header, layout.measures)
    used = {measure.column for measure in layout.measures} | {header.find(["reason"])}
    unused = [column for column in free if column not in used and header.sample(column)]
    if not options.keep_last:
        mergers.refuse(header, layout, unused if recipe is PLAIN else [])
    return _completed(header, layout, recipe, unused)


def _assign_roles(header: Header, layout: Layout, timing: set[int]) -> list[int]:
    """Give the layout its stations, variables and other roles, and return the columns left."""
    options = layout.options
    if options.station_column:
        layout.station = Label.parse(header, options.station_column)
    if options.variable_column:
        layout.variable = Label.parse(header, options.variable_column, " ")
    added = {
        role: header.unrolled[role] for role in ("station", "variable") & header.unrolled.keys()
    }
    taken = {*timing, *layout.series_columns, *added.values()}
    layout.roles = roles.of_rows(header, options, layout.clock, taken)
    if "station" in layout.roles:
        layout.station = Label.of([layout.roles.pop("station")])
    if "variable" in layout.roles:
        layout.variable = Label.of([layout.roles.pop("variable")])
    if "station" in added:
        layout.station = Label.of(
            [*(layout.station.columns if layout.station else ()), added["station"]]
        )
    if "variable" in added and layout.variable:
        layout.variable = Label.of([*layout.variable.columns, added["variable"]], " ")
    # Alt or Lat among columns of numbers may well be stations.
    if _may_be_stations(layout) and not {"latitude", "longitude"} <= set(layout.roles):
        layout.roles = {role: n for role, n in layout.roles.items() if role not in _PLACE}
    taken |= {*layout.series_columns, *layout.roles.values()}
    return [column for column in range(len(header.names)) if column not in taken]


def _may_be_stations(layout: Layout) -> bool:
    return bool(layout.options.variable) and not (layout.station or layout.variable)


def _shared(header: Header, layout: Layout, shared: dict[str, int]) -> dict[str, int]:
    """Return the flag and unit of all columns. Flag among columns of numbers may be a station."""
    if not _may_be_stations(layout) or any(is_known(name) for name in header.names if name[1:]):
        return shared
    return {role: n for role, n in shared.items() if not header.mostly(n, numerals.is_number)}


def _beside_variables(
    header: Header, layout: Layout, free: list[int], beside: dict[int | None, dict[str, int]]
) -> Block:
    """Return the columns of values of a table that has a column of variables and no `value`."""
    options = layout.options
    assert layout.variable
    columns = _with_readings(header, options, free)
    headings = tuple(header.names[column] for column in columns)
    are_stations = len(columns) > 1 and set(map(folded, headings)).isdisjoint(_STATISTICS)
    if not options.across and (layout.station or options.station or not are_stations):
        raise UserError(
            f"{header.sheet.label} has a column {header.names[layout.variable.columns[0]]!r} but "
            "none called `value`. Name the column of values with --value-column, or say what "
            f"{listing(headings, 3)} stand for with --across stations or --across variables."
        )
    if options.across == "variables":
        return Block("variable", headings, headings, tuple(columns))
    flagged = tuple(beside[n]["flag"] for n in columns if "flag" in beside.get(n, {}))
    labels = tuple(options.named_exactly(heading) or heading for heading in headings)
    return Block(
        "station", labels, headings, tuple(columns), flagged if len(flagged) == len(columns) else ()
    )


def _with_readings(header: Header, options: ReadOptions, columns: list[int]) -> list[int]:
    """Return those of `columns` that hold readings."""

    def is_value(text: str) -> bool:
        if numerals.is_number(text) or text in options.missing or _ALMOST_A_NUMBER.fullmatch(text):
            return True
        return bool(
            units.parse(
                flags.with_unit(numerals.without_mark(text)[1])[1] or numerals.without_mark(text)[1]
            )
        )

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
        if folded(name) in ("", "no", "n", "nr") and header.counts_rows(column):
            return False
        if mergers.is_id(name) and not options.variable:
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
    new_name, _, part = (name, "", "") if renamed == heading else renamed.partition("@")
    below = header.units[column]
    below = below if units.parse(below) or not numerals.is_blank(below) else ""
    unit = unit or below or header.preamble.unit_of(heading)
    # A part is the station itself, where the table has no other.
    whole = "-".join(filter(None, (options.station if station else "", part)))
    return Measure(column, variable(new_name).name, unit, whole if part else station)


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


def _places(header: Header, layout: Layout) -> dict[str, dict[str, str]]:
    """Return the positions that the preamble gives."""
    preamble = header.preamble
    stations = list(dict.fromkeys(measure.station for measure in layout.measures))
    places: dict[str, dict[str, str]] = defaultdict(dict)
    for role, names in _PLACE.items():
        above = list(preamble.by_column(names).values())
        if len(above) == len(stations) > 1:
            for station, text in zip(stations, above, strict=True):
                places[station][role] = text
            continue
        for record in range(len(preamble.records)):
            only = stations[0] if len(stations) == 1 else ""
            if station := preamble.fact(("locationid",), record) if layout.station else only:
                places[station][role] = preamble.fact(names, record)
    return {
        station: {role: text for role, text in place.items() if text}
        for station, place in places.items()
        if place.get("latitude") and place.get("longitude")
    }


def _completed(header: Header, layout: Layout, recipe: Recipe, unused: list[int]) -> Layout:
    """Add what the preamble and the recipe say, and notes on how the table is read."""
    given = {flag: flags.MEANINGS[meaning] for flag, meaning in layout.options.flags.items()}
    layout.legend = flags.Legend(header.preamble.legend | given)
    layout.general_units = header.preamble.general_units
    layout.places = _places(header, layout)
    layout.format = recipe.name
    layout.holidays = recipe.holidays
    layout.rounded = recipe.rounded
    if recipe.note:
        layout.notes.append(recipe.note)
    if (block := header.body.block) and recipe is PLAIN:
        layout.notes.append(
            f"The columns {block.headings[0]!r} to {block.headings[-1]!r} were read as "
            f"{'time' if block.role == 'hour' else block.role}s. --across says otherwise."
        )
    if layout.clock.ending and layout.options.hour_ending is None:
        layout.notes.append(
            f"Each time ends its {format_duration(layout.clock.ending)}, and was moved to the "
            "start. If that is wrong, add --no-hour-ending."
        )
    if (
        layout.options.timezone not in (None, layout.clock.zone)
        and not layout.options.file_timezone
    ):
        layout.notes.append(
            f"Times were read in {layout.clock.zone}, as the file or its format says. If that is "
            "wrong, add --file-timezone."
        )
    left_out = [n for n in unused if _renamed(layout.options, header.names[n])]
    left_out += [n for n in unused if not header.names[n]]
    if left_out and recipe is PLAIN:
        names = (header.names[n] or f"number {n + 1} (no name)" for n in sorted(left_out))
        layout.notes.append(f"Columns left out: {listing(names, 12)}.")
    return layout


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
                f"be {series}. Rename one, in the file or with --columns. If a row above the header "
                "names their stations, add --station-row."
            )
