"""Splitters, which decide the readings that train a model, that choose it and that test it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, Protocol, Self

import numpy as np
from scipy.ndimage import maximum_filter1d

from vsray.evaluation.eligibility import TO_LEARN
from vsray.evaluation.splits import FEWEST_SHARE, cohorts, time_cuts
from vsray.network import Array
from vsray.network.clock import DAY, Grid
from vsray.network.panel import Panel

_USUAL_BLOCKS = 4
_MOST_BUFFER = 0.05  # of the readings, on each side of a block


@dataclass(frozen=True)
class Fold:
    """The readings of some targets that a model may learn from, and those that then judge it.

    Both panels have the same grid and channels. Folds of the same name are the same fold.
    """

    name: str
    training: Panel
    held_out: Panel

    def __post_init__(self) -> None:
        # Targets share their weather. So one that trained at the time of another's test would
        # teach their common model the answers.
        if (self.training.mask.any(axis=1) & self.held_out.mask.any(axis=1)).any():
            raise ValueError(f"The fold {self.name} trains at steps that it holds out.")

    @property
    def rows(self) -> slice:
        """The steps to estimate, which run from the first held-out reading to the last."""
        rows = np.flatnonzero(self.held_out.mask.any(axis=1))
        return slice(rows[0], rows[-1] + 1) if len(rows) else slice(0, 1)

    def readable(self, inputs: Panel) -> Panel:
        """Return the inputs without whatever would give the held-out readings away."""
        return inputs.take([c for c in inputs.channels if c not in self.held_out.channels])


class Splitter(Protocol):
    """A way to hold readings out.

    A fold may be both a validation fold and a test fold. It is then tested with the choice and the
    intervals of the other validation folds, as in nested cross-validation.
    """

    def validation(self, targets: Panel) -> Sequence[Fold]:
        """Return the folds that choose the model and calibrate its intervals."""

    def test(self, targets: Panel) -> Sequence[Fold]:
        """Return the folds whose errors are reported."""


class NothingHeldOut:
    """For sensors that cannot be judged: every reading trains."""

    def validation(self, targets: Panel) -> Sequence[Fold]:
        return []

    def test(self, targets: Panel) -> Sequence[Fold]:
        return []


@dataclass(frozen=True, kw_only=True)
class LaterInTime:
    """Train on the start of the record, validate on what follows, and test on the end.

    `splits.time_cuts` says where. Targets whose records differ much get folds of their own.
    """

    by_readings: bool = False
    """Whether every target is cut at shares of its readings, rather than of the grid's time."""

    def validation(self, targets: Panel) -> Sequence[Fold]:
        folds = []
        for number, (cohort, cuts) in enumerate(_cohorts(targets, self.by_readings)):
            row = _rows(cohort)
            training = cohort.where(row < cuts[:, 0].min())
            held_out = cohort.where((row >= cuts[:, 0]) & (row < cuts[:, 1].min()))
            folds.append(Fold(f"validation {number}", training, held_out))
        return folds

    def test(self, targets: Panel) -> Sequence[Fold]:
        folds = []
        for number, (cohort, cuts) in enumerate(_cohorts(targets, self.by_readings)):
            row = _rows(cohort)
            training = cohort.where(row < cuts[:, 1].min())
            folds.append(Fold(f"test {number}", training, cohort.where(row >= cuts[:, 1])))
        return folds


@dataclass(frozen=True)
class BlockedFolds(LaterInTime):
    """Test on the end of the record, and validate on each block of the time before it in turn.

    The choice and the intervals then rest on all the seasons that there are, rather than on one
    stretch of weather.
    """

    count: int
    buffer: int
    """The steps on each side of a block that do not train either, since they err alike."""

    @classmethod
    def usual(cls, grid: Grid) -> Self:
        """Return four blocks, with a day's buffer."""
        return cls(_USUAL_BLOCKS, grid.steps_in(DAY))

    def validation(self, targets: Panel) -> Sequence[Fold]:
        folds: list[Fold] = []
        for number, (cohort, cuts) in enumerate(_cohorts(targets, self.by_readings)):
            before_test = cohort.where(_rows(cohort) < cuts[:, 1].min())
            folds += _blocked(f"validation {number}", before_test, self.count, self.buffer)
        return folds


@dataclass(frozen=True)
class CrossValidation(NothingHeldOut):
    """Validate on each block of the whole record in turn, so that every reading counts once."""

    count: int
    buffer: int
    """The steps on each side of a block that do not train either, since they err alike."""

    @classmethod
    def usual(cls, grid: Grid) -> Self:
        return cls(_USUAL_BLOCKS, grid.steps_in(DAY))

    def validation(self, targets: Panel) -> Sequence[Fold]:
        return list(_blocked("record", targets, self.count, self.buffer))


class NestedCrossValidation(CrossValidation):
    """Test on each block too, with the choice and the intervals of the other blocks."""

    def test(self, targets: Panel) -> Sequence[Fold]:
        return self.validation(targets)


class RollingOrigins(NothingHeldOut):
    """Train on one end of the record and test on the rest, to show how errors grow with distance.

    A change of level is as likely before a stretch as after it, so both ends take their turn.
    """

    SHARES = (0.35, 0.5, 0.65)

    def test(self, targets: Panel) -> Sequence[Fold]:
        rows = np.flatnonzero(targets.mask.any(axis=1))
        row = _rows(targets)
        folds = []
        for share in self.SHARES:
            count = int(share * len(rows))
            for end, trains in {"first": row < rows[count], "last": row > rows[-count - 1]}.items():
                training = targets.where(trains)
                usual = training.mask.sum(axis=0) >= FEWEST_SHARE * share * targets.mask.sum(axis=0)
                held_out = targets.where(~trains & usual & TO_LEARN.met_by(training))
                if held_out.mask.any():
                    folds.append(Fold(f"{end} {share:.0%}", training, held_out))
        return folds


@dataclass(frozen=True)
class EveryFourthStretch(NothingHeldOut):
    """Test on every fourth stretch of the record, so that both sides have all the seasons."""

    steps: int
    """The length of a stretch."""

    def test(self, targets: Panel) -> Sequence[Fold]:
        held_out = _rows(targets) // self.steps % 4 == 3
        return [Fold("stretches", targets.where(~held_out), targets.where(held_out))]


@dataclass(frozen=True)
class LeaveStationsOut:
    """Hold out each position's whole record in turn, as if it had never had a sensor."""

    positions: Mapping[str, int]
    """By station, a number that the stations at one position share."""

    def validation(self, targets: Panel) -> Sequence[Fold]:
        stations = np.array(targets.stations)
        positions = np.array([self.positions[station] for station in stations])
        folds = []
        for position in np.unique(positions):
            held_out = targets.at(stations[positions == position].tolist())
            folds.append(Fold(f"position {position}", held_out.emptied(), held_out))
        return folds

    def test(self, targets: Panel) -> Sequence[Fold]:
        return self.validation(targets)


@dataclass(frozen=True)
class CampaignBlocks:
    """Hold out each of three blocks of some new measurements in turn. Older readings only train.

    Sites that were measured at different times get folds of their own.
    """

    measured: Panel
    """On the grid of the targets, and with their channels."""
    CUTS: ClassVar = (0.35, 0.7)
    """Where the second and the third block begin, as shares of a site's measurements."""

    def validation(self, targets: Panel) -> Sequence[Fold]:
        folds = []
        for number, (columns, cuts) in enumerate(self._cohorts()):
            channels = [targets.channels[column] for column in columns]
            cohort = targets.take(channels)
            block_of_row = np.searchsorted(cuts, _rows(cohort), "right")
            for block in range(len(cuts) + 1):
                held_out = self.measured.mask[:, columns] & (block_of_row == block)
                training = cohort.where(~held_out.any(axis=1, keepdims=True))
                name = f"campaign {number}, block {block}"
                folds.append(Fold(name, training, cohort.where(held_out)))
        return folds

    def test(self, targets: Panel) -> Sequence[Fold]:
        return self.validation(targets)

    def last_block(self) -> Panel:
        """Return the measurements of every site's last block."""
        starts = np.empty(len(self.measured.channels), int)
        for columns, cuts in self._cohorts():
            starts[columns] = cuts[-1]
        return self.measured.where(_rows(self.measured) >= starts)

    def _cohorts(self) -> Iterator[tuple[Array, Array]]:
        """Yield the columns that can share their blocks, and the rows at which those are cut."""
        so_far = np.cumsum(self.measured.mask, axis=0)
        counts = so_far[-1]
        cuts = np.column_stack([(so_far / counts > share).argmax(axis=0) for share in self.CUTS])
        # The count limits how far cuts may differ, since one early reading would inflate a span.
        for columns in cohorts(cuts[:, 0] - counts, cuts, len(so_far)):
            yield columns, cuts[columns].min(axis=0)


def blocks(rows: Array, count: int, steps: int) -> Array:
    """Number each of a grid's steps by its block of time. The blocks share `rows` equally."""
    starts = rows[len(rows) * np.arange(1, count) // count]
    return np.searchsorted(starts, np.arange(steps), "right")


def near(held_out: Array, buffer: int) -> Array:
    """Mark the rows that are held out, or lie within `buffer` rows of one that is."""
    return np.asarray(maximum_filter1d(held_out, 2 * buffer + 1))


def _blocked(name: str, targets: Panel, count: int, buffer: int) -> Iterator[Fold]:
    rows = np.flatnonzero(targets.mask.any(axis=1))
    block = blocks(rows, count, len(targets.grid))
    buffer = min(buffer, int(_MOST_BUFFER * len(rows)))
    for number in range(count):
        training = targets.where(~near(block == number, buffer)[:, None])
        # A sensor with nearly all its readings in this block has nothing to learn from.
        held_out = targets.where((block == number)[:, None] & TO_LEARN.met_by(training))
        if held_out.mask.any():
            yield Fold(f"{name}, block {number}", training, held_out)


def _cohorts(targets: Panel, by_readings: bool) -> Iterator[tuple[Panel, Array]]:
    """Yield the targets that can share a split, with their cuts, shape (channels, 2)."""
    cuts = time_cuts(targets, by_readings)
    for columns in cohorts(targets.mask.argmax(axis=0), cuts, len(targets.grid)):
        yield targets.take([targets.channels[column] for column in columns]), cuts[columns]


def _rows(panel: Panel) -> Array:
    """Return the numbers of a panel's rows, shape (steps, 1)."""
    return np.arange(len(panel.grid))[:, None]
