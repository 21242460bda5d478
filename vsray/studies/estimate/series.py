"""Writing a run's estimates for the period that it studied."""

from collections.abc import Iterator
from dataclasses import replace

import pyarrow as pa

from vsray.data import output
from vsray.data.blocks import DistributedPanel
from vsray.data.scope import Scope
from vsray.engine import tasks
from vsray.modelling.predictor import CalibratedModel, Predictor
from vsray.network.panel import Panel
from vsray.results.outcome import Outcome
from vsray.specs import Estimate
from vsray.store.datasets import Dataset
from vsray.store.root import Store


def write_series(spec: Estimate, outcome: Outcome, store: Store) -> Outcome:
    """Unlike `predict`, this has the whole period to check each reading against."""
    assert outcome.stored
    tasks.ship(spec.own_code())
    dataset = outcome.stored.dataset(store)
    rows, _ = output.deliver(_pieces(spec, dataset, outcome.stored.predictor()), spec.output)
    wrote = f"Wrote {rows:,} rows to {spec.output}."
    if spec.station:
        wrote += (
            " The backups learned from this period, so they fit it better than they will later."
        )
    return outcome.told(wrote, rows=rows, output=spec.output)


def _pieces(spec: Estimate, dataset: Dataset, predictor: Predictor) -> Iterator[pa.Table]:
    for name in predictor.quality_baselines:
        network = DistributedPanel.load(replace(Scope.of(dataset, name, spec), step=predictor.step))
        parts = [part for part in predictor.parts if part.targets[0].variable == name]
        blocks = network.regrouped([[channel.station for channel in part.inputs] for part in parts])
        refs = [
            tasks.submit(estimated, part, block.panel)
            for part, block in zip(parts, blocks, strict=True)
        ]
        yield from map(tasks.get, refs)


def estimated(part: CalibratedModel, inputs: Panel) -> pa.Table:
    return output.long(part.predict(inputs))
