import numpy as np
import pandas as pd
import pytest

import vsray
from tests.networks import panel_of, snapshot, streets, wide
from vsray import UserError
from vsray.data import blocks
from vsray.data.pair_statistics import pair_statistics
from vsray.methods.density import pairs
from vsray.report.words import figure
from vsray.studies.select import areas, groups, virtual

QUICK = {"variable": "traffic_flow", "model": "ridge"}


def test_the_plan_keeps_one_sensor_in_each_neighbourhood(town):
    plan = vsray.show("plan")
    assert sorted(int(station[1:]) % 3 for station in plan.kept) == [0, 1, 2]
    assert plan.mae < plan.profile_mae / 2.5
    sensors = plan.table("sensors").set_index("station")
    for station in plan.retired:
        assert int(sensors.loc[station, "predictors"][1:3]) % 3 == int(station[1:]) % 3
    curve = plan.table("curve").set_index(["selector", "kept"])["mae"]
    assert curve["conditional-variance", 3] <= curve.xs(3, level="kept").min() * 1.05
    assert plan.worst in plan.finding[1]


@pytest.mark.parametrize("selector", ["conditional-variance", "phase"])
def test_constraints_are_hard(town, tmp_path, selector):
    (tmp_path / "ids.txt").write_text("s00\ns03\ns04\ns06\ns07\n")
    plan = vsray.select(
        "town",
        retire="67%",
        selector=selector,
        must_keep="s00,s03",
        must_retire=["s04"],
        candidates=tmp_path / "ids.txt",
        **QUICK,
    )
    assert set(plan.kept) in ({"s00", "s03", "s06"}, {"s00", "s03", "s07"})


def test_a_bound_is_met_and_longer_means_need_fewer_sensors(town):
    counts = []
    for average in (None, "1d"):
        plan = vsray.select("town", max_error="4.2%", average=average, **QUICK)
        retired = plan.table("sensors").query("role == 'retired'")
        level = town[436:537].mean()[retired["station"]].to_numpy()
        assert (retired["validation_mae"] <= 0.042 * level).all()
        assert plan.breaks_bound == sorted(retired.query("cautious_mae > bound")["station"])
        counts.append(len(plan.kept))
    assert counts[0] > counts[1] == 3


def test_the_objective_decides_between_a_busy_and_a_quiet_street(store):
    frame = streets(5, groups=2)
    frame[["s01", "s03"]] *= 4
    frame[["s00", "s02", "s04"]] /= 4
    kept = [
        vsray.select(frame, keep=1, objective=goal, **QUICK).kept[0]
        for goal in ("absolute", "relative")
    ]
    assert [int(station[1:]) % 2 for station in kept] == [1, 0]


@pytest.mark.slow
def test_faulty_and_absent_sensors(store):
    frame = streets(15, days=56)
    frame.iloc[::97, 3] = 18_000
    frame.iloc[200:300, 4] = 0
    frame.iloc[500:, 5] = frame.iloc[:900, 6] = np.nan  # these two never overlap
    frame.iloc[:-20, 7] = np.nan
    frame.iloc[:, 8] = 50
    frame.iloc[-100:, 9] = 0
    plan = vsray.select(frame, keep=3, **QUICK)
    sensors = plan.table("sensors").set_index("station")
    assert sorted(int(station[1:]) % 3 for station in plan.kept) == [0, 1, 2]
    assert not {"s05", "s07", "s08", "s09"} & set(plan.kept)
    assert plan.masked == {
        "s03": {"dead": 0, "spike": 14},
        "s04": {"dead": 100, "spike": 0},
        "s09": {"dead": 100, "spike": 0},
    }
    assert (plan.cannot_judge, plan.silent) == (["s07", "s08"], ["s05", "s09"])
    assert sensors.loc[["s07", "s08"], "mae"].isna().all()
    assert (sensors.loc[["s05", "s06"], "verdict"] == "replaceable").all()

    rows = vsray.predict(plan, frame[plan.kept][-48:])
    width = (wide(rows, "upper") - wide(rows, "lower")).mean()
    assert wide(rows).notna().all().all()
    assert list(width.index) == plan.retired
    assert width[["s07", "s08"]].min() > width.drop(["s07", "s08"]).max()
    assert "s07" in vsray.select(frame, max_error="20%", **QUICK).kept


def test_a_plan_may_retire_only_what_cannot_be_judged(store):
    plan = vsray.select(streets(3, days=7).assign(s02=50.0), keep=2, **QUICK)
    assert plan.retired == plan.cannot_judge == ["s02"]
    assert plan.mae is None


def test_one_straggler_silences_no_one(store):
    frame = streets(days=31)
    frame.iloc[28 * 24 :, 1:] = np.nan
    assert vsray.select(frame, keep=3, **QUICK).silent == []


def test_a_copied_sensor_is_named(store):
    frame = streets()
    assert vsray.select(frame.assign(s08=frame["s02"]), keep=3, **QUICK).copies == ["s02", "s08"]


def test_a_week_is_enough(store):
    frame = streets(days=9, step="15min")
    plan = vsray.select(frame[: 7 * 96], variable="traffic_flow", keep=3)
    later = frame[7 * 96 :]
    error = (wide(vsray.predict(plan, later[plan.kept])) - later[plan.retired]).abs().mean().mean()
    assert error < 0.06 * later.mean().mean()


@pytest.mark.slow
def test_a_large_network_in_many_blocks_and_groups(store, monkeypatch):
    monkeypatch.setattr(blocks, "MOST_STATIONS", 60)
    frame = streets(200, days=35, groups=30)
    frame.iloc[:600, 199] = np.nan
    plan = vsray.select(frame, keep=30, **QUICK)
    assert len({int(station[1:]) % 30 for station in plan.kept}) == 30
    assert plan.tiles > 5
    sensors = plan.table("sensors").set_index("station")
    assert sensors["relative_mae"].drop("s199").max() < 0.05
    # The late joiner is tested on two days, so its error is largely chance.
    assert sensors.loc["s199", "mae"] < 0.7 * sensors.loc["s199", "profile_mae"]
    parts = plan.stored.predictor().parts
    for part in parts:
        neighbourhoods = {int(channel.station[1:]) % 30 for channel in part.inputs}
        assert {int(channel.station[1:]) % 30 for channel in part.targets} <= neighbourhoods
    assert len(parts) > 2
    assert max(len(part.inputs) for part in parts) <= 24


def test_by_district(town):
    plan = vsray.select("town", keep=4, by="district", **QUICK)
    assert len(plan.kept) == 4
    for part in plan.stored.predictor().parts:
        assert len({int(channel.station[1:]) % 3 for channel in (*part.inputs, *part.targets)}) == 1
    assert vsray.select("town", keep=1, where="district = 2", **QUICK).kept[0] in (
        "s02",
        "s05",
        "s08",
    )


def test_a_late_joiner_is_kept_only_if_it_is_shown_to_be_new(store):
    frame = streets(6, days=70)
    elsewhere = streets(2, days=70, seed=1, groups=2)
    frame["copy"] = frame["s00"][1120:]  # as from September in a year
    frame["new"] = elsewhere["s00"][1120:]
    frame["newest"] = elsewhere["s01"][1400:]  # within the test period
    plan = vsray.select(frame, keep=4, must_keep="s00", resamples=2, **QUICK)
    assert plan.kept[:2] == ["new", "s00"]
    assert {int(station[1:]) % 3 for station in plan.kept[1:]} == {0, 1, 2}
    assert plan.copies == ["copy", "s00"]
    sensors = plan.table("sensors").set_index("station")
    assert sensors.loc["copy", "verdict"] == "replaceable"
    assert "joined in the test period" in sensors.loc["newest", "note"]
    bounded = vsray.select(frame, max_error="10%", resamples=0, **QUICK)
    assert {station for station in bounded.kept if station[0] != "s"} == {"new", "newest"}


def test_with_no_sensors_the_season_is_known(store):
    time = pd.date_range("2021-01-01", periods=3 * 365, freq="D", name="time")
    season = 15 - 10 * np.cos(2 * np.pi * time.day_of_year.to_numpy() / 365)
    weather = np.random.default_rng(0).normal(0, 1, (len(time), 3))
    frame = pd.DataFrame(season[:, None] + weather, time, ["a", "b", "c"])
    plan = vsray.select(frame, keep=1, variable="temperature", model="ridge", resamples=0)
    assert plan.baseline_mae < 1.2 < 4 < plan.profile_mae
    assert f"against {figure(plan.baseline_mae)} °C with no sensors" in plan.finding[2]


def test_the_test_period_takes_no_part_in_the_choice(store):
    frame = streets()
    frame.iloc[:445, 8] = np.nan  # its own test begins at row 626
    other = frame.copy()
    other.iloc[538:, :8] = streets(seed=9).iloc[538:, :8]
    other.iloc[626:, 8] *= 2
    first, second = (vsray.select(each, keep=4, variable="traffic_flow") for each in (frame, other))
    assert first.kept == second.kept
    validation = [
        plan.table("scores").query("period == 'validation' and station < 's08'")["value"]
        for plan in (first, second)
    ]
    np.testing.assert_allclose(*map(np.sort, validation), rtol=1e-6)
    curves = [plan.table("curve")[["selector", "kept", "mae"]] for plan in (first, second)]
    pd.testing.assert_frame_equal(*curves)


@pytest.mark.slow
def test_cached_tiles_are_reused_only_for_the_same_readings(town):
    assert vsray.select("town", keep=4, **QUICK).tiles_reused == 1
    assert vsray.density("town", variable="traffic_flow").tiles_reused == 0
    for change in ({"end": "2023-01-25"}, {"step": "2h"}, {"where": "district < 2"}):
        assert vsray.select("town", keep=2, **QUICK, **change).tiles_reused == 0
    vsray.flag("town", station="s01", end="2023-01-05", reason="new")
    assert vsray.select("town", keep=4, **QUICK).tiles_reused == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"keep": 0}, "keep should be greater"),
        ({"keep": 9}, "Keep from 1 to 8"),
        ({"retire": "100%"}, "Retire from 1 to 8"),
        ({"keep": 2, "retire": 2}, "exactly one"),
        ({"keep": 2, "variable": "no2"}, "no variable"),
        ({"keep": 2, "name": "plan"}, "such as plan-2"),
        ({"keep": 2, "name": "../up"}, "cannot be a name"),
        ({"keep": 2, "end": "2023-01-03"}, "too short"),
        ({"keep": 1, "must_keep": "s00,s01"}, "at least 2"),
        ({"keep": 1, "must_keep": "s0"}, "Did you mean"),
        ({"keep": 8, "must_retire": "s00,s01"}, "at most 7"),
        ({"keep": 2, "model": "absent:Model"}, "Cannot load"),
        ({"keep": 2, "step": "15min"}, "shorter than"),
        ({"keep": 2, "where": "borough = 1"}, "Their columns are"),
        ({"keep": 2, "where": "station IN (FROM read_csv('/etc/passwd'))"}, "--where"),
        ({"kep": 2}, "Did you mean 'keep'"),
    ],
)
def test_bad_requests_leave_the_store_as_it_was(town, store, options, message):
    before = snapshot(store)
    with pytest.raises(UserError, match=message):
        vsray.select("town", **QUICK | options)
    assert snapshot(store) == before


def test_density_in_tiles_agrees_with_pandas(store, monkeypatch):
    monkeypatch.setattr(blocks, "MOST_STATIONS", 16)
    frame = streets(40, days=14)
    frame = frame.mask(np.random.default_rng(0).random(frame.shape) < 0.1)
    result = vsray.density(frame, variable="traffic_flow")
    pairs = result.table("pairs").astype({"station_a": str, "station_b": str})
    keys = pd.MultiIndex.from_frame(pairs[["station_a", "station_b"]])
    assert (len(pairs), result.tiles > 3) == (40 * 39 / 2, True)
    np.testing.assert_allclose(pairs["covariance"], frame.cov().stack()[keys], rtol=1e-4)
    np.testing.assert_array_equal(
        pairs["overlap"], (frame.notna().T * 1 @ frame.notna()).stack()[keys]
    )
    closest = pairs.loc[pairs["mutual_information"].idxmax()]
    assert int(closest["station_a"][1:]) % 3 == int(closest["station_b"][1:]) % 3


def test_robust_models_need_inputs_that_can_outvote_each_other(town):
    def tried(keep, model):
        plan = vsray.select("town", variable="traffic_flow", keep=keep, model=model, resamples=0)
        return set(plan.table("scores").query("period == 'validation'")["method"])

    assert tried(3, "ridge-robust,ridge") == {"ridge-robust", "ridge"}
    assert tried(2, "ridge-robust,ridge") == {"ridge"}
    assert tried(2, "ridge-robust") == {"ridge-robust"}


@pytest.mark.slow
def test_a_large_network_drops_the_neural_models_unless_they_win_a_pilot(store, monkeypatch):
    monkeypatch.setattr(groups, "MOST_TARGETS", 2)
    monkeypatch.setattr(virtual, "_ALWAYS_NEURAL", 2)
    linear = streets(stations=9, days=28, groups=1)
    bent = linear.copy()
    bent.iloc[:, 1:] = np.abs(linear.iloc[:, 1:] - linear.iloc[:, 1:].median()) + 50

    def tried(frame, models):
        options = {"variable": "traffic_flow", "keep_only": "s00", "resamples": 0}
        scores = vsray.select(frame, model=models, **options).table("scores")
        return set(scores.query("period == 'validation'")["method"])

    assert tried(linear, "ridge-levels,paper-cross-tiny") == {"ridge-levels"}
    assert tried(bent, "ridge-levels,ridge-mlp") == {"ridge-levels", "ridge-mlp"}


def test_a_large_networks_sampled_measures_agree_with_the_full_ones(store, monkeypatch):
    monkeypatch.setattr(blocks, "MOST_STATIONS", 12)
    monkeypatch.setattr(pairs, "_SAMPLED_STEPS", 400)
    found = []

    def recorded(*arguments, **options):
        found.extend(pair_statistics(*arguments, **options))
        return found[-1:]

    monkeypatch.setattr(areas, "pair_statistics", recorded)
    frame = streets(30, days=42)
    frame["twin"] = frame["s00"]
    for selector in ("conditional-variance", "mutual-information"):
        plan = vsray.select(frame, keep=3, selector=selector, resamples=0, **QUICK)
        assert plan.copies
    sampled, full = (each.matrices for each in found)
    for name in ("anomaly_correlation", "overlap"):
        np.testing.assert_allclose(sampled[name], full[name], atol=1e-5)
    np.testing.assert_allclose(sampled["correlation"], full["correlation"], atol=0.03)
    known = ~np.isnan(sampled["phase"])
    assert 0.3 < known.mean() < 1
    np.testing.assert_array_equal(sampled["phase"][known], full["phase"][known])


def test_a_late_joiner_is_regressed_where_it_has_most_readings(monkeypatch):
    monkeypatch.setattr(areas, "MOST_STEPS", 100)
    frame = streets(1, days=50)
    frame.iloc[1:800] = np.nan
    assert areas.fullest_windows(panel_of(frame)) == [slice(800, 900)]
