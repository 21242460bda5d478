"""The three aims of `estimate`, and its estimates for the period that it studied."""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace

import pyarrow as pa

from vsray.data import output
from vsray.data.averages import check_average, with_period_columns
from vsray.data.blocks import DistributedPanel
from vsray.data.context import Context
from vsray.data.scope import Scope
from vsray.engine import tasks
from vsray.modelling.means import means
from vsray.modelling.predictor import CalibratedModel, Predictor
from vsray.modelling.promise import Promise
from vsray.network.clock import Grid
from vsray.network.panel import Channel, Panel
from vsray.report import estimation
from vsray.results.counts import CountedSites
from vsray.results.estimation import Backups, NewSites
from vsray.results.outcome import Outcome
from vsray.specs import Estimate
from vsray.store.datasets import Dataset
from vsray.store.root import Store
from vsray.studies.estimate import backups, sites
from vsray.studies.estimate.counts import study as counts


def run(spec: Estimate, context: Context) -> Backups | CountedSites | NewSites:
    if spec.station:
        return backups.run(spec, context)
    scope = Scope.of(context.dataset, spec.variable or "", spec, spec.step)
    check_average(spec.average, scope.step)
    return counts.run(spec, scope, context) if spec.counts else sites.run(spec, scope, context)


def write_series(spec: Estimate, outcome: Outcome, store: Store) -> Outcome:
    """Write the estimates. Unlike `predict`, this checks each reading against the whole period."""
    assert outcome.stored
    tasks.ship(spec.own_code())
    tables = _series(spec, outcome.stored.dataset(store), outcome.stored.predictor())
    rows, _ = output.deliver(tables, spec.output)
    return outcome.told(estimation.written(spec, rows), rows=rows, output=spec.output)


def _series(spec: Estimate, dataset: Dataset, predictor: Predictor) -> Iterator[pa.Table]:
    check_average(spec.average, predictor.step)
    for name in predictor.quality_baselines:
        network = DistributedPanel.load(replace(Scope.of(dataset, name, spec), step=predictor.step))
        models = predictor.of_variable(name).parts
        lists = list(dict.fromkeys(model.inputs for model in models))
        blocks = network.regrouped([[each.station for each in inputs] for inputs in lists])
        panels = {inputs: block.panel for inputs, block in zip(lists, blocks, strict=True)}
        periods = network.scope.grid.periods(spec.average) if spec.average else None
        shared = (tasks.put(predictor.promises.get(name, Promise())), periods, predictor.targets)
        refs = deque(
            tasks.submit(estimates_table, model, panels[model.inputs], *shared) for model in models
        )
        while refs:  # so that each table is freed once it is written
            yield tasks.get(refs.popleft())


def estimates_table(
    model: CalibratedModel,
    inputs: Panel,
    promise: Promise,
    periods: Grid | None,
    every_target: list[Channel],
) -> pa.Table:
    estimates = model.predict(inputs)
    if periods is None:
        return output.long(estimates)
    table = output.long(means(model, estimates, promise, periods))
    return with_period_columns(table, estimates.value, periods, every_target)
