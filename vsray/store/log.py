"""A dataset's log, checked as it is read, so that damage never passes for less data.

Every commit is copied to a second folder. The copy shows that a commit is missing, and mends it.
The latest version is also kept summed up, so that opening it does not replay the whole log.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from pydantic import TypeAdapter

from vsray.errors import Damaged
from vsray.hashes import checksum
from vsray.locations import Location
from vsray.store import cache, delta, format1
from vsray.store.contents import Contents
from vsray.store.notes import Note
from vsray.store.root import Store, checked_name
from vsray.store.shards import ShardFile

# Delta's tools leave alone the names that begin with an underscore.
_COPIES = "_log_copy"
_SUMMARY = "_summary"
_LOST = "lost"
"""The note that stands for a commit which could not be mended, so that its number is not reused."""


class Version(NamedTuple):
    number: int
    note: Note
    contents: Contents
    files: list[ShardFile]


class _Summary(NamedTuple):
    """A version as it is summed up, with the id of the job that made it and a row for each file."""

    number: int
    job: str
    contents: Contents
    files: list[dict[str, Any]]


_SUMMARY_JSON = TypeAdapter(_Summary)


@dataclass(frozen=True)
class Log:
    store: Store
    name: str

    @property
    def table(self) -> Location:
        return self.store.datasets / checked_name(self.name)

    def folder(self, job: str) -> Location:
        """Return the folder for all that a job writes to this dataset."""
        return self.table / "data" / job

    def latest(self) -> int | None:
        """Return the last version that there is a trace of, or None if there is no dataset."""
        traces = delta.versions(self.table, _COPIES)
        if self._summary:
            traces.add(self._summary.number)
        if traces:
            return max(traces | delta.versions(self.table))
        # Format 1 kept no copies. There, a lost commit leaves a finished ingest's folder behind.
        # The jobs' claims are read before the log, so that one which ends meanwhile is in either.
        folders = set((self.table / "data").names()) - set(self.store.jobs.names())
        latest = max(delta.versions(self.table), default=-1)
        notes = self.notes(latest)
        if None not in notes:
            folders -= {note.id for note in notes if note}
            latest += sum(format1.was_committed(self.folder(job)) for job in folders)
        return None if latest < 0 else latest

    def read(self, number: int) -> Version:
        """Return a version, or raise `Damaged` with the remedy."""
        try:
            return self._replay(number)
        except Damaged as error:
            raise Damaged(f"{error} {self._remedy(number)}") from error

    def note(self, number: int) -> Note | None:
        """Return a version's note, or None if that cannot be read."""
        try:
            return self._commit(number)[0]
        except Damaged:
            return None

    def notes(self, latest: int | None) -> list[Note | None]:
        """Return the note of each version up to the latest."""
        return [] if latest is None else [self.note(number) for number in range(latest + 1)]

    def append(self, version: Version, before: Sequence[ShardFile]) -> bool:
        """Commit a version on top of those files, unless another writer has taken its number."""
        added = set(version.files) - set(before)
        removed = set(before) - set(version.files)
        checks = {"actions": len(added) + len(removed), "files": _checksum_of(version.files)}
        note = version.note.model_copy(update=checks)
        content = delta.encode(self.table, version.number, note.to_json(), added, removed)
        file = delta.commit_file(self.table, version.number)
        self.store.mark()
        if not file.create(content):
            return False
        # The version exists by now, so a full disk must not make the job say that it failed.
        with suppress(OSError):
            self._copy_commits()
        self._sum_up(version)
        return True

    def mend(self, latest: int) -> int:
        """Put back from their copies the commits that are damaged, and return how many were."""
        mended = 0
        for number in range(latest + 1):
            if self._is_sound(number, _COPIES) and not self._is_sound(number):
                copy = delta.commit_file(self.table, number, _COPIES)
                delta.commit_file(self.table, number).write(copy.read())
                mended += 1
        return mended

    def merges(self, latest: int) -> dict[ShardFile, list[ShardFile]]:
        """Return each file that took the place of several, with those, the earliest first."""
        known: dict[Location, ShardFile] = {}
        merges: dict[ShardFile, list[ShardFile]] = {}
        for number in filter(self._is_sound, range(latest + 1)):
            commit = self._commit(number)[1]
            removed = defaultdict(list)
            for file in filter(None, map(known.get, commit.removed)):
                removed[file.variable, file.shard].append(file)
            for file in commit.added:
                parts = removed[file.variable, file.shard]
                if len(parts) > 1 and sum(part.rows for part in parts) == file.rows:
                    merges.setdefault(file, parts)
                known[file.location] = file
        return merges

    def give_up(self, latest: int) -> list[ShardFile]:
        """Mark as lost the commits that cannot be read, and return the files that the log lists."""
        files: dict[Location, ShardFile] = {}
        for number in range(latest + 1):
            if not self._is_sound(number):
                lost = delta.encode(self.table, number, _LOST)
                delta.commit_file(self.table, number).write(lost)
            _apply(self._commit(number)[1], files)
        return list(files.values())

    def _replay(self, number: int) -> Version:
        commit = self._commit(number)
        first, contents, files = self._start_of_replay(number)
        for earlier in range(first, number + 1):
            note, actions = commit if earlier == number else self._commit(earlier)
            _apply(actions, files)
            if note and note.whole:
                contents = note.contents
            else:
                contents = contents.plus(note.contents) if contents and note else None
        note = commit[0]
        if contents is None or note is None or note.files not in ("", _checksum_of(files.values())):
            raise Damaged(f"Version {number} of the dataset {self.name} was lost.")
        return Version(number, note, contents, list(files.values()))

    def _commit(self, number: int, folder: str = delta.LOG) -> tuple[Note | None, delta.Commit]:
        """Return a commit's note, which is None if it was given up as lost, and its actions."""
        file = delta.commit_file(self.table, number, folder)
        try:
            commit = delta.decode(self.table, file.read())
            if commit.note == _LOST:
                return None, commit
            stored = json.loads(commit.note)
            if "format" in stored:
                note = Note.model_validate(stored)
            else:
                note = format1.note(self.table, number, stored)
        except FileNotFoundError:
            raise Damaged(f"{file} is missing.") from None
        except (ValueError, KeyError, TypeError) as error:
            raise Damaged(f"{file} is damaged, or was not written by vsray.") from error
        if len(commit.added) + len(commit.removed) < note.actions:
            raise Damaged(f"{file} is cut short.")
        return note, commit

    def _is_sound(self, number: int, folder: str = delta.LOG) -> bool:
        try:
            self._commit(number, folder)
        except Damaged:
            return False
        return True

    def _remedy(self, number: int) -> str:
        sound = 0
        while sound <= number and (self._is_sound(sound) or self._is_sound(sound, _COPIES)):
            sound += 1
        restore = f"`vsray restore {self.name} --version"
        if sound > number and all(map(self._is_sound, range(sound))):
            return f"`vsray history {self.name}` lists the others."
        if sound > number:
            return f"Nothing is lost: {restore} {self.latest()}` mends the log from its copy."
        if sound > 0:
            return (
                f"Put it back from a backup. Or go back to the last whole version with {restore} "
                f"{sound - 1}`, and ingest the later files again."
            )
        return (
            f"Put it back from a backup. Or start afresh with `vsray drop {self.name}`, and ingest "
            "the files again."
        )

    def _copy_commits(self) -> None:
        """Copy the sound commits that have no copy yet, the oldest first."""
        uncopied = delta.versions(self.table) - delta.versions(self.table, _COPIES)
        for number in filter(self._is_sound, sorted(uncopied)):
            copy = delta.commit_file(self.table, number, _COPIES)
            copy.write(delta.commit_file(self.table, number).read())

    def _sum_up(self, version: Version) -> None:
        prefix = f"{self.table.uri}/"
        files = [
            vars(file) | {"location": file.location.uri.removeprefix(prefix)}
            for file in version.files
        ]
        summary = _Summary(version.number, version.note.id, version.contents, files)
        content = _SUMMARY_JSON.dump_json(summary, exclude_defaults=True)
        cache.remember(self.table / _SUMMARY, content)

    @cached_property
    def _summary(self) -> _Summary | None:
        """The summary as it was first read. A stale one only makes the replay longer."""
        stored = cache.recall(self.table / _SUMMARY)
        return _SUMMARY_JSON.validate_json(stored) if stored else None

    def _start_of_replay(
        self, number: int
    ) -> tuple[int, Contents | None, dict[Location, ShardFile]]:
        """Return the first commit to replay for a version, and the contents and files before it."""
        summary = self._summary
        note = self._commit(summary.number)[0] if summary and summary.number <= number else None
        if summary is None or note is None or note.id != summary.job:
            return 0, None, {}
        table = self.table
        files = [ShardFile(**row | {"location": table / row["location"]}) for row in summary.files]
        return summary.number + 1, summary.contents, {file.location: file for file in files}


def _checksum_of(files: Iterable[ShardFile]) -> str:
    names = sorted(file.location.uri.rpartition("/")[2] for file in files)
    return checksum(" ".join(names).encode())


def _apply(commit: delta.Commit, files: dict[Location, ShardFile]) -> None:
    for location in commit.removed:
        files.pop(location, None)
    files.update({file.location: file for file in commit.added})
