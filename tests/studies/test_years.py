"""A plan in the years after its record: its promise, its intervals and the means that it gives."""

import numpy as np
import pandas as pd
import pytest

import vsray
from tests.networks import drifting, streets, wide
from vsray import UserError

QUICK = {"variable": "traffic_flow", "model": "ridge", "resamples": 0}
READINGS = drifting(streets(stations=40, days=731, step="4h", start="2023-01-01"))


@pytest.fixture(scope="module")
def _plan(tmp_path_factory):
    folder = tmp_path_factory.mktemp("years")
    vsray.ingest("city", READINGS.loc["2023"], variable="traffic_flow", store=folder)
    return folder, vsray.select("city", keep=12, name="plan", store=folder, **QUICK)


@pytest.fixture
def plan(_plan, monkeypatch):
    """A plan from 2023, for a simulated city whose streets drift."""
    monkeypatch.setenv("VSRAY_STORE", str(_plan[0]))
    return _plan[1]


def live(plan, period="2024"):
    return READINGS.loc[period, plan.kept]


def test_the_promise_covers_three_years_and_holds_the_first(plan):
    real = (wide(vsray.predict(plan, live(plan))) - READINGS.loc["2024"]).abs().mean().mean()
    years = plan.table("years")
    assert years["lower"][0] < real < years["upper"][0] < 1.4 * plan.expected_mae
    assert years["expected_mae"].is_monotonic_increasing
    assert list(years["extrapolated"]) == [False, True, True]
    assert not plan.too_short
    assert not plan.backtests
    own = plan.table("curve").query("selector == 'conditional-variance' and kept == 12")
    assert own["expected_mae"].item() == pytest.approx(plan.expected_mae)


def test_intervals_widen_with_age_and_narrow_after_a_refit(plan):
    def widths(run, period):
        rows = vsray.predict(run, live(plan, period))
        return ((wide(rows, "upper") - wide(rows, "lower")) / wide(rows)).mean()

    old = widths(plan, "2024-12")
    growth = plan.stored.predictor().promises["traffic_flow"].widening.growth[0]
    ages = np.array([0.5, 11.5]) / 12
    january, december = np.sqrt(1 + growth * ages)
    assert december > 1.15 * january
    assert (old / widths(plan, "2024-01")).median() == pytest.approx(december / january, rel=0.05)
    visited = plan.retired[:4]
    refitted = vsray.refit(plan.run, READINGS.loc["2024-11-10":"2024-11-30", plan.kept + visited])
    new = widths(refitted, "2024-12")
    assert new[visited].mean() < 0.85 * old[visited].mean()
    pd.testing.assert_series_equal(new.drop(visited), old.drop(visited))


@pytest.mark.parametrize(("average", "code"), [("1d", "D"), ("1mo", "MS"), ("1y", "YS")])
def test_means_are_those_of_the_steps_with_intervals_of_their_own(plan, average, code):
    steps = vsray.predict(plan, live(plan))
    rows = vsray.predict(plan, live(plan), average=average)
    expected = wide(steps).resample(code).mean()
    assert np.allclose(wide(rows), expected, rtol=0.01)
    assert list(wide(rows).index) == list(expected.index)
    assert (rows["upper"] - rows["lower"]).mean() < 0.95 * (steps["upper"] - steps["lower"]).mean()
    truth = READINGS.loc["2024", plan.retired].resample(code).mean()
    assert ((wide(rows, "lower") <= truth) & (truth <= wide(rows, "upper"))).mean(axis=None) > 0.7
    assert np.allclose(rows["daily_upper"], 24 * rows["upper"])


def test_one_file_has_the_whole_networks_year(cli, plan, tmp_path):
    readings = live(plan).copy()
    readings.loc["2024-07":, plan.kept[0]] = np.nan
    readings.to_csv(tmp_path / "2024.csv")
    options = ("--average", "1y", "--with-measured", "-o", tmp_path / "year.csv", "--json")
    assert cli("predict", "plan", tmp_path / "2024.csv", *options).json["partial"] == []
    table = pd.read_csv(tmp_path / "year.csv").set_index("station").sort_index()
    assert list(table.index) == list(READINGS)
    measured = table[table["source"] == "measured"]
    assert np.allclose(measured["value"], readings.mean())
    assert measured["capture"].round(1).tolist() == [0.5] + [1] * 11
    assert measured["lower"].isna().all()


def test_a_part_of_a_year_is_named(plan, tmp_path):
    spring = live(plan, slice("2024-03", "2024-05"))
    outcome = vsray.predict(plan, spring, average="1y", output=tmp_path / "means.csv")
    assert outcome.partial == ["2024-01-01T00:00:00+00:00"]
    assert set(pd.read_csv(tmp_path / "means.csv")["capture"]) == {round(92 / 366, 4)}


@pytest.mark.parametrize("average", ["1h", "6h", "fortnight"])
def test_an_average_must_be_made_of_whole_steps(plan, average):
    with pytest.raises(UserError, match=r"multiple of the run's step, 4h|should be 1d, 1mo, 1y"):
        vsray.predict(plan, live(plan), average=average)


def test_predict_scores_each_new_year_beside_the_promise(plan, tmp_path):
    outcome = vsray.predict(plan, READINGS, output=tmp_path / "all.parquet")
    (year,) = outcome.years
    assert year["year"] == 2024
    assert year["expected_mae"] == pytest.approx(plan.expected_mae, rel=0.01)
    estimates = wide(pd.read_parquet(tmp_path / "all.parquet"))
    errors = (estimates - READINGS).loc["2024"].abs().mean().dropna()
    by_station = pd.DataFrame(outcome.scores_by_year).set_index("station")["mae"].sort_index()
    assert np.allclose(by_station, errors, rtol=1e-4)
    assert "where the plan expected" in str(outcome)


@pytest.mark.slow
def test_a_backtest_is_the_plan_that_would_have_been_made(plan, tmp_path):
    outcome = vsray.predict(plan, READINGS.loc["2024"], output=tmp_path / "2024.parquet")
    later = vsray.select(READINGS, keep=12, store=tmp_path / "store", **QUICK)
    (backtest,) = later.backtests
    assert (backtest["first"], backtest["last"]) == ("2024-01-01", "2024-12-31")
    assert backtest["expected_mae"] == pytest.approx(plan.expected_mae, rel=0.01)
    assert backtest["mae"] == pytest.approx(outcome.mae, rel=0.01)
    assert backtest["coverage"] == pytest.approx(outcome.coverage, abs=0.005)


def test_a_short_record_says_so(town):
    stored = vsray.show("plan")
    assert stored.too_short
    assert "too short to tell next year's error" in str(stored)


def test_a_station_at_an_annual_limit_is_named_and_not_replaceable(store):
    frame = streets(stations=5, days=330, step="4h", groups=1)
    air = (frame / frame.mean() * [30, 46, 39.9, 25, 12]).round(1)
    plan = vsray.select(air, **QUICK | {"variable": "no2"}, keep_only="s00")
    assert (plan.above_limit, plan.at_limit) == (["s01"], ["s01", "s02"])
    assert plan.at_limit_2030 == ["s01", "s02", "s03"]
    verdicts = plan.table("plan").set_index("station")["verdict"]
    assert list(verdicts[verdicts == "replaceable"].sort_index().index) == ["s03", "s04"]
    assert any(risk.startswith("Above an annual limit") and "s01" in risk for risk in plan.risks)


def test_a_station_whose_intervals_failed_is_a_risk(store):
    frame = streets(stations=5)
    frame.iloc[-130:, 4] *= 1.3
    assert vsray.select(frame, keep_only="s00,s01,s02", **QUICK).low_coverage == ["s04"]


def test_of_two_like_sites_the_unsteady_one_is_kept(store):
    """Both have noise of their own, and as much of it. That of s04 lasts for weeks."""
    frame = streets(stations=5, days=200, step="4h", groups=1).iloc[:, [0] * 5]
    frame.columns = [f"s{number:02}" for number in range(5)]
    random = np.random.default_rng(0)
    frame += 300 + random.normal(0, 5, frame.shape)
    signs = (-1.0) ** np.arange(len(frame))
    frame["s03"] += 63 * random.permutation(signs)
    frame["s04"] += 60 * signs[np.arange(len(frame)) // 130]
    assert "s04" in vsray.select(frame.round(), keep=2, **QUICK).kept


def half_widths(rows):
    return (wide(rows, "upper") - wide(rows, "lower")).mean() / 2


def test_errors_are_not_taken_to_cancel_where_that_was_never_tested(store):
    frame = streets(stations=5, days=84, groups=1)
    record = frame[: 56 * 24].copy()
    record.iloc[:-30, 4] = np.nan
    plan = vsray.select(record, keep_only="s00,s01", **QUICK)
    later = frame[56 * 24 :]

    def shrinking(readings):
        steps, means = (vsray.predict(plan, readings, average=each) for each in (None, "7d"))
        return half_widths(means) / half_widths(steps)

    with_inputs = shrinking(later[plan.kept])
    assert with_inputs["s02"] < 0.5 < 0.9 < with_inputs["s04"]
    assert shrinking(later[plan.kept] * np.nan)["s02"] > 0.9


def test_a_years_error_and_its_promise_are_of_the_same_sensors(store, tmp_path):
    frame = streets(stations=4, days=84, groups=1)
    record = frame[: 56 * 24].copy()
    record.iloc[:-30, 3] = np.nan
    plan = vsray.select(record, keep_only="s00", **QUICK)
    (year,) = vsray.predict(plan, frame, output=tmp_path / "out.csv").years
    assert year["sensors"] == 2
    assert year["mae"] == pytest.approx(year["expected_mae"], rel=0.15)


def test_a_sound_levels_mean_allows_for_the_energy_of_its_errors(store):
    frame = 10 * np.log10(streets(stations=4, days=84, groups=1)) + 35
    frame.iloc[:, 1:] += np.random.default_rng(0).normal(0, 3, (len(frame), 3))
    options = QUICK | {"variable": "noise"}
    plan = vsray.select(frame[: 56 * 24], keep_only="s00", **options)
    later = frame["2023-03-01":]
    truth = 10 * np.log10((10 ** (later[plan.retired] / 10)).mean())
    means = wide(vsray.predict(plan, later[plan.kept], average="1mo")).iloc[0]
    assert abs((means - truth).mean()) < 0.4


def test_no_backtest_is_claimed_on_a_year_that_the_earlier_plan_has_seen(store):
    vsray.ingest("city", READINGS.iloc[:, :6], variable="traffic_flow")
    earlier = vsray.select("city", keep=2, **QUICK)
    again = vsray.select("city", start_from=earlier.run, max_changes=0, **QUICK)
    assert (len(earlier.backtests), again.backtests) == (1, [])
    assert any("has seen that year" in risk for risk in again.risks)
