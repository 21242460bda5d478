"""Trials: how they are drawn, stopped, recorded and resumed."""

import os
from functools import partial
from itertools import count
from types import SimpleNamespace

import pytest

import vsray
from tests.engine.processes import until
from vsray import UserError
from vsray.engine import session, tuning
from vsray.locations import Location
from vsray.studies.sweep.trial_log import TrialLog

FLOW = {"variable": "traffic_flow"}


@pytest.mark.ray
def test_failures_are_recorded_but_a_lost_workers_trial_starts_again(
    town, own, tmp_path, monkeypatch
):
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    run = vsray.sweep(
        "town",
        models=[f"{own}:Broken", f"{own}:LeastSquares"],
        space={"how": ["nothing", "die once"], "penalty": [0.1, 1e9]},
        search="grid",
        mlflow=(tmp_path / "mlruns").as_uri(),
        **FLOW,
    )
    board = run.table("leaderboard").query("kind == 'search'")
    assert set(board["error"].dropna()) == {
        f"ValueError: out of ideas after {how}" for how in ("nothing", "die once")
    }
    assert (tmp_path / "fits/died").exists()
    first, second = board.query("status == 'finished'")["validation_mae"]
    assert first < second  # each penalty reached its model, and the better one leads
    assert len(list((tmp_path / "mlruns").glob("*/*/params"))) == 4


@pytest.mark.ray
def test_a_worker_that_dies_between_two_trials_costs_neither(tmp_path):
    died = tmp_path / "died"

    def trial(point):
        from ray._private.worker import global_worker

        (trainable,) = global_worker.actors.values()
        if not died.exists():
            trainable.reset_config = lambda *_: (died.touch(), os._exit(1))
        yield {"progress": 1.0, "cost": float(point["number"])}

    points = [{"number": number} for number in range(3)]
    search = tuning.Search(points, 0, {}, [], seed=0, asha=False, spared=[], seconds=None)
    costs = []
    tuning.run(
        trial,
        search,
        tuning.Resources(cpus=1, gpus=0, most_at_once=1),
        ended=lambda point, reports: costs.append(reports[-1]["cost"]),
        logs=Location(str(tmp_path / "logs")),
        mlflow=None,
    )
    assert died.exists()
    assert sorted(costs) == [0, 1, 2]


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
    if search == "optuna":  # its trials have given their cores back
        ray = session.ray()
        until(lambda: ray.available_resources().get("CPU") == ray.cluster_resources()["CPU"], 10)
        monkeypatch.setenv("VSRAY_ENGINE", "inline")  # and either engine can go on from there
    resumed = True
    assert vsray.sweep("town", max_concurrent=1, **options, **FLOW).trials["finished"] == 5
    assert recorded.count("search") == 5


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
        ({"horizon": "1h..90min"}, "multiple of the step"),
        ({"horizon": "6h..1h"}, "shorter lead first"),
        ({"future": "rain"}, "no variable"),
        ({"context": "weak"}, "Did you mean 'week'"),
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
