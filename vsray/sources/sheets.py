"""A file as rows of cells, before any column has a meaning: delimited text, workbook or Parquet."""

import csv
import datetime
import io
import re
import zipfile
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import Any, Self

import charset_normalizer
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import python_calamine

from vsray import prefetch
from vsray.errors import UserError, unknown
from vsray.network import Array
from vsray.sources import limits
from vsray.sources.files import WORKBOOKS, Source, check_unpacked
from vsray.sources.options import ReadOptions

Row = list[str]
_HEAD_ROWS = 400
_HEAD_CHARACTERS = 2**20
_CHUNK = 2**24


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

    def take(self, rows: Array) -> Self:
        columns = {number: column.take(rows) for number, column in self.columns.items()}
        return type(self)(columns, self.lines[rows])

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


class Sheet(ABC):
    delimiter = ""

    def __init__(self, source: Source, label: str, incidental: bool) -> None:
        self.source = source
        self.label = label
        self.name = source.stem
        self.incidental = incidental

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


def sheets_of(source: Source, options: ReadOptions) -> list[Sheet]:
    if source.suffix in (".parquet", ".pq"):
        return [ParquetSheet(source, source.label, False)]
    if source.suffix not in WORKBOOKS:
        return [TextSheet(source, options.encoding)]
    tabs = _workbook(source).sheets_metadata
    if options.sheet and options.sheet not in [tab.name for tab in tabs]:
        raise unknown(f"sheet in {source.label} named", options.sheet, [tab.name for tab in tabs])
    shown = [tab.name for tab in tabs if tab.visible == python_calamine.SheetVisibleEnum.Visible]
    sheets = [WorkbookSheet(source, tab) for tab in ([options.sheet] if options.sheet else shown)]
    return [sheet for sheet in sheets if any(map(any, sheet.head))] or [*sheets[:1]]


class TextSheet(Sheet):
    def __init__(self, source: Source, encoding: str | None) -> None:
        super().__init__(source, source.label, source.incidental and source.suffix == ".txt")
        self.encoding = encoding or self._encoding()
        self.delimiter = _delimiter(self._first_lines())

    def _encoding(self) -> str:
        with self.source.open() as file:
            sample = file.read(_HEAD_CHARACTERS)
        if sample.startswith((b"PK\x03\x04", b"\x1f\x8b", b"PAR1", b"\xd0\xcf\x11\xe0", b"%PDF")):
            raise UserError(f"{self.label} is not text. Give it the ending of what it really is.")
        if len(sample) == _HEAD_CHARACTERS:  # a character may have been cut
            sample = sample[: sample.rfind(b"\n") // 2 * 2]
        # The first of these that fits: a short sample can look more like some distant script.
        choices = ["utf_8", "utf_16", "cp1252"]
        fitting = charset_normalizer.from_bytes(sample, threshold=1e9, cp_isolation=choices)
        return min((match.encoding for match in fitting), key=choices.index, default="utf_8")

    def _chunks(self, size: int) -> Iterator[str]:
        """Whole lines, about `size` characters at a time, never ending inside quotes."""
        try:
            with self.source.open() as file:
                text = io.TextIOWrapper(file, self.encoding)
                while chunk := text.read(size):
                    lines = [chunk, text.readline(limits.LINE_BYTES)]
                    if len(lines[1]) == limits.LINE_BYTES:
                        raise UserError(
                            f"{self.label} has a line of over {limits.LINE_BYTES // 2**20} MiB."
                        )
                    quotes = (chunk[chunk.rfind("\n") + 1 :] + lines[1]).count('"')
                    while quotes % 2 and len(lines) < 100:
                        lines.append(text.readline(limits.LINE_BYTES))
                        quotes += lines[-1].count('"')
                    yield "".join(lines).removeprefix("\ufeff")
        except (UnicodeError, LookupError) as error:
            raise UserError(
                f"{self.label} is not text in {self.encoding}. Name its encoding with --encoding, "
                "such as cp1252 or cp949."
            ) from error

    def _first_lines(self) -> list[str]:
        chunks = self._chunks(_HEAD_CHARACTERS)
        text = next(chunks, "")
        chunks.close()  # type: ignore[attr-defined]
        if "\0" in text[:4096]:
            raise UserError(f"{self.label} is not text in {self.encoding}. Try --encoding.")
        return text.split("\n")[: 2 * _HEAD_ROWS]

    def _rows(self, lines: Iterable[str]) -> Any:
        return csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True)

    @cached_property
    def head(self) -> list[Row]:
        try:
            rows = list(islice(self._rows(f"{line}\n" for line in self._first_lines()), _HEAD_ROWS))
        except csv.Error as error:
            raise UserError(f"{self.label} cannot be read as a table: {error}.") from error
        if max(map(len, rows), default=0) > limits.COLUMNS:
            raise UserError(f"{self.label} has over {limits.COLUMNS:,} columns. Split it.")
        return [[cell.strip() for cell in row] for row in rows]

    def cells(self, skip: int, width: int, wanted: Sequence[int]) -> Iterator[Cells]:
        line = 0
        for chunk in prefetch.ahead(self._chunks(_CHUNK), 1):
            if skip:
                stream = io.StringIO(chunk)
                rows = self._rows(stream)
                list(islice(rows, skip))
                chunk = stream.read()
                line = rows.line_num
                skip = 0
            count = chunk.count("\n") + (not chunk.endswith("\n"))
            if chunk:
                regular = self._regular(chunk, line, count, width, wanted)
                yield regular or self._ragged(chunk, line, width, wanted)
            line += count

    def _regular(
        self, chunk: str, line: int, count: int, width: int, wanted: Sequence[int]
    ) -> Cells | None:
        """Arrow's parser, which is many times faster, if every line is one full row."""
        content = chunk.encode()
        names = [str(number) for number in wanted]
        if self.delimiter == " " or f'{self.delimiter} "' in chunk[:4096]:
            return None
        try:
            table = pa.csv.read_csv(
                pa.BufferReader(content),
                pa.csv.ReadOptions(
                    use_threads=False,
                    block_size=len(content) + 1,
                    column_names=[str(number) for number in range(width)],
                ),
                pa.csv.ParseOptions(delimiter=self.delimiter, ignore_empty_lines=False),
                pa.csv.ConvertOptions(
                    check_utf8=False,
                    column_types=dict.fromkeys(names, pa.string()),
                    include_columns=names,
                ),
            )
        except pa.ArrowInvalid:
            return None
        columns = {int(name): table[name].combine_chunks() for name in names}
        return Cells(columns, line + 1 + np.arange(count)) if len(table) == count else None

    def _ragged(self, chunk: str, line: int, width: int, wanted: Sequence[int]) -> Cells:
        reader = self._rows(io.StringIO(chunk))
        rows = []
        lines = [line]
        try:
            for row in reader:
                at = f"{self.label}, line {lines[-1] + 1}"
                multiline = [cell for cell in row if cell.count("\n") > 1]
                if any(cell.count(self.delimiter) >= width for cell in multiline):
                    raise csv.Error("a quote is never closed")
                if any(cell.strip() for cell in row[width:]) and re.search(r"\d", "".join(row[1:])):
                    raise UserError(
                        f"{at} has {len(row)} cells, and the header has {width}. Put quotes around "
                        f"any cell that holds a {self.delimiter!r}."
                    )
                rows.append(row)
                lines.append(line + reader.line_num)
        except csv.Error as error:
            raise UserError(
                f"{self.label}, line {lines[-1] + 1}: {error}. Mend its quotes."
            ) from error
        return Cells.of(rows, (before + 1 for before in lines[:-1]), wanted)


def _delimiter(lines: list[str]) -> str:
    """The separator that cuts most lines into equally many cells."""
    lines = [line[:100_000] for line in lines[:100] if line.strip()]

    def agreement(mark: str) -> float:
        rows = [next(csv.reader([line], delimiter=mark, skipinitialspace=True)) for line in lines]
        for width, count in Counter(len(row) for row in rows if len(row) > 1).most_common(1):
            # A separator cuts the header too, which a decimal mark or a name's comma does not.
            cuts_header = any(
                abs(len(r) - width) < 2 <= len(r) and not re.search(r"\d\d", r[0]) for r in rows
            )
            return count / len(lines) * (1 if cuts_header else 0.9) * (0.95 if mark == "," else 1)
        return 0

    best = max("\t;|,", key=agreement)
    if agreement(best):
        return best
    return " " if agreement(" ") > 0.7 else ","


def _workbook(source: Source) -> python_calamine.CalamineWorkbook:
    with source.open() as file:
        content = io.BytesIO(file.read(limits.WORKBOOK_BYTES))
        if zipfile.is_zipfile(content):
            size = sum(entry.file_size for entry in zipfile.ZipFile(content).infolist())
            check_unpacked(source.label, size, len(content.getvalue()), limits.WORKBOOK_BYTES)
    content.seek(0)
    try:
        return python_calamine.CalamineWorkbook.from_filelike(content)
    except python_calamine.CalamineError as error:
        raise UserError(f"{source.label} cannot be opened as a workbook: {error}.") from error


class WorkbookSheet(Sheet):
    def __init__(self, source: Source, tab: str) -> None:
        super().__init__(source, f"{source.label}, sheet {tab}", True)
        self.tab = tab

    def _rows(self, most: int | None = None) -> list[Row]:
        sheet = _workbook(self.source).get_sheet_by_name(self.tab, load_merged_cells=False)
        return [list(map(_text, row)) for row in sheet.to_python(skip_empty_area=False, nrows=most)]

    @cached_property
    def head(self) -> list[Row]:
        return self._rows(_HEAD_ROWS)

    def cells(self, skip: int, width: int, wanted: Sequence[int]) -> Iterator[Cells]:
        rows = self._rows()[skip:]
        yield Cells.of(rows, range(skip + 1, skip + 1 + len(rows)), wanted)


def _text(cell: Any) -> str:
    if isinstance(cell, float):
        # A fourth decimal tells a true number from text in which the point groups thousands.
        return re.sub(r"^(-?\d+\.\d{3})$", r"\g<1>0", repr(cell).removesuffix(".0"))
    if isinstance(cell, datetime.datetime):  # workbooks hold fractions of a day, inexactly
        return str((cell + datetime.timedelta(milliseconds=500)).replace(microsecond=0))
    return str(cell).strip()


class ParquetSheet(Sheet):
    def _batches(self, rows: int, wanted: Sequence[int] | None = None) -> Iterator[pa.RecordBatch]:
        try:
            with self.source.open() as file:
                parquet = pq.ParquetFile(file if file.seekable() else io.BytesIO(file.read()))
                names = parquet.schema_arrow.names
                if len(names) > limits.COLUMNS:
                    raise UserError(f"{self.label} has over {limits.COLUMNS:,} columns. Split it.")
                columns = None if wanted is None else [names[number] for number in wanted]
                batch_size = max(min(rows, 2**23 // len(names)), 10)
                yield from parquet.iter_batches(batch_size, columns=columns)
        except pa.ArrowException as error:
            raise UserError(f"{self.label} cannot be read as Parquet: {error}") from error

    @cached_property
    def head(self) -> list[Row]:
        for batch in self._batches(_HEAD_ROWS):
            names = [re.sub(r"__index_level_\d+__", "", name) for name in batch.schema.names]
            columns = [as_text(column).to_pylist() for column in batch.columns]
            return [names, *map(list, zip(*columns, strict=True))]
        return []

    def cells(self, skip: int, width: int, wanted: Sequence[int]) -> Iterator[Cells]:
        line = 1
        for batch in self._batches(2**19, wanted):
            yield Cells(dict(zip(wanted, batch.columns, strict=True)), line + np.arange(len(batch)))
            line += len(batch)

    def zone_of(self, column: int) -> str | None:
        zone = getattr(next(self._batches(1, [column])).schema.types[0], "tz", None)
        return zone and re.sub(r"^(?=[+-])", "UTC", zone)


def as_text(column: pa.Array) -> pa.Array:
    """Any column as text, with nothing for null."""
    if pa.types.is_nested(column.type):
        return pa.array(["[nested]"] * len(column))
    return column.cast(pa.string()).fill_null("")


def distinct(column: pa.Array) -> tuple[list[str], Array]:
    """A column's different values as trimmed text, and which of them each row has."""
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    encoded = column.dictionary_encode(null_encoding="encode")
    texts = [text.strip() for text in as_text(encoded.dictionary).to_pylist()]
    return texts, encoded.indices.to_numpy()
