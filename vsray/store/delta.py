"""A dataset's commits, in the form of Delta Lake's transaction log, so that other tools read it.

A commit is a file of JSON actions, as in PROTOCOL.md of the Delta Lake project, at reader version 1
and writer version 2. vsray writes that file itself, like any other of its own, because the
`deltalake` library neither syncs a commit before it shows, nor opens a path that has a `%` in it.
"""

import json
import time
import uuid
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

from vsray.locations import Location
from vsray.store.shards import PARTITIONS, SCHEMA, ShardFile

LOG = "_delta_log"
_NOTE = "vsray"
_TYPES = {"timestamp[us, tz=UTC]": "timestamp", "int64": "long", "int32": "integer"}
"""Delta's names for the types that Arrow calls otherwise."""


class Commit(NamedTuple):
    note: str
    added: list[ShardFile]
    removed: list[Location]


def commit_file(table: Location, version: int, folder: str = LOG) -> Location:
    return table / folder / f"{version:020}.json"


def versions(table: Location, folder: str = LOG) -> set[int]:
    """Return the versions that have a file in the log."""
    stems = (name.removesuffix(".json") for name in (table / folder).names())
    return {int(stem) for stem in stems if stem.isdigit()}


def decode(table: Location, content: bytes) -> Commit:
    """Read a commit's file. One that is damaged raises `ValueError`, `KeyError` or `TypeError`."""
    actions = json.loads(b"[" + b",".join(content.splitlines()) + b"]")
    (note,) = (action["commitInfo"][_NOTE] for action in actions if "commitInfo" in action)
    return Commit(
        note,
        [_added_file(table, action["add"]) for action in actions if "add" in action],
        [table / action["remove"]["path"] for action in actions if "remove" in action],
    )


def encode(
    table: Location,
    version: int,
    note: str,
    added: Collection[ShardFile] = (),
    removed: Collection[ShardFile] = (),
) -> bytes:
    """Return the file of a commit that adds and removes some files of readings."""
    now = time.time_ns() // 1_000_000
    actions = [{"commitInfo": {"timestamp": now, "operation": "WRITE", _NOTE: note}}]
    if version == 0:
        actions.append({"protocol": {"minReaderVersion": 1, "minWriterVersion": 2}})
        actions.append({"metaData": _metadata(now)})
    for file in sorted(added):
        written = {"modificationTime": now, "stats": _statistics(file)}
        actions.append({"add": _described(table, file) | written})
    for file in sorted(removed):
        gone = {"deletionTimestamp": now, "extendedFileMetadata": True}
        actions.append({"remove": _described(table, file) | gone})
    return "".join(json.dumps(action, separators=(",", ":")) + "\n" for action in actions).encode()


def _metadata(now: int) -> dict[str, Any]:
    types = {field.name: _TYPES.get(str(field.type), str(field.type)) for field in SCHEMA}
    fields = [
        {"name": name, "type": kind, "nullable": True, "metadata": {}}
        for name, kind in types.items()
    ]
    return {
        "id": str(uuid.uuid4()),
        "format": {"provider": "parquet", "options": {}},
        "schemaString": json.dumps({"type": "struct", "fields": fields}),
        "partitionColumns": PARTITIONS,
        "createdTime": now,
        # Runs cite versions, so no tool should let the log expire.
        "configuration": {"delta.enableExpiredLogCleanup": "false"},
    }


def _described(table: Location, file: ShardFile) -> dict[str, Any]:
    return {
        "path": file.location.uri.removeprefix(f"{table.uri}/"),
        "partitionValues": {"variable": file.variable, "shard": str(file.shard)},
        "size": file.size,
        "dataChange": True,
    }


def _statistics(file: ShardFile) -> str:
    # Delta's statistics stop at milliseconds, so the range is rounded outwards.
    first = np.datetime64(file.first // 1000, "ms")
    last = np.datetime64(-(-file.last // 1000), "ms")
    statistics = {
        "numRecords": file.rows,
        "minValues": {"time": f"{first}Z", "ingest": file.first_ingest},
        "maxValues": {"time": f"{last}Z", "ingest": file.last_ingest},
        "nullCount": {"time": 0},
    }
    return json.dumps(statistics)


def _added_file(table: Location, action: dict[str, Any]) -> ShardFile:
    statistics = json.loads(action["stats"])
    least = statistics["minValues"]
    most = statistics["maxValues"]
    return ShardFile(
        first=_instant(least["time"]),
        last=_instant(most["time"]),
        variable=action["partitionValues"]["variable"],
        shard=int(action["partitionValues"]["shard"]),
        location=table / action["path"],
        first_ingest=least["ingest"],
        last_ingest=most["ingest"],
        rows=statistics["numRecords"],
        size=action["size"],
    )


def _instant(text: str) -> int:
    return int(np.datetime64(text.removesuffix("Z"), "us").astype(np.int64))
