"""The forecaster that a sweep keeps, and what it is scored on."""

from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import vsray
from tests.networks import places, streets, wide
from vsray.modelling.forecasts.forecaster import Forecaster
from vsray.studies.sweep import groups

FLOW = {"variable": "traffic_flow"}


@pytest.mark.slow
def test_the_winner_forecasts_without_looking_ahead(town, cli):
    options = "--models bigru,tft --trials 3 --horizon 2h --window 8 --name best --json".split()
    space = "epochs=3,epoch_rows=1500,hidden=16"
    found = cli("sweep", "town", "--variable", "traffic_flow", "--space", space, *options).json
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


@pytest.mark.slow
def test_folds_virtual_sources_and_directions(store):
    frame = (streets(stations=3, groups=1) / 8 + 320) % 360
    assert (frame.diff().abs() > 300).sum().min() > 20  # the wind often turns through north
    run = vsray.sweep(
        frame,
        stations=places(frame),
        variable="wind_direction",
        models="ridge",
        train_from="physical+idw,kl-idw-ridge",
        augment="none,copula+kde",
        folds=3,
        train_for="5d",
        per_station=True,
        window=3,
        seeds=0,
        search="grid",
    )
    trials = run.table("leaderboard").query("kind == 'search' and status == 'finished'")
    assert set(zip(trials["train_from"], trials["generator"], strict=True)) == set(
        product(["physical+idw", "kl-idw-ridge"], ["none", "copula+kde"])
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
    fit_epochs = Forecaster.fit_epochs
    last_rows = set()

    def spying(self, problem, seed):
        last_row = np.flatnonzero(problem.targets.mask.any(axis=1))[-1]
        last_rows.add((*problem.targets.stations, int(last_row)))
        return fit_epochs(self, problem, seed)

    monkeypatch.setattr(Forecaster, "fit_epochs", spying)
    run = vsray.sweep(frame, models="ridge", trials=1, window=3, **FLOW)
    held_back = {("s00", "s01", 0.65 * 720 - 1), ("s02", 520 + 0.65 * 200 - 1)}
    final = {("s00", "s01", "s03", 719), ("s02", 719)}
    assert last_rows == held_back | final
    assert sorted(run.table("sensors")["station"]) == ["s00", "s01", "s02"]
