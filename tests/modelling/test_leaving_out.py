"""Leaving stations out, on a simulated field that is smooth in space."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

from tests.networks import panel_of
from vsray.evaluation import metrics
from vsray.evaluation.splitters import LeaveStationsOut
from vsray.modelling.evaluation import evaluate
from vsray.modelling.models import candidates
from vsray.modelling.problem import Problem
from vsray.modelling.site_intervals import PooledOverStations
from vsray.network.geography import points

STATIONS = [f"t{number:02}" for number in range(12)]
RANDOM = np.random.default_rng(0)
PLACES = pd.DataFrame(RANDOM.uniform(0, 0.2, (12, 2)), STATIONS, ["latitude", "longitude"])
KM = cdist(points(PLACES), points(PLACES))
FIELD = 20 + RANDOM.multivariate_normal(np.zeros(12), np.exp(-KM / 30), 300)
NEAREST_KM = pd.Series(np.sort(KM)[:, 1], STATIONS)
APART = {station: number for number, station in enumerate(STATIONS)}
PANEL = panel_of(
    pd.DataFrame(FIELD, pd.date_range("2023", periods=300, freq="h"), STATIONS), "temperature"
)
MODELS = candidates(["network-median", "idw", "network-median+idw"])


def leave_out(targets=PANEL, positions=APART, models=MODELS):
    problem = Problem(PANEL, targets, places=PLACES)
    splitter = LeaveStationsOut(positions)
    return evaluate(problem, models, splitter, intervals=PooledOverStations(NEAREST_KM))


@pytest.fixture(scope="module")
def evaluation():
    return leave_out()


def test_stations_at_one_position_neither_train_nor_serve_each_other():
    folds = leave_out(positions=APART | {"t05": 0}).test
    assert [fold.truth.stations for fold in folds[:2]] == [["t00", "t05"], ["t01"]]
    for fold in folds:
        assert set(fold.inputs.stations) == set(STATIONS) - set(fold.truth.stations)
        assert not fold.known.targets.mask.any()


def test_every_reading_is_tested_and_nine_in_ten_are_in_their_interval(evaluation):
    np.testing.assert_array_equal(evaluation.truth.values, PANEL.values)
    assert "idw" in evaluation.winner.name
    coverage = metrics.coverage(evaluation.tested, evaluation.truth)
    assert coverage.mean() == pytest.approx(0.9, abs=0.03)


def test_a_stations_errors_shape_neither_its_weights_nor_its_interval():
    spoiled = replace(PANEL, values=PANEL.values + np.float32(5) * (np.arange(12) == 0))
    honest, other = (leave_out(targets, models=MODELS[2:]).tested for targets in (PANEL, spoiled))
    np.testing.assert_array_equal(honest.value.values[:, 0], other.value.values[:, 0])
    np.testing.assert_array_equal(honest.upper[:, 0], other.upper[:, 0])
    assert other.upper[:, 1].mean() > honest.upper[:, 1].mean() + 0.5


def test_a_fusion_has_one_set_of_weights_as_it_would_at_a_new_site(evaluation):
    weights = evaluation.decision.weights_for(MODELS[2], PANEL.channels)
    assert not np.ptp(weights, axis=1).any()


def test_intervals_widen_with_distance_and_beyond_the_stations_with_its_root(evaluation):
    held_out = evaluation.held_out(evaluation.winner, evaluation.test, evaluation.decision)
    intervals = PooledOverStations(NEAREST_KM).site_intervals(held_out, PANEL.grid)
    furthest = NEAREST_KM.max()
    near, usual, edge, beyond = intervals.widening(
        np.array([0, NEAREST_KM.mean(), furthest, 4 * furthest])
    )
    assert 0.7 <= near < usual < edge
    assert usual == pytest.approx(1)
    assert beyond == pytest.approx(2 * edge)
