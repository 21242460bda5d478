"""Plans that are given or begun from an earlier one, and plans side by side."""

import pytest

import vsray
from tests.networks import streets
from vsray import UserError

QUICK = {"variable": "traffic_flow", "model": "ridge", "resamples": 0}
HUDDLED = ["s00", "s03", "s06"]  # all in one neighbourhood


def test_a_list_of_stations_is_judged_as_a_plan(town, tmp_path):
    (tmp_path / "ours.txt").write_text("\n".join(HUDDLED))
    for given in ({"keep_only": HUDDLED}, {"keep_file": tmp_path / "ours.txt"}):
        assert vsray.select("town", **given, **QUICK).kept == HUDDLED
    with pytest.raises(UserError, match=r"\(--keep-only\) named 's33'"):
        vsray.select("town", keep_only="s00,s33", **QUICK)


@pytest.mark.parametrize("changes", [0, 1, 2])
def test_a_plan_changes_no_more_than_is_allowed(town, changes):
    vsray.select("town", keep_only=HUDDLED, name="ours", **QUICK)
    plan = vsray.select("town", start_from="ours", max_changes=changes, **QUICK)
    assert len(plan.kept) == 3
    assert len(set(plan.kept) - set(HUDDLED)) == changes


def test_plans_are_compared_over_the_whole_network(town, cli):
    vsray.ingest("town", stations=town.iloc[:0].T.assign(cost=100).rename_axis("station"))
    ours = vsray.select("town", keep_only=HUDDLED, name="ours", **QUICK)
    larger = vsray.select("town", keep=6, must_keep=HUDDLED, name="larger", **QUICK)
    reply = cli("compare", "ours", "larger", "--json").json
    plans = {plan["run"]: plan for plan in reply["plans"]}
    assert plans["ours"]["network_expected_mae"] == pytest.approx(ours.expected_mae * 6 / 9)
    assert plans["larger"]["network_mae"] == pytest.approx(larger.mae * 3 / 9)
    assert [plan["cost"] for plan in plans.values()] == [300, 600]
    added = set(larger.kept) - set(HUDDLED)
    assert reply["differing"] == {name: {"ours": "retire", "larger": "keep"} for name in added}
    assert reply["risks"]["ours"] == ours.risks
    assert "Kept by larger, but not by every plan" in cli("compare", "ours", "larger").out


def test_plans_of_different_networks_are_refused(town):
    vsray.ingest("other", streets(stations=4).add_prefix("x"), variable="traffic_flow")
    vsray.select("other", keep=2, name="theirs", **QUICK)
    with pytest.raises(UserError, match="different networks"):
        vsray.compare("plan", "theirs")
    with pytest.raises(UserError, match="different networks"):
        vsray.select("town", start_from="theirs", max_changes=1, **QUICK)


def test_a_refit_keeps_the_risks_of_its_plan(town, cli):
    vsray.refit("plan", town[-168:], name="renewed")
    risks = cli("compare", "plan", "renewed").out.partition("Risks of renewed")[2]
    assert all(risk in risks for risk in vsray.show("plan").risks)
    assert "matters most" in risks
