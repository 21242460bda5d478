"""The filled record: as a table, or as a dataset of its own."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from vsray.data import output
from vsray.data.blocks import DistributedPanel, parts
from vsray.data.scope import Scope
from vsray.engine import tasks
from vsray.errors import UserError
from vsray.evaluation.metrics import Estimates
from vsray.network import Array
from vsray.network.clock import format_duration
from vsray.network.panel import Panel
from vsray.results.outcome import Outcome
from vsray.specs import Impute
from vsray.store.datasets import Dataset
from vsray.store.root import Store
from vsray.studies.impute.readings import scope_of

_CELLS_AT_ONCE = 2_000_000


def check_saving(spec: Impute, store: Store, scope: Scope) -> list[str]:
    """Return the labels of the earlier fillings that saving would replace.

    Only a filling of the same dataset at the same step may be replaced, and no other readings.
    """
    existing = Dataset.find(store, spec.save_as) if spec.save_as else None
    saved = [source.label for source in existing.sources(scope.variable)] if existing else []
    if not all(label.startswith(label_stem(scope)) for label in saved):
        raise UserError(
            f"The dataset {spec.save_as} has other readings of {scope.variable}, which "
            "--save-as would replace. Name a new dataset."
        )
    return saved


def label_stem(scope: Scope) -> str:
    return f"vsray-impute-of-{scope.dataset.name}-at-{format_duration(scope.step)}."


def stored_scope(spec: Impute, outcome: Outcome, store: Store) -> Scope:
    assert outcome.stored
    return scope_of(spec, outcome.stored.dataset(store))


def pieces(spec: Impute, outcome: Outcome, store: Store) -> Iterator[pa.Table]:
    """Yield every station at every step, with the readings to their last digit."""
    network = DistributedPanel.load(stored_scope(spec, outcome, store), np.float64)
    filled = outcome.table("filled")
    rows = filled.groupby("station").indices
    for block in network.blocks:
        panel = tasks.get(block.panel)
        for stations in parts(block.stations, max(_CELLS_AT_ONCE // len(panel.grid), 1)):
            wanted = np.concatenate([rows.get(station, np.empty(0, int)) for station in stations])
            yield _long(panel.at(stations), filled.iloc[wanted])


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
