"""The steps of a calibration."""

from dataclasses import replace
from typing import Any

from vsray import names
from vsray.data.alignment import aligned
from vsray.data.blocks import DistributedPanel, side_by_side
from vsray.data.context import Context
from vsray.data.scope import NothingThere, Scope
from vsray.engine import tasks
from vsray.errors import UserError, listing, unknown
from vsray.methods.generators import GENERATORS
from vsray.modelling.models import calibrations
from vsray.modelling.windowed import READERS, Windowed
from vsray.network import clock
from vsray.network.clock import HOUR, Period
from vsray.network.panel import Panel
from vsray.results.findings import Findings
from vsray.specs import Calibrate
from vsray.studies.calibrate import fitting
from vsray.studies.calibrate.collocation import Collocation, partners
from vsray.studies.calibrate.findings import Node, findings
from vsray.studies.settings import checked, converted, settings_of


def run(spec: Calibrate, context: Context) -> Findings:
    *inputs, reference = _scopes(spec, context)
    window = reference.steps("--window", spec.window)
    if window > max(min(len(reference.grid) // 20, 500), 6):
        raise UserError(
            f"A window of {window} steps is too long for {len(reference.grid):,} steps of overlap."
        )
    models, generators = _models(spec, window)
    stations = inputs[0].stations
    complete = stations[[all(s in each.stations.index for each in inputs) for s in stations.index]]
    if complete.empty:
        raise UserError(
            f"No station has all the inputs: {listing(each.variable for each in inputs)}."
        )
    pairs = partners(spec, complete, reference.stations)
    if any(_same_readings(each, reference) for each in inputs):
        pairs = {node: partner for node, partner in pairs.items() if node != partner}
    if not pairs:
        raise UserError(
            f"{reference.variable} is among its own --inputs. If the reference is elsewhere, say "
            "where, with --reference-dataset or --reference-station."
        )
    with context.stage("reading"):
        *networks, truth = map(_load, (*inputs, reference))
        nodes, skipped = _collocations(spec, networks, truth, pairs)
    everyone = {station for each in inputs for station in each.stations.index}
    skipped |= {
        s: f"{s} lacks an input or a reference."
        for s in sorted(everyone - set(pairs) - set(pairs.values()))
    }
    with context.stage("fitting"):
        results = _fitted(
            spec, nodes, models, generators, buffer=window + reference.grid.steps_in(3 * HOUR)
        )
    with context.stage("report"):
        return findings(spec, networks, truth, results, pairs, skipped)


def _scopes(spec: Calibrate, context: Context) -> list[Scope]:
    """The inputs' and then the reference's, on one grid over the period that they share."""
    dataset, other = context.dataset, next(iter(context.others), context.dataset)
    inputs = [
        Scope.of(dataset, name, spec, spec.step)
        for name in dict.fromkeys(map(dataset.variable, spec.inputs))
    ]
    inputs = [replace(each, screen=replace(each.screen, raw=True)) for each in inputs]
    reference = Scope.of(other, spec.reference, spec.model_copy(update={"where": None}), spec.step)
    if reference.kind.circular:
        raise UserError("calibrate cannot take a direction as its reference. See `vsray infer`.")
    scopes = [*inputs, reference]
    period = Period(
        max(each.period.start for each in scopes), min(each.period.stop for each in scopes)
    )
    if period.start >= period.stop:
        spans = (
            " to ".join(s[:10] for s in clock.iso([e.period.start, e.period.stop - 1], e.zone))
            for e in scopes
        )
        raise UserError(
            "These have no overlap: "
            + listing(f"{e.variable} ({span})" for e, span in zip(scopes, spans, strict=True))
            + "."
        )
    return aligned(scopes, period)


def _same_readings(first: Scope, second: Scope) -> bool:
    return (first.dataset.name, first.variable) == (second.dataset.name, second.variable)


def _load(scope: Scope) -> DistributedPanel:
    try:
        return DistributedPanel.load(scope)
    except NothingThere:
        raise UserError(
            f"{scope.variable} has no usable reading in the overlap: it is missing, invalid or "
            "constant. See `vsray info`."
        ) from None


def _models(spec: Calibrate, window: int) -> tuple[list[Windowed], dict[str, dict[str, Any]]]:
    """The simplest first, each before its augmented self; and each generator's settings."""
    given, used = {name: converted(value) for name, value in spec.settings.items()}, set[str]()

    def own(kind: Any, name: str, shared: bool) -> dict[str, Any]:
        keys = {
            key: setting
            for setting in settings_of(kind)
            for key in (*[setting] * shared, f"{name}.{setting}")
        }
        used.update(keys)
        return checked(kind, {setting: given[key] for key, setting in keys.items() if key in given})

    generators = {
        name: own(names.load("generator", name, GENERATORS), name, False)
        for name in spec.augment
        if name != "none"
    }
    models = []
    for model in calibrations(spec.model, window):
        model = replace(
            model,
            settings=model.settings
            | own(names.load("model", model.estimator, READERS), model.name, True),
        )
        models += [model] * ("none" in spec.augment or model.name == "linear")
        models += [
            replace(model, name=f"{model.name} with {each}", generator=each)
            for each in generators
            if model.name != "linear" or "linear" in spec.model
        ]
    if strangers := set(given) - used:
        raise unknown("setting of these models and generators named", min(strangers), used)
    return models, generators


def _collocations(
    spec: Calibrate,
    networks: list[DistributedPanel],
    truth: DistributedPanel,
    pairs: dict[str, str],
) -> tuple[dict[str, Collocation], dict[str, str]]:
    """Those that can be calibrated, and why the others cannot."""
    offset = None
    if spec.offset is not None:
        size = spec.offset.lstrip("+-")
        offset = (
            0
            if size == "0"
            else truth.scope.steps("--offset", size) * (-1 if spec.offset[0] == "-" else 1)
        )
    present = [
        s
        for s in pairs
        if all(s in each.station_stats.index for each in networks)
        and pairs[s] in truth.station_stats.index
    ]
    columns = [each.regrouped([[s] for s in present]) for each in networks]
    columns.append(truth.regrouped([[pairs[s]] for s in present]))
    refs = [
        tasks.submit(collocate, offset, *(block.panel for block in blocks))
        for blocks in zip(*columns, strict=True)
    ]
    found = {s: f"{s} has no overlap with its reference." for s in pairs} | dict(
        zip(present, tasks.gather(refs, "Aligning"), strict=True)
    )
    nodes = {s: each for s, each in found.items() if isinstance(each, Collocation)}
    skipped = {s: each for s, each in found.items() if isinstance(each, str)}
    if not nodes:
        raise UserError(" ".join(list(skipped.values())[:3]))
    return nodes, skipped


def collocate(offset: int | None, *panels: Panel) -> Collocation | str:
    try:
        return Collocation.of(side_by_side(*panels[:-1]), panels[-1], offset)
    except UserError as error:
        return str(error)


def _fitted(
    spec: Calibrate,
    nodes: dict[str, Collocation],
    models: list[Windowed],
    generators: dict[str, Any],
    buffer: int,
) -> dict[str, Node]:
    neural = any(model.neural for model in models)

    def attempt(problem: Any, chosen: list[Windowed]) -> tasks.Ref[dict[str, fitting.Attempt]]:
        return tasks.submit(fitting.attempt, problem, chosen, generators, spec.seed, gpu=neural)

    tried = {
        s: [attempt(each, models) for each in (node.problem, *node.folds(spec.folds, buffer))]
        for s, node in nodes.items()
    }
    winners = tasks.gather(
        [tasks.submit(fitting.choose, *refs[1:]) for refs in tried.values()], "Choosing over folds"
    )
    refs = []
    for (station, node), winner in zip(nodes.items(), winners, strict=True):
        best = next(model for model in models if model.name == winner)
        final = attempt(node.whole(), [best] if spec.model == ("auto",) else models)
        refs.append(tasks.submit(fitting.conclude, node, winner, final, *tried[station]))
        refs.append(tasks.submit(fitting.learning_curve, node, best, spec.seed))
    results = tasks.gather(refs, "Calibrating")
    return dict(zip(nodes, map(Node, nodes.values(), results[::2], results[1::2]), strict=True))
