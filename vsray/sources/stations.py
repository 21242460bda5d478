"""Station lists: an id, a position if there is one, and any other columns."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from vsray.errors import UserError, listing
from vsray.network import Array
from vsray.network.stations import POSITION, merged
from vsray.network.variables import folded
from vsray.sources import headers, numerals, positions
from vsray.sources.files import Source
from vsray.sources.headers import Header, words
from vsray.sources.layout import as_id
from vsray.sources.options import ReadOptions
from vsray.sources.sheets import Sheet, as_text, sheets_of

# Codes come before names: in Madrid's lists ESTACION is a name.
_NAMES = words("estacion location stationname sitename sensorname locationname name address")
CODES = (
    *(name for name in headers.STATION if name not in _NAMES),
    *words("numero no code codigo"),
)
_ID = (*CODES, *_NAMES)
_PLACE = {
    "latitude": headers.LATITUDE,
    "longitude": headers.LONGITUDE,
    "altitude": headers.ALTITUDE,
    "x": words("utmx coordenadaxetrs89 easting x"),
    "y": words("utmy coordenadayetrs89 northing y"),
}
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
    tables, notes = [], []
    ids = ("station", folded(options.station_column or "station"), *_ID)
    for source in sources:
        header = _header(sheets_of(source, ReadOptions(encoding=options.encoding)), ids)
        key = header.find(ids) or 0
        cells = _cells(header, key, as_sites)
        place = {role: cells[column] for role, column in header.roles(_PLACE).items()}
        table = _described(header, cells, key)
        if "altitude" in place:
            feet = re.search(r"(?i)\b(ft|feet)\b", header.names[place["altitude"].name])
            table["altitude"] = _heights(place) * (0.3048 if feet else 1)
        madrid = header.find(["codcent", "coordenadaxetrs89"]) is not None
        projection = crs or (_MADRID_CRS if madrid else None)
        try:
            remarks = _locate(table, pd.DataFrame(place, table.index), projection, not as_sites)
        except UserError as error:
            raise UserError(f"{header.sheet.label}: {error}") from None
        if as_sites and (twice := table["station"][table["station"].duplicated()]).size:
            raise UserError(
                f"{header.sheet.label} lists these sites more than once: "
                f"{listing(twice.unique())}. Give each an id of its own, in a column `station`."
            )
        tables.append(table)
        notes += [f"{header.sheet.label}: {note}" for note in remarks]
    return merged(tables), notes


def from_places(places: dict[str, dict[str, str]]) -> tuple[pd.DataFrame, list[str]]:
    """The stations of `Account.places`, and notes on the positions that could not be used."""
    table = pd.DataFrame.from_dict(places, "index", "str").rename_axis("station").reset_index()
    table = table.mask(table.isin(_BLANKS) & (table.columns != "station"))
    return table, _locate(table, table.filter(POSITION), None) if places else []


def read_ids(source: Source) -> list[str]:
    """The ids in a station list, or in a file that holds nothing but ids."""
    sheet = sheets_of(source, ReadOptions())[0]
    if (row := _header_row(sheet, _ID)) is not None and (sheet.delimiter != " " or row == 0):
        header = Header.at(sheet, row)
        key = header.find(_ID) or 0
        return list(_cells(header, key)[key].map(as_id))
    width = max(map(len, sheet.head), default=1)
    ids: list[str] = []
    for cells in sheet.cells(0, width, range(width)):
        columns = [as_text(column).to_pylist() for column in cells.columns.values()]
        for line in zip(*columns, strict=True):
            ids += [" ".join(line)] if sheet.delimiter == " " else line  # an id may have spaces
    return [as_id(text) for text in ids if text.strip()]


def _header_row(sheet: Sheet, ids: Sequence[str]) -> int | None:
    rows = [n for n, row in enumerate(sheet.head[:100]) if set(ids) & set(map(folded, row))]
    return headers.fullest_row(sheet, rows) if rows else None


def _header(sheets: list[Sheet], ids: Sequence[str]) -> Header:
    for sheet in sheets:
        if (row := _header_row(sheet, ids)) is not None:
            return Header.at(sheet, row)
    if not any(map(any, sheets[0].head)):
        raise UserError(f"{sheets[0].label} is empty.")
    headings = listing(cell[:40] for cell in next(filter(any, sheets[0].head), []) if cell)
    raise UserError(
        f"{sheets[0].label} has no column of station ids among: {headings}. Call it `station`."
    )


def _cells(header: Header, key: int, as_sites: bool = False) -> pd.DataFrame:
    """The rows that list a station, as trimmed text or NaN, with the columns by their numbers."""
    numbers = range(len(header.names))
    chunks = [
        pd.DataFrame(
            {n: as_text(column).to_pandas().str.strip() for n, column in cells.columns.items()}
        )
        for cells in header.sheet.cells(header.skip, len(numbers), numbers)
    ]
    cells = pd.concat([pd.DataFrame(columns=numbers, dtype="str"), *chunks], ignore_index=True)
    filled = (cells != "").sum(axis=1)
    lone_cell = (filled == 1) & (filled.median() > 1)
    footer = lone_cell & cells[key].str.contains(":" if as_sites else " ")
    footer |= cells[key].str.fullmatch(r"(?i)totals?:?|[-=*`#_]*")
    cells = cells[(cells[key] != header.names[key]) & ~footer]
    if cells.empty:
        raise UserError(f"{header.sheet.label} lists no station.")
    return cells.mask(cells.isin(_BLANKS) & (cells.columns != key)).reset_index(drop=True)


def _described(header: Header, cells: pd.DataFrame, key: int) -> pd.DataFrame:
    """The id, and every named column but the position, in lower case."""
    columns = {"station": cells[key].map(as_id)}
    for name, spellings in _ALSO_KNOWN_AS.items():
        if (column := header.find(spellings, [key])) is not None:
            columns[name] = cells[column]
    apart = {key, *(column for role, column in header.roles(_PLACE).items() if role not in "xy")}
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
    x, y = (np.array(list(map(positions.decimal, texts[axis]))) for axis in "xy")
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
    notes = []
    if ruined.any():
        notes.append(
            f"{ruined.sum():,} stations have coordinates that are ruined or far from all the "
            f"others, and get no position from it: {listing(table['station'][ruined])}."
        )
    spots = table.groupby("station")[POSITION].nunique().max(axis=1)
    if (spots > 1).any():
        notes.append(
            "Listed at several positions, of which the last is used: "
            f"{listing(spots.index[spots > 1])}."
        )
    return notes
