"""Text, with a separator or with columns of fixed widths."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate, islice, pairwise
from typing import Any

import charset_normalizer
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from vsray import prefetch
from vsray.errors import UserError
from vsray.sources import limits
from vsray.sources.files import Source
from vsray.sources.sheets import HEAD_ROWS, Cells, NoTable, Row, Sheet

_HEAD_CHARACTERS = 2**20
_CHUNK = 2**24
_PIECE = 2**20  # of a chunk, which is parsed faster in pieces that fit a processor's cache
_PARSING_THREADS = 2
# By their first bytes in lower case: what they are, and what would make them readable.
_OTHER_FILES: dict[bytes | tuple[bytes, ...], tuple[str, str]] = {
    b"pk\x03\x04": ("a zip archive or a workbook", "Give it the ending .zip or .xlsx"),
    b"\x1f\x8b": ("packed with gzip", "Add the ending .gz"),
    b"par1": ("Parquet", "Give it the ending .parquet"),
    b"\xd0\xcf\x11\xe0": ("an old Office file", "If it is a workbook, give it the ending .xls"),
    (b"cdf\x01", b"cdf\x02", b"\x89hdf"): ("netCDF or HDF5", "If netCDF, give it the ending .nc"),
    (b"7z\xbc", b"rar!", b"bzh9", b"\xfd7zxz"): ("packed with 7z, rar, bzip2 or xz", "Unpack it"),
    (b'{"', b"[{", b"{\n", b"[\n", b"{\r", b"[\r"): ("JSON", "Give it the ending .json"),
    b"%pdf": ("a PDF", "Ask its publisher for CSV"),
    b"sqlite format": ("an SQLite database", "Export its readings as CSV"),
    b"grib\x00": ("a GRIB grid", "Extract its points as CSV or netCDF"),
    (b"<!doctype html", b"<html"): ("a web page", "Download the data that it links to"),
    b"<?xml": ("XML", "Get its CSV or JSON form, or convert it with pandas.read_xml"),
}


class TextSheet(Sheet):
    def __init__(self, source: Source, encoding: str | None) -> None:
        super().__init__(source)
        self.encoding = encoding or self._encoding()
        self.delimiter = _delimiter(self._first_lines())

    def _encoding(self) -> str:
        with self.source.open() as file:
            sample = file.read(_HEAD_CHARACTERS)
        for start, (kind, remedy) in _OTHER_FILES.items():
            if sample.lstrip(b"\xef\xbb\xbf \r\n")[:20].lower().startswith(start):
                raise NoTable(f"{self.label} is {kind}, not a table of text. {remedy}.")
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
                    quotes = _count(chunk, '"') + lines[1].count('"')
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
            raise NoTable(
                f"{self.label} is not text in {self.encoding}: it has NUL characters. Try "
                "--encoding, or remove them."
            )
        return text.split("\n")[: 2 * HEAD_ROWS]

    def _rows(self, lines: Iterable[str]) -> Any:
        return csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True)

    @cached_property
    def head(self) -> list[Row]:
        try:
            rows = list(islice(self._rows(f"{line}\n" for line in self._first_lines()), HEAD_ROWS))
        except csv.Error as error:
            raise UserError(f"{self.label} cannot be read as a table: {error}.") from error
        if max(map(len, rows), default=0) > limits.COLUMNS:
            raise UserError(f"{self.label} has over {limits.COLUMNS:,} columns. Split it.")
        return [[cell.strip() for cell in row] for row in rows]

    def cells(self, skip: int, width: int, wanted: Sequence[int]) -> Iterator[Cells]:
        """Yield the cells. While some are in use, the next are unpacked and parsed on threads."""

        def parsed(piece: tuple[str, int, int]) -> Cells:
            chunk, line, count = piece
            regular = self._regular(chunk, line, count, width, wanted)
            return regular or self._ragged(chunk, line, width, wanted)

        pieces = prefetch.mapped(parsed, self._pieces(skip), _PARSING_THREADS)
        together = iter(lambda: list(islice(pieces, max(_CHUNK // _PIECE, 1))), [])
        return prefetch.ahead(map(Cells.joined, together), 1)

    def _pieces(self, skip: int) -> Iterator[tuple[str, int, int]]:
        """Yield the text below `skip` rows in pieces, with the lines before each and within it."""
        line = 0
        for chunk in self._chunks(min(_PIECE, _CHUNK)):
            if skip:
                stream = io.StringIO(chunk)
                rows = self._rows(stream)
                list(islice(rows, skip))
                chunk = stream.read()
                line = rows.line_num
                skip = 0
            if chunk:
                count = _count(chunk, "\n") + (not chunk.endswith("\n"))
                yield chunk, line, count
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
        columns = {int(name): table[name].chunk(0) for name in names}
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


class FixedWidthSheet(TextSheet):
    def __init__(self, source: Source, encoding: str | None, widths: Sequence[int]) -> None:
        super().__init__(source, encoding)
        self.delimiter = ""
        self.edges = list(pairwise(accumulate(widths, initial=0)))

    @cached_property
    def head(self) -> list[Row]:
        lines = self._first_lines()[:HEAD_ROWS]
        return [[line[start:stop].strip() for start, stop in self.edges] for line in lines]

    def cells(self, skip: int, width: int, wanted: Sequence[int]) -> Iterator[Cells]:
        line = 0
        for chunk in self._chunks(_CHUNK):
            lines = pa.array(chunk.removesuffix("\n").split("\n")[skip:], pa.string())
            numbers = line + skip + 1 + np.arange(len(lines))
            lengths = pc.utf8_length(pc.utf8_rtrim_whitespace(lines)).to_numpy()
            if (long := numbers[lengths > self.edges[-1][1]]).size:
                raise UserError(f"{self.label}, line {long[0]} is longer than its columns' widths.")
            columns = {n: pc.utf8_slice_codeunits(lines, *self.edges[n]) for n in wanted}
            yield Cells(columns, numbers)
            line += skip + len(lines)
            skip = 0


def _count(text: str, character: str) -> int:
    """Count an ASCII character, several times as fast as `str.count`."""
    return int(np.count_nonzero(np.frombuffer(text.encode(), np.uint8) == ord(character)))


def _delimiter(lines: list[str]) -> str:
    """The separator that cuts most lines into equally many cells."""
    filled = [line[:100_000] for line in lines if line.strip()]
    lines = ([line for line in filled if line[0] != "#"] or filled)[:100]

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
