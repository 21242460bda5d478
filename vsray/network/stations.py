"""Tables of stations: an id, a position if there is one, and any other columns."""

from collections.abc import Sequence

import pandas as pd

POSITION = ["latitude", "longitude"]


def merged(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Merge lists into a row per station, as text. A later list wins where it has a value."""
    rows = pd.concat([pd.DataFrame({"station": pd.Series(dtype="str")}), *tables]).astype("str")
    return rows.groupby("station", sort=True).last().reset_index()


def typed(stations: pd.DataFrame) -> pd.DataFrame:
    """Add any missing position columns, and convert the columns that hold only numbers.

    A column with leading zeros is a code, and stays text.
    """
    table = stations.reindex(columns=list(dict.fromkeys([*stations, *POSITION]))).astype("str")
    for name, column in table.items():
        if column.dropna().str.fullmatch(r"-?(0|[1-9]\d{0,14})(\.\d+)?(e-?\d+)?").all():
            numbers = pd.to_numeric(column).astype(float)
            whole = name not in POSITION and (numbers.dropna() % 1 == 0).all()
            table[name] = numbers.astype("Int64") if whole else numbers
    return table
