import numpy as np
import pandas as pd
import pytest

from tests.networks import readings_of, streets
from vsray.methods.quality import neighbours
from vsray.methods.quality.checks import Screen
from vsray.network.readings import Reason, Stretch

TIME = streets(days=60).index
RANDOM = np.random.default_rng(0)


def reasons(values, variable="traffic_flow", screen=None, known=None):
    readings = readings_of(pd.Series(np.asarray(values), TIME[: len(values)]), variable)
    return (screen or Screen()).apply(readings, known)[0].reason


def flow():
    return streets(1, days=60).to_numpy(copy=True)[:, 0]


def weather():
    return (
        15
        + 8 * np.sin(np.arange(len(TIME)) / 12 * np.pi)
        + np.random.default_rng(1).normal(size=len(TIME))
    ).round(1)


@pytest.mark.parametrize("value", [0, 431])
def test_a_day_at_one_value_is_dead_and_a_night_is_not(value):
    values = flow()
    values[100:124] = values[300:310] = value
    assert np.flatnonzero(reasons(values) == Reason.DEAD).tolist() == list(range(100, 124))


def test_a_loop_that_is_mostly_dead_is_still_caught():
    values = flow()
    values[100:] = 0
    assert (reasons(values)[100:] == Reason.DEAD).all()


def test_a_site_that_closes_every_weekend_is_dead_only_when_it_stays_closed():
    values = np.where(TIME.day_of_week > 4, 0, flow())
    assert not reasons(values, "pedestrians").any()
    values[-10 * 24 :] = 0
    assert (reasons(values, "pedestrians") == Reason.DEAD).sum() == 10 * 24


def test_lone_spikes_go_and_a_long_episode_stays():
    values = flow()
    values[[200, 700, 701]] = 15_000
    assert np.flatnonzero(reasons(values)).tolist() == [200, 700, 701]
    episode = RANDOM.gamma(2, 5, len(TIME))
    episode[500:530] += 400 * np.hanning(30)
    assert not reasons(episode, "pm25").any()


@pytest.mark.parametrize(
    ("variable", "values"),
    [
        ("precipitation", np.where(RANDOM.random(1400) < 0.01, RANDOM.exponential(8, 1400), 0)),
        ("humidity", np.r_[RANDOM.uniform(40, 99, 500), [100] * 90, RANDOM.uniform(40, 99, 500)]),
        ("wind_speed", np.r_[RANDOM.gamma(2, 1, 500), [0] * 40, RANDOM.gamma(2, 1, 500)]),
        ("traffic_flow", 4 * RANDOM.poisson(0.08, 1400)),
        ("no", np.r_[RANDOM.gamma(2, 9, 500), [1] * 60, RANDOM.gamma(2, 9, 500)]),
        ("visibility", np.r_[RANDOM.uniform(1, 16, 500), [16.093] * 200]),
    ],
    ids=["dry weeks", "fog", "calm", "an empty street", "clean air", "clear skies"],
)
def test_quiet_is_no_fault(variable, values):
    assert not reasons(values, variable).any()


def test_minus_55_is_impossible_in_spring_but_not_on_the_ice():
    values = weather()
    values[600:605] = [-20, -55, -55, -55, -5]
    assert np.flatnonzero(reasons(values, "temperature") == Reason.IMPLAUSIBLE).tolist() == [
        600,
        601,
        602,
        603,
        604,
    ]
    assert not reasons(weather() - 65, "temperature").any()


@pytest.mark.parametrize("variable", ["traffic_flow", "temperature"])
def test_live_checks_use_no_later_reading(variable):
    values = flow() if variable == "traffic_flow" else weather()
    habits = Screen().apply(readings_of(pd.Series(values, TIME), variable))[1]
    values[100:160], values[300] = 0, 15_000 if variable == "traffic_flow" else -55
    whole = reasons(values, variable, known=habits)
    assert np.flatnonzero(whole).tolist() == [*range(123, 160), 300]
    for cut in (110, 130, 301):
        np.testing.assert_array_equal(reasons(values[:cut], variable, known=habits), whole[:cut])


def test_the_papers_preset_removes_a_summer_and_the_forest_alone_only_doubts():
    summer = weather() + 10
    removed = reasons(summer, "temperature", Screen("vsg-sgl"))
    assert (removed[summer > 22] == Reason.PRESET).all()
    doubted = reasons(summer, "temperature", Screen("isolation-forest"))
    assert set(doubted) == {Reason.NONE, Reason.ISOLATED}
    assert doubted[summer.argmax()] == Reason.ISOLATED


def test_a_later_hand_flag_overrules_earlier_ones_and_the_checks():
    values, at = flow(), TIME.as_unit("us").asi8
    values[100:130] = 0
    said = [Stretch("a", at[0], at[10], Reason.MANUAL), Stretch("a", at[5], at[120], Reason.NONE)]
    assert np.flatnonzero(reasons(values, screen=Screen(by_hand=said))).tolist() == [
        *range(5),
        *range(120, 130),
    ]


def against_neighbours(change):
    network = streets(6, days=90, groups=1).to_numpy(copy=True)
    change(network)
    expectation, day = (
        neighbours.expected(network[:, 0], network[:, 1:]),
        np.arange(len(network)) // 24,
    )
    return neighbours.disagreement(network[:, 0], expectation).mask, neighbours.level_shift(
        network[:, 0], expectation, day
    ).mask


def test_a_station_that_parts_from_its_neighbours():
    def halve(network):
        network[60 * 24 :, 0] /= 2

    assert np.flatnonzero(against_neighbours(halve)[1]).tolist() == list(range(60 * 24, 90 * 24))

    def stall(network):
        network[12:15, 0] = 0

    assert np.flatnonzero(against_neighbours(stall)[0]).tolist() == [12, 13, 14]


def test_a_lockdown_moves_everyone_and_is_no_fault():
    def lockdown(network):
        network[60 * 24 :] /= 4

    assert not np.any(against_neighbours(lockdown))


def test_copies_are_found_but_shared_silence_is_not_one():
    values = streets(4, days=4).to_numpy(np.float32, copy=True)
    values[24:48, 3] = values[24:48, 1]
    values[72:] = 0
    mask = neighbours.copies(neighbours.fingerprints(values, np.arange(96) // 24)).mask
    assert np.argwhere(mask).tolist() == [[1, 1], [1, 3]]
