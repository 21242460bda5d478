"""The filled record: as a table, or as a dataset of its own."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from vsray.engine import tasks
from vsray.errors import UserError
from vsray.evaluation.metrics import Estimates
from vsray.network import Array
from vsray.network.clock import format_duration
from vsray.network.panel import Panel
from vsray.store.datasets import Dataset
from vsray.store.root import Store
from vsray.studies import output
from vsray.studies.blocks import Network, parts
from vsray.studies.execution import execute
from vsray.studies.impute.readings import scope_of
from vsray.studies.outcome import Outcome
from vsray.studies.scope import Scope
from vsray.studies.specs import Impute, Ingest

_STATIONS = "stations.parquet"
_CELLS_AT_ONCE = 2_000_000


def check_saving(spec: Impute, store: Store, scope: Scope) -> list[str]:
    """The latest ingest holds, so filled values may only go on top of an earlier filling of the
    same readings at the same step. Returns the file names of those fillings, the latest last."""
    existing = spec.save_as and Dataset.find(store, spec.save_as)
    saved = [
        name
        for ingest in (existing.ingests if existing else ())
        for name in ingest.sources.values()
        if scope.variable in ingest.variables and name != _STATIONS
    ]
    if not all(name.startswith(_stem(scope)) for name in saved):
        raise UserError(
            f"The dataset {spec.save_as} has other readings of {scope.variable}, which "
            "--save-as would replace. Name a new dataset."
        )
    return saved


def _stem(scope: Scope) -> str:
    return f"vsray-impute-of-{scope.dataset.name}-at-{format_duration(scope.step)}."


def write(spec: Impute, outcome: Outcome, store: Store) -> Outcome:
    if spec.output:
        rows, _ = output.deliver(pieces(spec, outcome, store), spec.output)
        outcome = outcome.told(
            f"Wrote {rows:,} rows to {spec.output}.", rows=rows, output=spec.output
        )
    if spec.save_as:
        _save(spec, outcome, store)
        line = (
            f"Saved as the dataset {spec.save_as}. Its filled values are flagged, and no study "
            "uses them."
        )
        outcome = outcome.told(line, saved_as=spec.save_as)
    return outcome


def _scope(spec: Impute, outcome: Outcome, store: Store) -> Scope:
    return scope_of(spec, Dataset.open(store, spec.dataset, outcome.dataset_version), spec.variable)


def _save(spec: Impute, outcome: Outcome, store: Store) -> None:
    scope = _scope(spec, outcome, store)
    saved = check_saving(spec, store, scope)
    name = f"{_stem(scope)}{outcome.fingerprint[:12]}.parquet"
    if saved[-1:] == [name]:
        return
    with store.work() as work:
        file, listed = work.scratch / name, work.scratch / _STATIONS
        # Numbered, since an ingest skips a file that it has had, even if another replaced it.
        output.deliver(pieces(spec, outcome, store), file.uri, filling=str(len(saved)))
        stations = scope.dataset.listed[scope.dataset.listed["station"].isin(scope.stations.index)]
        listed.write(stations.to_parquet(index=False))
        request = {
            "dataset": spec.save_as,
            "files": [file.uri],
            "stations": [listed.uri] * (not stations.empty),
            "timezone": scope.zone,
            "holidays": scope.holidays,
            "missing": ["none"],
            "unit": {scope.variable: scope.unit} if scope.unit else {},
        }
        execute(Ingest.of(request), store)


def pieces(spec: Impute, outcome: Outcome, store: Store) -> Iterator[pa.Table]:
    """Every station at every step, with the readings to their last digit."""
    network = Network.load(_scope(spec, outcome, store), np.float64)
    filled, grid = outcome.table("filled"), network.scope.grid
    rows = filled.groupby("station").indices
    for block in network.blocks:
        panel = tasks.get(block.panel)
        for stations in parts(block.stations, max(_CELLS_AT_ONCE // len(grid), 1)):
            own = np.concatenate([np.empty(0, int), *(rows[s] for s in stations if s in rows)])
            yield _long(panel.at(stations), filled.iloc[own])


def _long(measured: Panel, filled: pd.DataFrame) -> pa.Table:
    cells = (
        measured.grid.rows(pd.DatetimeIndex(filled["time"]).as_unit("us").asi8),
        pd.Index(measured.stations).get_indexer(filled["station"]),
    )

    def merged(name: str) -> Array:
        values = measured.values.copy()
        # By way of text, so that a float32 does not gain digits that it never had.
        values[cells] = pa.array(filled[name].to_numpy()).cast(pa.string()).cast(pa.float64())
        return values

    value = replace(measured, values=merged("value"))
    table = output.long(Estimates(value, merged("lower"), merged("upper")))
    source = np.where(measured.mask, 0, np.where(value.mask, 1, -1)).T.ravel()
    labels = pa.DictionaryArray.from_arrays(
        pa.array(source, mask=source < 0), ["measured", "imputed"]
    )
    return table.append_column("source", labels)
