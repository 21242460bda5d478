"""The commands as Python functions.

Each takes its command's options as keywords, and `store`. A mistake raises `vsray.UserError`.
Ray starts with the first function that needs it, and serves the later ones.
"""

import os
import warnings
from collections.abc import Sequence
from dataclasses import replace
from tempfile import TemporaryDirectory
from typing import Any, TypeAlias

import pandas as pd

from vsray import specs
from vsray.commands.execution import execute
from vsray.data.output import deliver
from vsray.errors import UserError
from vsray.hashes import hashed
from vsray.locations import Location
from vsray.network.variables import folded
from vsray.results.outcome import Outcome
from vsray.sources.stations import CODES
from vsray.store.root import Store, checked_name

Path = str | os.PathLike[str]
Tables: TypeAlias = Path | pd.DataFrame | Sequence[Path | pd.DataFrame]


def ingest(
    dataset: str,
    files: Tables = (),
    *,
    stations: Tables = (),
    store: Path | None = None,
    **options: Any,
) -> Outcome:
    """Read files or DataFrames into a dataset. A DataFrame's index counts as a column."""
    with Store.open(store).work() as work:
        tables = {
            "files": _saved(files, work.scratch / "files", dataset),
            "stations": _saved(stations, work.scratch / "stations", "stations"),
        }
        return _execute(specs.Ingest, store=store, dataset=dataset, **tables, **options)


def info(dataset: str | pd.DataFrame, **options: Any) -> Outcome:
    """Report on what a dataset holds, its gaps and its flags."""
    return _study(specs.Info, dataset, **options)


def density(dataset: str | pd.DataFrame, **options: Any) -> Outcome:
    """Measure what each pair of sensors has in common: `density(...).table("pairs")`."""
    return _study(specs.Density, dataset, **options)


def select(dataset: str | pd.DataFrame, **options: Any) -> Outcome:
    """Choose sensors and fit virtual ones: `select(frame, variable="no2", keep=5).kept`.

    With a DataFrame, `stations` and the options of `ingest` say how it is read.
    """
    return _study(specs.Select, dataset, **options)


def estimate(
    dataset: str | pd.DataFrame,
    *,
    sites: Path | pd.DataFrame | None = None,
    counts: Tables = (),
    **options: Any,
) -> Outcome:
    """Make virtual sensors from `counts`, at `sites`, on a `grid`, or as a `station`'s backup."""
    with TemporaryDirectory() as name:
        folder = Location(name)
        listed = None if sites is None else _saved(sites, folder / "sites", "stations")[0]
        counted = _saved(counts, folder / "counts", "counts")
        return _study(specs.Estimate, dataset, sites=listed, counts=counted, **options)


def infer(dataset: str | pd.DataFrame, **options: Any) -> Outcome:
    """Estimate one `variable` from the variables in `inputs`."""
    return _study(specs.Infer, dataset, **options)


def impute(dataset: str | pd.DataFrame, **options: Any) -> Outcome:
    """Fill gaps. Unless it goes to `output` or `save_as`, the result is the outcome's `frame`."""
    from vsray.studies.impute.saving import pieces

    outcome = _study(specs.Impute, dataset, **options)
    if any(options.get(field) for field in specs.Impute.incidental):
        return outcome
    filled = pieces(specs.Impute.of(outcome.spec), outcome, Store.open(outcome.store))
    return replace(outcome, frame=deliver(filled, None)[1])


def augment(dataset: str | pd.DataFrame, **options: Any) -> Outcome:
    """Make synthetic windows: `augment(...).table("synthetic")`."""
    return _study(specs.Augment, dataset, **options)


def sweep(dataset: str | pd.DataFrame, **options: Any) -> Outcome:
    """Try models and their settings. `predict` runs the winner."""
    return _study(specs.Sweep, dataset, **options)


def calibrate(dataset: str | pd.DataFrame, **options: Any) -> Outcome:
    """Learn a `reference` from raw `inputs`. `predict` then corrects new readings."""
    return _study(specs.Calibrate, dataset, **options)


def edge(run: str | Outcome, output: Path, **options: Any) -> Outcome:
    """Export a run's model for a device."""
    return _on_run(specs.Edge, run, output=output, **options)


def predict(run: str | Outcome, files: Tables = (), **options: Any) -> pd.DataFrame | Outcome:
    """Return a run's estimates for new readings, as a long DataFrame unless `output` is given."""
    return _frame(_with_readings(specs.Predict, run, files, **options))


def monitor(run: str | Outcome, files: Tables = (), **options: Any) -> Outcome:
    """Test a plan's kept sensors against each other: `monitor(plan, frame).alerts`."""
    return _with_readings(specs.Monitor, run, files, **options)


def refit(run: str | Outcome, files: Tables = (), **options: Any) -> Outcome:
    """Make a new run, in which the virtual sensors that have new measurements are retrained."""
    return _with_readings(specs.Refit, run, files, **options)


def rota(run: str | Outcome, **options: Any) -> Outcome:
    """Send portable `units` round a plan's retired sites: `rota(plan, units=5).table("rota")`."""
    return _on_run(specs.Rota, run, **options)


def export(dataset: str, **options: Any) -> pd.DataFrame | Outcome:
    """Return a variable's readings and flags, as a long DataFrame unless `output` is given."""
    return _frame(_execute(specs.Export, dataset=dataset, **options))


def flag(dataset: str, **options: Any) -> Outcome:
    """Flag a period by hand."""
    return _execute(specs.Flag, dataset=dataset, **options)


def simulate(**options: Any) -> Outcome:
    """Write a simulated city's traffic files."""
    return _execute(specs.Simulate, **options)


def submit(job: Path, **options: Any) -> Outcome:
    """Run a job file on a cluster. The outcome's `status` is the job's exit status."""
    return _execute(specs.Submit, job=job, **options)


def run(job: Path, **options: Any) -> Outcome:
    """Run a job file."""
    return _execute(specs.RunJob, job=job, **options)


def runs(**options: Any) -> pd.DataFrame:
    """List the runs in the store."""
    return _frame(_execute(specs.Runs, **options))


def show(run: str, **options: Any) -> Outcome:
    """Return a stored run, as its study returned it."""
    return _execute(specs.Show, run=run, **options)


def compare(*runs: str, **options: Any) -> pd.DataFrame:
    """Return the runs' overall scores, a row for each run and method."""
    return _frame(_execute(specs.Compare, runs=runs, **options))


def sql(query: str, **options: Any) -> pd.DataFrame | Outcome:
    """Query the store with DuckDB."""
    return _frame(_execute(specs.Sql, query=query, **options))


def history(dataset: str, **options: Any) -> pd.DataFrame:
    """List a dataset's versions, and the runs that cite each."""
    return _frame(_execute(specs.History, dataset=dataset, **options))


def restore(dataset: str, version: int, **options: Any) -> Outcome:
    """Make a new version of a dataset that equals an earlier one."""
    return _execute(specs.Restore, dataset=dataset, version=version, **options)


def drop(dataset: str, **options: Any) -> Outcome:
    """Delete a dataset for good. If runs cite it, that needs `force=True`."""
    return _execute(specs.Drop, dataset=dataset, **options)


def clean(*runs: str, **options: Any) -> Outcome:
    """Delete these runs, and clear what dead jobs left."""
    return _execute(specs.Clean, runs=runs, **options)


def _execute(kind: type[specs.Spec], /, store: Path | None = None, **values: Any) -> Outcome:
    return execute(kind.of(values), Store.open(store))


def _on_run(kind: type[specs.Spec], run: str | Outcome, /, **values: Any) -> Outcome:
    if isinstance(run, Outcome):
        values["store"] = values.get("store") or run.store
        run = run.run
    return _execute(kind, run=run, **values)


def _with_readings(
    kind: type[specs.Spec], run: str | Outcome, files: Tables, /, **values: Any
) -> Outcome:
    with TemporaryDirectory() as folder:
        return _on_run(kind, run, files=_saved(files, Location(folder), "readings"), **values)


def _frame(outcome: Outcome) -> Any:
    # A DataFrame has no place to say that it lacks the rows of damaged files.
    for message in outcome.data.get("damaged", ()):
        warnings.warn(message, stacklevel=3)
    return outcome if outcome.frame is None else outcome.frame


def _study(
    kind: type[specs.Study], dataset: str | pd.DataFrame, store: Path | None = None, **options: Any
) -> Outcome:
    if isinstance(dataset, str):
        return _execute(kind, store=store, dataset=dataset, **options)
    reading = {
        name: options.pop(name)
        for name in list(options)
        if name in specs.Ingest.model_fields and name not in kind.model_fields
    }
    # Named after its content, so that the same frame is stored once.
    content = [
        _parquet(each).hex() if isinstance(each, pd.DataFrame) else each
        for each in (dataset, *reading.values())
    ]
    only = None if options.get("inputs") else options.get("variable")
    only = only if isinstance(only, str) and "," not in only and only != "all" else None
    name = f"frame-{hashed(content, list(reading), only)[:10]}"
    spec = kind.of({"dataset": name} | options)
    ingest(name, dataset, store=store, variable=only, **reading)
    return execute(spec, Store.open(store))


def _saved(tables: Tables, folder: Location, name: str) -> list[Path]:
    """Return the paths among `tables`, and those of Parquet files for its DataFrames."""
    if isinstance(tables, str | os.PathLike | pd.DataFrame):
        tables = [tables]
    paths: list[Path] = []
    for number, table in enumerate(tables):
        if isinstance(table, pd.DataFrame):
            if name == "stations" and _indexed_by_id(table):
                table = table.rename_axis("station")
            file = folder / str(number) / f"{checked_name(name)}.parquet"
            file.write(_parquet(table))
            table = file.uri
        paths.append(table)
    return paths


def _indexed_by_id(stations: pd.DataFrame) -> bool:
    """Tell whether the index holds stations' ids. The row numbers that filtering leaves do not."""
    return (
        set(CODES).isdisjoint(folded(str(name)) for name in stations.columns)
        and stations.index.name is None
        and not isinstance(stations.index, pd.RangeIndex)
    )


def _parquet(frame: pd.DataFrame) -> bytes:
    numbered = frame.index.names == [None] and pd.api.types.is_integer_dtype(frame.index)
    frame = frame.rename(columns=str).reset_index(drop=numbered)
    if frame.columns.has_duplicates:
        raise UserError(
            f"The DataFrame has the column {frame.columns[frame.columns.duplicated()][0]!r} twice."
        )
    # Arrow refuses a column that mixes numbers and text; as text, the readers sort it out.
    mixed = frame.columns[frame.dtypes == "object"]
    return bytes(frame.astype(dict.fromkeys(mixed, "str")).to_parquet(index=False))
