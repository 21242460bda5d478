"""The rows below a header, with any columns of times or stations unrolled into rows."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from vsray.sources.account import Account
from vsray.sources.options import is_like
from vsray.sources.sheets import Cells, Sheet, as_text

_MOST_CELLS = 2**21  # unrolled at a time


@dataclass(frozen=True)
class Block:
    """Columns that differ only in their time, station or statistic, which their headings tell.

    Unrolled, the table has its other columns, and then a label, a value and perhaps a flag.
    """

    role: str
    """What the labels are: `hour`, `day`, `station` or `variable`."""
    labels: tuple[str, ...]
    headings: tuple[str, ...]
    values: tuple[int, ...]
    flags: tuple[int, ...] = ()
    """The column of each value's flag, if they have flags."""
    starts: bool = False
    """Whether the labels are known to be the starts of their intervals."""

    @property
    def sampled(self) -> list[int]:
        """The places that a header's first rows show: enough for their step and their end."""
        return sorted({place % len(self.labels) for place in (0, 1, 2, -2, -1)})

    def others(self, width: int) -> list[int]:
        return sorted(set(range(width)) - {*self.values, *self.flags})


@dataclass(frozen=True)
class Body:
    sheet: Sheet
    skip: int
    """The rows before the first reading."""
    width: int
    block: Block | None = None
    only: dict[int, str] = field(default_factory=dict)
    """By column of the sheet, the pattern that a row must fit to be read."""

    def cells(self, wanted: Sequence[int], account: Account | None = None) -> Iterator[Cells]:
        """Yield the wanted columns, and count the sheet's rows in `account`."""
        needed = sorted({*self._in_sheet(wanted), *self.only})
        for whole in self.sheet.cells(self.skip, self.width, needed):
            cells = self._selected(whole)
            if account:
                account.rows += len(whole)
                account.other_lines += Counter({"not asked for": len(whole) - len(cells)})
            if self.block is None:
                yield cells
                continue
            step = max(_MOST_CELLS // len(self.block.labels), 1)
            for start in range(0, len(cells), step):
                rows = np.arange(start, min(start + step, len(cells)))
                part = cells if len(rows) == len(cells) else cells.take(rows)
                yield self._unrolled(part, self.block, wanted)

    def _in_sheet(self, wanted: Sequence[int]) -> list[int]:
        if self.block is None:
            return list(wanted)
        others = [(column,) for column in self.block.others(self.width)]
        sources = [*others, self.block.values[:1], self.block.values, self.block.flags]
        return [column for number in wanted for column in sources[number]]

    def _selected(self, cells: Cells) -> Cells:
        for column, pattern in self.only.items():
            texts, index = cells.distinct(column)
            fits = np.array([fits_row(text, pattern) for text in texts], bool)
            cells = cells.take(np.flatnonzero(fits[index]))
        return cells

    def _unrolled(self, cells: Cells, block: Block, wanted: Sequence[int]) -> Cells:
        """Return a row for each value of the block, in the order of the file."""
        row, place = np.divmod(np.arange(len(cells) * len(block.labels)), len(block.labels))
        others = block.others(self.width)
        columns = {}
        for number in wanted:
            if number < len(others):
                columns[number] = cells.columns[others[number]].dictionary_encode().take(row)
            elif number == len(others):
                columns[number] = pa.array(block.labels).dictionary_encode().take(place)
            else:
                sources = block.values if number == len(others) + 1 else block.flags
                stacked = _stacked([cells.columns[column] for column in sources])
                columns[number] = stacked.take(place * len(cells) + row)
        return Cells(columns, cells.lines[row])


def fits_row(text: str, pattern: str) -> bool:
    """Tell whether a cell has the value that --rows asks for."""
    return is_like(text, pattern) if "*" in pattern else text.casefold() == pattern.casefold()


def _stacked(columns: list[pa.Array]) -> pa.Array:
    if len({column.type for column in columns}) == 1:
        return pa.concat_arrays(columns)
    return pa.concat_arrays([as_text(column) for column in columns])
