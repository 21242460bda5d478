"""Station lists: an id, a position if there is one, and any other columns."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from vsray.errors import UserError, listing
from vsray.network.stations import merged
from vsray.network.variables import folded
from vsray.sources import headers, numerals, positions
from vsray.sources.files import Source
from vsray.sources.headers import Header
from vsray.sources.layout import as_id
from vsray.sources.options import ReadOptions
from vsray.sources.sheets import Sheet, as_text, sheets_of

# Madrid's lists have a column ESTACION that is a name, so the codes come first.
_ID = (
    "station",
    "codigocorto",
    *(
        name
        for name in headers.STATION
        if name not in ("estacion", "location") and "name" not in name
    ),
    "numero",
    "no",
    "code",
    "codigo",
    "estacion",
    "location",
    "stationname",
    "sitename",
    "name",
    "address",
)
_EASTING = ("utmx", "coordenadaxetrs89", "easting", "x")
_NORTHING = ("utmy", "coordenadayetrs89", "northing", "y")
_ALSO_KNOWN_AS = {
    "name": ("name", "nombre", "nom", "estacion", "stationname"),
    "district": ("district", "distrito"),
}
_BLANKS = ("", "-", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "null", "NULL")
_MADRID_CRS = "EPSG:25830"


def read_stations(
    sources: Sequence[Source], options: ReadOptions, crs: str | None = None
) -> tuple[pd.DataFrame, list[str]]:
    """The lists merged as by `merged`, and notes on the positions that could not be used."""
    tables, notes = [], []
    for source in sources:
        header = _header(sheets_of(source, ReadOptions(encoding=options.encoding)), options)
        table = _table(header, options)
        notes += [f"{header.sheet.label}: {note}" for note in _locate(table, header, crs)]
        tables.append(table[[name for name in table if isinstance(name, str)]])
    return merged(tables), notes


def from_places(places: dict[str, dict[str, str]]) -> tuple[pd.DataFrame, list[str]]:
    """The stations of `Account.places`, and notes on the positions that could not be used."""
    table = pd.DataFrame.from_dict(places, "index", "str").rename_axis("station").reset_index()
    if not places:
        return table, []
    written = table["latitude"].str.strip() != ""
    latitude = np.array([positions.degrees(text, 90) for text in table["latitude"]])
    longitude = np.array([positions.degrees(text, 180) for text in table["longitude"]])
    notes = _place(table, latitude, longitude, written.to_numpy())
    return table.mask(table == ""), notes


def read_ids(source: Source) -> list[str]:
    """The ids in a station list, or in a file with one on each line and no header."""
    sheet = sheets_of(source, ReadOptions())[0]
    if _header_row(sheet, _ID) is not None:
        return list(_table(_header([sheet], ReadOptions()), ReadOptions())["station"])
    width = max(map(len, sheet.head), default=1)
    rows = [
        [cell for cell in row if cell.strip()]
        for cells in sheet.cells(0, width, range(width))
        for row in zip(*(column.to_pylist() for column in cells.columns.values()), strict=True)
    ]
    join = " ".join if sheet.delimiter == " " else None
    return [as_id(cell) for row in rows for cell in ([join(row)] if join and row else row)]


def _header_row(sheet: Sheet, names: Sequence[str]) -> int | None:
    rows = [n for n, row in enumerate(sheet.head[:100]) if set(names) & set(map(folded, row))]
    return max(rows, key=lambda number: sum(map(bool, sheet.head[number])), default=None)


def _id_names(options: ReadOptions) -> tuple[str, ...]:
    return ("station", folded(options.station_column or "station"), *_ID)


def _header(sheets: list[Sheet], options: ReadOptions) -> Header:
    for sheet in sheets:
        if (row := _header_row(sheet, _id_names(options))) is not None:
            return Header.at(sheet, row)
    found = listing(cell[:40] for cell in next(filter(any, sheets[0].head), []) if cell)
    raise UserError(
        f"{sheets[0].label} has no column of station ids among: {found}. Call it `station`."
    )


def _table(header: Header, options: ReadOptions) -> pd.DataFrame:
    """The columns under their names, and again under their numbers."""
    everything = range(len(header.names))
    chunks = [
        pd.DataFrame({n: as_text(column).to_pandas() for n, column in cells.columns.items()})
        for cells in header.sheet.cells(header.skip, len(header.names), everything)
    ]
    cells = pd.concat([pd.DataFrame(columns=everything, dtype="str"), *chunks]).apply(
        lambda column: column.str.strip()
    )
    key = header.find(_id_names(options))
    # A footer has a single cell, where a station has more.
    full = (cells != "").sum(axis=1) >= min(2, (cells != "").sum(axis=1).median())
    cells = cells[
        (cells[key] != "")
        & (cells[key] != header.names[key or 0])
        & (full | ~cells[key].str.contains(" "))
    ]
    if cells.empty:
        raise UserError(f"{header.sheet.label} lists no station.")
    named = {"station": cells[key].map(as_id)}
    for name, spellings in _ALSO_KNOWN_AS.items():
        if (column := header.find(spellings, [key or 0])) is not None:
            named[name] = cells[column]
    used = {header.find(names) for names in (headers.LATITUDE, headers.LONGITUDE, headers.ALTITUDE)}
    for column, name in enumerate(header.names):
        if name and column != key and column not in used:
            named.setdefault(name.casefold(), cells[column])
    table = pd.concat([pd.DataFrame(named), cells], axis=1).reset_index(drop=True)
    return table.mask(table.isin(_BLANKS) & (table.columns != "station"))


def _locate(table: pd.DataFrame, header: Header, crs: str | None) -> list[str]:
    """Add `latitude`, `longitude` and `altitude` to the table. Returns notes."""

    def texts(names: Sequence[str]) -> list[str]:
        column = header.find(names)
        return [""] * len(table) if column is None else table[column].fillna("").tolist()

    north, east = texts(headers.LATITUDE), texts(headers.LONGITUDE)
    latitude = np.array([positions.degrees(text, 90) for text in north])
    longitude = np.array([positions.degrees(text, 180) for text in east])
    x, y = (np.array(list(map(positions.decimal, texts(names)))) for names in (_EASTING, _NORTHING))
    madrid = header.find(["codcent", "coordenadaxetrs89"]) is not None
    projected = np.isnan(latitude + longitude) & ~np.isnan(x + y)
    if projected.any() and (crs or madrid):
        latitude[projected], longitude[projected] = positions.unprojected(
            x[projected], y[projected], crs or _MADRID_CRS
        )
    elif projected.all():
        raise UserError(
            f"{header.sheet.label} has positions as x and y. Name their projection with --crs, as "
            "--crs EPSG:25830, or EPSG:4326 if they are degrees."
        )
    if (column := header.find(headers.ALTITUDE)) is not None:
        feet = (
            0.3048
            if "ft" in header.names[column].lower() or "feet" in header.names[column].lower()
            else 1
        )
        metres = [
            numerals.number(
                text.removesuffix("m"),
                "." if "." in numerals.marks_of(text.removesuffix("m")) else ",",
            )
            for text in texts(headers.ALTITUDE)
        ]
        table["altitude"] = pd.Series(metres, dtype=float) * feet
    written = [bool(a or b or c) for a, b, c in zip(north, east, texts(_EASTING), strict=True)]
    return _place(table, latitude, longitude, np.array(written))


def _place(
    table: pd.DataFrame, latitude: np.ndarray, longitude: np.ndarray, written: np.ndarray
) -> list[str]:
    ruined = written & (np.isnan(latitude + longitude) | positions.astray(latitude, longitude))
    table["latitude"] = np.where(ruined, np.nan, latitude)
    table["longitude"] = np.where(ruined, np.nan, longitude)
    notes = []
    if ruined.any():
        notes.append(
            f"{ruined.sum():,} stations have coordinates that are ruined or far from all the others, "
            f"and get no position from it: {listing(table['station'][ruined])}."
        )
    spots = table.dropna(subset="latitude").groupby("station")[["latitude", "longitude"]].nunique()
    if (twice := spots.index[spots.max(axis=1) > 1]).size:
        notes.append(f"Listed at several positions, of which the last is used: {listing(twice)}.")
    return notes
