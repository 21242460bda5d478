"""Carrying out a call, whose options may hold what only Python has: outcomes and DataFrames."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from vsray import specs
from vsray.api import frames
from vsray.api.signatures import RUN_OPTIONS, TABLE_OPTIONS
from vsray.commands.execution import execute
from vsray.data.output import deliver
from vsray.errors import UserError
from vsray.hashes import hashed
from vsray.locations import Location
from vsray.results.outcome import Outcome
from vsray.specs import Spec
from vsray.store.root import Store

Options = dict[str, Any]

_FILE_NAMES = {"files": "readings", "sites": "stations"}
"""What the file of a DataFrame is called, where that is not the name of its option."""


def call(kind: type[Spec], options: Options) -> Outcome:
    """Carry out a command with a function's arguments, among which may be `store`."""
    options = _with_run_names(options)
    store = Store.open(options.pop("store", None))
    return _carry_out(kind, options, store)


def _carry_out(kind: type[Spec], options: Options, store: Store) -> Outcome:
    with _scratch(kind, store) as folder:
        options = _with_files(kind, options, folder)
        if issubclass(kind, specs.Study) and isinstance(options.get("dataset"), pd.DataFrame):
            return _study_frame(kind, options, store)
        return _execute(kind.of(options), store)


def _execute(spec: Spec, store: Store) -> Outcome:
    outcome = execute(spec, store)
    if isinstance(spec, specs.Impute) and not spec.delivers:
        from vsray.studies.impute.saving import pieces

        filled = pieces(specs.Impute.of(outcome.spec), outcome, store)
        return replace(outcome, frame=deliver(filled, None)[1])
    return outcome


def _with_run_names(options: Options) -> Options:
    """Put its run's name in place of each outcome. Its store is then the default one."""
    named = dict(options)

    def name_of(run: Any) -> Any:
        if not isinstance(run, Outcome):
            return run
        if run.stored is None:
            raise UserError("That outcome is not a study's, so it has no run.")
        named["store"] = named.get("store") or run.store
        return run.run

    for option in RUN_OPTIONS:
        if isinstance(runs := options.get(option), tuple):
            named[option] = tuple(map(name_of, runs))
        elif option in options:
            named[option] = name_of(runs)
    return named


@contextmanager
def _scratch(kind: type[Spec], store: Store) -> Iterator[Location]:
    """Yield a folder for DataFrames. Workers read those of `ingest`, so theirs is in the store."""
    if kind is specs.Ingest:
        with store.work() as work:
            yield work.scratch
    else:
        with TemporaryDirectory() as folder:
            yield Location(folder)


def _with_files(kind: type[Spec], options: Options, folder: Location) -> Options:
    """Write the DataFrames that stand for files into a folder, and put their paths in place."""
    file_names = dict(_FILE_NAMES)
    if kind is specs.Ingest:  # a table that names no station is named after its file
        file_names["files"] = str(options.get("dataset"))
    paths = {
        option: frames.saved(options[option], folder / option, file_names.get(option, option))
        for option in TABLE_OPTIONS
        if option in kind.reads and options.get(option) is not None
    }
    return options | paths


def _study_frame(kind: type[specs.Study], options: Options, store: Store) -> Outcome:
    """Store the DataFrame that is given as `dataset`, and carry out the study on it."""
    frame = options["dataset"]
    reading = {
        name: value
        for name, value in options.items()
        if name in specs.Ingest.model_fields and name not in kind.model_fields
    }
    variable = _only_variable(options)
    # It is named after its content, so that the same frame is stored once.
    content = [
        frames.as_parquet(value).hex() if isinstance(value, pd.DataFrame) else value
        for value in (frame, *reading.values())
    ]
    dataset = f"frame-{hashed(content, list(reading), variable)[:10]}"
    asked = {name: value for name, value in options.items() if name not in reading}
    spec = kind.of(asked | {"dataset": dataset})
    to_ingest = reading | {"dataset": dataset, "files": frame, "variable": variable}
    ingested = _carry_out(specs.Ingest, to_ingest, store)
    return _execute(spec, store).cautioned(ingested.lines)


def _only_variable(options: Options) -> str | None:
    """Return the variable of a study that reads no other. It names that of a wide table."""
    variable = options.get("variable")
    if options.get("inputs") or not isinstance(variable, str):
        return None
    return None if "," in variable or variable == "all" else variable
