import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import vsray
from tests.networks import node
from vsray import UserError
from vsray.ondevice import command

# As on a device: these cannot be imported.
ALONE = (
    "import runpy, sys; sys.modules.update(dict.fromkeys(['torch', 'ray', 'vsray', 'pandas', "
    "'scipy'])); sys.argv.pop(0); runpy.run_path(sys.argv[0], run_name='__main__')"
)


def assert_script_agrees(exported, run, file, tolerance):
    done = subprocess.run(
        [sys.executable, "-c", ALONE, exported.script, file], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    ours = pd.read_csv(io.StringIO(done.stdout)).sort_values("station", kind="stable")
    theirs = vsray.predict(run, file).sort_values("station", kind="stable")
    assert list(ours["time"]) == [each.isoformat() for each in theirs["time"]]
    numbers = theirs.columns[3:]
    np.testing.assert_allclose(
        ours[numbers].astype(float), theirs[numbers].astype(float), atol=tolerance
    )


@pytest.mark.parametrize("ending", ["onnx", "tflite"])
@pytest.mark.slow
def test_a_calibration_runs_alone_on_raw_files(store, tmp_path, ending):
    if ending == "tflite":
        pytest.importorskip("litert_torch")
    frame = node(days=33).resample("30min").ffill()
    frame["temperature (°F)"] = frame.pop("temperature") * 1.8 + 32
    frame.iloc[-30:-20, 1] = np.nan
    frame.iloc[-50:-46, 1] = -200
    frame[:-100].to_csv(tmp_path / "it's.csv")
    # In autumn, an hour comes twice.
    autumn = pd.date_range("2023-10-28", periods=100, freq="30min", tz="Europe/Madrid", name="time")
    frame[-100:].set_axis(autumn.tz_localize(None)).drop(columns="o3").to_csv(
        tmp_path / "later.csv"
    )
    reading = {"timezone": "Europe/Madrid", "missing": ["-200"], "hour_ending": True}
    vsray.ingest("site", tmp_path / "it's.csv", **reading)
    run = vsray.calibrate("site", reference="o3", inputs="raw,temperature", step="1h")
    exported = vsray.edge(run, tmp_path / f"model.{ending}")
    assert exported.difference < 0.01
    assert exported.rmse == pytest.approx(run.rmse, rel=0.01)
    assert_script_agrees(exported, run, tmp_path / "later.csv", 0.05)


@pytest.mark.slow
def test_a_selection_runs_alone_and_a_loss_is_refused(town, tmp_path, monkeypatch):
    week = town[-60:].copy()
    week.iloc[10:20, :5] = np.nan
    time_last = week.assign(time=week.index).to_csv(index=False)
    (tmp_path / "week.csv").write_text(f'{time_last}  \n,,,\n"",""\n')
    assert_script_agrees(
        vsray.edge("plan", tmp_path / "plan.onnx"), "plan", tmp_path / "week.csv", 0.05
    )
    monkeypatch.setattr(command, "MOST_DEPARTURE", 0)
    with pytest.raises(UserError, match="lost accuracy"):
        vsray.edge("plan", tmp_path / "worse.onnx", int8=True)
    assert not list(tmp_path.glob("worse*"))


def test_what_cannot_be_exported_is_named_and_no_script_is_overwritten(town, tmp_path):
    run = vsray.estimate("town", variable="traffic_flow", station="s01", model="profile,copula")
    with pytest.raises(UserError, match=r"copula cannot be exported.* that can is profile"):
        vsray.edge(run, tmp_path / "a.onnx")
    (tmp_path / "a_onnx.py").write_text("mine")
    with pytest.raises(UserError, match="not a script of vsray's"):
        vsray.edge("plan", tmp_path / "a.onnx")
