"""Legal limits, and whether estimates judge them as the readings do."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from tests.networks import panel_of, streets
from vsray.evaluation import limits
from vsray.evaluation.limits import Limit, Span, limits_of
from vsray.evaluation.metrics import Estimates


def assessed(truth, estimate, *given):
    estimate = replace(truth, values=np.asarray(estimate, np.float32))
    return limits.assessed(Estimates(estimate, estimate.values, estimate.values), truth, given)


def test_the_stricter_limits_stand_beside_todays_until_they_bind():
    def annual(year, **given):
        every = limits_of("no2", year, given)
        return [(limit.value, limit.binding) for limit in every if limit.span is Span.YEAR]

    assert annual(2029) == [(40, True), (20, False)]
    assert annual(2030) == [(20, True)]
    assert limits_of("no2", 2025, {"year": 20})[1] == Limit(Span.YEAR, 20)
    assert limits_of("pm10", 2025, {"day": 70})[0] == Limit(Span.DAY, 70, allowed=35)
    assert limits_of("noise", 2025, {"hour": 65, "year": None}) == [Limit(Span.HOUR, 65)]


def test_an_annual_mean_needs_most_of_a_year():
    truth = panel_of(streets(stations=3, days=365, start="2022-07-01") * 0 + [41, 30, 41], "no2")
    truth.values[2400:, 2] = np.nan
    table = assessed(truth, truth.values - 2, Limit(Span.YEAR, 40))
    assert list(table["fitness"]) == ["misjudges the annual mean", "passes", "untested"]
    assert list(table["estimated"][:2]) == [39, 28]


def test_a_station_is_at_a_limit_unless_its_next_interval_is_below_it():
    truth = panel_of(streets(stations=3, days=365) * 0 + [45, 38, 30], "no2")
    table = assessed(truth, truth.values, *limits_of("no2", 2024, {}))
    latest = pd.Series([45, 38, 30], truth.stations)
    fitness = limits.by_station(limits.with_outlook(table, latest, latest + 3))["fitness"]
    assert list(fitness) == ["at an annual limit", "at an annual limit", "untested"]


def test_days_are_counted_by_their_highest_eight_hours():
    ozone = streets(stations=2, days=30) / 6
    ozone.iloc[:24] = 1
    series = ozone.to_numpy()
    highest = [
        np.max([series[end - 8 : end].mean(axis=0) for end in range(day + 1, day + 25)], axis=0)
        for day in range(24, len(series), 24)
    ]
    limit = float(np.quantile(highest, 0.6)) + 0.01
    truth = panel_of(ozone, "o3")
    table = assessed(truth, truth.values, Limit(Span.EIGHT_HOURS, limit))
    assert list(table["measured"]) == list((np.array(highest) > limit).sum(axis=0))


@pytest.mark.parametrize(
    ("measured", "estimated", "expected"),
    [(5, 4, "passes"), (5, 3, "misses exceedances"), (3, 0, "passes"), (0, 0, "untested")],
)
def test_days_are_missed_if_a_broken_limit_seems_kept(measured, estimated, expected):
    frame = streets(stations=1, days=20) * 0 + 30
    day = np.arange(len(frame))[:, None] // 24
    truth = panel_of(frame + 30 * (day < measured), "pm10")
    table = assessed(truth, frame + 30 * (day < estimated), Limit(Span.DAY, 50, allowed=3))
    assert table[["measured", "caught", "fitness"]].to_numpy().tolist() == [
        [measured, estimated, expected]
    ]
