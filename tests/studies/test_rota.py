"""Portable units: their rota, and their visits' readings in `refit`."""

import numpy as np
import pandas as pd
import pytest

import vsray
from tests.networks import drifting, streets, wide
from vsray import UserError

KEPT = ["s00", "s01", "s02"]
STEADY = streets(stations=11, days=126)


def plan_of(frame):
    return vsray.select(frame, variable="traffic_flow", keep_only=KEPT, model="ridge")


def test_every_site_has_its_turn_and_no_unit_is_in_two_places(town, tmp_path):
    run = vsray.rota("plan", units=2, visit="2d", days=30, output=tmp_path / "rota.csv")
    rota = pd.read_csv(tmp_path / "rota.csv")
    assert rota.iloc[0][["first_day", "last_day"]].tolist() == ["2023-01-30", "2023-01-31"]
    assert len(rota) == run.visits == 30
    assert not rota.duplicated(["first_day", "unit"]).any()
    assert not rota.duplicated(["first_day", "station"]).any()
    assert set(rota["station"]) == set(vsray.show("plan").retired)
    assert np.ptp(rota["station"].value_counts()) <= 1


def test_visits_pay_only_where_sites_change(store):
    changing = STEADY.assign(**drifting(STEADY.drop(columns=KEPT), spread=0.3))
    steady, unsteady = (vsray.rota(plan_of(each), units=1) for each in (STEADY, changing))
    assert abs(steady.gain) < 0.05
    assert unsteady.gain > 0.3
    assert steady.fixed_is_better
    assert "fixed sensors are the better use" in str(steady)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"units": 50}, "Keep more stations"),
        ({"units": 1, "visit": "36h"}, "whole days"),
        ({"units": 1, "variable": "no2"}, "Choose from: traffic_flow"),
    ],
)
def test_bad_requests(town, options, message):
    with pytest.raises(UserError, match=message):
        vsray.rota("plan", **options)


@pytest.fixture
def visited(store):
    """A plan, and the refit after two days at a site whose traffic has risen by half."""
    plan = plan_of(STEADY[:"2023-01-29"])
    visit = STEADY.loc["2023-01-31":"2023-02-01", [*KEPT, "s03"]]
    return plan, vsray.refit(plan, visit.assign(s03=1.5 * visit["s03"]))


def test_each_visit_moves_its_sites_level_and_no_other(visited):
    plan, once = visited
    visit = STEADY.loc["2023-02-07":"2023-02-08", [*KEPT, "s03"]]
    twice = vsray.refit(once, visit.assign(s03=1.5 * visit["s03"]))
    assert once.corrected == once.retrained == ["s03"]
    assert once.mae < 0.6 * once.mae_before
    assert once.verdicts == twice.verdicts == vsray.refit(plan, visit[KEPT]).verdicts
    later = STEADY.loc["2023-02-13":"2023-02-19", KEPT]
    before, *after = (wide(vsray.predict(run, later)) for run in (plan, once, twice))
    for estimates, gain in zip(after, (1.3, 1.42), strict=True):
        np.testing.assert_allclose(estimates["s03"] / before["s03"], gain, rtol=0.02)
        pd.testing.assert_frame_equal(estimates.drop(columns="s03"), before.drop(columns="s03"))
    assert len(twice.stored.predictor().parts) == len(plan.stored.predictor().parts)


@pytest.mark.slow
@pytest.mark.exhaustive
def test_a_visited_plan_can_be_exported(visited, tmp_path):
    assert vsray.edge(visited[1], tmp_path / "plan.onnx").difference < 0.01


def test_a_visit_counts_once_and_leaves_its_days_to_be_monitored(visited):
    plan, once = visited
    assert once.last == plan.last
    assert vsray.refit(once, STEADY.loc["2023-01-31":"2023-02-01", [*KEPT, "s03"]]).corrected == []


def test_a_dead_unit_changes_nothing(store):
    plan = plan_of(STEADY[:"2023-01-29"])
    run = vsray.refit(plan, STEADY.loc["2023-01-31":"2023-02-01", KEPT].assign(s03=0))
    later = STEADY.loc["2023-02-13", KEPT]
    pd.testing.assert_frame_equal(*(wide(vsray.predict(each, later)) for each in (plan, run)))
    assert "read mostly zero at s03" in " ".join(run.risks)
