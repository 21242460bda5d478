"""Plain tables, in four shapes: long, a column per variable, a column per station, one station."""

import re
from collections import Counter

from vsray.errors import UserError, listing, unknown
from vsray.network import units
from vsray.network.variables import folded, is_known, variable
from vsray.sources import headers, limits, numerals, times
from vsray.sources.headers import Header
from vsray.sources.layout import Layout, Measure, as_id, split_unit
from vsray.sources.options import ReadOptions
from vsray.sources.sheets import Sheet

_ROLES = {
    "variable": ("variable", "parameter", "param", "pollutant", "species", "quantity", "magnitud"),
    "value": ("value", "valor", "reading", "measurement", "concentration"),
    "unit": ("unit", "units", "unidad"),
    "flag": ("flag",),
    "latitude": headers.LATITUDE,
    "longitude": headers.LONGITUDE,
    "altitude": headers.ALTITUDE,
}
_BOOKKEEPING = {
    "index",
    "row",
    "record",
    "year",
    "month",
    "day",
    "hour",
    "minute",
    "weekday",
    "week",
}


def recognise(sheet: Sheet, options: ReadOptions) -> Layout:
    return layout_of(headers.find_header(sheet, options), options)


def layout_of(header: Header, options: ReadOptions, ending: bool = False) -> Layout:
    """With `ending`, times label the ends of their intervals unless the options say otherwise."""
    ways = headers.time_columns(header, options)
    clock = headers.clock_of(header, ways[0], options, ending=ending)
    taken = {column for way in ways for column in way}
    roles = _roles(header, options, taken)
    layout = Layout(header.sheet, options, header.names, header.skip, clock, [], roles)
    layout.zone = header.sheet.zone_of(clock.columns[0])
    own = "" if "station" in roles else options.station or header.sheet.name
    if "variable" in roles:
        column = roles.pop("value")
        layout.measures = [Measure(column, unit=split_unit(header.names[column])[1], station=own)]
    else:
        roles.pop("value", None)
        rest = [n for n in range(len(header.names)) if n not in {*taken, *roles.values()}]
        columns = _value_columns(header, options, rest, layout.notes)
        measures = [_variable_column(header, options, column, own) for column in columns]
        layout.measures = _for_variable(header, options, measures, layout.notes)
        _refuse_twins(header, layout.measures)
    _refuse_unnamed_stations(header, layout)
    return layout


def _roles(header: Header, options: ReadOptions, taken: set[int]) -> dict[str, int]:
    given = {
        "station": options.station_column,
        "variable": options.variable_column,
        "value": options.value_column,
    }
    roles = {role: header.named(name) for role, name in given.items() if name}
    counters = {
        n for n, name in enumerate(header.names) if folded(name) == "id" and header.counts_rows(n)
    }
    counters |= {n for n, name in enumerate(header.names) if not options.renamed(name)}
    for role, names in ({"station": headers.STATION} | _ROLES).items():
        column = header.find(names, {*taken, *counters, *roles.values()})
        if role not in roles and column is not None:
            roles[role] = column
    # In `time, sensor, temperature` the sensor is a reading if it has decimals and no time repeats.
    guessed = roles.get("station") if not options.station_column else None
    if (
        guessed is not None
        and header.mostly(guessed, lambda text: bool(re.fullmatch(r"-?\d+[.,]\d*[1-9]\d*", text)))
        and len(set(header.sample(guessed))) > len(header.rows) / 2
    ):
        del roles["station"]
    if "variable" in roles and "value" not in roles:
        raise UserError(
            f"{header.sheet.label} has a column {header.names[roles['variable']]!r} but none called "
            "`value`. Name the column of values with --value-column."
        )
    if "variable" not in roles and options.value_column:
        taken.update(set(range(len(header.names))) - {roles["value"]})
    return roles


def _value_columns(
    header: Header, options: ReadOptions, rest: list[int], notes: list[str]
) -> list[int]:
    """Those of `rest` that hold readings. The notes name the others."""
    ignored, columns = [], []
    for column in rest:
        name = header.names[column]
        sample, renamed = header.sample(column), options.renamed(name)
        is_text = bool(sample) and not header.mostly(column, lambda text: _is_value(text, options))
        counter = folded(name) in ("no", "id", "n") and header.counts_rows(column)
        if (
            renamed == name
            and (
                folded(name) in (*_BOOKKEEPING, *headers.STATION)
                or counter
                or name.startswith("Unnamed: ")
            )
            and not (folded(name) == "sensor" and not is_text)
        ):
            renamed = ""
        if renamed and (not is_text or is_known(split_unit(renamed)[0])):
            columns.append(column)
        elif sample:
            ignored.append(name or f"column {column + 1}, which has no name")
    if ignored:
        notes.append(f"Columns left out: {listing(ignored, 12)}.")
    if not columns:
        raise UserError(
            f"{header.sheet.label} has no column of numbers beside its times: "
            f"{listing(filter(None, header.names))}."
        )
    return columns


def _is_value(text: str, options: ReadOptions) -> bool:
    return (
        numerals.is_number(text)
        or text in options.missing
        or bool(re.match(r"[<>]? ?-?\d+([.,]\d+)? ?[^\d\s:/-]*$", text))
    )


def _variable_column(header: Header, options: ReadOptions, column: int, station: str) -> Measure:
    heading = header.names[column]
    name, unit = split_unit(as_id(heading))
    renamed = (
        options.renamed(heading) if options.renamed(heading) != heading else options.renamed(name)
    )
    kind = variable(renamed)
    stated = (
        header.units[column] if is_known(kind.name) or units.parse(header.units[column]) else ""
    )
    stated = "" if numerals.is_blank(stated) and not units.parse(stated) else stated
    return Measure(
        column, kind.name, options.unit_of(heading, name, kind.name) or unit or stated, station
    )


def _for_variable(
    header: Header, options: ReadOptions, measures: list[Measure], notes: list[str]
) -> list[Measure]:
    """What `--variable` makes of the columns: it picks one, names the only one, or, in a table
    without stations, makes each of them a station."""
    if not options.variable:
        if len(measures) > limits.VARIABLES:
            raise UserError(
                f"{header.sheet.label} would have over {limits.VARIABLES:,} variables. If its "
                "columns are stations, say what they measure with --variable."
            )
        if (
            measures[0].station
            and len(measures) > 1
            and all(re.search(r"\d$", m.variable) and not is_known(m.variable) for m in measures)
        ):
            notes.append(
                "Each column was read as a variable. If they are stations, use --variable."
            )
        return measures
    wanted = variable(options.variable).name
    if named := [m for m in measures if folded(m.variable) == folded(wanted)]:
        return [Measure(m.column, wanted, m.unit, m.station) for m in named]
    if not measures[0].station or options.station:
        if len(measures) > 1 or is_known(measures[0].variable):
            raise unknown(
                f"variable in {header.sheet.label} named", wanted, [m.variable for m in measures]
            )
        return [
            Measure(m.column, wanted, options.unit_of(wanted) or m.unit, m.station)
            for m in measures
        ]
    stations = []
    for measure in measures:
        heading = as_id(options.renamed(header.names[measure.column]))
        name, unit = split_unit(heading)
        if not (units.fits(unit, variable(wanted)) and name != heading):
            name, unit = heading, header.units[measure.column]
        if len(name) > limits.NAME_LENGTH:
            raise UserError(
                f"{header.sheet.label} has a heading of over {limits.NAME_LENGTH} characters."
            )
        stations.append(Measure(measure.column, wanted, options.unit_of(wanted) or unit, name))
    return stations


def _refuse_twins(header: Header, measures: list[Measure]) -> None:
    seen: dict[tuple[str, str], str] = {}
    for measure in measures:
        key, heading = (measure.station, measure.variable), header.names[measure.column]
        if key in seen:
            raise UserError(
                f"{header.sheet.label}: the columns {seen[key]!r} and {heading!r} would both be "
                f"{measure.variable}{f' at {measure.station}' * bool(measure.station)}. Rename one, "
                "in the file or with --columns."
            )
        seen[key] = heading


def _refuse_unnamed_stations(header: Header, layout: Layout) -> None:
    """Many different rows for one time mean that a column of stations or variables was missed."""
    keys = [layout.roles[role] for role in ("station", "variable") if role in layout.roles]
    texts, stamp = times.stamp_texts(header.cells(layout.clock.columns), layout.clock.columns)
    different = {
        (texts[stamp[n]], *(row[key] for key in keys), tuple(row))
        for n, row in enumerate(header.rows)
        if texts[stamp[n]]
    }
    repeats = Counter(row[:-1] for row in different)
    if len(different) - len(repeats) > max(0.3 * len(different), 4):
        when, count = repeats.most_common(1)[0]
        raise UserError(
            f"{header.sheet.label} has {count} different rows for {' '.join(when)}. Name the column "
            "that tells them apart with --station-column, --variable-column or --time-column."
        )
