"""Long tables, written piece by piece as CSV or Parquet, or collected as a DataFrame."""

from collections.abc import Iterable, Sequence
from itertools import chain

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from vsray.evaluation.metrics import Estimates
from vsray.locations import Location
from vsray.network import Array, clock


def labels(index: Array, names: Sequence[str]) -> pa.DictionaryArray:
    return pa.DictionaryArray.from_arrays(index.astype(np.int32), pa.array(names, pa.string()))


def times(instants: Array, zone: str) -> pa.Array:
    return pa.array(instants, pa.timestamp("us", zone.removeprefix("UTC") or "UTC"))


def long(estimates: Estimates) -> pa.Table:
    panel = estimates.value
    column = np.repeat(np.arange(len(panel.channels)), len(panel.grid))
    arrays = {"value": panel.values, "lower": estimates.lower, "upper": estimates.upper}
    return pa.table(
        {
            "time": times(np.tile(panel.grid.instants, len(panel.channels)), panel.grid.zone),
            "station": labels(column, panel.stations),
            "variable": labels(column, [channel.variable for channel in panel.channels]),
            **{
                name: pa.array(values.T.ravel(), from_pandas=True)
                for name, values in arrays.items()
            },
        }
    )


def by_issue(forecasts: Estimates, issues: Array, horizon: int) -> pa.Table:
    """Return the forecasts from some of their grid's rows, by station, issue and lead.

    The column `issued` has the label of the last step whose readings each may use.
    """
    panel = forecasts.value
    leads = np.array([channel.lead or horizon for channel in panel.channels])
    columns = np.arange(len(leads)).reshape(len(set(panel.stations)), 1, -1)
    rows = issues[:, None] + leads[columns]
    table = long(forecasts).take((columns * len(panel.grid) + rows).ravel())
    issued = panel.grid.instants[rows - leads[columns]].ravel()
    return table.append_column("issued", times(issued, panel.grid.zone))


def deliver(pieces: Iterable[pa.Table], output: str | None) -> tuple[int, pd.DataFrame | None]:
    """Write a table's pieces, and return its rows. Without a file, return the table as well.

    There must be a piece, if only an empty one. The file appears whole or not at all.
    """
    pieces = map(_plain_text, pieces)
    if output is None:
        frame = pa.concat_tables(pieces).to_pandas()
        return len(frame), frame
    first = next(pieces)
    rows = 0
    with Location.parse(output).writer() as file:
        parquet = output.lower().endswith(".parquet")
        writer = (
            pq.ParquetWriter(file, first.schema.remove_metadata(), compression="zstd")
            if parquet
            else _Csv(file, first)
        )
        for piece in chain([first], pieces):
            writer.write_table(piece)
            rows += len(piece)
        writer.close()
    return rows, None


def csv_bytes(frame: pd.DataFrame) -> bytes:
    stream = pa.BufferOutputStream()
    table = pa.Table.from_pandas(frame, preserve_index=False)
    _Csv(stream, table).write_table(table)
    return bytes(stream.getvalue())


def _plain_text(table: pa.Table) -> pa.Table:
    decoded = [
        c.cast(c.type.value_type) if pa.types.is_dictionary(c.type) else c for c in table.columns
    ]
    return pa.table(decoded, names=table.column_names)


class _Csv:
    def __init__(self, file: pa.NativeFile, first: pa.Table) -> None:
        self.file = file
        self._write(pa.table([[name] for name in first.column_names], names=first.column_names))

    def write_table(self, table: pa.Table) -> None:
        self._write(table)

    def close(self) -> None:
        """The file is the caller's."""

    def _write(self, table: pa.Table) -> None:
        table = pa.table(list(map(_for_csv, table.columns)), names=table.column_names)
        # Arrow quotes all text or none.
        texts = (
            c
            for c in table.columns
            if pa.types.is_string(c.type) or pa.types.is_large_string(c.type)
        )
        special = any(
            pc.any(pc.match_substring_regex(c.unique(), '[,"\r\n]')).as_py() for c in texts
        )
        options = pa.csv.WriteOptions(
            include_header=False, quoting_style="needed" if special else "none"
        )
        pa.csv.write_csv(table, self.file, options)


def _for_csv(column: pa.ChunkedArray) -> pa.Array:
    kind = column.type
    if pa.types.is_nested(kind) or pa.types.is_interval(kind):
        column = pa.chunked_array(
            [[None if cell is None else str(cell) for cell in column.to_pylist()]], pa.string()
        )
    elif not (
        pa.types.is_string(kind) or pa.types.is_large_string(kind) or getattr(kind, "tz", None)
    ):
        return column
    encoded = column.combine_chunks().dictionary_encode()
    if zone := getattr(kind, "tz", None):
        instants = encoded.dictionary.cast(pa.timestamp("us", zone), safe=False).cast(pa.int64())
        return pa.array(clock.iso(instants.to_numpy(), zone), pa.string()).take(encoded.indices)
    # A spreadsheet would run text that starts like a formula. Ingest takes the apostrophe off
    # again.
    safe = pc.replace_substring_regex(encoded.dictionary, r"^([=+@\t\r]|-\D|-\d+\D)", r"'\1")
    return safe.take(encoded.indices)
