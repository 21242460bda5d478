"""Flags that need a station's neighbours: derived from a dataset version on first use, and
cached."""

import json
from dataclasses import replace

import numpy as np

import vsray
from vsray.data.blocks import DistributedPanel, parts
from vsray.data.scope import NothingThere, Scope
from vsray.engine import tasks
from vsray.hashes import hashed
from vsray.methods.quality import neighbours
from vsray.methods.quality.checks import Screen
from vsray.methods.quality.series import Finding
from vsray.network import Array
from vsray.network.clock import DAY, HOUR, Grid
from vsray.network.panel import Panel
from vsray.network.readings import Stretch
from vsray.store import cache
from vsray.store.root import Store

_STATIONS_PER_TASK = 96
_COPY_STEPS = 24


def full_screen(store: Store, scope: Scope) -> Screen:
    """The scope's screen, with the findings against neighbours.

    Those are from the whole dataset version, so they are the same whichever part is asked for.
    """
    whole = scope.whole()
    if len(whole.stations) < 2:
        return scope.screen
    key = hashed(vsray.__version__, scope.variable, scope.screen.preset)[:16]
    file = store.cache / scope.dataset.stamp / f"flags-{key}.json"
    if (cached := cache.recall(file)) is not None:
        found = [Stretch(*each) for each in json.loads(cached)]
    else:
        found = _derive(replace(whole, step=max(whole.step, HOUR)))
        cache.remember(file, json.dumps(found).encode())
    return replace(scope.screen, found=found)


def _derive(scope: Scope) -> list[Stretch]:
    try:
        network = DistributedPanel.load(scope)
    except NothingThere:
        return []
    return [*network.screen.found, *_against_neighbours(network)]


def _against_neighbours(network: DistributedPanel) -> list[Stretch]:
    scope = network.scope
    blocks, grid = network.areas(None)[""], scope.grid
    stations = [station for block in blocks for station in block.stations]
    stretch = grid.calendar[0] // max(_COPY_STEPS * grid.step // DAY, 1)
    hashes = [tasks.submit(fingerprints, block.panel, stretch) for block in blocks]
    mask, reason = neighbours.copies(np.hstack([tasks.get(ref) for ref in hashes]))
    rows = np.unique(stretch, return_inverse=True)[1]
    found = [
        each
        for column in np.flatnonzero(mask.any(axis=0))
        for each in _stretches(stations[column], Finding(mask[rows, column], reason), grid)
    ]
    # Showers are local, and so is the direction of a light wind.
    if scope.kind.accumulates or scope.kind.circular:
        return found
    rankings = [
        tasks.submit(
            nearest,
            block.stations,
            stations,
            *(tasks.submit(likeness, block.panel, other.panel) for other in blocks),
        )
        for block in blocks
    ]
    near = {
        station: others
        for ranking in tasks.gather(rankings, "Finding neighbours")
        for station, others in ranking.items()
    }
    groups = [
        {station: near[station] for station in part}
        for part in parts(sorted(near, key=near.__getitem__), _STATIONS_PER_TASK)
    ]
    panels = network.regrouped([sorted(set(group).union(*group.values())) for group in groups])
    refs = [
        tasks.submit(compare, block.panel, group)
        for block, group in zip(panels, groups, strict=True)
    ]
    return found + [
        each for result in tasks.gather(refs, "Checking against neighbours") for each in result
    ]


def fingerprints(panel: Panel, stretch: Array) -> Array:
    return neighbours.fingerprints(panel.values, stretch)


def likeness(left: Panel, right: Panel) -> Array:
    return neighbours.likeness(left.values, right.values)


def nearest(own: list[str], everyone: list[str], *tiles: Array) -> dict[str, list[str]]:
    """The neighbours of each station that has enough of them."""
    found = {}
    for station, row in zip(own, np.hstack(tiles), strict=True):
        best = np.argsort(-row, kind="stable")[: neighbours.MOST + 1]
        others = [
            everyone[n]
            for n in best
            if row[n] >= neighbours.LEAST_LIKENESS and everyone[n] != station
        ]
        if len(others) >= neighbours.FEWEST:
            found[station] = others[: neighbours.MOST]
    return found


def compare(panel: Panel, near: dict[str, list[str]]) -> list[Stretch]:
    found, day = [], panel.grid.calendar[0]
    for station, others in near.items():
        series = panel.at([station]).values[:, 0]
        expectation = neighbours.expected(series, panel.at(others).values)
        found += _stretches(station, neighbours.disagreement(series, expectation), panel.grid)
        found += _stretches(station, neighbours.level_shift(series, expectation, day), panel.grid)
    return found


def _stretches(station: str, finding: Finding, grid: Grid) -> list[Stretch]:
    ends = grid.edges[np.flatnonzero(np.diff(finding.mask, prepend=False, append=False))]
    return [
        Stretch(station, start, stop, finding.reason)
        for start, stop in ends.reshape(-1, 2).tolist()
    ]
