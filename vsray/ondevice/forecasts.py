"""Forecasters as graphs. A device forecasts one lead: the last of the steps that it is given."""

from typing import Any

import torch
from torch import Tensor, nn

from vsray.modelling.forecasts import framing
from vsray.modelling.forecasts.base import STALE
from vsray.modelling.forecasts.forecaster import FittedForecaster
from vsray.modelling.forecasts.naive import CARRIED, FittedNaive
from vsray.ondevice import layers
from vsray.ondevice.estimators import heads_module
from vsray.ondevice.layers import Answer, Layer, Scaling


class ForecasterGraph(Layer):
    """It mirrors `FittedForecaster.with_spread` and `lost`, with the stations as the batch."""

    def __init__(self, fitted: FittedForecaster, step: int) -> None:
        super().__init__()
        model = fitted.model
        self.layout = fitted.layout
        self.framing = model.framing
        self.scalings: Any = nn.ModuleList(Scaling([scaler]) for scaler in fitted.pool.scalers)
        self.mixes = [(mix.source, mix.known_ahead) for mix in fitted.pool.mixes]
        self.heads = heads_module(model.estimator, model.load(fitted.layout), fitted.state)
        self.register(traits=fitted.pool.static)
        self.register(**{f"mix{n}": mix.weights for n, mix in enumerate(fitted.pool.mixes)})

    def forward(self, values: Tensor, clock: Tensor) -> Answer:
        layout = self.layout
        own: Scaling = self.scalings[0]
        table = self._table(values, clock)
        past = framing.Series.of(layout, table[:, : -layout.horizon][:, -layout.window :])
        coming = framing.Series.of(layout, table[:, -1:])
        outputs = self.heads(self.framing(layout, past, coming))
        anomalies = framing.anomalies_of(layout, past, outputs)[:, :, 0].mT.flatten(1)
        readings = own.unscaled(anomalies[None] * own.anomaly_scale + own.profile(clock[-1:]))[0]
        spread = torch.zeros(1)
        if len(readings) > 1:
            spread = (readings[1] - readings[2]).abs()
            spread = torch.minimum(spread, 360 - spread) if own.bounds.has_directions else spread
        recent = values[: -layout.horizon, : own.channels][-layout.window :]
        return Answer(readings[0], lost_with_age(recent), spread)

    def _table(self, values: Tensor, clock: Tensor) -> Tensor:
        by_source = []
        for scaling in self.scalings:
            by_source.append(
                _by_station(scaling, scaling.anomalies(values[:, : scaling.channels], clock))
            )
            values = values[:, scaling.channels :]
        own: Scaling = self.scalings[0]
        usual = ((own.profile(clock) - own.mean) * layers.inverse(own.anomaly_scale))[0]
        mixes = [
            framing.Mixed(by_source[source], getattr(self, f"mix{number}"), known_ahead)
            for number, (source, known_ahead) in enumerate(self.mixes)
        ]
        weekday = clock[:, layers.WEEKDAY]
        day = clock[:, layers.DAY]
        is_holiday = weekday != day - 7 * ((day + 0.5) / 7).floor()
        times = torch.stack([weekday, clock[:, layers.SECOND] / 86_400, is_holiday.float()], 1)
        return framing.table(
            self.layout, by_source[0], _by_station(own, usual), mixes, times, self.traits
        )


class NaiveGraph(Layer):
    """It mirrors `FittedNaive.with_spread` and `lost` for persistence."""

    def __init__(self, fitted: FittedNaive, step: int) -> None:
        super().__init__()
        self.own = Scaling([fitted.pool.own])

    def forward(self, values: Tensor, clock: Tensor) -> Answer:
        own = self.own
        recent = values[:CARRIED, : own.channels]
        anomalies = own.anomalies(recent, clock[:CARRIED])
        present = ~layers.missing(anomalies)
        last = framing.carried(torch.where(present, anomalies, 0)[None], present[None])[:, -1:]
        # Before its first step, a forecast has no clock but its own.
        has_begun = clock[CARRIED - 1, layers.STARTED] > 0
        usual = own.profile(torch.where(has_begun, clock[CARRIED - 1], clock[-1])[None])
        filled = own.unscaled(last * own.anomaly_scale + usual)[0, 0]
        value = torch.where(layers.missing(recent[-1]), filled, recent[-1])
        return Answer(value, lost_with_age(recent), torch.zeros(1))


def _by_station(scaling: Scaling, columns: Tensor) -> Tensor:
    return columns.unflatten(1, (-1, scaling.channels)).permute(2, 0, 1)


def lost_with_age(recent: Tensor) -> Tensor:
    """Return each station's lost share, from its readings up to the issue (steps, stations)."""
    steps = len(recent)
    ages = torch.arange(steps - 1.0, -1, -1)[:, None]
    age = torch.where(layers.missing(recent), float(steps), ages).amin(0)
    return torch.where(age < steps, (age / max(steps, STALE)) ** 1.5, 1)
