"""Distances between positions."""

import numpy as np
import pandas as pd

from vsray.network import Array

EARTH_KM = 6371.0
KM_PER_DEGREE = EARTH_KM * np.pi / 180


def points(places: pd.DataFrame) -> Array:
    """Return each `latitude` and `longitude` as a point in space, in km, shape (places, 3).

    The straight line between two is their distance to within 0.1% up to 1,000 km, anywhere on
    Earth.
    """
    north, east = (np.radians(places[name].to_numpy(float)) for name in ("latitude", "longitude"))
    return EARTH_KM * np.column_stack(
        [np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)]
    )
