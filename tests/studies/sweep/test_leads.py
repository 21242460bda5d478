"""A sweep over a range of leads, with further inputs, and the forecasts that `predict` issues."""

import numpy as np
import pandas as pd
import pytest

import vsray
from tests.networks import panel_of, streets
from vsray import UserError
from vsray.modelling.forecasts import pretrained
from vsray.modelling.problem import Problem
from vsray.studies.sweep import study

FLOW = {"variable": "traffic_flow"}
HOUR = pd.Timedelta("1h")


def on_the_clock(rows):
    return rows.assign(**{name: rows[name].dt.tz_localize(None) for name in ("time", "issued")})


def test_every_lead_is_issued_from_every_step(town, cli, tmp_path, monkeypatch):
    monkeypatch.setattr(study, "_SCORED", 200)
    options = "--models mlp --trials 2 --space epochs=2,hidden=16|32 --horizon 1h..6h --json"
    found = cli(
        "sweep", "town", "--variable", "traffic_flow", "--name", "day", *options.split()
    ).json
    assert found["horizon"] == "1h..6h"
    assert found["baselines"] == ["persistence", "yesterday", "last-week", "ridge"]
    assert found["methods"]["mean"] < found["methods"]["yesterday"]
    errors = [row["mae"] for row in found["by_lead"]]
    assert errors[0] < 0.7 * errors[-1]
    assert np.mean(errors) == pytest.approx(found["mae"], rel=0.02)

    week = town[-168:]
    rows = on_the_clock(vsray.predict("day", week))
    assert len(rows) == 9 * 168 * 6
    assert list(rows["issued"].unique()) == list(week.index)
    assert list((rows["time"] - rows["issued"]).unique()) == [n * HOUR for n in range(1, 7)]
    scored = rows.join(week.stack().rename("truth"), ["time", "station"]).dropna()
    assert 0.75 < scored["truth"].between(scored["lower"], scored["upper"]).mean() < 0.98

    week[:100].reindex(week.index[:103]).to_csv(tmp_path / "so far.csv")
    told = cli(
        "predict", "day", tmp_path / "so far.csv", "--latest", "-o", tmp_path / "next.parquet"
    )
    assert "Estimated 9 sensors" in told.out
    latest = on_the_clock(pd.read_parquet(tmp_path / "next.parquet"))
    then = rows[rows["issued"] == week.index[99]].reset_index(drop=True)
    pd.testing.assert_frame_equal(latest, then, rtol=1e-4)

    with pytest.raises(UserError, match="one estimate for each step"):
        vsray.predict("day", week, average="1d")
    with pytest.raises(UserError, match="one lead"):
        vsray.edge("day", output=tmp_path / "day.onnx")
    with pytest.raises(UserError, match="is for a forecaster"):
        vsray.predict("plan", week, latest=True)


def test_a_weather_forecast_helps_and_must_be_given(store):
    flow = streets(3, days=35)
    weather = pd.DataFrame(np.random.default_rng(0).normal(15, 5, len(flow)), flow.index, ["w"])
    flow = (flow * np.exp(weather.to_numpy() / 20 - 0.75)).round()
    vsray.ingest("town", flow[:-168], **FLOW)
    vsray.ingest("weather", weather, variable="temperature")
    options = {"models": "ridge", "trials": 1, "horizon": "1..3", "source": "weather", **FLOW}
    past = vsray.sweep("town", inputs="temperature", **options)
    run = vsray.sweep("town", future="temperature", **options)
    assert run.mae < 0.8 * past.mae

    latest = on_the_clock(vsray.predict(run, flow[-168:-3], source="weather", latest=True))
    assert latest["time"].max() == flow.index[-1]
    every = on_the_clock(vsray.predict(run, flow[-168:], source="weather"))
    assert every["issued"].max() == flow.index[-4]
    vsray.ingest("holed", weather.drop(flow.index[-2]), variable="temperature")
    with pytest.raises(UserError, match="needs temperature"):
        vsray.predict(run, flow[-168:-3], source="holed", latest=True)
    for given in ({"source": "weather", "latest": True}, FLOW):
        with pytest.raises(UserError, match="needs temperature for the steps that it forecasts"):
            vsray.predict(run, flow[-168:], **given)


def test_the_latest_daily_forecast_spans_a_clock_change_and_a_constant_is_left_out(store):
    frame = streets(2, days=299, step="D", start="2023-01-01").assign(stuck=7)
    vsray.ingest("days", frame, timezone="Europe/Berlin", **FLOW)
    run = vsray.sweep("days", models="ridge", trials=1, horizon="1d..7d", **FLOW)
    assert run.left_out == ["stuck"]
    rows = on_the_clock(vsray.predict(run, frame, latest=True))
    assert set(rows["issued"]) == {pd.Timestamp("2023-10-26")}
    assert rows["time"].max() == pd.Timestamp("2023-11-02")


def test_the_best_network_trains_until_it_stops_improving(store):
    space = {"hidden": 8, "epoch_rows": 512}
    run = vsray.sweep(streets(2, days=21), models="mlp", trials=1, space=space, window=3, **FLOW)
    (settled,) = run.table("leaderboard").query("kind == 'settled'").itertuples()
    assert settled.status == "finished"
    assert 7 <= len(settled.validation_curve) < 100


@pytest.mark.slow
def test_chronos_competes_alone_and_in_the_mean(store, tmp_path):
    """A tiny Chronos-2 with random weights stands in for the real one."""
    from chronos.chronos2 import Chronos2CoreConfig, Chronos2Model

    def saved():
        forecasting = {
            "context_length": 64,
            "quantiles": [n / 10 for n in range(1, 10)],
            "use_reg_token": True,
        }
        forecasting |= dict.fromkeys(
            ("input_patch_size", "input_patch_stride", "output_patch_size"), 8
        )
        sizes = {"d_model": 8, "d_kv": 4, "d_ff": 8, "num_layers": 1, "num_heads": 2}
        config = Chronos2CoreConfig(
            **sizes, chronos_config=forecasting, chronos_pipeline_class="Chronos2Pipeline"
        )
        Chronos2Model(config).save_pretrained(tmp_path / "weights")
        return {"weights": str(tmp_path / "weights"), "history": 48}

    frame = streets(2, days=14)
    settings = saved()
    run = vsray.sweep(frame, models="chronos-2", space=settings, horizon="1..3", **FLOW)
    board = run.table("leaderboard").set_index("kind")
    assert board["settings"]["mean"] == '{"of": "ridge + chronos-2"}'
    assert run.methods["ridge"] < run.methods["mean"] < run.methods["chronos-2"]

    panel = panel_of(frame)
    fitted = pretrained.Pretrained("chronos-2", settings).fit(Problem(panel, panel, (2,)), 0)
    whole = fitted.predict(panel[:60]).values
    np.testing.assert_allclose(
        fitted.predict(panel[:50].on(panel.grid[:52])).values, whole[:52], rtol=1e-4
    )
    saved()
    pretrained._loaded.cache_clear()
    with pytest.raises(UserError, match="no longer those"):
        fitted.predict(panel[:60])
