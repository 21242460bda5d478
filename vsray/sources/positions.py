"""Coordinates as people write them: degrees, degrees and minutes, or metres in a projection."""

import re

import numpy as np

from vsray.errors import UserError
from vsray.network import Array
from vsray.sources import numerals

_NUMBER = r"\d+(?:[.,]\d+)?"
_ANGLE = re.compile(
    rf"(?P<before>[NSEWO])? ?(?P<minus>-)?(?P<degrees>{_NUMBER}) ?(?:[°ºd: ] ?"
    rf"(?:(?P<minutes>{_NUMBER}) ?(?:['\u2032\u2019\u00b4m: ] ?"
    rf"(?:(?P<seconds>{_NUMBER}) ?(?:\"|\u2033|\u201d|''|\u2019\u2019)?)?)?)?)?"
    r" ?(?P<after>[NSEWO])?[°º]?"
)
_FAR_KM = 300
_FAR_TIMES = 20


def decimal(text: str) -> float:
    """A number with either decimal mark and no grouping, which no coordinate has. Else NaN."""
    value = numerals.number(text.replace(",", "."), ".") if " " not in text.strip() else None
    return np.nan if value is None else value


def metres(text: str) -> float:
    """Return a projected coordinate, whose thousands may be grouped. It is NaN if it is none."""
    marks = numerals.marks_of(text)
    value = numerals.number(text, marks[0]) if len(marks) == 1 else decimal(text)
    return np.nan if value is None else value


def degrees(text: str, most: float) -> float:
    """`40.42`, `40,42`, `48°51'18N` or `3º41'27'' O` (oeste: west). NaN if it is no such angle."""
    value = decimal(text)
    if np.isnan(value) and (
        match := _ANGLE.fullmatch(" ".join(text.replace("\u2212", "-").split()))
    ):
        whole, minutes, seconds = (
            decimal(match[part] or "0") for part in ("degrees", "minutes", "seconds")
        )
        side = match["before"] or match["after"] or ""
        if minutes < 60 and seconds <= 60 and side in ("NS" if most == 90 else "EWO"):
            sign = -1 if match["minus"] or side in ("S", "W", "O") else 1
            value = sign * (whole + minutes / 60 + seconds / 3600)
    return value if abs(value) <= most else np.nan


def unprojected(x: Array, y: Array, crs: str) -> tuple[Array, Array]:
    """Latitudes and longitudes, NaN for points well outside the area that the projection is for."""
    from pyproj import CRS, Transformer
    from pyproj.exceptions import ProjError

    try:
        system = CRS.from_user_input(crs)
        longitude, latitude = Transformer.from_crs(system, 4326, always_xy=True).transform(x, y)
    except ProjError as error:
        raise UserError(
            f"Unknown projection {crs!r}. Write it as EPSG:25830, for example."
        ) from error
    west, south, east, north = (
        system.area_of_use.bounds if system.area_of_use else (-180, -90, 180, 90)
    )
    inside = (latitude > south - 5) & (latitude < north + 5)
    inside &= (west > east) | ((longitude > west - 10) & (longitude < east + 10))
    return np.where(inside, latitude, np.nan), np.where(inside, longitude, np.nan)


def astray(latitude: Array, longitude: Array) -> Array:
    """Lone positions far outside the network that all the others form."""
    placed = ~np.isnan(latitude + longitude)
    if placed.sum() < 4:
        return np.zeros(len(placed), bool)
    centre = np.median(latitude[placed]), np.median(longitude[placed])
    east = ((longitude - centre[1] + 180) % 360 - 180) * np.cos(np.radians(centre[0]))
    distance_km = 111.2 * np.hypot(latitude - centre[0], east)
    usual = np.quantile(distance_km[placed], 0.7, method="lower")
    far = distance_km > max(_FAR_KM, _FAR_TIMES * usual)
    # Several far stations close to each other are a second city, not a slip of the hand.
    for station in np.flatnonzero(far):
        near = np.hypot(latitude - latitude[station], longitude - longitude[station]) < 1
        far[station] = near.sum() < 3
    return far
