import numpy as np
import pandas as pd
import pytest
from scipy import stats

from tests.networks import panel_of
from vsray.evaluation import distributions, significance
from vsray.modelling.fusion import fused
from vsray.modelling.models import named

RANDOM = np.random.default_rng(0)
TRUTH = RANDOM.normal(size=40_000)


def panel(values, variable="x"):
    return panel_of(
        pd.DataFrame({"a": values}, pd.date_range("2020", periods=len(values), freq="h")), variable
    )


def test_359_and_1_average_to_north():
    both = [panel([359, 90], "wind_direction"), panel([1, 180], "wind_direction")]
    north, south_east = fused(both, np.full((2, 1), 0.5)).values[:, 0]
    assert min(north, 360 - north) == pytest.approx(0, abs=1e-3)
    assert south_east == pytest.approx(135)


def test_distributions_agree_with_closed_forms_and_scipy():
    shifted = RANDOM.normal(0.5, 1, len(TRUTH))
    comparison = distributions.compare(panel(shifted), panel(TRUTH)).iloc[0]
    assert comparison["kl"] == pytest.approx(0.5**2 / 2, rel=0.08)
    assert comparison["ks"] == pytest.approx(stats.ks_2samp(shifted, TRUTH).statistic, abs=1e-4)
    assert distributions.compare(panel(TRUTH), panel(TRUTH)).iloc[0].tolist() == pytest.approx(
        [0, 0, 1]
    )


def test_kl_weights_are_inverse_to_the_divergence():
    estimates = [panel(TRUTH + shift) for shift in (0.3, 0.6)]
    assert named("kl-idw-kde").weights(estimates, panel(TRUTH))[:, 0] == pytest.approx(
        [0.8, 0.2], abs=0.02
    )


def test_kl_cannot_see_timing_and_error_weights_can():
    estimates = [panel(TRUTH + RANDOM.normal(0, 0.3, len(TRUTH))), panel(RANDOM.permutation(TRUTH))]
    by_kl, by_error = (
        named("ridge+kde", how).weights(estimates, panel(TRUTH))[0, 0] for how in ("kl", "error")
    )
    assert by_kl < 0.1
    assert by_error > 0.9


def test_error_weights_are_inverse_to_the_variance_of_independent_errors():
    estimates = [panel(TRUTH + RANDOM.normal(0, size, len(TRUTH))) for size in (1, 2)]
    assert named("ridge+kde").weights(estimates, panel(TRUTH))[:, 0] == pytest.approx(
        [0.8, 0.2], abs=0.02
    )


def test_holm_adjusts_for_the_number_of_tests():
    assert significance.holm(np.array([0.04, 0.01, 0.03])) == pytest.approx([0.06, 0.03, 0.06])
