"""Expanding short counts, correcting a level by a visit, and placing new sensors."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from tests.networks import panel_of, streets
from vsray.methods import placement, visits
from vsray.methods.interpolators import Places
from vsray.methods.interpolators.kriging import error_covariance
from vsray.methods.short_counts import EXPANSIONS
from vsray.network.clock import HOUR
from vsray.network.variables import variable

NETWORK = panel_of(streets(stations=15, days=56))
PERMANENT = NETWORK.values[:, :12]
TRUTH = NETWORK.values[:, 12:]
COUNTED = (np.arange(len(TRUTH)) // 48 == 4)[:, None]
FLOW = variable("traffic_flow")


def expanded(name, permanent, truth, proportional=True):
    method = EXPANSIONS[name](proportional)
    state = method.fit(permanent, np.where(COUNTED, truth, np.nan), NETWORK.grid)
    return method.predict(state, permanent, NETWORK.grid)


@pytest.mark.parametrize("name", EXPANSIONS)
class TestEveryExpansion:
    def test_it_finds_the_level(self, name):
        estimate = expanded(name, PERMANENT, TRUTH)
        np.testing.assert_allclose(estimate.mean(axis=0), TRUTH.mean(axis=0), rtol=0.12)

    def test_a_site_scales_or_shifts_with_its_count_and_depends_on_no_other(self, name):
        scaled = expanded(name, PERMANENT, TRUTH[:, :1] * 3)
        np.testing.assert_allclose(scaled, 3 * expanded(name, PERMANENT, TRUTH)[:, :1], rtol=1e-3)
        shifted = expanded(name, PERMANENT, TRUTH - 900, proportional=False)
        plain = expanded(name, PERMANENT, TRUTH, proportional=False)
        np.testing.assert_allclose(shifted, plain - 900, atol=0.1)

    def test_it_estimates_through_gaps_and_outages(self, name):
        gappy = np.where(np.random.default_rng(0).random(PERMANENT.shape) < 0.2, np.nan, PERMANENT)
        gappy[600:700] = np.nan
        assert np.abs(expanded(name, gappy, TRUTH) - TRUTH).mean() < 0.25 * TRUTH.mean()


def test_factors_are_the_usual_means_by_month_weekday_and_hour():
    frame = streets(stations=15, days=56)
    level = (frame.iloc[:, :12] / frame.iloc[:, :12].mean()).mean(axis=1)
    time = frame.index
    factor = level.groupby([time.month, time.day_of_week, time.hour]).transform("mean").to_numpy()
    rows = COUNTED[:, 0]
    expected = np.outer(factor, TRUTH[rows].sum(axis=0) / factor[rows].sum())
    np.testing.assert_allclose(expanded("factors", PERMANENT, TRUTH), expected, rtol=1e-4)


def test_borrowing_finds_a_sites_neighbourhood():
    borrowed, factors = (
        np.abs(expanded(name, PERMANENT, TRUTH) - TRUTH).mean() for name in ("borrowed", "factors")
    )
    assert borrowed < 0.05 * TRUTH.mean() < factors / 2


def test_two_days_move_a_level_three_fifths_of_the_way_despite_odd_hours():
    estimate = np.linspace(50, 150, 48)
    measured = estimate * 1.5
    measured[:5] = [0, 0, 900, 900, 900]
    assert visits.Correction(2).after(measured, estimate, HOUR, FLOW) == pytest.approx((2.6, 0))
    warmer = visits.Correction().after(estimate + 5, estimate, HOUR, variable("temperature"))
    assert warmer == pytest.approx((1, 3))
    assert visits.Correction().after(measured[:11], estimate[:11], HOUR, FLOW) == (1, 0)


def test_a_visit_corrects_only_what_follows_it():
    rows = [slice(48, 96), slice(144, 192)]
    corrected = visits.visited(np.full(240, 100.0), np.full(240, 200.0), rows, HOUR, FLOW)
    np.testing.assert_allclose(corrected, np.repeat([100, 100, 160, 160, 184], 48))


def places(km):
    return Places(np.column_stack([km, np.zeros((len(km), 2))]), np.empty((len(km), 0)))


def test_krigings_error_covariance_is_the_limit_of_an_unknown_mean():
    km = np.array([0, 1, 4, 0.5, 2, 7.0])
    prior = np.exp(-cdist(km[:, None], km[:, None]) / 3) + 0.2 * np.eye(6) + 1e7
    expected = prior[3:, 3:] - prior[3:, :3] @ np.linalg.solve(prior[:3, :3], prior[:3, 3:])
    state = {"parameters": np.array([0.2, 3])}
    covariance = error_covariance(state, places(km[:3]), places(km[3:]))
    np.testing.assert_allclose(covariance, expected, atol=1e-5)


def test_a_new_sensor_goes_among_many_sites_rather_than_to_a_remote_one():
    sites = places(np.array([5.0, 5.2, 5.4, 5.6, 5.8, -40]))
    covariance = error_covariance({"parameters": np.array([0.05, 3])}, places(np.zeros(1)), sites)
    ((best, gain),) = placement.most_informative(covariance, np.ones(6, bool), 1).items()
    others = np.arange(6) != best
    before = np.diag(covariance)[others]
    after = before - covariance[best, others] ** 2 / covariance[best, best]
    assert best == 2
    assert gain == pytest.approx(1 - np.sqrt(after).sum() / np.sqrt(before).sum(), rel=1e-4)
    assert placement.evenly_spaced(np.zeros((1, 3)), sites.km, 2) == [5, 4]
