"""A network's readings, spread over the cluster in blocks of stations. The driver holds none."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Self, TypeVar

import numpy as np
import pandas as pd

from vsray.data import closures
from vsray.data.scope import NothingThere, Scope
from vsray.engine import cluster, session, tasks
from vsray.engine.tasks import Ref
from vsray.evaluation import metrics
from vsray.evaluation.splits import cohorts, time_cuts, training_only
from vsray.methods.quality.checks import Screen
from vsray.methods.quality.confirmation import Events
from vsray.network import Array, gaps
from vsray.network.clock import Grid, Period
from vsray.network.panel import Channel, Panel
from vsray.network.readings import Reason
from vsray.specs import View
from vsray.store import shards
from vsray.store.shards import ShardFile

# A block is wide enough that a tile of two takes seconds, and small enough for any worker. Its size
# depends on the data alone, never on the cluster, so that results do not either.
MOST_STATIONS = 640
MOST_CELLS = 24_000_000
_ROWS_PER_TASK = 4_000_000
_EFFORT_FOR_AN_INPUT = 0.1  # a variable that only informs is read, but hardly modelled


Item = TypeVar("Item")


def parts(items: list[Item], most: int) -> list[list[Item]]:
    """Split items into as few lists as hold at most `most` items each, of about equal size."""
    count = -(-len(items) // most)
    return [items[len(items) * n // count : len(items) * (n + 1) // count] for n in range(count)]


def block_width(grid: Grid) -> int:
    return max(16, min(MOST_STATIONS, MOST_CELLS // len(grid)))


@dataclass(frozen=True)
class Block:
    panel: Ref[Panel]
    stations: list[str]


@dataclass(frozen=True)
class DistributedPanel:
    scope: Scope
    blocks: list[Block]
    station_stats: pd.DataFrame
    """A row for each station that has a reading in the period, by id.

    It counts the usable `readings`, and those that are `dead` or a `spike`. It has the rows of the
    first and the last reading and of the two cuts, the `level` and the `spread` of the training
    readings, the `least` and the `most` of all, and whether the station can be `judged`.
    """
    screen: Screen
    """The scope's, with what other stations confirm."""

    @classmethod
    def load(cls, scope: Scope, precision: type = np.float32, effort: float = 1) -> Self:
        """Read, check and regrid the readings. `effort` is as in `check_store`."""
        check_store(scope, effort)
        events = _events(scope)
        screen = scope.screen.confirming(events)
        baselines = {each.station: each.baseline for _, each in events if not screen.renewals}
        reader = tasks.put(
            BlockReader(
                variable=scope.variable,
                period=scope.period,
                grid=scope.grid,
                stations=set(scope.stations.index),
                screen=replace(screen, baselines=baselines),
            )
        )
        reads = [
            tasks.submit(BlockReader.read, reader, files, precision, returns=2).pair()
            for files in _block_files(scope)
        ]
        stats = tasks.gather([stats for _, stats in reads], "Reading and checking")
        if not any(table["readings"].any() for table in stats):
            raise NothingThere(
                f"There is no usable reading of {scope.variable} in that period. See `vsray info`."
            )
        blocks = [
            Block(read[0], list(table.index)) for read, table in zip(reads, stats, strict=True)
        ]
        return cls(scope, blocks, pd.concat(stats).sort_index(), screen)

    def other_variables(self, view: View) -> list[Self]:
        """Read, on the same grid, the variables that these stations measure at least as often."""
        scope = self.scope
        panels = []
        for name in (name for name in scope.dataset.variables if name != scope.variable):
            with suppress(NothingThere):
                other = Scope.of(scope.dataset, name, view)
                stations = other.stations[other.stations.index.isin(scope.stations.index)]
                if other.step <= scope.step and len(stations):
                    screen = replace(other.screen, renewals=scope.screen.renewals)
                    other = replace(scope, variable=name, stations=stations, screen=screen)
                    panels.append(self.load(other, effort=_EFFORT_FOR_AN_INPUT))
        return panels

    def cohorts(self) -> list[list[str]]:
        """Return the stations that can be judged, in lists that can share a model and a split."""
        judged = self.station_stats[self.station_stats["judged"]]
        cuts = judged[["validation_row", "test_row"]].to_numpy()
        groups = cohorts(judged["first_row"].to_numpy(), cuts, len(self.scope.grid))
        return [list(judged.index[group]) for group in groups]

    def regrouped(
        self, groups: Sequence[Sequence[str]], rows: Sequence[slice] | None = None
    ) -> list[Block]:
        """Return a block for each list of stations, in that order. Lists may overlap.

        With `rows`, each block has only its own slice of the steps.
        """
        rows = rows or [slice(None)] * len(groups)
        pieces: list[list[Ref[Array]]] = [[] for _ in groups]
        stations: list[list[str]] = [[] for _ in groups]
        for block in self.blocks:
            column = {station: number for number, station in enumerate(block.stations)}
            shares = [[station for station in group if station in column] for group in groups]
            numbers = [number for number, share in enumerate(shares) if share]
            if not numbers:
                continue
            wanted = [(rows[n], [column[station] for station in shares[n]]) for n in numbers]
            cut = tasks.submit(_cut, block.panel, wanted, returns=len(numbers))
            for number, piece in zip(numbers, cut.each(), strict=True):
                pieces[number].append(piece)
                stations[number] += shares[number]
        blocks = []
        for group, span, order, refs in zip(groups, rows, stations, pieces, strict=True):
            channels = tuple(Channel(station, self.scope.variable) for station in order)
            panel = tasks.submit(_joined, self.scope.grid[span], channels, list(group), *refs)
            blocks.append(Block(panel, list(group)))
        return blocks

    def areas(self, by: str | None) -> dict[str, list[Block]]:
        """Return the blocks of each value of a station column, or all of them under one name."""
        width = block_width(self.scope.grid)
        if by is None and all(0 < len(block.stations) <= 3 * width for block in self.blocks):
            return {"": self.blocks}
        groups = self.scope.groups(by)[self.station_stats.index]
        lists = [
            (str(name), part)
            for name, ids in groups.groupby(groups).groups.items()
            for part in parts(list(ids), width)
        ]
        areas: dict[str, list[Block]] = {}
        for (name, _), block in zip(lists, self.regrouped([ids for _, ids in lists]), strict=True):
            areas.setdefault(name, []).append(block)
        return areas


def check_store(scope: Scope, effort: float = 1) -> None:
    """Tell the engine how much a scope holds, and check that every node can read it.

    `effort` is the work on each of its readings, as a share of that on a studied one.
    """
    step = min(scope.step, scope.dataset.step(scope.variable))
    readings = len(scope.stations) * (scope.period.stop - scope.period.start) // step
    session.expect(round(effort * readings))
    cluster.check_shared([files[-1].location for files in scope.files.values()][:1], "the store")


def packed(files: list[list[ShardFile]]) -> list[list[list[ShardFile]]]:
    """Put shards' files into packs that are each worth a task."""
    rows = sum(file.rows for shard in files for file in shard)
    return parts(files, max(_ROWS_PER_TASK * len(files) // max(rows, 1), 1))


def _events(scope: Scope) -> list[tuple[Period, Events]]:
    """Return the events in a scope's period, by which stations confirm each other's readings.

    Every station of the dataset has a say, so that --where does not change a reading's flag.
    """
    if len(scope.dataset.channels[scope.variable]) < 2:
        return []
    files = list(scope.dataset.shard_files(scope.variable, scope.period).values())
    refs = [
        tasks.submit(read_events, pack, scope.variable, scope.period, scope.screen)
        for pack in packed(files)
    ]
    results = tasks.gather(refs, "Looking for shared events")
    return [events for result in results for events in result]


def read_events(
    files: list[list[ShardFile]], variable: str, period: Period, screen: Screen
) -> list[tuple[Period, Events]]:
    return [each for shard in files for each in screen.events(shards.read(shard, variable, period))]


def _block_files(scope: Scope) -> list[list[list[ShardFile]]]:
    """Return for each block the files of its shards."""
    stations = Counter(map(shards.shard_of, scope.stations.index))
    blocks: list[list[list[ShardFile]]] = []
    width = 0
    for shard, files in scope.files.items():
        width += stations[shard]
        if not blocks or width > block_width(scope.grid):
            blocks.append([])
            width = stations[shard]
        blocks[-1].append(files)
    return blocks


@dataclass(frozen=True)
class BlockReader:
    """All that a task needs of a scope, to turn some shards' files into a panel."""

    variable: str
    period: Period
    grid: Grid
    stations: set[str]
    screen: Screen

    def read(self, files: list[list[ShardFile]], precision: type) -> tuple[Panel, pd.DataFrame]:
        """Return the panel and its `station_stats`. It holds one shard at a time."""
        panels = []
        tables = []
        for shard in files:
            stored = shards.read(shard, self.variable, self.period).at(self.stations)
            readings, baselines = self.screen.apply(stored)
            panels.append(Panel.of(readings, self.grid, bool(self.screen.renewals), precision))
            stats = _station_stats(panels[-1])
            for reason in (Reason.DEAD, Reason.SPIKE):
                masked = readings.reason == reason
                stats[reason.label] = [int(masked[rows].sum()) for _, rows in readings.by_station()]
            zeros = closures.ambiguous_zeros(readings, self.screen)
            stats["ambiguous"] = [zeros.get(station, []) for station in stats.index]
            stats["quality_baseline"] = [baselines.get(station) for station in stats.index]
            tables.append(stats)
        return Panel.joined(panels), pd.concat(tables)


def _station_stats(panel: Panel) -> pd.DataFrame:
    present = panel.mask
    steps = len(present)
    has_any = present.any(axis=0)
    cuts = time_cuts(panel)
    training = training_only(panel)
    spread = gaps.spread(training.values, 0)
    columns = {
        "readings": present.sum(axis=0),
        "first_row": np.where(has_any, present.argmax(axis=0), steps),
        "last_row": np.where(has_any, steps - 1 - present[::-1].argmax(axis=0), -1),
        "validation_row": cuts[:, 0],
        "test_row": cuts[:, 1],
        "level": metrics.level(training),
        "spread": spread,
        "least": np.fmin.reduce(panel.values),
        "most": np.fmax.reduce(panel.values),
        "judged": (cuts[:, 1] < steps) & (spread > 0),
    }
    return pd.DataFrame(columns, pd.Index(panel.stations, dtype="str", name="station"))


def side_by_side(*panels: Panel) -> Panel:
    return Panel.joined(panels)


def _cut(panel: Panel, wanted: list[tuple[slice, list[int]]]) -> list[Array]:
    """Return the values of some rows and columns. A grid would be as large as two columns."""
    return [panel.values[rows].take(columns, axis=1) for rows, columns in wanted]


def _joined(
    grid: Grid, channels: tuple[Channel, ...], stations: list[str], *pieces: Array
) -> Panel:
    values = np.hstack([np.empty((len(grid), 0), np.float32), *pieces])
    return Panel(grid, channels, values).at(stations)
