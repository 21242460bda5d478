"""Every kind of model gives the same through its device's graph as through `predict`."""

from dataclasses import replace
from datetime import UTC

import numpy as np
import pytest
import torch

from tests.networks import panel_of, streets
from vsray.evaluation.splitters import LaterInTime
from vsray.evaluation.widening import Widening
from vsray.methods.sequence import NETWORKS
from vsray.modelling.conformal import ByLead
from vsray.modelling.evaluation import evaluate
from vsray.modelling.forecasts.layout import Context
from vsray.modelling.fusion import Fusion
from vsray.modelling.models import calibrations, forecaster, named
from vsray.modelling.predictor import Predictor
from vsray.modelling.problem import Problem
from vsray.modelling.promise import Promise
from vsray.network.clock import HOUR, SECOND
from vsray.network.panel import Panel
from vsray.ondevice import script
from vsray.ondevice.formats import FORMATS
from vsray.ondevice.graph import DeviceGraph
from vsray.ondevice.runner import Model

WITH_EVERY_LAYER = ("mlp", "bilstm", "gru-attention", "cnn-attention", "transformer", "tft")
BRIEF = {"epochs": 1, "epoch_rows": 64}
MODELS = [
    *((named(name), 0) for name in ("ridge", "ridge-mlp-season", "bayesian-ridge", "forest")),
    *((named(name), 0) for name in ("robust", "profile+ridge")),
    *((model, 0) for model in calibrations(["linear", "ridge-forest"], 3)),
    (replace(named("gru"), settings=BRIEF), 0),
    (forecaster("persistence"), 1),
    (forecaster("ridge", Context(5)), 2),
    (Fusion("mean", (forecaster("ridge"), replace(forecaster("tft"), settings=BRIEF)), "equal"), 1),
]


def predictor_and_panel(model, horizon, variable):
    frame = streets(stations=5, days=14, start="2023-04-24") / 8 + 300
    frame = frame.mask(np.random.default_rng(0).random(frame.shape) < 0.1) % (
        360 if "wind" in variable else 1e9
    )
    frame.iloc[20:50] = np.nan
    panel = panel_of(frame, variable)
    panel = replace(panel, grid=replace(panel.grid, holidays="ES"))
    inputs, targets = (
        (panel, panel) if horizon else (panel.at(panel.stations[:3]), panel.at(panel.stations[3:]))
    )
    if horizon:
        inputs = Panel.joined([panel_of(frame[["s00"]][::-1].set_axis(frame.index), "no2"), panel])
        inputs = replace(inputs.take(sorted(inputs.channels)), grid=panel.grid)
    problem = Problem(inputs, targets, leads=(horizon,) if horizon else ())
    part = evaluate(problem, [model], LaterInTime(), intervals=ByLead()).final
    last_measured = {"s03": int(panel.grid.calendar[0][0])}
    promise = Promise(last_measured=last_measured, widening=Widening(growth=(20.0,)))
    predictor = Predictor(HOUR, "UTC", {}, {variable: [""]}, (), {}, (part,), holidays="ES")
    return replace(predictor, promises={variable: promise}), inputs


def assert_alike(model, predictor, panel, rows, tolerance):
    clock = np.array([model.clock(each / SECOND) for each in panel.grid.instants])
    answers = np.array(
        [model.estimate(panel.values[: row + 1], clock[: row + 1])[:3] for row in rows]
    )
    (expected,) = predictor.predict(panel)
    for result, wanted in zip(
        answers.transpose(1, 0, 2),
        (expected.value.values, expected.lower, expected.upper),
        strict=True,
    ):
        apart = np.abs(panel.variables[-1].difference(result, wanted[rows]))
        # Rounding can send a row down a tree's other branch.
        forest = "forest" in predictor.parts[0].fitted.model.name
        assert np.quantile(apart, 0.9 if forest else 1) < tolerance
        assert apart.max() < 50 * tolerance


@pytest.mark.parametrize("variable", ["traffic_flow", "wind_direction"])
@pytest.mark.parametrize(("model", "horizon"), MODELS, ids=lambda each: getattr(each, "name", each))
@pytest.mark.slow
def test_the_graph_agrees_from_the_first_step_through_gaps_and_holidays(model, horizon, variable):
    predictor, panel = predictor_and_panel(model, horizon, variable)
    device = DeviceGraph(predictor).eval()
    runner = Model.__new__(Model)
    runner.settings = script.settings_of(predictor, "", 2023)
    runner.zone = UTC
    runner.run = lambda *given: [
        each.detach().numpy() for each in device(*map(torch.tensor, given))
    ]
    assert_alike(
        runner, predictor, panel, [0, 1, 2, 7, *range(18, 54, 3), *range(165, 195, 4)], 0.02
    )


@pytest.mark.parametrize("ending", FORMATS)
@pytest.mark.parametrize(
    "name",
    [
        name if name in WITH_EVERY_LAYER else pytest.param(name, marks=pytest.mark.exhaustive)
        for name in NETWORKS
    ],
)
@pytest.mark.slow
def test_every_network_exports_and_its_weights_become_int8(name, ending):
    if ending == ".tflite":
        pytest.importorskip("litert_torch")
    # A forecaster's graph is the larger, and takes long to export.
    horizon = int(name == "mlp")
    model = forecaster(name, Context(3)) if horizon else calibrations([name], 3)[-1]
    predictor, panel = predictor_and_panel(replace(model, settings=BRIEF), horizon, "traffic_flow")
    exported = FORMATS[ending](DeviceGraph(predictor), int8=True)
    assert_alike(
        Model(script.settings_of(predictor, f"a{ending}", 2023), exported.content),
        predictor,
        panel,
        [0, 5, 30, 100],
        1,  # of flows over 300, since the weights are rounded
    )
    weights = sum(array.size for array in predictor.parts[0].fitted.state.values())
    assert sum(exported.int8.values()) > 0.55 * weights
    assert b"site-packages" not in exported.content
