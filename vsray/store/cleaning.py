"""Removing what dead jobs left behind, while others may be at work."""

from dataclasses import dataclass

from vsray.locations import Location
from vsray.store.datasets import Dataset
from vsray.store.root import WORK_ID, Store, is_name
from vsray.store.runs import MANIFEST, Run, all_runs
from vsray.store.trials import Folder, folders


@dataclass(frozen=True)
class Leftovers:
    folders: list[Location]
    live_jobs: int


def delete_run(run: Run) -> None:
    """The manifest goes first, so that an interruption leaves no half result."""
    (run.location / MANIFEST).delete()
    (run.location / run.manifest.folder).delete()
    run.location.prune()


def leftovers(store: Store, silence_seconds: float, cache: bool) -> Leftovers:
    """The folders of jobs that neither finished nor have been heard from.

    The order matters. A job that is at work when its folder is listed is either still alive when
    the heartbeats are read, or has published by the time that the logs and manifests are.
    """
    ingests = {folder: _attempts(folder / "data") for folder in _folders(store.datasets)}
    runs = {folder: _attempts(folder) for folder in _folders(store.runs)}
    scratch = _attempts(store.jobs)
    live = store.live_jobs(silence_seconds)
    keep = set(live)
    for folder in ingests:
        dataset = Dataset.find(store, folder.name)
        keep |= {ingest.id for ingest in dataset.ingests} if dataset else set()
    keep |= {run.manifest.folder for folder in runs if (run := Run.find(store, folder.name))}
    stored = [folder for each in (*ingests.values(), *runs.values()) for folder in each]
    dead = [folder for folder in stored if folder.name not in keep]
    dead += [folder for folder in scratch if folder.name not in live]
    cached = [
        folder for folder in _folders(store.cache) if cache and WORK_ID.fullmatch(folder.name)
    ]
    return Leftovers(dead + ([] if live else cached), len(live))


def sweep_folders(store: Store, doomed: list[Run], unfinished: bool) -> list[Location]:
    """The trials and logs of these runs, and with `unfinished` of the sweeps that never became
    one."""

    def of(runs: list[Run]) -> set[Folder]:
        return {Folder.of(store, run.manifest.name, run.manifest.fingerprint) for run in runs}

    going, finished = of(doomed), of(all_runs(store))
    return [
        each.location
        for each in folders(store)
        if each in going or (unfinished and each not in finished)
    ]


def remove(store: Store, folder: Location) -> None:
    folder.delete()
    parent = folder.uri
    while (parent := parent.rpartition("/")[0]) != store.root.uri:
        Location(parent).prune()


def _folders(parent: Location) -> list[Location]:
    return [child for child in parent.children() if child.is_folder() and is_name(child.name)]


def _attempts(parent: Location) -> list[Location]:
    return [folder for folder in _folders(parent) if WORK_ID.fullmatch(folder.name)]
