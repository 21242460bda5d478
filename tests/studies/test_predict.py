import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import vsray
from tests.networks import streets, wide
from vsray import UserError


@pytest.fixture
def week(town):
    """The kept sensors' readings and the retired ones', for a week that the plan has not seen."""
    kept = vsray.show("plan").kept
    return town[kept][28 * 24 :].copy(), town.drop(columns=kept)[28 * 24 :]


def test_estimates_are_close_and_their_intervals_honest(week):
    live, truth = week
    rows = vsray.predict("plan", live)
    assert list(rows) == ["time", "station", "variable", "value", "lower", "upper"]
    assert ((wide(rows) - truth).abs().mean() / truth.mean()).max() < 0.06
    inside = (wide(rows, "lower") <= truth) & (truth <= wide(rows, "upper"))
    assert 0.84 < inside.mean().mean() < 0.96


def test_no_later_reading_and_no_retired_sensor_is_used(week):
    live, truth = week
    whole = wide(vsray.predict("plan", live))
    np.testing.assert_allclose(wide(vsray.predict("plan", live[:50])), whole[:50], rtol=1e-5)
    np.testing.assert_array_equal(wide(vsray.predict("plan", live.join(truth * 3))), whole)


@pytest.mark.parametrize("fault", [np.nan, 0, -1], ids=["silent", "dead", "impossible"])
def test_a_failed_sensor_widens_the_intervals_that_lean_on_it(week, fault):
    live, truth = week
    healthy = vsray.predict("plan", live)
    live.iloc[100:, 0] = fault
    failed = vsray.predict("plan", live)
    before, after = (
        (wide(rows, "upper") - wide(rows, "lower"))[124:] for rows in (healthy, failed)
    )
    leaning = [station for station in truth if int(station[1:]) % 3 == int(live.columns[0][1:]) % 3]
    assert (after[leaning].mean() > 2 * before[leaning].mean()).all()
    assert (after.drop(columns=leaning).mean() < 1.4 * before.drop(columns=leaning).mean()).all()
    assert (failed["lower"] >= 0).all()


@pytest.mark.parametrize(("value", "hours"), [(0, 2), (2500, 4)])
@pytest.mark.parametrize("others", [2, 1, 0])
def test_a_stuck_sensor_is_set_aside_within_hours_of_one_days_file(week, value, hours, others):
    day = week[0].iloc[24:48, : 1 + others].copy()
    day.iloc[:, 0] = value
    silent = day.copy()
    silent.iloc[hours:, 0] = np.nan
    whole = wide(vsray.predict("plan", day))
    np.testing.assert_allclose(whole[hours:], wide(vsray.predict("plan", silent))[hours:], rtol=0.1)
    np.testing.assert_allclose(wide(vsray.predict("plan", day[:6])), whole[:6], rtol=1e-5)


def test_a_stuck_sensor_is_named_and_believed_again_once_it_moves(week, cli, tmp_path):
    live = week[0][:24]
    live.iloc[9:15, 0] = 0
    live.to_csv(tmp_path / "live.csv")
    reply = cli("predict", "plan", tmp_path / "live.csv", "-o", tmp_path / "out.csv", "--json").json
    assert reply["masked"] == 6
    assert f"{live.columns[0]} (first at 2023-01-30T09:00" in reply["notes"][-1]


@pytest.mark.parametrize(
    ("columns", "factor"),
    [(slice(None), 0.02), (slice(None), 0), (slice(1), 2.5), (slice(1), 0.2)],
    ids=["a snow day", "a closure", "a local peak", "roadworks"],
)
def test_real_events_come_through(week, cli, tmp_path, columns, factor):
    live = week[0]
    live.iloc[48:96, columns] = (factor * live.iloc[48:96, columns]).round()
    live.to_csv(tmp_path / "live.csv")
    reply = cli("predict", "plan", tmp_path / "live.csv", "-o", tmp_path / "out.csv", "--json").json
    assert reply["masked"] == 0


def test_a_long_closure_is_believed_and_named(week, cli, tmp_path):
    week[0].iloc[24:] = 0
    week[0].to_csv(tmp_path / "live.csv")
    reply = cli("predict", "plan", tmp_path / "live.csv", "-o", tmp_path / "out.csv", "--json").json
    assert reply["masked"] == 0
    assert "zero for days from 2023-01-31" in reply["notes"][-1]


def test_a_feed_that_freezes_every_sensor_is_set_aside(week):
    live, truth = week
    live.iloc[27:] = live.iloc[26].to_numpy()
    error = (wide(vsray.predict("plan", live[:48])) - truth[:48]).abs() / truth[:48]
    assert error[36:].mean().mean() < 0.25


def test_a_spike_does_not_pass_into_the_estimates(week):
    live, truth = week
    live.iloc[60, 0] = 19_000
    assert wide(vsray.predict("plan", live)).max().max() < 2 * truth.max().max()


def test_every_step_of_the_span_is_answered(week, cli, tmp_path):
    live, truth = week
    table = live.join(truth.iloc[:, :1]).assign(stranger=5).drop(live.index[10:20])
    table.iloc[[0, -1]] = np.nan
    table.to_csv(tmp_path / "live.csv")
    reply = cli(
        "predict", "plan", tmp_path / "live.csv", "-o", tmp_path / "out.parquet", "--json"
    ).json
    assert wide(pd.read_parquet(tmp_path / "out.parquet")).notna().sum().tolist() == [168] * 6
    assert reply["unknown_stations"] == ["stranger"]
    assert [score["station"] for score in reply["scores"]] == [truth.columns[0]]


def test_a_period_of_a_dataset_warms_up_on_what_came_before(town, week):
    vsray.ingest("town", week[0], variable="traffic_flow")
    rows = vsray.predict("plan", dataset="town", start="2023-01-30", end="2023-01-31")
    expected = wide(vsray.predict("plan", town))["2023-01-30":"2023-01-31"]
    np.testing.assert_allclose(wide(rows), expected, rtol=1e-5)


def test_the_runs_units_are_defaults_that_yield_to_what_a_file_says(store, tmp_path):
    celsius = streets() / 100
    options = {"variable": "temperature", "unit": "F", "hour_ending": True}
    vsray.ingest("weather", (celsius * 1.8 + 32).shift(freq="h"), **options)
    plan = vsray.select("weather", variable="temperature", keep=3, model="ridge")
    vsray.export("weather", variable="temperature", output=tmp_path / "export.csv")
    ending = celsius.shift(freq="h")
    for live in (ending * 1.8 + 32, ending.add_suffix(" (°C)"), tmp_path / "export.csv"):
        assert (wide(vsray.predict(plan, live)) - celsius[plan.retired]).abs().mean(
            skipna=False
        ).max() < 0.4
    vsray.ingest("weather", celsius[:5] + 1, variable="temperature")
    mixed = vsray.select("weather", variable="temperature", keep=3, model="ridge")
    with pytest.raises(UserError, match="--unit temperature=F or"):
        vsray.predict(mixed, celsius)


def test_readings_at_a_longer_step_are_refused(town):
    with pytest.raises(UserError, match="--step 1d"):
        vsray.predict("plan", town.resample("D").mean())


def test_another_network_or_an_output_over_the_input_is_refused(week, tmp_path):
    with pytest.raises(UserError, match="none of the stations"):
        vsray.predict("plan", week[0].add_prefix("x"))
    week[0].to_csv(tmp_path / "live.csv")
    with pytest.raises(UserError, match="also an input"):
        vsray.predict("plan", tmp_path / "live.csv", output=tmp_path / "live.csv")


@pytest.mark.parametrize(
    "arguments",
    [
        ["predict", "plan", "live.csv", "-o", "out.csv"],
        ["runs"],
        ["show", "plan"],
        ["sql", "FROM scores"],
        ["--help"],
    ],
    ids=lambda a: a[0],
)
@pytest.mark.slow
def test_light_commands_load_neither_ray_nor_torch(week, tmp_path, arguments):
    week[0].to_csv(tmp_path / "live.csv")
    code = (
        f"import sys, vsray.cli; assert not vsray.cli.invoke({arguments}); assert not "
        f"{{'ray', 'torch'}} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
