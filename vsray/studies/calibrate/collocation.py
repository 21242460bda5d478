"""A node beside its reference: who is paired with whom, on which clock, and for how long."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from vsray.errors import UserError, listing, unknown
from vsray.evaluation.eligibility import TO_JUDGE
from vsray.evaluation.splits import time_cuts
from vsray.methods.offset import clock_offset
from vsray.modelling.problem import Problem
from vsray.network import gaps, geography
from vsray.network.clock import DAY, HOUR, format_duration
from vsray.network.panel import Channel, Panel
from vsray.specs import Calibrate

_BESIDE_KM = 0.1
_MOST_OFFSET = 14 * HOUR
_MOST_OFFSET_STEPS = 200


@dataclass(frozen=True)
class Collocation:
    problem: Problem
    """Its target is the reference on the node's clock, at the steps that have every input."""
    offset: int
    """By how many steps the node's clock is ahead of the reference's."""


def partners(spec: Calibrate, nodes: pd.DataFrame, references: pd.DataFrame) -> dict[str, str]:
    """Return each node's reference: the station named, its namesake, or the one beside it."""
    if named := spec.reference_station:
        if named not in references.index:
            raise unknown(f"station with {spec.reference} named", named, references.index)
        return dict.fromkeys(nodes.index, named)
    distances = cdist(geography.points(nodes), geography.points(references))
    pairs = {}
    for node, distance in zip(nodes.index, distances, strict=True):
        if node in references.index:
            pairs[node] = node
        elif (distance <= _BESIDE_KM).any():
            pairs[node] = references.index[np.nanargmin(distance)]
        elif spec.reference_dataset and len(references) == 1 and np.isnan(distance[0]):
            pairs[node] = references.index[0]
    if not pairs:
        raise UserError(
            f"No station with all the inputs ({listing(nodes.index)}) has the id or the position "
            f"of one with {spec.reference} ({listing(references.index)}). Name it with "
            "--reference-station."
        )
    return pairs


def collocate(offset: int | None, reference: Panel, *signals: Panel) -> Collocation | str:
    """Put a reference on a node's clock, or return the reason why the node cannot be calibrated.

    Without an `offset`, it is looked for in the readings before the test period.
    """
    inputs = Panel.joined(signals)
    grid = inputs.grid
    target = Channel(inputs.stations[0], reference.channels[0].variable)
    if offset is None:
        unmoved = _overlap(inputs, reference)
        most = min(_MOST_OFFSET // grid.step, _MOST_OFFSET_STEPS)
        early = slice(max(_test_row(unmoved) - most, 0))  # no offset moves these into the test
        offset = clock_offset(unmoved.inputs.values[early], unmoved.targets.values[early, 0], most)
    problem = _overlap(inputs, Panel(grid, (target,), gaps.shifted(reference.values, offset)))
    if not TO_JUDGE.met_by(problem.targets).all():
        return (
            f"The overlap of {target.station} with its reference is too short: "
            f"{problem.targets.mask.sum():,} steps of {format_duration(grid.step)} have "
            f"{target.variable} and every input. It needs {TO_JUDGE.readings}, over "
            f"{TO_JUDGE.duration // DAY} days or more."
        )
    training = problem.targets.values[: _test_row(problem)]
    if np.nanmin(training) == np.nanmax(training):
        return (
            f"The reference {target.variable} is constant beside {target.station}, so there is "
            "nothing to learn."
        )
    return Collocation(problem, offset)


def _test_row(problem: Problem) -> int:
    return int(time_cuts(problem.targets, by_readings=True)[0, 1])


def _overlap(inputs: Panel, reference: Panel) -> Problem:
    """Keep the reference where every input is there, and cut both to the span of what is left."""
    target = reference.where(np.asarray(inputs.mask.all(axis=1, keepdims=True)))
    rows = np.flatnonzero(target.mask)
    span = slice(rows[0], rows[-1] + 1) if len(rows) else slice(1)
    return Problem(inputs[span], target[span], separate_instruments=True)
