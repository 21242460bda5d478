"""The user's own streets or districts, which a report draws under its stations."""

import json
from contextlib import suppress
from typing import Any

import numpy as np
import shapely
from shapely.errors import GEOSException, ShapelyError
from shapely.geometry import shape

from vsray.errors import UserError
from vsray.network import Array
from vsray.sources import files, positions

MOST_BYTES = 300 * 2**20
_POLYGON = 2  # dimensions


def read(path: str) -> Array:
    """Return the lines of a GeoJSON file, and the outlines of its areas, as Shapely's lines.

    Their coordinates are longitudes and latitudes. Points are left out.
    """
    document = _document(path)
    try:
        parts = shapely.get_parts(shapely.get_parts(_geometries(document)))
        crs = (document.get("crs") or {}).get("properties", {}).get("name")
    except (ShapelyError, AttributeError, KeyError, TypeError, ValueError) as error:
        raise UserError(f"--basemap {path} is JSON, but not GeoJSON.") from error
    dimensions = shapely.get_dimensions(parts)
    outlines = shapely.get_rings(parts[dimensions == _POLYGON])
    lines = np.concatenate([parts[dimensions == 1], outlines])
    lines = lines[~shapely.is_empty(lines)]
    if not len(lines):
        raise UserError(f"--basemap {path} has neither lines nor areas.")
    if crs:
        lines = shapely.transform(lines, lambda points: _in_degrees(points, crs))
    if not (np.abs(shapely.get_coordinates(lines)) <= [360, 90]).all():
        raise UserError(
            f"The coordinates of --basemap {path} are not longitudes and latitudes. Save it in "
            "WGS 84 (EPSG:4326)."
        )
    return np.asarray(lines)


def _document(path: str) -> Any:
    if files.is_web(path):
        raise UserError("--basemap takes a file, not a web address. Download it first.")
    (file, _), *others = files.matches(path)
    if others:
        raise UserError(f"--basemap {path} stands for several files. Name one.")
    if file.info().size > MOST_BYTES:
        raise UserError(f"--basemap {path} has over {MOST_BYTES // 2**20} MiB. Use fewer streets.")
    try:
        return json.loads(file.read())
    except (ValueError, RecursionError) as error:
        raise UserError(f"--basemap {path} is not GeoJSON in UTF-8: {error}.") from error


def _geometries(document: dict[str, Any]) -> list[Any]:
    """Return the shapes of a collection of features, of one feature, or of a bare geometry."""
    features = document.get("features", [document])
    shapes = []
    for geometry in filter(None, (feature.get("geometry", feature) for feature in features)):
        with suppress(GEOSException, ValueError):  # a line of one point, say, shows nothing
            shapes.append(shape(geometry))
    return shapes


def _in_degrees(points: Array, crs: str) -> Array:
    latitude, longitude = positions.unprojected(points[:, 0], points[:, 1], crs)
    return np.column_stack([longitude, latitude])
