"""From the nodes' calibrations to the run's tables, predictors and finding."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from vsray.data.blocks import DistributedPanel
from vsray.data.predictors import predictor_of
from vsray.errors import listing
from vsray.evaluation import metrics
from vsray.evaluation.standards import SENSOR_TARGETS
from vsray.modelling.predictor import CalibratedModel, Predictor
from vsray.network import units
from vsray.network.clock import HOUR, format_duration, stamps
from vsray.network.panel import Panel
from vsray.network.variables import variable
from vsray.report import calibration as page
from vsray.report.words import with_unit
from vsray.results import evidence
from vsray.results.findings import Findings
from vsray.results.geojson import geojson
from vsray.results.scores import CHOSEN
from vsray.specs import Calibrate
from vsray.studies.calibrate.collocation import Collocation
from vsray.studies.calibrate.fitting import Calibration

_ENOUGH = 1.1  # times the RMSE of the whole collocation


@dataclass(frozen=True)
class Node:
    collocation: Collocation
    calibration: Calibration
    curve: pd.DataFrame

    def test_period(self, panel: Panel) -> Panel:
        return panel[-len(self.calibration.tested.value.grid) :]

    def rows(self) -> pd.DataFrame:
        """The test period, with a column `input: NAME` for each input."""
        problem, tested = self.collocation.problem, self.calibration.tested
        inputs, truth = map(self.test_period, (problem.inputs, problem.targets))
        columns = {
            "time": stamps(truth.grid.instants, truth.grid.zone),
            "station": truth.stations[0],
            "measured": truth.values[:, 0],
        }
        columns |= {
            "value": tested.value.values[:, 0],
            "lower": tested.lower[:, 0],
            "upper": tested.upper[:, 0],
        }
        return pd.DataFrame(
            columns
            | {
                f"input: {c.variable}": own
                for c, own in zip(inputs.channels, inputs.values.T, strict=True)
            }
        )

    def scores(self) -> dict[str, Any]:
        found, problem = self.calibration, self.collocation.problem
        methods, truth = found.methods.set_index("method"), self.test_period(problem.targets)
        # From here on, no longer collocation did much better.
        enough = (self.curve["rmse"] <= _ENOUGH * self.curve["rmse"].iloc[-1])[::-1].cummin()[::-1]
        return methods.loc[found.winner].to_dict() | {
            "model": found.winner,
            "linear_rmse": methods.loc["linear", "rmse"],
            "coverage": metrics.coverage(found.tested, truth)[0],
            "readings": int(problem.targets.mask.sum()),
            "offset_hours": self.collocation.offset * truth.grid.step / HOUR,
            "days": self.curve["days"].iloc[-1],
            "enough_days": self.curve.loc[enough, "days"].iloc[0],
        }

    def targets(self, pollutant: str, unit: str) -> list[dict[str, Any]]:
        """Before calibration too, if an input claims to be that pollutant. `unit` is the
        reference's."""
        inputs, truth = map(
            self.test_period, (self.collocation.problem.inputs, self.collocation.problem.targets)
        )
        raw = [each for each in inputs.channels if each.variable == pollutant]
        truth, after = (
            replace(each, values=units.convert(each.values, unit, variable(pollutant)))
            for each in (truth, self.calibration.tested.value)
        )
        sensors = {"before": inputs.take(raw)} if raw else {}
        return [
            {"station": truth.stations[0], "when": when}
            | SENSOR_TARGETS[pollutant].judge(pollutant, sensor, truth)
            for when, sensor in (sensors | {"after": after}).items()
        ]


def findings(
    spec: Calibrate,
    networks: list[DistributedPanel],
    truth: DistributedPanel,
    nodes: dict[str, Node],
    pairs: dict[str, str],
    skipped: dict[str, str],
) -> Findings:
    scope = truth.scope
    pollutant = variable(spec.pollutant or scope.variable).name
    sensors = pd.DataFrame.from_dict(
        {s: node.scores() for s, node in nodes.items()}, "index"
    ).rename_axis("station")
    sensors["reference"] = pd.Series(pairs)
    methods, curves = (
        pd.concat(
            table.assign(station=station) for station, table in zip(nodes, tables, strict=True)
        )
        for tables in (
            [n.calibration.methods for n in nodes.values()],
            [n.curve for n in nodes.values()],
        )
    )
    targets = pd.DataFrame(
        [
            row
            for node in nodes.values()
            if pollutant in SENSOR_TARGETS
            for row in node.targets(pollutant, scope.unit)
        ]
    )
    held = pd.concat(node.rows() for node in nodes.values())
    summary = (
        scope.summary()
        | sensors[["rmse", "mae", "bias", "r2", "linear_rmse", "coverage"]].mean().to_dict()
    )
    summary |= {
        "unit": scope.unit or (variable(pollutant).unit if spec.pollutant else ""),
        "inputs": [each.scope.variable for each in networks],
        "nodes": len(nodes),
        "models": sensors["model"].value_counts().to_dict(),
        "methods": methods.groupby("method", sort=False)["rmse"].mean().to_dict(),
        "offset_hours": sensors["offset_hours"].to_dict(),
        "enough_days": sensors["enough_days"].median(),
        "pollutant": pollutant if pollutant in SENSOR_TARGETS else None,
        "targets": targets.to_dict("records"),
        "skipped": skipped,
    }
    lines = _finding(spec, summary, sensors)
    insights = pd.Series([node.calibration.explanation for node in nodes.values()]).dropna()
    report = page.render(
        lines, summary, spec.dataset, sensors, methods, curves, targets, held, insights
    )

    chosen = sensors[["rmse", "mae", "bias", "r2", "coverage"]].reset_index().assign(method=CHOSEN)
    scores = pd.concat(
        each.melt(["station", "method"], var_name="metric") for each in (chosen, methods)
    )
    validation = scores["metric"] == "validation_rmse"
    scores = scores.assign(
        variable=scope.variable,
        period=np.where(validation, "validation", "test"),
        metric=scores["metric"].mask(validation, "rmse"),
    )
    tables = {
        "sensors": sensors.reset_index(),
        "methods": methods,
        "collocation": curves,
        "scores": evidence.with_overall(scores),
    }
    tables |= {"held_out": held[["time", "station", "measured", "value", "lower", "upper"]]} | (
        {"targets": targets} if len(targets) else {}
    )

    def predictor(name: str | None, held_back: bool = False) -> Predictor:
        """Of each node's winner, or of the model with that name."""
        found = [node.calibration for node in nodes.values()]
        parts = [(c.held_back if held_back else c.models)[name or c.winner] for c in found]
        return _predictor(spec, networks, truth, nodes, parts)

    kept = [] if spec.model == ("auto",) else list(next(iter(nodes.values())).calibration.models)
    placed = sensors.join(networks[0].scope.stations[["latitude", "longitude"]])
    return Findings(
        lines,
        summary,
        report,
        tables,
        geojson(placed),
        predictor(None),
        {name: predictor(name) for name in kept},
        [predictor(name, held_back=True) for name in (None, *kept)],
    )


def _predictor(
    spec: Calibrate,
    networks: list[DistributedPanel],
    truth: DistributedPanel,
    nodes: dict[str, Node],
    parts: list[CalibratedModel],
) -> Predictor:
    elsewhere = spec.reference_dataset or spec.reference_station
    plain = predictor_of(networks if elsewhere else [*networks, truth], truth.scope.grid, parts)
    ranges = {}
    for station, node in nodes.items():
        seen = node.collocation.problem.inputs.where(node.collocation.problem.targets.mask)
        ends = np.column_stack([np.nanmin(seen.values, axis=0), np.nanmax(seen.values, axis=0)])
        ranges[station] = {
            c.variable: own
            for c, own, kind in zip(seen.channels, ends.tolist(), seen.variables, strict=True)
            if not kind.circular
        }
    return replace(
        plain,
        # A lone node's later files need not be named as its first was.
        reading=plain.reading
        | ({"station": plain.stations[0]} if len(plain.stations) == 1 else {}),
        namesakes=tuple(s for s, node in nodes.items() if elsewhere or node.collocation.offset),
        ranges=ranges,
    )


def _finding(spec: Calibrate, summary: dict[str, Any], sensors: pd.DataFrame) -> list[str]:
    ours, linear = (with_unit(summary[key], summary["unit"]) for key in ("rmse", "linear_rmse"))
    who = sensors.index[0] if len(sensors) == 1 else f"{len(sensors):,} nodes"
    used = listing(
        name if len(sensors) == 1 else f"{name} for {count}"
        for name, count in summary["models"].items()
    )
    lines = [
        f"The calibration of {who} has an RMSE of {ours} against {summary['variable']} on the "
        f"test period; plain linear regression has {linear}.",
        f"The model is {used}. The 90% intervals held {summary['coverage']:.0%} of the test "
        "readings.",
    ]
    if summary["enough_days"] < sensors["days"].median():
        lines.append(
            "Trained on only its last "
            f"{format_duration(round(summary['enough_days'] * 24) * HOUR)}, the model comes "
            "within 10% of that error."
        )
    else:
        lines.append(
            "The error was still falling at the full length of the collocation, so more would help."
        )
    if summary["pollutant"]:
        verdicts = pd.Series(
            [row["verdict"] for row in summary["targets"] if row["when"] == "after"]
        ).value_counts()
        said = listing(
            each if len(sensors) == 1 else f"{each} at {count}" for each, count in verdicts.items()
        )
        lines.append(
            f"Against the US EPA's targets for {summary['pollutant']} sensors, "
            f"{SENSOR_TARGETS[summary['pollutant']]}: {said}."
        )
    for station, hours in list(sensors.loc[sensors["offset_hours"] != 0, "offset_hours"].items())[
        :8
    ]:
        lines.append(
            f"The clock of {station} is {format_duration(round(abs(hours) * HOUR))} "
            f"{'ahead of' if hours > 0 else 'behind'} its reference's. That offset was taken out, "
            "and estimates stay on the node's clock."
            + " Check --timezone at ingest, or overrule it with --offset 0."
            * (spec.offset is None)
        )
    return lines + [f"Left out: {why}" for why in list(summary["skipped"].values())[:8]]
