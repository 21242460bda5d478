"""A dataset's versions: listing them, going back to one, and deleting them all."""

from contextlib import suppress
from typing import Any

import pandas as pd

from vsray.commands.execution import change_of
from vsray.errors import Caution, Damaged, UserError, listing
from vsray.network import clock
from vsray.results.outcome import Outcome
from vsray.specs import Drop, History, Restore
from vsray.store import cleaning, commits
from vsray.store.datasets import no_dataset
from vsray.store.log import Log
from vsray.store.notes import Note
from vsray.store.root import SILENCE_SECONDS, Store
from vsray.store.runs import Listing, Run


def history(spec: History, store: Store) -> Outcome:
    log = Log(store, spec.dataset)
    if (latest := log.latest()) is None:
        raise no_dataset(store, spec.dataset)
    notes = log.notes(latest)
    citing = _citing(Listing.of(store).runs, spec.dataset, notes)
    rows: list[dict[str, Any]] = []
    lines = []
    for version, note in enumerate(notes):
        runs = [name for name, cited in citing.items() if cited == version]
        row = {"version": version, "created": None, "command": None, "description": "damaged"}
        line = f"{version}  damaged"
        if note:
            created = clock.iso([note.created], "UTC")[0]
            row |= {"created": created, "command": note.command, "description": note.description}
            line = f"{version}  {created[:16]} UTC  {note.command}: {note.description}"
        rows.append(row | {"runs": runs})
        lines.append(line)
        if runs:
            lines.append(f"     cited by {listing(runs)}")
    damaged = []
    try:
        log.read(max((number for number, note in enumerate(notes) if not note), default=latest))
    except Damaged as error:
        damaged.append(Caution(error))
    data = {"dataset": spec.dataset, "version": latest, "versions": rows, "damaged": damaged}
    return Outcome(lines + damaged, data, pd.DataFrame(rows))


def restore(spec: Restore, store: Store) -> Outcome:
    with store.work() as work:
        change = change_of(spec, work, f"back to version {spec.version}")
        dataset, mended = commits.restore(store, spec.dataset, spec.version, change)
    lines = [f"Mended {mended:,} damaged files."] if mended else []
    if dataset.version == spec.version:
        lines.append(f"{dataset.name} is at version {dataset.version} already.")
    else:
        lines.append(
            f"{dataset.name} is at version {dataset.version}, which equals version {spec.version}."
        )
    data = {"dataset": dataset.name, "version": dataset.version, "restored": spec.version}
    return Outcome(lines, data | {"mended": mended})


def drop(spec: Drop, store: Store) -> Outcome:
    log = Log(store, spec.dataset)
    if not log.table.exists():
        raise no_dataset(store, spec.dataset)
    notes = log.notes(log.latest())
    stored = Listing.of(store)
    runs = list(_citing(stored.runs, spec.dataset, notes))
    consequence = (
        "They keep their reports and models, so `predict` still runs them on files. But they can "
        "no longer be monitored, refitted, exported or reproduced."
    )
    if runs and not (spec.force or spec.dry_run):
        raise UserError(
            f"These runs cite the dataset {spec.dataset}: {listing(runs, 50)}. Delete them first "
            f"with `vsray clean`, or drop it all the same with --force. {consequence}"
        )
    if stored.damaged and not (spec.force or spec.dry_run):
        raise UserError(
            f"These runs are damaged, and may cite the dataset {spec.dataset}: "
            f"{listing(stored.damaged)}. Mend or delete them first, or drop it with --force."
        )
    folders = cleaning.dataset_folders(log, SILENCE_SECONDS)
    size = cleaning.size_of(folders)
    if not spec.dry_run:
        for folder in folders:
            cleaning.remove(store, folder)
    verb = "Would delete" if spec.dry_run else "Deleted"
    lines = [f"{verb} the dataset {spec.dataset}, with all its versions: {size / 2**20:,.1f} MiB."]
    if runs:
        lines.append(f"These runs cite it: {listing(runs, 50)}. {consequence}")
    data = {"dataset": spec.dataset, "versions": len(notes), "runs": runs, "bytes": size}
    return Outcome(lines, data | {"dry_run": spec.dry_run})


def _citing(runs: list[Run], dataset: str, notes: list[Note | None]) -> dict[str, int | None]:
    """Return the version that each run cites, leaving out those of a dropped namesake."""
    citing = {}
    for run in runs:
        with suppress(KeyError, IndexError):
            citation = run.citations[dataset]
            note = notes[citation.version or 0]
            if note is None or citation.is_of(note):
                citing[run.manifest.name] = citation.version
    return citing
