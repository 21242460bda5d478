import numpy as np
import pytest

import vsray
from tests.networks import streets, wide

KEPT = ["s00", "s01", "s02"]


def plan_of(frame, variable="traffic_flow", **options):
    options = options or {"keep": 3}
    return vsray.select(
        frame, variable=variable, must_keep=KEPT, model="ridge", resamples=0, **options
    )


def estimates(run, frame, station):
    rows = vsray.predict(run, frame[KEPT])
    return [wide(rows, column)[station] for column in ("value", "lower", "upper")]


def verdicts(run):
    return run.table("sensors").set_index("station")[["verdict", "fitness"]].T.to_dict("list")


def test_small_counts_keep_small_estimates_and_intervals(store):
    frame = streets(4, days=42, groups=1)
    random = np.random.default_rng(0)
    rate = np.where(frame.index < "2023-01-30", 0.1, 1.2)
    frame["s03"] = random.poisson(rate).clip(max=3)
    run = vsray.refit(plan_of(frame[:"2023-01-29"]), frame["2023-01-30":"2023-02-05"])

    later = frame["2023-02-06":]
    value, lower, upper = estimates(run, later, "s03")
    assert value.mean() == pytest.approx(later["s03"].mean(), abs=0.3)
    assert (upper - lower).mean() < 5
    assert later["s03"].between(lower, upper).mean() > 0.85


def test_verdicts_and_intervals_come_from_the_new_measurements(store):
    frame = streets(6, days=56, groups=1)
    frame.loc["2023-01-27":, "s03"] *= 0.4  # it moves within the plan's test period
    noise = np.random.default_rng(0).lognormal(0, 0.7, len(frame["2023-01-30":]))
    frame.loc["2023-01-30":, "s04"] *= noise
    plan = plan_of(frame[:"2023-01-29"])
    good = ["replaceable", "passes"]
    bad = ["poor", "fails GEH"]
    assert verdicts(plan).items() >= {"s03": bad, "s04": good, "s05": good}.items()

    run = vsray.refit(plan, frame["2023-01-30":"2023-02-12"].drop(columns="s05"))
    assert verdicts(run) == {"s03": good, "s04": bad, "s05": good}
    later = frame["2023-02-13":]
    for station in ("s03", "s04"):
        _, lower, upper = estimates(run, later, station)
        assert later[station].between(lower, upper).mean() > 0.85
    _, lower, upper = estimates(run, later, "s03")
    assert (upper - lower).mean() < 0.4 * later["s03"].mean()


def test_the_rest_of_the_last_training_day_is_new(store):
    frame = streets(4, days=8, step="10min", groups=1)
    plan = plan_of(frame[:"2023-01-09 05:50"])
    run = vsray.refit(plan, frame[:"2023-01-09 14:50"])
    assert run.table("sensors")[["readings", "verdict"]].to_numpy().tolist() == [
        [9 * 6, "cannot judge"]
    ]
    again = vsray.refit(run, frame)
    assert again.retrained == ["s03"]
    assert again.table("sensors")["readings"].tolist() == [9 * 6]


def test_each_refit_is_judged_by_the_plans_bound_and_limits(store):
    frame = streets(4, days=35, groups=1) / 10
    run = plan_of(frame[:"2023-01-22"], "no2", max_error="10%", hour_limit="900", year_limit=500)
    assert verdicts(run)["s03"] == ["within the bound", "untested"]
    frame["s03"] *= 2 * np.random.default_rng(0).lognormal(0, 0.2, len(frame))
    assert frame.loc["2023-01-30":, "s03"].max() > 200
    for last in ("2023-01-29", "2023-02-05"):
        run = vsray.refit(run, frame[:last])
        assert verdicts(run)["s03"] == ["breaks the bound", "untested"]


def test_sites_that_were_measured_at_different_times_are_retrained_together(store):
    frame = streets(5, days=49, groups=1)
    frame.loc["2023-01-30":, ["s03", "s04"]] *= [2, 0.5]
    campaign = frame["2023-01-30":"2023-02-09"].copy()
    campaign.loc["2023-02-06":, "s03"] = np.nan
    campaign.loc[:"2023-02-02", "s04"] = np.nan
    run = vsray.refit(plan_of(frame[:"2023-01-29"]), campaign)
    assert verdicts(run) == {station: ["replaceable", "passes"] for station in ("s03", "s04")}
    assert run.table("sensors")["last_measured"].tolist() == ["2023-02-05", "2023-02-09"]
    assert len(run.stored.predictor().parts) == 1
