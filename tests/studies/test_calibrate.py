import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

import vsray
from tests.networks import node, panel_of
from vsray import UserError
from vsray.evaluation.standards import SENSOR_TARGETS, geh
from vsray.network.panel import Panel
from vsray.studies.calibrate.collocation import collocate

INPUTS = ["raw", "temperature", "humidity"]
FIT = {"reference": "o3", "inputs": INPUTS}


def test_a_bent_sensor_is_corrected_and_odd_inputs_are_marked(cli, tmp_path):
    whole = node(days=36)
    past, later = whole[:720], whole[720:].copy()
    past.to_csv(tmp_path / "node.csv")
    vsray.ingest("site", tmp_path / "node.csv")
    found = cli(
        "calibrate",
        "site",
        "--reference",
        "o3",
        "--inputs",
        ",".join(INPUTS),
        "--name",
        "fit",
        "--json",
    ).json
    line = LinearRegression().fit(past[:576][INPUTS], past[:576]["o3"])
    expected = np.sqrt(np.mean((line.predict(past[576:][INPUTS]) - past[576:]["o3"]) ** 2))
    assert found["linear_rmse"] == pytest.approx(expected, rel=1e-3)
    assert found["rmse"] < 0.6 * expected
    assert (found["offset_hours"], found["targets"][0]["verdict"]) == (
        {"node": 0},
        "meets all four",
    )

    later.iloc[50, 2], later.iloc[60:70, 1] = 55, np.nan
    later[INPUTS].to_csv(tmp_path / "july.csv")
    rows = vsray.predict("fit", tmp_path / "july.csv").set_axis(later.index)
    assert (rows["value"] - later["o3"]).abs().median() < found["rmse"]
    assert rows["outside"].iloc[50]
    assert rows["outside"].mean() < 0.1
    width = rows["upper"] - rows["lower"]
    assert width.iloc[60:70].min() > 3 * width.median()
    with pytest.raises(UserError, match="no raw"):
        vsray.predict("fit", later[INPUTS[1:]])


@pytest.mark.slow
def test_many_nodes_with_their_own_clocks_and_a_reference_elsewhere(store):
    straight = node(bend=0)
    fine = straight.rename(columns={"o3": "truth", "raw": "o3"}).assign(
        o3=lambda rows: rows["o3"] - 150
    )
    fine = fine[["o3", "temperature"]].resample("15min").ffill()
    nodes = {"a": fine, "b": fine.shift(2, "h"), "c": fine[:100]}
    vsray.ingest("nodes", pd.concat(nodes, names=["station"]))
    vsray.ingest("official", straight[["o3"]])
    run = vsray.calibrate(
        "nodes", reference="o3", inputs="o3,temperature", reference_dataset="official"
    )
    assert run.offset_hours == {"a": 0, "b": 2}
    assert run.models == {"linear": 2}
    assert run.rmse < 2
    assert "too short" in run.skipped["c"]
    assert [row["verdict"][:5] for row in run.targets[:2]] == ["misse", "meets"]
    outcome = vsray.predict(run, dataset="nodes", output=store / "out.csv")
    assert "scores" not in outcome.data  # the raw o3 is no truth


def test_a_reference_is_no_node_and_is_judged_in_its_own_unit(store):
    official = node(bend=0).rename(columns={"o3": "ref (ppb)"})[["ref (ppb)", "temperature"]]
    cheap = official + np.random.default_rng(0).normal(0, [7, 0], official.shape)
    both = pd.concat({"cheap": cheap, "official": official}, names=["station"])
    options = {"reference_station": "official", "pollutant": "o3", "model": "linear"}
    run = vsray.calibrate(both, reference="ref", inputs="ref,temperature", **options)
    assert run.nodes == 1
    assert run.targets[0]["rmse"] == pytest.approx(run.rmse, rel=1e-3)


@pytest.mark.slow
def test_named_models_are_all_kept_with_and_without_a_generator(store):
    frame = node()
    options = {"model": "gru", "settings": "epochs=4", "folds": 2, **FIT}
    run = vsray.calibrate(frame, augment="none,kde", **options)
    generators = {"linear": "", "gru": "", "gru with kde": "kde"}
    assert run.alternatives == list(run.methods) == list(generators)
    assert max(run.methods.values()) < frame["o3"].std() / 2

    inputs = Panel.joined(
        [panel_of(frame[[name]].set_axis(list(run.offset_hours), axis=1), name) for name in INPUTS]
    )
    estimates = {}
    for name, generator in generators.items():
        (final,) = run.stored.predictor(name).parts
        (held_back,) = run.stored.held_back(name).parts
        assert (final.fitted.model.name, final.fitted.model.generator) == (name, generator)
        # The twin is the very model that was scored, and the kept one has learned more since.
        tested = held_back.predict(inputs, 576).value.values[:, 0]
        rmse = np.sqrt(np.mean((tested - frame["o3"][576:]) ** 2))
        assert rmse == pytest.approx(run.methods[name], rel=1e-4)
        estimates[name] = vsray.predict(run, frame[INPUTS], model=name)["value"].to_numpy()
        assert np.abs(estimates[name][576:] - tested).mean() > 0.01

    line = LinearRegression().fit(frame[INPUTS], frame["o3"])
    np.testing.assert_allclose(estimates["linear"], line.predict(frame[INPUTS]).clip(0), atol=0.05)
    # Synthetic windows change the model that asks for them, and no other.
    assert 0.01 < np.abs(estimates["gru"] - estimates["gru with kde"]).mean() < 8
    assert vsray.calibrate(frame, **options).methods["gru"] == run.methods["gru"]


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (node(days=2), {}, "too short"),
        (node().assign(o3=40.0), {}, "constant"),
        (node().drop(columns="raw"), {}, "no variable .* 'raw'"),
        (node(), {"inputs": "o3,raw"}, "its own --inputs"),
        (node(), {"model": "tfft"}, "Did you mean 'tft'"),
        (node(), {"settings": "epochs=3"}, "no setting"),
    ],
)
def test_mistakes_are_named(store, frame, options, message):
    with pytest.raises(UserError, match=message):
        vsray.calibrate(frame, **FIT | options)


def test_the_test_period_decides_nothing(store):
    honest = node()
    corrupted = honest.copy()
    corrupted.iloc[576:, 0] = np.roll(honest["o3"].iloc[576:], 3) + 20
    first, second = (
        vsray.calibrate(frame, model="ridge", folds=2, **FIT) for frame in (honest, corrupted)
    )
    assert second.rmse > 5 * first.rmse
    choices = ["model", "offset_hours", "validation_rmse"]
    assert first.table("sensors")[choices].equals(second.table("sensors")[choices])
    estimates = [
        run.table("held_out").drop(columns=["station", "measured"]) for run in (first, second)
    ]
    pd.testing.assert_frame_equal(*estimates)


def test_a_fifth_of_the_readings_is_tested_however_they_are_spread(store):
    frame = node(days=15)
    row = np.arange(len(frame))
    frame["o3"] = frame["o3"].where((row % 8 == 0) | (row >= 292))
    run = vsray.calibrate(frame, model="linear", folds=2, step="1h", **FIT)
    assert run.table("held_out")["measured"].count() == frame["o3"].count() / 5
    assert run.table("sensors")["validation_rmse"].notna().all()


@pytest.mark.parametrize("ahead", [0, 2, -3])
def test_the_reference_is_put_on_the_nodes_clock(ahead):
    frame = node(days=10)
    signal = panel_of(frame[["raw"]].shift(ahead), "raw")
    collocation = collocate(None, panel_of(frame[["o3"]], "o3"), signal)
    assert collocation.offset == ahead
    expected = frame["o3"].shift(ahead).dropna()
    np.testing.assert_allclose(collocation.problem.targets.values[:, 0], expected, rtol=1e-6)


def test_a_node_that_never_meets_its_reference_gets_a_reason():
    frame = node(days=10)
    reference = panel_of(frame[["o3"]].shift(120), "o3")
    assert "too short: 0 steps" in collocate(None, reference, panel_of(frame[["raw"]].shift(-120)))


def test_the_standards_agree_with_hand_calculations():
    np.testing.assert_allclose(geh(np.array([120.0, 0]), np.array([80.0, 0])), [4, 0])
    truth = node()[["o3"]]
    check = SENSOR_TARGETS["o3"].judge("o3", panel_of(1.3 * truth + 4, "o3"), panel_of(truth, "o3"))
    assert (check.slope, check.intercept) == pytest.approx((1.3, 4 / 1.995), rel=1e-3)
    assert check.missed == ("slope", "RMSE")
    assert check.row()["verdict"] == "misses slope, RMSE"
    assert SENSOR_TARGETS["pm25"].judge("pm25", *[panel_of(truth, "pm25")] * 2).averages == 30
