"""What a fitted TFT looks at."""

import json
from typing import Any

import numpy as np

from vsray.modelling.windowed import FittedWindowed
from vsray.network.panel import Panel

_MOST_ROWS = 1000


def explain_tft(fitted: Any, inputs: Panel, truth: Panel) -> str | None:
    """Return as JSON a TFT's mean weights and attention, and its quantiles' coverage of `truth`.

    For any other model this returns None.
    """
    is_tft = isinstance(fitted, FittedWindowed) and fitted.model.estimator == "tft"
    if not (is_tft and truth.mask.any()):
        return None
    import torch

    model = fitted.model
    rows = np.random.default_rng(0).permutation(np.flatnonzero(truth.mask.any(axis=1)))
    rows = np.sort(rows[: max(_MOST_ROWS // len(fitted.groups), 10)])
    features = []
    corrections = []
    for group in fitted.groups:
        batch = group.batch(model.window_spec, inputs, truth, rows)
        matrix, anchor = model.framed(group, batch, inputs.grid)
        features.append(matrix)
        corrections.append((batch.targets - anchor) / group.target_scale)
    with torch.no_grad():
        reading = model.load(group).module(fitted.state).read(torch.tensor(np.vstack(features)))
    _, low, high = reading.quantiles.numpy().transpose(2, 0, 1)
    real = np.vstack(corrections)

    channels = group.features.inputs.channels
    alone = len({each.station for each in channels}) == 1
    labels = [each.variable if alone else f"{each.variable} at {each.station}" for each in channels]
    labels += [
        f"{label}, cosine"
        for label, kind in zip(labels, inputs.take(channels).variables, strict=True)
        if kind.circular
    ]
    weights = reading.variables.mean((0, 1)).tolist()
    attention = reading.attention.mean(0).tolist()
    steps = [*range(1 - model.window_spec.window, 1), fitted.horizon][: len(attention)]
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
