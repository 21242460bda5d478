"""Where each station's record is cut in time, into training, validation and test readings."""

import numpy as np

from vsray.evaluation.eligibility import TO_JUDGE
from vsray.network import Array
from vsray.network.panel import Panel

CUTS = (0.65, 0.8)
"""Where validation and testing begin, as shares of a record."""
_COHORT_SPREAD = 0.1
"""Within a cohort, cuts differ by at most this share of the shortest training period."""
FEWEST_SHARE = 1 / 3
"""To share the grid's cuts, a station needs this share of its average capture in each period."""


def shared_cuts(steps: int) -> Array:
    """Return the rows at which validation and testing begin on a grid of `steps`."""
    return (np.array(CUTS) * steps).astype(int)


def time_cuts(panel: Panel, by_readings: bool = False) -> Array:
    """Return the rows at which each channel's validation and test begin, shape (channels, 2).

    Channels share the grid's cuts where they can. One that joined late or left early is cut at the
    same shares of its own readings. One with too few to judge is all training: both its cuts lie
    at the grid's end.
    """
    steps = len(panel.grid)
    shared = shared_cuts(steps)
    bounds = np.array([0, *shared, steps])
    present = panel.mask
    held = np.array([part.sum(axis=0, dtype=np.int32) for part in np.split(present, shared)])
    needed = FEWEST_SHARE * np.diff(bounds)[:, None] * held.sum(axis=0) / steps
    is_judged = TO_JUDGE.met_by(panel)
    fits = (held >= needed).all(axis=0) & (not by_readings)
    cuts = np.where(is_judged[:, None], shared, steps)
    for column in np.flatnonzero(is_judged & ~fits):
        rows = np.flatnonzero(present[:, column])
        cuts[column] = rows[shared_cuts(len(rows))]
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
    """Return each channel's training readings."""
    return panel.where(np.arange(len(panel.grid))[:, None] < time_cuts(panel)[:, 0])


def before_test(panel: Panel) -> Panel:
    """Return each channel's training and validation readings."""
    return panel.where(np.arange(len(panel.grid))[:, None] < time_cuts(panel)[:, 1])
