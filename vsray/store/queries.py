"""SQL over the store, with DuckDB on Arrow tables. A query can read the store and nothing else."""

import re

import duckdb
import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds

from vsray.errors import UserError
from vsray.store import shards, trials
from vsray.store.datasets import Dataset, dataset_names
from vsray.store.root import Store
from vsray.store.runs import SCORES, Run, all_runs

_LATEST = """
    CREATE VIEW readings AS
    SELECT dataset, time, station, variable, value, flag, reason FROM stored_readings
    QUALIFY row_number() OVER (
        PARTITION BY dataset, variable, station, time ORDER BY ingest DESC, position DESC) = 1
"""


def connect() -> duckdb.DuckDBPyConnection:
    """In memory, without files, extensions or Python's variables."""
    closed = (
        "enable_external_access",
        "autoinstall_known_extensions",
        "python_enable_replacements",
    )
    connection = duckdb.connect(config=dict.fromkeys(closed, False))
    connection.execute(
        "SET TimeZone = 'UTC'; SET enable_progress_bar = false; SET lock_configuration = true"
    )
    return connection


def where(stations: pd.DataFrame, condition: str) -> pd.DataFrame:
    """The stations that meet an SQL condition on their columns."""
    try:
        with connect() as connection:
            table = connection.from_arrow(pa.Table.from_pandas(stations.reset_index()))
            chosen = table.filter(duckdb.SQLExpression(condition)).select("station").fetchall()
    except duckdb.Error as error:
        raise UserError(
            f"--where {condition!r} is not a condition on the stations: "
            f"{str(error).splitlines()[0]} Their columns are station, {', '.join(stations)}. Put "
            "text in single quotes."
        ) from error
    return stations.loc[sorted(station for (station,) in chosen)]


def query(store: Store, text: str) -> pa.Table:
    """Over `runs`, `scores`, `trials`, `readings`, `stations`, and any run's tables by their
    names."""
    words, runs = set(re.findall(r"\w+", text.lower())), all_runs(store)
    of_runs = {
        file.removesuffix(".parquet")
        for run in runs
        for file in run.manifest.files
        if file.endswith(".parquet")
    }
    try:
        with connect() as connection:
            connection.register("runs", pa.Table.from_pylist(list(map(overview, runs)), _RUNS))
            for table in words & (of_runs | {"scores"}):
                connection.register(table, _run_tables(store, runs, table))
            if "trials" in words:
                rows = [row for folder in trials.folders(store) for row in folder.read()]
                connection.register("trials", pa.Table.from_pylist(rows, trials.SCHEMA))
            if words & {"readings", "stations"}:
                datasets = [Dataset.open(store, name) for name in dataset_names(store)]
                connection.register("stations", _stations(datasets))
                connection.register("stored_readings", _readings(store, datasets))
                connection.execute(_LATEST)
            result = connection.sql(text)
            return pa.table({}) if result is None else result.to_arrow_table()
    except duckdb.Error as error:
        tables = sorted({"runs", "scores", "trials", "readings", "stations", *of_runs})
        raise UserError(
            f"{str(error).splitlines()[0]} The tables are {', '.join(tables)}."
        ) from error


_RUNS = pa.schema(
    dict.fromkeys(("run", "study", "dataset", "variable", "created", "finding"), pa.string())
    | {"dataset_version": pa.int64(), "seconds": pa.float64()}
)


def overview(run: Run) -> dict[str, object]:
    manifest = run.manifest
    return manifest.model_dump(include={"study", "dataset", "dataset_version", "created"}) | {
        "run": manifest.name,
        "variable": manifest.summary.get("variable"),
        "finding": manifest.finding[0],
        "seconds": round(sum(manifest.seconds.values()), 1),
    }


def _run_tables(store: Store, runs: list[Run], table: str) -> ds.Dataset:
    """One table of every run that has it, under each other, with a column `run`."""
    having = [run for run in runs if f"{table}.parquet" in run.manifest.files]
    paths = [run.file(f"{table}.parquet").path for run in having]
    filesystem, parquet = store.root.filesystem, ds.ParquetFileFormat()
    schemas = (
        [SCORES] if table == "scores" else [parquet.inspect(path, filesystem) for path in paths]
    )
    schema = pa.unify_schemas(
        [pa.schema({"run": pa.string()}), *schemas], promote_options="permissive"
    )
    partitions = [ds.field("run") == run.manifest.name for run in having]
    return ds.FileSystemDataset.from_paths(
        paths, schema.remove_metadata(), parquet, filesystem, partitions
    )


def _readings(store: Store, datasets: list[Dataset]) -> ds.Dataset:
    files = [(dataset.name, file) for dataset in datasets for file in dataset.files]
    return ds.FileSystemDataset.from_paths(
        [file.location.path for _, file in files],
        shards.SCHEMA.append(pa.field("dataset", pa.string())),
        ds.ParquetFileFormat(),
        store.root.filesystem,
        [
            (ds.field("dataset") == name) & (ds.field("variable") == file.variable)
            for name, file in files
        ],
    )


def _stations(datasets: list[Dataset]) -> pa.Table:
    tables = [dataset.stations().reset_index().assign(dataset=dataset.name) for dataset in datasets]
    joined = pd.concat(tables or [pd.DataFrame(columns=["station", "dataset"], dtype="str")])
    return pa.Table.from_pandas(
        joined.astype(dict.fromkeys(joined.columns[joined.dtypes == "object"], "str")),
        preserve_index=False,
    )
