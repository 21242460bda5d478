"""The columns of a plain table that say whose its readings are, of what, and how good."""

import re
from bisect import bisect
from collections import defaultdict
from collections.abc import Collection

import numpy as np

from vsray.errors import UserError
from vsray.network import cadence
from vsray.network.clock import NO_TIME
from vsray.network.readings import MODELLED
from vsray.network.variables import folded, is_known
from vsray.sources import flags, headers, numerals, times
from vsray.sources.clocks import Clock
from vsray.sources.headers import Header, words
from vsray.sources.layout import split_unit
from vsray.sources.options import ReadOptions

_UNIT = words(
    "unit units unidad unitsofmeasure unitofmeasure unitofmeasurement uom einheit unite "
    "unitedemesure unitats unidades"
)
_ROLES = {
    "station": headers.STATION,
    "variable": words(
        "variable parameter param pollutant species quantity magnitud parametername contaminante "
        "contaminant polluant schadstoff komponente parametro inquinante"
    ),
    "value": headers.VALUE,
    "latitude": headers.LATITUDE,
    "longitude": headers.LONGITUDE,
    "altitude": headers.ALTITUDE,
}
_NAME = words("locationname localsitename stationname sitename location")
_TELLING = ("validity", "fault", "flag", "status")
_MOST_CODES = 12
ColumnRoles = dict[int | None, dict[str, int]]
"""The `flag` and `unit` columns of each column of values, and under None those of all."""


def of_rows(header: Header, options: ReadOptions, clock: Clock, taken: set[int]) -> dict[str, int]:
    """Return the column of each role. `taken` are the columns that the time and options claim."""
    given = {
        "value": options.value_column,
        "unit": options.unit_column,
        "flag": options.flag_column,
    }
    roles = {role: header.named(name) for role, name in given.items() if name}
    roles |= {role: n for role, n in header.unrolled.items() if role in ("value", "flag")}
    # A column that the user renames holds readings, or is to be left out.
    renamed = {n for n, name in enumerate(header.names) if options.named_exactly(name) is not None}
    taken = taken | renamed
    is_given = {"station": options.station_column, "variable": options.variable_column}
    for role, names in _ROLES.items():
        while role not in roles and not is_given.get(role):
            if (column := header.find(names, {*taken, *roles.values()})) is None:
                break
            if role == "station" and _only_looks_like_station(header, column, clock):
                taken = taken | {column}
            else:
                roles[role] = column
    free = [n for n in range(len(header.names)) if n not in {*taken, *roles.values()}]
    is_coded = "variable" in roles and header.mostly(roles["variable"], numerals.is_number)
    if ("variable" not in roles or is_coded) and not options.variable_column:
        roles |= _variable_by_cells(header, clock, roles, free)
    is_long = "variable" in roles or options.variable_column
    source = header.find(["source"]) if is_long else None
    if source is not None and _is_provenance(header, source):
        roles.setdefault("flag", source)
    if {"latitude", "longitude"} <= set(roles):
        name = header.find(_NAME, {*taken, *roles.values()})
        if name is not None and not header.mostly(name, numerals.is_number):
            roles["name"] = name
    return roles


def _variable_by_cells(
    header: Header, clock: Clock, roles: dict[str, int], free: list[int]
) -> dict[str, int]:
    """Find a column of variables by the names in it, whatever its heading."""
    naming = [column for column in free[:20] if _names_variables(header, column)]
    if "variable" in roles:  # it holds codes, and a like heading may have even one variable's name
        other = header.find(_ROLES["variable"], set(range(len(header.names))) - set(free))
        naming += [other] if other is not None and header.mostly(other, is_known) else []
    # Beside `no2` and `o3`, or with a row for each time, such a column names the worst of them.
    if not naming or any(is_known(split_unit(header.names[n])[0]) for n in free[:100]):
        return {}
    is_long = "value" in roles or _repeats_times(header, clock, roles)
    return {"variable": naming[0]} if is_long else {}


def _names_variables(header: Header, column: int) -> bool:
    names = {split_unit(text)[0] for text in set(header.sample(column)[:100]) if text[0].isalpha()}
    return sum(is_known(name) and len(name) > 1 for name in names) > max(1, len(names) / 4)


def _repeats_times(header: Header, clock: Clock, roles: dict[str, int]) -> bool:
    columns = [*clock.columns, *([roles["station"]] if "station" in roles else [])]
    return len({tuple(row[n] for n in columns) for row in header.rows}) < 0.9 * len(header.rows)


def _is_provenance(header: Header, column: int) -> bool:
    """Detect the column in which `impute` and `augment` mark values that are no readings."""
    said = {text.lower() for text in header.sample(column)}
    return said <= {"measured", *(reason.label for reason in MODELLED)}


def _only_looks_like_station(header: Header, column: int, clock: Clock) -> bool:
    """Detect an `id` that numbers the rows, or a `sensor` that holds its readings."""
    name = folded(header.names[column])
    if name == "id":
        return _numbers_rows(header, column, clock)
    varied = name == "sensor" and len(set(header.sample(column))) > len(header.rows) / 2
    return varied and header.mostly(column, re.compile(r"-?\d+[.,]\d+").fullmatch)


def _numbers_rows(header: Header, column: int, clock: Clock) -> bool:
    block = header.body.block
    sample = header.sample(column)[:: len(block.sampled) if block else 1]
    if len(sample) <= 3 or len(set(sample)) < len(sample):
        return False
    if block and block.role == "day":  # a row is a whole month
        return False
    dates = [n for n in clock.columns if n != header.unrolled.get("hour")]
    cells = next(header.body.cells([column, *dates]))
    wall = times.parse(times.stamp_texts(cells, dates)[0], clock.order).wall
    wall = np.unique(wall[wall != NO_TIME])
    if len(cells.distinct(column)[0]) < 0.75 * len(np.unique(cells.lines)) - 2 or len(wall) < 2:
        return False
    has_other = header.find(headers.STATION, [column]) is not None
    is_regular = (np.diff(wall) == cadence.spacing(wall)).mean() > 0.5
    if has_other or is_regular or header.counts_rows(column):
        return True
    raise UserError(
        f"{header.sheet.label}: {header.names[column]!r} differs in every row, so it may name "
        f"stations or number the rows. Say which, with --station-column {header.names[column]} or "
        f"--columns {header.names[column]}=."
    )


def of_columns(header: Header, options: ReadOptions, free: Collection[int]) -> ColumnRoles:
    """Find the flags and units among the columns that are `free`.

    They are named after their column, as `no2_flag` is, or stand beside it if there are several.
    """
    names = {folded(split_unit(header.names[n])[0]): n for n in free if header.names[n]}
    names |= {headers.bare(header.names[n]): n for n in free if header.names[n]}
    by_column: ColumnRoles = defaultdict(dict)
    unnamed: dict[int, str] = {}
    for column in sorted(free):
        heading = header.names[column]
        name = folded(re.sub(r"\.\d+$", "", heading))  # pandas numbers its repeats
        if options.named_exactly(heading) is not None:
            continue
        if name in _UNIT:
            unnamed[column] = "unit"
        elif flags.is_heading(heading):
            unnamed |= {column: "flag"} if holds_flags(header, column) else {}
        elif (unit := re.fullmatch(r"(.+?)units?|units?(.+)", name)) and (
            (unit[1] or unit[2]) in names
        ):
            by_column[names[unit[1] or unit[2]]]["unit"] = column
        elif (subject := flags.subject(heading)) in names and holds_flags(header, column):
            by_column[names[str(subject)]]["flag"] = column
    alike = defaultdict(list)
    for column in unnamed:
        alike[_stem(header.names[column])].append(column)
    others = sorted(set(free) - set(unnamed))
    owners: dict[int, int] = {}
    for columns in alike.values():
        if len(columns) > 1:
            owners |= _neighbours(header, columns, others)
    # Of several flags for the same values, the one that says most of their validity holds.
    for column in sorted(unnamed, key=lambda n: _TELLING.index(flags.kind_of(header.names[n], []))):
        by_column[owners.get(column)].setdefault(unnamed[column], column)
    return by_column


def _neighbours(header: Header, columns: list[int], others: list[int]) -> dict[int, int]:
    """Return the column that each of these flags or units is of.

    That is the one before it, unless the first has no values before it and the last has some after.
    """

    def may_hold_values(place: int) -> bool:
        if not 0 <= place < len(others):
            return False
        column = others[place]
        if is_known(split_unit(header.names[column])[0]) or not header.sample(column):
            return True
        return header.mostly(column, numerals.is_number)

    places = [bisect(others, column) for column in columns]
    if may_hold_values(places[0] - 1) or not may_hold_values(places[-1]):
        places = [place - 1 for place in places]
    return {n: others[place] for n, place in zip(columns, places, strict=True) if place >= 0}


def _stem(heading: str) -> str:
    return folded(re.sub(r"[._ ]?\d+$", "", heading))


def holds_flags(header: Header, column: int) -> bool:
    """An `error` may be a measured one, and a `quality` a class of air such as Good or Bad."""
    heading = header.names[column]
    sample = set(header.sample(column))
    numbers = {numerals.as_digits(text) for text in sample if numerals.is_number(text)}
    kind = flags.kind_of(heading, [])
    if kind == "flag":
        return True
    if len(numbers) > _MOST_CODES or not all(text.lstrip("-").isdecimal() for text in numbers):
        return False
    if kind == "fault":
        return numbers <= {"0", "1"}
    is_code = (len(text) < 3 or flags.meaning_of(text) is not None for text in sample)
    return "quality" not in folded(heading) or all(is_code)
