"""Virtual sensors that also read other instruments, and weather."""

import numpy as np
import pandas as pd
import pytest

import vsray
from tests.networks import streets, wide
from vsray import UserError

QUICK = {"variable": "no2", "keep_only": "s00", "model": "ridge"}
PAST = slice(None, "2023-01-29")
LATER = slice("2023-01-30", None)


@pytest.fixture
def air(store):
    """NO2 at s01 depends on the wind, which s00 does not feel. s01's ozone gives its NO2 away."""
    no2 = streets(stations=3, days=35, groups=1) / 15
    wind = (streets(stations=1, days=35, seed=5).iloc[:, 0] / 100).rename("w1")
    wind *= np.exp(np.random.default_rng(0).normal(0, 0.3, len(wind)))
    no2["s01"] += 3 * wind
    ozone = pd.DataFrame({"s00": streets(1, 35, seed=9).iloc[:, 0] / 9, "s01": 150 - no2["s01"]})
    vsray.ingest("air", no2[PAST], variable="no2")
    vsray.ingest("air", ozone[PAST], variable="o3")
    vsray.ingest("weather", wind.to_frame(), variable="wind_speed")
    return no2


def test_weather_helps_and_the_plan_carries_on_without_it(air):
    plan = vsray.select("air", inputs="all", source="weather", **QUICK)
    assert plan.inputs["wind_speed"] == ["w1"]
    assert "s01" not in plan.inputs.get("o3", [])
    live = air.loc[LATER, ["s00"]]
    errors = []
    widths = []
    for source in ("weather", None):
        rows = vsray.predict(plan, live, variable="no2", source=source)
        errors.append((wide(rows)["s01"] - air["s01"]).abs().mean())
        widths.append((wide(rows, "upper") - wide(rows, "lower"))["s01"].mean())
    assert errors[0] < 0.6 * errors[1]
    assert widths[0] < 0.7 * widths[1]


def test_a_refit_reads_the_same_inputs_and_monitor_does_not_miss_them(air):
    plan = vsray.select("air", inputs="wind_speed,o3", source="weather", **QUICK)
    assert not vsray.monitor(plan, air[LATER], variable="no2").alerts
    refitted = vsray.refit(plan.run, air[LATER], variable="no2", source="weather")
    sensors = refitted.table("sensors").set_index("station")
    assert sensors.loc["s01", "mae"] < 1.3 * sensors.loc["s01", "mae_before"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"inputs": "rain", "source": "old"}, "no overlap"),
        ({"inputs": "all", "source": "old"}, "no overlap"),
        ({"inputs": "humidity", "source": "daily"}, "more rarely than the study's step"),
        ({"inputs": "ozon"}, "no variable for --inputs named 'ozon'"),
        ({"inputs": "no2"}, "is what the study is about"),
        ({"inputs": "o3", "source": "weather"}, "None of --inputs is in weather"),
        ({"source": "weather"}, "--source needs --inputs"),
    ],
)
def test_inputs_that_cannot_be_used_are_refused(air, options, message):
    vsray.ingest("old", streets(2, start="2019-01-01") / 500, variable="precipitation")
    vsray.ingest("daily", streets(2, step="D") / 5, variable="humidity")
    with pytest.raises(UserError, match=message):
        vsray.select("air", **QUICK, **options)
