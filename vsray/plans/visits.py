"""Correcting the levels of a plan's virtual sensors from short visits."""

from dataclasses import replace

import numpy as np

from vsray.methods.visits import LONGEST_VISIT, Correction, is_long_enough
from vsray.modelling.predictor import CalibratedModel
from vsray.network.panel import Channel, Panel


def visited_channels(spots: Panel) -> set[Channel]:
    """Return the sensors whose new readings can tell their level, and are too few to tell more."""
    step = spots.grid.step
    counts = spots.mask.sum(axis=0).tolist()
    return {
        channel
        for channel, kind, count in zip(spots.channels, spots.variables, counts, strict=True)
        if is_long_enough(count, step) and count * step <= LONGEST_VISIT and not kind.circular
    }


def corrected(
    part: CalibratedModel, inputs: Panel, measured: Panel
) -> tuple[CalibratedModel, dict[Channel, float]]:
    """Return a model with its visited targets corrected, and by how much each one's level moved.

    That is a share for a quantity that starts at zero, and otherwise in its unit.
    """
    first = int(measured.mask.any(axis=1).argmax())
    estimate = part.predict(inputs, first).value.take(measured.channels)
    corrections = part.corrections.copy()
    moves = {}
    kind = measured.variables[0]
    for column, channel in enumerate(measured.channels):
        place = part.fitted.targets.index(channel)
        old = Correction(*corrections[:, place])
        series = (measured.values[first:, column], estimate.values[:, column])
        new = old.after(*series, measured.grid.step, kind)
        corrections[:, place] = new
        moves[channel] = new.gain / old.gain - 1 if kind.low == 0 else new.offset - old.offset
    return replace(part, visited=corrections.astype(np.float32)), moves
