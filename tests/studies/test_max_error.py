"""The search for `--max-error`, with known errors in place of fitted models."""

import numpy as np
import pandas as pd
import pytest

from vsray import UserError
from vsray.methods.selectors import Constraints, SensorStatistics
from vsray.methods.selectors.constrained import variance_given
from vsray.specs import Select
from vsray.studies.select.constraints import PlanConstraints
from vsray.studies.select.max_error import BoundSearch
from vsray.studies.select.problems import SelectionProblem

IDS = pd.Index(["a1", "a2", "b1", "b2", "c1", "c2"])
ONES = np.ones(6)
# Three pairs of twins. A sensor's deviation is 0.44 given its twin, and otherwise 1.
COVARIANCE = np.kron(np.eye(3), [[1, 0.9], [0.9, 1]])
STATISTICS = SensorStatistics(COVARIANCE, COVARIANCE, COVARIANCE, COVARIANCE, ONES, ONES, ONES)


def plan(bound, ratios=None, cost=None, barred=(), spare=()):
    """Search where each sensor's real error is its deviation times its ratio, by default 0.8."""
    ratio = pd.Series(ratios, IDS, float).fillna(0.8)
    stations = pd.DataFrame(
        {"allowed": ~IDS.isin([*barred, *spare]), "spare": IDS.isin(spare)}, IDS
    )
    rules = Constraints(np.zeros(6, bool), stations["allowed"].to_numpy(), cost=cost)
    problem = SelectionProblem("", stations, {"no2": None}, STATISTICS, rules)

    def validate(kept):
        error = ratio * np.sqrt(variance_given(STATISTICS, problem.numbers(kept))[0])
        return pd.DataFrame({"no2": error.drop(list(kept)) / bound})

    spec = Select(dataset="air", variable="no2", max_error=str(bound))
    search = BoundSearch(spec, [problem], pd.DataFrame({"no2": bound}, IDS), validate)
    costs = None if cost is None else pd.Series(cost, IDS)
    return sorted(search.best(PlanConstraints(set(), set(IDS), costs, ONES, [], None)))


def test_one_of_each_pair_is_enough():
    assert [station[0] for station in plan(0.5)] == ["a", "b", "c"]


def test_the_cheaper_twin_is_kept():
    assert plan(0.5, cost=np.array([1.0, 5, 5, 1, 1, 5])) == ["a1", "b2", "c1"]


def test_sensors_that_err_more_than_their_covariance_says_are_kept():
    kept = plan(0.5, ratios={"b1": 3, "b2": 3})
    assert [station[0] for station in kept] == ["a", "b", "b", "c"]


def test_a_sensor_that_may_not_stay_does_not_hold_the_search_up():
    assert [station[0] for station in plan(0.5, barred=["c1", "c2"])] == ["a", "b"]


def test_a_spare_is_kept_only_if_it_breaks_the_bound():
    assert "c2" not in plan(0.5, spare=["c2"])
    assert "c2" in plan(0.5, spare=["c2"], ratios={"c2": 3})


def test_an_impossible_bound_is_refused():
    with pytest.raises(UserError, match="No sensor can be retired"):
        plan(0.2)
