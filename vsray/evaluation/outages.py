"""Which readings to hide, so that filling them is as hard as filling the real gaps."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from vsray.evaluation.eligibility import TO_LEARN
from vsray.evaluation.splitters import Fold
from vsray.network import Array
from vsray.network.clock import DAY
from vsray.network.panel import Panel

_LONGEST_OUTAGE = 0.1  # of the record: hiding more would leave too little to learn from
_USUAL_LENGTHS = (1, 2, 4, 8, 24, 48)  # steps, for a record that has no outage to imitate
_ROUNDS = 25
_TEST, _VALIDATION = range(2)  # the purposes for which outages are drawn, each with its own seed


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


@dataclass(frozen=True)
class GapSettings:
    """Which gaps are to be filled, and how readings are hidden to imitate them."""

    causal: bool = False
    outages: str = "like-real"
    """A name in `OUTAGES`."""
    share: float = 0.05
    """The share of the readings that is hidden to choose a method, and again to test it."""
    seed: int = 0
    max_gap: int = sys.maxsize
    """The longest gap to fill, in steps."""

    def with_outages(self, panel: Panel, targets: int, purpose: int = _TEST) -> Panel:
        """Return the panel with some readings hidden, if its first `targets` are to be filled."""
        station = np.unique(panel.stations, return_inverse=True)[1]
        # A causal run fills the beginning of every gap.
        max_gap = sys.maxsize if self.causal else self.max_gap
        draw = Draw(self.share, panel.grid.steps_in(DAY), [self.seed, purpose], max_gap)
        return panel.where(~OUTAGES[self.outages](~panel.mask, np.arange(targets), station, draw))

    def gap_steps(self, runs: Runs) -> Array:
        """Return the length of each cell's gap. A causal run knows only how long it has lasted."""
        return runs.elapsed if self.causal else runs.length

    def to_fill(self, panel: Panel) -> Array:
        """Mark the cells of those gaps that are short enough to be filled."""
        return ~panel.mask & (self.gap_steps(Runs.of(~panel.mask)) <= self.max_gap)


@dataclass(frozen=True)
class OutageFold(Fold):
    """A fold that holds out cells, where others hold out whole steps.

    An imputer is meant to use the readings around a gap, also those of the same step and the same
    sensor. So the targets stay among its inputs, and only the held-out cells are cut out of both.
    """

    visible: Panel
    """The readings of the targets and of all the other inputs, less the outages."""
    span: slice

    def __post_init__(self) -> None:
        seen = self.training.mask | self.visible.take(self.held_out.channels).mask
        if (seen & self.held_out.mask).any():
            raise ValueError(f"The fold {self.name} shows readings that it holds out.")

    @property
    def rows(self) -> slice:
        return self.span

    def readable(self, inputs: Panel) -> Panel:
        return self.visible.take(inputs.channels)


@dataclass(frozen=True)
class HiddenOutages:
    """A splitter that tests in one set of outages, and validates in another among what is left."""

    settings: GapSettings
    readings: Panel
    """Those of the targets, which come first, and of all the other inputs."""
    in_test: Panel
    """The same, less the test's outages. Any further channels are ignored."""
    rows: slice
    """The steps to test. A causal run learns only from those before them."""

    @property
    def learnable(self) -> Panel:
        """The readings that may take part in fitting and choosing."""
        # The test's outages imitate later gaps too, which a causal run must not depend on.
        if self.settings.causal:
            return self.readings[: self.rows.start]
        return self.in_test.take(self.readings.channels)

    def validation(self, targets: Panel) -> Sequence[Fold]:
        learnable = self.learnable
        visible = self.settings.with_outages(learnable, len(targets.channels), _VALIDATION)
        training = visible.take(targets.channels)
        held_out = learnable.take(targets.channels).where(self.settings.to_fill(training))
        return [OutageFold("validation", training, held_out, visible, slice(0, len(visible.grid)))]

    def test(self, targets: Panel) -> Sequence[Fold]:
        training = self.learnable.take(targets.channels).on(targets.grid)
        to_fill = self.settings.to_fill(self.in_test.take(targets.channels))
        held_out = targets.where(to_fill)[self.rows].on(targets.grid)
        return [OutageFold("test", training, held_out, self.in_test, self.rows)]
