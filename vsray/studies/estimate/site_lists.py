"""A user's list of sites."""

import pandas as pd

from vsray.data.context import Context
from vsray.network.stations import typed
from vsray.sources import files
from vsray.sources.options import ReadOptions
from vsray.sources.stations import read_stations


def read(path: str, crs: str | None, context: Context) -> pd.DataFrame:
    """Return the sites by id, with their positions and any other columns."""
    paths = files.expand([path], context.work.scratch)
    rows, _ = read_stations(paths, ReadOptions(), crs, as_sites=True)
    return typed(rows.set_index("station"))
