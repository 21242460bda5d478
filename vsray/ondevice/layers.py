"""The layers of a device's graph that every kind of model needs. Each mirrors a numpy original."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from vsray.methods.gaussian import CREDIBLE_DEVIATIONS, RESTRAINT_RATE, RESTRAINT_ROUNDS
from vsray.modelling.features import Features, Scaler
from vsray.network import Array
from vsray.network.panel import Channel
from vsray.network.variables import variable
from vsray.ondevice.script import LARGEST

WEEKDAY, SECOND, DAY, STARTED = range(4)
"""The columns of a graph's `clock`."""


class Answer(NamedTuple):
    """A model's estimates of one step, with their lost shares and their own spreads or zeros."""

    value: Tensor
    lost: Tensor
    spread: Tensor


class Layer(nn.Module):
    def register(self, **arrays: Array | Sequence[float]) -> None:
        """Make arrays the layer's constants, with all floats as float32."""
        for name, array in arrays.items():
            values = torch.tensor(np.asarray(array))
            self.register_buffer(name, values.float() if values.is_floating_point() else values)

    def __getattr__(self, name: str):  # type: ignore[no-untyped-def]  # noqa: ANN204
        return super().__getattr__(name)  # untyped, since torch's says Tensor | Module


def missing(values: Tensor) -> Tensor:
    return values != values  # LiteRT has no isnan


def inverse(scale: Tensor) -> Tensor:
    return torch.where(scale > 0, 1 / scale.clamp(min=1 / LARGEST), 0)


class Bounds(Layer):
    """It mirrors `features.bounded`."""

    def __init__(self, channels: Sequence[Channel]) -> None:
        super().__init__()
        kinds = [variable(channel.variable) for channel in channels]
        low, high = np.clip([(kind.low, kind.high) for kind in kinds], -LARGEST, LARGEST).T
        self.register(low=low, high=high, circular=[kind.circular for kind in kinds])
        self.has_directions = any(kind.circular for kind in kinds)

    def forward(self, values: Tensor) -> Tensor:
        clipped = torch.minimum(torch.maximum(values, self.low), self.high)
        if not self.has_directions:
            return clipped
        return torch.where(self.circular, values - 360 * (values / 360).floor(), clipped)


class Scaling(Layer):
    """It mirrors `Scaler`s of the same variables. Its tensors are (scalers, steps, columns)."""

    def __init__(self, scalers: Sequence[Scaler], profile: bool = True) -> None:
        super().__init__()
        first = scalers[0]
        self.bounds = Bounds(first.channels)
        self.channels = len(first.channels)
        self.has_roots = bool(first.rooted.any())
        circular = self.bounds.circular.numpy()
        self.register(
            rooted=first.rooted,
            directions=np.flatnonzero(circular),
            cosines=self.channels + np.maximum(np.cumsum(circular) - 1, 0),
            mean=np.stack([scaler.mean for scaler in scalers])[:, None],
            level_scale=np.stack([scaler.level_scale for scaler in scalers])[:, None],
            anomaly_scale=np.stack([scaler.anomaly_scale for scaler in scalers])[:, None],
            usual=np.stack([scaler.usual if profile else scaler.mean[None] for scaler in scalers]),
        )

    def columns(self, values: Tensor) -> tuple[Tensor, Tensor]:
        """Return the readings' columns, and a mask of their gaps, whose values mean nothing.

        Arithmetic need not carry a NaN on a device.
        """
        gap = missing(values)
        values = torch.where(gap, 0, values)
        if self.has_roots:
            values = torch.where(self.rooted, values.clamp(min=0).sqrt(), values)
        if self.bounds.has_directions:
            angles = values * (torch.pi / 180)
            sines = torch.where(self.bounds.circular, angles.sin(), values)
            values = torch.cat([sines, angles.index_select(2, self.directions).cos()], 2)
            gap = torch.cat([gap, gap.index_select(2, self.directions)], 2)
        return values, gap

    def profile(self, clock: Tensor) -> Tensor:
        slots = self.usual.shape[1] // 7
        if slots == 0:
            return self.usual.expand(-1, len(clock), -1)
        slot = clock[:, WEEKDAY] * slots + ((clock[:, SECOND] + 0.5) * (slots / 86_400)).floor()
        return self.usual.index_select(1, slot.long())

    def anomalies(self, values: Tensor, clock: Tensor) -> Tensor:
        """Return one scaler's anomalies of readings (steps, channels), with NaN in the gaps."""
        columns, gap = self.columns(values[None])
        anomalies = (columns - self.profile(clock)) * inverse(self.anomaly_scale)
        return torch.where(gap | (self.anomaly_scale <= 0), torch.nan, anomalies)[0]

    def standardised(self, columns: Tensor) -> Tensor:
        return (columns - self.mean) * inverse(self.level_scale)

    def physical(self, standardised: Tensor) -> Tensor:
        return self.unscaled(standardised * self.level_scale + self.mean)

    def unscaled(self, columns: Tensor) -> Tensor:
        values = columns[..., : self.channels]
        if self.bounds.has_directions:
            angles = torch.atan2(values, columns.index_select(2, self.cosines)) * (180 / torch.pi)
            values = torch.where(self.bounds.circular, angles, values)
        if self.has_roots:
            values = torch.where(self.rooted, values.clamp(min=0) ** 2, values)
        return self.bounds(values)


class Conditioning(Layer):
    """It mirrors `conditional_fill`, `restrained` and `lost_share` of `gaussian`."""

    def __init__(self, features: Features) -> None:
        super().__init__()
        weights = features.reliance[:, : len(features.targets.channels)]
        explained = (weights * np.linalg.solve(features.precision, weights)).sum(axis=0)
        self.register(precision=features.precision, identity=np.eye(len(weights)))
        self.register(weights=weights, explained=explained)
        self.register(deviation=np.diag(features.precision) ** -0.5)

    def _solved(self, gap: Tensor, right: Tensor) -> Tensor:
        """Solve each step's precision among its gaps by Gauss-Jordan, as no runtime has `solve`."""
        among = torch.where(gap[:, :, None] & gap[:, None], self.precision, self.identity)
        system = torch.cat([among, right * gap[:, :, None]], 2)
        for pivot in range(len(self.identity)):
            at = slice(pivot, pivot + 1)
            row = system[:, at] / system[:, at, at]
            system = system - (system[:, :, at] - self.identity[:, at]) * row
        return system[:, :, len(self.identity) :]

    def filled(self, anomalies: Tensor, gap: Tensor) -> Tensor:
        """Fill the gaps of anomalies, shape (steps, columns), in which they must be zero."""
        pull = (self.precision * anomalies[:, None]).sum(2, keepdim=True)
        return anomalies - self._solved(gap, pull)[..., 0]

    def restrained(self, anomalies: Tensor) -> Tensor:
        for _ in range(RESTRAINT_ROUNDS):
            surprise = (self.precision * anomalies[:, None]).sum(2) * self.deviation
            excess = surprise - surprise.clamp(-CREDIBLE_DEVIATIONS, CREDIBLE_DEVIATIONS)
            anomalies = anomalies - RESTRAINT_RATE * excess * self.deviation
        return anomalies

    def lost(self, gap: Tensor) -> Tensor:
        """Return each target's lost share at the one step of `gap`, shape (1, columns)."""
        variance = (self._solved(gap, self.weights[None])[0] * self.weights).sum(0)
        return (variance * inverse(self.explained)).clamp(0, 1)
