"""Groups of related stations, found at a cost that is about linear in their number."""

from dataclasses import dataclass

import numpy as np
from sklearn.utils.extmath import randomized_svd

from vsray.methods import gaussian
from vsray.methods.density import pairs
from vsray.network import Array, gaps
from vsray.network.panel import Channel, Panel

_SKETCH_STEPS = 1500
_MOST_TARGETS, _FEWEST_TARGETS, _MOST_CELLS = 48, 8, 3_000_000
_NEIGHBOURHOOD = 600
"""A group's helpers come from a part of the network with at most this many stations."""
_HELPERS = 16
_MOST_OTHER_VARIABLES = 48


@dataclass(frozen=True)
class Group:
    targets: list[str]
    helpers: list[str]
    """Stations of other groups, which only inform this one."""


def sketch(panel: Panel, stop: int) -> Array:
    """A unit vector for each station, such that their products are about their correlations."""
    anomalies = gaps.filled(pairs.anomalies(panel[:stop])[:: -(-stop // _SKETCH_STEPS)])
    return gaps.ratio(anomalies, np.linalg.norm(anomalies, axis=0), 0).T


def related(everyone: list[str], wanted: set[str], steps: int, *sketches: Array) -> list[Group]:
    """`wanted` in groups. `everyone` names the rows of the sketches."""
    rows = [row for row in np.argsort(everyone) if everyone[row] in wanted]
    ids, vectors = np.array(everyone, object)[rows], np.vstack(sketches)[rows]
    size, groups = int(np.clip(_MOST_CELLS // steps, _FEWEST_TARGETS, _MOST_TARGETS)), []
    for area in _halved(vectors, np.arange(len(ids)), _NEIGHBOURHOOD):
        for members in _halved(vectors, area, size):
            rest = np.setdiff1d(area, members)
            closeness = ((vectors[rest] @ vectors[members].T) ** 8).sum(axis=1)
            helpers = rest[np.argsort(-closeness, kind="stable")[:_HELPERS]]
            groups.append(Group(sorted(ids[members]), sorted(ids[helpers])))
    return groups


def _halved(vectors: Array, members: Array, most: int) -> list[Array]:
    """Cut across the first principal component, until no part has more than `most`."""
    if (count := -(-len(members) // most)) == 1:
        return [members]
    centred = vectors[members] - vectors[members].mean(axis=0)
    order = np.argsort(randomized_svd(centred, 1, random_state=0)[0][:, 0], kind="stable")
    halves = np.split(members[order], [len(members) * (count // 2) // count])
    return [part for half in halves for part in _halved(vectors, half, most)]


def useful_variables(targets: Panel, others: Panel) -> list[Channel]:
    """The targets' other instruments, the most telling of each station first."""
    correlation = gaussian.shrunk(
        *gaussian.anomaly_correlation(pairs.anomalies(others), pairs.anomalies(targets))
    )
    ranked = []
    for column, station in enumerate(targets.stations):
        own, gap = np.flatnonzero(np.array(others.stations) == station), ~targets.mask[:, column]
        # One that fails whenever the target does has nothing to tell.
        worth = np.abs(correlation[own, column]) * (
            others.mask[gap][:, own].any(axis=0) | ~gap.any()
        )
        order = np.argsort(-worth, kind="stable")[:5]
        ranked += [
            (rank, -worth[n], others.channels[own[n]]) for rank, n in enumerate(order) if worth[n]
        ]
    return [channel for *_, channel in sorted(ranked)[:_MOST_OTHER_VARIABLES]]
