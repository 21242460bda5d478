"""Correcting the levels of a plan's virtual sensors from short visits."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from vsray.evaluation.splitters import CampaignBlocks
from vsray.methods.visits import CAMPAIGN, Correction, is_long_enough, visited
from vsray.modelling.predictor import CalibratedModel
from vsray.network.panel import Channel, Panel


def visited_channels(spots: Panel) -> set[Channel]:
    """Return the sensors whose new readings can tell their level, and are too few to tell more."""
    step = spots.grid.step
    counts = spots.mask.sum(axis=0).tolist()
    return {
        channel
        for channel, kind, count in zip(spots.channels, spots.variables, counts, strict=True)
        if is_long_enough(count, step) and count * step < CAMPAIGN and not kind.circular
    }


class Visit(NamedTuple):
    level_change: float
    """A share for a quantity that starts at zero, and otherwise in its unit."""
    mae_before: float
    visit_mae: float
    """Both errors are of the visit's last block, and this one with a correction from the rest."""


def corrected(
    part: CalibratedModel, inputs: Panel, measured: Panel
) -> tuple[CalibratedModel, dict[Channel, Visit]]:
    """Return a model with its visited targets corrected, and what came of each visit."""
    first = int(measured.mask.any(axis=1).argmax())
    estimates = part.predict(inputs, first).value.take(measured.channels).values
    step = measured.grid.step
    kind = measured.variables[0]
    corrections = part.corrections.copy()
    outcomes = {}
    for column, channel in enumerate(measured.channels):
        present = measured.mask[first:, column]
        readings = measured.values[first:, column][present]
        estimate = estimates[present, column]
        place = part.fitted.targets.index(channel)
        old = Correction(*corrections[:, place])
        new = old.after(readings, estimate, step, kind)
        corrections[:, place] = new

        cut = int(CampaignBlocks.CUTS[-1] * len(readings))
        tested = visited(estimate, readings, [slice(0, cut)], step, kind)
        outcomes[channel] = Visit(
            level_change=new.gain / old.gain - 1 if kind.low == 0 else new.offset - old.offset,
            mae_before=float(np.abs(readings - estimate)[cut:].mean()),
            visit_mae=float(np.abs(readings - tested)[cut:].mean()),
        )
    return replace(part, visited=corrections.astype(np.float32)), outcomes
