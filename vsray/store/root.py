"""The store's root: its format version, its names, and the jobs at work in it."""

import json
import os
import re
import threading
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Self

from vsray.errors import Damaged, UserError
from vsray.locations import Location

FORMAT = 2
HEARTBEAT_SECONDS = 10
SILENCE_SECONDS = 600
"""A job that has not been heard from for this long is taken for dead."""
WORK_ID = re.compile(r"[0-9a-f]{12}")
_BEAT = b"alive"
"""The content of a heartbeat. It never changes, since nodes know the store by that file's size."""
_NAME = re.compile(r"\w(?:[\w.-]{0,98}\w)?")


def is_name(name: str) -> bool:
    return bool(_NAME.fullmatch(name))


def checked_name(name: str) -> str:
    """Return a dataset's or a run's name, unless it could not be a folder's."""
    if not is_name(name):
        raise UserError(
            f"{name[:120]!r} cannot be a name. Use up to 100 letters, digits and underscores, with "
            "hyphens or points between them."
        )
    return name


@dataclass(frozen=True)
class Work:
    """One job's claim on the store. Whatever it writes lies in folders named after its id."""

    id: str
    scratch: Location
    """Seen by every node, and removed when the job ends."""


@dataclass(frozen=True)
class Store:
    root: Location
    pinned: Mapping[str, int] = field(default_factory=dict)
    """By dataset, the version that is read when none is asked for, in place of the latest."""

    @classmethod
    def open(cls, where: str | os.PathLike[str] | None = None) -> Self:
        """Open `where`, else `VSRAY_STORE`, else `./vsray-store`. Opening writes nothing."""
        store = cls(Location.parse(where or os.environ.get("VSRAY_STORE") or "vsray-store"))
        if store.root.info().is_file:
            raise UserError(f"The store {store.root} is a file. Give a folder with --store.")
        if store._format() > FORMAT:
            raise UserError(
                f"The store {store.root} was written by a later vsray. Upgrade this one."
            )
        return store

    @property
    def _marker(self) -> Location:
        return self.root / "vsray-store.json"

    def _format(self) -> int:
        """Return the latest format that was written here, or 0 if nothing was."""
        try:
            return int(json.loads(self._marker.read())["format"])
        except FileNotFoundError:
            return 0
        except (ValueError, KeyError, TypeError) as error:
            raise Damaged(
                f"{self._marker} is damaged. It holds only the store's format, so delete it, and "
                "vsray will write it again."
            ) from error

    def unpinned(self) -> Self:
        return replace(self, pinned={})

    @property
    def datasets(self) -> Location:
        return self.root / "datasets"

    @property
    def runs(self) -> Location:
        return self.root / "runs"

    @property
    def sweeps(self) -> Location:
        return self.root / "sweeps"

    @property
    def cache(self) -> Location:
        return self.root / "cache"

    @property
    def jobs(self) -> Location:
        return self.root / "work"

    def owns(self, place: Location) -> bool:
        """Tell whether a place is among the store's own files, which only the store may write."""
        parts = (self._marker, self.datasets, self.runs, self.sweeps, self.cache)
        return any(f"{place.uri}/".startswith(f"{each.uri}/") for each in parts)

    def mark(self) -> None:
        """Record the format before anything is stored in it, so that an older vsray stays out."""
        if self._format() < FORMAT:
            self._marker.write(json.dumps({"format": FORMAT}).encode())

    @contextmanager
    def work(self) -> Iterator[Work]:
        """Hold a claim with a heartbeat, by which `clean` can tell it from a dead job's."""
        identifier = uuid.uuid4().hex[:12]
        work = Work(identifier, self.jobs / identifier)
        fresh = not self.root.exists()
        done = threading.Event()
        alive = work.scratch / "alive"

        def beat() -> None:
            while not done.wait(HEARTBEAT_SECONDS):
                with suppress(OSError):  # the job will meet the same fault, and report it
                    alive.write(_BEAT)

        heart = threading.Thread(target=beat, daemon=True)
        heart.start()
        try:
            _claim(alive)
            yield work
        finally:
            done.set()
            heart.join()
            with suppress(OSError):
                work.scratch.delete()
            self.jobs.prune()
            if fresh:
                self.root.prune()

    def live_jobs(self, silence_seconds: float) -> set[str]:
        """Return the ids of the jobs that have been heard from within that time."""
        with self.work() as probe:
            # The store's own clock, since this machine's may differ from it.
            now = (probe.scratch / "alive").info().mtime_ns or time.time_ns()
            return {
                file.uri.removeprefix(self.jobs.uri).split("/")[1]
                for file, info in self.jobs.files().items()
                if now - info.mtime_ns < silence_seconds * 1e9
            } - {probe.id}


def _claim(file: Location) -> None:
    """Write a job's first file, which shows before any work that the store can keep its result."""
    file.create(_BEAT)
    if file.create(b"another"):
        raise UserError(
            "The store's server ignores conditional writes (If-None-Match), so two jobs could "
            "overwrite each other's results. Use a server that supports them."
        )
