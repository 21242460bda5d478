"""scikit-learn's regressors as the models of studies."""

import pickle

import pandas as pd
import pytest
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import vsray
from tests.networks import node
from vsray import UserError
from vsray.engine import tasks

FLOW = {"variable": "traffic_flow"}
PLAN = {**FLOW, "keep": 6, "resamples": 0}
FIFTH_WEEK = slice(28 * 24, None)
OWN = """
from sklearn.linear_model import Ridge

class Damped(Ridge):
    def predict(self, features):
        return 0.9 * super().predict(features)
"""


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
    with pytest.raises(UserError, match=r"Pipeline.* cannot be exported.* --model (ridge|profile)"):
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


@pytest.mark.ray
def test_a_sweep_tunes_a_pipelines_parameters(town):
    model = make_pipeline(StandardScaler(), Ridge())
    space = {"ridge__alpha": [1, 1e9]}
    options = {"search": "grid", "window": 3, "seeds": 0, "mean": False, "context": "none"}
    run = vsray.sweep("town", models=model, space=space, **FLOW, **options)
    trials = run.table("trials")
    assert trials.loc[trials["model"].str.startswith("Pipeline"), "validation_mae"].nunique() == 2


@pytest.mark.ray
def test_ray_gives_what_inline_does_and_a_users_class_needs_trust(town, tmp_path, monkeypatch):
    model = ExtraTreesRegressor(3, max_depth=4)
    estimates = []
    for engine in ("ray", "inline"):
        monkeypatch.setenv("VSRAY_ENGINE", engine)
        plan = vsray.select("town", model=model, name=engine, **PLAN)
        estimates.append(vsray.predict(plan, town[FIFTH_WEEK]))
    pd.testing.assert_frame_equal(*estimates, check_exact=True)

    monkeypatch.setenv("VSRAY_ENGINE", "ray")  # whose workers cannot import this module
    (tmp_path / "damping.py").write_text(OWN)
    monkeypatch.syspath_prepend(tmp_path)
    plan = vsray.select("town", model="damping:Damped", **PLAN)
    with pytest.raises(UserError, match="--trust damping:Damped"):
        vsray.predict(plan, town[FIFTH_WEEK])
    assert vsray.predict(plan, town[FIFTH_WEEK], trust="damping:Damped")["value"].notna().all()
