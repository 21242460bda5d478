"""Ids and names that one or several columns give."""

import re
import unicodedata
from dataclasses import dataclass
from typing import Self

from vsray.network import Array
from vsray.sources import numerals
from vsray.sources.headers import Header
from vsray.sources.sheets import Cells, Row

_FIELD = re.compile(r"\{(.+?)(?::(\d*)d)?\}")
_SPREADSHEET_MARKS = re.compile(r"""^'(?=[-=+@\d])|^="(.*)"$""")
_AS_NUMBER = re.compile(r"(0|[1-9]\d*)[.,]0|[1-9]\d{0,2}( \d{3})+")
_ODD_SPACES = str.maketrans("\u00a0\u2007\u2009\u202f", "    ", "\u200b\ufeff")


def as_id(text: str) -> str:
    """Return an id without what spreadsheets and web pages do to it, such as 1001.0 for 1001."""
    if not text.isascii():
        text = unicodedata.normalize(
            "NFKC" if text.isdigit() else "NFC", text.translate(_ODD_SPACES)
        )
    text = _SPREADSHEET_MARKS.sub(lambda match: match[1] or "", text.strip())
    return numerals.as_digits(text) if _AS_NUMBER.fullmatch(text) else text


@dataclass(frozen=True)
class Label:
    """How a row's cells make its station's id or its variable's name."""

    columns: tuple[int, ...]
    texts: tuple[str, ...] = ("", "")
    """The fixed text before, between and after the columns."""
    digits: tuple[int, ...] = (0,)
    """For each column that is a number, the digits to which it is padded. With 0 it is text."""

    @classmethod
    def of(cls, columns: list[int], joint: str = "-") -> Self:
        between = [joint for _ in columns[1:]]
        return cls(tuple(columns), ("", *between, ""), tuple(0 for _ in columns))

    @classmethod
    def parse(cls, header: Header, text: str, joint: str = "-") -> Self:
        """Read a column's name, several as `site,lane`, or a pattern such as `{town:03d}{site}`."""
        if text in header.names:
            return cls.of([header.named(text)])
        if not (fields := list(_FIELD.finditer(text))):
            return cls.of([header.named(name.strip()) for name in text.split(",")], joint)
        return cls(
            tuple(header.named(field[1]) for field in fields),
            tuple(_FIELD.split(text)[::3]),
            tuple(0 if field[2] is None else int(field[2] or 1) for field in fields),
        )

    def text(self, cells: Row) -> str:
        """Return the label of a row, given its cells in these columns. Without the first, it has
        none: a lane or a direction alone would merge different sites."""
        if not cells[0]:
            return ""
        pieces = [self.texts[0]]
        for cell, digits, after in zip(cells, self.digits, self.texts[1:], strict=True):
            part = numerals.as_digits(as_id(cell)) if digits else as_id(cell)
            pieces += [str(int(part)).zfill(digits) if digits and part.isdecimal() else part, after]
        return "".join(pieces)

    def distinct(self, cells: Cells) -> tuple[list[str], Array]:
        """Return the rows' labels, and which of them each row has. A label may occur twice."""
        combinations, index = cells.combinations(self.columns)
        if self == Label(self.columns):  # the common case, and there may be thousands
            return [text if text.isalnum() and text.isascii() else as_id(text)
                    for (text,) in combinations], index  # fmt: skip
        return list(map(self.text, combinations)), index
