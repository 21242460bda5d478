import json
from dataclasses import replace

import numpy as np
import pytest

from tests.networks import panel_of, places, streets
from vsray.evaluation import metrics
from vsray.evaluation.splits import Role, later_in_time
from vsray.modelling import serial
from vsray.modelling.contest import Contest
from vsray.modelling.models import FOR_BACKUPS, PROFILE, candidates
from vsray.modelling.predictor import Predictor
from vsray.modelling.problem import Problem
from vsray.modelling.spatial import Spatial

LINEAR = [model for model in candidates(["auto"]) if not model.neural]


def problem_of(frame, variable="traffic_flow"):
    inputs, targets = panel_of(frame.iloc[:, :3], variable), panel_of(frame.iloc[:, 3:], variable)
    return Problem(
        inputs, targets, later_in_time(targets), places=places(frame).set_index("station")
    )


def run(problem, models=LINEAR):
    return Contest(problem, models, np.ones(len(problem.targets.channels)), 0)


@pytest.fixture(scope="module")
def gappy():
    frame = streets(days=70)
    return problem_of(frame.mask(np.random.default_rng(0).random(frame.shape) < 0.03))


@pytest.fixture(scope="module", params=[*FOR_BACKUPS, "idw+ridge"])
def result(request, gappy):
    return run(gappy, candidates([request.param]))


def test_intervals_hold_about_nine_in_ten(result):
    # An interpolator is far off at these stations, and its interval must also hold the estimate.
    most = 1 if "idw" in result.winner.name or isinstance(result.winner, Spatial) else 0.96
    assert 0.85 < metrics.coverage(result.tested, result.test.truth).mean() < most


def test_an_estimate_depends_on_a_finite_past_and_no_future(result, gappy):
    whole = result.final.predict(gappy.inputs)
    memory = result.final.fitted.memory(gappy.inputs.grid.step)
    part = result.final.predict(gappy.inputs[500 - memory : 600], memory)
    np.testing.assert_allclose(part.value.values, whole.value.values[500:600], rtol=1e-4)
    np.testing.assert_allclose(part.upper, whole.upper[500:600], rtol=1e-4)


def test_with_no_input_at_all_the_profile_remains(result, gappy):
    blind = result.final.predict(gappy.inputs.where(np.array(False)))
    # An interpolator knows no target's own level, with inputs or without.
    known = max(
        metrics.mae(each, result.test.truth).mean()
        for each in (result.tested.value, result.estimate(result.test, PROFILE))
    )
    assert metrics.mae(blind.value, gappy.targets).mean() < 1.5 * known
    assert metrics.coverage(blind, gappy.targets).mean() > 0.82
    assert (blind.lower >= 0).all()


def test_a_predictor_survives_json_and_arrays(result, gappy):
    predictor = Predictor(gappy.inputs.grid.step, "UTC", {}, {}, (), {}, (result.final,))
    structure, arrays = serial.flatten(predictor)
    (restored,) = serial.restore(json.loads(json.dumps(structure)), arrays).predict(gappy.inputs)
    np.testing.assert_allclose(restored.lower, result.final.predict(gappy.inputs).lower, rtol=1e-5)


def test_test_readings_change_neither_the_choice_nor_their_own_estimates(gappy):
    spoiled = np.where(gappy.roles == Role.TEST, gappy.targets.values * 3, gappy.targets.values)
    honest, other = run(gappy), run(replace(gappy, targets=replace(gappy.targets, values=spoiled)))
    np.testing.assert_equal(honest.validation_errors, other.validation_errors)
    np.testing.assert_array_equal(honest.tested.upper, other.tested.upper)


def test_useless_inputs_lose_to_the_profile():
    frame = streets()
    frame.iloc[:, :3] = np.random.default_rng(1).uniform(0, 500, (len(frame), 3))
    assert run(problem_of(frame)).final.fitted.model.name == "profile"


def test_directions_are_estimated_across_north():
    random, frame = np.random.default_rng(0), streets(5)
    frame[:] = (random.normal(0, 60, (len(frame), 1)) + random.normal(0, 5, frame.shape)) % 360
    result = run(problem_of(frame, "wind_direction"))
    assert metrics.mae(result.tested.value, result.test.truth).max() < 8
    assert metrics.coverage(result.tested, result.test.truth).min() > 0.8


def test_a_horizon_hides_the_present():
    panel = panel_of(streets(3))
    forecast = run(
        Problem(panel, panel, later_in_time(panel), horizon=1), candidates(["ridge"])
    ).final
    changed = replace(
        panel, values=np.where(np.arange(672)[:, None] >= 400, np.float32(7), panel.values)
    )
    before, after = (forecast.predict(inputs).value.values for inputs in (panel, changed))
    np.testing.assert_allclose(before[:401], after[:401], rtol=1e-6)
    assert np.abs(before[401] - after[401]).min() > 1
