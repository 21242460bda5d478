import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.gaussian_process import GaussianProcessRegressor, kernels

from vsray import names
from vsray.methods.interpolators import INTERPOLATORS, Places
from vsray.methods.interpolators.idw import idw_weights
from vsray.methods.interpolators.kriging import Kriging
from vsray.network.geography import points


def scattered(count, seed, traits=1):
    random = np.random.default_rng(seed)
    return Places(
        random.uniform(0, 20, (count, 3)) * [1, 1, 0], random.normal(size=(count, traits))
    )


@pytest.fixture(params=INTERPOLATORS)
def interpolator(request):
    return names.load("model", request.param, INTERPOLATORS)()


def test_it_follows_a_shift_of_the_whole_field(interpolator):
    stations, sites, values = (
        scattered(9, 0),
        scattered(4, 1),
        np.random.default_rng(0).normal(size=(50, 9)),
    )
    state = interpolator.fit(np.where(values > 1.5, np.nan, values), stations)
    estimate = interpolator.predict(state, values, stations, sites)
    np.testing.assert_allclose(
        interpolator.predict(state, values + 100, stations, sites), estimate + 100
    )


def test_one_station_or_two_at_one_place_are_enough(interpolator):
    twins = scattered(1, 0)[np.array([0, 0])]
    state = interpolator.fit(np.array([[1.0, 3.0]]), twins)
    assert interpolator.predict(
        state, np.array([[1.0, 3.0]]), twins, scattered(2, 1)
    ) == pytest.approx(2)
    assert interpolator.predict(
        state, np.array([[7.0]]), twins[np.array([0])], twins
    ) == pytest.approx(7)


def test_inverse_distance_weights():
    np.testing.assert_allclose(
        idw_weights(np.array([[1.0, 2.0], [0.0, 2.0]])), [[0.8, 0.2], [1, 0]], atol=1e-9
    )


def test_kriging_is_a_gaussian_process_with_an_unknown_mean():
    stations, sites, values = (
        scattered(12, 0, 0),
        scattered(5, 1, 0),
        np.random.default_rng(0).normal(size=12),
    )
    kernel = kernels.ConstantKernel(1e6) + kernels.Matern(7.0, nu=0.5)
    expected = (
        GaussianProcessRegressor(kernel, alpha=0.3, optimizer=None)
        .fit(stations.km, values)
        .predict(sites.km)
    )
    ours = Kriging().predict({"parameters": np.array([0.3, 7.0])}, values[None], stations, sites)
    np.testing.assert_allclose(ours[0], expected, atol=1e-4)


def test_kriging_learns_a_lapse_rate():
    places, random = scattered(40, 0), np.random.default_rng(1)
    field = random.multivariate_normal(
        np.zeros(40), 0.1 * np.exp(-cdist(places.km, places.km) / 10), 300
    )
    values, known, hidden = field - 2 * places.traits.T, np.arange(30), np.arange(30, 40)
    estimate = Kriging().predict(
        Kriging().fit(values[:, known], places[known]),
        values[:, known],
        places[known],
        places[hidden],
    )
    assert np.abs(estimate - values[:, hidden]).mean() < 0.25


def test_distances_hold_across_the_date_line():
    km = points(pd.DataFrame({"latitude": [0, 0, 1], "longitude": [179.5, -179.5, 179.5]}))
    np.testing.assert_allclose(cdist(km[:1], km[1:]), 111.19, rtol=1e-3)
