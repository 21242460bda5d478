"""What recurs, or what other stations confirm, is not a fault."""

import numpy as np
import pandas as pd
import pytest

from tests.networks import readings_of, streets
from vsray.methods.quality.checks import Screen
from vsray.network.readings import Readings, Reason


def readings(frame, variable):
    column, row = np.nonzero(frame.notna().to_numpy().T)
    time, value = frame.index.as_unit("us").asi8[row], frame.to_numpy(float)[row, column]
    reason = np.zeros(len(row), np.uint8)
    return Readings(variable, tuple(frame), column.astype(np.int32), time, value, reason)


def checked(frame, variable="traffic_flow", known=None, screen=None):
    """The reasons of a frame without gaps, in its shape."""
    screen, network = screen or Screen(), readings(frame, variable)
    screen = screen.confirming(screen.events(network, known), live=known is not None)
    return screen.apply(network, known)[0].reason.reshape(-1, len(frame)).T


def quiet(days, stations=1, step="h", mean=100):
    time = pd.date_range(
        "2023-01-02", periods=pd.Timedelta(days=days) // pd.Timedelta(1, step), freq=step
    )
    values = np.random.default_rng(0).poisson(mean, (len(time), stations))
    return pd.DataFrame(values, time, [f"s{n:03}" for n in range(stations)], float)


@pytest.mark.parametrize(("days", "every"), [(2, 24), (3, 24), (60, 24), (60, 168)])
def test_a_peak_that_recurs_is_real_and_a_lone_spike_is_not(days, every):
    gate = quiet(days)
    gate.iloc[8::every] += 900
    assert not checked(gate).any()
    habits = Screen().apply(readings(gate, "traffic_flow"))[1]
    gate.iloc[40] = 9000
    for known in (None, habits):
        assert np.flatnonzero(checked(gate, known=known)).tolist() == [40]


def test_spikes_at_odd_hours_do_not_recur():
    loop, rows = quiet(60), np.sort(np.random.default_rng(1).permutation(1440)[:15])
    loop.iloc[rows] = 5000
    np.testing.assert_array_equal(np.flatnonzero(checked(loop)), rows)


def test_groups_on_a_lonely_path_are_real():
    random, path = np.random.default_rng(0), quiet(60, mean=0.5).iloc[:, 0]
    path += (random.random(len(path)) < 0.01) * random.integers(15, 40, len(path))
    path.iloc[700] = 4000
    reasons = Screen().apply(readings_of(path, "pedestrians"))[0].reason
    assert np.flatnonzero(reasons).tolist() == [700]


def test_a_dust_storm_is_real_and_a_placeholder_or_a_lone_spike_is_not():
    dust = quiet(365, 8, "D", mean=20)
    dust.iloc[100, :4] = [420, 610, 380, 150]
    dust.iloc[100, 7] = 19_000
    dust.iloc[200] = 999
    dust.iloc[300, 2] = 500
    expected = [[100, 7], *([200, station] for station in range(8)), [300, 2]]
    assert np.argwhere(checked(dust, "pm10")).tolist() == expected


def test_a_large_network_needs_more_witnesses():
    city = quiet(5, 400)
    city.iloc[30, :3] = [3000, 3100, 3200]
    city.iloc[80, :12] = 3000 + np.arange(12)
    assert np.argwhere(checked(city)).tolist() == [[30, 0], [30, 1], [30, 2]]


def test_a_closure_is_real_but_not_for_a_loop_that_stays_at_zero():
    town = streets(6)
    town.iloc[240:264] = 0
    town.iloc[235:268, 1] = 0
    assert not checked(town).any()
    town.iloc[264:400, 2] = 0
    assert np.argwhere(checked(town)).tolist() == [[row, 2] for row in range(264, 400)]


@pytest.mark.parametrize(
    ("variable", "value", "stations"),
    [("traffic_flow", 77, 6), ("no2", 0, 6), ("traffic_flow", 0, 3)],
    ids=["a frozen feed", "air never closes", "half of the loops"],
)
def test_other_shared_silences_are_faults(variable, value, stations):
    town = streets(6)
    town.iloc[240:264, :stations] = value
    assert (checked(town, variable) == Reason.DEAD).sum() == 24 * stations


def test_loops_that_die_one_by_one_are_no_closure():
    town = streets(5)
    for station in range(5):
        town.iloc[200 + 72 * station :, station] = 0
    np.testing.assert_array_equal(checked(town) == Reason.DEAD, town == 0)


@pytest.mark.parametrize("mode", ["known habits", "renewals"])
def test_live_confirmation_uses_no_later_reading(mode):
    town = quiet(20, 4)
    how = {"known": Screen().apply(readings(town, "traffic_flow"))[1]}
    if mode == "renewals":
        how = {"screen": Screen(renewals=town.index[[0, 96, 230]].as_unit("us").asi8.tolist())}
    town.iloc[200:260] = town.iloc[195:200, 0] = 0
    town.iloc[350, 0] = 3000
    town.iloc[351, 1:] = [3100, 3200, 3300]
    whole = checked(town, **how)
    assert np.argwhere(whole).tolist() == [[350, 0]]
    for cut in (220, 240, 351):
        np.testing.assert_array_equal(checked(town[:cut], **how), whole[:cut])
