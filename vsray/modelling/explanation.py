"""What a fitted TFT looks at."""

import json
from typing import Any, NamedTuple

import numpy as np

from vsray.modelling.features import Scaler
from vsray.modelling.forecasts.forecaster import FittedForecaster
from vsray.modelling.windowed import FittedWindowed
from vsray.network import Array
from vsray.network.panel import Panel
from vsray.network.variables import variable

_MOST_WINDOWS = 1000


class _Sample(NamedTuple):
    """Some held-out windows, and the names of what the network reads in them."""

    network: Any
    features: Array
    wanted: Array
    """With NaN in the gaps."""
    variables: list[str]
    steps: list[int]


def explain_tft(fitted: Any, inputs: Panel, truth: Panel) -> str | None:
    """Return as JSON a TFT's mean weights and attention, and its quantiles' coverage of `truth`.

    Both panels have one grid. For any other model this returns None.
    """
    reads_windows = isinstance(fitted, FittedWindowed | FittedForecaster)
    if not (reads_windows and fitted.model.estimator == "tft" and truth.mask.any()):
        return None
    import torch

    rows = np.random.default_rng(0).permutation(np.flatnonzero(truth.mask.any(axis=1)))
    if isinstance(fitted, FittedForecaster):
        sample = _of_forecaster(fitted, inputs, rows[:_MOST_WINDOWS])
    else:
        sample = _of_windowed(fitted, inputs, truth, np.sort(rows[:_MOST_WINDOWS]))
    with torch.no_grad():
        reading = sample.network.module(fitted.state).read(torch.tensor(sample.features))
    _, low, high = reading.quantiles.numpy().transpose(2, 0, 1)
    inside = (low <= sample.wanted) & (sample.wanted <= high)
    weights = reading.variables.mean((0, 1)).tolist()
    return json.dumps(
        {
            "variables": dict(zip(sample.variables, weights, strict=True)),
            "steps": sample.steps,
            "attention": reading.attention.mean(0).tolist(),
            "coverage": inside.sum() / max((~np.isnan(sample.wanted)).sum(), 1),
        }
    )


def _of_windowed(fitted: FittedWindowed, inputs: Panel, truth: Panel, rows: Array) -> _Sample:
    model = fitted.model
    (group,) = fitted.groups
    batch = group.batch(model.window_spec, inputs, truth, rows)
    features, anchor = model.framed(group, batch, inputs.grid)
    wanted = (batch.targets - anchor) / group.target_scale
    variables = [*_columns(group.features.inputs), "the clock"]
    steps = list(range(1 - model.window_spec.window, 1))
    return _Sample(model.load(group), features, wanted, variables, steps)


def _columns(scaler: Scaler) -> list[str]:
    alone = len(set(scaler.stations)) == 1
    labels = [c.variable if alone else f"{c.variable} at {c.station}" for c in scaler.channels]
    is_direction = [variable(channel.variable).circular for channel in scaler.channels]
    return labels + [f"{labels[number]}, cosine" for number in np.flatnonzero(is_direction)]


def _of_forecaster(fitted: FittedForecaster, inputs: Panel, rows: Array) -> _Sample:
    """Return the windows whose first lead falls on these rows, at the stations in turn."""
    from vsray.modelling.forecasts.examples import batch_of
    from vsray.modelling.forecasts.windows import PoolTable

    layout = fitted.layout
    pool = fitted.pool
    table = PoolTable.of(layout, pool, inputs)
    stations = np.arange(len(rows)) % len(pool.own.channels)
    batch = batch_of(table, table.issues(stations, rows - layout.leads[0]), fitted.model.framing)
    names: tuple[list[str], list[str]] = ([], [])
    for mix in {mix.source: mix for mix in pool.mixes}.values():
        name = pool.scalers[mix.source].channels[0].variable
        names[mix.known_ahead].append(name if mix.source else "other stations")
    observed, ahead = names
    usual = "the profile, and earlier days" if layout.lags else "the profile"
    variables = [pool.own.channels[0].variable, *observed, "the clock", usual, *ahead]
    wanted = np.where(batch.weight > 0, batch.wanted, np.nan)
    steps = [*range(1 - layout.window, 1), *layout.leads]
    return _Sample(fitted.model.load(layout), batch.features.numpy(), wanted, variables, steps)
