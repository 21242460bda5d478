"""Export: a variable's readings as they were taken, with their flags."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from vsray.methods.quality.checks import checked
from vsray.store import shards
from vsray.store.datasets import Dataset
from vsray.store.root import Store
from vsray.studies import output
from vsray.studies.outcome import Outcome
from vsray.studies.scope import Scope
from vsray.studies.specs import Export


def export(spec: Export, store: Store) -> Outcome:
    output.check_destination(spec.output)
    scope = Scope.of(Dataset.open(store, spec.dataset, spec.dataset_version), spec.variable, spec)
    rows, frame = output.deliver(_pieces(scope), spec.output)
    line = f"Wrote {rows:,} readings of {scope.variable} to {spec.output}."
    return Outcome([line], {"rows": rows, "output": spec.output, "unit": scope.unit}, frame)


def _pieces(scope: Scope) -> Iterator[pa.Table]:
    """A shard at a time, each sorted by station and time."""
    for files in scope.files.values() or [[]]:
        stored = shards.read(files, scope.variable, scope.period).at(set(scope.stations.index))
        readings, _ = checked(stored)
        yield pa.table(
            {
                "time": output.times(readings.time, scope.dataset.zone),
                "station": output.labels(readings.station, readings.stations),
                "variable": output.labels(np.zeros(len(readings)), [scope.variable]),
                "value": readings.value,
                **shards.flag_columns(readings.reason),
            }
        )
