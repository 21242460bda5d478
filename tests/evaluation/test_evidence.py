import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as reference

from tests.networks import panel_of, streets
from vsray.evaluation import metrics
from vsray.evaluation.intervals import ConformalInterval
from vsray.evaluation.metrics import Estimates
from vsray.evaluation.splits import before_test, training_only


def test_scores_agree_with_scikit_learn():
    truth, estimate = streets(1, seed=1), streets(1, seed=2)
    truth.iloc[::7] = np.nan
    scores = metrics.score(panel_of(estimate), panel_of(truth)).iloc[0]
    real, guess = truth.dropna(), estimate[truth.notna()].dropna()
    assert scores["mae"] == pytest.approx(reference.mean_absolute_error(real, guess))
    assert scores["rmse"] == pytest.approx(reference.root_mean_squared_error(real, guess))
    assert scores["r2"] == pytest.approx(reference.r2_score(real, guess))
    assert scores["relative_mae"] == pytest.approx(scores["mae"] / real.mean().item())


def test_directions_are_scored_around_the_circle():
    def panel(*values):
        return panel_of(pd.DataFrame({"a": values}, streets().index[:2]), "wind_direction")

    assert metrics.mae(panel(359, 10), panel(1, 350)) == pytest.approx([11])
    band = Estimates(panel(0, 0), panel(350, 350).values, panel(10, 10).values)
    assert metrics.coverage(band, panel(355, 180)).tolist() == [0.5]


def test_each_record_is_split_in_time_order():
    frame = streets(4, days=40)
    frame.iloc[:800, 1] = frame.iloc[300:, 2] = frame.iloc[50:, 3] = np.nan
    panel = panel_of(frame)
    readings = panel.mask.sum(axis=0)
    for earlier, share in ((training_only(panel), 0.65), (before_test(panel), 0.8)):
        counts = earlier.mask.sum(axis=0)
        np.testing.assert_allclose(counts[:3] / readings[:3], share, atol=0.01)
        assert counts[3] == 50  # too few to judge, so all are training
        first_readings = panel.mask & (panel.mask.cumsum(axis=0) <= counts)
        assert (earlier.mask == first_readings).all()


def test_intervals_hold_their_share_at_low_and_at_high_levels():
    random = np.random.default_rng(0)
    level = random.uniform(10, 1000, (2, 20_000, 1))
    error = random.laplace(size=level.shape) * level / 10
    below, above = ConformalInterval.calibrated(
        level[0], error[0], level[0] + error[0]
    ).half_widths(level[1])
    inside = (-below <= error[1]) & (error[1] <= above)
    assert inside.mean() == pytest.approx(0.9, abs=0.01)
    assert inside[level[1] > 800].mean() == pytest.approx(0.9, abs=0.03)
    assert inside[(level[1] > 150) & (level[1] < 300)].mean() == pytest.approx(0.9, abs=0.03)
