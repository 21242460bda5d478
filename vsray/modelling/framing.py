"""From a window of scaled readings to a row of features. It is written in torch, so that the same
lines serve training, `predict` and the graph that goes to a device."""

from typing import NamedTuple

import torch
from torch import Tensor

from vsray.methods.sequence import Shape
from vsray.modelling.windows import CLOCK_FEATURES, WindowSpec


class Windows(NamedTuple):
    """Standardised. The steps of a window end at the latest reading that may be used."""

    values: Tensor
    """Shape (rows, steps, inputs), with NaN in the gaps."""
    usual: Tensor
    """The inputs' profile, in the same shape."""
    usual_then: Tensor
    """The targets' profile at their own step, shape (rows, targets)."""
    clock: Tensor
    """Each step's weekday and time of day from 0 to 1, and then the target's: (rows, steps + 1,
    2)."""
    target_scale: Tensor
    """How much the targets typically change over the horizon, shape (rows, targets)."""
    static: Tensor


def shape_of(frame: WindowSpec, inputs: int, targets: int, static: int, ahead: bool) -> Shape:
    known = (CLOCK_FEATURES, targets) if frame.anchor == "last" else (CLOCK_FEATURES,)
    return Shape(frame.window, (4,) * inputs, known, static, targets, ahead)


def framed(frame: WindowSpec, given: Windows) -> tuple[Tensor, Tensor]:
    """The features, and the anchor: a target is `anchor + pace * output`."""
    present = given.values == given.values  # LiteRT has no isnan
    usual = given.usual if frame.anchor != "mean" else torch.zeros_like(given.usual)
    anomalies = _carried(torch.where(present, given.values - usual, 0), present)
    levels, forecast = anomalies + usual, frame.anchor == "last"
    target_scale = given.target_scale[:, None] if forecast else 0.3
    changes = torch.asinh(_differences(levels) / target_scale)

    weekday, angle = given.clock[..., :1], 2 * torch.pi * given.clock[..., 1:]
    waves = torch.cat([angle, 2 * angle], 2)
    known = torch.cat([waves.sin(), waves.cos(), (weekday > 4.5).to(angle.dtype)], 2)
    anchor = given.usual_then if frame.anchor == "profile" else torch.zeros_like(given.usual_then)
    if forecast:
        anchor, expected = levels[:, -1], torch.cat([usual, given.usual_then[:, None]], 1)
        known = torch.cat([known, _differences(expected) / target_scale], 2)

    now, then = levels[:, -1], known[:, -1]
    if frame.layout == "present":
        parts = [now]
    elif frame.layout == "sequence":
        observed = torch.stack([levels, anomalies, changes, present.to(levels.dtype)], 3).flatten(2)
        parts = [torch.cat([observed, known[:, :-1]], 2).flatten(1), then, given.static]
    elif forecast:
        linear = _differences(levels) / target_scale
        parts = [
            linear.flatten(1),
            now,
            anomalies[:, -1],
            then,
            _products(linear[:, -1], then),
            known[:, -2],
        ]
    else:
        steps = levels.shape[1]
        earlier = [levels[:, max(steps - 1 - lag, 0)] for lag in (1, 2)]
        parts = [now, *earlier, levels.mean(1), then]
        parts += [_products(now, now) / 2] * (frame.layout == "interactions")
    return torch.cat(parts, 1), anchor


def _carried(values: Tensor, present: Tensor) -> Tensor:
    """Each gap takes the last reading before it in its window. Steps of doubling length do this
    with operations that every runtime has."""
    shift = 1
    while shift < values.shape[1]:
        earlier, was = (
            torch.cat([each[:, :1].expand(-1, shift, -1), each[:, :-shift]], 1)
            for each in (values, present)
        )
        values, present, shift = torch.where(present, values, earlier), present | was, 2 * shift
    return values


def _differences(steps: Tensor) -> Tensor:
    return steps - torch.cat([steps[:, :1], steps[:, :-1]], 1)


def _products(left: Tensor, right: Tensor) -> Tensor:
    return (left[:, :, None] * right[:, None]).flatten(1)
