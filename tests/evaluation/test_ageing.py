"""How errors and intervals grow with a model's age, against closed forms."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from tests.networks import panel_of, streets
from vsray.evaluation import ageing, widening
from vsray.evaluation.ageing import ErrorGrowth
from vsray.evaluation.metrics import Estimates
from vsray.evaluation.splitters import RollingOrigins
from vsray.evaluation.widening import Widening
from vsray.network.clock import DAY, HOUR, MONTH, YEAR


def growth_of(years, ratio_in_year):
    """The folds' errors are all 1, and the origins' depend on the year of their age."""
    targets = panel_of(streets(stations=2, days=round(365.25 * years), step="D"))
    origins = []
    for fold in RollingOrigins().test(targets):
        _, age = ageing.ages(fold.training)
        aged = np.where(fold.held_out.mask, ratio_in_year(age.astype(int))[:, None], np.nan)
        sums = ageing.error_sums(aged, np.ones_like(aged), fold.training)
        origins.append(sums.assign(origin=fold.name))
    return ErrorGrowth.of(origins, np.ones(4))


def test_one_year_shows_the_first_and_the_others_follow_a_random_walk():
    growth = growth_of(1, lambda year: 1.2 + year)
    assert growth.ratios == pytest.approx([1.2, 1 + 0.2 * 1.828, 1 + 0.2 * 2.368], abs=1e-3)
    years = growth.by_year(first_year=60)
    assert list(years["extrapolated"]) == [False, True, True]
    assert years["expected_mae"][0] == pytest.approx(60)


def test_a_long_record_shows_every_year_and_a_short_one_none():
    growth = growth_of(5, lambda year: 1.1 + year / 2)
    assert growth.ratios == pytest.approx([1.1, 1.6, 2.1])
    assert growth.measured_years == 3
    assert growth_of(0.6, lambda year: 1.1 + year).measured_years == 0


def test_the_range_is_that_of_a_mean_of_the_folds():
    years = ErrorGrowth.of([], np.exp([0.1, -0.1, 0.1, -0.1])).by_year(10)
    margin = np.exp(1.645 * np.std([0.1, -0.1, 0.1, -0.1], ddof=1) / 2)
    assert years.loc[0, ["lower", "upper"]].tolist() == pytest.approx(
        [10 / margin, 10 * margin], 1e-3
    )


def test_an_origin_tests_only_what_it_could_learn():
    frame = streets(stations=2)
    frame.iloc[:400, 1] = np.nan
    folds = {fold.name: fold for fold in RollingOrigins().test(panel_of(frame))}
    assert folds["first 50%"].held_out.mask.sum(axis=0).tolist() == [336, 0]
    assert folds["last 35%"].training.mask.sum(axis=0).tolist() == [235, 235]


def errors_of(errors, age):
    """Errors around an estimate of 1,000 with a half-width of 1.645, as for a unit variance."""
    time = pd.date_range("2023-01-01", periods=len(errors), freq="h")
    truth = panel_of(pd.DataFrame(1000 + errors, time).add_prefix("s"))
    values = np.full_like(truth.values, 1000)
    estimates = Estimates(replace(truth, values=values), values - 1.645, values + 1.645)
    return widening.normalised_errors(estimates, truth, age[:, None])


def test_noise_cancels_in_a_mean_and_a_random_walk_does_not():
    random = np.random.default_rng(0)
    hours = 24 * 92
    fresh = errors_of(random.normal(size=(hours, 300)), np.zeros(hours))
    age = np.arange(1, hours + 1) / hours
    walk = random.normal(0, hours**-0.5, (hours, 300)).cumsum(axis=0)
    aged = errors_of(random.normal(size=(hours, 300)) + 2 * walk, age)
    result = Widening.calibrated(fresh, aged, skew=0)
    assert result.durations == (HOUR, DAY, MONTH, YEAR)
    assert result.shares == pytest.approx(np.array([1, 24, 730, 8766]) ** -0.5, rel=0.15)
    assert result.growth[:3] == pytest.approx([4, 4, 4], rel=0.25)
    assert result.factor(age=2) == pytest.approx(3, rel=0.1)


def test_the_skew_is_the_mean_error_less_the_median():
    errors = stats.expon.ppf(np.linspace(0, 1, 2001)[1:-1])[:, None]
    truth = panel_of(pd.DataFrame({"a": 50 + errors[:, 0]}, pd.date_range("2023", periods=1999)))
    values = np.full_like(truth.values, 45)
    estimates = Estimates(replace(truth, values=values), values - 2, values + 2)
    assert widening.skews(estimates, truth) == pytest.approx([(1 - np.log(2)) / 2], abs=0.005)
