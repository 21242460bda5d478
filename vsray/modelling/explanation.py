"""What a fitted TFT looks at."""

import json
from typing import Any

import numpy as np

from vsray.modelling.windowed import FittedWindowed
from vsray.network.panel import Panel

_MOST_ROWS = 1000


def explain_tft(fitted: Any, inputs: Panel, truth: Panel) -> str | None:
    """As JSON: its variables' mean weights, its mean attention, and its own quantiles' coverage of
    `truth`. None for any other model."""
    if (
        not isinstance(fitted, FittedWindowed)
        or fitted.model.estimator != "tft"
        or not truth.mask.any()
    ):
        return None
    import torch

    model, rows = fitted.model, np.flatnonzero(truth.mask.any(axis=1))
    rows = np.sort(
        np.random.default_rng(0).permutation(rows)[: max(_MOST_ROWS // len(fitted.units), 10)]
    )
    features, wanted = [], []
    for unit in fitted.units:
        cut = unit.cut(model.frame, inputs, truth, rows)
        own, anchor = model.framed(unit, cut, inputs.grid)
        features.append(own)
        wanted.append((cut.targets - anchor) / unit.target_scale)
    with torch.no_grad():
        reading = model.load(unit).module(fitted.state).read(torch.tensor(np.vstack(features)))
    (_, low, high), real = reading.quantiles.numpy().transpose(2, 0, 1), np.vstack(wanted)

    channels = unit.features.inputs.channels
    alone = len({each.station for each in channels}) == 1
    labels = [each.variable if alone else f"{each.variable} at {each.station}" for each in channels]
    labels += [
        f"{label}, cosine"
        for label, kind in zip(labels, inputs.take(channels).variables, strict=True)
        if kind.circular
    ]
    weights = reading.variables.mean((0, 1)).tolist()
    attention = reading.attention.mean(0).tolist()
    steps = [*range(1 - model.frame.window, 1), fitted.horizon][: len(attention)]
    return json.dumps(
        {
            "variables": dict(
                zip([*labels, "the clock", "the usual change"], weights, strict=False)
            ),
            "steps": steps,
            "attention": attention,
            "coverage": ((low <= real) & (real <= high)).sum() / (~np.isnan(real)).sum(),
        }
    )
