import numpy as np
import pytest

from vsray.evaluation.fidelity import real_or_fake
from vsray.methods import curves, generators
from vsray.methods.generators import GENERATORS

MEAN, SPREAD, PERSISTENCE, LINK = np.array([0.5, -1]), np.array([1, 0.6]), 0.8, 0.6


def process(count, steps=8):
    """Two correlated, stationary autoregressions."""
    noise = np.random.default_rng(0).multivariate_normal(
        [0, 0], [[1, LINK], [LINK, 1]], (count, steps)
    )
    for step in range(1, steps):
        noise[:, step] = (
            PERSISTENCE * noise[:, step - 1] + (1 - PERSISTENCE**2) ** 0.5 * noise[:, step]
        )
    return MEAN + SPREAD * noise


def load(name, **settings):
    return generators.load(name, settings)


@pytest.mark.parametrize("name", GENERATORS)
@pytest.mark.slow
def test_it_recovers_the_mean_spread_and_autocorrelation(name):
    brief = {"timegan": {"steps": 200, "hidden": 12}, "ctgan": {"epochs": 15}}.get(name, {})
    made = load(name, **brief).generate(process(1500), 3000, 0)
    assert made.shape == (3000, 8, 2)
    np.testing.assert_allclose(made.mean(axis=(0, 1)), MEAN, atol=0.25)
    np.testing.assert_allclose(made.std(axis=(0, 1)), SPREAD, rtol=0.2)
    scaled = (made - made.mean(axis=(0, 1))) / made.std(axis=(0, 1))
    for lag in (1, 3):
        found = (scaled[:, lag:] * scaled[:, :-lag]).mean(axis=(0, 1))
        np.testing.assert_allclose(found, PERSISTENCE**lag, atol=0.12)
    assert scaled.prod(axis=2).mean() == pytest.approx(LINK, abs=0.15)


@pytest.mark.parametrize("name", GENERATORS)
def test_the_seed_decides_and_a_constant_does_no_harm(name):
    brief = {"timegan": {"steps": 2}, "kde": {}, "copula": {}, "gaussian": {}}.get(
        name, {"epochs": 1}
    )
    windows = process(20, steps=3) * [1, 0]
    first, again, other = (load(name, **brief).generate(windows, 5, seed) for seed in (1, 1, 2))
    np.testing.assert_array_equal(first, again)
    assert np.abs(first - other).max() > 1e-3
    assert np.abs(first[..., 1]).max() < 1e-5


def test_a_mixture_takes_turns_between_its_members():
    windows = process(200)
    mixed = load("kde+copula", **{"kde.smoothing": 0.5}).generate(windows, 10, 0)
    np.testing.assert_array_equal(mixed[::2], load("kde", smoothing=0.5).generate(windows, 5, 0))
    np.testing.assert_array_equal(mixed[1::2], load("copula").generate(windows, 5, 0))


def test_the_vae_stops_by_itself():
    with curves.collected() as costs:
        load("vae").generate(process(300), 1, 0)
    (curve,) = costs.values()
    assert 9 <= len(curve) < 300
    assert np.argmin(curve) > 0


def test_the_classifier_spots_wrong_dynamics_but_not_a_last_digit():
    training, held_out, fresh = np.split(process(3000), 3)
    real = (training.round(1), held_out.round(1), np.full(2, 0.05), 0)
    assert real_or_fake(fresh, *real) == pytest.approx(0.5, abs=0.05)
    assert real_or_fake(fresh[:, [0, 4, 1, 5, 2, 6, 3, 7]], *real) > 0.85
