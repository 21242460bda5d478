"""Tables of stations: an id, a position if there is one, and any other columns."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray

from vsray.network import Array

POSITION = ["latitude", "longitude"]
_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d+)?(e-?\d+)?", re.ASCII)


def merged(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Merge lists into a row per station, as text. A later list wins where it has a value."""
    rows = pd.concat([pd.DataFrame({"station": pd.Series(dtype="str")}), *tables]).astype("str")
    return rows.groupby("station", sort=True).last().reset_index()


def typed(stations: pd.DataFrame) -> pd.DataFrame:
    """Add any missing position columns, and convert the columns that hold only numbers.

    A column with leading zeros is a code, and stays text.
    """
    table = stations.reindex(columns=list(dict.fromkeys([*stations, *POSITION]))).astype("str")
    columns = {name: _typed(column) for name, column in table.items()}
    return pd.DataFrame(columns, table.index)


def _typed(column: pd.Series) -> ExtensionArray | Array:
    texts = column.to_numpy(object, na_value=np.nan)
    if not all(_NUMBER.fullmatch(text) for text in texts if isinstance(text, str)):
        return column.array
    numbers = pd.to_numeric(texts).astype(float)
    is_whole = column.name not in POSITION and (numbers[~np.isnan(numbers)] % 1 == 0).all()
    return pd.array(numbers, "Int64") if is_whole else numbers
