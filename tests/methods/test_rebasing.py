import numpy as np
import pytest

from tests.networks import panel_of, streets
from vsray.methods.rebasing import rebased

ESTIMATE = streets(2, days=42) / 40
IS_NEW = np.repeat(np.arange(42) >= 35, 24)[:, None] & np.ones(2, bool)


@pytest.mark.parametrize(
    ("variable", "gain", "offset"), [("traffic_flow", 1.5, 0), ("temperature", 1, -4)]
)
def test_only_the_history_of_a_site_that_has_moved_is_brought_to_its_level(variable, gain, offset):
    readings = ESTIMATE + np.random.default_rng(0).normal(0, 0.02, ESTIMATE.shape)
    moved = readings["s00"] * gain + offset
    readings["s00"] = readings["s00"].mask(IS_NEW[:, 0], moved)
    panel = panel_of(readings, variable)
    result = rebased(panel, IS_NEW, panel_of(ESTIMATE, variable)).values
    assert result[:, 0] == pytest.approx(moved.to_numpy(), abs=0.1)
    assert np.array_equal(result[:, 1], panel.values[:, 1])
    assert np.array_equal(result[IS_NEW], panel.values[IS_NEW])
