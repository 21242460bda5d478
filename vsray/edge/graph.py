"""A predictor as one torch module, from raw readings to estimates in physical units."""

from dataclasses import fields
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from vsray.edge.columns import (
    DAY,
    SECOND,
    STARTED,
    WEEKDAY,
    Bounds,
    Conditioning,
    Piece,
    Scaling,
    inverse,
    missing,
)
from vsray.edge.estimators import MODULES
from vsray.modelling import framing
from vsray.modelling.predictor import HALF_CIRCLE, CalibratedModel, Predictor
from vsray.modelling.regression import FittedRegression, Regression
from vsray.modelling.windowed import FittedWindowed, Windowed
from vsray.network import units
from vsray.network.variables import variable

OUTPUTS = ("value", "lower", "upper", "outside")


def can_export(model: Any) -> bool:
    return isinstance(model, Regression | Windowed) and model.estimator in MODULES


def input_units(predictor: Predictor) -> dict[str, str]:
    """By variable: that of the run's own files if they all had one, and else the stored one."""
    return {
        name: came[0] if len(came) == 1 and came[0] else variable(name).unit
        for name, came in predictor.units.items()
    }


class Device(Piece):
    """Takes `readings` (steps, inputs), with NaN in the gaps, and `clock` (steps, 4). Their last
    row is the step to estimate, which for a forecaster lies after the last reading."""

    def __init__(self, predictor: Predictor) -> None:
        super().__init__()
        self.steps, given = predictor.memory + 1, input_units(predictor)
        self.parts = nn.ModuleList(Part(each, predictor) for each in predictor.parts)
        kinds = [variable(channel.variable) for channel in predictor.inputs]
        zero, one = np.array(
            [units.convert(np.array([0.0, 1.0]), given[kind.name], kind) for kind in kinds]
        ).T
        low = [kind.raw_low if predictor.ranges else kind.low - kind.tolerance for kind in kinds]
        possible = np.clip([low, [kind.high + kind.tolerance for kind in kinds]], -1e30, 1e30)
        self.keep(zero=zero, factor=one - zero, possible=possible.astype(float))

    def example(self) -> tuple[Tensor, Tensor]:
        return torch.ones(self.steps, len(self.zero)), torch.ones(self.steps, 4)

    def forward(self, readings: Tensor, clock: Tensor) -> tuple[Tensor, ...]:
        values = torch.where(missing(readings), 2e30, readings) * self.factor + self.zero
        values = torch.where(
            (values >= self.possible[0]) & (values <= self.possible[1]), values, torch.nan
        )
        return tuple(
            map(torch.cat, zip(*(part(values, clock) for part in self.parts), strict=True))
        )


class Part(Piece):
    """A `CalibratedModel`."""

    def __init__(self, model: CalibratedModel, predictor: Predictor) -> None:
        super().__init__()
        fitted = model.fitted
        assert isinstance(fitted, FittedRegression | FittedWindowed)
        self.steps, self.bounds = fitted.memory(predictor.step) + 1, Bounds(fitted.targets)
        self.model = (
            Regressing(fitted, predictor.step)
            if isinstance(fitted, FittedRegression)
            else Windowing(fitted)
        )
        self.keep(
            columns=np.array([predictor.inputs.index(each) for each in model.inputs], np.int64),
            bands=np.array(
                [
                    [getattr(band, each.name) for each in fields(band)]
                    for band in (model.with_inputs, model.without_inputs)
                ],
                float,
            ),
            answered=model.answered,
            most=np.where(self.bounds.circular, HALF_CIRCLE, 1e30),
            seen=predictor.range_of(model).clip(-1e30, 1e30),
        )

    def forward(self, values: Tensor, clock: Tensor) -> tuple[Tensor, ...]:
        values = values[-self.steps :].index_select(1, self.columns)
        value, lost = self.model(values, clock[-self.steps :])
        floor, intercept, slope = self.bands[:, :3].unbind(1)
        narrow, wide = self.bands[:, 3:] * torch.maximum(intercept + slope * value, floor)[:, None]
        variance = (1 - lost) * narrow**2 + lost * torch.maximum(wide, 1.05 * narrow) ** 2
        below, above = torch.minimum(variance.sqrt(), self.most)
        outside = (
            ((values[-1] < self.seen[0]) | (values[-1] > self.seen[1])).float().sum().clamp(max=1)
        )
        ends = self.bounds(value - below), self.bounds(value + above)
        return tuple(
            each.index_select(0, self.answered)
            for each in (value, *ends, outside.expand(len(value)))
        )


class Regressing(Piece):
    """`Features.matrix` for the last step, and what follows it."""

    def __init__(self, fitted: FittedRegression, step: int) -> None:
        super().__init__()
        features = fitted.features
        self.recipe, self.windows = features.recipe, features.recipe.window_steps(step)
        self.reads = bool(fitted.inputs) and self.recipe.uses_inputs
        if self.reads:
            self.given, self.conditioning = Scaling([features.inputs]), Conditioning(features)
        self.wanted = Scaling([features.targets])
        self.estimator = MODULES[fitted.model.estimator](fitted.model.load(), fitted.state)

    def forward(self, values: Tensor, clock: Tensor) -> tuple[Tensor, Tensor]:
        now, parts, lost = clock[-1], [], torch.zeros(1)
        if self.reads:
            known, gap = self._known(values, clock)
            started, lost = clock[:, STARTED, None], self.conditioning.lost(gap[-1:])
            first = (len(known) - started.sum()).long()
            parts += [
                known.index_select(0, first.clamp(min=len(known) - 1 - lag)[None])[0]
                for lag in self.recipe.lags
            ]
            parts += [(known * started)[-n:].sum(0) / started[-n:].sum() for n in self.windows]
        if self.recipe.clock:
            angles = now[SECOND] * (2 * torch.pi / 86_400) * torch.arange(1, 4)
            parts += [angles.sin(), angles.cos(), (now[WEEKDAY] == torch.arange(7.0)).float()]
        if self.recipe.season:
            angle = now[DAY, None] * (2 * torch.pi / 365.2425)
            parts += [angle.sin(), angle.cos()]
        scaled, wanted = self.estimator(torch.cat(parts or [now])[None]), self.wanted
        if self.recipe.levels:
            return wanted.unscaled(scaled * wanted.level_scale + wanted.mean)[0, 0], lost
        return wanted.unscaled(scaled * wanted.anomaly_scale + wanted.profile(clock[-1:]))[
            0, 0
        ], lost

    def _known(self, values: Tensor, clock: Tensor) -> tuple[Tensor, Tensor]:
        given = self.given
        columns, usual = given.columns(values[None]), given.profile(clock)
        gap = missing(columns) | (given.anomaly_scale <= 0)
        known = self.conditioning.filled(
            torch.where(gap, 0, (columns - usual) * inverse(given.anomaly_scale))[0], gap[0]
        )
        return given.standardised(known * given.anomaly_scale + usual)[
            0
        ] if self.recipe.levels else known, gap[0]


class Windowing(Piece):
    """`FittedWindowed.at`, with its units as the batch."""

    def __init__(self, fitted: FittedWindowed) -> None:
        super().__init__()
        model, each = fitted.model, fitted.groups
        self.frame, self.units, profile = (
            model.window_spec,
            len(each),
            model.window_spec.anchor != "mean",
        )
        self.given = Scaling([unit.features.inputs for unit in each], profile)
        self.wanted = (
            self.given
            if fitted.horizon
            else Scaling([unit.features.targets for unit in each], profile)
        )
        self.conditioning = None if fitted.horizon else Conditioning(each[0].features)
        self.estimator = MODULES[model.estimator](model.load(each[0]), fitted.state)
        self.keep(
            target_scale=np.stack([unit.target_scale for unit in each]),
            static=np.stack([unit.static for unit in each]),
        )

    def forward(self, values: Tensor, clock: Tensor) -> tuple[Tensor, Tensor]:
        steps, given, wanted = self.frame.window, self.given, self.wanted
        columns = given.columns(values[:steps].unflatten(1, (self.units, -1)).transpose(0, 1))
        gap, times = missing(columns), torch.cat([clock[:steps], clock[-1:]])
        windows = framing.Windows(
            torch.where(gap, torch.nan, given.standardised(torch.where(gap, 0, columns))),
            given.standardised(given.profile(times[:-1])),
            wanted.standardised(wanted.profile(times[-1:]))[:, 0],
            (times[:, :2] * torch.tensor([1, 1 / 86_400])).expand(self.units, -1, -1),
            self.target_scale,
            self.static,
        )
        features, anchor = framing.framed(self.frame, windows)
        levels = (anchor + self.target_scale * self.estimator(features))[:, None]
        value = wanted.unscaled(levels * wanted.level_scale + wanted.mean).flatten()
        if self.conditioning:
            return value, self.conditioning.lost(gap[:, -1] | (given.anomaly_scale[:, 0] <= 0))
        age = torch.where(gap[..., 0], float(steps), torch.arange(steps - 1.0, -1, -1)).amin(1)
        return value, torch.where(age < steps, (age / max(steps, 24)) ** 1.5, 1)
