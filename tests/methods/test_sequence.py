import numpy as np
import pytest
import torch

from vsray import names
from vsray.methods.sequence import NETWORKS, Shape
from vsray.methods.sequence.tft import TFT

SHAPE = Shape(window=5, observed=(1, 1, 1), known=(1,), static=1, outputs=2, ahead=True)


def examples(rows, seed=0):
    """Only the first variable matters: its last value, an earlier one, and their station."""
    random = np.random.default_rng(seed)
    past, context = random.normal(size=(rows, 5, 4)), random.normal(size=(rows, 2))
    wanted = np.column_stack(
        [np.abs(past[:, -1, 0]) + context[:, 0], past[:, -3, 0] + context[:, 1]]
    )
    return np.hstack([past.reshape(rows, -1), context]).astype(np.float32), wanted.astype(
        np.float32
    )


@pytest.mark.parametrize("name", NETWORKS)
@pytest.mark.slow
def test_it_learns_a_known_function_through_gaps(name):
    (features, wanted), (later, truth) = examples(4000), examples(500, seed=1)
    wanted[::3, 0] = np.nan
    epochs = 4 if name == "tft" else 2
    network = names.load("model", name, NETWORKS)(SHAPE, epochs=epochs, rate=0.01, dropout=0)
    state = network.fit(features, wanted, 0)
    estimate = network.predict(state, later)
    assert (np.abs(estimate - truth).mean(axis=0) < 0.2 * truth.std(axis=0)).all()
    np.testing.assert_allclose(network.predict(state, later[:2]), estimate[:2], atol=1e-5)


@pytest.mark.parametrize("name", NETWORKS)
def test_the_seed_decides_even_between_other_trainings(name):
    network = names.load("model", name, NETWORKS)(SHAPE, epochs=2, epoch_rows=100, dropout=0.3)
    alone = network.fit(*examples(50), 3)
    *_, ((together, _), _) = zip(
        *(network.fit_epochs(*examples(50), seed) for seed in (3, 4)), strict=True
    )
    assert all(np.array_equal(alone[key], together[key]) for key in alone)


@pytest.mark.slow
def test_the_tft_names_the_variable_that_matters_and_its_quantiles_hold():
    features, wanted = examples(6000)
    wanted += np.random.default_rng(2).normal(0, 0.5, wanted.shape)
    network = TFT(SHAPE, hidden=16, epochs=3, rate=0.01, dropout=0)
    module = network.module(network.fit(features[:5000], wanted[:5000], 0))
    with torch.no_grad():
        reading = module.read(torch.tensor(features[5000:]))
    _, low, high = reading.quantiles.numpy().transpose(2, 0, 1)
    assert 0.85 < ((low < wanted[5000:]) & (wanted[5000:] < high)).mean() < 0.95
    assert reading.variables.mean((0, 1)).argmax() == 0
    np.testing.assert_allclose(reading.attention.sum(1), 1, atol=1e-5)
