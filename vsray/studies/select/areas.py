"""An area is a set of sensors that is selected as a whole: the network, or one district of it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from vsray.data.blocks import DistributedPanel
from vsray.data.context import Context
from vsray.data.pair_statistics import Pairs, pair_statistics
from vsray.engine import tasks
from vsray.engine.tasks import Ref
from vsray.evaluation.splits import FEWEST_READINGS, shared_cuts, time_cuts, training_only
from vsray.methods import gaussian
from vsray.methods.density import pairs
from vsray.methods.selectors import SensorStatistics
from vsray.network import Array, gaps
from vsray.network.panel import Panel

_SAMPLED_STEPS = 1500


@dataclass(frozen=True)
class Area:
    name: str
    sensors: pd.DataFrame
    """Its rows of the roster, in the order of the matrices."""
    pairs: Pairs
    evidence: Ref[SensorStatistics]
    sample: list[Ref[Array]]
    """For each block, the anomalies at some steps of the test period: see `examine`."""

    def twins(self) -> pd.Series:
        """For each sensor whose readings are another's to the last digit or so, that other one."""
        matrices, ids = self.pairs.matrices, self.sensors.index
        same = (matrices["correlation"] > 1 - 1e-5) & (matrices["overlap"] >= FEWEST_READINGS)
        np.fill_diagonal(same, False)
        return pd.Series(ids[same.argmax(axis=1)], ids).where(same.any(axis=1), "")


def sampled_rows(network: DistributedPanel, seed: int) -> Array:
    """Some steps of the network's test period."""
    steps = len(network.scope.grid)
    test = np.arange(shared_cuts(steps)[1], steps)
    return np.sort(np.random.default_rng(seed).permutation(test)[:_SAMPLED_STEPS])


def prepare(
    context: Context,
    network: DistributedPanel,
    sensors: pd.DataFrame,
    by: str | None,
    average: int,
    seed: int,
) -> list[Area]:
    """What the training readings say about each area."""
    blocks, rows = network.areas(by), sampled_rows(network, seed)
    examined = {
        name: [tasks.submit(examine, block.panel, average, rows, returns=2).pair() for block in own]
        for name, own in blocks.items()
    }
    statistics = pair_statistics(context, network.scope, list(blocks.values()), True, average)
    areas = []
    for (name, results), own in zip(examined.items(), statistics, strict=True):
        listed = sensors.loc[own.stations]
        traits, sample = zip(*results, strict=True)
        evidence = tasks.submit(weigh, own.matrices, listed["weight"].to_numpy(), *traits)
        areas.append(Area(name, listed, own, evidence, list(sample)))
    return areas


def examine(panel: Panel, average: int, rows: Array) -> tuple[Array, Array]:
    """Two arrays. The spread of each sensor's training anomalies and of its training readings, and
    its availability, shape (3, sensors). And its departures at `rows` from its training profile."""
    training = training_only(panel)
    levels = pairs.linear(training)
    profile = pairs.usual(Panel(panel.grid, panel.channels, levels))[rows]
    departures = panel.variables[0].difference(panel.values[rows], profile)
    present = training.mask
    since_first = np.maximum(time_cuts(panel)[:, 0] - present.argmax(axis=0), 1)
    return np.vstack([spreads(training, average), present.sum(axis=0) / since_first]), departures


def spreads(panel: Panel, average: int) -> Array:
    """Of the anomalies and of the readings, shape (2, sensors)."""
    return np.stack(
        [gaps.spread(pairs.anomalies(panel, average), 0), gaps.spread(pairs.linear(panel), 0)]
    )


def weigh(matrices: dict[str, Array], weight: Array, *traits: Array) -> SensorStatistics:
    anomaly_spread, spread, availability = np.hstack(traits)
    scale = np.maximum(anomaly_spread, 1e-6 * anomaly_spread.max(initial=1e-6))
    covariance = gaussian.valid_correlation(matrices["anomaly_correlation"], matrices["overlap"])
    covariance *= scale
    covariance *= scale[:, None]
    measures = (matrices[name] for name in ("correlation", "mutual_information", "phase"))
    correlation, information, phase = measures
    return SensorStatistics(
        covariance, correlation, information, phase, spread, weight, availability
    )
