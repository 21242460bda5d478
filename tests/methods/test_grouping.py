import numpy as np
import pytest

from tests.networks import panel_of, streets
from vsray.methods import grouping
from vsray.methods.density import pairs

ANOMALIES = pairs.anomalies(panel_of(streets(12, groups=3)))


def test_groups_are_the_neighbourhoods():
    groups = grouping.groups(grouping.unit_vectors(ANOMALIES), 4)
    assert sorted(sorted(group) for group in groups) == [list(range(n, 12, 3)) for n in range(3)]


@pytest.mark.parametrize(("most_in_tree", "most_split"), [(6000, 0), (100, 40)])
def test_many_neighbourhoods_are_kept_whole(monkeypatch, most_in_tree, most_split):
    monkeypatch.setattr(grouping, "_MOST_IN_TREE", most_in_tree)
    neighbourhood = np.arange(240) % 30
    noise = np.random.default_rng(0).normal(0, 0.1, (240, 30))
    groups = grouping.groups(np.eye(30)[neighbourhood] + noise, 24)
    assert sorted(np.concatenate(groups)) == list(range(240))
    assert {len(group) for group in groups} == {24}
    assert sum(len(set(neighbourhood[group])) for group in groups) <= 30 + most_split


def test_the_most_similar_are_in_the_same_neighbourhood():
    scores = grouping.similarity(ANOMALIES, ANOMALIES)[0]
    assert sorted(grouping.most_similar(scores, 5, exclude=[0], least=0.5)) == [3, 6, 9]


def test_the_best_inputs_cover_each_target_and_report_often():
    inputs = ANOMALIES[:, :6].copy()
    inputs[100:, :3] = np.nan
    assert sorted(grouping.best_inputs(inputs, ANOMALIES[:, 6:], 0.01)[:3]) == [3, 4, 5]
