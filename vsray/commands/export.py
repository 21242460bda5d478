"""Export: a variable's readings as they were taken, with their flags."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from vsray.data import output
from vsray.data.scope import Scope
from vsray.data.screening import full_screen
from vsray.methods.quality.checks import Screen
from vsray.network.clock import Period
from vsray.network.readings import Readings
from vsray.results.outcome import Outcome
from vsray.specs import Export
from vsray.store import shards
from vsray.store.datasets import Dataset
from vsray.store.root import Store


def export(spec: Export, store: Store) -> Outcome:
    scope = Scope.of(Dataset.open(store, spec.dataset, spec.dataset_version), spec.variable, spec)
    rows, frame = output.deliver(_pieces(scope, full_screen(store, scope)), spec.output)
    line = f"Wrote {rows:,} readings of {scope.variable} to {spec.output}."
    return Outcome([line], {"rows": rows, "output": spec.output, "unit": scope.unit}, frame)


def _pieces(scope: Scope, screen: Screen) -> Iterator[pa.Table]:
    """Yield a shard at a time, sorted by station and time. Flags come from the whole record."""
    wanted = [files for shard, files in scope.whole().files.items() if shard in scope.files]
    for files in wanted or [[]]:
        stored = shards.read(files, scope.variable, Period()).at(set(scope.stations.index))
        readings = screen.apply(stored)[0].within(scope.period)
        yield pa.table(
            {
                "time": output.times(readings.time, scope.dataset.zone),
                "station": output.labels(readings.station, readings.stations),
                "variable": output.labels(np.zeros(len(readings)), [scope.variable]),
                "value": readings.value,
                **_flags(readings, screen),
            }
        )


def _flags(readings: Readings, screen: Screen) -> dict[str, pa.Array]:
    """Return the columns `flag` and `reason`. The reason of a hand flag has its note after it."""
    columns = shards.flag_columns(readings.reason)
    spans = dict(readings.by_station())
    index = columns["reason"].indices.to_numpy().astype(int)
    labels = columns["reason"].dictionary.to_pylist()
    for stretch in screen.by_hand:
        if stretch.reason and (span := spans.get(stretch.station)):
            rows = stretch.rows(readings.time[span])
            index[span][rows][readings.reason[span][rows] == stretch.reason] = len(labels)
            labels.append(f"manual: {stretch.note}")
    return columns | {"reason": output.labels(index, labels)}
