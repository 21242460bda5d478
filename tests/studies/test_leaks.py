"""No study learns from the readings that test it, even beside a station that joined late.

Each study runs twice. The second time its held-out readings are corrupted, which must change its
test errors and nothing that it fitted or chose before the test.
"""

import numpy as np
import pandas as pd
import pytest

import vsray
from tests.networks import panel_of, places, streets
from vsray.evaluation.outages import GapSettings
from vsray.evaluation.splits import before_test
from vsray.evaluation.splitters import EveryFourthStretch

FLOW = {"variable": "traffic_flow"}
LATE = "s05"
STEPS = 24 * 28


def network():
    """The late station trains at steps that test the others."""
    frame = streets(stations=6, groups=2)
    frame.loc[frame.index[:445], LATE] = np.nan
    return frame


def last_fifths(frame):
    panel = panel_of(frame)
    return panel.mask & ~before_test(panel).mask


def corrupted(frame, held_out):
    """The noise is too mild for a quality check to set the readings aside."""
    noise = np.random.default_rng(0).uniform(0.5, 1.1, frame.shape)
    return frame.mask(held_out, (frame * noise).round())


def ingest(name, frame):
    vsray.ingest(name, frame, stations=places(frame), **FLOW)
    ozone = streets(stations=6, groups=2)  # an input that is never corrupted
    vsray.ingest(name, np.sqrt(ozone * 9).round(1), variable="o3")


def validation_of_the_early_stations(run):
    """The late station's inputs include the others' test readings, so its errors may change."""
    scores = run.table("scores").dropna(subset="station")
    scores = scores.query("period == 'validation' and station != @LATE")
    return scores.set_index(["station", "method", "metric"])["value"].sort_index()


def winners(run):
    return run.table("sensors").query("station != @LATE").set_index("station")["model"].sort_index()


def select(dataset):
    run = vsray.select(dataset, keep=2, model="ridge,ridge-mlp", resamples=0, **FLOW)
    curve = run.table("curve")[["selector", "kept", "mae", "relative_mae"]]
    choices = [pd.Series(run.kept), curve, validation_of_the_early_stations(run)]
    return run.mae, [*choices, winners(run)]


def bounded_plan(dataset):
    options = {"max_error": "9%", "inputs": "o3", "model": "ridge-robust", "resamples": 0}
    run = vsray.select(dataset, **options, **FLOW)
    return run.mae, [pd.Series(run.kept), validation_of_the_early_stations(run)]


def backups(dataset):
    run = vsray.estimate(dataset, station=f"s01,{LATE}", model="ridge,idw+ridge", **FLOW)
    weights = run.table("weights").query("station != @LATE")
    return run.mae, [validation_of_the_early_stations(run), winners(run), weights]


def infer(dataset):
    run = vsray.infer(dataset, inputs="o3", model="ridge,ridge-mlp", **FLOW)
    return run.mae, [validation_of_the_early_stations(run), winners(run)]


def sweep(dataset):
    run = vsray.sweep(dataset, models="ridge,forest", space="trees=2", trials=3, window=2, **FLOW)
    return run.mae, [validation_of_the_early_stations(run), winners(run)]


def calibrate(dataset):
    run = vsray.calibrate(dataset, reference="traffic_flow", inputs="o3", model="ridge", folds=2)
    choices = run.table("sensors")[["station", "model", "offset_hours", "validation_rmse"]]
    return run.rmse, [choices, run.table("held_out").drop(columns="measured")]


def impute(dataset):
    run = vsray.impute(dataset, method="linear,smoother", using="cross-station", **FLOW)
    return run.mae, [run.table("filled")[["time", "station", "method"]]]


def hidden_outages(frame):
    panel = panel_of(frame)
    return panel.mask & ~GapSettings().with_outages(panel, frame.shape[1]).mask


def augment(dataset):
    run = vsray.augment(dataset, generator="kde", window="6h", count=50, **FLOW)
    return list(run.table("scores")["value"]), [run.table("synthetic")]


def every_fourth_stretch(frame):
    (fold,) = EveryFourthStretch(42).test(panel_of(frame))
    return fold.held_out.mask


@pytest.mark.parametrize(
    ("study", "held_out"),
    [
        (select, last_fifths),
        (bounded_plan, last_fifths),
        (backups, last_fifths),
        (infer, last_fifths),
        (sweep, last_fifths),
        (calibrate, last_fifths),
        (impute, hidden_outages),
        (augment, every_fourth_stretch),
    ],
)
@pytest.mark.slow
def test_held_out_readings_change_no_choice(store, study, held_out):
    honest = network()
    ingest("honest", honest)
    ingest("corrupted", corrupted(honest, held_out(honest)))
    errors, choices = study("honest")
    other_errors, other_choices = study("corrupted")
    assert errors != other_errors
    for choice, other in zip(choices, other_choices, strict=True):
        assert len(choice)
        pd.testing.assert_frame_equal(pd.DataFrame(choice), pd.DataFrame(other), rtol=1e-5)


def test_a_left_out_station_is_estimated_without_its_readings(store):
    honest = network()
    biases = []
    for name, offset in (("honest", 0), ("corrupted", 40)):
        ingest(name, honest.assign(s01=honest["s01"] + offset))
        run = vsray.estimate(name, grid=2, model="kriging", **FLOW)
        biases.append(run.table("sensors").set_index("station")["bias"]["s01"])
    assert abs(biases[1] - biases[0]) == pytest.approx(40, rel=1e-3)


def test_a_refit_is_scored_on_measurements_that_it_did_not_learn(store):
    """If the estimates stay, readings that lie above them all add to the error one for one."""
    ingest("town", network())
    plan = vsray.select("town", keep=2, model="ridge", resamples=0, **FLOW)
    site = plan.retired[0]
    errors = []
    for offset in (300, 340):
        campaign = streets(stations=6, groups=2, days=35)[STEPS:]
        campaign.loc[campaign.index[117:], site] += offset
        sensors = vsray.refit(plan.run, campaign).table("sensors")
        errors.append(sensors.set_index("station")["mae"][site])
    assert errors[1] - errors[0] == pytest.approx(40, rel=1e-3)
