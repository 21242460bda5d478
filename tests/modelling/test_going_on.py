"""A network goes on from an earlier fit, but never from one that saw its held-out readings."""

from dataclasses import replace

import numpy as np
import pytest

from tests.networks import panel_of, streets
from vsray.evaluation.splitters import BlockedFolds, LaterInTime, NestedCrossValidation
from vsray.modelling.evaluation import evaluate
from vsray.modelling.features import Scaler
from vsray.modelling.models import single
from vsray.modelling.problem import Problem
from vsray.network.panel import Panel

NETWORK = replace(single("ridge-mlp"), settings={"hidden": (8,), "steps": 9})
FRAME = streets(6, days=21)
PROBLEM = Problem(panel_of(FRAME.iloc[:, :3]), panel_of(FRAME.iloc[:, 3:]))


@pytest.mark.parametrize(
    "splitter", [LaterInTime(), BlockedFolds(3, 6), NestedCrossValidation(3, 6)], ids=type
)
def test_a_folds_network_knows_nothing_of_the_readings_that_it_holds_out(splitter):
    honest = evaluate(PROBLEM, [NETWORK], splitter)
    for number, fold in enumerate(honest.test):
        targets = PROBLEM.targets
        is_tested = fold.truth.on(targets.grid).mask
        spoiled = replace(targets, values=np.where(is_tested, targets.values * 3, targets.values))
        other = evaluate(replace(PROBLEM, targets=spoiled), [NETWORK], splitter).test[number]
        np.testing.assert_array_equal(
            fold.member_estimate(NETWORK).values, other.member_estimate(NETWORK).values
        )


def test_folds_go_on_from_a_start_with_more_targets_and_the_final_network_does_not():
    frozen = replace(NETWORK, settings=NETWORK.settings | {"rate": 0})
    start = NETWORK.fit(PROBLEM, seed=1)
    fewer = replace(PROBLEM, targets=PROBLEM.targets.at(["s05", "s03"]))
    evaluation = evaluate(fewer, [frozen], LaterInTime(), start=start)
    tested = evaluation.held_back(evaluation.test[0]).fitted
    np.testing.assert_array_equal(tested.state["layer0"], start.state["layer0"])
    np.testing.assert_array_equal(tested.state["layer1"], start.state["layer1"][:, [2, 0]])
    assert not evaluation.final_fit.state["layer1"].any()


def test_some_channels_have_the_columns_that_they_would_have_alone():
    panel = Panel.joined([PROBLEM.targets, panel_of(FRAME.iloc[:, :3] % 360, "wind_direction")])
    some = panel.take([panel.channels[number] for number in (5, 1, 3)])
    whole = Scaler.fitted(panel, root=True)
    columns = whole.columns_of(some.channels)
    np.testing.assert_allclose(whole.mean[columns], Scaler.fitted(some, root=True).mean, rtol=1e-5)
