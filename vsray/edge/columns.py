"""Pieces of a device's graph that every kind of model needs. Each mirrors its numpy namesake."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from vsray.modelling.features import Features, Scaler
from vsray.network import Array
from vsray.network.panel import Channel
from vsray.network.variables import variable

WEEKDAY, SECOND, DAY, STARTED = range(4)
"""The columns of a graph's `clock`."""
_LARGE = 1e30  # stands for no bound


class Piece(nn.Module):
    def keep(self, **arrays: Array | Sequence[float]) -> None:
        for name, array in arrays.items():
            values = torch.tensor(np.asarray(array))
            self.register_buffer(name, values.float() if values.is_floating_point() else values)

    def __getattr__(self, name: str):  # type: ignore[no-untyped-def]  # noqa: ANN204
        return super().__getattr__(name)  # untyped, since torch's says Tensor | Module


def missing(values: Tensor) -> Tensor:
    return values != values  # LiteRT has no isnan


class Bounds(Piece):
    def __init__(self, channels: Sequence[Channel]) -> None:
        super().__init__()
        kinds = [variable(channel.variable) for channel in channels]
        low, high = np.clip([(kind.low, kind.high) for kind in kinds], -_LARGE, _LARGE).T
        self.keep(
            low=low.astype(float),
            high=high.astype(float),
            circular=[kind.circular for kind in kinds],
        )
        self.turns = any(kind.circular for kind in kinds)

    def forward(self, values: Tensor) -> Tensor:
        clipped = torch.minimum(torch.maximum(values, self.low), self.high)
        return (
            torch.where(self.circular, values - 360 * (values / 360).floor(), clipped)
            if self.turns
            else clipped
        )


class Scaling(Piece):
    """`Scaler`s of the same variables, stacked along a first axis of units."""

    def __init__(self, scalers: Sequence[Scaler], profile: bool = True) -> None:
        super().__init__()
        first = scalers[0]
        self.bounds, self.count, self.roots = (
            Bounds(first.channels),
            len(first.channels),
            bool(first.rooted.any()),
        )
        turning = np.flatnonzero(self.bounds.circular.numpy())
        self.keep(
            rooted=first.rooted,
            turning=turning,
            cosine=np.maximum(np.cumsum(self.bounds.circular.numpy()) - 1, 0) + self.count,
        )
        for name in ("mean", "level_scale", "anomaly_scale"):
            self.keep(**{name: np.stack([getattr(each, name) for each in scalers])[:, None]})
        self.keep(usual=np.stack([each.usual if profile else each.mean[None] for each in scalers]))

    def columns(self, values: Tensor) -> Tensor:
        """From (units, steps, channels) with gaps. Arithmetic need not carry a NaN on a device."""
        gap = missing(values)
        values = torch.where(gap, 0, values)
        values = (
            torch.where(self.rooted, values.clamp(min=0).sqrt(), values) if self.roots else values
        )
        if self.bounds.turns:
            angles = values * (torch.pi / 180)
            values = torch.cat(
                [
                    torch.where(self.bounds.circular, angles.sin(), values),
                    angles.index_select(2, self.turning).cos(),
                ],
                2,
            )
            gap = torch.cat([gap, gap.index_select(2, self.turning)], 2)
        return torch.where(gap, torch.nan, values)

    def profile(self, clock: Tensor) -> Tensor:
        if (slots := self.usual.shape[1] // 7) == 0:
            return self.usual.expand(-1, len(clock), -1)
        slot = clock[:, WEEKDAY] * slots + ((clock[:, SECOND] + 0.5) * (slots / 86_400)).floor()
        return self.usual.index_select(1, slot.long())

    def standardised(self, columns: Tensor) -> Tensor:
        return (columns - self.mean) * inverse(self.level_scale)

    def unscaled(self, columns: Tensor) -> Tensor:
        values = columns[..., : self.count]
        if self.bounds.turns:
            angles = torch.atan2(values, columns.index_select(2, self.cosine)) * (180 / torch.pi)
            values = torch.where(self.bounds.circular, angles, values)
        return self.bounds(
            torch.where(self.rooted, values.clamp(min=0) ** 2, values) if self.roots else values
        )


def inverse(scale: Tensor) -> Tensor:
    return torch.where(scale > 0, 1 / scale.clamp(min=1e-30), 0)


class Conditioning(Piece):
    """`gaussian.conditional_fill` and `gaussian.lost_share`."""

    def __init__(self, features: Features) -> None:
        super().__init__()
        weights = features.reliance[:, : len(features.targets.channels)]
        explained = (weights * np.linalg.solve(features.precision, weights)).sum(axis=0)
        self.keep(
            precision=features.precision,
            weights=weights,
            explained=explained,
            identity=np.eye(len(weights)),
        )

    def _solved(self, gap: Tensor, right: Tensor) -> Tensor:
        """For each row, the precision among its gaps. Gauss-Jordan, since no runtime has
        `solve`."""
        among = torch.where(gap[:, :, None] & gap[:, None], self.precision, self.identity)
        system = torch.cat([among, right * gap[:, :, None]], 2)
        for pivot in range(len(self.identity)):
            row = system[:, pivot : pivot + 1]
            row = row / row[:, :, pivot : pivot + 1]
            system = (
                system
                - (system[:, :, pivot : pivot + 1] - self.identity[:, pivot : pivot + 1]) * row
            )
        return system[:, :, len(self.identity) :]

    def filled(self, known: Tensor, gap: Tensor) -> Tensor:
        """`known` (steps, columns) is zero in its gaps."""
        return (
            known
            - self._solved(gap, (self.precision * known[:, None]).sum(2, keepdim=True))[..., 0]
        )

    def lost(self, gap: Tensor) -> Tensor:
        """For the one step of `gap` (1, columns)."""
        variance = (self._solved(gap, self.weights[None])[0] * self.weights).sum(0)
        return (variance * inverse(self.explained)).clamp(0, 1)
