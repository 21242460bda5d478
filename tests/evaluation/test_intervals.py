import numpy as np
import pandas as pd
import pytest

from tests.networks import panel_of, streets
from vsray.evaluation import metrics
from vsray.evaluation.intervals import PooledInterval, rounding_error
from vsray.evaluation.outages import GapSettings
from vsray.evaluation.splitters import LaterInTime
from vsray.modelling import filling
from vsray.modelling.evaluation import evaluate
from vsray.modelling.models import named
from vsray.modelling.problem import Problem
from vsray.studies.impute.workers import choose


def showers(days=200):
    """Simulated rain at five gauges, in tenths of a millimetre, in 3% of the hours."""
    random = np.random.default_rng(0)
    frame = streets(5, days)
    storm = (random.random(len(frame)) < 0.03) * random.gamma(1, 3, len(frame))
    rain = storm[:, None] * random.lognormal(0, 0.4, frame.shape)
    return pd.DataFrame(rain.round(1), frame.index, frame.columns)


def estimates_for_later(frame, variable, steps):
    """Learn the last three stations from the first two on `steps`, and estimate the rest."""
    panel = panel_of(frame, variable)
    inputs = panel.take(panel.channels[:2])
    targets = panel.take(panel.channels[2:])
    problem = Problem(inputs[:steps], targets[:steps])
    model = evaluate(problem, [named("ridge")], LaterInTime()).final
    return model.predict(inputs, steps), targets[steps:]


def test_the_rounding_error_is_half_of_the_last_digit():
    readings = np.array([[0, 1013.2, 300, 0, 21.1111], [0.3, 1009.75, 500, 0, 21.1111]], np.float32)
    assert rounding_error(readings) == pytest.approx([0.05, 0.005, 0.5, 0.5, 0.211111])


def test_intervals_of_rain_hold_the_wet_hours_and_are_narrow_in_dry_ones():
    estimates, truth = estimates_for_later(showers(), "precipitation", 24 * 120)
    width = estimates.upper - estimates.lower
    assert width.min() >= 0.0499
    assert np.median(width) < 0.3
    assert metrics.inside(estimates, truth)[truth.values > 0].mean() > 0.8


def test_a_dry_calibration_period_does_not_make_intervals_narrow():
    rain = showers()
    rain.iloc[24 * 75 : 24 * 120] = 0
    estimates, _ = estimates_for_later(rain, "precipitation", 24 * 120)
    spread = rain.iloc[: 24 * 120, 2:].std().to_numpy()
    assert (estimates.upper - estimates.value.values > 1.99 * spread).all()


@pytest.mark.parametrize("value", [0, 42])
def test_a_constant_sensor_has_the_interval_of_its_rounding(value):
    frame = streets(5, 14).assign(s04=value)
    estimates, _ = estimates_for_later(frame, "traffic_flow", 24 * 10)
    assert estimates.upper[:, -1] == pytest.approx(value + 0.5, abs=0.01)

    panel = panel_of(frame)
    settings = GapSettings(outages="random", share=0.1)
    choice = choose(panel, 5, [filling.ImputerModel("linear")], settings, slice(0, len(frame)))
    gap = np.arange(len(frame))[:, None] != 100
    filled = choice.imputers["linear"].fill(panel.where(gap), slice(100, 101))
    assert filled.upper[0, -1] >= value + 0.499

    constant = panel.take(panel.channels[-1:])
    assert filling.network_level(constant, constant, causal=True).upper.min() >= value + 0.499


def test_an_error_feature_that_hardly_varies_does_not_overflow():
    """Stations that are much alike give such features: here the logarithm of their spread."""
    random = np.random.default_rng(0)
    channel = np.arange(600) % 3
    features = np.column_stack([random.random(600), 3 + channel / 1000]).astype(np.float32)
    error = random.normal(0, 1 + channel)
    interval = PooledInterval.calibrated(features, channel, error, random.normal(100, 20, (200, 3)))
    half_width = interval.half_widths(features.reshape(200, 3, 2)).mean(axis=(0, 1))
    assert half_width == pytest.approx(1.645 * np.array([1, 2, 3]), rel=0.2)
