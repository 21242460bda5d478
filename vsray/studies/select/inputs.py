"""Further inputs for virtual sensors: other instruments at the stations that stay, and weather."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from vsray.data import alignment
from vsray.data.blocks import DistributedPanel
from vsray.data.channels import panels_of
from vsray.data.context import Context
from vsray.data.scope import NothingThere, Scope
from vsray.engine import tasks
from vsray.errors import UserError, unknown
from vsray.evaluation.splits import training_only
from vsray.methods import gaussian, grouping
from vsray.modelling.features import Scaler
from vsray.network import Array, gaps
from vsray.network.clock import format_duration
from vsray.network.panel import Channel, Panel
from vsray.network.variables import folded, variable
from vsray.specs import Select
from vsray.store.datasets import Dataset
from vsray.studies.select.groups import Group

_LEAST_GAIN = 1e-3  # of the variance that the kept sensors leave unexplained
_CLIP = 6  # standard deviations; beyond it one odd reading would decide a correlation


def load(spec: Select, context: Context, studied: list[DistributedPanel]) -> list[DistributedPanel]:
    """Read the variables of `--inputs` on the study's grid.

    `all` passes over those that cannot be used. One that is named is refused with the reason.
    """
    study = studied[0].scope
    known = {folded(network.scope.variable): network for network in studied}
    networks = []
    refusals = []
    for key, (dataset, name) in _asked(spec, context).items():
        if key in known:
            if spec.several:
                networks.append(known[key])
            else:
                reason = f"{name} is what the plan is for. --inputs names other variables."
                refusals.append(UserError(reason))
            continue
        try:
            networks.append(_on_grid_of(study, dataset, name, spec))
        except UserError as refusal:
            refusals.append(refusal)
    if refusals and spec.inputs != ("all",):
        raise refusals[0]
    source = context.others[0] if spec.source else context.dataset
    if spec.inputs and not any(network.scope.dataset is source for network in networks):
        raise refusals[-1] if refusals else UserError(f"None of --inputs is in {source.name}.")
    return networks


def _asked(spec: Select, context: Context) -> dict[str, tuple[Dataset, str]]:
    """Return each input's dataset and its name there. `--source` has the last word."""
    datasets = [context.dataset, *context.others]
    every = {folded(name): (dataset, name) for dataset in datasets for name in dataset.variables}
    if spec.inputs == ("all",):
        ordered = sorted(every.items(), key=lambda item: item[1][0] is not context.dataset)
        return dict(ordered)
    keys = {name: folded(variable(name).name) for name in spec.inputs}
    for name, key in keys.items():
        if key not in every:
            raise unknown("variable for --inputs named", name, [each for _, each in every.values()])
    return {key: every[key] for key in keys.values()}


def _on_grid_of(study: Scope, dataset: Dataset, name: str, spec: Select) -> DistributedPanel:
    # --where picks the stations to plan for, and a weather station need not be among them.
    view = spec.model_copy(update={"where": None, "start": None, "end": None})
    scope = Scope.of(dataset, name, view)
    alignment.shared_period([scope, study])
    if scope.step > study.step:
        raise UserError(
            f"The input {name} is measured every {format_duration(scope.step)}, which is more "
            f"rarely than the study's step. Leave it out, or use that as --step."
        )
    try:
        return DistributedPanel.load(alignment.aligned([study, scope], study.period)[1])
    except NothingThere:
        raise alignment.no_overlap([scope, study]) from None


def added(
    groups: list[Group],
    network: DistributedPanel,
    others: list[DistributedPanel],
    closed: Collection[str],
) -> list[Group]:
    """Give each group the other instruments that tell most of what its kept sensors cannot.

    A station that is `closed` takes all its instruments with it.
    """
    if not others or not groups:
        return groups
    blocks = [
        [
            Channel(station, other.scope.variable)
            for station in block.stations
            if station not in closed
        ]
        for other in others
        for block in other.blocks
    ]
    candidates = panels_of(others, [block for block in blocks if block])
    refs = []
    for group, block in zip(groups, network.regrouped([g.stations for g in groups]), strict=True):
        shortlists = [tasks.submit(shortlist, block.panel, group, each) for each in candidates]
        best = tasks.submit(shortlist, block.panel, group, *shortlists)
        refs.append(tasks.submit(with_others, group, best))
    return tasks.gather(refs, "Choosing further inputs")


def with_others(group: Group, others: Panel) -> Group:
    return replace(group, others=sorted(others.channels))


def shortlist(panel: Panel, group: Group, *blocks: Panel) -> Panel:
    """Return the blocks' channels that best explain the rest of the targets' training readings."""
    candidates = Panel.joined([panel.take([]), *blocks])
    targets = training_only(panel.at(group.targets))
    rows = np.asarray(targets.mask.any(axis=1, keepdims=True))

    def anomalies(each: Panel) -> Array:
        meanwhile = each.where(rows)
        return Scaler.fitted(meanwhile, root=True).anomalies(meanwhile).clip(-_CLIP, _CLIP)

    known = gaps.filled(anomalies(panel.at(group.inputs)))
    unexplained = gaussian.residuals(anomalies(targets), known)
    news = gaussian.residuals(anomalies(candidates), known)
    best = grouping.best_inputs(news, unexplained, _LEAST_GAIN)
    # A direction's cosine is a further column, after all the channels.
    directions = [c for c in candidates.channels if variable(c.variable).circular]
    columns = [*candidates.channels, *directions]
    return candidates.take(list(dict.fromkeys(columns[column] for column in best)))
