"""What an ingest has to do, worked out from the first lines of its files."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Self

from vsray.commands.ingest import tables
from vsray.commands.ingest.tables import Table
from vsray.errors import UserError
from vsray.locations import Location
from vsray.network.stations import typed
from vsray.sources import files, stations
from vsray.sources.layout import table_identity
from vsray.specs import Ingest
from vsray.store import shards
from vsray.store.contents import Contents, Source, StationList
from vsray.store.datasets import Dataset, next_ingest
from vsray.store.shards import Origin, ShardFile


@dataclass(frozen=True)
class Plan:
    before: Dataset | None
    zone: str | None
    """The dataset's zone before this ingest, or the one that a new dataset's files tell."""
    new: list[Table]
    """The tables that the dataset lacks, or has read in another way."""
    repairs: list[Table]
    """The tables that it has, but in a damaged file. They keep their place among the others."""
    skipped: list[str]
    """The labels of the tables that it has."""
    damaged: list[ShardFile]
    station_lists: list[StationList]
    """Those that were given, unless they change nothing."""
    identified: dict[Origin, Source]
    """The dataset's sources of format 1 that are among the files."""
    supersedes: Collection[str]
    """The labels of further sources and lists that go, as an earlier filling does."""
    notes: list[str]
    list_headings: set[str]
    """The folded headings of the station lists that were given, which --columns may rename."""

    @classmethod
    def of(
        cls, spec: Ingest, before: Dataset | None, scratch: Location, supersedes: Collection[str]
    ) -> Self:
        if not spec.files and before is None:
            raise UserError(
                f"There is no dataset {spec.dataset} to add stations to. Name its readings too."
            )
        contents = before.contents if before else Contents(zone="UTC")
        lists = files.expand(spec.stations, scratch / "lists")
        # A station list often lies in the same folder as the readings.
        listed = {each.location for each in lists}
        sources = files.expand(spec.files, scratch / "files")
        sources = [source for source in sources if source.location not in listed]
        digests = tables.digests_of([*sources, *lists])
        given, zone, notes = tables.recognised(spec, sources, digests, contents if before else None)
        identified = tables.identified(contents, spec, sources, digests)
        earlier = [identified.get(source.origin, source) for source in contents.sources]

        new, known, skipped = _sorted_out(given, earlier, spec.reread)
        ingest = next_ingest(before)
        new = [table.at(Origin(ingest, number)) for number, table in enumerate(new)]
        damaged = _damaged(before, given, earlier) if before else []
        repairs = [table for table in known if any(_holds(file, table.source) for file in damaged)]
        skipped += [table.source.label for table in known if table not in repairs]
        supersedes = set(supersedes) - {table.source.label for table in known}

        station_lists, remarks = _read_lists(spec, lists, digests, contents)
        if _says_the_same(contents, station_lists, supersedes):
            supersedes -= {each.label for each in station_lists}
            station_lists = []
            remarks = []
        notes += remarks
        return cls(
            before,
            zone,
            new,
            repairs,
            skipped,
            damaged,
            station_lists,
            identified,
            supersedes,
            notes,
            {name for each in lists if spec.columns for name in stations.headings(each, spec)},
        )

    @property
    def to_read(self) -> list[Table]:
        return self.repairs + self.new


def remaining_lists(
    contents: Contents, new: Sequence[StationList], supersedes: Collection[str]
) -> list[StationList]:
    """Return the earlier lists, less those that are read again or superseded."""
    again = {each.table for each in new}
    earlier = contents.station_lists
    return [each for each in earlier if each.table not in again and each.label not in supersedes]


def _sorted_out(
    given: list[Table], earlier: list[Source], reread: bool
) -> tuple[list[Table], list[Table], list[str]]:
    """Return the new tables, the known ones with their sources, and the labels of mere copies."""
    by_table = defaultdict(list)
    for source in earlier:
        by_table[source.table].append(source)
    latest_of_name = {source.label: source.table for source in earlier}
    present = {table.source.table for table in given}
    new = []
    known = []
    copies = []
    seen = set()
    for table in given:
        label = table.source.label
        if (identity := (table.source.table, table.source.named_after)) in seen:
            copies.append(label)
            continue
        seen.add(identity)
        alike = by_table[table.source.table]
        same = [source for source in alike if table.repeats(source)]
        others = [source for source in alike if table.replaces(source) and source not in same]
        # A file that was edited and then put back must undo its edit.
        was_edited = latest_of_name.get(label, table.source.table) not in present
        if same and not (others or was_edited or reread):
            known.append(Table(table.layout, same[-1]))
        else:
            new.append(table)
    return new, known, copies


def _holds(file: ShardFile, source: Source) -> bool:
    return file.variable in source.units and file.may_hold(source.origin)


def _damaged(before: Dataset, given: list[Table], earlier: list[Source]) -> list[ShardFile]:
    """Return the damaged files among those that earlier readings of these tables went into."""
    present = {table.source.table for table in given}
    ingests = {source.origin._replace(number=0) for source in earlier if source.table in present}
    suspects = [file for file in before.files if any(map(file.may_hold, ingests))]
    return [file for file in suspects if not shards.is_whole(file)]


def _read_lists(
    spec: Ingest, lists: list[files.Source], digests: dict[Location, str], contents: Contents
) -> tuple[list[StationList], list[str]]:
    read = []
    notes = []
    for source in lists:
        table, remarks = stations.read_stations([source], spec.reading(), spec.crs)
        identity = table_identity(digests[source.location], source.member)
        read.append(StationList.of(source.label, identity, table))
        # A list of costs, say, needs no positions for stations that have them already.
        positions = typed(contents.listed().set_index("station"))["latitude"]
        if table["latitude"].notna().any() or positions.reindex(table["station"]).isna().any():
            notes += remarks
    return read, notes


def _says_the_same(
    contents: Contents, new: Sequence[StationList], supersedes: Collection[str]
) -> bool:
    """Tell whether the stations would be described just as they are."""
    if not new:
        return True
    lists = [*remaining_lists(contents, new, supersedes), *new]
    after = contents.model_copy(update={"station_lists": lists}).listed()
    return bool(after.sort_index(axis=1).equals(contents.listed().sort_index(axis=1)))
