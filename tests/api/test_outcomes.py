import pickle

import numpy as np
import plotly.graph_objects as go
import pytest

import vsray
from vsray import Outcome, UserError
from vsray.report.page import Page, Section
from vsray.results.monitor_tables import tables_of

FIFTH_WEEK = slice(28 * 24, None)


def test_an_outcome_lists_its_attributes_and_tables(town):
    plan = vsray.show("plan")
    assert {"kept", "mae", "report", "plot", "table"} <= set(dir(plan))
    assert {"sensors", "scores"} <= set(plan.table_names)
    assert "<code>sensors</code>" in plan._repr_html_()
    with pytest.raises(UserError, match="Did you mean 'sensors'"):
        plan.table("sensor")


def test_an_outcome_stands_for_its_run_and_store(town, monkeypatch, tmp_path):
    plan = vsray.show("plan")
    monkeypatch.setenv("VSRAY_STORE", str(tmp_path / "another"))
    assert set(vsray.compare(plan)["run"]) == {"plan"}
    with pytest.raises(UserError, match="has no run"):
        vsray.show(Outcome(["Flagged."]))


def test_a_notebook_shows_users_text_as_text():
    shown = Outcome(["Keep <b>1</b>", "<script>x</script>"], {"<i>": 1})._repr_html_()
    assert "&lt;b&gt;1" in shown
    assert not any(tag in shown for tag in ("<b>", "<script>", "<i>"))


def test_the_plot_is_the_reports_first_picture():
    name = 'O\'Connell "St" <north> & más'
    first = go.Figure(go.Scatter(y=[1, 2], name=name), {"height": 200})
    second = go.Figure(go.Bar(y=[3]), {"height": 200})
    page = Page("Title", ["Finding"], "", sections=[Section("Plots", plots=[first, second])])
    (trace,) = Outcome([], make_report=page.html).plot().data
    assert (trace.name, trace.y) == (name, (1, 2))


def test_a_stored_plan_has_a_plot(town):
    figure = vsray.show("plan").plot()
    assert isinstance(figure, go.Figure)
    assert figure.data


def test_an_outcome_without_a_picture_or_tables_says_so():
    with pytest.raises(UserError, match="has no picture"):
        Outcome(["Flagged."]).plot()
    with pytest.raises(UserError, match="its report has none"):
        Outcome([], make_report=Page("Title", ["Finding"], "").html).plot()
    with pytest.raises(UserError, match="has no tables"):
        Outcome(["Flagged."]).table("sensors")


def test_monitor_has_tables_and_a_plot(town):
    kept = vsray.show("plan").kept
    quiet = vsray.monitor("plan", town[FIFTH_WEEK][kept])
    faulty = vsray.monitor("plan", town[FIFTH_WEEK].assign(**{kept[0]: np.nan}))

    alerts = faulty.table("alerts")
    assert alerts["message"].tolist() == [alert["message"] for alert in faulty.alerts]
    assert alerts.query("kind == 'dead'")["station"].tolist() == [kept[0]]
    assert alerts["detected"].dt.year.tolist() == [2023] * len(alerts)
    assert sorted(faulty.table("sensors")["station"]) == sorted(kept)
    assert len(faulty.table("spot_checks")) == 6
    for name in ("alerts", "spot_checks"):
        empty = quiet.table(name)
        assert empty.empty
        assert empty.dtypes.equals(faulty.table(name).dtypes)
    assert pickle.loads(pickle.dumps(quiet)).plot().data


def test_a_new_key_of_monitor_becomes_a_column():
    lists = {"outages": [], "sensors": [], "spot_checks": [], "measure_next": []}
    alerts = tables_of(lists | {"alerts": [{"station": "a", "is_new": True}]})["alerts"]
    assert alerts["is_new"].tolist() == [True]
