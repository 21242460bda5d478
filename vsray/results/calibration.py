"""The result of `calibrate`."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, Self

import pandas as pd

from vsray.evaluation import metrics
from vsray.evaluation.metrics import Estimates
from vsray.evaluation.standards import SENSOR_TARGETS
from vsray.modelling.evaluation import Evaluation
from vsray.modelling.explanation import explain_tft
from vsray.modelling.predictor import CalibratedModel, Predictor
from vsray.modelling.protocols import Model
from vsray.network import units
from vsray.network.panel import Channel, Panel
from vsray.network.variables import variable
from vsray.results.base import Result, Subject
from vsray.results.comparison import excerpts
from vsray.results.geojson import geojson
from vsray.results.scores import CHOSEN, score_rows, scores_table
from vsray.specs import Calibrate
from vsray.store.runs import model_name

LINEAR = "linear"
CURVE_DAYS = (1, 2, 4, 7, 14, 28, 56, 112, 224)
_ENOUGH = 1.1  # times the RMSE of the whole collocation
_METRICS = ["rmse", "mae", "bias", "r2"]


@dataclass(frozen=True)
class NodeCalibration:
    winner: str
    readings: int
    methods: pd.DataFrame
    """Each model's test scores and `validation_rmse`, indexed by its name."""
    curve: pd.Series
    """The winner's test RMSE, by the number of days that it trained on."""
    inputs: Panel
    truth: Panel
    tested: Estimates
    """These three cover the test period."""
    final: dict[str, CalibratedModel]
    held_back: dict[str, CalibratedModel]
    """By name, the kept models with the test period in their training, and without it."""
    explanation: str | None

    @classmethod
    def of(cls, evaluation: Evaluation, kept: Sequence[Model], curve: pd.Series) -> Self:
        (test,) = evaluation.test
        methods = {}
        for model in evaluation.models:
            scores = metrics.score(evaluation.test_estimate(model), test.truth).iloc[0]
            validation = evaluation.decision.losses[model.name].overall("rmse")
            methods[model.name] = {"validation_rmse": validation, **scores[_METRICS]}
        truth = test.truth.on(test.inputs.grid)
        explanations = (explain_tft(fitted, test.inputs, truth) for fitted in test.fits.values())
        return cls(
            winner=evaluation.winner.name,
            readings=int(evaluation.problem.targets.mask.sum()),
            methods=pd.DataFrame.from_dict(methods, "index").rename_axis("method"),
            curve=curve,
            inputs=test.inputs[test.start :],
            truth=test.truth,
            tested=evaluation.tested,
            final={model.name: evaluation.refitted(model) for model in kept},
            held_back={model.name: evaluation.held_back(test, model) for model in kept},
            explanation=next(filter(None, explanations), None),
        )

    def scores(self) -> dict[str, Any]:
        worst_from_here = self.curve[::-1].cummax()
        enough = worst_from_here <= _ENOUGH * self.curve.iloc[-1]
        return self.methods.loc[self.winner].to_dict() | {
            "model": self.winner,
            "linear_rmse": self.methods.loc[LINEAR, "rmse"],
            "coverage": metrics.coverage(self.tested, self.truth)[0],
            "readings": self.readings,
            "days": self.curve.index[-1],
            "enough_days": enough[enough].index.min(),
        }


@dataclass(frozen=True)
class Calibration(Result):
    spec: Calibrate
    subject: Subject
    inputs: list[str]
    pollutant: str | None
    """What the reference measures, if the US EPA has targets for that."""
    nodes: dict[str, NodeCalibration]
    references: pd.Series
    offset_hours: pd.Series
    """By node, its reference station, and how far its clock is ahead of that one's."""
    skipped: dict[str, str]
    """By station, why it could not be calibrated."""
    positions: pd.DataFrame
    alternatives: list[str]
    template: Predictor
    """What all the run's predictors share, which is everything but their models."""

    @cached_property
    def sensors(self) -> pd.DataFrame:
        stations = pd.Index(self.nodes, name="station")
        table = pd.DataFrame([node.scores() for node in self.nodes.values()], stations)
        return table.assign(offset_hours=self.offset_hours, reference=self.references)

    @cached_property
    def methods(self) -> pd.DataFrame:
        tables = {name: node.methods for name, node in self.nodes.items()}
        return pd.concat(tables, names=["station"]).reset_index()

    @cached_property
    def held_out(self) -> pd.DataFrame:
        """Every step of the nodes' test periods, with its reading and its estimate."""
        tables = [
            excerpts(node.tested, node.truth, [name], len(node.truth.grid))
            for name, node in self.nodes.items()
        ]
        return pd.concat(tables, ignore_index=True)

    @cached_property
    def targets(self) -> pd.DataFrame:
        """The EPA's verdicts `after` calibration, and `before` it if an input is the pollutant."""
        if self.pollutant is None:
            return pd.DataFrame()
        kind = variable(self.pollutant)
        rows = []
        for station, node in self.nodes.items():
            truth, calibrated = (
                replace(panel, values=units.convert(panel.values, self.subject.unit, kind))
                for panel in (node.truth, node.tested.value)
            )
            sensors = {"after": calibrated}
            if kind.name in self.inputs:
                sensors = {"before": node.inputs.take([Channel(station, kind.name)])} | sensors
            for when, sensor in sensors.items():
                check = SENSOR_TARGETS[kind.name].judge(kind.name, sensor, truth)
                rows.append({"station": station, "when": when, **check.row()})
        return pd.DataFrame(rows)

    def overall(self, score: str) -> float:
        return float(self.sensors[score].mean())

    def summary(self) -> dict[str, Any]:
        return {
            **asdict(self.subject),
            **{score: self.overall(score) for score in (*_METRICS, "linear_rmse", "coverage")},
            "inputs": self.inputs,
            "nodes": len(self.nodes),
            "models": self.sensors["model"].value_counts().to_dict(),
            "methods": self.methods.groupby("method", sort=False)["rmse"].mean().to_dict(),
            "offset_hours": self.offset_hours.to_dict(),
            "enough_days": self.sensors["enough_days"].median(),
            "pollutant": self.pollutant,
            "targets": self.targets.to_dict("records"),
            "skipped": self.skipped,
            "alternatives": self.alternatives,
        }

    def tables(self) -> dict[str, pd.DataFrame]:
        methods = self.methods.assign(variable=self.subject.variable)
        validation = methods.drop(columns=_METRICS).rename(columns={"validation_rmse": "rmse"})
        chosen = self.sensors[[*_METRICS, "coverage"]].assign(variable=self.subject.variable)
        curves = {name: node.curve for name, node in self.nodes.items()}
        tables = {
            "sensors": self.sensors.reset_index(),
            "methods": self.methods,
            "collocation": pd.concat(curves, names=["station"]).reset_index(),
            "held_out": self.held_out,
            "scores": scores_table(
                score_rows(chosen.reset_index(), "test", CHOSEN),
                score_rows(methods.drop(columns="validation_rmse"), "test"),
                score_rows(validation, "validation"),
            ),
        }
        return tables | {"targets": self.targets} if self.pollutant else tables

    def files(self) -> dict[str, bytes]:
        return geojson(self.sensors.join(self.positions))

    def predictors(self) -> dict[str, Predictor]:
        predictors = {}
        for number, name in [(None, None), *enumerate(self.alternatives)]:
            final = tuple(node.final[name or node.winner] for node in self.nodes.values())
            earlier = tuple(node.held_back[name or node.winner] for node in self.nodes.values())
            predictors[model_name(number)] = replace(self.template, parts=final)
            predictors[model_name(number, held_back=True)] = replace(self.template, parts=earlier)
        return predictors
