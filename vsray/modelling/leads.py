"""Forecasts as panels. Each lead of a station is a channel, and a row is the step that is forecast.

So folds, errors and intervals treat a forecast like any other estimate. Its issue is the row of the
last reading that it may use, which lies its lead before its own row.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from vsray.evaluation.metrics import Estimates
from vsray.network import Array
from vsray.network.panel import Channel, Panel


def at_leads(channels: Sequence[Channel], leads: Sequence[int]) -> tuple[Channel, ...]:
    """Return each channel at each lead, by station and then by lead. Without leads, as they are."""
    return tuple(channel._replace(lead=lead) for channel in channels for lead in leads or [0])


def leads_of(channels: Sequence[Channel]) -> Array:
    return np.array([channel.lead for channel in channels], int)


def issue_rows(panel: Panel, start: int) -> Array:
    """Return the issue of each cell of a panel that begins at row `start` of its inputs."""
    return start + np.arange(len(panel.grid))[:, None] - leads_of(panel.channels)


def by_station(panel: Panel) -> Panel:
    """Put each station's leads below each other, in one channel without a real grid."""
    channels = tuple(dict.fromkeys(channel.measured for channel in panel.channels))
    return replace(panel, channels=channels, values=_stacked(panel.values, len(channels)))


def estimates_by_station(estimates: Estimates) -> Estimates:
    value = by_station(estimates.value)
    stations = len(value.channels)
    return Estimates(
        value, _stacked(estimates.lower, stations), _stacked(estimates.upper, stations)
    )


def _stacked(values: Array, stations: int) -> Array:
    if values.shape[1] == stations:
        return values
    return values.reshape(len(values), stations, -1).transpose(2, 0, 1).reshape(-1, stations)


def freshest(estimates: Estimates, truth: Panel) -> tuple[Estimates, Panel]:
    """Return for each station and step the forecast with the shortest lead, and its reading."""
    channels = tuple(dict.fromkeys(channel.measured for channel in truth.channels))
    shape = (len(truth.grid), len(channels), -1)
    shortest = estimates.value.mask.reshape(shape).argmax(axis=2, keepdims=True)

    def picked(values: Array) -> Array:
        return np.take_along_axis(values.reshape(shape), shortest, axis=2)[..., 0]

    value = Panel(truth.grid, channels, picked(estimates.value.values))
    shown = Estimates(value, picked(estimates.lower), picked(estimates.upper))
    return shown, replace(value, values=picked(truth.values))
