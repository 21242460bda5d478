"""The account of an ingest: what became of every reading, and what the user should know."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa

from vsray.commands.ingest import repeats, workers
from vsray.commands.ingest.corrections import Correction, zone_after
from vsray.commands.ingest.plan import Plan
from vsray.errors import Caution, UserError, listing
from vsray.locations import Location
from vsray.network import clock
from vsray.network.cadence import common_step
from vsray.network.clock import DAY, MOST_STEPS, Period, format_duration
from vsray.network.readings import Reason
from vsray.results.outcome import Outcome
from vsray.sources import limits
from vsray.sources.account import Account
from vsray.specs import Ingest
from vsray.store.contents import Extent, Source
from vsray.store.datasets import Dataset
from vsray.store.shards import ShardFile
from vsray.store.writing import Written

_REMEDIES = {
    Reason.NO_TIME.label: "Fill in the time on every row, or name its columns with --time-column.",
    Reason.NO_STATION.label: "Fill in the station on every row, or name its column with "
    "--station-column.",
    Reason.SKIPPED_HOUR.label: "The clocks skipped those times. Is --timezone right?",
}


@dataclass(frozen=True)
class IngestSummary:
    account: Account
    sources: list[Source]
    files: list[ShardFile]
    extents: dict[str, Extent]
    fates: Counter[str]
    """How many readings were `stored` as new, were a `duplicate`, or `replaced` another."""
    reasons: Counter[str]

    @classmethod
    def of(cls, spec: Ingest, plan: Plan, scratch: Location, folder: Location) -> Self:
        """Write the plan's tables into `folder`. This raises if they should not be committed."""
        period = Period.parse(spec.start, spec.end, zone_after(plan))
        written, accounts = workers.store_tables(plan, period, scratch, folder)
        account = Account()
        for each in accounts:
            account.add(each)
        if plan.to_read:
            account.names |= plan.list_headings
            account.check_options(spec)
            for table, its_account in zip(plan.to_read, accounts, strict=True):
                _refuse_mostly_set_aside(table.source.label, its_account)
            _refuse_nothing(plan, written, account)
        by_variable = defaultdict(list)
        for block in written:
            by_variable[block.variable].append(block)
        extents = {name: _extent(name, blocks, plan) for name, blocks in by_variable.items()}
        sources = []
        for table, its_account in zip(plan.to_read, accounts, strict=True):
            units = {
                name: sorted(its_account.units[name])
                for name in its_account.units
                if name in extents
            }
            sources.append(table.source.model_copy(update={"units": units}))
        files = [file for block in written for file in block.files]
        overlaps = [
            overlap
            for blocks in by_variable.values()
            for overlap in repeats.overlaps_of(blocks, plan)
        ]
        fates = repeats.fates_of(overlaps, plan)
        fates["stored"] = sum(file.rows for file in files) - fates.total()
        reasons = sum((block.reasons for block in written), Counter[str]())
        return cls(account, sources, files, extents, fates, reasons)

    def outcome(
        self, dataset: Dataset, plan: Plan, correction: Correction | None, notes: list[str]
    ) -> Outcome:
        account = self.account
        stations = dataset.stations()
        listed = set(dataset.listed["station"])
        unlisted = sorted(set(stations.index) - listed) if listed else []
        is_placed = stations["latitude"].notna()
        unplaced = stations.index[~is_placed].difference(unlisted) if is_placed.any() else []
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
            "flagged": {why: count for why, count in self.reasons.items() if why},
            "variables": {name: self._about(name, dataset) for name in sorted(self.extents)},
            "skipped": plan.skipped,
            "corrected": [],
            "repaired": [table.source.label for table in plan.repairs],
            "on_former_clock": [],
            "unlisted_stations": unlisted,
        }
        if correction:
            replaced = dict.fromkeys(source.label for source in correction.replaced)
            data["corrected"] = [label for label in replaced if label not in data["repaired"]]
            data["on_former_clock"] = correction.on_former_clock()
        lines = [
            f"{dataset.name} is at version {dataset.version}, with {len(stations):,} stations, on "
            f"the clock of {dataset.zone}."
        ]
        if self.extents:
            kind = Caution if account.set_aside.total() else str
            counts = (
                f"{account.rows:,} rows held {data['readings']:,} readings: {data['stored']:,} "
                f"stored, {data['duplicate']:,} duplicate, {data['replaced']:,} replaced earlier "
                f"ones, {account.set_aside.total():,} set "
                f"aside{itemised(account.set_aside, ' ({})')}."
            )
            lines.append(kind(counts))
        row = "  {name}: {stations:,} stations, every {step}, {first} to {last}"
        lines += [row.format(name=name, **about) for name, about in data["variables"].items()]
        remarks = {
            "This takes the place of all that was stored before from {}.": listing(
                data["corrected"]
            ),
            "Mended the damaged readings of {}.": listing(data["repaired"]),
            Caution("These were read on the former clock, so ingest them again: {}."): listing(
                data["on_former_clock"]
            ),
            Caution("Flagged: {}."): itemised(data["flagged"]),
            "Lines without readings: {}.": itemised(account.other_lines),
            "Skipped, being in the dataset already: {}.": listing(plan.skipped),
            Caution("With readings but in no station list: {}."): listing(unlisted),
            Caution("Listed without a position: {}."): listing(unplaced),
        }
        said = [text.format(items) for text, items in remarks.items() if items]
        said += account.unit_notes() + notes
        if dataset.version and (self.fates["replaced"] or data["corrected"]):
            earlier = dataset.version - 1
            said.append(
                f"What was replaced stays readable with --dataset-version {earlier}, and `vsray "
                f"restore {dataset.name} --version {earlier}` brings it back."
            )
        return Outcome(lines + said, data | {"notes": said})

    def _about(self, name: str, dataset: Dataset) -> dict[str, Any]:
        extent = self.extents[name]
        first, last = clock.iso([extent.first, extent.last], dataset.zone)
        return {
            "unit": self.account.unit(name),
            "stations": len(extent.stations),
            "step": format_duration(dataset.step(name)),
            "first": first,
            "last": last,
        }


def itemised(counts: dict[str, int], frame: str = "{}") -> str:
    items = ", ".join(f"{count:,} {why.replace('_', ' ')}" for why, count in sorted(counts.items()))
    return items and frame.format(items)


def _refuse_mostly_set_aside(label: str, account: Account) -> None:
    """Readings outside --start and --end are not wanted, but these were lost by a wrong reading."""
    lost = {why: count for why, count in account.set_aside.items() if why in _REMEDIES}
    if sum(lost.values()) > account.readings / 2:
        raise UserError(
            f"{label} has {account.readings:,} readings, and most cannot be stored: "
            f"{itemised(lost)}. {_REMEDIES[max(lost, key=lost.__getitem__)]}"
        )


def _refuse_nothing(plan: Plan, written: list[Written], account: Account) -> None:
    if written:
        return
    labels = listing(table.source.label for table in plan.to_read)
    aside = "".join(f", {count:,} set aside as {why}" for why, count in account.set_aside.items())
    raise UserError(
        f"There is no reading to store in {labels}: {account.rows:,} rows, {account.blank:,} blank "
        f"cells{aside}. --dry-run shows how it is read."
    )


def _extent(name: str, blocks: list[Written], plan: Plan) -> Extent:
    """Return the extent of a variable's new blocks, unless it would make the record too long."""
    files = [file for block in blocks for file in block.files]
    first = min(file.first for file in files)
    last = max(file.last for file in files)
    spans = pa.concat_tables(block.spans for block in blocks)
    extent = Extent(
        stations=sorted(spans["station"].unique().to_pylist()),
        first=first,
        last=last,
        cadences=sum((block.cadences for block in blocks), Counter[int]()),
        ends=[first, last],
    )
    stored = _staying_span(name, plan)
    days = set().union(*(block.days for block in blocks))
    _refuse_strays(name, sorted(days), [instant // DAY for instant in stored])
    span = max([last, *stored]) - min([first, *stored])
    if (step := common_step(extent.cadences)) and span // step > 20 * MOST_STEPS:
        raise UserError(
            f"{name} would span over {20 * MOST_STEPS:,} steps of {format_duration(step)}. Split "
            "it into several datasets."
        )
    return extent


def _staying_span(name: str, plan: Plan) -> list[int]:
    """Return the variable's first and last instant so far, unless this ingest corrects it."""
    if plan.before is None or name not in plan.before.variables:
        return []
    if any(name in variables for variables in Correction.of(plan, plan.before).withdrawn.values()):
        return []
    extent = plan.before.contents.extents[name]
    return [extent.first, extent.last]


def _refuse_strays(name: str, days: list[int], earlier: list[int]) -> None:
    """One mistyped year would stretch every study's grid over decades."""
    inside = list(range(earlier[0], earlier[1] + 1)) if earlier else []
    everything = np.union1d(days, inside)
    eras = np.split(everything, np.flatnonzero(np.diff(everything) > limits.STRAY_YEARS * 366) + 1)
    longest = max(eras, key=len)
    for era in eras:
        if era is not longest and len(era) <= 2 and len(eras) < 6 and era[0] in days:
            stray = np.datetime64(int(era[0]), "D")
            first = np.datetime64(int(longest[0]), "D")
            last = np.datetime64(int(longest[-1]), "D")
            raise UserError(
                f"{name} has readings on {stray}, over {limits.STRAY_YEARS} years from the others, "
                f"which run from {first} to {last}. Correct that time, or set it aside with "
                "--start and --end."
            )
