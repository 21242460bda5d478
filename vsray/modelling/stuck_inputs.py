"""Holds a predictor's inputs against their weekly profiles and each other, to find stuck ones.

The check `dead` needs a day of equal readings. This needs hours, and uses no later reading.
"""

from collections.abc import Iterator

import numpy as np

from vsray.methods.profile import week_slots
from vsray.methods.quality import contradiction, stuck
from vsray.modelling.features import Features
from vsray.modelling.predictor import Predictor
from vsray.network import Array, gaps
from vsray.network.panel import Channel, Panel


def stuck_inputs(predictor: Predictor, panel: Panel) -> Array:
    """Mark the cells of `panel` in which an input is stuck, shape (steps, channels)."""
    is_stuck = np.zeros(panel.values.shape, bool)
    # A collocation is too short to tell what a raw signal does in another season.
    if predictor.ranges:
        return is_stuck
    inputs = panel.take(predictor.inputs)
    still = _standing_still(predictor, inputs)
    surprise = np.full(inputs.values.shape, np.nan, np.float32)
    column_of = {channel: column for column, channel in enumerate(inputs.channels)}
    for features, judged in _judges(predictor):
        columns = np.array([column_of[channel] for channel in features.inputs.channels])
        if still[:, columns[judged]].any():
            its_inputs = inputs.take(features.inputs.channels)
            errors = _surprise(features, its_inputs, still[:, columns])
            surprise[:, columns[judged]] = errors[:, judged]
    surprise[_closed(inputs)] = np.nan
    for column, channel in enumerate(panel.channels):
        if channel in column_of:
            values = panel.values[:, column]
            is_stuck[:, column] = contradiction.contradicted(
                values, surprise[:, column_of[channel]]
            )
    return is_stuck


def _standing_still(predictor: Predictor, inputs: Panel) -> Array:
    """Mark the cells that repeat a value or read zero, unless their variable can rest there."""
    still = np.zeros(inputs.values.shape, bool)
    for column, (channel, kind) in enumerate(zip(inputs.channels, inputs.variables, strict=True)):
        baseline = predictor.quality_baselines.get(channel.variable, {}).get(channel.station)
        values = inputs.values[:, column]
        if baseline is None or kind.circular:
            continue
        repeats = contradiction.repeating(values) & baseline.lively
        nothing = (values == 0) & (kind.low == 0 or stuck.can_close(kind))
        still[:, column] = (repeats | nothing) & ~stuck.may_rest(kind, values)
    return still


def _closed(inputs: Panel) -> Array:
    """Mark the zeros that nearly all inputs of their variable share."""
    closed = np.zeros(inputs.values.shape, bool)
    for kind in filter(stuck.can_close, set(inputs.variables)):
        columns = np.array([each == kind for each in inputs.variables])
        zero = inputs.values[:, columns] == 0
        others = (inputs.mask[:, columns] & ~zero).sum(axis=1)
        closed[:, columns] = zero & stuck.shared(zero.sum(axis=1), others)[:, None]
    return closed


def _judges(predictor: Predictor) -> Iterator[tuple[Features, Array]]:
    """Yield sets of inputs, each with the places of those that no other set pins down better."""
    every = [each for part in predictor.parts for each in part.fitted.feature_sets]
    best: dict[Channel, tuple[float, int]] = {}
    for number, features in enumerate(every):
        for channel, precision in zip(
            features.inputs.channels, np.diag(features.precision), strict=False
        ):
            best[channel] = max(best.get(channel, (0, number)), (precision, number))
    for number, features in enumerate(every):
        judged = np.flatnonzero([best[each][1] == number for each in features.inputs.channels])
        if len(judged):
            yield features, judged


def _surprise(features: Features, inputs: Panel, still: Array) -> Array:
    """Return `contradiction.surprise` for one model's inputs, at the rows with a `still` cell."""
    scaler = features.inputs
    count = len(inputs.channels)
    rows = np.flatnonzero(still.any(axis=1))
    usual = gaps.ratio(scaler.usual[week_slots(inputs.grid)[rows]], scaler.anomaly_scale)
    counts = np.array([stuck.can_close(kind) for kind in inputs.variables])
    cosines = (0, usual.shape[1] - count)
    result = np.full(still.shape, np.nan)
    result[rows] = contradiction.surprise(
        scaler.anomalies(inputs)[rows],
        usual,
        features.precision,
        np.pad(still[rows], ((0, 0), cosines)),
        np.pad(counts, cosines),
    )[:, :count]
    return result
