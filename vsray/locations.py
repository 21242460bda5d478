"""A place for files, on a local disk or on S3."""

import errno
import os
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import Self

import pyarrow as pa
from pyarrow import fs

from vsray import s3
from vsray.errors import UserError

_S3 = "s3://"


def is_url(text: str) -> bool:
    return bool(re.match(r"[a-zA-Z][a-zA-Z0-9+]+://", text))


@dataclass(frozen=True, order=True)
class Location:
    uri: str
    """An absolute path, or `s3://bucket/key`. It means the same in every process."""

    @classmethod
    def parse(cls, text: str | os.PathLike[str]) -> Self:
        text = os.fspath(text).removeprefix("file://")
        if not is_url(text):
            return cls(str(Path(text).expanduser().resolve()))
        if not re.fullmatch(r"s3://[\w.-]+(/[^@]*)?", text) or re.search(r"\?\w+=", text):
            # The text is not repeated, since it may hold a secret.
            raise UserError(
                "A location is a path or s3://bucket/prefix. Give credentials and the endpoint in "
                "the AWS_* environment variables, never in the location."
            )
        return cls(text.rstrip("/"))

    def __str__(self) -> str:
        return self.uri

    def __truediv__(self, name: str) -> Self:
        return type(self)(f"{self.uri}/{name}")

    @property
    def is_local(self) -> bool:
        return not self.uri.startswith(_S3)

    @property
    def portable_filesystem(self) -> fs.FileSystem:
        """Its file system for Ray, which sends that to other nodes. It holds no credentials."""
        return fs.LocalFileSystem() if self.is_local else s3.portable(self._bucket)

    @property
    def filesystem(self) -> fs.FileSystem:
        """Its file system for this process, and for now."""
        return fs.LocalFileSystem() if self.is_local else s3.arrow(self._bucket)

    @property
    def _bucket(self) -> str:
        return self.path.partition("/")[0]

    @property
    def path(self) -> str:
        return self.uri.removeprefix(_S3)

    @property
    def name(self) -> str:
        return Path(self.path).name

    @property
    def parent(self) -> Self:
        return type(self)(self.uri.rpartition("/")[0] or "/")

    def info(self) -> fs.FileInfo:
        return self.filesystem.get_file_info(self.path)

    def exists(self) -> bool:
        return bool(self.info().type != fs.FileType.NotFound)

    def is_folder(self) -> bool:
        return bool(self.info().type == fs.FileType.Directory)

    def folders(self) -> list[Self]:
        listed = self._listed(recursive=False)
        return [child for child, info in listed if info.type == fs.FileType.Directory]

    def files(self) -> dict[Self, fs.FileInfo]:
        """Return every file below this folder."""
        return {child: info for child, info in self._listed(recursive=True) if info.is_file}

    def names(self) -> list[str]:
        """Return the names of what is in this folder."""
        if not self.is_local:
            return [child.name for child, _ in self._listed(recursive=False)]
        try:
            return sorted(os.listdir(self.path))
        except (FileNotFoundError, NotADirectoryError):
            return []

    def _listed(self, recursive: bool) -> list[tuple[Self, fs.FileInfo]]:
        selector = fs.FileSelector(self.path, allow_not_found=True, recursive=recursive)
        entries = sorted(self.filesystem.get_file_info(selector), key=lambda info: info.path)
        return [(type(self)(("" if self.is_local else _S3) + info.path), info) for info in entries]

    def open(self) -> pa.NativeFile:
        return self.filesystem.open_input_file(self.path)

    def read(self) -> bytes:
        if not self.is_local:
            return s3.read(self.path)
        with self.open() as file:
            return bytes(file.read())

    def write(self, content: bytes | pa.Buffer) -> None:
        with self.writer() as file:
            file.write(content)

    def copy_from(self, source: "Location") -> None:
        with source.open() as file, self.writer() as copy:
            shutil.copyfileobj(file, copy, 2**23)

    @contextmanager
    def writer(self) -> Iterator[pa.NativeFile]:
        """Yield a stream whose content appears here whole or not at all, even in a power cut."""
        if self.is_local:
            with self._draft() as draft:
                with pa.OSFile(str(draft), "wb") as file:
                    yield file
                _sync(draft)
                draft.replace(self.path)
        else:
            # S3 would publish half a stream on closing it, so nothing is sent until all is there.
            with SpooledTemporaryFile(2**26) as spool:
                yield pa.PythonFile(spool, "w")
                spool.seek(0)
                s3.write(self.path, spool)

    def create(self, content: bytes) -> bool:
        """Write unless it exists. Of several processes that try at once, exactly one writes.

        It gets True. On S3 so does one with the same content, which a lost reply looks like.
        """
        if not self.is_local:
            return s3.write_if_absent(self.path, content)
        with self._draft() as draft, suppress(FileExistsError):
            draft.write_bytes(content)
            _sync(draft)
            os.link(draft, self.path)
            return True
        return False

    @contextmanager
    def _draft(self) -> Iterator[Path]:
        """Yield a hidden path beside this one. Afterwards the folder's entries are on the disk."""
        draft = Path(self.path).with_name(f".{uuid.uuid4().hex}.draft")
        new_folders = list(takewhile(lambda folder: not folder.exists(), draft.parents))
        draft.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield draft
        finally:
            draft.unlink(missing_ok=True)
        for entry in (draft, *new_folders):
            _sync(entry.parent)

    def delete(self) -> None:
        """Delete a file, or a folder with all in it. What is already gone is no error."""
        if not self.is_local:
            (s3.delete_file if self.info().is_file else s3.delete_folder)(self.path)
            return
        with suppress(FileNotFoundError):
            remove = self.filesystem.delete_dir if self.is_folder() else self.filesystem.delete_file
            remove(self.path)

    def prune(self) -> None:
        """Remove a local folder if it is empty."""
        if self.is_local:
            with suppress(OSError):
                os.rmdir(self.path)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        # Some network file systems cannot sync a folder, and say so with this code.
        if error.errno != errno.EINVAL:
            raise
    finally:
        os.close(descriptor)
