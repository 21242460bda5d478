"""Stores that released versions wrote, of simulated readings, answer as they did then."""

import json
from pathlib import Path

import pandas as pd
import pytest

import vsray
from tests.released import record
from vsray.methods.estimators import ESTIMATORS
from vsray.methods.sequence import NETWORKS


def test_the_store_of_0_1_0(tmp_path):
    record.unpack("0.1.0", tmp_path)
    store = tmp_path / "store"
    assert set(vsray.runs(store=store)["run"]) == {"plan", "backup", "load"}
    answers = {
        run: vsray.predict(run, tmp_path / "later.csv", store=store)
        for run in ("plan", "backup", "load")
    }
    answers["export"] = vsray.export("town", variable="traffic_flow", store=store)
    for name, answer in answers.items():
        expected = pd.read_parquet(tmp_path / f"{name}.parquet")
        pd.testing.assert_frame_equal(answer, expected, rtol=1e-4)


def test_every_model_and_dataset_of_0_2_0(released):
    questions = json.loads(Path("questions.json").read_text())
    for number, question in enumerate(questions):
        expected = pd.read_parquet(f"answers/{number}.parquet")
        answer = record.answer(*question)[expected.columns]
        pd.testing.assert_frame_equal(answer, expected, rtol=1e-3, obj=str(question))


def test_that_store_has_every_kind_of_model(released):
    stored = "".join(file.read_text() for file in Path("store/runs").rglob("model*.json"))
    for name in {*ESTIMATORS, *NETWORKS, "anchor"} - {"mlp"}:  # which 0.2.0 did not have
        assert f'"estimator": "{name}"' in stored
    for kind in ("Regression", "Windowed", "Spatial", "Fusion"):
        assert f'"is": "Fitted{kind}"' in stored


@pytest.mark.slow
def test_its_runs_can_be_monitored_refitted_exported_and_compared(released):
    for plan in ("plan", "refit"):
        alerts = vsray.monitor(plan, "faulty.csv").alerts
        assert [(alert["kind"], alert["station"]) for alert in alerts] == [("dead", "s02")]
    assert vsray.refit("plan", "campaign.csv").retrained == vsray.show("refit").retrained
    assert vsray.edge("calibrate", "model.onnx").departure < 0.01
    assert set(vsray.compare("plan", "sweep", "impute")["run"]) == {"plan", "sweep", "impute"}
