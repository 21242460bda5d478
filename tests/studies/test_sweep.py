import os
import re
import signal
import threading
import time
from functools import partial
from itertools import count, product
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import psutil
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import vsray
from tests.networks import places, streets, wide
from vsray import UserError
from vsray.engine import parallel, tuning
from vsray.locations import Location
from vsray.studies.sweep.trial_log import TrialLog

FLOW = {"variable": "traffic_flow"}
BRIEF = {"epochs": 3, "epoch_rows": 1500, "hidden": 16}
OWN = """
import os, pathlib, uuid
import numpy as np

class Broken:
    def __init__(self, how="raise"):
        self.how = how
    def fit(self, features, targets, seed):
        if self.how == "die":
            os._exit(1)
        raise ValueError("out of ideas")

class Counted:
    def generate(self, windows, count, seed):
        pathlib.Path(FOLDER, uuid.uuid4().hex).touch()
        return np.random.default_rng(seed).normal(0, 5, (count, *windows.shape[1:]))
"""


@pytest.fixture
def own(tmp_path, monkeypatch):
    """A module with the docs' example, a model that fails and a generator that counts its fits."""
    name, fits = f"own_{tmp_path.name[-12:]}", tmp_path / "fits"
    docs = (Path(__file__).parents[2] / "docs/python.md").read_text()
    example = re.search(r"# least_squares.py\n(.*?)```", docs, re.S)[1]
    (tmp_path / f"{name}.py").write_text(example + OWN.replace("FOLDER", repr(str(fits))))
    fits.mkdir()
    monkeypatch.syspath_prepend(tmp_path)
    return name


@pytest.mark.slow
def test_the_winner_forecasts_without_looking_ahead(town, cli):
    options = [
        "--models",
        "bigru,tft",
        "--trials",
        3,
        "--space",
        "epochs=3,hidden=16",
        "--horizon",
        "2h",
        "--window",
        8,
    ]
    found = cli(
        "sweep", "town", "--variable", "traffic_flow", *options, "--name", "best", "--json"
    ).json
    assert sum(found["trials"].values()) == 3
    assert (
        min(error for name, error in found["methods"].items() if name in ("bigru", "tft"))
        < 0.6 * found["methods"]["persistence"]
    )
    week = town[-168:]
    rows = vsray.predict("best", week)
    forecast = wide(rows)
    assert forecast.index[-1] == week.index[-1] + pd.Timedelta("2h")
    assert (forecast - week)[24:].abs().mean(axis=None) == pytest.approx(found["mae"], rel=0.35)
    assert (
        0.8
        < ((wide(rows, "lower")[:-2] <= week) & (week <= wide(rows, "upper")[:-2]))[24:].mean(
            axis=None
        )
        < 0.98
    )
    pd.testing.assert_frame_equal(wide(vsray.predict("best", week[:50])), forecast[:52], rtol=1e-4)

    assert len(vsray.sql("SELECT * FROM trials WHERE run = 'best' AND kind = 'search'")) == 3
    assert {"persistence", "ridge", "profile"} <= set(vsray.compare("best", "plan")["method"])
    logs = {each.parent for each in Path(found["tensorboard"]).rglob("events.out*")}
    assert len(logs) == 3
    assert EventAccumulator(str(min(logs))).Reload().Scalars("ray/tune/cost")
    vsray.clean("best")
    assert vsray.sql("SELECT * FROM trials").empty


@pytest.mark.ray
def test_failures_are_recorded_and_a_users_model_takes_part(town, own, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    run = vsray.sweep(
        "town",
        models=[f"{own}:Broken", f"{own}:LeastSquares"],
        space={"how": ["raise", "die"], "penalty": [0.1, 1e9]},
        search="grid",
        mlflow=(tmp_path / "mlruns").as_uri(),
        **FLOW,
    )
    board = run.table("leaderboard").query("kind == 'search'")
    assert set(board["error"].dropna()) == {"ValueError: out of ideas", "Its worker process died."}
    assert board["test_mae"].iloc[0] < 0.7 * board["test_mae"].iloc[1]
    assert len(list((tmp_path / "mlruns").glob("*/*/params"))) == 4


def test_a_generator_is_fitted_once_and_harm_is_called_harm(town, own, tmp_path):
    run = vsray.sweep(
        "town",
        models="ridge",
        augment=f"{own}:Counted",
        space={"window": [4, 8], "share": [0.8, 0.9]},
        search="grid",
        **FLOW,
    )
    assert run.trials["finished"] == 4
    assert len(list((tmp_path / "fits").iterdir())) == 1
    assert run.augmentation["answer"] == "hurt"
    assert run.winner["generator"] == "none"


@pytest.mark.parametrize("search", ["random", pytest.param("optuna", marks=pytest.mark.ray)])
def test_an_interrupted_sweep_resumes(town, monkeypatch, search):
    options = {
        "models": "forest",
        "space": {"leaf": "2..50", "trees": 2},
        "trials": 5,
        "search": search,
        "name": "long",
        "window": 2,
    }
    record, recorded = TrialLog.record, []

    def counting(self, kind, *arguments):
        if len(recorded) == 2 and not resumed:
            raise KeyboardInterrupt
        record(self, kind, *arguments)
        recorded.append(kind)

    monkeypatch.setattr(TrialLog, "record", counting)
    resumed = False
    with pytest.raises(KeyboardInterrupt):
        vsray.sweep("town", **options, **FLOW)
    assert len(vsray.sql("SELECT * FROM trials WHERE test_mae > 0")) == 2
    resumed = True
    assert vsray.sweep("town", max_concurrent=1, **options, **FLOW).trials["finished"] == 5
    assert recorded.count("search") == 5


def test_folds_virtual_sources_and_directions(store):
    frame = (streets(stations=3, groups=1) / 8 + 320) % 360
    assert (frame.diff().abs() > 300).sum().min() > 20  # the wind often turns through north
    run = vsray.sweep(
        frame,
        stations=places(frame),
        variable="wind_direction",
        models="ridge",
        train_from="physical,kl-idw-ridge",
        augment="none,copula",
        folds=3,
        train_for="5d",
        per_station=True,
        window=3,
        seeds=0,
        search="grid",
    )
    trials = run.table("leaderboard").query("kind == 'search' and status == 'finished'")
    assert set(zip(trials["train_from"], trials["generator"], strict=True)) == set(
        product(["physical", "kl-idw-ridge"], ["none", "copula"])
    )
    # Each source, generator and fold gives a model other readings, and so another error.
    errors = np.vstack(trials["test_folds"].tolist())
    assert errors.shape == (4, 3)
    assert len(np.unique(errors)) == 12
    assert run.mae < 10
    assert max(run.methods.values()) < 30

    forecast = wide(vsray.predict(run, frame[-168:]))[24:-1]
    assert ((forecast >= 0) & (forecast < 360)).all(axis=None)
    turn = ((forecast - frame.loc[forecast.index] + 180) % 360 - 180).abs()
    through_north = frame.diff().abs().loc[forecast.index] > 300
    assert turn[through_north].mean(axis=None) < 15


def test_a_station_is_never_scored_on_what_it_learned(store):
    """Noise cannot be forecast, so only a model that has seen the answers can do well on it."""
    frame = streets(stations=4, days=40, groups=1)
    frame[:] = np.random.default_rng(0).normal(500, 50, frame.shape).round()
    frame.iloc[:-150, 3] = np.nan  # all that s03 measured lies in the test period
    frame.iloc[3:, 2] = np.nan
    unavoidable = 50 * np.sqrt(2 / np.pi)
    memorising = {"models": "forest", "space": {"leaf": 1, "trees": 10}}
    run = vsray.sweep(frame, trials=1, per_station=True, horizon="6h", **memorising, **FLOW)
    assert run.left_out == ["s02"]
    scored = run.table("sensors").set_index("station")["mae"].dropna()
    assert sorted(scored.index) == ["s00", "s01"]
    assert (scored > 0.85 * unavoidable).all()
    assert run.methods["forest"] > 0.85 * unavoidable
    assert set(vsray.predict(run, frame[-24:])["station"]) == {"s00", "s01", "s03"}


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
def test_asha_stops_poor_trials_and_optuna_proposes_others(town):
    space = {"epochs": 3, "epoch_rows": 1024, "hidden": 8, "dropout": 0, "rate": "0.00001..0.03"}
    run = vsray.sweep(
        "town", models="gru", space=space, search="optuna", trials=7, window=2, **FLOW
    )
    trials = run.table("leaderboard").query("kind == 'search'")
    epochs = trials["validation_curve"].map(len)
    assert trials["settings"].nunique() == 7
    assert set(epochs[trials["status"] == "finished"]) == {3}
    assert epochs[trials["status"] == "stopped"].max() < 3
    first = trials["validation_curve"].str[0]
    assert trials["status"][first.idxmin()] == "finished"


def test_a_time_limit_ends_the_search(town, monkeypatch):
    clock = SimpleNamespace(monotonic=partial(next, count(step=20)))
    monkeypatch.setattr(tuning, "time", clock)
    run = vsray.sweep("town", models="ridge", space="window=1..20", time_limit="1min", **FLOW)
    assert 1 <= run.trials["finished"] <= 3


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


@pytest.mark.ray
def test_parallel_training_outlives_a_worker(town, store):
    killed, done = [], threading.Event()

    def kill_one():
        while not killed and not done.wait(0.05):
            if any(store.glob("sweeps/*/checkpoints/training/checkpoint_*/*.safetensors")):
                ours = psutil.Process().children(recursive=True)
                worker = next(each for each in ours if "RayTrainWorker" in " ".join(each.cmdline()))
                os.kill(worker.pid, signal.SIGKILL)
                killed.append(time.time())

    threading.Thread(target=kill_one, daemon=True).start()
    try:
        run = vsray.sweep(
            "town", models="gru", space=BRIEF | {"epochs": 6}, window=4, trials=1, workers=2, **FLOW
        )
    finally:
        done.set()
    assert (
        max(
            each.stat().st_mtime
            for each in store.glob("sweeps/*/checkpoints/training/*/*.safetensors")
        )
        > killed[0]
    )
    assert parallel.can_resume(Location.parse(next(store.glob("sweeps/*/checkpoints/training"))))
    assert run.methods["gru, in parallel"] == pytest.approx(run.methods["gru"], rel=0.15)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"models": "bilstn"}, "Did you mean 'bilstm'"),
        ({"augment": "vea"}, "no generator"),
        ({"space": {"hidden": []}}, "no value to try"),
        ({"space": "rate=0.1..0.01"}, "empty range"),
        ({"space": "hiden=8"}, "Did you mean 'hidden'"),
        ({"space": "dropout=0|2"}, "less than 1"),
        ({"space": "ctgan.batch=30", "augment": "ctgan"}, "multiple of 8"),
        ({"window": 5000}, "too long"),
        ({"horizon": "90min"}, "multiple of the step"),
        ({"cpus_per_trial": 999}, "largest node"),
        ({"workers": 2}, "VSRAY_ENGINE=inline rules out"),
        pytest.param({"cpus_per_trial": 999}, "largest node", marks=pytest.mark.ray),
        pytest.param({"gpus_per_trial": 0.5}, "largest node", marks=pytest.mark.ray),
        pytest.param({"workers": 999}, "more than the", marks=pytest.mark.ray),
    ],
)
def test_a_mistake_is_refused_before_any_trial(town, store, options, message):
    with pytest.raises(UserError, match=message):
        vsray.sweep("town", **FLOW, **options)
    assert not (store / "sweeps").exists()
