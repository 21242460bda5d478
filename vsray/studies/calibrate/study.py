"""The steps of a calibration."""

from dataclasses import replace

import numpy as np
import pandas as pd

from vsray.data import alignment
from vsray.data.blocks import DistributedPanel
from vsray.data.context import Context
from vsray.data.predictors import predictor_of
from vsray.data.scope import Scope
from vsray.engine import tasks
from vsray.errors import UserError, listing
from vsray.evaluation.standards import SENSOR_TARGETS
from vsray.modelling.predictor import Predictor
from vsray.modelling.problem import Problem
from vsray.network.clock import HOUR
from vsray.network.stations import POSITION
from vsray.network.variables import variable
from vsray.results.base import Subject
from vsray.results.calibration import Calibration
from vsray.specs import Calibrate
from vsray.studies.calibrate import fitting
from vsray.studies.calibrate.collocation import Collocation, collocate, partners


def run(spec: Calibrate, context: Context) -> Calibration:
    *inputs, reference = _scopes(spec, context)
    window = reference.steps("--window", spec.window)
    if window > max(min(len(reference.grid) // 20, 500), 6):
        raise UserError(
            f"A window of {window} steps is too long for {len(reference.grid):,} steps of overlap."
        )
    candidates = fitting.Candidates.of(spec, window)
    pairs = _pairs(spec, inputs, reference)
    with context.stage("reading"):
        *signals, truth = map(_load, (*inputs, reference))
        nodes, skipped = _collocations(spec, signals, truth, pairs)
    with context.stage("fitting"):
        refs = [fitting.submit(candidates, node.problem) for node in nodes.values()]
        results = tasks.gather(refs, "Calibrating")

    pollutant = variable(spec.pollutant or reference.variable)
    unit = reference.unit or (pollutant.unit if spec.pollutant else "")
    return Calibration(
        spec=spec,
        subject=replace(Subject.of(reference), unit=unit),
        inputs=[scope.variable for scope in inputs],
        pollutant=pollutant.name if pollutant.name in SENSOR_TARGETS else None,
        nodes=dict(zip(nodes, results, strict=True)),
        references=pd.Series(pairs),
        offset_hours=pd.Series({name: nodes[name].offset for name in nodes})
        * reference.step
        / HOUR,
        skipped=skipped,
        positions=inputs[0].stations[POSITION],
        alternatives=candidates.alternatives,
        template=_template(spec, signals, truth, nodes),
    )


def _scopes(spec: Calibrate, context: Context) -> list[Scope]:
    """Return the inputs' scopes and then the reference's, on one grid over their shared period."""
    dataset = context.others[0] if spec.reference_dataset else context.dataset
    everywhere = spec.model_copy(update={"where": None})
    reference = Scope.of(dataset, spec.reference, everywhere, spec.step)
    if reference.kind.circular:
        raise UserError("calibrate cannot take a direction as its reference. See `vsray infer`.")
    names = dict.fromkeys(map(context.dataset.variable, spec.inputs))
    inputs = [Scope.of(context.dataset, name, spec, spec.step) for name in names]
    raw = [replace(scope, screen=replace(scope.screen, raw=True)) for scope in inputs]
    return alignment.aligned([*raw, reference], alignment.shared_period([*raw, reference]))


def _pairs(spec: Calibrate, inputs: list[Scope], reference: Scope) -> dict[str, str]:
    """Return the reference station of each station that has all the inputs."""
    names = [scope.variable for scope in inputs]
    nodes = inputs[0].stations
    for scope in inputs:
        nodes = nodes[nodes.index.isin(scope.stations.index)]
    if nodes.empty:
        raise UserError(f"No station has all the inputs: {listing(names)}.")
    pairs = partners(spec, nodes, reference.stations)
    if reference.dataset.name == inputs[0].dataset.name and reference.variable in names:
        pairs = {node: partner for node, partner in pairs.items() if node != partner}
    if not pairs:
        raise UserError(
            f"{reference.variable} is among its own --inputs. If the reference is elsewhere, say "
            "where, with --reference-dataset or --reference-station."
        )
    return pairs


def _load(scope: Scope) -> DistributedPanel:
    if panel := alignment.load_if_any(scope):
        return panel
    raise UserError(
        f"{scope.variable} has no usable reading in the overlap: it is missing, invalid or "
        "constant. See `vsray info`."
    )


def _collocations(
    spec: Calibrate, signals: list[DistributedPanel], truth: DistributedPanel, pairs: dict[str, str]
) -> tuple[dict[str, Collocation], dict[str, str]]:
    """Return the nodes that can be calibrated, and the reasons why the other stations cannot."""
    offset = None
    if spec.offset is not None:
        steps = truth.scope.steps("--offset", spec.offset.lstrip("+-"))
        offset = -steps if spec.offset.startswith("-") else steps
    complete = set.intersection(*(set(signal.station_stats.index) for signal in signals))
    present = [n for n in pairs if n in complete and pairs[n] in truth.station_stats.index]
    references = truth.regrouped([[pairs[node]] for node in present])
    inputs = [signal.regrouped([[node] for node in present]) for signal in signals]
    refs = [
        tasks.submit(collocate, offset, reference.panel, *(block.panel for block in blocks))
        for reference, *blocks in zip(references, *inputs, strict=True)
    ]
    results = dict(zip(present, tasks.gather(refs, "Aligning"), strict=True))
    nodes = {}
    skipped = {}
    for node in pairs:
        result = results.get(node, f"{node} has no overlap with its reference.")
        if isinstance(result, Collocation):
            nodes[node] = result
        else:
            skipped[node] = result
    if not nodes:
        raise UserError(" ".join(list(skipped.values())[:3]))
    stations = {station for signal in signals for station in signal.scope.stations.index}
    for station in sorted(stations - {*pairs, *pairs.values()}):
        skipped[station] = f"{station} lacks an input or a reference."
    return nodes, skipped


def _template(
    spec: Calibrate,
    signals: list[DistributedPanel],
    truth: DistributedPanel,
    nodes: dict[str, Collocation],
) -> Predictor:
    elsewhere = spec.reference_dataset or spec.reference_station
    template = predictor_of(signals if elsewhere else [*signals, truth], truth.scope.grid, [])
    if len(template.stations) == 1:  # a lone node's later files need not name it
        template = replace(template, reading=template.reading | {"station": template.stations[0]})
    return replace(
        template,
        namesakes=tuple(name for name, node in nodes.items() if elsewhere or node.offset),
        ranges={name: _ranges(node.problem) for name, node in nodes.items()},
    )


def _ranges(problem: Problem) -> dict[str, list[float]]:
    """Return the least and the most of each input beside the reference, except for directions."""
    inputs = problem.inputs.where(problem.targets.mask)
    return {
        channel.variable: [float(np.nanmin(values)), float(np.nanmax(values))]
        for channel, values in zip(inputs.channels, inputs.values.T, strict=True)
        if not variable(channel.variable).circular
    }
