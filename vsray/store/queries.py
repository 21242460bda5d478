"""SQL over the store, with DuckDB on Arrow tables. A query can read the store and nothing else."""

import re

import duckdb
import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds

from vsray.errors import Damaged, UserError
from vsray.store import shards, trials
from vsray.store.datasets import Dataset, dataset_names
from vsray.store.root import Store
from vsray.store.runs import SCORES, Listing, Run

_MISTAKES = (duckdb.ParserException, duckdb.BinderException, duckdb.CatalogException)
"""Errors of the query itself. Any other may come from a damaged file."""
_LATEST = """
    CREATE VIEW readings AS
    SELECT dataset, time, station, variable, value, flag, reason FROM stored_readings
    QUALIFY row_number() OVER (
        PARTITION BY dataset, variable, station, time ORDER BY ingest DESC, position DESC) = 1
"""


def connect() -> duckdb.DuckDBPyConnection:
    """Connect in memory, without files, extensions or Python's variables."""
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
    """Return the stations that meet an SQL condition on their columns."""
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


def query(store: Store, text: str) -> tuple[pa.Table, list[str]]:
    """Run a query over `runs`, `scores`, `trials`, `readings`, `stations` and the runs' own tables.

    With the result comes a message on each damaged dataset, run or trial that it had to leave out.
    """
    words = set(re.findall(r"\w+", text.lower()))
    listing = Listing.of(store)
    files = {file for run in listing.runs for file in run.manifest.files}
    of_runs = {file.removesuffix(".parquet") for file in files if file.endswith(".parquet")}
    tables: dict[str, pa.Table | ds.Dataset] = {}
    damaged = list(listing.damaged.values()) if words & {"runs", "scores", *of_runs} else []
    tables["runs"] = pa.Table.from_pylist(list(map(overview, listing.runs)), _RUNS)
    for name in words & {"scores", *of_runs}:
        tables[name] = _run_tables(store, _sound(listing.runs, name, damaged), name)
    if "trials" in words:
        tables["trials"] = _trials(store, damaged)
    datasets = _datasets(store, damaged) if words & {"readings", "stations"} else []
    tables |= {"stations": _stations(datasets), "stored_readings": _readings(store, datasets)}
    try:
        with connect() as connection:
            for name, table in tables.items():
                connection.register(name, table)
            connection.execute(_LATEST)
            result = connection.sql(text)
            return pa.table({}) if result is None else result.to_arrow_table(), damaged
    except (duckdb.Error, OSError, pa.ArrowException) as error:
        if not isinstance(error, _MISTAKES):
            for file in (file for dataset in datasets for file in dataset.files):
                shards.check(file)
        names = sorted({"runs", "scores", "trials", "readings", "stations", *of_runs})
        raise UserError(
            f"{str(error).splitlines()[0]} The tables are {', '.join(names)}."
        ) from error


def _sound(runs: list[Run], table: str, damaged: list[str]) -> list[Run]:
    """Return the runs that have a table whole. The others' messages are added to `damaged`."""
    sound = []
    for run in runs:
        if f"{table}.parquet" in run.manifest.files:
            try:
                run.arrow_table(table)
                sound.append(run)
            except Damaged as error:
                damaged.append(str(error))
    return sound


def _datasets(store: Store, damaged: list[str]) -> list[Dataset]:
    """Return the datasets whose logs can be read. The others' messages are added to `damaged`."""
    datasets = []
    for name in dataset_names(store):
        try:
            datasets.append(Dataset.open(store, name))
        except Damaged as error:
            damaged.append(f"The dataset {name}. {error}")
    return datasets


def _trials(store: Store, damaged: list[str]) -> pa.Table:
    """Return every sweep's trials. Messages on those that are damaged are added to `damaged`."""
    rows = []
    for folder in trials.Folder.each(store):
        whole, files = folder.read()
        rows += whole
        damaged += [
            f"{file} is damaged. Put it back from a backup, or delete it." for file in files
        ]
    return pa.Table.from_pylist(rows, trials.SCHEMA)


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
    """Stack one table of every run, with a column `run`."""
    paths = [run.file(f"{table}.parquet").path for run in runs]
    filesystem = store.root.filesystem
    parquet = ds.ParquetFileFormat()
    schemas = (
        [SCORES] if table == "scores" else [parquet.inspect(path, filesystem) for path in paths]
    )
    schema = pa.unify_schemas(
        [pa.schema({"run": pa.string()}), *schemas], promote_options="permissive"
    )
    partitions = [ds.field("run") == run.manifest.name for run in runs]
    return ds.FileSystemDataset.from_paths(
        paths, schema.remove_metadata(), parquet, filesystem, partitions
    )


def _readings(store: Store, datasets: list[Dataset]) -> ds.Dataset:
    files = [(dataset.name, file) for dataset in datasets for file in dataset.files]
    return ds.FileSystemDataset.from_paths(
        [file.location.path for _, file in files],
        shards.SCHEMA.append(pa.field("dataset", pa.string())),
        ds.ParquetFileFormat(page_checksum_verification=True),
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
