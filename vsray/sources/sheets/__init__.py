"""A file as rows of cells, before any column has a meaning."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from vsray.errors import UserError
from vsray.network import Array
from vsray.sources.files import Source

Row = list[str]
HEAD_ROWS = 400


@dataclass(frozen=True)
class Cells:
    """A stretch of rows."""

    columns: dict[int, pa.Array]
    """The columns by their position in the header. They hold text, except from Parquet."""
    lines: Array
    """Where each row is in the file, counted from 1."""

    _distinct: dict[int, tuple[list[str], Array]] = field(default_factory=dict, repr=False)

    def __len__(self) -> int:
        return len(self.lines)

    def distinct(self, column: int) -> tuple[list[str], Array]:
        """A column's different values as trimmed text, and which of them each row has."""
        if column not in self._distinct:
            self._distinct[column] = distinct(self.columns[column])
        return self._distinct[column]

    def combinations(self, columns: Sequence[int]) -> tuple[list[Row], Array]:
        """Return the different sets of values in these columns, in the order in which they first
        occur, and which of them each row has."""
        parts = [self.distinct(column) for column in columns]
        if len(parts) == 1:
            return [[text] for text in parts[0][0]], parts[0][1]
        key = np.zeros(len(self), np.int64)
        for texts, index in parts:
            if key.max(initial=0) > 2**32:
                key = pd.factorize(key)[0]
            key = key * len(texts) + index
        rows = pd.factorize(key)[0]
        first = np.flatnonzero(np.diff(np.maximum.accumulate(rows), prepend=-1))
        values = ([texts[number] for number in index[first].tolist()] for texts, index in parts)
        return list(map(list, zip(*values, strict=True))), rows

    def take(self, rows: Array, wanted: Iterable[int] | None = None) -> Self:
        numbers = self.columns if wanted is None else wanted
        columns = {number: self.columns[number].take(rows) for number in numbers}
        return type(self)(columns, self.lines[rows])

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        columns = {
            number: pa.concat_arrays([part.columns[number] for part in parts])
            for number in parts[0].columns
        }
        return cls(columns, np.concatenate([part.lines for part in parts]))

    @classmethod
    def of(cls, rows: Sequence[Row], lines: Iterable[int], wanted: Iterable[int]) -> Self:
        """Make cells from rows of text. A short row is padded with blanks."""
        columns = {
            number: pa.array(
                [row[number] if number < len(row) else "" for row in rows], pa.string()
            )
            for number in wanted
        }
        return cls(columns, np.fromiter(lines, int))


class NoTable(UserError):
    """The sheet holds no readings at all: it may be a read-me among data files."""


class Sheet(ABC):
    delimiter = ""

    def __init__(self, source: Source, label: str = "") -> None:
        self.source = source
        self.label = label or source.label
        self.name = source.stem

    @property
    @abstractmethod
    def head(self) -> list[Row]:
        """The first rows, as trimmed text."""

    @abstractmethod
    def cells(self, skip: int, width: int, wanted: Sequence[int]) -> Iterator[Cells]:
        """The `wanted` columns of all rows after the first `skip`, whose header is `width` wide."""

    def zone_of(self, column: int) -> str | None:
        """The time zone that the file itself gives a column."""
        return None

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "head"}


class WholeSheet(Sheet):
    """A sheet that can only be read all at once."""

    @abstractmethod
    def rows(self, most: int | None = None) -> list[Row]:
        """Return all its rows as trimmed text, or at least the first `most`."""

    @cached_property
    def head(self) -> list[Row]:
        return self.rows(HEAD_ROWS)[:HEAD_ROWS]

    def cells(self, skip: int, width: int, wanted: Sequence[int]) -> Iterator[Cells]:
        rows = self.rows()[skip:]
        yield Cells.of(rows, range(skip + 1, skip + 1 + len(rows)), wanted)


def as_text(column: pa.Array) -> pa.Array:
    """Any column as text, with nothing for null."""
    if pa.types.is_nested(column.type):
        return pa.array(["[nested]"] * len(column))
    return column.cast(pa.string()).fill_null("")


def distinct(column: pa.Array) -> tuple[list[str], Array]:
    """A column's different values as trimmed text, and which of them each row has."""
    if pa.types.is_nested(column.type) or pa.types.is_null(column.type):
        column = as_text(column)
    if pa.types.is_dictionary(column.type):
        encoded = column.indices.dictionary_encode(null_encoding="encode")
        values = column.dictionary.take(encoded.dictionary)
    else:
        encoded = column.dictionary_encode(null_encoding="encode")
        values = encoded.dictionary
    return [text.strip() for text in as_text(values).to_pylist()], encoded.indices.to_numpy()
