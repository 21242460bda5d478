"""Reading new files as a run's own files were read."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from typing import Any

from vsray.errors import UserError, listing
from vsray.hashes import hashed
from vsray.modelling.predictor import Predictor, ReadingWay
from vsray.network import units
from vsray.network.variables import is_known, variable
from vsray.sources import files, formats
from vsray.sources.account import Account
from vsray.sources.layout import Layout
from vsray.sources.options import InheritedOptions, ReadOptions
from vsray.store.contents import Source
from vsray.store.datasets import Dataset

# Settings of one ingest's files that would be wrong for other files.
_NOT_INHERITED = ("format", "sheet", "station", "variable")


def ways_of(dataset: Dataset, name: str) -> list[ReadingWay]:
    """Return each way in which a variable's files were read.

    What `export` wrote is in vsray's own units and times, and says nothing of a user's files.
    """
    sources = [each for each in dataset.sources(name) if each.format != formats.EXPORT]
    alike: dict[str, list[Source]] = defaultdict(list)
    for source in sources:
        alike[hashed(_inherited(source, dataset.zone))].append(source)
    return [
        ReadingWay(
            options=_inherited(group[0], dataset.zone),
            units=_came_in([source.units for source in group]),
            shapes=sorted({source.shape for source in group}),
            tables=[source.table for source in group],
        )
        for group in alike.values()
    ]


def units_of(dataset: Dataset, name: str) -> list[str]:
    """Return the units that a variable's files came in. An empty one stands for none."""
    ways = ways_of(dataset, name)
    return _came_in([way.units for way in ways]).get(name) or dataset.contents.came_in(name)


def _inherited(source: Source, zone: str) -> dict[str, Any]:
    options = {"timezone": zone} | source.options
    # A user's recipe is the options themselves, which no header would bring back.
    recipe = {"format": options["format"]} if isinstance(options.get("format"), dict) else {}
    return {name: value for name, value in options.items() if name not in _NOT_INHERITED} | recipe


def _came_in(units: Sequence[dict[str, list[str]]]) -> dict[str, list[str]]:
    names = {name for each in units for name in each}
    return {name: sorted({unit for each in units for unit in each.get(name, ())}) for name in names}


def common_options(ways: Sequence[ReadingWay]) -> dict[str, Any]:
    """Return the options on which the ways agree, and every spelling of a missing value."""
    if not ways:
        return {}
    first, *rest = (way.options for way in ways)
    common = {
        name: value
        for name, value in first.items()
        if all(each.get(name) == value for each in rest)
    }
    missing = {text for way in ways for text in way.options.get("missing", ())} - {"none"}
    if missing and "missing" not in common:
        common["missing"] = sorted(missing)
    return common


class Inheritance:
    """The options for some files: the user's, over those of the run's files that are like them."""

    def __init__(self, typed: ReadOptions, predictor: Predictor, ways: list[ReadingWay]) -> None:
        self.ways = ways
        self.units = predictor.units
        inherited = dict(predictor.reading)
        if ways:
            inherited |= common_options(ways)
            came_in = _came_in([way.units for way in ways])
            self.units = {name: came_in.get(name, came) for name, came in predictor.units.items()}
        # A unit that an option had to supply is the usual one. One that a file stated is its own.
        supplied = inherited.pop("unit", {}).values()
        usual = {
            name: unit
            for name, came in self.units.items()
            for unit in supplied
            if len(came) == 1 and unit in (came[0], came[0].partition("/")[0])  # as count/15min
        }
        given = typed.model_dump(exclude_defaults=True)
        only = (
            {"variable": min(predictor.quality_baselines)}
            if len(predictor.quality_baselines) == 1
            else {}
        )
        self.options = InheritedOptions.model_validate(
            inherited | only | given | {"typed": typed, "units": usual}
        )
        self.used = [name for name in inherited if name not in (*given, "timezone")]

    @classmethod
    def each(
        cls, typed: ReadOptions, predictor: Predictor, sources: Sequence[files.Source]
    ) -> "Iterator[tuple[Inheritance, list[files.Source]]]":
        """Yield the files in their order, in groups that are read alike."""
        for ways, group in groupby(sources, lambda source: _ways_like(source, typed, predictor)):
            yield cls(typed, predictor, ways), list(group)

    def notes(self) -> list[str]:
        flags = listing(f"--{name.replace('_', '-')}" for name in self.used)
        return [f"Read as the run's own files were, with their {flags}."] if flags else []

    def check(self, layouts: list[Layout], account: Account) -> None:
        """Refuse files whose units or times the run's own files leave in doubt."""
        for name, came in self.units.items():
            _check_unit(name, came, account.units.get(name, set()))
        typed = self.options.typed
        label = layouts[0].sheet.label
        endings = {bool(way.options.get("hour_ending")) for way in self.ways}
        if (
            len(endings) > 1
            and typed.hour_ending is None
            and any(each.format == "table" for each in layouts)
        ):
            raise UserError(
                f"Of the run's own files that are like {label}, some were read with --hour-ending "
                "and some without. Say which holds here, with --hour-ending or --no-hour-ending."
            )
        zones = {way.options["timezone"] for way in self.ways}
        if len(zones) > 1 and not (typed.timezone or account.offsets):
            raise UserError(
                f"The run's own files that are like {label} were in several time zones: "
                f"{listing(sorted(zones))}. Say which holds here, with --timezone."
            )


def _ways_like(source: files.Source, typed: ReadOptions, predictor: Predictor) -> list[ReadingWay]:
    """Return the way in which this very file was read, else the ways of its kind, else all."""
    if not predictor.ways:
        return []
    digest = files.digest(source.location)
    of_its_kind = []
    for way in predictor.ways:
        with suppress(UserError):  # that way cannot read it
            layouts, _ = formats.layouts([source], Inheritance(typed, predictor, [way]).options)
            if any(layout.identity(digest) in way.tables for layout in layouts):
                return [way]
            if any(layout.shape in way.shapes for layout in layouts):
                of_its_kind.append(way)
    return of_its_kind or list(predictor.ways)


def _check_unit(name: str, came_in: list[str], now: set[str]) -> None:
    stored = variable(name).unit or max(came_in, default="")
    if not is_known(name) and (other := [unit for unit in now if units.differ(unit, stored)]):
        raise UserError(
            f"The run has {name} in {stored}, and the input in {other[0]}. Convert the input."
        )
    if "" in now and (other := [unit for unit in came_in if units.differ(unit, stored)]):
        raise UserError(
            f"The input states no unit for {name}, and the run's own files had it in {other[0]}. "
            f"Say which it is in, with --unit {name}={other[0]} or --unit {name}={stored}."
        )
