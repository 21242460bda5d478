import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from tests.networks import panel_of, readings_of, streets
from vsray.network import cadence, gaps
from vsray.network.clock import DAY, HOUR, MINUTE, Grid
from vsray.network.panel import Panel
from vsray.network.readings import Readings


def hourly(series, variable="temperature"):
    readings = readings_of(series, variable)
    grid = Grid.spanning(readings.time[0], readings.time[-1], HOUR, "UTC")
    return Panel.of(readings, grid).values[:, 0]


def every(step, values):
    return pd.Series(values, pd.date_range("2023-01-01", periods=len(values), freq=step), float)


def test_directions_average_as_vectors():
    assert hourly(every("30min", [359, 1, 80, 100]), "wind_direction") == pytest.approx([0, 90])


def test_rain_adds_up():
    assert hourly(every("15min", [1, 0, 2, 0]), "precipitation").tolist() == [3]


@pytest.mark.parametrize(
    ("variable", "high_hours", "expected"),
    [
        ("noise", 12, 67.03),
        ("noise", 13, 67.37),
        ("noise_night", 12, 67.03),
        ("noise_l90", 12, 60),
        ("wind_gust", 1, 70),
    ],
)
def test_a_day_is_averaged_as_the_catalogue_says(variable, high_hours, expected):
    series = every("h", [70] * high_hours + [50] * (24 - high_hours))
    hours = panel_of(series.to_frame("a"), variable)
    regridded = Panel.of(readings_of(series, variable), hours.grid.coarsened(DAY))
    assert regridded.values.item() == pytest.approx(expected, abs=0.005)
    assert hours.averaged(DAY).values.item() == pytest.approx(expected, abs=0.005)


@pytest.mark.parametrize(
    ("variable", "expected"),
    [("noise", 67.03), ("wind_direction", 60), ("precipitation", 60), ("wind_gust", 60)],
)
def test_long_term_means(variable, expected):
    frame = every("h", [70, np.nan, 50]).to_frame("a").assign(b=np.nan)
    means = panel_of(frame, variable).long_term_means()
    assert means == pytest.approx([expected, np.nan], abs=0.005, nan_ok=True)


def test_a_total_of_rain_is_not_put_into_one_finer_step():
    assert np.isnan(hourly(every("D", [8, 0, 3]), "precipitation")).all()


def test_a_step_needs_three_quarters_of_its_readings():
    series = every("15min", range(24)).drop(every("15min", range(24)).index[[13, 17, 18]])
    np.testing.assert_allclose(hourly(series), [1.5, 5.5, 9.5, 41 / 3, np.nan, 21.5], rtol=1e-6)


def test_a_station_that_changes_its_step_keeps_its_hours():
    slow = pd.Series(2.0, pd.date_range("2023-01-02", periods=48, freq="h"))
    values = hourly(pd.concat([every("10min", [1] * 144), slow]))
    assert (values[:24] == 1).all()
    assert (values[24:] == 2).all()


def test_daily_means_agree_with_pandas():
    frame = streets()
    frame.iloc[30:40, 0] = np.nan
    expected = frame.resample("D").mean().where(frame.resample("D").count() >= 18)
    np.testing.assert_allclose(panel_of(frame).averaged(DAY).values, expected, rtol=1e-6)


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 5)), max_size=30))
def test_the_last_of_repeated_readings_holds(keys):
    station, time = np.array(keys, int).reshape(-1, 2).T
    order = np.arange(len(keys), dtype=float)
    latest = Readings("x", ("a", "b", "c"), station, time, order, np.zeros(len(keys))).latest()
    expected = sorted({key: row for row, key in enumerate(keys)}.items())
    assert (
        list(zip(zip(latest.station, latest.time, strict=True), latest.value, strict=True))
        == expected
    )


@given(arrays(float, (12, 3), elements=st.floats(-50, 50) | st.just(np.nan), fill=st.nothing()))
def test_statistics_with_gaps_agree_with_pandas(values):
    frame = pd.DataFrame(values)
    np.testing.assert_allclose(gaps.mean(values), frame.mean(), atol=1e-9)
    np.testing.assert_allclose(gaps.spread(values), frame.std(ddof=0), atol=1e-6)
    np.testing.assert_allclose(
        gaps.quantiles(values, [0.1, 0.5]), frame.quantile([0.1, 0.5]), atol=1e-9
    )


def test_the_step_of_irregular_and_of_mixed_sampling():
    jittered = np.cumsum(np.random.default_rng(0).integers(140, 170, 300)) * 10**6
    assert cadence.spacing(jittered) == 3 * MINUTE
    assert cadence.spacing(np.arange(9) * 3 * DAY) == 3 * DAY
    assert cadence.common_step({15 * MINUTE: 60, HOUR: 40}) == HOUR
    assert cadence.common_step({15 * MINUTE: 95, HOUR: 5}) == 15 * MINUTE
