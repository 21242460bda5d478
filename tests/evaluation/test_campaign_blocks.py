import numpy as np

from tests.networks import panel_of, streets
from vsray.evaluation.splitters import CampaignBlocks

TARGETS = panel_of(streets(3, days=40))
ROWS = np.arange(40 * 24)[:, None]


def test_sites_that_were_measured_together_share_three_folds():
    measured = TARGETS.where((ROWS >= 800) & (np.array([900, 900, 903]) > ROWS))
    folds = CampaignBlocks(measured).validation(TARGETS)
    assert [fold.held_out.mask[:, 0].sum() for fold in folds] == [35, 35, 30]
    assert all(fold.training.mask[:800].all() for fold in folds)


def test_each_measurement_is_held_out_once_when_campaigns_overlap():
    starts = np.array([500, 540, 800])
    is_new = (starts <= ROWS) & (starts + 100 > ROWS)
    is_new[0] = True
    splitter = CampaignBlocks(TARGETS.where(is_new))
    held_out = [fold.held_out.take(TARGETS.channels).mask for fold in splitter.test(TARGETS)]
    assert len(held_out) == 9
    assert np.array_equal(np.sum(held_out, axis=0), is_new)
    assert splitter.last_block().mask.argmax(axis=0).tolist() == (starts + 69).tolist()
