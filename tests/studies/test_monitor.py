import shutil

import numpy as np
import pytest

import vsray
from tests.networks import streets, wide
from vsray import UserError

STREETS = streets(stations=8, days=190, groups=1)
LATER, KEPT = STREETS["2023-05-02":], ["s00", "s01", "s02", "s03", "s04"]


@pytest.fixture(scope="module")
def _watched(tmp_path_factory):
    folder = tmp_path_factory.mktemp("watched") / "store"
    options = {"keep": 5, "must_keep": KEPT, "model": "ridge", "resamples": 0, "name": "plan"}
    vsray.select(STREETS[:"2023-05-01"], variable="traffic_flow", store=folder, **options)
    return folder


@pytest.fixture(autouse=True)
def _plan(store, _watched):
    shutil.copytree(_watched, store)


def said(outcome):
    return [(each["kind"], each["station"], each["since"]) for each in outcome.alerts]


def test_a_healthy_network_gives_no_alert_but_advice(cli, tmp_path):
    LATER[KEPT].to_csv(tmp_path / "later.csv")
    found = cli("monitor", "plan", tmp_path / "later.csv", "--json").json
    assert found["alerts"] == []
    assert all(0.04 < each["smallest_drift"] < 0.08 for each in found["sensors"])
    assert {each["station"] for each in found["measure_next"]} == {"s05", "s06", "s07"}


def test_each_fault_is_named_with_its_start(cli, tmp_path):
    faulty = LATER[KEPT].copy()
    faulty.loc["2023-05-20":, "s01"] *= 0.7
    faulty.loc["2023-06-01":"2023-06-20", "s02"] *= 1.5
    faulty.loc["2023-07-03":, "s04"] = 0
    found = vsray.monitor("plan", faulty, output=tmp_path / "watch.html")
    assert said(found) == [
        ("drift", "s01", "2023-05-20"),
        ("drift", "s02", "2023-06-01"),
        ("dead", "s04", found.alerts[2]["since"]),
    ]
    assert "2023-07-03" <= found.alerts[2]["since"] <= "2023-07-04"
    assert [each["ended"] for each in found.alerts[:2]] == [None, "2023-06-21"]
    assert found.alerts[0]["size"] == pytest.approx(-0.3, abs=0.03)
    assert "s01" in (tmp_path / "watch.html").read_text()
    faulty[:"2023-05-24"].to_csv(tmp_path / "may.csv")
    assert cli("monitor", "plan", tmp_path / "may.csv").status == 3


def test_a_fault_is_one_alert_for_as_long_as_it_lasts():
    faulty = LATER[KEPT].copy()
    faulty.loc["2023-05-10":, "s01"] *= 0.5
    faulty.loc["2023-05-05":"2023-05-25", "s02"] = np.nan
    whole, today = (vsray.monitor("plan", faulty, start=start) for start in (None, "2023-07-09"))
    assert said(whole) == said(today) == [("drift", "s01", "2023-05-10")]
    assert [(each["station"], each["ended"]) for each in whole.outages] == [("s02", "2023-05-26")]
    assert today.outages == []


def test_what_cannot_be_tested_is_not_called_healthy():
    week = LATER.loc["2023-06-20":"2023-06-24", KEPT].assign(s04=np.nan)
    found = vsray.monitor("plan", week)
    assert said(found) == [("dead", "s04", "2023-06-20")]
    assert [each["smallest_drift"] for each in found.sensors] == [None] * 5
    assert any("cannot be told from the season" in line for line in found.lines)

    two_left = LATER[KEPT[:2]].copy()
    two_left.loc["2023-06-01":, "s01"] *= 0.5
    assert {each["kind"] for each in vsray.monitor("plan", two_left).alerts} == {"dead"}


def test_refit_does_not_learn_a_fault():
    campaign = LATER[:"2023-06-05"][[*KEPT, "s06"]].copy()
    campaign.loc["2023-05-10":, "s01"] *= 0.5
    campaign.loc["2023-05-28":, "s06"] = np.nan
    run = vsray.refit("plan", campaign)
    assert any("not learned" in line for line in run.finding)
    later = LATER["2023-06-06":][KEPT].assign(s01=lambda rows: rows["s01"] / 2)
    assert {each["station"] for each in vsray.monitor(run, later).alerts} == {"s01"}
    with pytest.raises(UserError, match="would forget"):
        vsray.sweep(run.dataset, variable="traffic_flow", plan=run.run)


def test_a_slow_drift_is_found_too():
    faulty = LATER[KEPT].copy()
    faulty["s03"] *= np.linspace(1, 1.15, len(faulty))
    assert {each["station"] for each in vsray.monitor("plan", faulty).alerts} == {"s03"}


def test_a_change_in_the_whole_network_blames_no_station():
    quiet = LATER[KEPT].copy()
    quiet.loc["2023-06-01":] *= 0.5
    ((kind, station, since),) = said(vsray.monitor("plan", quiet))
    assert (kind, station) == ("network", None)
    assert "2023-05-30" <= since <= "2023-06-02"


def test_spot_measurements_are_scored_and_refit_learns_from_them(tmp_path):
    truth = LATER.assign(s05=LATER["s05"] * 1.5)
    campaign = truth[:"2023-05-15"].drop(columns="s07")
    spots = {
        each["station"]: each["verdict"] for each in vsray.monitor("plan", campaign).spot_checks
    }
    assert spots == {"s05": "worse than planned", "s06": "as planned"}

    run = vsray.refit("plan", campaign, name="renewed")
    assert (run.kept, run.retrained, run.not_retrained) == (
        KEPT,
        ["s05", "s06"],
        {"s07": "2023-05-01"},
    )
    again = vsray.refit(run, truth["2023-05-16":"2023-05-20"].drop(columns=["s06", "s07"]))
    assert again.not_retrained == {"s06": "2023-05-15", "s07": "2023-05-01"}
    june = truth["2023-06":]
    before = wide(vsray.predict("plan", june[KEPT]))
    for each in (run, again):
        rows = vsray.predict(each, june[KEPT])
        assert ((wide(rows) - june).abs().mean().dropna() < 0.04 * june.mean()[5:]).all()
        assert wide(rows)["s07"].equals(before["s07"])
        assert (
            june["s05"].between(wide(rows, "lower")["s05"], wide(rows, "upper")["s05"]).mean()
            > 0.85
        )
    assert vsray.monitor(again, june[KEPT]).alerts == []
    assert vsray.edge(again, tmp_path / "plan.onnx").difference < 0.01


def test_mistakes_are_named():
    with pytest.raises(UserError, match="later readings"):
        vsray.monitor("plan", STREETS[:100])
    with pytest.raises(UserError, match="kept sensors at the same times"):
        vsray.refit("plan", LATER[["s05"]])
