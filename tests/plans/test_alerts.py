from datetime import date

import numpy as np
import pytest

from tests.networks import panel_of, streets
from vsray.plans.alerts import check
from vsray.plans.readings import Timeline
from vsray.report.monitoring_text import words
from vsray.report.naming import Names
from vsray.results.monitoring import DeadSensor, Drift, MissingDays, UnderTwoDays

SOUND = streets(stations=5, days=100, groups=1)
START = 24 * 58  # 1 March


def checked(frame):
    panel = panel_of(frame)
    is_new = np.arange(len(frame))[:, None] >= START
    tested = slice(START, len(frame))
    (result,) = check(Timeline(panel.where(~is_new), panel.where(is_new), START, START, tested))
    return result


def test_a_sensor_that_fails_and_then_dies_has_one_alert():
    frame = SOUND.copy()
    frame.loc["2023-03-10":, "s01"] *= 0.5
    frame.loc["2023-03-30":, "s02"] *= 0.2
    frame.loc["2023-04-02":, "s02"] = np.nan
    dead, drift = checked(frame).alerts
    assert dead == DeadSensor("s02", "traffic_flow", date(2023, 4, 2), date(2023, 4, 3), None)
    assert isinstance(drift, Drift)
    assert drift.size == pytest.approx(-0.5, abs=0.03)
    message = words(drift, Names({"s01": "High Street"}))
    assert message.startswith("High Street (s01) has read traffic flow about")
    assert message.endswith("% lower than the other stations imply since 10 March 2023.")


def test_what_the_readings_cannot_show_is_named():
    assert checked(SOUND[: START + 24]).untested == [UnderTwoDays()]
    frame = SOUND.copy()
    frame.loc["2023-03-05":"2023-03-09"] = np.nan
    assert checked(frame).untested == [MissingDays(((date(2023, 3, 5), date(2023, 3, 9)),))]
