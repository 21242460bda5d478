"""Readings that repeat or correct others."""

from collections import Counter, defaultdict
from itertools import pairwise

import numpy as np

from vsray.engine import tasks
from vsray.errors import UserError
from vsray.network import Array
from vsray.network.clock import Period
from vsray.sources.layout import Layout
from vsray.store import shards
from vsray.store.datasets import Dataset
from vsray.store.shards import ShardFile, Written
from vsray.studies.ingest.workers import FILE_BITS

_SELF_OVERWRITTEN = 0.25


def overlaps_of(blocks: list[Written], before: Dataset | None) -> list[list[ShardFile]]:
    """For each shard in which a reading may repeat another, the files that tell."""
    spans = defaultdict(list)
    for block in blocks:
        for station, span in block.spans.items():
            spans[station].append(span)
    doubtful = {file.shard for block in blocks if block.repeats for file in block.files}
    for station, own in spans.items():
        if any(early[1] >= late[0] for early, late in pairwise(sorted(own))):
            doubtful.add(shards.shard_of(station))
    new = defaultdict(list)
    for file in (file for block in blocks for file in block.files):
        new[file.shard].append(file)
    stored = before.shard_files(blocks[0].variable, Period()) if before else {}
    found = []
    for shard, files in new.items():
        old = [
            f
            for f in stored.get(shard, [])
            if any(f.last >= n.first and f.first <= n.last for n in files)
        ]
        found += [old + files] if old or shard in doubtful else []
    return found


def fates_of(overlaps: list[list[ShardFile]], layouts: list[Layout]) -> Counter[str]:
    """Raises if much of a file overwrites itself, which is no correction but a column that was
    missed."""
    # Files of one name that name no station have become one station, and count as one file.
    first_named: dict[str, int] = {}
    origin = np.arange(len(layouts))
    for number, layout in enumerate(layouts):
        if layout.measures[0].station == layout.sheet.name:
            origin[number] = first_named.setdefault(layout.sheet.name, number)
    refs = [
        tasks.submit(count_repeats, overlaps[start::16], origin)
        for start in range(min(len(overlaps), 16))
    ]
    fates, counts = zip(*tasks.gather(refs, "Comparing with earlier readings"), strict=True)
    readings, overwritten = np.sum(counts, axis=0)
    if (suspects := np.flatnonzero(overwritten > np.maximum(_SELF_OVERWRITTEN * readings, 4))).size:
        raise UserError(
            f"{layouts[suspects[0]].sheet.label} has {overwritten[suspects[0]]:,} readings with "
            "the time, station and variable of another, but a different value. Name the column "
            "that tells them apart with --station-column or --variable-column. Files of one name "
            "need a --station each."
        )
    return sum(fates, Counter[str]())


def count_repeats(overlaps: list[list[ShardFile]], origin: Array) -> tuple[Counter[str], Array]:
    """How many of the latest ingest's readings equal the one that held before, and how many differ.
    And by `origin`, its readings and those that differ from one of its own."""
    fates, counts = Counter[str](), np.zeros((2, len(origin)), int)
    for files in overlaps:
        readings, latest = shards.read_all(files, files[0].variable, Period()), max(files).ingest
        own = origin[
            shards.positions([file for file in files if file.ingest == latest]) >> FILE_BITS
        ]
        order = np.lexsort((readings.time, readings.station))
        ordered, source = readings[order], np.append(np.full(len(order) - len(own), -1), own)[order]
        repeats = (source[1:] >= 0) & (np.diff(ordered.station) == 0) & (np.diff(ordered.time) == 0)
        same = (ordered.value[1:] == ordered.value[:-1]) & (np.diff(ordered.reason) == 0)
        fates.update(duplicate=int((repeats & same).sum()), replaced=int((repeats & ~same).sum()))
        overwriting = source[1:][repeats & ~same & (np.diff(source) == 0)]
        counts += [np.bincount(each, minlength=len(origin)) for each in (own, overwriting)]
    return fates, counts
