"""The filled record: as a table, or as a dataset of its own."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from vsray.engine import tasks
from vsray.errors import UserError
from vsray.evaluation.metrics import Estimates
from vsray.hashes import hashed
from vsray.network import Array
from vsray.network.clock import format_duration
from vsray.network.panel import Panel
from vsray.store.datasets import Dataset
from vsray.store.root import Store
from vsray.studies import output
from vsray.studies.blocks import Network, parts
from vsray.studies.impute.readings import scope_of
from vsray.studies.ingest.study import ingest
from vsray.studies.outcome import Outcome
from vsray.studies.scope import Scope
from vsray.studies.specs import Impute, Ingest

_CELLS_AT_ONCE = 2_000_000


def check_saving(spec: Impute, store: Store, scope: Scope) -> list[str]:
    """Return the labels of the earlier fillings that saving would replace.

    Only a filling of the same dataset at the same step may be replaced, and no other readings.
    """
    existing = Dataset.find(store, spec.save_as) if spec.save_as else None
    saved = [source.label for source in existing.sources(scope.variable)] if existing else []
    if not all(label.startswith(_stem(scope)) for label in saved):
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
        version = _save(spec, outcome, store)
        line = (
            f"Saved as the dataset {spec.save_as}. Its filled values are flagged, and no study "
            "uses them."
        )
        outcome = outcome.told(line, saved_as=spec.save_as, saved_version=version)
    return outcome


def _scope(spec: Impute, outcome: Outcome, store: Store) -> Scope:
    assert outcome.stored
    return scope_of(spec, outcome.stored.dataset(store), spec.variable)


def _save(spec: Impute, outcome: Outcome, store: Store) -> int:
    """Ingest the filled record in place of any earlier filling, and return the version."""
    scope = _scope(spec, outcome, store)
    earlier = check_saving(spec, store.unpinned(), scope)
    with store.work() as work:
        file = work.scratch / f"{_stem(scope)}{outcome.fingerprint[:12]}.parquet"
        output.deliver(pieces(spec, outcome, store), file.uri)
        request: dict[str, Any] = {
            "dataset": spec.save_as,
            "files": [file.uri],
            "timezone": scope.zone,
            "holidays": scope.holidays,
            "missing": ["none"],
            "unit": {scope.variable: scope.unit} if scope.unit else {},
        }
        listed = work.scratch / f"{_stem(scope)}stations-{hashed(scope.variable)[:6]}.parquet"
        stations = scope.dataset.listed[scope.dataset.listed["station"].isin(scope.stations.index)]
        if not stations.empty:
            listed.write(stations.to_parquet(index=False))
            request["stations"] = [listed.uri]
        saved = ingest(Ingest.of(request), store, spec, supersedes={*earlier, listed.name})
    return int(saved.version)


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
