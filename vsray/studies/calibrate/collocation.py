"""A node beside its reference: who is paired with whom, on which clock, and for how long."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from vsray.errors import UserError, listing, unknown
from vsray.evaluation import splits
from vsray.evaluation.splits import CUTS, FEWEST_READINGS, SHORTEST_RECORD, Role
from vsray.methods.offset import clock_offset, moved
from vsray.modelling.problem import Problem
from vsray.network import Array, geography
from vsray.network.clock import DAY, HOUR, format_duration
from vsray.network.panel import Channel, Panel
from vsray.specs import Calibrate

_BESIDE_KM = 0.1
_MOST_OFFSET, _MOST_OFFSET_STEPS = 14 * HOUR, 200


def partners(spec: Calibrate, nodes: pd.DataFrame, references: pd.DataFrame) -> dict[str, str]:
    """Each node's reference station: the one named, its namesake, or the one that it stands at."""
    if spec.reference_station:
        if spec.reference_station not in references.index:
            raise unknown(
                f"station with {spec.reference} named", spec.reference_station, references.index
            )
        return dict.fromkeys(nodes.index, spec.reference_station)
    distance = cdist(geography.points(nodes), geography.points(references))
    found = {}
    for node, row in zip(nodes.index, distance, strict=True):
        if node in references.index:
            found[node] = node
        elif (row <= _BESIDE_KM).any():
            found[node] = references.index[np.nanargmin(row)]
        elif spec.reference_dataset and len(references) == 1 and np.isnan(row[0]):
            found[node] = references.index[0]
    if not found:
        raise UserError(
            f"No station with all the inputs ({listing(nodes.index)}) has the id or the position "
            f"of one with {spec.reference} ({listing(references.index)}). Name it with "
            "--reference-station."
        )
    return found


@dataclass(frozen=True)
class Collocation:
    problem: Problem
    """With the reference on the node's clock, at the steps that have every input."""
    offset: int
    """By how many steps the node's clock is ahead of the reference's."""

    @classmethod
    def of(cls, inputs: Panel, reference: Panel, offset: int | None) -> Self:
        """Without an `offset`, it is looked for in the readings before the test period."""
        node, name, grid = inputs.stations[0], reference.channels[0].variable, inputs.grid
        complete = np.asarray(inputs.mask.all(axis=1))
        if offset is None:
            rows = np.flatnonzero(complete & reference.mask[:, 0])
            early = slice(rows[0], rows[int(CUTS[1] * len(rows))]) if len(rows) else slice(0)
            most = min(_MOST_OFFSET // grid.step, _MOST_OFFSET_STEPS)
            offset = clock_offset(inputs.values[early], reference.values[early, 0], most)
        target = Panel(grid, (Channel(node, name),), moved(reference.values, offset)).where(
            complete[:, None]
        )
        rows = np.flatnonzero(target.mask[:, 0])
        if len(rows) < FEWEST_READINGS or (rows[-1] + 1 - rows[0]) * grid.step < SHORTEST_RECORD:
            raise UserError(
                f"The overlap of {node} with its reference is too short: {len(rows):,} steps of "
                f"{format_duration(grid.step)} have {name} and every input. It needs "
                f"{FEWEST_READINGS}, over {SHORTEST_RECORD // DAY} days or more."
            )
        test = rows[int(CUTS[1] * len(rows))]
        if not np.ptp(target.values[rows[rows < test]]):
            raise UserError(
                f"The reference {name} is constant beside {node}, so there is nothing to learn."
            )
        roles = np.where(np.arange(len(grid)) < test, Role.TRAINING, Role.TEST)[:, None]
        span = slice(rows[0], rows[-1] + 1)
        return cls(Problem(inputs[span], target[span], roles[span]), offset)

    def folds(self, count: int, buffer: int) -> list[Problem]:
        """Each block of the period before the test is held out in turn, and has the role of a
        test."""
        before = self.problem.roles[:, 0] == Role.TRAINING
        rows = np.flatnonzero(before & self.problem.targets.mask[:, 0])
        block, folds = splits.blocks(rows, count, len(before)), []
        for number in range(count):
            held = before & (block == number)
            training = splits.buffered(before & ~held, held, min(buffer, len(rows) // 20))
            folds.append(
                self._with(np.select([held, training], [Role.TEST, Role.TRAINING], Role.UNUSED))
            )
        return folds

    def shortened(self, steps: int) -> Problem:
        """With only the last `steps` before the test to train on."""
        roles = self.problem.roles[:, 0]
        early = np.arange(len(roles)) < (roles == Role.TRAINING).sum() - steps
        return self._with(np.where(early, Role.UNUSED, roles))

    def whole(self) -> Problem:
        return self._with(np.full(len(self.problem.roles), Role.TRAINING))

    def _with(self, roles: Array) -> Problem:
        return replace(self.problem, roles=roles[:, None])
