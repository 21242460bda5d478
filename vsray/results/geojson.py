"""Sensors as GeoJSON (RFC 7946)."""

import json

import pandas as pd

from vsray.network.stations import POSITION


def geojson(sensors: pd.DataFrame, name: str = "sensors") -> dict[str, bytes]:
    """Return a file of that name from a table by station, or none if no station has a position."""
    placed = sensors.dropna(subset=POSITION)
    properties = json.loads(
        placed.drop(columns=POSITION).reset_index().to_json(orient="records", double_precision=6)
    )
    features = [
        {
            "type": "Feature",
            "geometry": {"type": "Point", "coordinates": [east, north]},
            "properties": row,
        }
        for (north, east), row in zip(placed[POSITION].to_numpy().tolist(), properties, strict=True)
    ]
    content = json.dumps({"type": "FeatureCollection", "features": features}, ensure_ascii=False)
    return {f"{name}.geojson": content.encode()} if features else {}
