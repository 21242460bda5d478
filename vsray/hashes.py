"""Hashes that identify things, and checksums that show damage."""

import hashlib
import json
import zlib
from typing import Any


def hashed(*parts: Any) -> str:
    """Return the SHA-256 of some JSON values, in hexadecimal."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()


def checksum(content: bytes) -> str:
    """Return the CRC-32 of some bytes, as eight hexadecimal digits."""
    return f"{zlib.crc32(content):08x}"
