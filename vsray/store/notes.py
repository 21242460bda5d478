"""The note that vsray leaves on each commit of a dataset."""

import json

from vsray.store.contents import Contents, Record
from vsray.store.root import FORMAT


class Change(Record):
    """Who made a version, and why."""

    id: str
    """The job's id. The files that it wrote are in a folder of that name."""
    request: str
    """A hash of what was asked, by which a job that is run again knows its own versions."""
    command: str
    description: str
    """What happened, in words, for `history`."""


class Note(Change):
    format: int = FORMAT
    created: int
    """In microseconds since 1970."""
    stamp: str
    """Identifies the version's content. A restored version has the stamp of its original."""
    contents: Contents
    whole: bool
    """Whether `contents` is all that the version holds, or only what this commit adds."""
    actions: int = 0
    """How many files the commit adds and removes, which shows if it was cut short."""
    files: str = ""
    """A checksum of the names of the version's files, which shows if an earlier commit is lost."""

    def to_json(self) -> str:
        """Return the note without its defaults, apart from the format."""
        stored = self.model_dump(mode="json", exclude_defaults=True)
        return json.dumps(stored | {"format": self.format}, separators=(",", ":"))
