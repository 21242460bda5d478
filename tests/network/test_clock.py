import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.networks import instants
from vsray.errors import UserError
from vsray.network import clock
from vsray.network.clock import DAY, HOUR, MINUTE, NO_TIME, WEEK, Grid, Period

MADRID = "Europe/Madrid"


def test_the_spring_hour_does_not_exist_and_the_autumn_hour_has_two_passes():
    wall = instants(["2019-03-31 02:30", "2019-10-27 02:30"])
    first, second = (clock.localize(wall, MADRID, repeated) for repeated in (False, True))
    assert first[0] == NO_TIME
    assert clock.iso([first[1], second[1]], MADRID) == [
        "2019-10-27T02:30:00+02:00",
        "2019-10-27T02:30:00+01:00",
    ]


@pytest.mark.parametrize(("day", "hours"), [("2019-03-31", 23), ("2019-10-27", 25)])
def test_days_follow_the_local_clock(day, hours):
    noon = int(instants([f"{day} 12:00"], MADRID)[0])
    assert np.diff(Grid.spanning(noon, noon, DAY, MADRID).edges).tolist() == [hours * HOUR]


@given(
    st.integers(1_500_000_000, 1_700_000_000),
    st.integers(0, 400 * 86_400),
    st.sampled_from([15 * MINUTE, HOUR, 3 * HOUR, DAY, WEEK]),
    st.sampled_from([MADRID, "Asia/Kathmandu", "America/Santiago", "UTC-05:00"]),
)
def test_a_grid_is_the_shortest_that_holds_its_ends(first, length, step, zone):
    first, last = first * 10**6, (first + length) * 10**6
    grid = Grid.spanning(first, last, step, zone)
    assert grid.rows(np.array([first, last])).tolist() == [0, len(grid) - 1]
    instants = np.concatenate([grid.edges - 1, grid.edges, [-(2**63), 2**63 - 1]])
    for each in (grid, grid.as_one()):
        assert (each.rows(instants) == np.searchsorted(each.edges, instants, "right") - 1).all()
    assert (np.diff(grid.edges) > 0).all()
    assert (grid.calendar[1] % min(step, HOUR) == 0).all()


def test_an_end_includes_all_that_it_names():
    period = Period.parse("2019-06", "2019-06", MADRID)
    assert clock.iso([period.start, period.stop], MADRID) == [
        "2019-06-01T00:00:00+02:00",
        "2019-07-01T00:00:00+02:00",
    ]


@pytest.mark.parametrize(
    ("text", "duration"), [("15min", 15 * MINUTE), ("hour", HOUR), ("2 Days", 2 * DAY)]
)
def test_durations(text, duration):
    assert clock.parse_duration(text) == duration
    assert clock.parse_duration(clock.format_duration(duration)) == duration


@pytest.mark.parametrize("text", ["15", "0h", "1m", "soon", "-1h"])
def test_what_is_no_duration(text):
    with pytest.raises(UserError, match="15min"):
        clock.parse_duration(text)


def test_a_grid_past_the_limit_is_refused():
    with pytest.raises(UserError, match="--start"):
        Grid.spanning(0, 20_000 * DAY, MINUTE, "UTC")
