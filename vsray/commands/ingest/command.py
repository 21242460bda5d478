"""Ingest: files into a dataset, as one transaction."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial

from vsray.commands.execution import change_of
from vsray.commands.ingest.corrections import Correction
from vsray.commands.ingest.plan import Plan
from vsray.commands.ingest.preview import preview
from vsray.commands.ingest.summary import IngestSummary
from vsray.errors import Caution, UserError, listing
from vsray.locations import Location
from vsray.network import clock, units
from vsray.network.variables import is_known
from vsray.results.outcome import Outcome
from vsray.sources import recipes, stations
from vsray.specs import Ingest, Spec
from vsray.store import commits
from vsray.store.commits import Update
from vsray.store.contents import Contents
from vsray.store.datasets import Dataset
from vsray.store.root import Store, Work


class _NothingNew(Exception):
    """The files turned out, once they were read, to hold only what the dataset has."""


def ingest(
    spec: Ingest, store: Store, asked_by: Spec | None = None, supersedes: Collection[str] = ()
) -> Outcome:
    """Read files into a dataset.

    Another command that saves a dataset gives its own request as `asked_by`, and in `supersedes`
    the labels of the tables that it saved before.
    """
    outcome = _ingest(spec, store, asked_by or spec, supersedes)
    if spec.save_recipe:
        recipes.save(spec.reading(), Location.parse(spec.save_recipe))
        outcome.lines.append(f"Saved these options. Use them with --format {spec.save_recipe}.")
    return outcome


def _ingest(spec: Ingest, store: Store, asked_by: Spec, supersedes: Collection[str]) -> Outcome:
    with store.work() as work:
        plan = Plan.of(spec, Dataset.find(store, spec.dataset), work.scratch, supersedes)
        if spec.dry_run:
            return _dry_run(spec, plan, work.scratch)
        same_holidays = plan.before and spec.holidays in (None, plan.before.holidays)
        if same_holidays and not (plan.to_read or plan.station_lists):
            return _unchanged(plan)
        if spec.dataset in store.pinned:  # what is new goes on top of the latest version
            return _ingest(spec, store.unpinned(), asked_by, supersedes)
        try:
            with commits.writing(store, spec.dataset, work.id) as folder:
                return _carry_out(spec, asked_by, plan, store, work, folder)
        except _NothingNew:
            return _unchanged(plan)


def _dry_run(spec: Ingest, plan: Plan, scratch: Location) -> Outcome:
    """Show how the files are read, and do all but the commit, so as to meet the same refusals."""
    shown = preview(spec, plan)
    try:
        summary = IngestSummary.of(spec, plan, scratch, scratch / "shards")
        added = _contents(spec, plan, summary)[0]
        _update(spec, plan, Update(added, summary.files), scratch / "shards", plan.before)
    except UserError as error:
        raise UserError("\n".join([str(error), *shown.lines])) from error
    return Outcome([*shown.lines, "Nothing was stored."], shown.data)


def _unchanged(plan: Plan) -> Outcome:
    assert plan.before
    data = {
        "dataset": plan.before.name,
        "version": plan.before.version,
        "stored": 0,
        "skipped": plan.skipped + [table.source.label for table in plan.new],
    }
    return Outcome([f"{plan.before.name} has these files already. Nothing changed."], data)


def _contents(spec: Ingest, plan: Plan, summary: IngestSummary) -> tuple[Contents, list[str]]:
    """Return what the ingest adds to the dataset, and notes on positions that are of no use."""
    placed, notes = stations.from_places(summary.account.places)
    added = Contents(
        # Of several stated offsets, the least is standard time.
        zone=plan.zone or clock.fixed_zone(min(summary.account.offsets, default=0)),
        holidays=spec.holidays or (None if plan.before else plan.new[0].layout.holidays),
        sources=summary.sources,
        extents=summary.extents,
        places={
            station: place.dropna().to_dict()
            for station, place in placed.astype("str").set_index("station").iterrows()
        },
        station_lists=plan.station_lists,
    )
    return added, notes


def _carry_out(
    spec: Ingest, asked_by: Spec, plan: Plan, store: Store, work: Work, folder: Location
) -> Outcome:
    summary = IngestSummary.of(spec, plan, work.scratch, folder)
    if _only_repeats(spec, plan, summary):
        raise _NothingNew
    added, notes = _contents(spec, plan, summary)
    correction = Correction.of(plan, plan.before) if plan.before else None
    change = change_of(asked_by, work, _description(spec, plan, correction))
    update = partial(_update, spec, plan, Update(added, summary.files), folder)
    after = commits.commit(store, spec.dataset, change, update)
    notes += plan.notes
    notes += dict.fromkeys(note for table in plan.to_read for note in table.layout.notes)
    if not plan.zone and len(summary.account.offsets) > 1:
        notes.append(
            Caution(
                f"The times state several offsets, and the calendar uses {after.zone} all year. To "
                "follow daylight saving, ingest the same files again with --timezone."
            )
        )
    return summary.outcome(after, plan, correction, notes)


def _update(
    spec: Ingest, plan: Plan, read: Update, folder: Location, latest: Dataset | None
) -> Update:
    """Return what was read, as a change to the latest version. Another job may have made that."""
    added = read.added
    if latest is None:
        _check_units(Contents(zone=added.zone), added)
        return replace(read, added=_as_founders(added))
    if latest.zone != added.zone and not spec.timezone:
        raise UserError(
            f"Another job has just put {latest.name} on the clock of {latest.zone}. Nothing was "
            "stored; run this again."
        )
    correction = Correction.of(plan, latest)
    remaining = correction.remaining(folder)
    earlier = remaining[0] if remaining else latest.contents
    _check_units(earlier, added)
    if correction.replaces_founder:
        added = _as_founders(added)
    places = {name: each for name, each in added.places.items() if earlier.places.get(name) != each}
    return Update(added.model_copy(update={"places": places}), read.new_files, remaining)


def _as_founders(added: Contents) -> Contents:
    """Mark the sources as those from which the dataset has its zone."""
    sources = [source.model_copy(update={"gave_zone": True}) for source in added.sources]
    return added.model_copy(update={"sources": sources})


def _only_repeats(spec: Ingest, plan: Plan, summary: IngestSummary) -> bool:
    """Tell whether known files were read only because others of their names had come since, and
    those turn out not to have overridden them."""
    if plan.before is None or plan.repairs or plan.station_lists or spec.reread:
        return False
    if spec.holidays not in (None, plan.before.holidays) or summary.fates["replaced"]:
        return False
    replaced = Correction.of(plan, plan.before).replaced
    return len(replaced) == len(plan.new) and all(
        any(map(table.repeats, replaced)) for table in plan.new
    )


def _check_units(earlier: Contents, added: Contents) -> None:
    """Refuse a variable in two units, if the catalogue cannot convert it."""
    for name in (name for name in added.extents if not is_known(name)):
        stored = earlier.came_in(name)
        new = added.came_in(name)
        unit = max(stored, default="") or max(new, default="")
        if others := [each for each in new if units.differ(each, unit)]:
            holder = "The dataset has" if stored else "Some files have"
            raise UserError(
                f"{holder} {name} in {unit}, and these files in {others[0]}. Store them under "
                f"another name with --columns {name}=OTHER."
            )


def _description(spec: Ingest, plan: Plan, correction: Correction | None) -> str:
    """Return the words by which `history` tells this ingest from the others."""
    labels = [table.source.label for table in plan.to_read]
    labels += [each.label for each in plan.station_lists]
    options = spec.model_dump(
        exclude={"dataset", "save_recipe", *spec.reads}, exclude_defaults=True
    )
    words = [listing(labels)]
    for name, value in options.items():
        if isinstance(value, dict):
            value = [f"{key}={item}".removeprefix("=") for key, item in value.items()]
        text = ",".join(map(str, value)) if isinstance(value, list | tuple) else value
        words.append(f"{name}: {text}")
    if correction and correction.replaced:
        words.append(f"in place of {listing(source.label for source in correction.replaced)}")
    return "; ".join(filter(None, words))
