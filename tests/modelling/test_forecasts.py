"""What every forecaster promises, and the windows that the learning ones are given."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from tests.networks import panel_of, streets
from vsray.evaluation import metrics
from vsray.evaluation.splitters import LaterInTime
from vsray.modelling import serial
from vsray.modelling.conformal import ByLead
from vsray.modelling.evaluation import evaluate
from vsray.modelling.forecasts import streaming
from vsray.modelling.forecasts.examples import batch_of
from vsray.modelling.forecasts.layout import Context
from vsray.modelling.models import forecaster
from vsray.modelling.problem import Problem
from vsray.network.panel import Panel

LEADS = (2, 3, 30)
BRIEF = {"epochs": 1, "epoch_rows": 128, "hidden": 8}
NAMES = ["persistence", "yesterday", "last-week", "ridge", "mlp", "bigru", "tft"]


def model_of(name, window=6, **settings):
    model = forecaster(name, Context(window))
    return replace(model, settings=BRIEF | settings) if model.neural else model


def gappy(variable="traffic_flow"):
    frame = streets(3, days=21)
    frame = frame.mask(np.random.default_rng(0).random(frame.shape) < 0.05)
    return panel_of(frame % 360 if variable == "wind_direction" else frame, variable)


@pytest.mark.parametrize("variable", ["traffic_flow", "wind_direction"])
@pytest.mark.parametrize("name", NAMES)
def test_a_forecast_depends_on_its_memory_up_to_its_issue_and_nothing_else(name, variable):
    own = gappy(variable)
    inputs = Panel.joined([own, gappy("no2")])
    fitted = model_of(name).fit(Problem(inputs, own, LEADS), seed=0)
    fitted = serial.from_bytes(serial.to_bytes(fitted))
    whole = fitted.predict(inputs)
    assert whole.mask.all()

    issue = 400
    row = np.arange(len(inputs.grid))[:, None]
    remembered = (row <= issue) & (row >= issue + min(LEADS) - fitted.memory(inputs.grid.step))
    changed = replace(inputs, values=np.where(remembered, inputs.values, np.float32(7)))
    alone, _ = fitted.with_spread(changed, issue, np.array([issue]))
    assert alone.mask.sum() == len(fitted.targets)
    np.testing.assert_allclose(
        alone.values[alone.mask], whole.values[issue:][alone.mask], atol=0.02
    )


@pytest.mark.parametrize(
    ("name", "lags"),
    [("persistence", LEADS), ("yesterday", (24, 24, 48)), ("last-week", [168] * 3)],
)
def test_a_naive_forecast_repeats_a_reading(name, lags):
    frame = streets(1, days=21)
    panel = panel_of(frame)
    forecast = model_of(name).fit(Problem(panel, panel, LEADS), 0).predict(panel, 200)
    expected = np.hstack([frame.shift(lag)[200:] for lag in lags])
    np.testing.assert_array_equal(forecast.values, expected)


def noise(stations, seed, variable="temperature"):
    time = pd.date_range("2023-01-02", periods=2000, freq="h")
    values = np.random.default_rng(seed).normal(size=(len(time), stations))
    return panel_of(pd.DataFrame(values, time, list("abc")[:stations]), variable)


def error_of(problem, context):
    result = evaluate(problem, [forecaster("ridge", context)], LaterInTime())
    return metrics.mae(result.test_estimate(), result.truth)


def test_each_kind_of_input_is_used_if_it_is_given():
    """White noise can be forecast only from an input that has shown it already."""
    shocks = noise(1, seed=0)
    unavoidable = np.sqrt(2 / np.pi)
    plain = Context(4, week=False, related=False)
    assert error_of(Problem(shocks, shocks, (1,)), plain) == pytest.approx(unavoidable, rel=0.1)

    early = replace(noise(1, 0, "pressure"), values=1000 + np.roll(shocks.values, -1))
    assert error_of(Problem(Panel.joined([shocks, early]), shocks, (1,)), plain) < 0.2

    both = Panel.joined([shocks, replace(early, values=1000 + shocks.values)])
    assert error_of(Problem(both, shocks, (1,)), plain) > 0.7
    assert error_of(Problem(both, shocks, (1,), known_ahead=("pressure",)), plain) < 0.2

    wave = noise(3, seed=1)
    wave.values[:] = shocks.values + 0.8 * np.roll(shocks.values, 1) + wave.values
    alone = error_of(Problem(wave, wave, (1,)), plain)
    assert (error_of(Problem(wave, wave, (1,)), replace(plain, related=True)) < alone).all()

    weekly = noise(1, seed=2)
    for row in range(168, len(weekly.grid)):
        weekly.values[row] = -0.9 * weekly.values[row - 168] + 0.4 * weekly.values[row]
    problem = Problem(weekly, weekly, (1,))
    assert error_of(problem, replace(plain, week=True)) < 0.6 * error_of(problem, plain)


def test_intervals_are_by_lead_and_follow_the_quantiles_of_a_model_that_knows_better():
    panel = noise(3, seed=0)
    is_stormy = np.random.default_rng(1).random((len(panel.grid) // 50, 3)).repeat(50, 0) < 0.4
    shocks = panel.values * np.where(is_stormy, 1.5, 0.15)
    panel.values[:] = pd.DataFrame(shocks).ewm(alpha=0.2).mean() * 5
    problem = Problem(panel, panel, (1, 6))
    models = {"ridge": model_of("ridge"), "mlp": model_of("mlp", 12, epoch_rows=60_000, hidden=32)}
    for name, model in models.items():
        result = evaluate(problem, [model], LaterInTime(), intervals=ByLead())
        assert result.final.by_spread == (name == "mlp")
        assert metrics.coverage(result.tested, result.truth).mean() == pytest.approx(0.9, abs=0.06)
        near, far = result.tested.width.mean(axis=0).reshape(3, 2).T
        assert (near < 0.8 * far).all()


def test_every_window_trains_and_none_reaches_into_the_checks():
    panel = panel_of(streets(2, days=42))
    problem = Problem(panel, panel, (1, 2, 3))
    _, every = model_of("mlp").examples(problem)
    assert len(np.unique(every.issues)) == 2 * (len(panel.grid) - 1)
    _, examples = model_of("mlp", patience=1).examples(problem)
    learned, checked = (
        np.add.outer(each, (1, 2, 3)) for each in (examples.issues, examples.checks)
    )
    assert 0.08 < len(checked) / len(every.issues) < 0.13
    assert not np.isin(learned, checked).any()


def test_pieces_hold_each_window_once():
    panel = gappy()
    model = model_of("mlp")
    _, examples = model.examples(Problem(panel, panel, LEADS))
    pieces = streaming.pieces_of(examples)
    feed = streaming.Feed(examples.table.layout, model.framing, len(examples.issues) / len(pieces))
    (batch,) = feed.batches(pieces, len(examples.issues), 0, np.random.default_rng(0))
    direct = batch_of(examples.table, examples.issues, model.framing)
    assert batch.weight.sum(0).tolist() == direct.weight.sum(0).tolist()
    # A few windows are silenced in training, which changes their first guess.
    assert np.isin(batch.wanted[:, 0], direct.wanted[:, 0]).mean() > 0.95


def test_a_daily_forecast_keeps_its_level_when_the_last_reading_is_missing():
    time = pd.date_range("2020-01-01", periods=1000)
    level = pd.DataFrame(np.random.default_rng(0).normal(size=(1000, 1)), time, ["a"]).cumsum() / 5
    panel = panel_of(level, "temperature")
    fitted = forecaster("ridge", Context(7)).fit(Problem(panel, panel, (1,)), 0)
    issues = np.arange(20, 990, 10)
    blanked = panel.where(~np.isin(np.arange(1000), issues)[:, None])
    errors = [metrics.errors(fitted.predict(each), panel)[issues + 1] for each in (panel, blanked)]
    assert np.abs(errors[1]).mean() < 1.8 * np.abs(errors[0]).mean()


def test_the_profile_is_that_of_the_last_year_and_older_readings_still_train():
    frame = streets(2, days=500)
    frame.iloc[: -365 * 24 - 12] *= 9
    own = panel_of(frame)
    pool, examples = model_of("mlp").examples(Problem(own, own, LEADS))
    np.testing.assert_allclose(pool.own.mean, np.sqrt(frame[-365 * 24 :]).mean(), rtol=0.01)
    assert examples.real > 0.99 * frame.size


def test_an_epoch_grows_with_a_large_record_only_if_training_waits_for_gains():
    own = gappy()
    model = forecaster("mlp", Context(6))
    layout = model.examples(Problem(own, own, LEADS))[1].table.layout
    patient = replace(model, settings={"patience": 2})
    assert model.load(layout, 4_000_000).epoch_rows == patient.load(layout, 200_000).epoch_rows
    assert patient.load(layout, 4_000_000).epoch_rows == 4 * model.load(layout, 200_000).epoch_rows
