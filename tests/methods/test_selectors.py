from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import linalg

from tests.networks import panel_of, streets
from vsray import names
from vsray.evaluation.splits import time_cuts, training_only
from vsray.methods import gaussian
from vsray.methods.density.pairs import Signature, anomalies, tile
from vsray.methods.selectors import SELECTORS, Constraints, Quota, SensorStatistics
from vsray.methods.selectors.conditioning import Conditioned
from vsray.methods.selectors.constrained import choose, fewest_within, variance_given
from vsray.methods.selectors.feasibility import Feasibility, clash
from vsray.methods.selectors.statistics import (
    LateJoiner,
    early_correlation,
    sensor_statistics,
    spreads,
)

EVERY = pytest.mark.parametrize("name", SELECTORS)


def selector(name):
    return names.load("selector", name, SELECTORS)()


def sample(size=10, seed=0):
    random = np.random.default_rng(seed)
    readings = random.normal(size=(400, 4)) @ random.normal(size=(4, size))
    readings += random.normal(size=readings.shape) * random.uniform(0.2, 1, size)
    return readings - readings.mean(axis=0)


def statistics_of(readings):
    correlation, ones = np.corrcoef(readings.T), np.ones(readings.shape[1])
    information, angle = correlation**2, np.degrees(np.arccos(np.abs(correlation).clip(0, 1)))
    return SensorStatistics(
        np.cov(readings.T), correlation, information, angle, readings.std(axis=0), ones, ones
    )


def free(size=10):
    return Constraints(np.zeros(size, bool), np.ones(size, bool))


@EVERY
@given(st.lists(st.sampled_from("rab"), min_size=10, max_size=10), st.floats(0, 1))
def test_constraints_hold(name, kinds, share):
    required, allowed = np.array(kinds) == "r", np.array(kinds) != "b"
    count = int(required.sum() + share * (allowed.sum() - required.sum()))
    arguments = (statistics_of(sample()), count, Constraints(required, allowed), 7)
    kept = selector(name).choose(*arguments)
    assert len(set(kept)) == len(kept) == count
    assert set(np.flatnonzero(required)) <= set(kept) <= set(np.flatnonzero(allowed))
    assert selector(name).choose(*arguments) == kept


@EVERY
def test_unknown_pairs_do_no_harm(name):
    statistics = statistics_of(sample())
    for matrix in (statistics.correlation, statistics.mutual_information, statistics.phase):
        matrix[0, :] = matrix[:, 0] = matrix[3, 4] = matrix[4, 3] = np.nan
    assert len(set(selector(name).choose(statistics, 9, free(), 0))) == 9


@EVERY
@pytest.mark.parametrize("one_fails", [False, True])
def test_a_bound_is_met(name, one_fails):
    statistics = statistics_of(sample(16))
    limits = 0.4 * np.diag(statistics.anomaly_covariance)[None]
    kept, default = (
        fewest_within(each, statistics, limits, free(16), one_fails, 0)
        for each in (name, "conditional-variance")
    )
    retired = np.setdiff1d(range(16), kept)
    for failed in [None, *kept * one_fails]:
        assert (variance_given(statistics, [each for each in kept if each != failed]) <= limits)[
            0, retired
        ].all()
    assert len(default) <= len(kept) + one_fails < 16


def quotas(seed):
    """Two overlapping groupings and a budget, over ten sensors."""
    random = np.random.default_rng(seed)
    district, kind, cost = (
        random.integers(3, size=10),
        random.random(10) < 0.4,
        random.integers(1, 6, 10) * 1.0,
    )
    found = [Quota(f"district {n}", district == n, 1, 2) for n in set(district)]
    found += [Quota("kind", kind, 1, np.inf), Quota("budget", cost, 0, random.integers(6, 16))]
    return replace(free(), quotas=tuple(found), cost=cost)


def feasible(rules, count):
    sizes = [count] if count else range(1, 10)
    every = (list(each) for size in sizes for each in combinations(range(10), size))
    return [
        kept
        for kept in every
        if all(q.least <= q.shares[kept].sum() <= q.most for q in rules.quotas)
    ]


@EVERY
@given(st.integers(0, 10_000), st.sampled_from([None, 3, 4]))
@pytest.mark.slow
def test_quotas_hold_whenever_they_can(name, seed, count):
    rules, possible = quotas(seed), feasible(quotas(seed), count)
    assert Feasibility(rules, count).admits([]) == bool(possible)
    if possible:
        assert sorted(choose(name, statistics_of(sample()), count, rules, 0)) in possible


@pytest.mark.parametrize("count", [None, 4])
@pytest.mark.slow
def test_under_quotas_and_weights_the_default_is_close_to_exhaustive_search(count):
    ratios = []
    for seed in (each for each in range(30) if feasible(quotas(each), count)):
        rules, weight = quotas(seed), np.random.default_rng(seed).uniform(0.2, 3, 10)
        statistics = replace(statistics_of(sample(seed=seed)), weight=weight)
        plans = [
            choose("conditional-variance", statistics, count, rules, 0),
            *feasible(rules, count),
        ]
        found, *every = (np.sqrt(variance_given(statistics, kept)[0]) @ weight for kept in plans)
        ratios.append(found / min(every))
    assert max(ratios) < 1.05
    assert np.mean(ratios) < 1.005


def test_a_clash_names_only_the_quotas_that_make_it():
    first, cost = np.arange(10) < 5, np.full(10, 2.0)
    found = [
        Quota("idle", ~first, 0, 4),
        Quota("three", first, 3, np.inf),
        Quota("budget", cost, 0, 5),
    ]
    assert clash(found, 10) == ["three", "budget"]
    assert clash(found[:2], 10) == []


@pytest.mark.parametrize("seed", range(8))
def test_the_default_is_close_to_exhaustive_search(seed):
    statistics = statistics_of(sample(seed=seed))

    def cost(kept):
        return np.sqrt(variance_given(statistics, list(kept))).sum()

    best = min(map(cost, combinations(range(10), 4)))
    assert cost(selector("conditional-variance").choose(statistics, 4, free(), 0)) <= 1.03 * best


def test_the_correlation_baseline_keeps_the_least_correlated():
    readings = np.random.default_rng(0).normal(size=(400, 10))
    readings[:, 2:] += 3 * readings[:, [2]]
    assert sorted(choose("correlation", statistics_of(readings), 2, free(), 0)) == [0, 1]


def test_a_late_copy_adds_nothing_though_its_season_has_other_correlations():
    frame = streets(4, days=100, groups=2)
    frame.iloc[1560:, 3] = frame.iloc[1560:, 0] + frame.iloc[1560:, 3] / 9
    panel = panel_of(frame.assign(copy=frame["s00"][1600:]))
    cuts = time_cuts(panel)
    stops = np.append(cuts[4, 0], cuts[:4, 1])
    joiner = LateJoiner.of(panel.at(["copy", *frame]), np.array([4, 0, 1, 2, 3]), stops, 0)
    training = training_only(panel)
    matrices = tile(Signature.of(training), Signature.of(training))
    early = early_correlation(matrices["anomaly_correlation"], matrices["overlap"], [4])
    statistics = sensor_statistics(
        early,
        matrices,
        spreads(anomalies(training), training.values),
        np.ones(5),
        np.ones(5),
        [joiner],
    )
    alone, with_copy = (variance_given(statistics, kept)[0] for kept in ([0], [0, 4]))
    assert alone[4] < 0.1 * statistics.anomaly_covariance[4, 4]
    np.testing.assert_allclose(with_copy[1:4], alone[1:4], rtol=0.03)


def test_qr_agrees_with_lapack():
    pivots = linalg.qr(sample(), pivoting=True)[2]
    assert selector("qr").choose(statistics_of(sample()), 6, free(), 0) == pivots[:6].tolist()


def test_sweeping_agrees_with_the_schur_complement():
    statistics = statistics_of(sample())
    network, ones, rivals = (
        Conditioned(statistics.anomaly_covariance, [1, 4, 7]),
        np.ones(10),
        np.array([4, 0, 9]),
    )
    np.testing.assert_allclose(network.variance_without(4), variance_given(statistics, [1, 7])[0])
    supposed = network.gains(rivals, ones, ones, without=4)
    network.release(4)
    np.testing.assert_allclose(network.variance, variance_given(statistics, [1, 7])[0])
    costs = [
        np.sqrt(variance_given(statistics, [1, 7, *more])).sum() for more in ([], [4], [0], [9])
    ]
    np.testing.assert_allclose(supposed, costs[0] - np.array(costs[1:]), rtol=1e-4)


def test_contradicting_correlations_become_a_valid_matrix():
    clashing = np.array([[1, 0.95, 0.95], [0.95, 1, np.nan], [0.95, np.nan, 1]])
    valid = gaussian.valid_correlation(clashing, np.full((3, 3), 1e4))
    assert np.linalg.eigvalsh(valid).min() > 0
    np.testing.assert_allclose(np.diag(valid), 1)


def test_gaps_are_filled_with_the_conditional_mean(monkeypatch):
    monkeypatch.setattr(gaussian, "_BATCH_CELLS", 50)
    covariance = np.cov(sample(4).T)
    random = np.random.default_rng(0)
    missing = np.repeat(random.random((100, 4)) < 0.6, 2, axis=0)
    anomalies = np.where(missing, np.nan, random.normal(size=missing.shape))
    complete = gaussian.conditional_fill(anomalies, np.linalg.inv(covariance))
    assert set(missing.sum(axis=1)) == {0, 1, 2, 3, 4}
    for row, known in zip(complete, ~missing, strict=True):
        given = np.linalg.solve(covariance[known][:, known], row[known])
        np.testing.assert_allclose(row, covariance[:, known] @ given, atol=1e-9)
    np.testing.assert_array_equal(complete[~missing], anomalies[~missing])


def test_a_late_joiner_without_any_earlier_sensor_keeps_its_variance():
    panel = panel_of(streets(1))
    joiner = LateJoiner.of(panel, np.array([0]), time_cuts(panel)[:, 0], 0)
    assert not len(joiner.inputs)
    assert joiner.residual_variance == pytest.approx(
        np.nanvar(anomalies(training_only(panel))[:, 0]), rel=1e-5
    )
