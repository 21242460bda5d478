import pickle
import shutil
from itertools import pairwise

import numpy as np
import pytest

import vsray
from tests.networks import streets, wide
from vsray import UserError
from vsray.plans import monitor
from vsray.specs import Monitor
from vsray.store.root import Store

STREETS = streets(stations=8, days=190, groups=1)
LATER = STREETS["2023-05-02":]
KEPT = ["s00", "s01", "s02", "s03", "s04"]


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
    result = cli("monitor", "plan", tmp_path / "later.csv", "--json").json
    assert result["alerts"] == []
    assert all(0.04 < each["smallest_drift"] < 0.08 for each in result["sensors"])
    assert {each["station"] for each in result["measure_next"]} == {"s05", "s06", "s07"}


def test_each_fault_is_named_with_its_start(cli, tmp_path):
    faulty = LATER[KEPT].copy()
    faulty.loc["2023-05-20":, "s01"] *= 0.7
    faulty.loc["2023-06-01":"2023-06-20", "s02"] *= 1.5
    faulty.loc["2023-07-03":, "s04"] = 0
    result = vsray.monitor("plan", faulty, output=tmp_path / "watch.html")
    assert said(result) == [
        ("drift", "s01", "2023-05-20"),
        ("drift", "s02", "2023-06-01"),
        ("dead", "s04", result.alerts[2]["since"]),
    ]
    assert "2023-07-03" <= result.alerts[2]["since"] <= "2023-07-04"
    assert [each["ended"] for each in result.alerts[:2]] == [None, "2023-06-21"]
    assert result.alerts[0]["size"] == pytest.approx(-0.3, abs=0.03)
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
    result = vsray.monitor("plan", week)
    assert said(result) == [("dead", "s04", "2023-06-20")]
    assert [each["smallest_drift"] for each in result.sensors] == [None] * 5
    assert "no readings from 2023-05-02 to 2023-06-19" in result.untested[0]
    assert "cannot be told from the season" in result.untested[1]

    two_left = LATER[KEPT[:2]].copy()
    two_left.loc["2023-06-01":, "s01"] *= 0.5
    assert {each["kind"] for each in vsray.monitor("plan", two_left).alerts} == {"dead"}


def test_one_month_is_tested_with_the_history_in_the_dataset():
    faulty = LATER[KEPT].copy()
    faulty.loc["2023-05-20":"2023-06-10", "s01"] *= 0.8
    faulty.loc["2023-05-31":, "s04"] = np.nan
    together = vsray.monitor("plan", faulty[:"2023-06"], start="2023-06")
    vsray.ingest(vsray.show("plan").dataset, faulty[:"2023-05"], variable="traffic_flow")

    june = vsray.monitor("plan", faulty.loc["2023-06"])
    assert june.alerts == together.alerts
    assert said(june) == [("drift", "s01", "2023-05-20"), ("dead", "s04", "2023-05-31")]
    assert (june.first, june.untested) == ("2023-06-01", [])
    assert said(vsray.monitor("plan", faulty.loc["2023-06-01"])) == said(june)

    # The dataset now stops a month before the input, and that gap is no sensor's silence.
    day = vsray.monitor("plan", LATER.loc["2023-07-01", KEPT].assign(s03=np.nan))
    assert "dead" not in [each["kind"] for each in day.alerts]
    assert day.outages == []
    assert day.untested[0].startswith("Not tested for dead sensors")


def test_missing_history_raises_no_alert_that_it_would_refute():
    """The fault ends early in June, and June alone makes that look like the start of another."""
    faulty = LATER[KEPT].copy()
    faulty.loc["2023-05-15":"2023-06-08", "s01"] *= 0.9
    for first in ("2023-05-02", "2023-06-01"):
        alerts = vsray.monitor("plan", faulty[first:"2023-06-30"]).alerts
        assert [each for each in alerts if not each["ended"]] == []


def test_a_gross_fault_is_named_without_the_history():
    june = LATER.loc["2023-06", KEPT].assign(s01=lambda rows: rows["s01"] / 2)
    assert said(vsray.monitor("plan", june)) == [("drift", "s01", "2023-06-01")]


def test_training_readings_are_no_spot_checks():
    dataset = vsray.show("plan").dataset
    vsray.ingest(dataset, LATER[:48][[*KEPT, "s06"]], variable="traffic_flow")
    checks = vsray.monitor("plan", dataset=dataset).spot_checks
    assert [(each["station"], each["readings"]) for each in checks] == [("s06", 48)]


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


@pytest.mark.slow
def test_a_plan_that_was_refitted_months_later_can_be_exported(tmp_path):
    run = vsray.refit("plan", LATER["2023-07":][[*KEPT, "s05"]])
    assert vsray.edge(run, tmp_path / "plan.onnx").difference < 0.01


def test_mistakes_are_named():
    with pytest.raises(UserError, match="later readings"):
        vsray.monitor("plan", STREETS[:100])
    with pytest.raises(UserError, match="kept sensors at the same times"):
        vsray.refit("plan", LATER[["s05"]])


def states(outcome):
    return [(each["station"], each["state"]) for each in outcome.alerts]


def test_an_acknowledged_alert_is_quiet_until_it_grows_or_another_comes():
    faulty = LATER[KEPT].copy()
    faulty.loc["2023-05-10":, "s01"] *= 1.3
    may = vsray.monitor("plan", faulty[:"2023-05"])
    assert (states(may), may.status) == ([("s01", "new")], 3)
    june = vsray.monitor("plan", faulty[:"2023-06"], start="2023-06")
    assert (states(june), june.status) == ([("s01", "open")], 3)
    with pytest.raises(UserError, match=r"no alert to acknowledge at s02.*s01"):
        vsray.monitor("plan", faulty[:"2023-05"], acknowledge="s01,s02")

    vsray.monitor("plan", faulty[:"2023-05"], acknowledge="s01", reason="loop is cut")
    renewed = vsray.refit("plan", faulty[:"2023-05-05"].assign(s06=LATER["s06"]))
    for run in ("plan", renewed):
        later = vsray.monitor(run, faulty, start="2023-07")
        assert (states(later), later.status) == ([("s01", "acknowledged")], 0)
        assert later.alerts[0]["reason"] == "loop is cut"
    assert [each["status"] for each in later.sensors[:2]] == ["no alert", "acknowledged"]

    worse = faulty.copy()
    worse.loc["2023-06-10":, "s01"] *= 2
    grown = vsray.monitor("plan", worse)
    assert (states(grown), grown.status) == ([("s01", "ended"), ("s01", "new")], 3)
    assert pickle.loads(pickle.dumps(grown)).alerts == grown.alerts
    faulty.loc["2023-07-01":, "s01"] = np.nan
    assert states(vsray.monitor("plan", faulty)) == [("s01", "ended"), ("s01", "new")]
    vsray.clean(renewed.run, "plan")
    assert not (Store.open().runs / "plan").exists()


@pytest.mark.parametrize("factors", [(1.3, 1.5), (1.3, 0.3), (0.5, 1.5), (0.6, np.nan)])
def test_one_stations_alerts_take_turns_and_each_chart_shows_its_size(factors, tmp_path):
    faulty = LATER[KEPT].copy()
    faulty.loc["2023-05-10":, "s01"] *= factors[0]
    faulty.loc["2023-06-15":, "s01"] *= factors[1]
    faulty.to_csv(tmp_path / "later.csv")
    result = monitor.run(Monitor(run="plan", files=tmp_path / "later.csv"), Store.open())
    alerts = result.alerts
    assert {alert.station for alert in alerts} == {"s01"}
    assert all(first.ended <= second.since for first, second in pairwise(alerts))
    assert [alert.ended is None for alert in alerts].count(True) == 1
    for alert in (alert for alert in alerts if alert.size):
        days = slice(alert.since, alert.last_day(result.last))
        span = slice(str(days.start), str(days.stop))
        real = (faulty["s01"] / LATER["s01"]).loc[span].mean() - 1
        assert alert.size == pytest.approx(real, abs=0.06)
        assert alert.days.loc[days].mean() == pytest.approx(alert.size, abs=0.04)


def test_a_drift_that_soon_reverses_keeps_its_own_dates_and_size():
    faulty = LATER[KEPT].copy()
    faulty.loc["2023-05-15":, "s03"] *= 1.15
    faulty.loc["2023-05-22":, "s03"] *= 0.6
    first, second = vsray.monitor("plan", faulty).alerts
    assert (first["since"], first["ended"]) == ("2023-05-15", second["since"])
    assert [first["size"], second["size"]] == pytest.approx([0.15, -0.31], abs=0.06)


def test_an_acknowledged_death_does_not_cover_one_after_days_that_were_not_seen():
    dead = LATER[KEPT].assign(s02=np.nan)
    vsray.monitor("plan", dead[:"2023-05"], acknowledge="s02")
    assert vsray.monitor("plan", dead.loc["2023-06"]).status == 0
    assert vsray.monitor("plan", dead.loc["2023-07"]).status == 3
