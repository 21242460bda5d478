"""DataFrames as files, so that they are read as any other table is."""

import os
from collections.abc import Iterable

import pandas as pd

from vsray.api.types import FilePath, Table
from vsray.errors import UserError
from vsray.locations import Location
from vsray.network.variables import folded
from vsray.sources.stations import CODES
from vsray.store.root import checked_name


def saved(
    tables: Table | Iterable[Table], folder: Location, name: str
) -> FilePath | list[FilePath]:
    """Return one table or several, with the path of a file in place of each DataFrame."""
    if isinstance(tables, str | os.PathLike | pd.DataFrame) or not isinstance(tables, Iterable):
        return _path_of(tables, folder / "0", name)
    return [_path_of(table, folder / str(number), name) for number, table in enumerate(tables)]


def _path_of(table: Table, folder: Location, name: str) -> FilePath:
    if not isinstance(table, pd.DataFrame):
        return table
    frame: pd.DataFrame = table
    if name == "stations" and _indexed_by_id(frame):
        frame = frame.rename_axis("station")
    file = folder / f"{checked_name(name)}.parquet"
    file.write(as_parquet(frame))
    return file.uri


def _indexed_by_id(stations: pd.DataFrame) -> bool:
    """Tell whether the index holds stations' ids. The row numbers that filtering leaves do not."""
    return (
        set(CODES).isdisjoint(folded(str(name)) for name in stations.columns)
        and stations.index.name is None
        and not isinstance(stations.index, pd.RangeIndex)
    )


def as_parquet(frame: pd.DataFrame) -> bytes:
    """Return a DataFrame as a Parquet file, in which its index counts as a column."""
    numbered = frame.index.names == [None] and pd.api.types.is_integer_dtype(frame.index)
    frame = frame.rename(columns=str).reset_index(drop=numbered)
    if frame.columns.has_duplicates:
        raise UserError(
            f"The DataFrame has the column {frame.columns[frame.columns.duplicated()][0]!r} twice."
        )
    # Arrow refuses a column that mixes numbers and text; as text, the readers sort it out.
    mixed = frame.columns[frame.dtypes == "object"]
    return bytes(frame.astype(dict.fromkeys(mixed, "str")).to_parquet(index=False))
