"""From a window of scaled readings to a row of features.

It is written in torch, so that the same lines serve training, `predict` and a device's graph.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from vsray.methods.harmonics import harmonics
from vsray.methods.sequence import Shape
from vsray.modelling.windows import CLOCK_FEATURES, SeriesGroup, WindowSpec


class Windows(NamedTuple):
    """A batch of standardised windows, each ending at the latest reading that may be used."""

    values: Tensor
    """Shape (rows, steps, inputs), with NaN in the gaps."""
    usual: Tensor
    """The inputs' profile, in the same shape."""
    usual_then: Tensor
    """The targets' profile at their own step, shape (rows, targets)."""
    clock: Tensor
    """The weekday and the share of the day of each step and the target: (rows, steps + 1, 2)."""
    target_scale: Tensor
    """How much the targets typically change over the horizon, shape (rows, targets)."""
    static: Tensor


def shape_of(spec: WindowSpec, group: SeriesGroup) -> Shape:
    """Return the shape of the features that `framed` makes of a group's windows."""
    targets = len(group.target_scale)
    observed = (4,) * len(group.features.inputs.mean)
    known = (CLOCK_FEATURES, targets) if spec.forecasts else (CLOCK_FEATURES,)
    return Shape(
        spec.window, observed, known, len(group.static), targets, group.features.horizon > 0
    )


def framed(spec: WindowSpec, windows: Windows) -> tuple[Tensor, Tensor]:
    """Return the features and the anchor. A target is `anchor + target_scale * output`."""
    present = windows.values == windows.values  # LiteRT has no isnan
    usual = torch.zeros_like(windows.usual) if spec.anchor == "mean" else windows.usual
    anomalies = carried(torch.where(present, windows.values - usual, 0), present)
    levels = anomalies + usual
    scale = windows.target_scale[:, None] if spec.forecasts else 0.3
    changes = differences(levels) / scale
    latest = levels[:, -1]

    is_weekend = (windows.clock[..., :1] > 4.5).to(levels.dtype)
    known = torch.cat([harmonics(windows.clock[..., 1], 2), is_weekend], 2)
    anchor = (
        windows.usual_then if spec.anchor == "profile" else torch.zeros_like(windows.usual_then)
    )
    if spec.forecasts:
        anchor = latest
        profile = torch.cat([usual, windows.usual_then[:, None]], 1)
        known = torch.cat([known, differences(profile) / scale], 2)
    at_target = known[:, -1]

    if spec.layout == "present":
        parts = [latest]
    elif spec.layout == "sequence":
        observed = torch.stack([levels, anomalies, changes.asinh(), present.to(levels.dtype)], 3)
        steps = torch.cat([observed.flatten(2), known[:, :-1]], 2)
        parts = [steps.flatten(1), at_target, windows.static]
    elif spec.forecasts:
        by_clock = _products(changes[:, -1], at_target)
        parts = [changes.flatten(1), latest, anomalies[:, -1], at_target, by_clock, known[:, -2]]
    else:
        earlier = [levels[:, max(levels.shape[1] - 1 - lag, 0)] for lag in (1, 2)]
        parts = [latest, *earlier, levels.mean(1), at_target]
        if spec.layout == "interactions":
            parts.append(_products(latest, latest) / 2)
    return torch.cat(parts, 1), anchor


def carried(values: Tensor, present: Tensor) -> Tensor:
    """Fill each gap with the last reading before it in its window.

    Shifts of doubling length do this with operations that every runtime has.
    """

    def shifted(steps: Tensor, shift: int) -> Tensor:
        return torch.cat([steps[:, :1].expand(-1, shift, -1), steps[:, :-shift]], 1)

    shift = 1
    while shift < values.shape[1]:
        values = torch.where(present, values, shifted(values, shift))
        present = present | shifted(present, shift)
        shift *= 2
    return values


def differences(steps: Tensor) -> Tensor:
    return steps - torch.cat([steps[:, :1], steps[:, :-1]], 1)


def _products(left: Tensor, right: Tensor) -> Tensor:
    return (left[:, :, None] * right[:, None]).flatten(1)
