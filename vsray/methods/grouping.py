"""Finding related stations: how alike they are, the best inputs for some, and groups of them.

Series come as anomalies, shape (steps, stations), with NaN in the gaps.
"""

from collections.abc import Collection

import numpy as np
import scipy

from vsray.methods import gaussian
from vsray.network import Array, gaps

MOST_INPUTS = 24
"""No model reads more series than this, so that its cost is the same in any city."""
_MOST_IN_TREE = 6000


def similarity(left: Array, right: Array) -> Array:
    """Return correlations over each pair's shared steps, shape (left stations, right stations).

    Each is drawn towards zero by how few steps it rests on, and is zero without any.
    """
    return gaussian.shrunk(*gaussian.anomaly_correlation(left, right))


def most_similar(
    scores: Array, count: int, exclude: Collection[int] = (), least: float = -np.inf
) -> list[int]:
    """Return the positions of the `count` highest scores of at least `least`, the highest first."""
    ranked = np.argsort(-scores, kind="stable")[: count + len(exclude)].tolist()
    return [each for each in ranked if each not in exclude and scores[each] >= least][:count]


def best_inputs(inputs: Array, targets: Array, least_gain: float) -> list[int]:
    """Return the columns of `inputs` that together explain most of the targets, the best first.

    Only the steps at which a target has a reading count, and an input only while it reports.
    `gaussian.best_predictors` explains `least_gain`.
    """
    has_target = ~np.isnan(targets).all(axis=1)
    # A gap counts as no anomaly, so that a seldom reporting input explains little.
    filled = gaps.filled(inputs[has_target])
    among = gaussian.valid_correlation(*gaussian.anomaly_correlation(filled, filled))
    towards = similarity(filled, targets[has_target])
    return gaussian.best_predictors(among, towards, MOST_INPUTS, least_gain)


def unit_vectors(anomalies: Array) -> Array:
    """Return a row for each station, such that the rows' products are about their correlations."""
    filled = gaps.filled(anomalies)
    return gaps.ratio(filled, np.linalg.norm(filled, axis=0), 0).T


def groups(vectors: Array, most: int) -> list[Array]:
    """Split the rows of `vectors` into as few groups of similar ones as hold `most` each.

    They are equal stretches of the leaves of Ward's (1963) tree. Its cost grows with the square of
    the rows, so very many are first halved across their first principal component.
    """
    count = -(-len(vectors) // most)
    if count <= 1:
        return [np.arange(len(vectors))]
    if len(vectors) <= _MOST_IN_TREE:
        return np.array_split(_by_likeness(vectors), count)
    from sklearn.utils.extmath import randomized_svd

    component = randomized_svd(vectors - vectors.mean(axis=0), 1, random_state=0)[0][:, 0]
    halves = np.split(np.argsort(component, kind="stable"), [len(vectors) * (count // 2) // count])
    return [half[group] for half in halves for group in groups(vectors[half], most)]


def _by_likeness(vectors: Array) -> Array:
    """Return the rows' numbers in an order that puts similar ones side by side."""
    # One matrix product gives the distances many times faster than `pdist` does.
    squares = (vectors**2).sum(axis=1)
    squared = squares + squares[:, None] - 2 * vectors @ vectors.T
    distances = np.sqrt(np.maximum(scipy.spatial.distance.squareform(squared, checks=False), 0))
    hierarchy = scipy.cluster.hierarchy
    return hierarchy.leaves_list(hierarchy.linkage(distances, "ward"))
