import numpy as np
import pandas as pd
import pytest
import torch
from scipy import linalg
from sklearn.linear_model import Ridge as ReferenceRidge

from tests.networks import panel_of, streets
from vsray import names
from vsray.methods.estimators import ESTIMATORS
from vsray.methods.estimators.bayesian_ridge import BayesianRidge
from vsray.methods.estimators.copula import ConditionalCopula
from vsray.methods.estimators.kde import ConditionalKDE
from vsray.methods.estimators.ridge import Ridge
from vsray.methods.estimators.ridge_mlp import RidgeMLP
from vsray.methods.estimators.sparse_gp import SparseGP
from vsray.methods.profile import week_slots, weekly_profile


def linear(rows=600):
    random = np.random.default_rng(0)
    features = random.normal(size=(rows, 4)).astype(np.float32)
    clean = features @ random.normal(0, 0.5, (4, 3)).astype(np.float32) + 0.5
    targets = clean + random.normal(0, 0.1, clean.shape).astype(np.float32)
    targets[random.random(rows) < 0.4, 0] = np.nan
    return features, targets, clean


@pytest.fixture(params=ESTIMATORS)
def estimator(request):
    return names.load("model", request.param, ESTIMATORS)()


def test_it_learns_through_gaps(estimator):
    features, targets, clean = linear()
    error = np.abs(estimator.predict(estimator.fit(features, targets, 0), features) - clean).mean(
        axis=0
    )
    trivial = np.abs(clean - np.median(clean, axis=0)).mean(axis=0)
    # A forest can only follow a slope in steps.
    assert (
        error < trivial * {"Median": 1.02, "Forest": 0.3}.get(type(estimator).__name__, 0.25)
    ).all()


def test_its_state_is_arrays_that_the_seed_decides(estimator):
    features, targets, _ = linear(100)
    targets[:, 2] = np.nan
    state, again = (estimator.fit(features, targets, 5) for _ in range(2))
    assert all(np.array_equal(state[name], again[name], equal_nan=True) for name in state)
    whole = type(estimator)().predict(state, features)
    assert np.isfinite(whole).all()
    np.testing.assert_allclose(estimator.predict(state, features[:3]), whole[:3], atol=1e-5)


def test_ridge_agrees_with_scikit_learn():
    features, targets, _ = linear()
    weights = Ridge(penalties=(0.3,)).fit(features, targets, 0)["weights"]
    for column, target in enumerate(targets.T):
        there = ~np.isnan(target)
        expected = ReferenceRidge(alpha=0.3 * there.sum()).fit(features[there], target[there])
        np.testing.assert_allclose(weights[:-1, column], expected.coef_, atol=1e-4)


def test_the_network_learns_what_ridge_cannot():
    features = linear(8000)[0]
    product = features[:, :1] * features[:, 1:2]
    errors = [
        np.abs(each.predict(each.fit(features, product, 0), features) - product).mean()
        for each in (Ridge(), RidgeMLP())
    ]
    assert errors[1] < errors[0] / 4


def test_a_long_record_gives_the_mean_of_each_slot():
    time = streets(days=700).index
    random = np.random.default_rng(0)
    truth = random.normal(100, 30, 168)[time.day_of_week * 24 + time.hour]
    panel = panel_of(pd.DataFrame({"a": truth + random.normal(0, 5, len(time))}, time))
    assert (
        np.abs(weekly_profile(panel.values, panel.grid)[week_slots(panel.grid), 0] - truth).mean()
        < 0.6
    )


def test_one_week_of_noise_is_not_memorised():
    time = streets(days=7).index
    panel = panel_of(pd.DataFrame(np.random.default_rng(0).normal(size=(168, 20)), time))
    assert weekly_profile(panel.values, panel.grid).std() < 0.3


def test_bayesian_ridge_is_least_squares_when_the_noise_is_small():
    features, targets, _ = linear()
    expected = np.linalg.lstsq(np.column_stack([features, np.ones(600)]), targets[:, 1])[0]
    np.testing.assert_allclose(
        BayesianRidge().fit(features, targets, 0)["weights"][:, 1], expected, atol=1e-3
    )


def test_the_copula_gives_the_conditional_median_of_a_log_normal():
    normal = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]], 20_000)
    state = ConditionalCopula().fit(np.exp(normal[:, :1]), np.exp(normal[:, 1:]), 0)
    at = np.array([[-1.0], [0.0], [1.5]])
    np.testing.assert_allclose(
        ConditionalCopula().predict(state, np.exp(at)), np.exp(0.8 * at), rtol=0.05
    )


@pytest.mark.parametrize("curved", [ConditionalKDE(), SparseGP()], ids=["kde", "sparse-gp"])
def test_kernels_learn_a_curve(curved):
    features = linear(2000)[0][:, :1]
    targets = np.sin(2 * features) + np.random.default_rng(1).normal(0, 0.1, features.shape)
    at = np.linspace(-1.5, 1.5, 20, dtype=np.float32)[:, None]
    np.testing.assert_allclose(
        curved.predict(curved.fit(features, targets, 0), at), np.sin(2 * at), atol=0.08
    )


def test_the_sparse_gp_factorises_nothing_larger_than_its_inducing_points(monkeypatch):
    sizes = []

    def watched(real):
        def factorise(matrix, *arguments, **settings):
            sizes.append(matrix.shape[-1])
            return real(matrix, *arguments, **settings)

        return factorise

    for module, name in (
        (torch.linalg, "cholesky_ex"),
        (linalg, "cholesky"),
        (linalg, "cho_factor"),
    ):
        monkeypatch.setattr(module, name, watched(getattr(module, name)))
    SparseGP(inducing=20, steps=2).fit(*linear(5000)[:2], 0)
    assert len(sizes) > 4
    assert max(sizes) == 20
