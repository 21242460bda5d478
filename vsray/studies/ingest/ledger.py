"""The account of an ingest: what became of every reading, and what the user should know."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np

from vsray.engine import tasks
from vsray.errors import UserError, listing
from vsray.network import clock, units
from vsray.network.cadence import common_step
from vsray.network.clock import DAY, MOST_STEPS, Period, format_duration
from vsray.network.variables import is_known, variable
from vsray.sources import limits
from vsray.sources.account import Account
from vsray.store import shards
from vsray.store.datasets import Dataset, Extent
from vsray.store.shards import ShardFile, Written
from vsray.studies.outcome import Outcome


@dataclass(frozen=True)
class Ledger:
    account: Account
    extents: dict[str, Extent]
    channels: dict[str, list[str]]
    fates: Counter[str]
    """Readings that are new (`stored`), that repeat one (`duplicate`) or correct one
    (`replaced`)."""
    reasons: Counter[str]

    @classmethod
    def of(
        cls, written: list[Written], account: Account, before: Dataset | None, labels: list[str]
    ) -> Self:
        """Raises if what was read should not be committed."""
        if labels and not written:
            aside = "".join(
                f", {count:,} set aside as {why}" for why, count in account.set_aside.items()
            )
            raise UserError(
                f"There is no reading to store in {listing(labels)}: {account.rows:,} rows, "
                f"{account.blank:,} blank cells{aside}. See how it is read with --dry-run."
            )
        by_variable = defaultdict(list)
        for block in written:
            by_variable[block.variable].append(block)
        extents = {
            name: _extent(name, blocks, account, before) for name, blocks in by_variable.items()
        }
        channels = {
            name: sorted({s for b in blocks for s in b.spans})
            for name, blocks in by_variable.items()
        }
        overlaps = [files for blocks in by_variable.values() for files in _overlaps(blocks, before)]
        refs = [
            tasks.submit(count_repeats, overlaps[start::16])
            for start in range(min(len(overlaps), 16))
        ]
        fates = sum(
            tasks.gather(refs, "Comparing with earlier readings") if refs else [], Counter[str]()
        )
        fates["stored"] = (
            sum(file.rows for block in written for file in block.files) - fates.total()
        )
        return cls(
            account, extents, channels, fates, sum((b.reasons for b in written), Counter[str]())
        )

    def outcome(self, dataset: Dataset, repeated: list[str], notes: list[str]) -> Outcome:
        account, stations = self.account, dataset.stations()
        flagged = {why: count for why, count in self.reasons.items() if why}
        unlisted = (
            sorted(set(stations.index) - set(dataset.listed["station"]))
            if len(dataset.listed)
            else []
        )
        unplaced = (
            stations.index[stations["latitude"].isna()].difference(unlisted)
            if stations["latitude"].notna().any()
            else []
        )
        data: dict[str, Any] = {
            "dataset": dataset.name,
            "version": dataset.version,
            "zone": dataset.zone,
            "rows": account.rows,
            "readings": self.fates.total() + account.set_aside.total(),
            **{fate: self.fates[fate] for fate in ("stored", "duplicate", "replaced")},
            "set_aside": dict(account.set_aside),
            "blank": account.blank,
            "other_lines": dict(account.other_lines),
            "flagged": flagged,
            "variables": {
                name: {
                    "unit": extent.unit,
                    "stations": len(self.channels[name]),
                    "step": format_duration(dataset.step(name)),
                }
                | dict(
                    zip(
                        ("first", "last"),
                        clock.iso([extent.first, extent.last], dataset.zone),
                        strict=True,
                    )
                )
                for name, extent in sorted(self.extents.items())
            },
            "skipped": repeated,
            "unlisted_stations": unlisted,
        }
        lines = [
            f"{dataset.name} is at version {dataset.version}, with {len(stations):,} stations, on "
            f"the clock of {dataset.zone}."
        ]
        if self.extents:
            lines.append(
                f"{account.rows:,} rows held {data['readings']:,} readings: {data['stored']:,} "
                f"stored, {data['duplicate']:,} duplicate, {data['replaced']:,} replaced earlier "
                f"ones, {account.set_aside.total():,} set "
                f"aside{itemised(account.set_aside, ' ({})')}."
            )
        row = "  {name}: {stations:,} stations, every {step}, {first} to {last}"
        lines += [row.format(name=name, **about) for name, about in data["variables"].items()]
        remarks = {
            "Flagged: {}.": itemised(flagged),
            "Lines without readings: {}.": itemised(account.other_lines),
            "Skipped, being in the dataset already: {}.": listing(repeated),
            "With readings but in no station list: {}.": listing(unlisted),
            "Listed without a position: {}.": listing(unplaced),
        }
        notes = [
            *(text.format(items) for text, items in remarks.items() if items),
            *unit_notes(account),
            *notes,
        ]
        if self.fates["replaced"] and dataset.version:
            notes.append(
                f"What was replaced stays readable with --dataset-version {dataset.version - 1}."
            )
        return Outcome(lines + notes, data | {"notes": notes})


def itemised(counts: dict[str, int], frame: str = "{}") -> str:
    items = ", ".join(f"{count:,} {why.replace('_', ' ')}" for why, count in sorted(counts.items()))
    return items and frame.format(items)


def unit_notes(account: Account) -> list[str]:
    known = {
        name: variable(name).unit
        for name in sorted({*account.assumed, *account.units})
        if is_known(name)
    }
    assumed = [f"{name} in {unit}" for name, unit in known.items() if name in account.assumed]
    converted = [
        f"{name} from {account.units[name]} to {unit}"
        for name, unit in known.items()
        if name in account.units and units.parse(account.units[name]) != units.parse(unit)
    ]
    unknown = sorted({*account.assumed, *account.units} - set(known))
    remarks = {
        "No unit was stated, so these are taken to be: {}.": assumed,
        "Converted: {}.": converted,
        "Not in the catalogue, so stored as they are and not range-checked: {}.": unknown,
    }
    return [text.format(listing(items, 12)) for text, items in remarks.items() if items]


def _extent(name: str, blocks: list[Written], account: Account, before: Dataset | None) -> Extent:
    files = [file for block in blocks for file in block.files]
    extent = Extent(
        unit=variable(name).unit or account.units.get(name, ""),
        first=min(file.first for file in files),
        last=max(file.last for file in files),
        cadences=sum((block.cadences for block in blocks), Counter[int]()),
    )
    stored = before if before and name in before.variables else None
    if (
        stored
        and extent.unit
        and stored.unit(name)
        and units.parse(stored.unit(name)) != units.parse(extent.unit)
    ):
        raise UserError(
            f"The dataset has {name} in {stored.unit(name)}, and these files in {extent.unit}. "
            f"Store them under another name with --columns {name}=OTHER."
        )
    days = set().union(*(block.days for block in blocks))
    earlier = (
        [stored.span(name).start // DAY, (stored.span(name).stop - 1) // DAY] if stored else []
    )
    _refuse_strays(name, sorted(days), earlier)
    span = max([extent.last, *(day * DAY for day in earlier)]) - min(
        [extent.first, *(day * DAY for day in earlier)]
    )
    if (step := common_step(extent.cadences)) and span // step > 20 * MOST_STEPS:
        raise UserError(
            f"{name} would span over {20 * MOST_STEPS:,} steps of {format_duration(step)}. Split "
            "it into several datasets."
        )
    return extent


def _refuse_strays(name: str, days: list[int], earlier: list[int]) -> None:
    """One mistyped year would stretch every study's grid over decades."""
    inside = list(range(earlier[0], earlier[1] + 1)) if earlier else []
    everything = np.union1d(days, inside)
    eras = np.split(everything, np.flatnonzero(np.diff(everything) > limits.STRAY_YEARS * 366) + 1)
    longest = max(eras, key=len)
    for era in eras:
        if era is not longest and len(era) <= 2 and len(eras) < 6 and era[0] in days:
            stray, first, last = (
                str(np.datetime64(int(day), "D")) for day in (era[0], longest[0], longest[-1])
            )
            raise UserError(
                f"{name} has readings on {stray}, over {limits.STRAY_YEARS} years from the others, "
                f"which run from {first} to {last}. Correct that time, or set it aside with "
                "--start and --end."
            )


def _overlaps(blocks: list[Written], before: Dataset | None) -> list[list[ShardFile]]:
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


def count_repeats(overlaps: list[list[ShardFile]]) -> Counter[str]:
    """How many of the latest ingest's readings equal the one that held before, and how many
    differ."""
    fates = Counter[str]()
    for files in overlaps:
        readings, latest = shards.read_all(files, files[0].variable, Period()), max(files).ingest
        order = np.lexsort((readings.time, readings.station))
        is_new = order >= sum(file.rows for file in files if file.ingest != latest)
        ordered = readings[order]
        repeats = is_new[1:] & (np.diff(ordered.station) == 0) & (np.diff(ordered.time) == 0)
        same = (ordered.value[1:] == ordered.value[:-1]) & (np.diff(ordered.reason) == 0)
        fates.update(duplicate=int((repeats & same).sum()), replaced=int((repeats & ~same).sum()))
    return fates
