"""The account of an ingest: what became of every reading, and what the user should know."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from vsray.errors import UserError, listing
from vsray.network import clock, units
from vsray.network.cadence import common_step
from vsray.network.clock import DAY, MOST_STEPS, format_duration
from vsray.sources import limits
from vsray.sources.account import Account
from vsray.sources.layout import Layout
from vsray.store.datasets import Dataset, Extent
from vsray.store.shards import Written
from vsray.studies.ingest import repeats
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
        cls, written: list[Written], account: Account, before: Dataset | None, layouts: list[Layout]
    ) -> Self:
        """Raises if what was read should not be committed."""
        labels = [layout.sheet.label for layout in layouts]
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
        overlaps = [
            files
            for blocks in by_variable.values()
            for files in repeats.overlaps_of(blocks, before)
        ]
        fates = repeats.fates_of(overlaps, layouts) if overlaps else Counter[str]()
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
            *account.unit_notes(),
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


def _extent(name: str, blocks: list[Written], account: Account, before: Dataset | None) -> Extent:
    files = [file for block in blocks for file in block.files]
    extent = Extent(
        unit=account.unit(name),
        came_in=sorted(account.units[name]),
        first=min(file.first for file in files),
        last=max(file.last for file in files),
        cadences=sum((block.cadences for block in blocks), Counter[int]()),
    )
    stored = before if before and name in before.variables else None
    if stored and units.differ(stored.unit(name), extent.unit):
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
