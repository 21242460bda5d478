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
from tests.networks import panel_of, places, streets, wide
from vsray import UserError
from vsray.engine import parallel, tasks, tuning
from vsray.evaluation.choice import Losses
from vsray.locations import Location
from vsray.methods.sequence.network import state_of
from vsray.modelling.windowed import Windowed
from vsray.results.sweep import Augmentation, Effect, MethodLosses
from vsray.studies.sweep import finalists, groups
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

class Abstaining:
    # After fewer examples than it wants, it answers only where the reading has hardly changed.
    def __init__(self, wants=0):
        self.wants = wants
    def fit(self, features, targets, seed):
        return LeastSquares().fit(features, targets, seed) | {"examples": np.array([len(targets)])}
    def predict(self, state, features):
        is_hard = (np.abs(features[:, 1:2]) > 1) & (state["examples"] < self.wants)
        return np.where(is_hard, np.nan, LeastSquares().predict(state, features))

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


@pytest.mark.slow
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


@pytest.mark.slow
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
    frame.iloc[:-150, 3] = np.nan  # all that s03 measured lies in the others' test period
    frame.iloc[3:, 2] = np.nan
    unavoidable = 50 * np.sqrt(2 / np.pi)
    memorising = {"models": "forest", "space": {"leaf": 1, "trees": 10}}
    run = vsray.sweep(frame, trials=1, per_station=True, horizon="6h", **memorising, **FLOW)
    assert run.left_out == ["s02"]
    scored = run.table("sensors").set_index("station")["mae"].dropna()
    assert sorted(scored.index) == ["s00", "s01", "s03"]
    assert (scored > 0.75 * unavoidable).all()
    assert run.methods["forest"] > 0.85 * unavoidable
    assert set(vsray.predict(run, frame[-24:])["station"]) == {"s00", "s01", "s03"}


def test_the_error_is_the_mean_over_all_the_pools(store, monkeypatch):
    monkeypatch.setattr(groups, "MOST_POOLED", 2)
    frame = streets(stations=6, days=14) * [1, 2, 3, 4, 5, 6]
    frame.iloc[::2, 5] = np.nan  # a station counts once, however many readings it has
    frame.iloc[:200, 5] = frame.iloc[:200, 4]
    run = vsray.sweep(frame, models="ridge", trials=1, window=3, horizon=2, **FLOW)
    sensors = run.table("sensors")
    assert sensors["mae"].count() == 6
    assert run.mae == pytest.approx(sensors["mae"].mean())
    assert run.coverage == pytest.approx(sensors["coverage"].mean())
    persistence = frame.diff(2).abs()[int(0.8 * len(frame)) :].mean().mean()
    assert run.methods["persistence"] == pytest.approx(persistence, rel=1e-3)
    overall = run.table("scores").query("station.isna() and period == 'test' and metric == 'mae'")
    assert overall.set_index("method")["value"].to_dict() == pytest.approx(
        run.methods | {"virtual": run.mae}
    )


def test_a_model_that_abstains_does_not_win(store, own):
    options = {"models": f"{own}:Abstaining", "window": 3, "search": "grid", **FLOW}
    run = vsray.sweep(streets(stations=2, days=14), space={"wants": [0, 10**6]}, **options)
    board = run.table("leaderboard").query("kind == 'search'")
    assert list(board["status"]) == ["finished", "failed"]
    assert "gives NaN" in board["error"].iloc[1]
    assert not run.winner["settings"].get("wants")


def test_a_finalist_that_abstains_beyond_the_sample_does_not_win_there(store, own):
    frame = streets(stations=3, days=21)
    frame.iloc[:-150, 2] = np.nan  # the trials leave out a late joiner
    run = vsray.sweep(frame, models=f"{own}:Abstaining", space="wants=200", trials=1, **FLOW)
    assert run.trials["finished"] == 1
    assert any("could not compete" in risk and "NaN" in risk for risk in run.risks)
    assert run.table("sensors").set_index("station")["model"]["s02"] in run.baselines
    assert vsray.predict(run, frame[-48:])["value"].notna().all()


def test_no_station_trains_while_another_of_its_model_is_tested(store, monkeypatch):
    frame = streets(stations=4, days=30, groups=1)
    frame.iloc[:-200, 2] = np.nan
    frame.iloc[:-20, 3] = np.nan  # too short to judge, and all in the test period
    fit_epochs = Windowed.fit_epochs
    last_rows = set()

    def spying(self, problem, seed):
        last_row = np.flatnonzero(problem.targets.mask.any(axis=1))[-1]
        last_rows.add((*problem.targets.stations, int(last_row)))
        return fit_epochs(self, problem, seed)

    monkeypatch.setattr(Windowed, "fit_epochs", spying)
    run = vsray.sweep(frame, models="ridge", trials=1, window=3, **FLOW)
    held_back = {("s00", "s01", 0.65 * 720 - 1), ("s02", 520 + 0.65 * 200 - 1)}
    final = {("s00", "s01", "s03", 719), ("s02", 719)}
    assert last_rows == held_back | final
    assert sorted(run.table("sensors")["station"]) == ["s00", "s01", "s02"]


def test_a_late_joiner_joins_the_shared_network_only_for_the_final_fit(store, monkeypatch):
    frame = streets(stations=3, days=14, groups=1)
    frame.iloc[:-120, 2] = np.nan
    examples = []

    def train(network, blocks, workers, folder, seed):
        examples.append([len(tasks.get(block)) for block in blocks])
        return state_of(network.build())

    monkeypatch.setattr(parallel, "check_workers", int)
    monkeypatch.setattr(parallel, "train", train)
    space = {"epochs": 1, "epoch_rows": 64, "hidden": 4}
    run = vsray.sweep(frame, models="gru", space=space, window=2, trials=1, workers=2, **FLOW)
    assert examples == [[2 * (int(0.65 * 336) - 1)], [2 * 335, 119]]
    assert {"gru", "gru, in parallel"} <= set(run.methods)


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
    assert vsray.refit(tuned.run, town[-168:]).criteria["max_error"] == "20%"


def test_a_plans_own_model_competes_if_it_is_trusted(town, own):
    model = f"{own}:LeastSquares"
    plan = vsray.select("town", keep=3, model=model, resamples=0, **FLOW)
    options = {"plan": plan.run, "models": "ridge-levels", "trials": 1, **FLOW}
    assert model in vsray.sweep("town", trust=model, **options).baselines
    run = vsray.sweep("town", **options)
    assert model not in run.methods
    assert f"--trust {model}" in run.risks[0]


def losses_of(**errors):
    """Return the losses of estimates that are off by a constant at each station."""
    truth = pd.DataFrame(100.0, pd.date_range("2023-01-01", periods=48, freq="h"), list(errors))
    return Losses.of(panel_of(truth + pd.Series(errors)), panel_of(truth))


@pytest.mark.parametrize(("best", "winner"), [(9.95, "ridge"), (9.84, "second")])
def test_the_best_trial_must_clearly_beat_the_baselines(best, winner):
    errors = {"persistence": 20, "ridge": 10, "first": best + 0.01, "second": best}
    losses = {name: losses_of(a=error) for name, error in errors.items()}
    assert finalists.BeatsBaselines(["persistence", "ridge"]).choose(losses) == winner


def test_each_fold_gets_the_trial_that_is_best_on_the_others():
    folds = {"a": [1, 5, 5], "b": [4, 4, 4], "c": [5, 5, 5]}
    trials = pd.DataFrame({"trial": list(folds), "validation_folds": folds.values(), "method": "m"})
    assert finalists.best_trials(trials) == ["a", "b"]


def test_a_method_gains_nothing_by_failing_at_hard_stations():
    def result(**by_method):
        losses = {name: MethodLosses(each, each) for name, each in by_method.items()}
        return finalists.GroupResult({}, losses=losses)

    easy = result(persistence=losses_of(a=4), gru=losses_of(a=2))
    hard = result(persistence=losses_of(b=40))
    assert finalists.joined_losses([easy, hard], ["persistence", "gru"])["gru"].test.overall() == 21


@pytest.mark.parametrize(
    ("errors", "answer"),
    [((8, 9), Effect.HELPED), ((11, 12), Effect.HURT), ((7, 10.5), Effect.UNCLEAR)],
)
def test_augmentation_has_an_effect_only_if_every_seed_agrees(errors, answer):
    rows = pd.DataFrame({"test_mae": [*errors, 10, 10], "seed": [1, 2, 1, 2]})
    rows["generator"] = ["vae", "vae", "none", "none"]
    rows["days"] = [np.full(20, error) for error in rows["test_mae"]]
    assert Augmentation.of(rows.assign(model="gru", status="finished")).answer is answer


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
    tuned = vsray.sweep("town", plan=chosen.run, models="ridge-levels", trials=1, **FLOW)
    assert tuned.methods["cnn-attention"] < 0.5 * tuned.methods["profile"]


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
