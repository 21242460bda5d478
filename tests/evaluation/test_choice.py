import numpy as np
import pandas as pd
import pytest
from scipy import signal

from tests.networks import panel_of, streets
from vsray.evaluation import significance
from vsray.evaluation.choice import Losses, SimplestBest
from vsray.evaluation.eligibility import TO_JUDGE

TRUTH = streets(2, days=20)


def losses(*errors):
    """Of an estimate that is off by these amounts at the two stations."""
    return Losses.of(panel_of(TRUTH + np.column_stack(errors)), panel_of(TRUTH))


def test_overall_is_the_mean_over_stations_however_many_readings_they_have():
    truth = TRUTH.copy()
    truth.iloc[24:, 1] = np.nan
    found = Losses.of(panel_of(TRUTH + np.array([1, 3])), panel_of(truth))
    assert found.overall() == pytest.approx(2)
    assert found.overall("rmse", pd.Series({"s00": 4, "s01": 0})) == pytest.approx(2)
    with pytest.raises(ArithmeticError):
        Losses.of(panel_of(truth), panel_of(TRUTH))


def test_the_simplest_wins_unless_a_later_one_is_clearly_better():
    candidates = {"simple": losses(100, 100), "slightly": losses(99.5, 99.5)}
    assert SimplestBest().choose(candidates) == "simple"
    candidates["clearly"] = losses(120, 70)
    assert SimplestBest().choose(candidates) == "clearly"
    assert SimplestBest(weight=pd.Series({"s00": 9, "s01": 1})).choose(candidates) == "simple"


def test_one_lucky_day_is_no_significant_win():
    lucky = np.where(np.arange(len(TRUTH)) < 48, 0, 101)
    candidates = {"simple": losses(100, 100), "lucky": losses(lucky, lucky)}
    assert SimplestBest().choose(candidates) == "lucky"
    assert SimplestBest(significant=True).choose(candidates) == "simple"


@pytest.mark.parametrize(("p_value", "winner"), [(0.1, "later"), (0.25, "simple")])
def test_a_win_by_one_standard_error_is_enough(monkeypatch, p_value, winner):
    monkeypatch.setattr(Losses, "p_smaller", lambda *_: p_value)
    candidates = {"simple": losses(100, 100), "later": losses(90, 90)}
    assert SimplestBest(significant=True).choose(candidates) == winner


@pytest.mark.parametrize("correlation", [0, 0.4, 0.7])
def test_correlated_days_do_not_pass_for_significance(correlation):
    noise = np.random.default_rng(0).normal(size=(500, 70))
    differences = signal.lfilter([1], [1, -correlation], noise)

    def share_significant(shift):
        p_values = [significance.smaller_on_days(row + shift, 0 * row) for row in differences]
        return np.mean(np.array(p_values) < significance.LEVEL)

    assert share_significant(0) < 0.075
    assert share_significant(-differences.std()) > 0.85


def test_a_sensor_needs_both_readings_and_days_to_be_judged():
    frame = streets(3, days=5, step="15min")
    frame.iloc[200:, 1] = np.nan
    frame.iloc[np.arange(len(frame)) % 5 > 0, 2] = np.nan
    assert TO_JUDGE.met_by(panel_of(frame)).tolist() == [True, False, False]
