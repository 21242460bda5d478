"""Making versions of a dataset. Each is one transaction, whoever else is writing."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from vsray.errors import UserError
from vsray.locations import Location
from vsray.store import delta, shards
from vsray.store.compaction import compacted
from vsray.store.contents import Contents
from vsray.store.datasets import Dataset, no_dataset
from vsray.store.log import Log, Version
from vsray.store.notes import Change, Note
from vsray.store.root import Store
from vsray.store.shards import ShardFile

_ATTEMPTS = 50


@dataclass(frozen=True)
class Update:
    """What a new version is to hold."""

    added: Contents
    new_files: Sequence[ShardFile] = ()
    remaining: tuple[Contents, Sequence[ShardFile]] | None = None
    """The contents and files that it builds on, if that is not all of the latest version."""


@contextmanager
def writing(store: Store, name: str, job: str) -> Iterator[Location]:
    """Yield the folder for a job's files. If the job fails before its commit, they are removed."""
    log = Log(store, name)
    try:
        yield log.folder(job)
    except BaseException:
        with suppress(OSError):
            _discard(log, job)
        raise


def commit(
    store: Store, name: str, change: Change, update: Callable[[Dataset | None], Update]
) -> Dataset:
    """Make the version that `update` derives from the latest one, and return it.

    If another writer is faster, `update` is called again with that writer's version.
    """
    log = Log(store, name)
    for _ in range(_ATTEMPTS):
        latest = Dataset.find(store.unpinned(), name)
        version = latest.version + 1 if latest else 0
        wanted = update(latest)
        contents, files = _built_on(latest, wanted)
        _check_present(log.folder(change.id), wanted.new_files)
        files = [*compacted(files, version, log.folder(change.id)), *wanted.new_files]
        whole = latest is None or wanted.remaining is not None
        note = _note(change, change.id, contents if whole else wanted.added, whole)
        if log.append(Version(version, note, contents, files), latest.files if latest else []):
            _remove_strays(log.folder(change.id), files)
            return Dataset(name, version, note, contents, files)
    raise _crowded(name)


def restore(store: Store, name: str, version: int, change: Change) -> tuple[Dataset, int]:
    """Make a new version that equals an earlier one, unless that is the latest.

    What can be mended is mended first. This returns the latest version, and how many files were.
    """
    log = Log(store, name)
    if (latest := log.latest()) is None:
        raise no_dataset(store, name)
    mended = log.mend(latest)
    earlier = Dataset.open(store, name, version)
    if version == latest:
        return earlier, mended + _mend_merged_files(log, latest)
    for file in earlier.files:
        shards.check(file)
    note = _note(change, earlier.stamp, earlier.contents, whole=True)
    restored = Version(latest + 1, note, earlier.contents, earlier.files)
    if not log.append(restored, log.give_up(latest)):
        raise _crowded(name)
    return Dataset(name, *restored), mended


def _mend_merged_files(log: Log, latest: int) -> int:
    """Write damaged files again from those that were merged into them, and return how many."""
    mended = 0
    for file, parts in log.merges(latest).items():
        if not shards.is_whole(file) and (content := shards.merged_again(file, parts)):
            file.location.write(content)
            mended += 1
    return mended


def _built_on(latest: Dataset | None, update: Update) -> tuple[Contents, Sequence[ShardFile]]:
    """Return the new version's contents, and the files that it takes over."""
    if update.remaining:
        contents, files = update.remaining
        return contents.plus(update.added), files
    if latest:
        return latest.contents.plus(update.added), latest.files
    return update.added, []


def _note(change: Change, stamp: str, contents: Contents, whole: bool) -> Note:
    created = time.time_ns() // 1000
    return Note(**change.model_dump(), created=created, stamp=stamp, contents=contents, whole=whole)


def _check_present(folder: Location, files: Sequence[ShardFile]) -> None:
    if not {file.location.name for file in files} <= set(folder.names()):
        raise UserError(
            f"Files that the workers wrote are not in {folder}. Either the nodes do not share this "
            "store, or `vsray clean` took this job for dead. Nothing was stored; run it again."
        )


def _remove_strays(folder: Location, files: Sequence[ShardFile]) -> None:
    """Remove what tasks wrote before they failed, and what attempts that lost the race did."""
    for name in set(folder.names()) - {file.location.name for file in files}:
        (folder / name).delete()
    folder.prune()


def _discard(log: Log, job: str) -> None:
    """Remove a job's files, unless a commit of the job's is in the log or may be."""
    if all(note and note.id != job for note in log.notes(log.latest())):
        log.folder(job).delete()
        for folder in (log.table / "data", log.table / delta.LOG, log.table, log.store.datasets):
            folder.prune()


def _crowded(name: str) -> UserError:
    return UserError(f"Other jobs are writing to the dataset {name} at the same time. Try again.")
