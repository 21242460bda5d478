"""The Delta Lake log. Workers write the files; this module alone commits and lists them."""

import json
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from deltalake import CommitProperties, DeltaTable, PostCommitHookProperties, Schema
from deltalake.exceptions import DeltaError, TableNotFoundError
from deltalake.transaction import AddAction, create_table_with_add_actions

from vsray.locations import Location, s3_endpoint
from vsray.store.shards import PARTITIONS, SCHEMA, ShardFile

# Runs cite versions, so the log never expires.
_KEEP_LOG = {"delta.enableExpiredLogCleanup": "false"}
_NOTE, _VERSION = "vsray", "vsrayVersion"


@dataclass(frozen=True)
class Snapshot:
    version: int
    files: list[ShardFile]
    notes: list[dict[str, Any]]
    """The note of each commit up to this version, the oldest first."""


def _storage(table: Location) -> dict[str, str]:
    if table.is_local or not (endpoint := s3_endpoint()):
        return {}
    return {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ALLOW_HTTP": str(endpoint.startswith("http:")).lower(),
    }


def latest_version(table: Location) -> int | None:
    names = (file.name for file in (table / "_delta_log").children())
    versions = [int(name[:-5]) for name in names if name.endswith(".json") and name[:-5].isdigit()]
    return max(versions, default=None)


def snapshot(table: Location, version: int) -> Snapshot:
    log = DeltaTable(table.uri, version, _storage(table))
    # The history runs to the latest commit whichever version is open, so each note has its own.
    notes = {each[_VERSION]: json.loads(each[_NOTE]) for each in log.history() if _NOTE in each}
    added = pa.table(log.get_add_actions(flatten=True))
    columns = ["min.ingest", "min.position", "partition.variable", "partition.shard", "path"]
    columns += ["min.time", "max.time", "num_records", "size_bytes"]
    values = (
        added[name].cast(pa.int64()) if name.endswith(".time") else added[name] for name in columns
    )
    files = [
        ShardFile(ingest, position, variable, int(shard), table / path, *rest)
        for ingest, position, variable, shard, path, *rest in zip(
            *(v.to_pylist() for v in values), strict=True
        )
    ]
    return Snapshot(version, files, [notes[each] for each in sorted(notes) if each <= version])


def commit(
    table: Location, after: int | None, files: Sequence[ShardFile], note: dict[str, Any]
) -> bool:
    """Add the files as the version that follows `after`. False if another writer took it first."""
    actions = [_action(table, file) for file in files]
    schema = Schema.from_arrow(SCHEMA)
    settings: dict[str, Any] = {
        "partition_by": PARTITIONS,
        "commit_properties": CommitProperties(
            {_NOTE: json.dumps(note), _VERSION: 0 if after is None else after + 1},
            max_commit_retries=0,
        ),
        "post_commithook_properties": PostCommitHookProperties(cleanup_expired_logs=False),
    }
    try:
        if after is None:
            create_table_with_add_actions(
                table.uri, schema, actions, configuration=_KEEP_LOG,
                storage_options=_storage(table), **settings,
            )  # fmt: skip
        else:
            log = DeltaTable(table.uri, after, _storage(table))
            log.create_write_transaction([*actions], "append", schema, **settings)
    except (DeltaError, TableNotFoundError, FileExistsError) as error:
        if latest_version(table) == after:
            raise OSError(f"Cannot commit to {table}: {error}") from error
        return False
    return True


def _action(table: Location, file: ShardFile) -> AddAction:
    # Delta's statistics stop at milliseconds, so the range is rounded outwards.
    first, last = (
        f"{np.datetime64(ms, 'ms')}Z" for ms in (file.first // 1000, -(-file.last // 1000))
    )
    statistics = {
        "numRecords": file.rows,
        "minValues": {"time": first, "ingest": file.ingest, "position": file.position},
        "maxValues": {"time": last, "ingest": file.ingest},
        "nullCount": {"time": 0},
    }
    path = file.location.uri.removeprefix(f"{table.uri}/")
    partition = {"variable": file.variable, "shard": str(file.shard)}
    return AddAction(
        path, file.size, partition, int(time.time() * 1000), True, json.dumps(statistics)
    )
