import numpy as np
import pandas as pd
import pytest

import vsray
from tests.networks import panel_of, places, streets, wide
from vsray import UserError
from vsray.modelling.filling import ImputerModel
from vsray.studies.impute import candidates, groups, study

FLOW = {"variable": "traffic_flow"}
QUICK = FLOW | {"method": "linear,smoother"}


def with_outages(frame, seed=0):
    gaps = (
        np.random.default_rng(seed).random((len(frame) // 4, frame.shape[1])).repeat(4, axis=0)
        < 0.1
    )
    gaps[300:312], gaps[[0, -1]] = True, False
    return frame.mask(gaps), gaps


def test_the_command_fills_every_cell_and_knows_its_error(cli, tmp_path):
    truth = streets(days=56) + 0.123456789
    gappy, gaps = with_outages(truth)
    vsray.ingest("town", gappy, stations=places(truth), **FLOW)
    found = cli(
        "impute", "town", "--variable", "traffic_flow", "-o", tmp_path / "out.csv", "--json"
    ).json
    rows = pd.read_csv(tmp_path / "out.csv", parse_dates=["time"])
    assert list(rows) == ["time", "station", "variable", "value", "lower", "upper", "source"]
    value, lower, upper, source = (
        wide(rows, name).to_numpy() for name in ("value", "lower", "upper", "source")
    )
    assert (value[~gaps] == truth.to_numpy()[~gaps]).all()
    assert (source == np.where(gaps, "imputed", "measured")).all()
    assert ((lower >= 0) & (lower <= value) & (value <= upper)).all()
    assert 0.84 < ((lower <= truth) & (truth <= upper)).to_numpy()[gaps].mean() < 0.96
    assert np.abs(value - truth.to_numpy())[gaps].mean() == pytest.approx(found["mae"], rel=0.3)
    assert found["mae"] < 0.5 * found["methods"]["linear"]["mae"]
    assert set(vsray.show(found["run"]).table("gaps")["method"]) == set(found["methods"])


def test_blocks_of_time_leave_no_seams_and_groups_follow_kinship(store, monkeypatch):
    gappy, _ = with_outages(streets(stations=12, groups=2))
    whole = vsray.impute(gappy, name="whole", **QUICK)
    monkeypatch.setattr(study, "BLOCK_STEPS", 150)
    pd.testing.assert_frame_equal(
        vsray.impute(gappy, name="cut", **QUICK).frame, whole.frame, rtol=1e-4
    )

    panel = panel_of(streets(stations=96, groups=2))
    found = groups.related(panel.stations, 672, groups.sketch(panel, 672))
    assert sorted(list({int(s[1:]) % 2 for s in group.targets}) for group in found) == [[0], [1]]


def test_a_costly_method_that_buys_nothing_in_the_pilot_is_tried_nowhere_else(store, monkeypatch):
    gappy, _ = with_outages(streets(stations=8, groups=2) * ([1, 10] * 4))
    monkeypatch.setattr(groups, "_TARGETS", (4, 4))
    monkeypatch.setattr(candidates, "PILOT_STATIONS", 4)
    monkeypatch.setattr(candidates, "linear_gain", lambda *_: 0.0)
    piloted = vsray.impute(gappy, **FLOW)
    named = vsray.impute(gappy, method="auto,knn-pca", **FLOW)
    pd.testing.assert_frame_equal(piloted.frame, named.frame)
    assert piloted.piloted == {"knn-pca": 4, "smoother-mlp": 4}
    assert named.piloted == {"smoother-mlp": 4}
    assert piloted.stand_ins == {"smoother-mlp": "smoother"}
    # The two groups' errors differ tenfold, so the pilot's own mean would be far off.
    for name in piloted.piloted:
        assert piloted.methods[name]["mae"] == pytest.approx(named.methods[name]["mae"], rel=0.3)
    assert piloted.methods["smoother-mlp"]["mae"] == pytest.approx(piloted.mae)


@pytest.mark.parametrize(("errors", "stays"), [((9.8, 11, 11), False), ((9, 11, np.nan), True)])
def test_a_costly_method_must_help_the_pilot_as_a_whole(errors, stays):
    models = [ImputerModel("linear"), ImputerModel("knn-pca", optional=True)]
    pilot = [{"linear": np.nan if np.isnan(error) else 10, "knn-pca": error} for error in errors]
    assert candidates.after_pilot(models, *pilot) == (models if stays else models[:1])


def test_a_causal_run_does_not_change_when_later_readings_arrive(store):
    gappy, _ = with_outages(streets(stations=4))
    gappy.iloc[:420, 3] = np.nan
    gappy.iloc[440:, 0] *= 30
    early = vsray.impute(gappy[:430], causal=True, **QUICK).frame
    later = vsray.impute(gappy, causal=True, **QUICK).frame
    assert early["value"].notna().all()
    for column in ("value", "lower", "upper"):
        pd.testing.assert_frame_equal(wide(later, column)[:430], wide(early, column), rtol=1e-4)


@pytest.mark.slow
def test_long_gaps_stay_open_and_filled_values_never_count_as_readings(store, tmp_path):
    gappy, gaps = with_outages(streets(stations=4))
    run = vsray.impute(
        gappy,
        stations=places(gappy),
        max_gap="8h",
        save_as="full",
        output=tmp_path / "a.csv",
        **QUICK,
    )
    rows = pd.read_csv(tmp_path / "a.csv", parse_dates=["time"])
    assert wide(rows)[300:312].isna().all(axis=None)
    assert rows["source"].isna().sum() == run.open < gaps.sum()
    vsray.ingest("again", tmp_path / "a.csv")
    vsray.ingest("thrice", vsray.export("full", **FLOW))
    for dataset in ("full", "again", "thrice"):
        assert (vsray.export(dataset, **FLOW)["flag"] == "imputed").sum() == run.filled
    plan = vsray.select("full", keep=2, model="ridge", **FLOW)
    assert plan.mae == vsray.select(run.dataset, keep=2, model="ridge", **FLOW).mae
    assert plan.table("sensors")["latitude"].notna().all()
    with pytest.raises(UserError, match="would replace"):
        vsray.impute(run.dataset, save_as=run.dataset, **QUICK)
    with pytest.raises(UserError, match="would replace"):
        vsray.impute(run.dataset, save_as="full", step="1d", **QUICK)
    saved = []
    for method in ("linear", "profile", "linear", "linear"):
        vsray.impute(run.dataset, save_as="full", method=method, **FLOW)
        saved.append((vsray.export("full", **FLOW)["value"].sum(), vsray.info("full").version))
    assert saved[1][0] != saved[0][0] == saved[2][0]
    assert saved[2] == saved[3]


def test_other_variables_help_until_the_whole_station_fails(store):
    truth = streets(stations=1, days=56)["s00"]
    noise = np.exp(np.random.default_rng(1).normal(0, 0.2, len(truth)))
    frame = pd.DataFrame({"traffic_flow": truth * noise, "traffic_load": truth * noise / 40})
    gaps = with_outages(frame[["traffic_flow"]])[1][:, 0]
    frame.loc[gaps, "traffic_flow"] = frame.iloc[300:312] = np.nan
    vsray.ingest("one", frame)
    both, alone = (vsray.impute("one", using=using, **QUICK) for using in ("both", "cross-station"))
    assert both.mae < 0.5 * alone.mae
    width = both.frame["upper"] - both.frame["lower"]
    assert width[300:312].mean() > 2 * width[gaps].median() > 0


def test_directions_cross_north_and_lonely_stations_get_no_zeros(store):
    random, time = np.random.default_rng(0), streets().index
    swing = 40 * np.sin(np.arange(len(time)) / 9)[:, None]
    truth = pd.DataFrame((swing + random.normal(0, 3, (len(time), 4))) % 360, time, list("abcd"))
    gappy, gaps = with_outages(truth)
    gappy.iloc[3:, 3] = np.nan
    run = vsray.impute(gappy, variable="wind_direction", method="knn-pca,smoother")
    error = np.abs((wide(run.frame) - truth.to_numpy() + 180) % 360 - 180).to_numpy()
    assert error[gaps].mean() < 8
    assert error[:, 3].mean() < 10
    assert run.too_few_readings == ["d"]
    assert run.frame[["value", "lower", "upper"]].stack().between(0, 360).all()


def test_what_the_test_cannot_vouch_for_is_said(store):
    truth = streets(stations=5) * [1, 1, 1, 0.1, 1]
    gappy = truth.assign(s04=np.nan)
    gappy.iloc[:-20, 3] = np.nan
    gappy.iloc[100:200, 1] = np.nan
    gappy.loc[gappy.index.hour == 3, "s00"] = np.nan
    run = vsray.impute(gappy, stations=places(truth), method="linear", **FLOW)
    assert (run.at_unseen_hours, run.without_readings) == (28, ["s04"])
    assert wide(run.frame)["s03"].mean() == pytest.approx(truth["s03"].mean(), rel=0.6)
    assert (run.too_few_readings, run.beyond_the_test) == (["s03"], 652 + 100)
    finding = " ".join(run.finding)
    assert "28 filled values are at hours of the day that their station never measures" in finding
    assert "752 filled values lie in gaps longer than any that was tested" in finding
    assert "untested and with wide intervals: s03." in finding
    assert "never having measured traffic_flow: s04." in finding


@pytest.mark.parametrize(("staying", "max_gap"), [(0, None), (0, "1d"), (2, None)])
def test_a_network_half_replaced_states_its_real_error(store, staying, max_gap):
    truth = streets(stations=8, days=56, groups=1)
    _, gaps = with_outages(truth)
    gaps[300:312] = False
    absent = (np.arange(len(truth)) < len(truth) / 2)[:, None] == (np.arange(8) % 2 == 0)
    absent[:, :staying] = False
    run = vsray.impute(truth.mask(gaps | absent), max_gap=max_gap, **QUICK)
    error = np.abs(wide(run.frame) - truth.to_numpy()).to_numpy()
    assert run.mae == pytest.approx(np.nanmean(error[gaps & ~absent]), rel=0.5)
    if max_gap:
        assert run.absences["filled"] == run.absences["hidden"] == 0
    else:
        assert f"{run.absences['filled']:,} of the filled values lie where" in run.finding[2]
    if staying:
        assert run.absences["mae"] == pytest.approx(error[absent].mean(), rel=0.3)
    scores = run.table("scores").query("method == 'virtual' and metric == 'mae'")
    assert scores["value"].iloc[0] == pytest.approx(run.mae)
    assert run.table("sensors")["mae"].mean() == pytest.approx(run.mae)


def test_rain_gets_wide_intervals_when_the_neighbours_are_wet(store):
    random, time = np.random.default_rng(0), streets(days=90).index
    wet = (random.random(len(time) // 4) < 0.08).repeat(4)[:, None]
    truth = pd.DataFrame(wet * random.gamma(2, 1, (len(time), 4)), time, list("abcd")).round(1)
    gappy, gaps = with_outages(truth)
    rows = vsray.impute(gappy, variable="precipitation", method="smoother").frame
    assert (wide(rows, "upper") >= truth).to_numpy()[gaps & wet].mean() > 0.7


def test_a_tiny_record_is_filled_and_said_to_be_untested(store):
    frame = streets(stations=2)[:10]
    frame.iloc[4, 0] = np.nan
    run = vsray.impute(frame, **FLOW)
    assert run.frame["value"].gt(0).all()
    assert "too short to test" in run.finding[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "smother"}, "Did you mean 'smoother'"),
        ({"max_gap": "5min"}, "shorter than a step"),
        ({"hide": "5"}, "share"),
    ],
)
def test_mistakes_are_named(town, options, message):
    with pytest.raises(UserError, match=message):
        vsray.impute("town", **FLOW, **options)
