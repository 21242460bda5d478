"""Virtual sensors in groups. A group shares a few kept sensors as inputs, and one Ray task.

Group sizes are bounded, so a virtual sensor costs the same in any city.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.cluster import hierarchy

from vsray.data.blocks import DistributedPanel, block_width, parts
from vsray.engine import tasks
from vsray.evaluation.splits import training_only
from vsray.methods import gaussian
from vsray.methods.density import pairs
from vsray.methods.selectors import SensorStatistics
from vsray.network import Array, gaps
from vsray.network.panel import Panel
from vsray.studies.select.areas import Area

MOST_INPUTS = 24
MOST_TARGETS = 64
_FEWEST_TARGETS = 12
_LEAST_GAIN = 1e-4


@dataclass(frozen=True)
class Group:
    targets: list[str]
    inputs: list[str]
    judged: bool = True


def groups_of(network: DistributedPanel, areas: list[Area], kept: set[str]) -> list[Group]:
    """Every retired sensor with a usable reading is in one."""
    refs, unjudged = [], []
    for area in areas:
        sensors = area.sensors
        is_kept = sensors.index.isin(kept)
        unjudged += list(sensors.index[~is_kept & ~sensors["judged"] & (sensors["readings"] > 0)])
        inputs = sensors.index[is_kept & (sensors["spread"] > 0)]
        # Those on their own records are apart, so that the others' models see nothing later in
        # time.
        for own_record in (False, True):
            targets = sensors.index[
                ~is_kept & sensors["judged"] & (sensors["own_record"] == own_record)
            ]
            if len(targets):
                related = (
                    _related(network, list(inputs), list(targets))
                    if own_record and len(inputs) > MOST_INPUTS
                    else []
                )
                refs.append(
                    tasks.submit(divide, area.evidence, sensors.index, inputs, targets, *related)
                )
    groups = [group for ref in refs for group in tasks.get(ref)]
    return groups + [Group(part, [], judged=False) for part in parts(unjudged, MOST_TARGETS)]


def _related(
    network: DistributedPanel, inputs: list[str], targets: list[str]
) -> list[tasks.Ref[Array]]:
    """A sensor that joined late trains while the others are held out, so the pair statistics know
    nothing of it. This relates its training readings to the kept sensors' at the same times."""
    width = block_width(network.scope.grid)
    rows, columns = parts(inputs, width), parts(targets, width)
    blocks = network.regrouped(rows + columns)
    tiles = [
        [tasks.submit(relate, row.panel, column.panel) for column in blocks[len(rows) :]]
        for row in blocks[: len(rows)]
    ]
    return [tasks.submit(side_by_side, *row) for row in tiles]


def relate(inputs: Panel, targets: Panel) -> Array:
    correlation, overlap = gaussian.anomaly_correlation(
        pairs.anomalies(inputs), pairs.anomalies(training_only(targets))
    )
    return gaussian.shrunk(correlation, overlap)


def side_by_side(*tiles: Array) -> Array:
    return np.hstack(tiles)


def divide(
    evidence: SensorStatistics,
    everyone: pd.Index,
    inputs: pd.Index,
    targets: pd.Index,
    *related: Array,
) -> list[Group]:
    """Targets that lean on the same kept sensors go together, and get the best of those as
    inputs."""
    if len(inputs) <= MOST_INPUTS:
        return [Group(part, list(inputs)) for part in parts(list(targets), MOST_TARGETS)]
    covariance, rows = evidence.anomaly_covariance, everyone.get_indexer(inputs)
    scale = np.sqrt(np.diag(covariance))
    correlation = covariance[rows] / scale / scale[rows, None]
    towards = np.vstack(related) if related else correlation[:, everyone.get_indexer(targets)]
    # Enough inputs for each target's own twin, if most sensors are kept.
    size = int(
        np.clip(
            MOST_INPUTS / 2 * (len(everyone) - len(inputs)) / len(inputs),
            _FEWEST_TARGETS,
            MOST_TARGETS,
        )
    )
    likeness = gaps.ratio(towards - towards.mean(axis=0), towards.std(axis=0), 0).T
    order = (
        hierarchy.leaves_list(hierarchy.linkage(likeness, "ward"))
        if len(targets) > size
        else np.arange(len(targets))
    )
    groups = []
    for part in parts(list(targets[order]), size):
        best = gaussian.best_predictors(
            correlation[:, rows], towards[:, targets.get_indexer(part)], MOST_INPUTS, _LEAST_GAIN
        )
        groups.append(Group(sorted(part), sorted(inputs[best])))
    return groups
