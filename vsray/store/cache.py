"""Results that can be computed again. An entry that is damaged counts as absent."""

from contextlib import suppress

from vsray.hashes import checksum
from vsray.locations import Location

_CHECKSUM_LENGTH = 8


def recall(file: Location) -> bytes | None:
    """Return what `remember` stored, or None if that is missing or damaged."""
    try:
        stored = file.read()
    except FileNotFoundError:
        return None
    content = stored[_CHECKSUM_LENGTH:]
    return content if stored[:_CHECKSUM_LENGTH] == checksum(content).encode() else None


def remember(file: Location, content: bytes) -> None:
    # A store that is full, or only readable, merely costs time.
    with suppress(OSError):
        file.write(checksum(content).encode() + content)
