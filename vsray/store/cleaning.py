"""Deleting from the store, while others may be at work.

Unasked, only what can be shown to be dead is deleted. Anything doubtful stays.
"""

from dataclasses import dataclass

from vsray.errors import UserError
from vsray.locations import Location
from vsray.store import format1
from vsray.store.log import Log
from vsray.store.root import WORK_ID, Store, is_name
from vsray.store.runs import MANIFEST, Listing, is_complete
from vsray.store.trials import Folder


@dataclass(frozen=True)
class Leftovers:
    folders: list[Location]
    live_jobs: int
    spared: list[str]
    """A message on each dataset or run that is damaged, and so was left alone."""


def leftovers(store: Store, silence_seconds: float, cache: bool) -> Leftovers:
    """Return the folders of jobs that neither finished nor have been heard from.

    The order matters. A job that is at work when its folder is listed is either still alive when
    the heartbeats are read, or has published by the time that the logs and manifests are.
    """
    ingests = {folder.name: _attempts(folder / "data") for folder in _folders(store.datasets)}
    runs = {folder.name: _attempts(folder) for folder in _folders(store.runs)}
    claims = _attempts(store.jobs)
    live = store.live_jobs(silence_seconds)
    # A job removes its claim when it ends, so one that is left and silent was killed.
    silent = [claim for claim in claims if claim.name not in live and claim.exists()]
    killed = {claim.name for claim in silent}

    dead = []
    spared = []
    for name, attempts in ingests.items():
        unclaimed = [folder for folder in attempts if folder.name not in live]
        if (uncommitted := _uncommitted(Log(store, name), unclaimed, killed)) is None:
            spared.append(f"The log of the dataset {name} is damaged. See `vsray history {name}`.")
        dead += uncommitted or []
    listing = Listing.of(store)
    published = {run.manifest.name: run.manifest.folder for run in listing.runs}
    for name, attempts in runs.items():
        if name in published:
            dead += [each for each in attempts if each.name not in (published[name], *live)]
        elif not (store.runs / name / MANIFEST).exists():
            ended = [each for each in attempts if each.name not in live]
            dead += [each for each in ended if each.name in killed or not is_complete(each)]
    if cache and not live:
        dead += _attempts(store.cache)
    # The claims go last, since they are the evidence for the rest.
    return Leftovers(dead + silent, len(live), spared + list(listing.damaged.values()))


def _uncommitted(log: Log, folders: list[Location], killed: set[str]) -> list[Location] | None:
    """Return the folders that no version needs, or None if the log is too damaged to tell."""
    latest = log.latest()
    if latest is None:
        return [folder for folder in folders if folder.name in killed]
    notes = log.notes(latest)
    if None in notes:
        return None
    committed = {note.id for note in notes if note}
    return [
        folder
        for folder in folders
        if folder.name not in committed
        and (folder.name in killed or not format1.was_committed(folder))
    ]


def sweep_folders(store: Store, doomed: list[str], unfinished: bool) -> list[Location]:
    """Return the trials and logs of these runs, and on request those of unfinished sweeps."""
    listing = Listing.of(store)
    manifests = [run.manifest for run in listing.runs]
    finished = {Folder.of(store, run.name, run.fingerprint): run.name for run in manifests}

    def goes(folder: Folder) -> bool:
        if folder in finished:
            return finished[folder] in doomed
        if folder.run in listing.damaged:
            return folder.run in doomed
        return unfinished

    return [folder.location for folder in Folder.each(store) if goes(folder)]


def run_folders(store: Store, name: str) -> list[Location]:
    """Return the folders of a run, whole or damaged, but not of jobs that want its name."""
    claimed = set(store.jobs.names())
    return [folder for folder in _attempts(store.runs / name) if folder.name not in claimed]


def delete_run(store: Store, name: str) -> None:
    """Delete the manifest first, so that an interruption leaves no half result."""
    (store.runs / name / MANIFEST).delete()
    for folder in run_folders(store, name):
        folder.delete()
    (store.runs / name).prune()


def dataset_folders(log: Log, silence_seconds: float) -> list[Location]:
    """Return all that goes with a dataset, unless a job is writing to it."""
    writers = set((log.table / "data").names()) & log.store.live_jobs(silence_seconds)
    notes = [note for note in log.notes(log.latest()) if note]
    if writers - {note.id for note in notes}:
        raise UserError(
            f"A job is writing to the dataset {log.name}, or was killed while it did in the last "
            f"{silence_seconds / 60:g} minutes. Try again later."
        )
    cached = {note.stamp for note in notes} & set(log.store.cache.names())
    return [log.table, *(log.store.cache / stamp for stamp in sorted(cached))]


def remove(store: Store, folder: Location) -> None:
    """Delete a folder, and those above it that are then empty."""
    folder.delete()
    while (folder := folder.parent) != store.root:
        folder.prune()


def size_of(folders: list[Location]) -> int:
    """Return the bytes in some folders."""
    return sum(info.size for folder in folders for info in folder.files().values())


def _folders(parent: Location) -> list[Location]:
    return [child for child in parent.folders() if is_name(child.name)]


def _attempts(parent: Location) -> list[Location]:
    return [folder for folder in _folders(parent) if WORK_ID.fullmatch(folder.name)]
