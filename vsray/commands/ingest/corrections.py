"""Taking out of a dataset all that an earlier reading of the same files stored."""

from collections import defaultdict
from dataclasses import dataclass
from functools import reduce
from typing import Self

import numpy as np

from vsray.commands.ingest.plan import Plan, remaining_lists
from vsray.engine import session, tasks
from vsray.locations import Location
from vsray.network import cadence
from vsray.network.clock import Period
from vsray.store import shards
from vsray.store.contents import Contents, Extent, Source
from vsray.store.datasets import Dataset
from vsray.store.shards import SOURCE_BITS, DamagedShard, Origin, ShardFile


@dataclass(frozen=True)
class Correction:
    """What an ingest takes out of one version of a dataset."""

    plan: Plan
    dataset: Dataset
    sources: list[Source]
    """The version's own, with those of format 1 in full where the ingest's files identify them."""
    withdrawn: dict[Origin, set[str]]
    """The variables that go, of each source that is read again or superseded."""

    @classmethod
    def of(cls, plan: Plan, dataset: Dataset) -> Self:
        sources = [plan.identified.get(each.origin, each) for each in dataset.contents.sources]
        by_table = defaultdict(list)
        for table in plan.new:
            by_table[table.source.table].append(table)
        repaired = {table.source.origin for table in plan.repairs}
        withdrawn = {}
        for source in sources:
            if source.origin in repaired or source.label in plan.supersedes:
                withdrawn[source.origin] = set(source.units)
            for table in by_table[source.table]:
                if (variables := table.replaces(source)) or table.repeats(source):
                    withdrawn.setdefault(source.origin, set()).update(variables)
        return cls(plan, dataset, sources, withdrawn)

    @property
    def replaced(self) -> list[Source]:
        return [source for source in self.sources if source.origin in self.withdrawn]

    @property
    def replaces_founder(self) -> bool:
        """Whether a table is read again from whose ingest the dataset took its zone."""
        return any(source.gave_zone for source in self.replaced)

    @property
    def zone(self) -> str:
        """The dataset's zone afterwards. It is corrected along with the tables that gave it."""
        old = self.dataset.zone
        typed = next((table.source.options.get("timezone") for table in self.plan.new), None)
        staying = [source for source in self.sources if source.origin not in self.withdrawn]
        confirmed = any(source.gave_zone and source.stated_zone == old for source in staying)
        return typed if typed and self.replaces_founder and not confirmed else old

    def on_former_clock(self) -> list[str]:
        """Return the labels of the tables that stay, and were read in a zone that is corrected."""
        staying = [source for source in self.sources if source.origin not in self.withdrawn]
        return [
            source.label
            for source in staying
            if self.zone != self.dataset.zone and source.units and not source.stated_zone
        ]

    def remaining(self, folder: Location) -> tuple[Contents, list[ShardFile]] | None:
        """Return the contents and the files that stay, or None if all do.

        Files that held some of the withdrawn rows are written again without them, into `folder`.
        """
        contents = self.dataset.contents
        lists = remaining_lists(contents, self.plan.station_lists, self.plan.supersedes)
        if not self.withdrawn and len(lists) == len(contents.station_lists):
            return None
        affected = set[str]().union(*self.withdrawn.values())
        files = [file for file in self.dataset.files if file.variable not in affected]
        extents = {name: each for name, each in contents.extents.items() if name not in affected}
        session.expect(sum(file.size for file in self.dataset.files if file.variable in affected))
        present = {}
        for name in sorted(affected):
            unmended = self._damaged_elsewhere(name)
            rests = self._rests(name, unmended, folder)
            files += [file for rest in rests for file in rest.files]
            present[name] = set[Origin]().union(*(rest.origins for rest in rests))
            if unmended:  # they cannot be surveyed until their own tables are ingested again
                files += unmended
                extents[name] = contents.extents[name]
                for file in unmended:
                    present[name].update(each.origin for each in self.dataset.sources_in(file))
            elif rests:
                extents[name] = reduce(Extent.plus, (rest.extent for rest in rests))
        reporting = {station for extent in extents.values() for station in extent.stations}
        changed = {
            "zone": self.zone,
            "sources": self._sources_with(present),
            "extents": extents,
            "places": {name: place for name, place in contents.places.items() if name in reporting},
            "station_lists": lists,
            "flags": [flag.on_clock(contents.zone, self.zone) for flag in contents.flags],
        }
        return contents.model_copy(update=changed), files

    def _going(self, variable: str) -> set[Origin]:
        return {origin for origin, variables in self.withdrawn.items() if variable in variables}

    def _damaged_elsewhere(self, variable: str) -> list[ShardFile]:
        """Return the damaged files of other tables, which must not keep these from being mended."""
        if not self.plan.repairs:
            return []
        going = self._going(variable)
        files = [file for file in self.dataset.files if file.variable == variable]
        others = [file for file in files if not any(map(file.may_hold, going))]
        return [file for file in others if not shards.is_whole(file)]

    def _rests(self, variable: str, unmended: list[ShardFile], folder: Location) -> "list[Rest]":
        """Return what is left of each shard's other files, unless that is nothing."""
        going = self._going(variable)
        refs = []
        for files in self.dataset.shard_files(variable, Period()).values():
            # A file need not be read if all that it can hold goes, and so it may be damaged.
            needed = [
                file
                for file in files
                if file not in unmended
                and any(source.origin not in going for source in self.dataset.sources_in(file))
            ]
            for file in set(needed) & set(self.plan.damaged):
                raise DamagedShard(f"{file.location} is damaged or missing.", file)
            if needed:
                refs.append(tasks.submit(rest_of, needed, going, folder))
        rests = tasks.gather(refs, "Taking out the earlier reading") if refs else []
        return [rest for rest in rests if rest]

    def _sources_with(self, present: dict[str, set[Origin]]) -> list[Source]:
        """Return the sources that stay, given those that still have rows of some variables."""
        sources = []
        for source in self.sources:
            units = {
                name: came_in
                for name, came_in in source.units.items()
                if name not in present or source.origin in present[name]
            }
            if units or source.origin not in self.withdrawn:
                sources.append(source.model_copy(update={"units": units}))
        return sources


def zone_after(plan: Plan) -> str:
    """Return the zone in which `--start` and `--end` are meant: the one that the ingest leaves."""
    return Correction.of(plan, plan.before).zone if plan.before else plan.zone or "UTC"


@dataclass(frozen=True)
class Rest:
    """What is left of one variable in one shard."""

    files: list[ShardFile]
    extent: Extent
    origins: set[Origin]


def rest_of(files: list[ShardFile], going: set[Origin], folder: Location) -> Rest | None:
    """Take some sources' rows out of a shard's files, and survey the rows that are left."""
    left = []
    for file in files:
        origins = list(filter(file.may_hold, going))
        left += shards.without(file, origins, folder) if origins else [file]
    if not left:
        return None
    readings = shards.read(left, left[0].variable, Period())
    ends = [int(readings.time.min()), int(readings.time.max())]
    extent = Extent(
        stations=readings.reporting,
        first=ends[0],
        last=ends[1],
        cadences=cadence.cadences(readings),
        ends=ends,
    )
    ingest, position = shards.precedence(left)
    number = position >> SOURCE_BITS
    starts = (np.diff(ingest, prepend=-1) != 0) | (np.diff(number, prepend=-1) != 0)
    return Rest(left, extent, set(map(Origin, ingest[starts].tolist(), number[starts].tolist())))
