"""Which readings train a model, which choose it and which test it."""

from enum import IntEnum

import numpy as np
from scipy.ndimage import maximum_filter1d

from vsray.evaluation.eligibility import TO_JUDGE
from vsray.network import Array
from vsray.network.panel import Panel

CUTS = (0.65, 0.8)
"""Where validation and testing begin, as shares of a record."""
FEWEST_READINGS = TO_JUDGE.readings
SHORTEST_RECORD = TO_JUDGE.duration
_COHORT_SPREAD = 0.1
"""Within a cohort, cuts differ by at most this share of the shortest training period."""
FEWEST_SHARE = 1 / 3
"""To share the grid's cuts, a station needs this share of its average capture in each period."""


class Role(IntEnum):
    """A split is an array of these, one per cell of a panel, so it can have any shape in time."""

    TRAINING = 0
    VALIDATION = 1
    TEST = 2
    UNUSED = 3


def shared_cuts(steps: int) -> Array:
    """The rows at which validation and testing begin on a grid of `steps`."""
    return (np.array(CUTS) * steps).astype(int)


def time_cuts(panel: Panel, by_readings: bool = False) -> Array:
    """The rows at which each channel's validation and testing begin, shape (channels, 2).

    Channels share the grid's cuts where they can. One that joined late or left early is cut at the
    same shares of its own readings. One with too few to judge is all training: both its cuts lie
    at the grid's end.
    """
    steps = len(panel.grid)
    shared = shared_cuts(steps)
    bounds = np.array([0, *shared, steps])
    cuts = np.full((len(panel.channels), 2), steps)
    present = np.ascontiguousarray(panel.mask.T)
    for column in np.flatnonzero(TO_JUDGE.met_by(panel)):
        rows = np.flatnonzero(present[column])
        held = np.diff(np.searchsorted(rows, bounds))
        fits = (held >= FEWEST_SHARE * np.diff(bounds) * len(rows) / steps).all()
        cuts[column] = shared if fits and not by_readings else rows[shared_cuts(len(rows))]
    return cuts


def cohorts(first_rows: Array, cuts: Array, steps: int) -> list[Array]:
    """Group the channels whose `time_cuts` are so near that one model can serve them.

    A model trains only up to its earliest target's cut, so the others must not lose much by that.
    Channels that share the grid's cuts come first, and those that cannot be judged are left out.
    """
    is_shared = (cuts == shared_cuts(steps)).all(axis=1)
    groups = [np.flatnonzero(is_shared).tolist(), []]
    others = np.flatnonzero(~is_shared & (cuts[:, 1] < steps))
    for column in others[np.lexsort(cuts[others].T[::-1])]:
        joined = [*groups[-1], column]
        shortest = (cuts[joined, 0] - first_rows[joined]).min()
        if np.ptp(cuts[joined], axis=0).max() > _COHORT_SPREAD * shortest:
            groups.append([])
        groups[-1].append(column)
    return [np.sort(group) for group in groups if group]


def training_only(panel: Panel) -> Panel:
    """The readings that `later_in_time` leaves for training."""
    return panel.where(np.arange(len(panel.grid))[:, None] < time_cuts(panel)[:, 0])


def before_test(panel: Panel) -> Panel:
    """Return each channel's training and validation readings."""
    return panel.where(np.arange(len(panel.grid))[:, None] < time_cuts(panel)[:, 1])


def later_in_time(panel: Panel) -> Array:
    """The `Role` of each cell, shape (steps, channels): train, then validate, then test."""
    rows = np.arange(len(panel.grid))[:, None]
    validation, test = time_cuts(panel).T
    return (rows >= validation).astype(np.int8) + (rows >= test)


def blocks(rows: Array, count: int, steps: int) -> Array:
    """For each of a grid's `steps`, the number of its block of time. The blocks have equal shares
    of `rows`."""
    return np.searchsorted(
        rows[len(rows) * np.arange(1, count) // count], np.arange(steps), "right"
    )


def buffered(training: Array, held_out: Array, buffer: int) -> Array:
    """`training` rows, less those within `buffer` rows of a held-out one, which errs alike."""
    return training & ~maximum_filter1d(held_out, 2 * buffer + 1)


def blocked_folds(panel: Panel, count: int, buffer: int) -> list[Array]:
    """Roles for each fold, shape (steps, 1): a block tests, the one before it validates, and the
    rest train. The last fold lies later in time than all its training."""
    block, folds = blocks(np.flatnonzero(panel.mask.any(axis=1)), count, len(panel.grid)), []
    for number in range(count):
        test, validation = block == number, block == (number - 1) % count
        training = buffered(~test & ~validation, test | validation, buffer)
        chosen = [Role.TEST, Role.VALIDATION, Role.TRAINING]
        folds.append(np.select([test, validation, training], chosen, Role.UNUSED)[:, None])
    return folds
