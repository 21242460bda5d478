"""The choice among finalists, and the verdict on augmentation."""

import numpy as np
import pandas as pd
import pytest

from tests.networks import panel_of
from vsray.evaluation.choice import Losses
from vsray.results.sweep import Augmentation, Effect, MethodLosses
from vsray.studies.sweep import finalists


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
