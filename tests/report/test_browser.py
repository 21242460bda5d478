import re

import pytest

import vsray
from tests.networks import node, places, streets
from tests.report.browser import needs_browser, opened
from vsray.studies.estimate.counts import trials

pytestmark = [needs_browser, pytest.mark.slow]
HOSTILE = '</script><img src=x id=injected><a href="x">'
AVERAGE = {"Average error": "mae", "Within their range": "coverage"}
PLAN = {
    "Error to expect": "expected_mae",
    "Error in the test": "mae",
    "With no sensors": "baseline_mae",
    "Within their range": "coverage",
}
TFT = {"models": "tft", "trials": 2, "window": 3, "space": "epochs=2,epoch_rows=200"}

CALIBRATION = {"RMSE": "rmse", "Linear regression": "linear_rmse", "R²": "r2"}
COUNTS = {"Sites": "sites", "Error of a step": "error", "Error of a mean": "error_of_mean"}
FURTHER_STUDIES = {
    "infer": (
        lambda town: vsray.infer(node(), variable="o3", inputs="raw", model="ridge"),
        AVERAGE | {"With the calendar alone": "calendar_mae"},
    ),
    "calibrate": (
        lambda town: vsray.calibrate(node(), reference="o3", inputs="raw", model="ridge"),
        CALIBRATION,
    ),
    "counts": (
        lambda town: vsray.estimate(
            "town", counts=town[24:72].add_prefix("at "), variable="traffic_flow"
        ),
        COUNTS,
    ),
    "rota": (
        lambda town: vsray.rota("plan", units=2),
        {"Units": "units", "Days for a round": "round_days"},
    ),
    "refit": (
        lambda town: vsray.refit("plan", town[-168:]),
        {"Error before": "mae_before", "Error now": "mae"},
    ),
}


def number(text):
    value = float(re.match(r"[\d,.]+", text)[0].replace(",", ""))
    return value / 100 if text.endswith("%") else value


@pytest.mark.parametrize(
    ("study", "options", "plots", "figures"),
    [
        ("select", {"keep": 3, "model": "ridge", "must_keep": [HOSTILE]}, 13, PLAN),
        ("impute", {"method": "linear,smoother"}, 3, AVERAGE | {"Filled": "filled"}),
        ("augment", {"generator": "copula", "count": 50}, 5, {"Windows": "windows"}),
        ("sweep", TFT, 10, {"Average error": "mae"}),
        ("density", {}, 6, {"Pairs": "pairs"}),
        ("info", {}, 3, {"Stations": "stations", "With a position": "positions"}),
        ("estimate", {"grid": 6}, 8, AVERAGE),
        ("estimate", {"station": [HOSTILE], "model": "ridge+idw"}, 3, AVERAGE),
    ],
)
def test_a_report_shows_its_json_contacts_nothing_and_keeps_text_text(
    store, tmp_path, study, options, plots, figures
):
    frame = streets().rename(columns={"s00": HOSTILE})
    run = getattr(vsray, study)(
        frame, stations=places(frame).assign(name=HOSTILE), variable="traffic_flow", **options
    )
    shown = opened(run.report, tmp_path)
    assert shown.console == shown.requests == []
    assert shown.page.count('js-plotly-plot"') == shown.page.count('class="plot-container') == plots
    assert re.search(r"<h1>(.*?)</h1>", shown.page)[1].startswith(run.finding[0][:12])
    for label, key in figures.items():
        assert number(shown.figures[label]) == pytest.approx(run.data[key], rel=0.005)
    assert "vehicles/h" in shown.page
    assert not re.search(r"<img|<a [^>]*href=\"x\"", shown.page)


@pytest.mark.parametrize("study", FURTHER_STUDIES)
def test_every_further_report_shows_its_json_and_contacts_nothing(
    town, tmp_path, monkeypatch, study
):
    monkeypatch.setattr(trials, "_TRIALS", 24)
    monkeypatch.setattr(trials, "_OTHER_TRIALS", 8)
    make, figures = FURTHER_STUDIES[study]
    run = make(town)
    shown = opened(run.report, tmp_path)
    assert shown.console == shown.requests == []
    for label, key in figures.items():
        assert number(shown.figures[label]) == pytest.approx(run.data[key], rel=0.01, abs=0.005)


def test_the_monitors_page_counts_the_alerts_of_its_json(town, tmp_path):
    week = town[-168:].copy()
    week[vsray.show("plan").kept[0]] = 0
    status = vsray.monitor("plan", week, output=tmp_path / "status.html")
    shown = opened(tmp_path / "status.html", tmp_path)
    assert shown.console == shown.requests == []
    assert [alert["state"] for alert in status.data["alerts"]] == ["new"]
    assert shown.figures == {
        "New alerts": "1",
        "Open from earlier": "0",
        "Acknowledged": "0",
        "Ended": "0",
    }
