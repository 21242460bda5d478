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
from vsray.network import gaps
from vsray.network.clock import Grid, Period
from vsray.network.panel import Panel
from vsray.network.readings import Reason
from vsray.specs import View
from vsray.store import shards
from vsray.store.shards import ShardFile

# A block is wide enough that a tile of two takes seconds, and small enough for any worker. Its size
# depends on the data alone, never on the cluster, so that results do not either.
MOST_STATIONS = 640
MOST_CELLS = 24_000_000
_ROWS_PER_TASK = 4_000_000


Item = TypeVar("Item")


def parts(items: list[Item], most: int) -> list[list[Item]]:
    """As few lists as hold at most `most` items each, of about equal size."""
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
    """A row for each station that has a reading in the period, by id: see `_survey`."""
    screen: Screen
    """The scope's, with what other stations confirm."""

    @classmethod
    def load(cls, scope: Scope, precision: type = np.float32) -> Self:
        """Read, check and regrid the readings."""
        grid, wanted = scope.grid, set(scope.stations.index)
        screen = _confirming_screen(scope)
        shared = tasks.put(screen)
        sizes = Counter(map(shards.shard_of, wanted))
        packs: list[list[int]] = [[]]
        for shard in scope.files:
            if packs[-1] and sum(sizes[each] for each in [*packs[-1], shard]) > block_width(grid):
                packs.append([])
            packs[-1].append(shard)
        reads = [
            tasks.submit(
                read_block,
                [scope.files[shard] for shard in pack],
                scope.variable,
                scope.period,
                grid,
                wanted,
                shared,
                precision,
                returns=2,
            ).pair()
            for pack in packs
            if pack
        ]
        surveys = tasks.gather([survey for _, survey in reads], "Reading and checking")
        if not any(survey["readings"].any() for survey in surveys):
            raise NothingThere(
                f"There is no usable reading of {scope.variable} in that period. See `vsray info`."
            )
        blocks = [Block(panel, list(s.index)) for (panel, _), s in zip(reads, surveys, strict=True)]
        return cls(scope, blocks, pd.concat(surveys).sort_index(), screen)

    def other_variables(self, view: View) -> list[Self]:
        """Those that these stations measure at least as often, on the same grid."""
        scope, found = self.scope, []
        for name in scope.dataset.variables:
            with suppress(NothingThere):
                own = Scope.of(scope.dataset, name, view)
                stations = own.stations[own.stations.index.isin(scope.stations.index)]
                if name != scope.variable and own.step <= scope.step and len(stations):
                    screen = replace(own.screen, renewals=scope.screen.renewals)
                    found.append(
                        self.load(replace(scope, variable=name, stations=stations, screen=screen))
                    )
        return found

    def cohorts(self) -> list[list[str]]:
        """Return the stations that can be judged, in lists that can share a model and a split."""
        judged = self.station_stats[self.station_stats["judged"]]
        cuts = judged[["validation_row", "test_row"]].to_numpy()
        groups = cohorts(judged["first_row"].to_numpy(), cuts, len(self.scope.grid))
        return [list(judged.index[group]) for group in groups]

    def regrouped(self, groups: Sequence[Sequence[str]]) -> list[Block]:
        """A block for each list of stations, in that order. Lists may overlap."""
        pieces: list[list[Ref[Panel]]] = [[] for _ in groups]
        for block in self.blocks:
            here = set(block.stations)
            shares = {
                n: own for n, group in enumerate(groups) if (own := [s for s in group if s in here])
            }
            if shares:
                cut = tasks.submit(_cut, block.panel, list(shares.values()), returns=len(shares))
                for number, piece in zip(shares, cut.each(), strict=True):
                    pieces[number].append(piece)
        grid = self.scope.grid
        return [
            Block(tasks.submit(_joined, grid, list(group), *own), list(group))
            for group, own in zip(groups, pieces, strict=True)
        ]

    def areas(self, by: str | None) -> dict[str, list[Block]]:
        """The blocks of each value of a station column; without a column, all under one name."""
        width = block_width(self.scope.grid)
        if by is None and all(0 < len(block.stations) <= 2 * width for block in self.blocks):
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


def check_store(scope: Scope) -> None:
    """Before tasks read the scope: say how much it holds, and check that every node sees it."""
    step = min(scope.step, scope.dataset.step(scope.variable))
    session.expect(len(scope.stations) * (scope.period.stop - scope.period.start) // step)
    cluster.check_shared([files[-1].location for files in scope.files.values()][:1], "the store")


def packed(files: list[list[ShardFile]]) -> list[list[list[ShardFile]]]:
    """Shards' files, in packs that are each worth a task."""
    rows = sum(file.rows for shard in files for file in shard)
    return parts(files, max(_ROWS_PER_TASK * len(files) // max(rows, 1), 1))


def _confirming_screen(scope: Scope) -> Screen:
    """The scope's screen, which now spares what other stations confirm in its period.

    Every station of the dataset has a say, so that --where does not change a reading's flag.
    """
    check_store(scope)
    if len(scope.dataset.channels[scope.variable]) < 2:
        return scope.screen
    files = list(scope.dataset.shard_files(scope.variable, scope.period).values())
    refs = [
        tasks.submit(read_events, pack, scope.variable, scope.period, scope.screen)
        for pack in packed(files)
    ]
    results = tasks.gather(refs, "Looking for shared events")
    return scope.screen.confirming([events for result in results for events in result])


def read_events(
    files: list[list[ShardFile]], variable: str, period: Period, screen: Screen
) -> list[tuple[Period, Events]]:
    return [each for shard in files for each in screen.events(shards.read(shard, variable, period))]


def read_block(
    files: list[list[ShardFile]],
    variable: str,
    period: Period,
    grid: Grid,
    wanted: set[str],
    screen: Screen,
    precision: type,
) -> tuple[Panel, pd.DataFrame]:
    """From the files of some shards, one shard at a time."""
    panels, surveys = [], []
    for shard in files:
        readings, habits = screen.apply(shards.read(shard, variable, period).at(wanted))
        panels.append(Panel.of(readings, grid, bool(screen.renewals), precision))
        survey = _survey(panels[-1])
        for reason in (Reason.DEAD, Reason.SPIKE):
            masked = readings.reason == reason
            survey[reason.label] = [int(masked[rows].sum()) for _, rows in readings.by_station()]
        zeros = closures.ambiguous_zeros(readings, screen)
        survey["ambiguous"] = [zeros.get(station, []) for station in survey.index]
        surveys.append(survey.assign(habits=[habits.get(station) for station in survey.index]))
    return Panel.joined(panels), pd.concat(surveys)


def _survey(panel: Panel) -> pd.DataFrame:
    """Each station's count of readings, first and last row with one, rows at which its validation
    and its test begin, the mean size and the spread of its training readings, and the least and the
    most of all."""
    present, cuts, training = panel.mask, time_cuts(panel), training_only(panel)
    columns = {
        "readings": present.sum(axis=0),
        "first_row": np.where(present.any(axis=0), present.argmax(axis=0), len(present)),
        "last_row": np.where(
            present.any(axis=0), len(present) - 1 - present[::-1].argmax(axis=0), -1
        ),
        "validation_row": cuts[:, 0],
        "test_row": cuts[:, 1],
        "level": metrics.level(training),
        "spread": gaps.spread(training.values, 0),
        "least": np.fmin.reduce(panel.values),
        "most": np.fmax.reduce(panel.values),
    }
    columns["judged"] = (cuts[:, 1] < len(present)) & (columns["spread"] > 0)
    return pd.DataFrame(columns, pd.Index(panel.stations, dtype="str", name="station"))


def side_by_side(*panels: Panel) -> Panel:
    return Panel.joined(panels)


def _cut(panel: Panel, groups: list[list[str]]) -> list[Panel]:
    return [panel.at(group) for group in groups]


def _joined(grid: Grid, stations: list[str], *pieces: Panel) -> Panel:
    empty = Panel(grid, (), np.empty((len(grid), 0), np.float32))
    return Panel.joined([empty, *pieces]).at(stations)
