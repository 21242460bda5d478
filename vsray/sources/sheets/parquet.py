"""Parquet, whose columns keep their types."""

import io
import re
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from vsray.errors import UserError
from vsray.sources import limits
from vsray.sources.sheets import HEAD_ROWS, Cells, Row, Sheet, as_text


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
        for batch in self._batches(HEAD_ROWS):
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
