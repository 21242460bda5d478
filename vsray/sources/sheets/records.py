"""JSON, JSON Lines and GeoJSON. The records become rows, and what is around them a preamble."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from vsray.errors import UserError
from vsray.network.variables import is_known
from vsray.sources import limits
from vsray.sources.sheets import NoTable, Row, WholeSheet

Record = dict[str, str]
# Numbers stay as they are written, so that an id keeps its form.
_DECODER = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str)
_SPACE = re.compile(r"\s*")
_TIME = re.compile(r"\d+[-/.]\d+[-/.]\d|1\d{9}")
_NUMBER = re.compile(r"-?[\d.,]+(e[-+]?\d+)?")
_WRAPPERS = ("properties", "attributes", "fields")
# Said once for a whole document, these still belong in every row.
_OF_EVERY_ROW = re.compile(r"(?i)(station|site|sensor)(_?id)?|variable|parameter|pollutant|units?")


class JsonSheet(WholeSheet):
    def rows(self, most: int | None = None) -> list[Row]:
        try:
            documents = list(self._documents())
            facts, records = _table(documents[0] if len(documents) == 1 else documents)
        except RecursionError:
            raise UserError(f"{self.label} is nested too deeply to be a table.") from None
        except _SeveralTables as error:
            raise NoTable(
                f"{self.label} has several lists of records side by side: {error}. Save the one "
                "to read as a file of its own."
            ) from None
        names = list(dict.fromkeys(name for record in records for name in record))
        if not names:
            raise NoTable(
                f"{self.label} is JSON without a table. It needs a list of objects, or an object "
                "of equally long lists."
            )
        if len(names) > limits.COLUMNS:
            raise UserError(f"{self.label} has over {limits.COLUMNS:,} columns. Split it.")
        preamble = [[f"{name}: {value}"] for name, value in facts.items()][:40]
        rows = ([record.get(name, "") for name in names] for record in records[:most])
        return [*preamble, _headings(names), *rows]

    def _documents(self) -> Iterator[Any]:
        """Yield the file's one value, or the value on each of its lines."""
        with self.source.open() as file:
            content = file.read(limits.WHOLE_BYTES)
        if len(content) == limits.WHOLE_BYTES:
            raise UserError(f"{self.label} is over {limits.WHOLE_BYTES // 2**30} GiB. Split it.")
        try:
            text = content.decode(json.detect_encoding(content)).strip()
            position = 0
            while position < len(text):
                document, position = _DECODER.raw_decode(text, position)
                position = _SPACE.match(text, position).end()  # type: ignore[union-attr]
                yield document
        except ValueError as error:
            raise UserError(f"{self.label} is not valid JSON: {error}. Mend it.") from error


class _SeveralTables(Exception):
    """An object holds more than one list of records."""


def _table(document: Any) -> tuple[Record, list[Record]]:
    """Return what a document says of all its records, and those records."""
    if isinstance(document, list):
        if document and all(isinstance(row, list) for row in document):
            first = list(map(_text, document[0]))
            if any(map(_TIME.match, first)):  # a reading, where a header would be
                return {}, _by_position([f"column_{n + 1}" for n in range(len(first))], document)
            return {}, _by_position(first, document[1:])
        return {}, [row for item in document if isinstance(item, dict) for row in _rows(item)]
    if not isinstance(document, dict):
        return {}, []
    facts, records = _split(document)
    if not records:
        return {}, [facts]
    shared = {name: value for name, value in facts.items() if _OF_EVERY_ROW.fullmatch(name)}
    if code := re.search(r"EPSG:+(\d+)", facts.get("crs.name", "")):
        shared["srid"] = code[1]
    return facts, [shared | record for record in records]


def _rows(item: dict[str, Any]) -> list[Record]:
    """Return an item as a row, or the rows that it holds, each with the item's own fields."""
    fields, records = _split(item)
    has_numbers = any(_NUMBER.fullmatch(value) for row in records for value in row.values())
    if _has_time(fields) and not has_numbers:  # such as a reading's list of credits
        return [fields]
    return [fields | record for record in records] or [fields]


def _split(item: dict[str, Any], prefix: str = "") -> tuple[Record, list[Record]]:
    """Return an object's plain fields, named by their paths, and the records inside it."""
    if isinstance(item.get("columns"), list) and isinstance(item.get("data"), list):  # from pandas
        records = _by_position(item["columns"], item["data"])
        index = item.get("index") or [None] * len(records)
        return {}, [{"": _text(key)} | row for key, row in zip(index, records, strict=False)]
    if records := _by_key(item):
        return {}, records
    fields: Record = {}
    tables: dict[str, list[Record]] = {}
    lists = {}
    for key, value in item.items():
        if isinstance(value, dict) and value.get("type") == "Point":
            fields["geometry"] = f"POINT ({' '.join(map(_text, value.get('coordinates') or ()))})"
        elif isinstance(value, dict) and "coordinates" in value and "type" in value:
            fields["geometry"] = _text(value["type"]).upper()
        elif isinstance(value, dict):
            inner, records = _split(value, prefix if key in _WRAPPERS else f"{prefix}{key}.")
            fields |= inner
            tables[key] = _with_units(records, item.get(f"{key}_units"))
        elif isinstance(value, list) and any(isinstance(each, dict | list) for each in value):
            tables[key] = _table(value)[1]
        elif isinstance(value, list):
            lists[key] = value
        elif not (key == "type" and value == "Feature"):
            fields[prefix + key] = _text(value)
    longest = max(map(len, lists.values()), default=0)
    columns = {key: values for key, values in lists.items() if len(values) == longest}
    if len(columns) > 1:
        tables[""] = _by_position(list(columns), list(zip(*columns.values(), strict=True)))
    return fields, _the_readings({key: rows for key, rows in tables.items() if rows})


def _the_readings(tables: dict[str, list[Record]]) -> list[Record]:
    """Choose among lists. One without dates, such as a list of links, only describes the other."""
    dated = [key for key, rows in tables.items() if any(map(_has_time, rows[:5]))]
    # So does a single record of other fields, such as that of the request.
    longest: list[Record] = max((tables[key] for key in dated), key=len, default=[{}])
    dated = [key for key in dated if tables[key][1:] or tables[key][0].keys() == longest[0].keys()]
    if len(dated) > 1:
        raise _SeveralTables(", ".join(dated))
    return tables[dated[0]] if dated else max(tables.values(), key=len, default=[])


def _has_time(record: Record) -> bool:
    return any(map(_TIME.match, record.values()))


def _by_key(item: dict[str, Any]) -> list[Record]:
    """Return the rows of an object of objects with times or row numbers as keys, as from pandas."""
    if not item or not all(isinstance(inner, dict) and inner for inner in item.values()):
        return []
    first = next(iter(item.values()))
    if all(map(_TIME.match, item)):
        rows = item
    elif all(_TIME.match(key) or key.isdecimal() for key in first):
        keys = dict.fromkeys(key for inner in item.values() for key in inner)
        rows = {key: {name: inner.get(key) for name, inner in item.items()} for key in keys}
    else:
        return []
    return [
        ({"time": key} if _TIME.match(key) else {}) | row
        for key, cells in rows.items()
        for row in _rows(cells)
    ]


def _by_position(names: list[Any], rows: list[Any]) -> list[Record]:
    lists = (row for row in rows if isinstance(row, list | tuple))
    return [dict(zip(map(_text, names), map(_text, row), strict=False)) for row in lists]


def _with_units(records: list[Record], units: Any) -> list[Record]:
    """Put the units of `hourly_units` into the names of `hourly`, as Open-Meteo's CSV has them."""
    if not isinstance(units, dict):
        return records
    names = {name: f"{name} ({unit})" for name, unit in units.items() if unit and name != "time"}
    return [{names.get(name, name): value for name, value in row.items()} for row in records]


def _headings(paths: list[str]) -> Row:
    """Shorten `coordinates.latitude` and `parameter.units` to the end that says what they are,
    and `no2.value` to its variable."""
    ends = [
        re.sub(r"^.*\.(?=(lat|lon)\w*$)|^(parameter|value)\.(?=unit)", "", path) for path in paths
    ]
    ends = [name if is_known(name := end.removesuffix(".value")) else end for end in ends]
    counts = Counter(ends)
    return [end if counts[end] == 1 else path for path, end in zip(paths, ends, strict=True)]


def _text(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else str(value).strip()
