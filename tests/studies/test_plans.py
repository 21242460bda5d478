"""What makes a selection a plan: constraints, whole stations, resilience and fitness for
purpose."""

import json

import numpy as np
import pandas as pd
import pytest

import vsray
from tests.networks import places, streets, wide
from vsray import UserError

QUICK = {"variable": "traffic_flow", "model": "ridge", "resamples": 0}


@pytest.fixture
def priced(town):
    """Each neighbourhood has stations that cost 100, 200 and 300."""
    listed = places(town).assign(
        cost=100 * (1 + np.arange(9) // 3), kind=["urban"] * 8 + ["Motorway"], care=[9, 0, 0] * 3
    )
    vsray.ingest("town", stations=listed)
    return listed.set_index("station")


def test_a_budget_buys_the_cheap_one_of_each_kind(priced, cli):
    found = cli(
        "select",
        "town",
        "--variable",
        "traffic_flow",
        "--budget",
        350,
        "--model",
        "ridge",
        "--json",
    ).json
    assert found["kept"] == ["s00", "s01", "s02"]
    assert (found["cost"], found["saving"]) == (300, 1500)
    run = vsray.show(found["run"])
    plan = run.table("plan").set_index("station")
    assert (plan["chosen_share"] == (plan["decision"] == "keep")).all()
    assert plan.loc["s00", "failure_worst_rise"] > 1
    assert set(plan.loc["s00", "failure_hurts"].split(", ")[:2]) == {"s03", "s06"}
    assert len(json.loads(run.stored.file("plan.geojson").read())["features"]) == 9
    assert run.stored.file("plan.csv").read().startswith(b"station,")
    assert set(run.table("breakdown")["by"]) == {"season", "hour", "day", "month since training"}


@pytest.mark.parametrize("selector", ["conditional-variance", "variance"])
def test_groups_and_weights_steer_the_plan(priced, selector):
    run = vsray.select(
        "town",
        keep=3,
        at_least="kind:motorway=1",
        at_most={"district": 2},
        weight="care",
        selector=selector,
        **QUICK,
    )
    assert sorted(priced.loc[run.kept, "district"]) == [0, 0, 2]
    assert "s08" in run.kept


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"budget": 250, "at_least": "district:0=2"}, "--at-least 2 in district 0; --budget 250"),
        ({"keep": 2, "at_least": "district=1"}, "district 2; --keep 2"),
        ({"budget": 250, "must_keep": "s08"}, r"--budget 250; --must-keep \(s08\)"),
        ({"max_error": "8%", "budget": 250}, "--budget 250; .*--max-error 8%"),
        ({"keep": 2, "cost": "kind"}, "needs a number"),
        ({"keep": 2, "at_most": "kind:rural=1"}, "no value of kind"),
        ({"keep": 2, "survive_failure": True}, "needs --max-error"),
    ],
)
def test_an_impossible_request_names_what_clashes(priced, options, message):
    with pytest.raises(UserError, match=message):
        vsray.select("town", **QUICK, **options)


def test_a_resilient_plan_holds_its_bound_after_any_failure(town):
    run = vsray.select("town", max_error="9%", survive_failure=True, **QUICK)
    assert len(run.kept) == 6
    week = town[-168:]
    for failed in run.kept:
        estimate = wide(vsray.predict(run, week[run.kept].drop(columns=failed)))
        assert ((estimate - week[run.retired]).abs().mean() < 0.09 * week[run.retired].mean()).all()


@pytest.mark.slow
def test_a_station_is_only_as_replaceable_as_its_worst_instrument(store):
    flow = streets(stations=6, groups=2)
    load = (streets(stations=6, groups=2, seed=1) / 20).clip(0, 100)
    load["s05"] = np.random.default_rng(0).uniform(0, 100, len(load))
    rows = pd.DataFrame(
        {"traffic_flow": flow.stack(), "traffic_load": load.drop(columns="s00").stack()}
    )
    vsray.ingest("both", rows.rename_axis(["time", "station"]))
    alone = vsray.select("both", keep=2, must_retire="s05", **QUICK)
    assert alone.other_instruments["s05"] == ["traffic_load"]
    assert alone.table("plan").set_index("station").loc["s05", "verdict"] == "replaceable"
    whole = vsray.select(
        "both", keep=2, must_retire="s05", **QUICK | {"variable": "all", "resamples": 2}
    )
    assert list(whole.table("plan").set_index("station").loc["s05", ["verdict", "limiting"]]) == [
        "poor",
        "traffic_load",
    ]
    assert "s00" not in whole.kept
    assert set(vsray.predict(whole, dataset="both")["variable"]) == {"traffic_flow", "traffic_load"}
    assert (
        "s05"
        in vsray.select(
            "both", max_error="15%", **QUICK | {"variable": "traffic_flow,traffic_load"}
        ).kept
    )


def test_only_a_broken_station_that_the_plan_needs_is_worth_repairing(store):
    frame = streets().drop(columns=["s05", "s08"])
    frame.loc["2023-01-26":, ["s00", "s01", "s04", "s07"]] = np.nan
    run = vsray.select(frame, keep=3, **QUICK)
    assert run.worth_repairing == ["s01", "s04", "s07"]
    assert "s00" in run.silent


def test_exceedances_are_caught_missed_or_untested(store):
    air = streets(stations=4, groups=1, days=56)
    air = air / air.mean() * [30, 30, 30, 5]
    air.iloc[100:103, :2] *= (
        200 / air.iloc[100:103, :1].to_numpy() * 1.5
    )  # an episode that the kept one sees
    air.iloc[200:203, 2] = [150, 210, 160]  # and a local one, early in the record
    run = vsray.select(air, keep=1, must_keep="s00", hour_limit=140, **QUICK | {"variable": "no2"})
    sensors = run.table("sensors").set_index("station").loc[["s01", "s02", "s03"]]
    assert list(sensors["fitness"]) == ["passes", "misses exceedances", "untested"]
    assert sensors.loc["s02", "verdict"] != "replaceable"
    assert list(sensors["exceedances"]) == list((air > 140).sum()[1:])
    assert sensors["annual_mean"].isna().all()


def test_holidays_come_from_the_zone_and_help(store):
    frame = streets(stations=3, days=140, start="2023-01-02")
    frame.loc["2023-05-01"] *= 0.7  # a Monday off in Spain
    vsray.ingest("spain", frame, variable="traffic_flow", timezone="Europe/Madrid")
    errors = []
    for holidays in (None, "none"):
        run = vsray.select("spain", keep=1, holidays=holidays, **QUICK | {"model": "profile"})
        errors.append(wide(vsray.predict(run, frame.loc["2023-05-01"])).mean(axis=None))
    assert errors[0] == pytest.approx(0.7 * errors[1], rel=0.1)
    with pytest.raises(UserError, match="ISO 3166"):
        vsray.ingest("spain", holidays="Spain!")
