import numpy as np

from tests.networks import panel_of, streets
from vsray.methods import grouping
from vsray.methods.density import pairs

ANOMALIES = pairs.anomalies(panel_of(streets(12, groups=3)))


def test_groups_are_the_neighbourhoods():
    groups = grouping.groups(grouping.unit_vectors(ANOMALIES), 4)
    assert sorted(sorted(group) for group in groups) == [list(range(n, 12, 3)) for n in range(3)]


def test_the_most_similar_are_in_the_same_neighbourhood():
    scores = grouping.similarity(ANOMALIES, ANOMALIES)[0]
    assert sorted(grouping.most_similar(scores, 5, exclude=[0], least=0.5)) == [3, 6, 9]


def test_the_best_inputs_cover_each_target_and_report_often():
    inputs = ANOMALIES[:, :6].copy()
    inputs[100:, :3] = np.nan
    assert sorted(grouping.best_inputs(inputs, ANOMALIES[:, 6:], 0.01)[:3]) == [3, 4, 5]
