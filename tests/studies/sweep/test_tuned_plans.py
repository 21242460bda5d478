"""A sweep that tunes the virtual sensors of a plan."""

import numpy as np
import pandas as pd
import pytest

import vsray
from tests.networks import streets, wide

FLOW = {"variable": "traffic_flow"}
BRIEF = {"epochs": 3, "epoch_rows": 1500, "hidden": 16}


def test_a_plans_fusion_competes_and_its_unjudged_sensors_stay(store):
    frame = streets(stations=6, groups=1)
    frame.iloc[:-200, 4] = np.nan
    frame.iloc[:-40, 5] = np.nan
    vsray.ingest("net", frame, **FLOW)
    fusion = "ridge-levels+bayesian-ridge"
    plan = vsray.select("net", keep=2, must_keep="s00,s01", model=fusion, resamples=0, **FLOW)
    run = vsray.sweep("net", plan=plan.run, models="forest", space="trees=2", trials=1, **FLOW)
    assert fusion in run.baselines
    assert run.methods[fusion] < run.methods["forest"]
    assert run.mae < 1.05 * run.methods[fusion]
    assert sorted(run.table("sensors")["station"]) == ["s02", "s03", "s04"]
    assert run.left_out == ["s05"]
    before, after = (wide(vsray.predict(each, frame[["s00", "s01"]][-48:])) for each in (plan, run))
    assert list(after) == list(before)
    pd.testing.assert_series_equal(after["s05"], before["s05"])


def test_a_tuned_plan_keeps_the_bound_that_a_refit_is_judged_by(town):
    plan = vsray.select("town", max_error="20%", model="ridge", resamples=0, **FLOW)
    tuned = vsray.sweep("town", plan=plan.run, models="ridge-levels", trials=1, **FLOW)
    campaign = town[-168:][[*plan.kept, plan.retired[0]]]  # the others have no verdict
    assert vsray.refit(tuned.run, campaign).criteria["max_error"] == "20%"


def test_a_plans_own_model_competes_if_it_is_trusted(town, own):
    model = f"{own}:LeastSquares"
    plan = vsray.select("town", keep=3, model=model, resamples=0, **FLOW)
    options = {"plan": plan.run, "models": "ridge-levels", "trials": 1, **FLOW}
    assert model in vsray.sweep("town", trust=model, **options).baselines
    run = vsray.sweep("town", **options)
    assert model not in run.methods
    assert f"--trust {model}" in run.risks[0]


def test_tuning_one_variable_keeps_a_plans_others(store):
    flow = streets(stations=4, groups=1)
    vsray.ingest("two", flow, **FLOW)
    vsray.ingest("two", flow / 40, variable="traffic_load")
    plan = vsray.select("two", variable="all", keep=2, model="profile", resamples=0)
    run = vsray.sweep("two", plan=plan.run, models="ridge-levels", trials=1, **FLOW)

    def estimates(source, variable):
        rows = vsray.predict(source, dataset="two")
        return rows[rows["variable"] == variable].reset_index(drop=True)

    untouched = estimates(plan, "traffic_load")
    assert len(untouched) == 2 * len(flow)
    pd.testing.assert_frame_equal(
        estimates(run, "traffic_load"), untouched, check_categorical=False
    )
    before, after = (
        (wide(estimates(each, "traffic_flow")) - flow).abs().mean(axis=None) for each in (plan, run)
    )
    assert after < before / 2


@pytest.mark.slow
def test_a_plan_is_tuned_and_networks_serve_a_selection(town):
    plan, run = (
        vsray.show("plan"),
        vsray.sweep("town", plan="plan", models="gru,ridge-levels", space=BRIEF, trials=2, **FLOW),
    )
    assert run.kept == plan.kept
    assert run.methods["gru"] < 0.85 * run.methods["profile"]
    assert set(vsray.predict(run, town[-24:][plan.kept])["station"]) == set(plan.retired)
    chosen = vsray.select("town", keep=3, model="cnn-attention", **FLOW)
    assert chosen.mae < 0.5 * chosen.profile_mae
    assert vsray.predict(chosen, town[-24:])["value"].notna().all()
    tuned = vsray.sweep("town", plan=chosen.run, models="ridge-levels", trials=1, **FLOW)
    assert tuned.methods["cnn-attention"] < 0.5 * tuned.methods["profile"]
