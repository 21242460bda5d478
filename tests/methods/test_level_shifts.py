"""Shifts in a sensor's level, and the model that they do not throw."""

from dataclasses import replace

import numpy as np
import pytest

from tests.networks import panel_of, streets
from vsray.methods import gaussian, level_shifts
from vsray.modelling.models import single
from vsray.modelling.problem import Problem

DAY = np.arange(24 * 120) // 24


def network():
    """Six sensors share a season. The first has roadworks from day 40 to day 70."""
    random = np.random.default_rng(0)
    common = np.sin(DAY / 20) + random.normal(size=120)[DAY]
    anomalies = common[:, None] + 0.3 * random.normal(size=(len(DAY), 6))
    anomalies[:, 0] -= 2 * ((DAY >= 40) & (DAY < 70))
    return anomalies


def test_roadworks_are_a_shift_and_a_season_is_none():
    shifts = level_shifts.shifts(network(), network(), DAY)
    assert shifts[(DAY > 45) & (DAY < 65), 0] == pytest.approx(-2, abs=0.15)
    assert not shifts[(DAY < 35) | (DAY > 75), 0].any()
    assert not shifts[:, 1:].any()


def test_a_site_with_roadworks_is_the_unsteady_one():
    shares = level_shifts.unsteadiness(network(), DAY)
    assert shares[0] > 0.2 > 0.03 > shares[1:].max()


def test_only_an_input_that_the_others_contradict_is_restrained():
    precision = np.linalg.inv(0.9 + 0.1 * np.eye(6))
    rows = np.array([[3.0] * 6, [-5.0, *[0] * 5]])
    alike, odd = gaussian.restrained(rows, precision)
    assert alike == pytest.approx(rows[0])
    assert np.abs(odd - np.median(odd)).max() < 1


def error_of(name, frame, truth):
    """Learn the last station from the others for 100 days, and score it on the rest."""
    panel = panel_of(frame)
    inputs = panel.at(panel.stations[:-1])
    problem = Problem(inputs[: 24 * 100], panel.at(panel.stations[-1:])[: 24 * 100])
    estimate = single(name).fit(problem, 0).predict(inputs, 24 * 100)
    return np.abs(estimate.values[:, 0] - truth.iloc[24 * 100 :, -1]).mean()


def test_the_robust_model_is_thrown_less_by_a_kept_sensors_roadworks():
    truth = streets(stations=7, days=120, groups=1)
    frame = truth.copy()
    frame.iloc[24 * 100 :, 0] *= 0.3
    assert error_of("ridge-robust", frame, truth) < 0.7 * error_of("ridge", frame, truth)


def test_the_robust_model_is_thrown_less_by_a_retired_sensors_past_fault():
    truth = streets(stations=7, days=120, groups=1)
    frame = truth.copy()
    frame.iloc[24 * 20 : 24 * 55, -1] *= 0.5
    assert error_of("ridge-robust", frame, truth) < 0.7 * error_of("ridge", frame, truth)


def test_recent_readings_count_most_in_a_long_record():
    frame = streets(stations=3, days=4 * 365, step="6h", groups=1)
    frame.iloc[: 4 * 2 * 365 + 400, -1] *= 0.5
    panel = panel_of(frame)
    problem = Problem(panel.at(["s00", "s01"]), panel.at(["s02"]))
    biases = []
    for model in (single("ridge"), replace(single("ridge"), recipe=single("recent-mlp").recipe)):
        estimate = model.fit(problem, 0).predict(problem.inputs, len(frame) - 400)
        biases.append(estimate.values.mean() / frame["s02"][-400:].mean() - 1)
    assert biases[0] < -0.2 < -0.08 < biases[1]
