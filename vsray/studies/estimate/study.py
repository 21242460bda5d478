"""The two aims of `estimate`, and its estimates for the period that it studied."""

from collections.abc import Iterator
from dataclasses import replace

import pyarrow as pa

from vsray.data import output
from vsray.data.blocks import DistributedPanel
from vsray.data.context import Context
from vsray.data.scope import Scope
from vsray.engine import tasks
from vsray.modelling.predictor import CalibratedModel, Predictor
from vsray.network.panel import Panel
from vsray.report import estimation
from vsray.results.estimation import Backups, NewSites
from vsray.results.outcome import Outcome
from vsray.specs import Estimate
from vsray.store.datasets import Dataset
from vsray.store.root import Store
from vsray.studies.estimate import backups, sites


def run(spec: Estimate, context: Context) -> Backups | NewSites:
    return backups.run(spec, context) if spec.station else sites.run(spec, context)


def write_series(spec: Estimate, outcome: Outcome, store: Store) -> Outcome:
    """Write the estimates. Unlike `predict`, this checks each reading against the whole period."""
    assert outcome.stored
    tasks.ship(spec.own_code())
    tables = _series(spec, outcome.stored.dataset(store), outcome.stored.predictor())
    rows, _ = output.deliver(tables, spec.output)
    return outcome.told(estimation.written(spec, rows), rows=rows, output=spec.output)


def _series(spec: Estimate, dataset: Dataset, predictor: Predictor) -> Iterator[pa.Table]:
    for name in predictor.quality_baselines:
        network = DistributedPanel.load(replace(Scope.of(dataset, name, spec), step=predictor.step))
        models = predictor.of_variable(name).parts
        blocks = network.regrouped([[each.station for each in model.inputs] for model in models])
        refs = [
            tasks.submit(estimates_table, model, block.panel)
            for model, block in zip(models, blocks, strict=True)
        ]
        yield from map(tasks.get, refs)


def estimates_table(model: CalibratedModel, inputs: Panel) -> pa.Table:
    return output.long(model.predict(inputs))
