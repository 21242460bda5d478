"""Station lists: an id, a position if there is one, and any other columns."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from vsray.errors import Caution, UserError, listing
from vsray.network import Array
from vsray.network.stations import POSITION, merged
from vsray.network.variables import folded, is_known
from vsray.sources import headers, numerals, positions
from vsray.sources.files import Source
from vsray.sources.headers import Header, words
from vsray.sources.labels import Label, as_id
from vsray.sources.options import ReadOptions
from vsray.sources.sheets import Sheet, as_text
from vsray.sources.sheets.opening import sheets_of

# Codes come before names: in Madrid's lists ESTACION is a name.
_NAMES = words("estacion location stationname sitename sensorname locationname name address")
CODES = (
    *(name for name in headers.STATION if name not in _NAMES),
    *words("numero no code codigo samplingpoint estacioncodigo"),
)
_ID = (*CODES, *_NAMES)
_PLACE = {
    "latitude": (*headers.LATITUDE, *words("breite koorwgs84n")),
    "longitude": (*headers.LONGITUDE, *words("länge laenge koorwgs84e")),
    "altitude": headers.ALTITUDE,
    "x": words("utmx coordenadaxetrs89 easting x stx xcoord coordx pointx rechtswert ekoord"),
    "y": words("utmy coordenadayetrs89 northing y sty ycoord coordy pointy hochwert nkoord"),
}
_POINT = re.compile(
    r"(?i)(?:SRID=(\d+);)? *(?:MULTI)?POINT *[ZM]* *\(+ *([-+\d.e]+)[ ,]+([-+\d.e]+)[-+\d.e ]*\)+"
)
_PAIR = re.compile(r"\(?(-?\d\d?\.\d+), *(-?\d{1,3}\.\d+)\)?")
_LATITUDE_FIRST = words("geopoint geopoint2d latlon latlong latlng location")
_ALSO_KNOWN_AS = {
    "name": words("name nombre nom estacion stationname"),
    "district": words("district distrito"),
}
# A short code such as M or ND may be a district, where in a column of numbers it is a gap.
_BLANKS = [
    spelling for word in numerals.MISSING - {"m", "nd", "mq"} for spelling in (word, word.upper())
] + ["NaN"]
_MADRID_CRS = "EPSG:25830"


def read_stations(
    sources: Sequence[Source],
    options: ReadOptions,
    crs: str | None = None,
    as_sites: bool = False,
) -> tuple[pd.DataFrame, list[str]]:
    """The lists, merged, and notes on the positions that could not be used.

    Each row of a list of sites asks for an answer. So none is merged or passed over as a footer,
    and one that lies far from the others keeps its position.
    """
    tables = []
    notes: list[str] = []
    ids = ("station", folded(options.station_column or "station"), *_ID)
    for source in sources:
        header = _header(sheets_of(source, ReadOptions(encoding=options.encoding)), ids, options)
        label = _label(header, ids, options)
        key = label.columns[0]
        cells = _cells(header, key, as_sites)
        table = _described(header, cells, label)
        place = {role: cells[column] for role, column in _place_columns(header).items()}
        if "altitude" in place:
            feet = re.search(r"(?i)\b(ft|feet)\b", header.names[place["altitude"].name])
            table["altitude"] = _heights(place) * (0.3048 if feet else 1)
        madrid = header.find(["codcent", "coordenadaxetrs89"]) is not None
        points, stated = _points(header, cells)
        projection = crs or stated or (_MADRID_CRS if madrid else None)
        place = points | place if "x" not in place else place | points
        try:
            remarks = _locate(table, pd.DataFrame(place, table.index), projection, not as_sites)
        except UserError as error:
            raise UserError(f"{header.sheet.label}: {error}") from None
        if table["latitude"].isna().all() and not (remarks or as_sites):
            remarks.append(_why_no_position(header, place))
        if as_sites and (twice := table["station"][table["station"].duplicated()]).size:
            raise UserError(
                f"{header.sheet.label} lists these sites more than once: "
                f"{listing(twice.unique())}. Give each an id of its own, in a column `station`."
            )
        tables.append(table)
        notes += [Caution(f"{header.sheet.label}: {note}") for note in remarks]
    return merged(tables), notes


def from_places(places: dict[str, dict[str, str]]) -> tuple[pd.DataFrame, list[str]]:
    """The stations of `Account.places`, and notes on the positions that could not be used."""
    table = pd.DataFrame.from_dict(places, "index", "str").rename_axis("station").reset_index()
    table = table.mask(table.isin(_BLANKS) & (table.columns != "station"))
    return table, _locate(table, table.filter(POSITION), None) if places else []


def read_ids(source: Source) -> list[str]:
    """The ids in a station list, or in a file that holds nothing but ids."""
    sheet = sheets_of(source, ReadOptions())[0]
    is_spaced = sheet.delimiter == " "
    if (row := _header_row(sheet, _ID)) is not None and (
        not is_spaced or _has_spaced_header(sheet)
    ):
        header = Header.at(sheet, row)
        key = header.find(_ID) or 0
        return list(_cells(header, key)[key].map(as_id))
    width = max(map(len, sheet.head), default=1)
    ids: list[str] = []
    for cells in sheet.cells(0, width, range(width)):
        columns = [as_text(column).to_pylist() for column in cells.columns.values()]
        for line in zip(*columns, strict=True):
            ids += [" ".join(line)] if is_spaced else line  # an id may have spaces
    ids = [as_id(text) for text in ids if text.strip()]
    return ids[1:] if ids and folded(ids[0]) in _ID else ids


def _has_spaced_header(sheet: Sheet) -> bool:
    """Tell `station cost` above columns from ids with spaces, as `Site 1` or `Station Road`."""
    first, *below = sheet.head
    names = [folded(cell) for cell in first if cell]
    if len(names) < 2 or "".join(names) in _ID or not set(names) & set(_ID):
        return False
    has_number = any(numerals.is_number(cell) for row in below for cell in row)
    recurs = any(folded(cell) in names for row in below for cell in row)
    return has_number and not recurs and not any(map(numerals.is_number, first))


def headings(source: Source, options: ReadOptions) -> set[str]:
    """Return the folded cells of a list's first rows, among which are its headings."""
    sheets = sheets_of(source, ReadOptions(encoding=options.encoding))
    return {folded(cell) for sheet in sheets for row in sheet.head[:20] for cell in row}


def _header_row(sheet: Sheet, ids: Sequence[str]) -> int | None:
    rows = [n for n, row in enumerate(sheet.head[:100]) if set(ids) & set(map(folded, row))]
    return headers.fullest_row(sheet, rows) if rows else None


def _header(sheets: list[Sheet], ids: Sequence[str], options: ReadOptions) -> Header:
    """Find the row that names an id, or else a position, and apply --columns to it."""
    renamed_ids = [folded(old) for old, new in options.columns.items() if new == "station"]
    named_ids = map(folded, re.split(r"[,{}:]", options.station_column or "station"))
    signs = [*ids, *renamed_ids, *filter(None, named_ids)]
    for names in (signs, [*_PLACE["latitude"], *_PLACE["x"], "geometry", "thegeom", "geom", "wkt"]):
        for sheet in sheets:
            if (row := _header_row(sheet, names)) is not None:
                header = Header.at(sheet, row)
                return replace(header, names=[_renamed(name, options) for name in header.names])
    if not any(map(any, sheets[0].head)):
        raise UserError(f"{sheets[0].label} is empty.")
    raise _no_ids(sheets[0], next(filter(any, sheets[0].head)))


def _no_ids(sheet: Sheet, names: list[str]) -> UserError:
    return UserError(
        f"{sheet.label} has no column of station ids among: "
        f"{listing(name[:40] for name in names if name)}. Name it, as --columns NAME=station."
    )


def _renamed(heading: str, options: ReadOptions) -> str:
    """The same --columns serves the readings, whose `x` may be a variable and no coordinate."""
    name = options.named_exactly(heading)
    if name is None or is_known(name) or (folded(heading) in _PLACE and name not in _PLACE):
        return heading
    return name


def _label(header: Header, ids: Sequence[str], options: ReadOptions) -> Label:
    """Return how a row makes its id. A column without a usual heading must be unique."""
    if options.station_column and header.find(["station"]) is None:
        with suppress(UserError):  # it may name a column of the readings only
            return Label.parse(header, options.station_column)
    if (column := header.find(ids)) is not None:
        return Label.of([column])
    places = _place_columns(header).values()
    is_id = re.compile(r"(?i)^(id|nr|no|code)(?![a-z])|(?<![a-z])(id|nr|no|code)$").search
    for column in [*(n for n, name in enumerate(header.names) if is_id(name)), 0]:
        ids = header.sample(column)
        is_position = column in places or header.mostly(column, _POINT.fullmatch)
        if len(set(ids)) == len(ids) > len(header.rows) / 2 and not is_position:
            return Label.of([column])
    raise _no_ids(header.sheet, header.names)


def _place_columns(header: Header) -> dict[str, int]:
    columns = header.roles(_PLACE)
    if "latitude" not in columns and header.find(words("länge laenge")) is not None:
        columns.pop("longitude", None)  # that of a road
    return columns


def _points(header: Header, cells: pd.DataFrame) -> tuple[dict[str, pd.Series], str | None]:
    """Return the coordinates in a column of points, and the projection that the file states."""
    for column in range(len(header.names)):
        if headers.bare(header.names[column]) in _LATITUDE_FIRST and header.mostly(
            column, _PAIR.fullmatch
        ):
            pair = cells[column].str.extract(_PAIR)
            return {"latitude": pair[0], "longitude": pair[1]}, None
        if any(map(_POINT.fullmatch, header.sample(column))):
            point = cells[column].str.extract(_POINT)
            srid = header.find(["srid"])
            codes = [*point[0].dropna()[:1], *([] if srid is None else header.sample(srid)[:1])]
            x, y = (point[axis].dropna().map(positions.decimal).abs() for axis in (1, 2))
            if (x <= 180).all() and (y <= 90).all():
                return {"longitude": point[1], "latitude": point[2]}, None
            return {"x": point[1], "y": point[2]}, f"EPSG:{codes[0]}" if codes else None
    return {}, None


def _why_no_position(header: Header, place: dict[str, pd.Series]) -> str:
    if {"latitude", "longitude"} <= set(place) or {"x", "y"} <= set(place):
        return "It gives no positions, since its coordinates are all blank."
    shape = re.compile(r"(?i)(MULTI)?(LINESTRING|POLYGON)")
    if any(shape.match(cell) for row in header.rows[:5] for cell in row):
        return "It gives no positions, since its shapes are lines or areas. Give a point for each."
    return (
        f"It gives no positions, since none of {listing(filter(None, header.names))} is known as a "
        "pair of coordinates. Name them, as --columns A=latitude,B=longitude, or as A=x,B=y with "
        "--crs."
    )


def _cells(header: Header, key: int, as_sites: bool = False) -> pd.DataFrame:
    """The rows that list a station, as trimmed text or NaN, with the columns by their numbers."""
    numbers = range(len(header.names))
    chunks = [
        pd.DataFrame(
            {n: as_text(column).to_pandas().str.strip() for n, column in cells.columns.items()}
        )
        for cells in header.body.cells(numbers)
    ]
    cells = pd.concat([pd.DataFrame(columns=numbers, dtype="str"), *chunks], ignore_index=True)
    filled = (cells != "").sum(axis=1)
    lone_cell = (filled == 1) & (filled.median() > 1)
    footer = lone_cell & cells[key].str.contains(":" if as_sites else " ")
    footer |= cells[key].str.fullmatch(r"(?i)totals?:?|[-=*`#_ +]*")
    cells = cells[(cells[key] != header.names[key]) & ~footer]
    if cells.empty:
        raise UserError(f"{header.sheet.label} lists no station.")
    return cells.mask(cells.isin(_BLANKS) & (cells.columns != key)).reset_index(drop=True)


def _described(header: Header, cells: pd.DataFrame, label: Label) -> pd.DataFrame:
    """The id, and every named column but the position, in lower case."""
    key = label.columns[0]
    parts = cells[list(label.columns)].fillna("").to_numpy().tolist()
    columns = {"station": pd.Series(map(label.text, parts), dtype="str")}
    for name, spellings in _ALSO_KNOWN_AS.items():
        if (column := header.find(spellings, [key])) is not None:
            columns[name] = cells[column]
    apart = {key, *(column for role, column in _place_columns(header).items() if role not in "xy")}
    for column, heading in enumerate(header.names):
        if heading and column not in apart:
            columns.setdefault(heading.casefold(), cells[column])
    return pd.DataFrame(columns)


def _heights(place: dict[str, pd.Series]) -> pd.Series:
    """Read the altitudes. The other numbers' decimal mark tells whether 1.210 is over 1,000."""
    texts = place["altitude"].str.replace(r" ?(m|ft)$", "", regex=True).fillna("")
    marks = (
        numerals.marks_of(text) for column in (texts, *place.values()) for text in column.dropna()
    )
    mark = next((possible[0] for possible in marks if len(possible) == 1), ".")
    return texts.map(lambda text: numerals.number(text, mark)).astype(float)


def _locate(
    table: pd.DataFrame, place: pd.DataFrame, crs: str | None, far_is_wrong: bool = True
) -> list[str]:
    """Give the table a `latitude` and a `longitude`, from degrees or else from x and y in `crs`."""
    texts = place.reindex(columns=[*POSITION, "x", "y"]).astype("str").fillna("")
    latitude = np.array([positions.degrees(text, 90) for text in texts["latitude"]])
    longitude = np.array([positions.degrees(text, 180) for text in texts["longitude"]])
    x, y = (np.array(list(map(positions.metres, texts[axis]))) for axis in "xy")
    projected = np.isnan(latitude + longitude) & ~np.isnan(x + y)
    if crs and projected.any():
        latitude[projected], longitude[projected] = positions.unprojected(
            x[projected], y[projected], crs
        )
    elif projected.any() and np.isnan(latitude).all():
        raise UserError(
            "the positions are x and y. Name their projection with --crs, as --crs EPSG:25830, or "
            "EPSG:4326 if they are degrees."
        )
    unusable = np.isnan(latitude + longitude) | ((latitude == 0) & (longitude == 0))
    unusable |= positions.astray(np.where(unusable, np.nan, latitude), longitude) & far_is_wrong
    table["latitude"] = np.where(unusable, np.nan, latitude)
    table["longitude"] = np.where(unusable, np.nan, longitude)
    return _notes(table, unusable & (texts != "").any(axis=1).to_numpy())


def _notes(table: pd.DataFrame, ruined: Array) -> list[str]:
    notes: list[str] = []
    if ruined.any():
        notes.append(
            Caution(
                f"{ruined.sum():,} stations have coordinates that are ruined or far from all the "
                f"others, and get no position from it: {listing(table['station'][ruined])}."
            )
        )
    spots = table.groupby("station")[POSITION].nunique().max(axis=1)
    if (spots > 1).any():
        notes.append(
            Caution(
                "Listed at several positions, of which the last is used: "
                f"{listing(spots.index[spots > 1])}."
            )
        )
    return notes
