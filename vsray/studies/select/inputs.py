"""Further inputs for virtual sensors: other instruments at the stations that stay, and weather."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from vsray.data.blocks import DistributedPanel
from vsray.data.channels import panels_of
from vsray.engine import tasks
from vsray.evaluation.splits import training_only
from vsray.methods import gaussian, grouping
from vsray.modelling.features import Scaler
from vsray.network import Array, gaps
from vsray.network.panel import Channel, Panel
from vsray.network.variables import variable
from vsray.studies.select.groups import Group

_LEAST_GAIN = 1e-3  # of the variance that the kept sensors leave unexplained
_CLIP = 6  # standard deviations; beyond it one odd reading would decide a correlation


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
