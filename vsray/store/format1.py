"""Datasets that were written in store format 1, read as today's. Their files stay as they are.

Format 1 only ever added. Its notes describe ingests rather than sources, and the stations of an
ingest are in two files beside its readings.
"""

import io
import json
import re
from typing import Any

import pandas as pd
import pyarrow as pa

from vsray.errors import Damaged, listing
from vsray.hashes import hashed
from vsray.locations import Location
from vsray.store.contents import Contents, Extent, Source, StationList
from vsray.store.notes import Note
from vsray.store.shards import Origin

_CHANNELS = "_channels.json"
_STATIONS = "_stations.parquet"


def note(table: Location, version: int, stored: dict[str, Any]) -> Note:
    """Translate a commit's note."""
    folder = table / "data" / stored["id"]
    channels = _channels(folder)
    labels: dict[str, str] = dict(stored["sources"])
    description = listing([*labels.values(), *(flag["note"] for flag in stored["flags"])])
    lists = []
    if stored["lists_stations"]:
        stations = _stations(folder)
        # The list is among the sources, under a hash of its cells.
        label = labels.pop(hashed(stations.to_json()), "")
        lists.append(StationList.of(label, stored["id"], stations))
    contents = Contents(
        zone=stored["zone"],
        holidays=stored.get("holidays"),
        sources=[
            Source(
                label=label,
                origin=Origin(stored["sequence"], number),
                table=key,
                options=stored["options"],
                gave_zone=version == 0,
                units={name: about["came_in"] for name, about in stored["variables"].items()},
            )
            for number, (key, label) in enumerate(labels.items())
        ],
        extents={
            name: Extent(**about, stations=channels[name], ends=[about["first"], about["last"]])
            for name, about in stored["variables"].items()
        },
        station_lists=lists,
        flags=stored["flags"],
    )
    return Note(
        format=1,
        id=stored["id"],
        request=stored["request"],
        command="flag" if contents.flags else "ingest",
        description=description,
        created=stored["sequence"],
        stamp=stored["id"],
        contents=contents,
        whole=version == 0,
        actions=len(_shard_names(folder)),
    )


def is_translated(source: Source) -> bool:
    """Tell whether a source is from format 1, so that its `table` is a `source_key`."""
    return not source.format


def source_key(
    digest: str, member: str | None, tab: str, options: dict[str, Any], stations: list[str]
) -> str:
    """Return the one hash by which format 1 knew a table and how it was read."""
    return hashed(digest, member, tab, options, stations)


def was_committed(folder: Location) -> bool:
    """Tell whether a folder holds the readings of an ingest that reached its commit."""
    return (folder / _CHANNELS).exists() and bool(_shard_names(folder))


def _shard_names(folder: Location) -> list[str]:
    return [name for name in folder.names() if re.fullmatch(r"[0-9a-f]{32}\.parquet", name)]


def _channels(folder: Location) -> dict[str, list[str]]:
    try:
        channels: dict[str, list[str]] = json.loads((folder / _CHANNELS).read())
    except (FileNotFoundError, ValueError) as error:
        raise _damaged(folder / _CHANNELS) from error
    return channels


def _stations(folder: Location) -> pd.DataFrame:
    try:
        return pd.read_parquet(io.BytesIO((folder / _STATIONS).read()))
    except (FileNotFoundError, pa.ArrowException) as error:
        raise _damaged(folder / _STATIONS) from error


def _damaged(file: Location) -> Damaged:
    return Damaged(f"{file} is damaged or missing.")
