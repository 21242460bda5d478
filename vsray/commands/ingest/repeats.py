"""Readings that repeat or correct others."""

from collections import Counter, defaultdict

import numpy as np
import pyarrow as pa

from vsray.commands.ingest.plan import Plan
from vsray.engine import tasks
from vsray.errors import UserError
from vsray.network import Array
from vsray.network.clock import Period
from vsray.network.variables import folded
from vsray.sources import headers
from vsray.store import shards
from vsray.store.shards import SOURCE_BITS, ShardFile
from vsray.store.writing import Written

_SELF_OVERWRITTEN = 0.05  # a day of quarter hours without its zone has 0.04 in autumn
_MOST_TASKS = 16
Overlap = tuple[list[ShardFile], list[ShardFile]]
"""A shard's earlier files and its new ones, among which a reading may repeat another."""


def overlaps_of(blocks: list[Written], plan: Plan) -> list[Overlap]:
    """Return the overlaps among one variable's new blocks, and between them and the dataset."""
    doubtful = {shard for block in blocks for shard in block.repeats}
    doubtful |= set(map(shards.shard_of, _overlapping_stations(blocks)))
    new = defaultdict(list)
    for file in (file for block in blocks for file in block.files):
        new[file.shard].append(file)
    stored = plan.before.shard_files(blocks[0].variable, Period()) if plan.before else {}
    overlaps = []
    for shard, files in new.items():
        earlier = [
            old
            for old in stored.get(shard, [])
            if any(old.last >= file.first and old.first <= file.last for file in files)
            and old not in plan.damaged
        ]
        if earlier or shard in doubtful:
            overlaps.append((earlier, files))
    return overlaps


def _overlapping_stations(blocks: list[Written]) -> list[str]:
    """Return the stations that have readings of one period in several blocks."""
    spans = pa.concat_tables(block.spans for block in blocks).combine_chunks()
    names = spans["station"].chunk(0).dictionary_encode()
    order = np.lexsort((spans["first"].to_numpy(), names.indices.to_numpy()))
    station = names.indices.to_numpy()[order]
    first = spans["first"].to_numpy()[order]
    last = spans["last"].to_numpy()[order]
    overlaps = (station[1:] == station[:-1]) & (first[1:] <= last[:-1])
    return names.dictionary.take(np.unique(station[1:][overlaps])).to_pylist()


def fates_of(overlaps: list[Overlap], plan: Plan) -> Counter[str]:
    """Count the new readings that are a `duplicate` of the one that held, and that `replaced` it.

    A file that overwrites much of itself is refused. That is no correction, but a missed column.
    """
    if not (overlaps and plan.new):
        return Counter()
    # Files that name no station have become one station if they have one name, or one column
    # called `value`. They count as one file.
    first_named: dict[str, int] = {}
    group = np.arange(len(plan.new))
    for number, table in enumerate(plan.new):
        station = table.layout.measures[0].station
        if name := table.source.named_after or (folded(station) in headers.VALUE and station):
            group[number] = first_named.setdefault(name, number)
    ingest = plan.new[0].source.origin.ingest
    refs = [
        tasks.submit(count_repeats, overlaps[start::_MOST_TASKS], ingest, group)
        for start in range(min(len(overlaps), _MOST_TASKS))
    ]
    fates, counts = zip(*tasks.gather(refs, "Comparing with earlier readings"), strict=True)
    readings, overwritten = np.sum(counts, axis=0)
    suspects = np.flatnonzero(overwritten > np.maximum(_SELF_OVERWRITTEN * readings, 1))
    if suspects.size and not plan.new[suspects[0]].layout.options.keep_last:
        raise UserError(
            f"{plan.new[suspects[0]].source.label} has {overwritten[suspects[0]]:,} readings with "
            "the time, station and variable of another, but a different value. Name the column "
            "that tells them apart with --station-column or --variable-column, or choose rows with "
            "--rows. Files of one name need a --station each. If they are corrections, add "
            "--keep-last."
        )
    return sum(fates, Counter[str]())


def count_repeats(
    overlaps: list[Overlap], this_ingest: int, group: Array
) -> tuple[Counter[str], Array]:
    """Return the fates of an ingest's readings, and two counts for each `group` of its tables.

    Those are the group's readings, and how many of them differ from an earlier one of its own.
    """
    fates = Counter[str]()
    counts = np.zeros((2, len(group)), int)
    for earlier, new in overlaps:
        rows = shards.read_rows(earlier + new, new[0].variable)
        ingest, position = shards.precedence(earlier + new)
        is_new = ingest == this_ingest
        source = np.full(len(rows), -1)
        source[is_new] = group[position[is_new] >> SOURCE_BITS]
        order = np.lexsort((position, ingest, rows.time, rows.station))
        rows = rows[order]
        source = source[order]

        repeats = rows.superseded()[:-1] & (source[1:] >= 0)
        same = (rows.value[1:] == rows.value[:-1]) & (rows.reason[1:] == rows.reason[:-1])
        fates.update(duplicate=int((repeats & same).sum()), replaced=int((repeats & ~same).sum()))
        overwrites_itself = repeats & ~same & (source[1:] == source[:-1])
        counts[0] += np.bincount(source[source >= 0], minlength=len(group))
        counts[1] += np.bincount(source[1:][overwrites_itself], minlength=len(group))
    return fates, counts
