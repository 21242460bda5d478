"""From what a user names (files, folders, globs, URLs, archives) to streams of bytes."""

import fnmatch
import glob
import gzip
import hashlib
import io
import re
import tarfile
import urllib.request
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import PurePosixPath
from typing import IO, Any
from urllib.parse import unquote, urlsplit

from vsray.errors import UserError
from vsray.locations import Location
from vsray.sources import limits

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_ARCHIVES = (".zip", ".tar", ".tar.gz", ".tgz")
PARQUET = (".parquet", ".pq")
JSON = (".json", ".jsonl", ".ndjson", ".geojson")
NETCDF = (".nc", ".nc4", ".cdf")
_TABLES = (".csv", ".tsv", ".txt", ".dat", *PARQUET, *WORKBOOKS, *JSON, *NETCDF)
_READABLE = (*_TABLES, ".gz", *_ARCHIVES)
_DAMAGE = (zipfile.BadZipFile, tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError)


@dataclass(frozen=True)
class Source:
    """One table's bytes: a file, or a member of an archive."""

    location: Location
    label: str
    """How messages and the store name it. It never holds a URL's password or query."""
    size: int
    """In bytes, unpacked if an archive tells that."""
    member: str | None = None
    incidental: bool = False
    """It came along in a folder or an archive, so it may be a read-me rather than data."""

    @property
    def name(self) -> str:
        """The file's own name, without `.gz`."""
        name = PurePosixPath(self.member or self.location.name).name
        return re.sub(r"(?i)\.gz$", "", name)

    @property
    def stem(self) -> str:
        return PurePosixPath(self.name).stem

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.name).suffix.lower()

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The unpacked bytes. Damage that shows while reading them is a `UserError`."""
        with _damage_named(self.label), ExitStack() as stack:
            file = stack.enter_context(self.location.open())
            packed = file.size()
            if self.member and self.location.name.lower().endswith(".zip"):
                file = stack.enter_context(zipfile.ZipFile(file)).open(self.member)
            elif self.member:
                archive = stack.enter_context(tarfile.open(fileobj=file))
                file = archive.extractfile(next(m for m in archive if m.name == self.member))
            if (self.member or self.location.name).lower().endswith(".gz"):
                file = _Metered(gzip.GzipFile(fileobj=file), packed, self.label)
            yield file


class _Metered(io.BufferedIOBase):
    """A gzip stream does not tell its size, so it is measured as it unpacks."""

    def __init__(self, file: gzip.GzipFile, packed: int, label: str) -> None:
        self.file = file
        self.packed = packed
        self.label = label

    def readable(self) -> bool:
        return True

    def read(self, size: int | None = -1) -> bytes:
        if size is None or size < 0:
            return b"".join(iter(lambda: self.read(2**24), b""))
        content = self.file.read(size)
        check_unpacked(self.label, self.file.tell(), self.packed)
        return content

    read1 = read


@contextmanager
def _damage_named(label: str) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise UserError(f"{label} is damaged or cut short ({error}). Get it again.") from error


def check_unpacked(label: str, size: int, packed: int, most: int = limits.UNPACKED_BYTES) -> None:
    if size > min(most, max(limits.SMALL_BYTES, limits.PACKING_RATIO * packed)):
        raise UserError(
            f"{label} unpacks to {size / 2**20:,.0f} MiB or more. The limit is {most // 2**30} "
            f"GiB, and {limits.PACKING_RATIO} times its packed size. Unpack it and split it."
        )


def is_web(name: str) -> bool:
    return name.lower().startswith(("http://", "https://"))


def public(name: str) -> str:
    """A URL without its password and query, either of which may be a secret."""
    if not is_web(name):
        return name
    url = urlsplit(name)
    return f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path}"


def matches(name: str) -> list[tuple[Location, bool]]:
    """The files that a path, folder or glob stands for, in order, and which were not named."""
    place = Location.parse(name)
    if place.is_folder():
        files = [
            (file, True) for file in place.files() if _is_readable(file.uri.removeprefix(place.uri))
        ]
    elif place.exists():
        files = [(place, False)]
    elif place.is_local:
        paths = map(Location, sorted(glob.glob(place.uri, recursive=True)))
        files = [(path, False) for path in paths if not path.is_folder()]
    else:
        folder = Location(re.split(r"[*?\[]", place.uri)[0].rpartition("/")[0])
        depth = None if "**" in place.uri else place.uri.count("/")
        files = [
            (file, False)
            for file in folder.files()
            if fnmatch.fnmatchcase(file.uri, place.uri) and depth in (None, file.uri.count("/"))
        ]
    if not files:
        what = "holds no table" if place.is_folder() else "does not exist"
        raise UserError(f"{name} {what}. Check the path.")
    return files


def expand(names: Sequence[str], scratch: Location) -> list[Source]:
    """Every table that `names` stand for. URLs are downloaded into `scratch`, once."""
    sources: list[Source] = []
    for number, name in enumerate(names):
        if is_web(name):
            place = _download(name, scratch / f"web{number}")
            sources += _members(Source(place, public(name), place.info().size))
        else:
            for place, incidental in matches(name):
                sources += _members(Source(place, place.name, place.info().size, None, incidental))
    return sources


def digest(location: Location) -> str:
    """SHA-256 of a file as it is stored."""
    hasher = hashlib.sha256()
    with location.open() as file:
        buffer = memoryview(bytearray(min(file.size(), 2**22)))  # new memory is slow to fill
        while count := file.readinto(buffer):
            hasher.update(buffer[:count])
    return hasher.hexdigest()


def _is_hidden(path: str) -> bool:
    return any(part.startswith((".", "~$", "__MACOSX")) for part in PurePosixPath(path).parts)


def _is_readable(path: str) -> bool:
    return path.lower().endswith(_READABLE) and not _is_hidden(path)


def _lacks_ending(path: str) -> bool:
    """Detect a file such as `counts` or `counts.2021`, which may well be a table of text."""
    has_ending = re.search(r"\.[A-Za-z]\w{0,7}$", PurePosixPath(path).name)
    return not (has_ending or path.endswith("/") or _is_hidden(path))


def _members(source: Source) -> list[Source]:
    packed = source.size
    if not source.location.name.lower().endswith(_ARCHIVES):
        check_unpacked(source.label, packed, packed)
        return [source]
    members = []
    unpacked = 0
    with _damage_named(source.label), source.location.open() as file:
        for count, (member, size) in enumerate(_listed(file, source)):
            unpacked += size
            check_unpacked(source.label, unpacked, packed)
            if count >= limits.MEMBERS:
                raise UserError(f"{source.label} holds over {limits.MEMBERS:,} files. Split it.")
            if _is_readable(member) and member.lower().endswith(_ARCHIVES):
                raise UserError(f"{source.label} holds another archive, {member}. Unpack it first.")
            if _is_readable(member) or _lacks_ending(member):
                members.append((member, size))
    if not members:
        raise UserError(
            f"{source.label} holds no table ({', '.join(_TABLES)}). If one has another ending, "
            "unpack it and name that file."
        )
    return [
        Source(source.location, f"{source.label}/{member}", size, member, len(members) > 1)
        for member, size in sorted(members)
    ]


def _listed(file: Any, source: Source) -> Iterator[tuple[str, int]]:
    if not source.location.name.lower().endswith(".zip"):
        with tarfile.open(fileobj=file) as archive:
            yield from ((member.name, member.size) for member in archive if member.isfile())
        return
    for entry in zipfile.ZipFile(file).infolist():
        if entry.flag_bits & 1 or entry.compress_type not in (0, 8, 12, 14):
            raise UserError(f"{source.label} is encrypted or oddly packed. Unpack it first.")
        yield entry.filename, entry.file_size


def _download(url: str, folder: Location) -> Location:
    if urlsplit(url).username:
        raise UserError(f"{public(url)} has a password in it. Download the file yourself.")
    try:
        with urllib.request.urlopen(url, timeout=60) as reply:
            name = reply.headers.get_filename() or unquote(urlsplit(reply.url).path)
            name = PurePosixPath(name.replace("\\", "/")).name.lstrip(".")
            place = folder / (name or "download.csv")
            size = 0
            check_unpacked(public(url), reply.length or 0, reply.length or 0)
            with place.writer() as file:
                while chunk := reply.read(2**22):
                    size += file.write(chunk)
                    check_unpacked(public(url), size, size)
                if reply.length:
                    raise UserError(f"The download of {public(url)} was cut short. Try again.")
    except (OSError, HTTPException, ValueError) as error:
        cause = getattr(error, "reason", None) or type(error).__name__
        raise UserError(f"Cannot download {public(url)}: {cause}.") from None
    return place
