"""Plain tables: from a header and the options to a layout."""

import re
from collections import defaultdict

from vsray.errors import Caution, UserError, listing
from vsray.network.clock import format_duration
from vsray.network.variables import folded, is_known
from vsray.sources import across, flags, headers, measures, mergers, numerals, roles, times
from vsray.sources.body import Block
from vsray.sources.clocks import Clock, clock_of
from vsray.sources.headers import Header, words
from vsray.sources.labels import Label
from vsray.sources.layout import Layout
from vsray.sources.options import ReadOptions
from vsray.sources.recipes import PLAIN, Recipe
from vsray.sources.roles import ColumnRoles
from vsray.sources.time_columns import time_columns

_STATISTICS = words(
    "min max mean avg average median minimum maximum std sd count sum total n result raw "
    "uncertainty"
)
_CODE = re.compile(r"\d")
_PLACE = {
    "latitude": headers.LATITUDE,
    "longitude": headers.LONGITUDE,
    "altitude": headers.ALTITUDE,
}


def layout_of(
    header: Header, options: ReadOptions, recipe: Recipe = PLAIN, ending: bool = False
) -> Layout:
    """Work out what each column means. With `ending`, times end their intervals by default."""
    if not header.body.block:
        header = header.only(options.rows) if options.rows else header
        if block := across.times_across(header, options):
            header = header.with_unrolled(block)
    clock, timing = _clock(header, options, recipe, ending)
    layout = Layout(header.body, options, header.names, clock, [])
    free = _assign_roles(header, layout, timing)
    beside = roles.of_columns(header, options, [*free, *_value(layout)])
    value = layout.roles.pop("value", None)
    layout.roles = _shared(header, layout, beside.pop(None, {})) | layout.roles
    marks = {*layout.roles.values(), *(n for each in beside.values() for n in each.values())}
    free = [column for column in free if column not in marks]
    if layout.variable and value is None:
        unrolled = header.with_unrolled(_beside_variables(header, layout, free, beside))
        return layout_of(unrolled, options, recipe, ending)

    layout.measures = measures.measures_of(header, layout, free, value, beside)
    used = {measure.column for measure in layout.measures} | {header.find(["reason"])}
    unused = [n for n in free if n not in used and header.sample(n) and recipe is PLAIN]
    if not options.keep_last:
        mergers.refuse(header, layout, unused)
    given = {flag: flags.MEANINGS[meaning] for flag, meaning in options.flags.items()}
    layout.legend = flags.Legend(header.preamble.legend | given)
    layout.preamble_units = header.preamble.variable_units
    layout.places = _places(header, layout)
    layout.format = recipe.name
    layout.holidays = recipe.holidays
    layout.rounded = recipe.rounded
    layout.notes += _notes(layout, recipe, unused)
    return layout


def _clock(
    header: Header, options: ReadOptions, recipe: Recipe, ending: bool
) -> tuple[Clock, set[int]]:
    """Return the table's clock, and all the columns that tell its time in one way or another."""
    usual = recipe.options
    if options.date_order is None and usual.date_order == "ymd":  # no file's dates can tell that
        options = options.model_copy(update={"date_order": "ymd"})
    ways = time_columns(header, options)
    try:
        clock = clock_of(header, ways[0], options, usual.timezone, usual.date_order, ending)
    except times.OpenOrder:
        if len(ways[-1]) < 3:
            raise
        # A year, a month and a day leave no doubt.
        clock = clock_of(header, ways[-1], options, usual.timezone, None, ending)
    timing = {column for way in ways for column in way}
    return clock, timing if clock.zone_by_cell else timing.union(clock.needed_columns)


def _value(layout: Layout) -> list[int]:
    return [layout.roles["value"]] if "value" in layout.roles else []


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
    header: Header, layout: Layout, free: list[int], beside: ColumnRoles
) -> Block:
    """Return the columns of values of a table that has a column of variables and no `value`."""
    options = layout.options
    assert layout.variable
    columns = measures.with_readings(header, options, free)
    headings = tuple(header.names[column] for column in columns)
    # Unless the user has named the column of variables, stations must be many or have codes.
    is_likely = options.variable_column or len(columns) > 3 or all(map(_CODE.search, headings))
    is_other = any(folded(name) in _STATISTICS or is_known(name) for name in headings)
    are_stations = len(columns) > 1 and is_likely and not is_other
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


def _notes(layout: Layout, recipe: Recipe, unused: list[int]) -> list[str]:
    """Return what the user should know of how the table is read."""
    options = layout.options
    notes = [recipe.note] if recipe.note else []
    if (block := layout.body.block) and recipe is PLAIN and not options.across:
        notes.append(
            Caution(
                f"The columns {block.headings[0]!r} to {block.headings[-1]!r} were read as "
                f"{'time' if block.role == 'hour' else block.role}s. If that is wrong, add "
                "--across."
            )
        )
    if layout.clock.ending and options.hour_ending is None:
        notes.append(
            Caution(
                f"Each time ends its interval, and was moved "
                f"{format_duration(layout.clock.ending)} back to the start. If that is wrong, add "
                "--no-hour-ending."
            )
        )
    if options.timezone not in (None, layout.clock.zone) and not options.file_timezone:
        notes.append(
            Caution(
                f"Times were read in {layout.clock.zone}, as the file or its format says. If that "
                "is wrong, add --file-timezone."
            )
        )
    if unused:
        names = (layout.header[n] or f"number {n + 1} (no name)" for n in unused)
        notes.append(f"Columns left out: {listing(names, 12)}.")
    return notes
