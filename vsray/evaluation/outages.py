"""Which readings to hide, so that filling them is as hard as filling the real gaps."""

import sys
from typing import NamedTuple, Self

import numpy as np

from vsray.evaluation.eligibility import TO_LEARN
from vsray.network import Array

_LONGEST_OUTAGE = 0.1  # of the record: hiding more would leave too little to learn from
_USUAL_LENGTHS = (1, 2, 4, 8, 24, 48)  # steps, for a record that has no outage to imitate
_ROUNDS = 25


class Runs(NamedTuple):
    """For each cell, the nearest rows with a reading: -1 and `steps` where there is none."""

    before: Array
    after: Array

    @classmethod
    def of(cls, missing: Array) -> Self:
        rows = np.arange(len(missing), dtype=np.int32)[:, None]
        before = np.maximum.accumulate(np.where(missing, -1, rows), axis=0)
        after = np.minimum.accumulate(np.where(missing, len(rows), rows)[::-1], axis=0)[::-1]
        return cls(before, after)

    @property
    def length(self) -> Array:
        """The length of the gap that a cell lies in, in steps."""
        return np.maximum(self.after - self.before - 1, 0)

    @property
    def elapsed(self) -> Array:
        """Steps since the last reading."""
        return np.arange(len(self.before))[:, None] - self.before

    @property
    def distance(self) -> Array:
        """Steps to the nearest reading on either side, or all the steps if there is none."""
        steps = len(self.before)
        back = np.where(self.before >= 0, self.elapsed, steps)
        ahead = np.where(self.after < steps, self.after - np.arange(steps)[:, None], steps)
        return np.minimum(back, ahead)

    @property
    def absent(self) -> Array:
        """Whether a cell lies in an absence: a gap longer than a tenth of the record."""
        return self.length > max(_LONGEST_OUTAGE * len(self.before), 1)


class Draw(NamedTuple):
    share: float
    """The share of the readings to hide."""
    day: int
    """The steps in a day."""
    seed: int | list[int]
    max_gap: int = sys.maxsize
    """Longer gaps, in steps, will not be filled, and so are not imitated."""


def like_real(missing: Array, target: Array, station: Array, draw: Draw) -> Array:
    """Hide a share of the readings in the `target` columns, and what fails along with them.

    The real outages that begin on some days are moved by whole days. So they keep their
    lengths and their hours, and a station or a network that failed as one does again.
    A station that this leaves almost untouched borrows the lengths of the others' outages.

    An absence is lengthened instead, by another share of its column's readings. Moved, it would
    land among other stations than those that really report during it.
    """
    share, day, seed, max_gap = draw
    random = np.random.default_rng(seed)
    runs = Runs.of(missing)
    steps = len(missing)
    day = day if steps >= 4 * day else 1
    readings = (~missing).sum(axis=0)
    eligible = readings >= TO_LEARN.readings
    imitated = missing & (runs.length <= max_gap)
    outage = imitated & ~runs.absent
    absence = imitated & runs.absent
    first_day = (runs.before + 1) // day
    hidden = np.zeros_like(missing)
    for _ in range(_ROUNDS):
        count = hidden.sum(axis=0)
        full = (count >= min(3 * share, 0.5) * readings) | ~eligible
        movable = outage & ~np.isin(station, station[target][full[target]])
        wanted = share * readings[target].sum() - count[target].sum()
        if wanted < 0.05 * count[target].sum() or not movable[:, target].any():
            break
        days = random.random(steps // day + 1) < wanted / movable[:, target].sum()
        shift = day * random.integers(1, max(steps // day, 2))
        hidden |= np.roll(movable & days[first_day], shift, axis=0) & ~missing

    starts = (outage & (runs.elapsed == 1))[:, target]
    lengths = runs.length[:, target][starts] if starts.any() else np.array(_USUAL_LENGTHS)
    lengths = np.clip(lengths, 1, np.clip(int(_LONGEST_OUTAGE * steps / 2), 1, max_gap))
    least_share = share / 4 if starts.any() else share
    for column in target[eligible[target]]:
        lacking = least_share * readings[column] - hidden[:, column].sum()
        for length in random.choice(lengths, max(int(np.ceil(lacking / lengths.mean())), 0)):
            first = random.choice(np.flatnonzero(~missing[:, column]))
            failing = station == station[column] if random.random() < 0.5 else column
            hidden[first : first + length, failing] = True

    edges = np.diff(absence, axis=0).sum(axis=0)
    hidden |= Runs.of(~absence).distance <= share * readings / np.maximum(edges, 1)
    hidden &= ~missing
    left = readings - hidden.sum(axis=0)
    return hidden & (left >= np.minimum(readings, TO_LEARN.readings / 2))


def at_random(missing: Array, target: Array, station: Array, draw: Draw) -> Array:
    """Hide single readings of the `target` columns, each by chance. Real gaps are harder."""
    hidden = np.zeros_like(missing)
    chance = np.random.default_rng(draw.seed).random((len(missing), len(target)))
    hidden[:, target] = chance < draw.share
    return hidden & ~missing & ((~missing).sum(axis=0) >= TO_LEARN.readings)


OUTAGES = {"like-real": like_real, "random": at_random}
