import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mutual_info_score

from tests.networks import panel_of, streets
from vsray.methods.density import information, moments, pairs, phase, tensors
from vsray.methods.density.information import GAP

# The tensor kernels are the GPU's, run here on CPU tensors.
BOTH = pytest.mark.parametrize(
    "kernels", [(information, moments), (tensors, tensors)], ids=["numba", "torch"]
)


def gappy(stations=7, days=40):
    frame, random = streets(stations, days), np.random.default_rng(3)
    frame = frame.mask(random.random(frame.shape) < 0.1)
    frame.iloc[:500, 0] = frame.iloc[500:, 1] = np.nan  # these two never overlap
    frame.iloc[:, 2] = 5.0
    return frame


@BOTH
def test_mutual_information_agrees_with_scikit_learn(kernels):
    codes = information.quantile_codes(gappy(days=300).to_numpy())
    ours = kernels[0].mutual_information(codes, codes[:, :5], corrected=False)
    for (left, right), value in np.ndenumerate(ours):
        shared = (codes[:, left] != GAP) & (codes[:, right] != GAP)
        expected = (
            mutual_info_score(codes[shared, left], codes[shared, right]) if shared.any() else np.nan
        )
        assert value == pytest.approx(expected, abs=1e-6, nan_ok=True)


def test_a_tile_wider_than_the_kernel():
    codes = np.random.default_rng(0).integers(0, 16, (400, 450), np.uint8)
    expected = tensors.mutual_information(codes[:, :3], codes)
    np.testing.assert_allclose(
        information.mutual_information(codes[:, :3], codes), expected, atol=1e-6
    )
    with_themselves = information.mutual_information(codes, codes)
    np.testing.assert_allclose(with_themselves[:3], expected, atol=1e-6)
    the_last = information.mutual_information(codes[:, -3:], codes)
    np.testing.assert_allclose(with_themselves[-3:], the_last, atol=1e-6)


@pytest.mark.parametrize("rho", [0, 0.3, 0.6])
def test_mutual_information_nears_the_gaussian_closed_form(rho):
    sample = np.random.default_rng(0).multivariate_normal([0, 0], [[1, rho], [rho, 1]], 100_000)
    codes = information.quantile_codes(sample)
    expected = -np.log(1 - rho**2) / 2
    assert information.mutual_information(codes, codes)[0, 1] == pytest.approx(
        expected, rel=0.08, abs=3e-4
    )


def test_the_small_sample_bias_is_taken_off():
    codes = information.quantile_codes(np.random.default_rng(0).random((2000, 30)))
    raw, corrected = (
        information.mutual_information(codes[:, :15], codes[:, 15:], how) for how in (False, True)
    )
    assert raw.mean() > 0.04
    assert corrected.mean() < 0.005


@BOTH
def test_moments_agree_with_pandas(kernels):
    frame = gappy()
    centred = (frame - frame.mean()).to_numpy(np.float32)
    sums = kernels[1].shared_sums(centred, centred[:, :5].copy())
    np.testing.assert_allclose(sums.covariance(), frame.cov().iloc[:, :5], rtol=1e-4)
    np.testing.assert_allclose(sums.correlation(), frame.corr().iloc[:, :5], atol=1e-5)
    np.testing.assert_array_equal(sums.count, (frame.notna().T * 1 @ frame.notna()).iloc[:, :5])


def test_a_tile_is_the_same_by_the_tensor_kernels(monkeypatch):
    signature = pairs.Signature.of(panel_of(gappy()))
    expected = pairs.tile(signature, signature)
    monkeypatch.setattr(pairs, "gpu_granted", lambda: True)
    for name, values in pairs.tile(signature, signature).items():
        np.testing.assert_allclose(values, expected[name], rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("hours", [0, 2, 6, 10, 12])
def test_the_phase_of_shifted_waves_is_their_shift_folded_into_a_quadrant(hours):
    time = streets().index
    amplitude = np.repeat(np.random.default_rng(0).random(28), 24)
    waves = {
        shift: amplitude * np.cos((time.hour - shift) / 12 * np.pi) for shift in (0, hours + 24)
    }
    panel = panel_of(pd.DataFrame(waves, time))
    patterns = phase.principal_patterns(panel.values, panel.grid)
    assert phase.phase(patterns, patterns)[0, 1] == pytest.approx(
        min(15 * hours, 180 - 15 * hours), abs=0.05
    )
