"""The flags that need a station's neighbours. They are derived on first use, and then cached."""

import json
from collections import ChainMap
from dataclasses import replace
from itertools import chain

import numpy as np

import vsray
from vsray.data.alignment import load_if_any
from vsray.data.blocks import Block, parts
from vsray.data.scope import Scope
from vsray.engine import tasks
from vsray.hashes import hashed
from vsray.methods import grouping
from vsray.methods.quality import neighbours
from vsray.methods.quality.checks import Screen
from vsray.methods.quality.series import Finding
from vsray.network import Array, gaps
from vsray.network.clock import DAY, HOUR, Grid
from vsray.network.panel import Panel
from vsray.network.readings import Stretch
from vsray.store import cache
from vsray.store.root import Store

_STATIONS_PER_TASK = 96
_COPY_STEPS = 24


def full_screen(store: Store, scope: Scope) -> Screen:
    """Return the scope's screen, with what other stations confirm or contradict.

    That comes from the whole dataset version, so it is the same whichever part is asked for.
    """
    whole = scope.whole()
    if len(whole.stations) < 2:
        return scope.screen
    key = hashed(vsray.__version__, scope.variable, scope.screen.preset)[:16]
    file = store.cache / scope.dataset.stamp / f"flags-{key}.json"
    if (cached := cache.recall(file)) is None:
        cached = json.dumps(_derive(replace(whole, step=max(whole.step, HOUR)))).encode()
        cache.remember(file, cached)
    return replace(scope.screen, cross_checked=[Stretch(*fields) for fields in json.loads(cached)])


def _derive(scope: Scope) -> list[Stretch]:
    if (network := load_if_any(scope)) is None:
        return []
    blocks = network.areas(None)[""]
    stretches = [*network.screen.cross_checked, *_copies(blocks, scope.grid)]
    # Showers are local, and so is the direction of a light wind.
    if scope.kind.accumulates or scope.kind.circular:
        return stretches
    near = _neighbours(blocks)
    # In this order, the stations of a task share most of their neighbours.
    groups = parts(sorted(near, key=near.__getitem__), _STATIONS_PER_TASK)
    panels = network.regrouped(
        [sorted(set(group).union(*(near[station] for station in group))) for group in groups]
    )
    refs = [
        tasks.submit(compare, block.panel, {station: near[station] for station in group})
        for block, group in zip(panels, groups, strict=True)
    ]
    return stretches + list(chain(*tasks.gather(refs, "Checking against neighbours")))


def _copies(blocks: list[Block], grid: Grid) -> list[Stretch]:
    """Return the stretches in which a station reads exactly what another does."""
    stations = [station for block in blocks for station in block.stations]
    stretch = grid.calendar[0] // max(_COPY_STEPS * grid.step // DAY, 1)
    refs = [tasks.submit(fingerprints, block.panel, stretch) for block in blocks]
    mask, reason = neighbours.copies(np.hstack([tasks.get(ref) for ref in refs]))
    rows = np.unique(stretch, return_inverse=True)[1]
    copies = []
    for column in np.flatnonzero(mask.any(axis=0)):
        copies += _stretches(stations[column], Finding(mask[rows, column], reason), grid)
    return copies


def _neighbours(blocks: list[Block]) -> dict[str, list[str]]:
    """Return the neighbours of each station that has enough of them."""
    stations = [station for block in blocks for station in block.stations]
    refs = []
    for block in blocks:
        tiles = [tasks.submit(likeness, block.panel, other.panel) for other in blocks]
        refs.append(tasks.submit(nearest, block.stations, stations, *tiles))
    return dict(ChainMap(*tasks.gather(refs, "Finding neighbours")))


def fingerprints(panel: Panel, stretch: Array) -> Array:
    return neighbours.fingerprints(panel.values, stretch)


def likeness(left: Panel, right: Panel) -> Array:
    return neighbours.likeness(left.values, right.values)


def nearest(stations: list[str], everyone: list[str], *tiles: Array) -> dict[str, list[str]]:
    near = {}
    for station, row in zip(stations, np.hstack(tiles), strict=True):
        itself = [everyone.index(station)]
        best = grouping.most_similar(row, neighbours.MOST, itself, neighbours.LEAST_LIKENESS)
        if len(best) >= neighbours.FEWEST:
            near[station] = [everyone[column] for column in best]
    return near


def compare(panel: Panel, near: dict[str, list[str]]) -> list[Stretch]:
    grid = panel.grid
    stretches = []
    for station, others in near.items():
        series = panel.at([station]).values[:, 0]
        expected = neighbours.expected(series, panel.at(others).values)
        stretches += _stretches(station, neighbours.disagreement(series, expected), grid)
        stretches += _stretches(
            station, neighbours.level_shift(series, expected, grid.calendar[0]), grid
        )
    return stretches


def _stretches(station: str, finding: Finding, grid: Grid) -> list[Stretch]:
    ends = grid.edges[gaps.runs(finding.mask)].tolist()
    return [Stretch(station, start, stop, finding.reason) for start, stop in ends]
