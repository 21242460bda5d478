"""Virtual sensors in groups. A group shares a few kept sensors as inputs, a split and a task.

Group sizes are bounded, so a virtual sensor costs the same in any city.
"""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from vsray.data.blocks import DistributedPanel, block_width, parts
from vsray.engine import tasks
from vsray.evaluation.splits import training_only
from vsray.methods import gaussian, grouping
from vsray.methods.density.pairs import MOST_STEPS, anomalies
from vsray.methods.grouping import MOST_INPUTS
from vsray.methods.selectors import SensorStatistics
from vsray.network import Array, gaps
from vsray.network.panel import Channel, Panel
from vsray.studies.select.areas import Area

MOST_TARGETS = 64
_FEWEST_TARGETS = 12
_LEAST_GAIN = 1e-4


@dataclass(frozen=True)
class Group:
    targets: list[str]
    inputs: list[str]
    others: list[Channel] = field(default_factory=list)
    """Further inputs, of other variables."""

    @property
    def stations(self) -> list[str]:
        return self.inputs + self.targets


def groups_of(network: DistributedPanel, areas: list[Area], kept: set[str]) -> list[Group]:
    """Put every retired sensor that can be judged into a group."""
    cohorts = network.cohorts()
    refs = []
    for area in areas:
        sensors = area.sensors
        is_kept = sensors.index.isin(kept)
        inputs = list(sensors.index[is_kept & (sensors["spread"] > 0)])
        of_inputs: list[tasks.Ref[Array]] = []
        for cohort in cohorts:
            members = sensors[~is_kept & sensors.index.isin(cohort)]
            if members.empty:
                continue
            group = Group(list(members.index), inputs)
            related = []
            if members["own_record"].any() and len(inputs) > MOST_INPUTS:
                of_inputs = of_inputs or _anomalies(network, inputs)
                related = _related(network, group.targets, of_inputs)
            refs.append(tasks.submit(divide, area.statistics, sensors.index, group, *related))
    return [group for ref in refs for group in tasks.get(ref)]


def _anomalies(network: DistributedPanel, stations: list[str]) -> list[tasks.Ref[Array]]:
    blocks = network.regrouped(parts(stations, block_width(network.scope.grid)))
    return [tasks.submit(anomalies, block.panel) for block in blocks]


def _related(
    network: DistributedPanel, targets: list[str], inputs: list[tasks.Ref[Array]]
) -> list[tasks.Ref[Array]]:
    """Correlate the targets' training readings with the inputs' anomalies at the same steps.

    The pair statistics leave out the test period, in which a late joiner may train. But now the
    kept sensors are known, and their readings test nothing.
    """
    blocks = network.regrouped(parts(targets, block_width(network.scope.grid)))
    training = tasks.submit(training_anomalies, *(block.panel for block in blocks))
    return [tasks.submit(relate, each, training) for each in inputs]


def training_anomalies(*targets: Panel) -> tuple[Array, Array]:
    """Return a sample of the rows at which some targets train, and their anomalies there."""
    values = anomalies(training_only(Panel.joined(targets)))
    rows = gaps.sample_rows(values, MOST_STEPS)
    return rows, values[rows]


def relate(inputs: Array, training: tuple[Array, Array]) -> Array:
    rows, targets = training
    return grouping.similarity(inputs[rows], targets)


def divide(
    statistics: SensorStatistics, ids: pd.Index, whole: Group, *related: Array
) -> list[Group]:
    """Put targets together that lean on the same kept sensors, with the best of those as inputs."""
    if len(whole.inputs) <= MOST_INPUTS:
        return [Group(part, whole.inputs) for part in parts(whole.targets, MOST_TARGETS)]
    covariance = statistics.anomaly_covariance
    scale = np.sqrt(np.diag(covariance))
    rows = ids.get_indexer(whole.inputs)
    correlation = covariance[rows] / scale / scale[rows, None]
    towards = np.vstack(related) if related else correlation[:, ids.get_indexer(whole.targets)]
    # If most sensors are kept, groups are small, so that each target's own twin is an input.
    retired_per_kept = (len(ids) - len(rows)) / len(rows)
    size = int(np.clip(MOST_INPUTS / 2 * retired_per_kept, _FEWEST_TARGETS, MOST_TARGETS))
    vectors = gaps.ratio(towards - towards.mean(axis=0), towards.std(axis=0), 0).T
    among = correlation[:, rows]
    groups = []
    for members in grouping.groups(vectors, size):
        best = gaussian.best_predictors(among, towards[:, members], MOST_INPUTS, _LEAST_GAIN)
        targets = sorted(whole.targets[member] for member in members)
        groups.append(Group(targets, sorted(whole.inputs[number] for number in best)))
    return groups
