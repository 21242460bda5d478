"""Permanent stations cut down to short counts, on which a method for such counts can be tested."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from vsray.evaluation.splitters import Fold
from vsray.network import Array
from vsray.network.clock import iso
from vsray.network.panel import CAPTURE, Channel, Panel


@dataclass(frozen=True)
class CountFold(Fold):
    """Its targets train at steps that others hold out, since each is fitted on its own count."""

    def __post_init__(self) -> None:
        if (self.training.mask & self.held_out.mask).any():
            raise ValueError(f"The fold {self.name} trains on readings that it holds out.")


class Trial(NamedTuple):
    """One station, as if it had been counted at only some rows."""

    station: str
    rows: Array

    def is_possible(self, stations: Panel) -> bool:
        """Tell whether the station worked at those rows, and has more readings than theirs."""
        series = stations.values[:, stations.stations.index(self.station)]
        count = series[self.rows]
        present = np.count_nonzero(~np.isnan(count))
        is_whole = present >= CAPTURE * len(count) and np.nansum(np.abs(count)) > 0
        return bool(is_whole and np.count_nonzero(~np.isnan(series)) > present)


@dataclass(frozen=True)
class CutToCounts:
    """Train each trial on its count, and hold out all the rest of its station's record."""

    name: str
    targets: Panel
    """A channel for each trial, with its station's whole record."""
    counted: Array
    """The mask of the counts, in the shape of the targets."""

    @classmethod
    def of(cls, name: str, stations: Panel, trials: Sequence[Trial]) -> Self:
        grid = stations.grid
        copies = stations.at([trial.station for trial in trials])
        starts = iso(grid.instants[[trial.rows[0] for trial in trials]], grid.zone)
        counted = np.zeros(copies.values.shape, bool)
        channels = []
        for number, (trial, start) in enumerate(zip(trials, starts, strict=True)):
            counted[trial.rows, number] = True
            label = f"{trial.station} from {start[:10]} (trial {number + 1})"
            channels.append(Channel(label, copies.channels[number].variable))
        return cls(name, replace(copies, channels=tuple(channels)), counted)

    def validation(self, targets: Panel) -> Sequence[Fold]:
        return [CountFold(self.name, targets.where(self.counted), targets.where(~self.counted))]

    def test(self, targets: Panel) -> Sequence[Fold]:
        return self.validation(targets)
