"""The tables of an ingest: how each is read, and whether the dataset has read it before."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product
from typing import Self

from vsray.errors import UserError
from vsray.hashes import hashed
from vsray.locations import Location
from vsray.network.clock import Period
from vsray.network.variables import folded, variable
from vsray.sources import files, formats
from vsray.sources.layout import Layout
from vsray.sources.options import ReadOptions
from vsray.specs import Ingest
from vsray.store import format1
from vsray.store.contents import Contents, Source
from vsray.store.shards import Origin

_MOST_LISTED_COLUMNS = 64
_NO_ORIGIN = Origin(0, 0)


@dataclass(frozen=True)
class Table:
    layout: Layout
    source: Source
    """What the dataset will record of it. Its units are known only once it has been read."""

    def at(self, origin: Origin) -> Self:
        return replace(self, source=self.source.model_copy(update={"origin": origin}))

    @property
    def named_variables(self) -> set[str]:
        """The folded names of its variables, as far as its header and the options tell them."""
        names = [measure.variable for measure in self.layout.measures]
        names.append(self.layout.options.variable or "")
        return {folded(variable(name).name) for name in names if name}

    def shares_cells_with(self, earlier: Source) -> bool:
        """Tell whether this is the same table, asked for over some of the same period."""
        later = self.source
        if later.table != earlier.table:
            return False
        # Loggers' files can be alike to the byte, and then only their names tell them apart.
        if later.named_after and earlier.named_after not in (None, later.named_after):
            return False
        return later.period.start < earlier.period.stop and earlier.period.start < later.period.stop

    def repeats(self, earlier: Source) -> bool:
        """Tell whether an earlier source is this very table, read in the same way."""
        later = self.source
        same_options = later.options | {"timezone": None} == earlier.options | {"timezone": None}
        same_times = (later.period, later.clock) == (earlier.period, earlier.clock)
        return self.shares_cells_with(earlier) and same_options and same_times

    def replaces(self, earlier: Source) -> set[str]:
        """Return the variables of an earlier source that this reading takes the place of.

        That is all of them if it read the same table, unless the two read different parts of it.
        """
        if not self.shares_cells_with(earlier):
            return set()
        shared = {name for name in earlier.units if folded(name) in self.named_variables}
        is_long = self.layout.variable is not None
        if self.layout.options.variable and (shared or is_long):
            return shared
        both_listed = self.source.columns and earlier.columns and not is_long
        if both_listed and not shared and set(self.source.columns).isdisjoint(earlier.columns):
            return set()
        return set(earlier.units)


def digests_of(sources: Sequence[files.Source]) -> dict[Location, str]:
    places = list(dict.fromkeys(source.location for source in sources))
    with ThreadPoolExecutor(4) as pool:
        return dict(zip(places, pool.map(files.digest, places), strict=True))


def recognised(
    spec: Ingest,
    sources: Sequence[files.Source],
    digests: dict[Location, str],
    contents: Contents | None,
) -> tuple[list[Table], str | None, list[str]]:
    """Return the tables, the zone that the dataset has or takes from them, and notes.

    `contents` are the dataset's, if it exists. Its zone is that of the times which state none.
    """
    typed = spec.reading()
    zone = contents.zone if contents else None
    in_use = list(contents.extents) if contents and not spec.reread else []
    options = typed.model_copy(update={"timezone": typed.timezone or zone})
    layouts, notes = formats.layouts(sources, options, in_use)
    zone = zone or typed.timezone or next((each.zone for each in layouts if each.zone), None)
    period = Period.parse(spec.start, spec.end, "UTC")
    tables = []
    for layout in layouts:
        layout.clock = replace(layout.clock, zone=layout.clock.zone or zone)
        source = _described(layout, digests, typed)
        tables.append(Table(layout, source.model_copy(update={"period": period})))
    return tables, zone, notes


def _described(layout: Layout, digests: dict[Location, str], typed: ReadOptions) -> Source:
    sheet = layout.sheet
    columns = sorted({measure.column for measure in layout.measures})
    is_named_after_file = layout.measures[0].station == sheet.name
    return Source(
        label=sheet.label,
        origin=_NO_ORIGIN,
        table=layout.identity(digests[sheet.source.location]),
        options=typed.model_dump(mode="json", exclude_defaults=True),
        clock=layout.clock.zone or "UTC",
        stated_zone=typed.timezone or layout.zone,
        format=layout.format,
        shape=layout.shape,
        columns=columns if len(columns) <= _MOST_LISTED_COLUMNS else [],
        named_after=sheet.name if is_named_after_file else None,
    )


def identified(
    contents: Contents, spec: Ingest, sources: Sequence[files.Source], digests: dict[Location, str]
) -> dict[Origin, Source]:
    """Return in full the sources of format 1 that are among these files.

    Format 1 kept only one hash of a table and its options, so each set of options is tried.
    """
    translated = {each.table: each for each in contents.sources if format1.is_translated(each)}
    tried = {hashed(each.options): each.options for each in translated.values()}
    window = spec.model_dump(include={"start", "end"}, exclude_defaults=True)
    in_full = {}
    for options, source, asked in product(tried.values(), sources, [{}, window]):
        with suppress(UserError):  # those options cannot read it, so they did not
            earlier = Ingest.of({"dataset": spec.dataset, "files": "-"} | options | asked)
            for table in recognised(earlier, [source], digests, contents)[0]:
                stations = sorted({measure.station for measure in table.layout.measures})
                tab = getattr(table.layout.sheet, "tab", "")
                digest = digests[source.location]
                key = format1.source_key(digest, source.member, tab, options | asked, stations)
                if old := translated.get(key):
                    known = {"origin": old.origin, "gave_zone": old.gave_zone, "units": old.units}
                    in_full[old.origin] = table.source.model_copy(update=known)
    return in_full
