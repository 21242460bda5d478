"""`estimate --counts`."""

import numpy as np
import pandas as pd
import pytest

import vsray
from tests.networks import panel_of, snapshot, streets, wide
from vsray import UserError
from vsray.modelling.models import for_counts
from vsray.studies.estimate.counts import trials

FLOW = {"variable": "traffic_flow"}
READINGS = streets(stations=18, days=70)
RECORD = READINGS[: 56 * 24]
SITES = list(READINGS.columns[12:])


@pytest.fixture(autouse=True)
def _city(store, monkeypatch):
    monkeypatch.setattr(trials, "_TRIALS", 48)
    monkeypatch.setattr(trials, "_OTHER_TRIALS", 16)
    vsray.ingest("city", RECORD.drop(columns=SITES), **FLOW)


def counts(days=2):
    """Each site is counted from the Tuesday of another week."""
    since = np.arange(len(RECORD))[:, None] - 24 * (1 + 7 * np.arange(len(SITES)))
    return RECORD[SITES].where((since >= 0) & (since < 24 * days)).dropna(how="all")


def test_two_days_give_a_series_of_known_error_that_predict_continues(tmp_path):
    run = vsray.estimate("city", counts=counts(), output=tmp_path / "out.parquet", **FLOW)
    rows = pd.read_parquet(tmp_path / "out.parquet")
    truth = RECORD[SITES]
    assert ((wide(rows) - truth).abs() / truth.mean()).mean().mean() == pytest.approx(
        run.error, rel=0.3
    )
    assert run.methods["borrowed"] < run.methods["factors"] / 2
    inside = (wide(rows, "lower") <= truth) & (truth <= wide(rows, "upper"))
    assert 0.85 < inside.mean().mean() < 0.97
    later = READINGS[len(RECORD) :]
    estimates = wide(vsray.predict(run, later.drop(columns=SITES)))
    assert ((estimates - later[SITES]).abs() / truth.mean()).mean().mean() < 1.5 * run.error

    by_days = run.table("other_counts").groupby(["method", "days"])["error_of_mean"].mean()
    assert by_days["factors", 14] < by_days["factors", 1]
    vsray.estimate("city", counts=counts(), output=tmp_path / "mean.csv", average="1y", **FLOW)
    means = pd.read_csv(tmp_path / "mean.csv").set_index("station")
    assert len(vsray.runs()) == 1
    np.testing.assert_allclose(means["daily"], 24 * truth.mean(), rtol=0.05)
    np.testing.assert_allclose(means["upper"], run.table("sites")["upper"], rtol=1e-4)
    assert (means["upper"] - means["lower"] < (rows["upper"] - rows["lower"]).mean()).all()


def test_counts_that_cannot_be_used_are_named_and_the_others_go_on():
    day = RECORD["s12"][24:48]
    odd = {"zeros": day * 0, "short": day[:3], "late": day.shift(100, "D"), "s00": day}
    odd["rare"] = RECORD["s12"][24:96:2]
    rows = pd.concat(odd, names=["station"]).rename("traffic_flow").reset_index()
    positions = pd.DataFrame({"station": ["s00"], "latitude": [40.4], "longitude": [-3.7]})
    run = vsray.estimate("city", counts=rows, sites=positions, model="factors", **FLOW)
    assert run.refused == {
        "late": "lies outside the period",
        "rare": "has a longer step than the study, which --step can match",
        "short": "is too short",
        "zeros": "is all zeros",
    }
    assert run.table("sites")[["station", "latitude"]].to_numpy().tolist() == [["s00", 40.4]]
    assert "is all zeros: zeros" in " ".join(run.risks)


def test_several_counts_of_a_site_are_taken_together():
    run = vsray.estimate("city", counts=[RECORD[["s12"]][24:48], RECORD[["s12"]][500:548]], **FLOW)
    assert run.table("sites")["days"].tolist() == [3]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"counts": counts() * 0}, "None of the counts can be used: s12 is all zeros"),
        ({"model": "ridge"}, "Choose from: borrowed, factors"),
        ({"grid": 4}, "exactly one"),
        ({"where": "station < 's03'"}, "need 4 permanent stations"),
        ({"average": "1y"}, "Name a file with -o"),
        ({"average": "15min", "output": "means.csv"}, "multiple of the run's step"),
    ],
)
def test_bad_requests(store, tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    before = snapshot(store)
    with pytest.raises(UserError, match=message):
        vsray.estimate("city", **{"counts": counts()} | options, **FLOW)
    assert snapshot(store) == before


def test_a_trial_learns_nothing_of_its_station_but_the_count():
    plan = trials.FoldPlan(["s00"], [np.arange(24, 72)], np.empty(0, int))
    spoiled = RECORD.copy()
    spoiled.iloc[72:, 0] *= 2
    (borrowed,) = models = for_counts(["borrowed"])
    honest, other = (trials.fit_fold(panel_of(each), plan, models)[0] for each in (RECORD, spoiled))
    np.testing.assert_array_equal(
        *(each.member_estimate(borrowed).values for each in (honest, other))
    )
    assert np.nanmean(other.truth.values) > 1.9 * np.nanmean(honest.truth.values)


def test_files_of_one_site_are_named_after_themselves_and_read_by_a_recipe(tmp_path):
    for site in ("s12", "s13"):
        RECORD[site][24:72].rename("count").to_csv(tmp_path / f"{site}.csv")
    recipe = tmp_path / "tubes.yaml"
    options = {"counts": tmp_path / "s1*.csv", "counts_format": recipe, "model": "factors"}
    began = []
    for ending in ("false", "true"):
        recipe.write_text(f"hour_ending: {ending}\n")
        sites = vsray.estimate("city", **options, **FLOW).table("sites")
        assert list(sites["station"]) == ["s12", "s13"]
        began.append(sites["began"][0][:13])
    assert began == ["2023-01-03T00", "2023-01-02T23"]
