import numpy as np
import pytest

import vsray
from tests.networks import streets, wide
from vsray import UserError


@pytest.fixture
def city(store):
    """Traffic every quarter of an hour, and in another dataset hourly NO2 that follows it."""
    flow = streets(6, days=56, step="15min")
    no2 = (flow.iloc[:, :3].resample("h").mean() / 10).add_prefix("air-")
    vsray.ingest("traffic", flow, variable="traffic_flow")
    vsray.ingest("air", no2[48:], variable="no2")
    vsray.ingest(
        "air", no2 * 0 + np.random.default_rng(0).uniform(20, 80, no2.shape), variable="o3"
    )
    return flow, no2


def test_across_datasets_with_other_stations_and_steps(city):
    flow, no2 = city
    run = vsray.infer("traffic", variable="traffic_flow", inputs="no2,o3", source="air")
    assert (run.inputs_help, run.step, run.stations) == (True, "1h", 6)
    assert run.mae < run.calendar_mae / 3
    table = run.table("modalities").set_index("input")
    assert (
        table.loc["no2", "mutual_information"]
        > 0.5
        > 0.02
        > table.loc["random control", "mutual_information"]
    )
    assert table.loc["no2", "similarity"] > table.loc["random control", "similarity"]
    estimates = wide(vsray.predict(run, no2, variable="no2"))
    assert (estimates - flow.resample("h").mean()).abs().mean(skipna=False).mean() < 1.5 * run.mae


def test_useless_inputs_are_called_that(city):
    run = vsray.infer("traffic", variable="traffic_flow", inputs="o3", source="air")
    assert not run.inputs_help
    assert "add nothing" in run.finding[0]
    assert not run.table("sensors")["inputs_help"].any()


def test_ranges_that_fail_in_the_test_are_a_risk(store):
    frame = (streets(2, groups=1) / 30).set_axis(["temperature", "dew_point"], axis=1)
    options = {"variable": "temperature", "inputs": "dew_point", "model": "ridge"}
    assert vsray.infer(frame, **options).risks == []
    frame.iloc[-100:, 0] += 5
    run = vsray.infer(frame, **options)
    assert run.coverage < 0.5
    assert f"too narrow: they held {run.coverage:.0%}" in run.risks[0]


def test_a_lone_station_from_its_other_variables(store):
    frame = (streets(2, groups=1) / 30).set_axis(["temperature", "dew_point"], axis=1)
    run = vsray.infer(
        frame, variable="temperature", inputs="dew_point", model="ridge,kl-copula-kde"
    )
    assert run.inputs_help
    assert len(vsray.predict(run, frame[["dew_point"]], station=run.dataset)) == len(frame)


def test_a_changed_source_is_another_run_and_a_disjoint_one_an_error(city):
    options = {"variable": "traffic_flow", "source": "air", "model": "ridge"}
    first = vsray.infer("traffic", inputs="no2", **options)
    vsray.ingest("air", streets(2, start="2024-01-01") / 30, variable="pm25")
    assert vsray.infer("traffic", inputs="no2", **options).run != first.run
    with pytest.raises(UserError, match="shares no period"):
        vsray.infer("traffic", inputs="no2,pm25", **options)
    with pytest.raises(UserError, match="its own --inputs"):
        vsray.infer("air", variable="no2", inputs="no2,o3")


def test_a_short_test_is_not_taken_for_useless_inputs(city):
    flow, _ = city
    end = flow.index[96 * 14].date()
    run = vsray.infer(
        "traffic",
        variable="traffic_flow",
        inputs="no2",
        source="air",
        end=end,
        model="ridge-levels",
    )
    assert not run.inputs_help
    assert "cannot tell that from chance" in run.finding[0]
    with pytest.raises(UserError, match="estimates from: no2"):
        vsray.predict(run, dataset="traffic")


def test_days_of_another_zone_are_refused(city):
    daily = city[1].resample("D").mean().tz_localize(None)
    vsray.ingest("daily", daily, variable="no2", timezone="Asia/Seoul")
    with pytest.raises(UserError, match="same --timezone"):
        vsray.infer("traffic", variable="traffic_flow", inputs="no2", source="daily")


def test_a_late_joiner_does_not_teach_a_network_the_others_test_period(store):
    """From slow noise a network can tell the time, and recall what any target read then."""
    frame = streets(4, days=42, groups=1)
    noise = streets(6, days=42, groups=6, seed=1).rolling(24, min_periods=1).mean() / 10
    frame.iloc[: int(0.7 * len(frame)), 3] = np.nan
    vsray.ingest("air", noise, variable="o3")
    options = {"variable": "traffic_flow", "inputs": "o3", "source": "air", "model": "ridge-mlp"}
    errors = []
    for name, readings in (("early", frame.iloc[:, :3]), ("joined", frame)):
        vsray.ingest(name, readings, variable="traffic_flow")
        run = vsray.infer(name, **options)
        assert not run.inputs_help
        errors.append(run.table("methods").set_index(["method", "station"])["mae"]["ridge-mlp"])
    assert list(errors[1].index) == list(frame)
    np.testing.assert_allclose(errors[1][:3], errors[0], rtol=1e-4)
