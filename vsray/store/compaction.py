"""Merging small files, so that a dataset fed every day reads as fast as one ingested at once.

Merged files keep every row, and the files that they replace stay for the earlier versions.
"""

from collections import defaultdict
from collections.abc import Sequence

from vsray.locations import Location
from vsray.store import shards
from vsray.store.shards import DamagedShard, ShardFile

SMALL_ROWS = 32_768
"""Above this size, opening a file costs little beside decoding it."""
TURNS = 4
"""Shards take turns, so that each commit does an even share of the work."""
_FEWEST_FILES = 3
_GROWTH = 4
"""A file is merged again only with a quarter as many new rows, so rows are seldom rewritten."""


def compacted(files: Sequence[ShardFile], version: int, folder: Location) -> list[ShardFile]:
    """Return files with the same rows, after merging those of the shards whose turn it is."""
    small = defaultdict(list)
    for file in files:
        if file.rows < SMALL_ROWS and (file.shard + version) % TURNS == 0:
            small[file.variable, file.shard].append(file)
    result = set(files)
    for group in map(_worth_merging, small.values()):
        if len(group) < _FEWEST_FILES:
            continue
        try:
            result.add(shards.merge(group, folder))
        except DamagedShard:
            continue  # Whoever needs those readings is told. It must not keep new ones out.
        result.difference_update(group)
    return sorted(result)


def _worth_merging(files: list[ShardFile]) -> list[ShardFile]:
    """Return the latest files, as far back as none of them dwarfs those after it."""
    newest, *older = sorted(files, key=lambda file: file.last_ingest, reverse=True)
    group = [newest]
    rows = newest.rows
    for file in older:
        if len(group) >= _FEWEST_FILES and (file.rows > _GROWTH * rows or rows > 8 * SMALL_ROWS):
            break
        group.append(file)
        rows += file.rows
    return group
