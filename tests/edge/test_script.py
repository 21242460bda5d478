"""The device's script makes the same steps of a file as vsray does."""

from dataclasses import replace
from datetime import UTC
from types import SimpleNamespace

import numpy as np
import pytest

from vsray.modelling.predictor import Predictor
from vsray.network.clock import HOUR
from vsray.network.panel import Channel
from vsray.ondevice import script
from vsray.ondevice.runner import Model


def predictor_of(variable):
    """An hourly one with a single input, and without a model."""
    fitted = SimpleNamespace(horizon=0, memory=lambda step: 0)
    part = SimpleNamespace(inputs=[Channel("a", variable)], targets=[], fitted=fitted)
    return Predictor(HOUR, "UTC", {}, {variable: [""]}, (), {}, (part,), plain_means=False)


def steps(predictor, tmp_path, header, rows):
    """What the script makes of rows that are half an hour apart."""
    lines = [f"2023-01-01T{n // 2:02}:{n % 2 * 30:02},{row}" for n, row in enumerate(rows)]
    (tmp_path / "a.csv").write_text("\n".join([f"time,{header}", *lines]))
    runner = Model.__new__(Model)
    runner.settings = script.settings_of(predictor, "", 2023)
    runner.zone = UTC
    return runner.read(tmp_path / "a.csv")[1][:, 0]


@pytest.mark.parametrize(
    ("variable", "expected"),
    [
        ("no2", 60),
        ("wind_direction", 60),
        ("precipitation", 120),
        ("noise", 67.03),
        ("wind_gust", 70),
    ],
)
def test_each_way_of_averaging(tmp_path, variable, expected):
    result = steps(predictor_of(variable), tmp_path, variable, [70, 50, "", ""])
    assert result == pytest.approx([expected, np.nan], abs=0.005, nan_ok=True)


@pytest.mark.parametrize("variable", ["noise", "wind_gust"])
def test_a_run_that_learned_from_plain_means_still_gets_them(tmp_path, variable):
    predictor = replace(predictor_of(variable), plain_means=True)
    assert steps(predictor, tmp_path, variable, [70, 50]).tolist() == [60]


def test_a_calm_is_no_north_wind(tmp_path):
    predictor = predictor_of("wind_direction")
    result = steps(predictor, tmp_path, "wd,ws", ["0,0", "0,0", "0,3", "0,3"])
    np.testing.assert_array_equal(result, [np.nan, 0])
    assert steps(predictor, tmp_path, "a", [0, 0]).tolist() == [0]
