"""scikit-learn's regressors as the models of studies."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import vsray
from tests.networks import node, panel_of, streets
from vsray import UserError
from vsray.engine import tasks
from vsray.modelling.forecasts.layout import Context
from vsray.modelling.models import forecaster
from vsray.modelling.problem import Problem
from vsray.specs import Sweep
from vsray.studies.sweep.space import Space

FLOW = {"variable": "traffic_flow"}
PLAN = {**FLOW, "keep": 6, "resamples": 0}
FIFTH_WEEK = slice(28 * 24, None)


def test_a_plan_with_a_pipeline_is_stored_used_and_refitted(town, tmp_path, monkeypatch):
    plan = vsray.select("town", model=make_pipeline(StandardScaler(), Ridge(alpha=3)), **PLAN)
    (name,) = plan.spec["model"]
    assert "Ridge(alpha=3)" in name
    assert name in set(plan.table("scores")["method"])
    assert "scikit-learn" in plan.packages

    later = town[FIFTH_WEEK]
    with monkeypatch.context() as patch:
        patch.delattr(pickle, "loads")
        patch.delattr(pickle, "load")
        estimates = vsray.predict(plan, later, output=tmp_path / "estimates.csv")
    assert estimates.mae < 0.08 * later.mean(axis=None)
    assert vsray.monitor(plan, later).table("alerts").empty
    assert len(vsray.refit(plan, later).retrained) == 3
    with pytest.raises(UserError, match=r"Pipeline.* cannot be exported.* --model profile"):
        vsray.edge(plan, tmp_path / "model.onnx")


def test_an_object_and_its_name_are_one_run_and_a_parameter_makes_another(town, cli):
    backup = {**FLOW, "station": "s03"}
    run = vsray.estimate("town", model=["ridge", Ridge(alpha=2, tol=0.1)], **backup)
    line = "estimate town --variable traffic_flow --station s03 --json --model".split()
    assert cli(*line, "ridge,Ridge(alpha=2, tol=0.1)").json["fingerprint"] == run.fingerprint
    other = vsray.estimate("town", model=["ridge", Ridge(alpha=3, tol=0.1)], **backup)
    assert other.fingerprint != run.fingerprint


def test_a_classifier_is_refused_before_any_task(town, monkeypatch):
    monkeypatch.delattr(tasks, "submit")
    with pytest.raises(UserError, match="SVC is no regressor"):
        vsray.select("town", model=SVC(), **PLAN)


def test_a_calibration_and_an_inference_take_a_regressor(store):
    signals = node(days=14)
    vsray.ingest("node", signals)
    inputs = "raw,temperature"
    fit = vsray.calibrate(
        "node", reference="o3", inputs=inputs, model=Ridge(), settings="alpha=1e9", folds=2
    )
    errors = vsray.compare(fit).set_index("method")["rmse"]
    assert errors["Ridge"] > 2 * errors["linear"]  # so the setting has reached it
    name = "sklearn.linear_model:Ridge+LinearRegression"
    inferred = vsray.infer("node", variable="o3", inputs=inputs, model=name)
    errors = vsray.compare(inferred).set_index("method")["mae"]
    assert errors[name] < errors["profile"]


def test_a_sweep_can_set_a_pipelines_parameters():
    model = make_pipeline(StandardScaler(), Ridge())
    asked = {"dataset": "town", "models": model, "space": "ridge__alpha=1|1e9", **FLOW}
    space = Space.of(Sweep.of(asked), window=3)
    panel = panel_of(streets(stations=2, days=14))
    errors = []
    for config in map(space.config, space.points("grid", count=None, seed=0)):
        trial = replace(forecaster(config.model, Context(3)), settings=config.settings)
        forecasts = trial.fit(Problem(panel, panel, (1,)), seed=0).predict(panel)
        errors.append(np.nanmean(np.abs(forecasts.values - panel.values)))
    light, heavy = errors
    assert light < heavy


def test_a_stored_interpolator_that_names_a_class_needs_trust_as_a_regressor_does(town):
    run = vsray.estimate("town", station="s03", model="idw", **FLOW)
    (part,) = run.stored.predictor().parts
    renamed = replace(part.fitted, model=replace(part.fitted.model, name="mine:Interpolator"))
    assert part.fitted.own_code == []
    assert renamed.own_code == ["mine:Interpolator"]
