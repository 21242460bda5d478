"""A predictor as one torch module, from raw readings to estimates in physical units."""

from dataclasses import astuple
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from vsray.methods.harmonics import DAYS_PER_YEAR, harmonics
from vsray.modelling import framing
from vsray.modelling.forecasts.forecaster import FittedForecaster
from vsray.modelling.forecasts.naive import FittedNaive
from vsray.modelling.fusion import FittedFusion
from vsray.modelling.models import PERSISTENCE
from vsray.modelling.predictor import HALF_CIRCLE, CalibratedModel, Predictor
from vsray.modelling.protocols import Model
from vsray.modelling.regression import FittedRegression
from vsray.modelling.windowed import FittedWindowed
from vsray.network.clock import DAY, YEAR
from vsray.ondevice import layers
from vsray.ondevice.estimators import MODULES
from vsray.ondevice.forecasts import ForecasterGraph, NaiveGraph, lost_with_age
from vsray.ondevice.layers import Answer, Bounds, Conditioning, Layer, Scaling
from vsray.ondevice.script import LARGEST, RawInputs

OUTPUTS = ("value", "lower", "upper", "outside")


def can_export(model: Model) -> bool:
    return all(
        getattr(member, "estimator", None) in MODULES or member.name == PERSISTENCE
        for member in model.members
    )


class DeviceGraph(Layer):
    """It takes `readings` (steps, inputs), with NaN in the gaps, and `clock` (steps, 4).

    Their last row is the step to estimate, which for a forecaster lies after the last reading.
    """

    def __init__(self, predictor: Predictor) -> None:
        super().__init__()
        self.steps = predictor.memory + 1
        self.parts = nn.ModuleList(CalibratedGraph(part, predictor) for part in predictor.parts)
        self.register(**RawInputs.of(predictor)._asdict())

    def example(self) -> tuple[Tensor, Tensor]:
        return torch.ones(self.steps, len(self.zero)), torch.ones(self.steps, 4)

    def forward(self, readings: Tensor, clock: Tensor) -> tuple[Tensor, ...]:
        gap = layers.missing(readings)
        values = torch.where(gap, 0, readings) * self.factor + self.zero
        values = torch.where(~gap & (values >= self.low) & (values <= self.high), values, torch.nan)
        outputs = [part(values, clock) for part in self.parts]
        return tuple(map(torch.cat, zip(*outputs, strict=True)))


class CalibratedGraph(Layer):
    """It mirrors `CalibratedModel.predict` and `aged` for the last step."""

    def __init__(self, model: CalibratedModel, predictor: Predictor) -> None:
        super().__init__()
        fitted = model.fitted
        self.steps = fitted.memory(predictor.step) + 1
        self.bounds = Bounds(fitted.targets)
        self.model = _GRAPHS[fitted.tag](fitted, predictor.step)
        self.by_spread = model.by_spread
        promise = predictor.promise_of(model)
        self.growth = promise.widening.growth[0] * DAY / YEAR  # in a day
        self.register(
            last_days=promise.last_days([c.station for c in fitted.targets]).clip(max=LARGEST),
            columns=np.array([predictor.inputs.index(name) for name in model.inputs], np.int64),
            intervals=np.array([astuple(model.with_inputs), astuple(model.without_inputs)], float),
            answered=model.answered,
            corrections=model.corrections,
            widest=np.where(self.bounds.circular, HALF_CIRCLE, LARGEST),
            seen=predictor.range_of(model).clip(-LARGEST, LARGEST),
        )

    def forward(self, values: Tensor, clock: Tensor) -> list[Tensor]:
        values = values[-self.steps :].index_select(1, self.columns)
        value, lost, spread = self.model(values, clock[-self.steps :])
        value = self.bounds(self.corrections[0] * value + self.corrections[1])
        floor, intercept, slope = self.intervals[:, :3].unbind(1)
        sized_by = torch.stack([spread.expand_as(value) if self.by_spread else value, value])
        size = torch.maximum(intercept + slope * sized_by, floor)
        narrow, wide = self.intervals[:, 3:] * size[:, None]
        variance = (1 - lost) * narrow**2 + lost * torch.maximum(wide, 1.05 * narrow) ** 2
        variance = variance * (1 + self.growth * (clock[-1, layers.DAY] - self.last_days).relu())
        below, above = torch.minimum(variance.sqrt(), self.widest)
        unseen = (values[-1] < self.seen[0]) | (values[-1] > self.seen[1])
        outside = unseen.float().sum().clamp(max=1).expand(len(value))
        outputs = [value, self.bounds(value - below), self.bounds(value + above), outside]
        return [output.index_select(0, self.answered) for output in outputs]


class RegressionGraph(Layer):
    """It mirrors `FittedRegression.predict` and `lost` for the last step."""

    def __init__(self, fitted: FittedRegression, step: int) -> None:
        super().__init__()
        features = fitted.features
        self.recipe = features.recipe
        self.windows = features.recipe.window_steps(step)
        self.reads_inputs = bool(fitted.inputs) and self.recipe.uses_inputs
        if self.reads_inputs:
            self.inputs = Scaling([features.inputs])
            self.conditioning = Conditioning(features)
        self.targets = Scaling([features.targets])
        self.estimator = MODULES[fitted.model.estimator](fitted.model.load(), fitted.state)

    def forward(self, values: Tensor, clock: Tensor) -> Answer:
        now = clock[-1]
        features, lost = (
            self._of_inputs(values, clock) if self.reads_inputs else ([], torch.zeros(1))
        )
        if self.recipe.clock:
            features.append(harmonics(now[layers.SECOND, None] / 86_400, 3)[0])
            features.append((now[layers.WEEKDAY] == torch.arange(7.0)).float())
        if self.recipe.season:
            features.append(harmonics(now[layers.DAY, None] / DAYS_PER_YEAR, 1)[0])
        scaled = self.estimator(torch.cat(features or [now])[None])
        if self.recipe.levels:
            return Answer(self.targets.physical(scaled)[0, 0], lost, torch.zeros(1))
        columns = scaled * self.targets.anomaly_scale + self.targets.profile(clock[-1:])
        return Answer(self.targets.unscaled(columns)[0, 0], lost, torch.zeros(1))

    def _of_inputs(self, values: Tensor, clock: Tensor) -> tuple[list[Tensor], Tensor]:
        """Return the inputs' lags and trailing means, and the share that their gaps lose."""
        scale = self.inputs.anomaly_scale
        usual = self.inputs.profile(clock)
        columns, gap = self.inputs.columns(values[None])
        gap = (gap | (scale <= 0))[0]
        anomalies = torch.where(gap, 0, ((columns - usual) * layers.inverse(scale))[0])
        known = self.conditioning.filled(anomalies, gap)
        if self.recipe.robust:
            known = self.conditioning.restrained(known)
        if self.recipe.levels:
            known = self.inputs.standardised(known * scale + usual)[0]
        started = clock[:, layers.STARTED, None]
        first = (len(known) - started.sum()).long()
        rows = [first.clamp(min=len(known) - 1 - lag)[None] for lag in self.recipe.lags]
        lags = [known.index_select(0, row)[0] for row in rows]
        means = [(known * started)[-n:].sum(0) / started[-n:].sum() for n in self.windows]
        return lags + means, self.conditioning.lost(gap[-1:])


class WindowedGraph(Layer):
    """It mirrors `FittedWindowed.at` and `lost`, with the model's groups as the batch."""

    def __init__(self, fitted: FittedWindowed, step: int) -> None:
        super().__init__()
        model = fitted.model
        groups = fitted.groups
        self.spec = model.window_spec
        profile = self.spec.anchor != "mean"
        self.inputs = self.targets = Scaling([group.features.inputs for group in groups], profile)
        self.conditioning = None if fitted.horizon else Conditioning(groups[0].features)
        if not fitted.horizon:
            self.targets = Scaling([group.features.targets for group in groups], profile)
        self.estimator = MODULES[model.estimator](model.load(groups[0]), fitted.state)
        self.register(
            target_scale=np.stack([group.target_scale for group in groups]),
            static=np.stack([group.static for group in groups]),
        )

    def forward(self, values: Tensor, clock: Tensor) -> Answer:
        steps = self.spec.window
        groups = len(self.static)
        columns, gap = self.inputs.columns(
            values[:steps].unflatten(1, (groups, -1)).transpose(0, 1)
        )
        times = torch.cat([clock[:steps], clock[-1:]])
        windows = framing.Windows(
            torch.where(gap, torch.nan, self.inputs.standardised(columns)),
            self.inputs.standardised(self.inputs.profile(times[:-1])),
            self.targets.standardised(self.targets.profile(times[-1:]))[:, 0],
            (times[:, :2] * torch.tensor([1, 1 / 86_400])).expand(groups, -1, -1),
            self.target_scale,
            self.static,
        )
        features, anchor = framing.framed(self.spec, windows)
        levels = anchor + self.target_scale * self.estimator(features)
        value = self.targets.physical(levels[:, None]).flatten()
        if self.conditioning:
            lost = self.conditioning.lost(gap[:, -1] | (self.inputs.anomaly_scale[:, 0] <= 0))
        else:
            lost = lost_with_age(values[:steps])
        return Answer(value, lost, torch.zeros(1))


class FusionGraph(Layer):
    """It mirrors `FittedFusion.predict` and `lost` for the last step."""

    def __init__(self, fitted: FittedFusion, step: int) -> None:
        super().__init__()
        self.steps = [member.memory(step) + 1 for member in fitted.members]
        self.members = nn.ModuleList(_GRAPHS[member.tag](member, step) for member in fitted.members)
        self.bounds = Bounds(fitted.targets)
        self.register(weights=fitted.weights)

    def forward(self, values: Tensor, clock: Tensor) -> Answer:
        members = zip(self.members, self.steps, strict=True)
        answers = [member(values[-steps:], clock[-steps:]) for member, steps in members]
        estimates = torch.stack([answer.value for answer in answers])
        lost = torch.stack([answer.lost.expand(estimates.shape[1]) for answer in answers])
        spread = torch.stack([answer.spread.expand(estimates.shape[1]) for answer in answers])
        mean = (self.weights * estimates).sum(0)
        if self.bounds.has_directions:
            angles = estimates * (torch.pi / 180)
            sine = (self.weights * angles.sin()).sum(0)
            cosine = (self.weights * angles.cos()).sum(0)
            direction = torch.atan2(sine, cosine) * (180 / torch.pi)
            mean = torch.where(self.bounds.circular, direction, mean)
        return Answer(self.bounds(mean), (self.weights * lost).sum(0), spread.mean(0))


_GRAPHS: dict[str, Any] = {
    FittedRegression.tag: RegressionGraph,
    FittedWindowed.tag: WindowedGraph,
    FittedFusion.tag: FusionGraph,
    FittedForecaster.tag: ForecasterGraph,
    FittedNaive.tag: NaiveGraph,
}
