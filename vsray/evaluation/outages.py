"""Which readings to hide, so that filling them is as hard as filling the real gaps."""

from typing import NamedTuple, Self

import numpy as np

from vsray.network import Array

FEWEST_READINGS = 24
"""A column with fewer has none to spare."""
_LONGEST = 0.1  # of the record: more would leave too little of a station to learn from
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
        """Of the gap that a cell lies in, in steps."""
        return np.maximum(self.after - self.before - 1, 0)

    @property
    def elapsed(self) -> Array:
        """Steps since the last reading."""
        return np.arange(len(self.before))[:, None] - self.before


def like_real(
    missing: Array, target: Array, station: Array, share: float, day: int, seed: int | list[int]
) -> Array:
    """About `share` of the readings in the `target` columns, and what fails along with them.

    The real gaps that begin on some days are moved by whole days, of `day` steps each. So they
    keep their lengths and their hours, and a station or a network that failed as one does again.
    A station that this leaves almost untouched borrows the lengths of the others' gaps.
    """
    random, runs, steps = np.random.default_rng(seed), Runs.of(missing), len(missing)
    day = day if steps >= 4 * day else 1
    readings = (~missing).sum(axis=0)
    template = missing & (runs.elapsed <= max(_LONGEST * steps, 1))
    began, hidden = (runs.before + 1) // day, np.zeros_like(missing)
    for _ in range(_ROUNDS):
        count = hidden.sum(axis=0)
        full = (count >= min(3 * share, 0.5) * readings) | (readings < FEWEST_READINGS)
        room = ~np.isin(station, station[target][full[target]])
        wanted, offered = share * readings[target].sum() - count[target].sum(), (template & room)
        if wanted < 0.05 * count[target].sum() or not offered[:, target].any():
            break
        days = random.random(steps // day + 1) < wanted / offered[:, target].sum()
        shift = day * random.integers(1, max(steps // day, 2))
        hidden |= np.roll(offered & days[began], shift, axis=0) & ~missing

    starts = missing[:, target] & (runs.elapsed[:, target] == 1)
    lengths = runs.length[:, target][starts] if starts.any() else np.array([1, 2, 4, 8, 24, 48])
    lengths = np.clip(lengths, 1, max(int(_LONGEST * steps / 2), 1))
    for column in target[readings[target] >= FEWEST_READINGS]:
        own = station == station[column]
        lacking = (0.25 if starts.any() else 1) * share * readings[column] - hidden[:, column].sum()
        for length in random.choice(lengths, max(int(np.ceil(lacking / lengths.mean())), 0)):
            first = random.choice(np.flatnonzero(~missing[:, column]))
            hidden[first : first + length, own if random.random() < 0.5 else column] = True
    hidden &= ~missing
    return hidden & ((readings - hidden.sum(axis=0)) >= np.minimum(readings, FEWEST_READINGS / 2))


def at_random(
    missing: Array, target: Array, station: Array, share: float, day: int, seed: int | list[int]
) -> Array:
    """Single readings of the `target` columns, each by its own chance. Real gaps are harder."""
    hidden = np.zeros_like(missing)
    hidden[:, target] = np.random.default_rng(seed).random((len(missing), len(target))) < share
    return hidden & ~missing & ((~missing).sum(axis=0) >= FEWEST_READINGS)


OUTAGES = {"like-real": like_real, "random": at_random}
