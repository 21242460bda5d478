import json
from dataclasses import replace

import numpy as np
import pytest

from tests.networks import panel_of, places, streets
from vsray import UserError
from vsray.evaluation import metrics
from vsray.evaluation.splitters import (
    BlockedFolds,
    Fold,
    LaterInTime,
    NestedCrossValidation,
    NothingHeldOut,
)
from vsray.methods.estimators.ridge import Ridge
from vsray.modelling import serial
from vsray.modelling.evaluation import evaluate
from vsray.modelling.features import Recipe
from vsray.modelling.models import FOR_BACKUPS, PROFILE, candidates
from vsray.modelling.predictor import Predictor
from vsray.modelling.problem import Problem
from vsray.modelling.regression import Regression
from vsray.modelling.spatial import Spatial

LINEAR = [model for model in candidates(["auto"]) if not model.neural]


def problem_of(frame, variable="traffic_flow"):
    inputs, targets = panel_of(frame.iloc[:, :3], variable), panel_of(frame.iloc[:, 3:], variable)
    return Problem(inputs, targets, places=places(frame).set_index("station"))


def run(problem, models=LINEAR):
    return evaluate(problem, models, LaterInTime())


@pytest.fixture(scope="module")
def gappy():
    frame = streets(days=70)
    return problem_of(frame.mask(np.random.default_rng(0).random(frame.shape) < 0.03))


@pytest.fixture(scope="module", params=[*FOR_BACKUPS, "idw+ridge"])
def result(request, gappy):
    return run(gappy, candidates([request.param]))


@pytest.mark.slow
def test_intervals_hold_about_nine_in_ten(result):
    # An interpolator is far off at these stations, and its interval must also hold the estimate.
    most = 1 if "idw" in result.winner.name or isinstance(result.winner, Spatial) else 0.96
    assert 0.85 < metrics.coverage(result.tested, result.truth).mean() < most


def test_an_estimate_depends_on_a_finite_past_and_no_future(result, gappy):
    whole = result.final.predict(gappy.inputs)
    memory = result.final.fitted.memory(gappy.inputs.grid.step)
    part = result.final.predict(gappy.inputs[500 - memory : 600], memory)
    np.testing.assert_allclose(part.value.values, whole.value.values[500:600], rtol=1e-4)
    np.testing.assert_allclose(part.upper, whole.upper[500:600], rtol=1e-4)


def test_with_no_input_at_all_the_profile_remains(result, gappy):
    blind = result.final.predict(gappy.inputs.emptied())
    # An interpolator knows no target's own level, with inputs or without.
    known = max(
        metrics.mae(each, result.truth).mean()
        for each in (result.tested.value, result.test_estimate(PROFILE))
    )
    assert metrics.mae(blind.value, gappy.targets).mean() < 1.5 * known
    assert metrics.coverage(blind, gappy.targets).mean() > 0.82
    assert (blind.lower >= 0).all()


def test_a_predictor_survives_json_and_arrays(result, gappy):
    predictor = Predictor(gappy.inputs.grid.step, "UTC", {}, {}, (), {}, (result.final,))
    structure, arrays = serial.flatten(predictor)
    (restored,) = serial.restore(json.loads(json.dumps(structure)), arrays).predict(gappy.inputs)
    np.testing.assert_allclose(restored.lower, result.final.predict(gappy.inputs).lower, rtol=1e-5)


SPLITTERS = pytest.mark.parametrize(
    "splitter", [LaterInTime(), BlockedFolds(3, 24), NestedCrossValidation(3, 24)], ids=type
)


@pytest.fixture(scope="module")
def staggered():
    """Two targets that joined late, at about the same time, and one that left early."""
    frame = streets(days=70)
    frame.iloc[:1200, 3] = frame.iloc[:1210, 4] = frame.iloc[600:, 5] = np.nan
    return problem_of(frame)


@SPLITTERS
def test_test_readings_change_neither_the_choice_nor_their_own_estimates(staggered, splitter):
    models = [*LINEAR, *candidates(["profile+ridge"])]
    honest = evaluate(staggered, models, splitter)
    for number, fold in enumerate(honest.test):
        targets = staggered.targets
        is_tested = fold.truth.on(targets.grid).take(targets.channels).mask
        spoiled = replace(targets, values=np.where(is_tested, targets.values * 3, targets.values))
        other = evaluate(replace(staggered, targets=spoiled), models, splitter)
        if isinstance(splitter, NestedCrossValidation):
            # There, the other folds' models learn from this block, but their errors only choose.
            assert all(each.truth.mask.any() for each in other.test)
            same = [run.test[number].estimate(LINEAR[1], np.ones(1)) for run in (honest, other)]
            np.testing.assert_array_equal(same[0].values, same[1].values)
            continue
        for name, losses in honest.decision.losses.items():
            np.testing.assert_array_equal(losses.sums, other.decision.losses[name].sums)
        np.testing.assert_array_equal(honest.tested.upper, other.tested.upper)


@SPLITTERS
def test_every_target_is_tested_and_none_trains_during_anothers_test(staggered, splitter):
    result = evaluate(staggered, LINEAR, splitter)
    # A block of the whole record can hold all of a late joiner's readings, and then cannot test it.
    untested = 2 if isinstance(splitter, NestedCrossValidation) else 0
    assert result.truth.mask.any(axis=0)[untested:].all()
    assert metrics.coverage(result.tested, result.truth)[untested:].min() > 0.75
    for fold in (*result.validation, *result.test):
        trains = fold.known.targets.mask.any(axis=1)[fold.start :][: len(fold.truth.grid)]
        assert not (trains & fold.truth.mask.any(axis=1)).any()


def test_a_fold_that_overlaps_its_own_test_cannot_be_made(gappy):
    first = np.arange(6) == 0
    with pytest.raises(ValueError, match="trains at steps that it holds out"):
        Fold("leaky", gappy.targets.where(first), gappy.targets.where(~first))


class Abstains(Ridge):
    """It skips the rows that it finds hard."""

    def predict(self, state, features):
        estimate = super().predict(state, features)
        return np.where(np.abs(estimate) > 1, np.nan, estimate)


def test_a_model_that_skips_readings_is_refused(gappy):
    model = Regression("abstains", Recipe(), f"{__name__}:Abstains")
    with pytest.raises(UserError, match="abstains gives NaN"):
        run(gappy, [PROFILE, model]).winner  # noqa: B018


def test_targets_cannot_be_all_of_their_own_inputs(gappy):
    with pytest.raises(ValueError, match="one target at a time"):
        evaluate(Problem(gappy.targets, gappy.targets), LINEAR, LaterInTime())


def test_with_nothing_held_out_the_simplest_model_gets_a_wide_interval(gappy):
    final = evaluate(gappy, LINEAR, NothingHeldOut()).final
    assert final.fitted.model == PROFILE
    assert metrics.coverage(final.predict(gappy.inputs), gappy.targets).min() > 0.97


def test_useless_inputs_lose_to_the_profile():
    frame = streets()
    frame.iloc[:, :3] = np.random.default_rng(1).uniform(0, 500, (len(frame), 3))
    assert run(problem_of(frame)).final.fitted.model.name == "profile"


def test_directions_are_estimated_across_north():
    random, frame = np.random.default_rng(0), streets(5)
    frame[:] = (random.normal(0, 60, (len(frame), 1)) + random.normal(0, 5, frame.shape)) % 360
    result = run(problem_of(frame, "wind_direction"))
    assert metrics.mae(result.tested.value, result.truth).max() < 8
    assert metrics.coverage(result.tested, result.truth).min() > 0.8
