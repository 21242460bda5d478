"""An area is a set of sensors that is selected as a whole: the network, or one district of it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from vsray.data.blocks import Block, DistributedPanel, block_width, parts
from vsray.data.context import Context
from vsray.data.pair_statistics import Pairs, add_late_joiners, pair_statistics
from vsray.engine import tasks
from vsray.engine.tasks import Ref
from vsray.evaluation.eligibility import TO_JUDGE
from vsray.evaluation.splits import time_cuts, training_only
from vsray.methods import gaussian, grouping, level_shifts
from vsray.methods.density.pairs import MOST_STEPS, anomalies, clipped, linear
from vsray.methods.profile import SlotSums, week_slots
from vsray.methods.selectors import ON_ANOMALIES, SensorStatistics
from vsray.methods.selectors.statistics import (
    LateJoiner,
    early_correlation,
    sensor_statistics,
)
from vsray.network import Array, gaps
from vsray.network.panel import Panel
from vsray.specs import Select

_SAMPLED_STEPS = 1500


@dataclass(frozen=True)
class Area:
    name: str
    sensors: pd.DataFrame
    """Its rows of `eligibility.sensors_of`, in the order of the matrices."""
    pairs: Pairs
    late_joiners: list[LateJoiner]
    statistics: Ref[SensorStatistics]
    sampled_rows: Array
    """Some steps of the validation period."""
    sample: list[Ref[Array]]
    """For each block, the departures from the training profile at those steps."""

    def twins(self) -> pd.Series:
        """Name for each sensor another whose readings are the same to the last digit or so."""
        matrices = self.pairs.matrices
        same = (matrices["correlation"] > 1 - 1e-5) & (matrices["overlap"] >= TO_JUDGE.readings)
        if self.pairs.sampled:  # a few sampled steps can agree by chance
            same &= matrices["anomaly_correlation"] > 0.9
        np.fill_diagonal(same, False)
        ids = self.sensors.index
        return pd.Series(ids[same.argmax(axis=1)], ids).where(same.any(axis=1), "")


def areas_of(
    spec: Select, context: Context, network: DistributedPanel, sensors: pd.DataFrame, average: int
) -> list[Area]:
    """Find what the readings say about each area, without any test reading."""
    cuts = sensors.loc[sensors["judged"] | ~sensors["judged"].any(), ["validation_row", "test_row"]]
    validation = np.arange(*cuts.quantile(0.5, interpolation="lower"))
    rows = np.sort(np.random.default_rng(spec.seed).permutation(validation)[:_SAMPLED_STEPS])
    blocks = network.areas(spec.by)
    all_pairs = pair_statistics(
        context,
        network.scope,
        list(blocks.values()),
        training=True,
        average=average,
        may_sample=spec.selector in ON_ANOMALIES,
    )
    areas = []
    for name, pairs in zip(blocks, all_pairs, strict=True):
        members = sensors.loc[pairs.stations]
        # In a city this is the longest task, so it starts before those that can run beside it.
        early = tasks.submit(
            early_correlation,
            pairs.matrices["anomaly_correlation"],
            pairs.matrices["overlap"],
            np.flatnonzero(members["late"]),
        )
        examined = [
            tasks.submit(examine, block.panel, average, rows, returns=2).pair()
            for block in blocks[name]
        ]
        traits, sample = zip(*examined, strict=True)
        joiners = _late_joiners(network, blocks[name], pairs, members, average)
        statistics = tasks.submit(statistics_of, early, pairs.matrices, members, joiners, *traits)
        areas.append(Area(name, members, pairs, joiners, statistics, rows, list(sample)))
    return areas


def _late_joiners(
    network: DistributedPanel,
    blocks: list[Block],
    pairs: Pairs,
    sensors: pd.DataFrame,
    average: int,
) -> list[LateJoiner]:
    """Add the late joiners to the pairs, and regress each on the earlier sensors most like it."""
    late = sensors[sensors["late"]].sort_values("first_row", kind="stable").index
    add_late_joiners(network, blocks, pairs, list(late), average)
    earlier = ~sensors["late"].to_numpy()
    lists = []
    joiners = sensors.index.get_indexer(late)
    for sensor in joiners:
        correlation = pairs.matrices["anomaly_correlation"][sensor]
        likeness = np.abs(gaussian.shrunk(correlation, pairs.matrices["overlap"][sensor]))
        similar = grouping.most_similar(likeness * earlier, grouping.MOST_INPUTS, least=1e-6)
        lists.append(np.array([sensor, *similar]))
        earlier[sensor] = True
    cuts = sensors[["validation_row", "test_row"]].to_numpy()
    windows = _fullest_windows(network, list(late))
    panels = network.regrouped([list(sensors.index[positions]) for positions in lists], windows)
    refs = []
    for block, positions, window in zip(panels, lists, windows, strict=True):
        stops = np.append(window.stop, cuts[positions[1:], 1]) - window.start
        refs.append(tasks.submit(LateJoiner.of, block.panel, positions, stops, average))
    return [tasks.get(ref) for ref in refs]


def _fullest_windows(network: DistributedPanel, stations: list[str]) -> list[slice]:
    blocks = network.regrouped(parts(stations, block_width(network.scope.grid)))
    refs = [tasks.submit(fullest_windows, block.panel) for block in blocks]
    return [window for ref in refs for window in tasks.get(ref)]


def fullest_windows(panel: Panel) -> list[slice]:
    """Return for each sensor the `MOST_STEPS` rows or fewer with most of its training."""
    windows = []
    for present in training_only(panel).mask.T:
        rows = np.flatnonzero(present)
        stops = np.searchsorted(rows, rows + MOST_STEPS)
        first = int(np.argmax(stops - np.arange(len(rows))))
        windows.append(slice(rows[first], rows[stops[first] - 1] + 1))
    return windows


def examine(panel: Panel, average: int, rows: Array) -> tuple[Array, Array]:
    """Return the sensors' traits, and their departures at `rows` from their training profile.

    The traits, shape (4, sensors), are the `spreads`, the count and the `unsteadiness` of the
    training readings.
    """
    cuts = time_cuts(panel)
    training = panel.where(np.arange(len(panel.grid))[:, None] < cuts[:, 0])[: cuts[:, 0].max()]
    readings = linear(training)
    sums = SlotSums.of(readings, training.grid)
    profile = sums.profile()
    slots = week_slots(panel.grid)
    before_test = np.where(rows[:, None] < cuts[:, 1], panel.values[rows], np.nan)
    departures = panel.variables[0].difference(before_test, profile[slots[rows]])
    of_steps = clipped(readings - profile[slots[: len(readings)]])
    of_means = anomalies(training, average) if average else of_steps
    unsteady = level_shifts.unsteadiness(of_steps, training.grid.calendar[0])
    count = sums.count.sum(axis=(0, 1))
    traits = [gaps.spread(of_means, 0), sums.spread(sums.mean), count, unsteady]
    return np.array(traits), departures


def statistics_of(
    early: Array,
    matrices: dict[str, Array],
    sensors: pd.DataFrame,
    joiners: list[LateJoiner],
    *traits: Array,
) -> SensorStatistics:
    joined = np.hstack(traits)
    training_steps = (sensors["validation_row"] - sensors["first_row"]).clip(lower=1)
    unsteadiness = joined[3]
    # The others' models can learn from a late joiner only over the part of the record that it has.
    availability = (joined[2] / training_steps * sensors["record_share"]).to_numpy()
    # An unsteady site is less help to the others. Its own level is harder to estimate too: next
    # year's will be off as well as the record's, so that part of its variance counts twice.
    availability = availability * (1 - unsteadiness)
    weight = sensors["weight"].to_numpy() * np.sqrt(1 + unsteadiness)
    return sensor_statistics(early, matrices, joined[:2], weight, availability, joiners)
