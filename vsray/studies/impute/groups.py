"""Which stations and variables help to fill each other, found at a cost that is about linear."""

from dataclasses import dataclass

import numpy as np

from vsray.methods import grouping
from vsray.methods.density import pairs
from vsray.network import Array
from vsray.network.panel import Channel, Panel

_SKETCH_STEPS = 1500
_TARGETS = (8, 48)  # the limits of a group's size, which is smaller in a long record
_MOST_CELLS = 3_000_000
_MOST_IN_AREA = 600  # stations, from which a group's helpers come
_HELPERS = 16
_MOST_PER_STATION = 5  # other variables
_MOST_OTHER_CHANNELS = 48


@dataclass(frozen=True)
class Group:
    targets: list[str]
    helpers: list[str]
    """Stations of other groups, which only inform this one."""


def sketch(panel: Panel, stop: int) -> dict[str, Array]:
    """Return by station the unit vector of its anomalies, at a sample of the first rows."""
    sample = pairs.anomalies(panel[:stop])[:: -(-stop // _SKETCH_STEPS)]
    return dict(zip(panel.stations, grouping.unit_vectors(sample), strict=True))


def related(stations: list[str], steps: int, *sketches: dict[str, Array]) -> list[Group]:
    """Put these stations into groups."""
    by_station = {station: vector for part in sketches for station, vector in part.items()}
    vectors = np.array([by_station[station] for station in stations])
    ids = np.array(stations, object)
    groups = []
    for area in grouping.groups(vectors, _MOST_IN_AREA):
        for members in grouping.groups(
            vectors[area], int(np.clip(_MOST_CELLS // steps, *_TARGETS))
        ):
            closeness = ((vectors[area] @ vectors[area[members]].T) ** 8).sum(axis=1)
            helpers = grouping.most_similar(closeness, _HELPERS, exclude=members)
            groups.append(Group(sorted(ids[area[members]]), sorted(ids[area[helpers]])))
    return groups


def useful_variables(targets: Panel, others: Panel) -> list[Channel]:
    """Return the targets' other instruments, the most telling of each station first."""
    similarity = np.abs(grouping.similarity(pairs.anomalies(others), pairs.anomalies(targets)))
    ranked = []
    for column, station in enumerate(targets.stations):
        here = np.flatnonzero(np.array(others.stations) == station)
        worth = similarity[here, column]
        if (gap := ~targets.mask[:, column]).any():
            # One that fails whenever the target does has nothing to tell.
            worth = worth * others.mask[gap][:, here].any(axis=0)
        best = grouping.most_similar(worth, _MOST_PER_STATION, least=1e-9)
        ranked += [(rank, -worth[n], others.channels[here[n]]) for rank, n in enumerate(best)]
    return [channel for *_, channel in sorted(ranked)[:_MOST_OTHER_CHANNELS]]
