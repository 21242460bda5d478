"""Edge: a run's model as a file for a device, checked against the original before it is written."""

from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any

import numpy as np

from vsray.edge import script
from vsray.edge.formats import FORMATS, Exported
from vsray.edge.graph import Device, can_export
from vsray.edge.parity import ParityCheck
from vsray.edge.runner import Model
from vsray.errors import UserError, listing, unknown
from vsray.locations import Location
from vsray.modelling.models import named
from vsray.modelling.predictor import Predictor
from vsray.report.words import figure, with_unit
from vsray.results.outcome import Outcome, jsonable
from vsray.results.scores import CHOSEN
from vsray.specs import Edge
from vsray.store.root import Store
from vsray.store.runs import Run

MOST_LOSS = 0.02
"""By how much an export's RMSE on held-out readings may exceed the original's."""
MOST_DEPARTURE = 0.2  # of the original's error: as noise, that would add 2% to it
_MOST_PARTS = 16


def deploy(spec: Edge, store: Store) -> Outcome:
    file, name = Location.parse(spec.output), PurePosixPath(Location.parse(spec.output).name)
    beside = Location(
        file.uri.removesuffix(name.name) + f"{name.stem}_{name.suffix[1:].lower()}.py"
    )
    if beside.exists() and not beside.read().startswith(script.source()[:40].encode()):
        raise UserError(
            f"{beside} exists and is not a script of vsray's. Name another file with -o."
        )
    run = Run.open(store, spec.run)
    predictor = _chosen(spec, run, run.predictor(spec.model))
    settings = script.settings_of(predictor, name.name, int(run.manifest.summary["first"][:4]))

    def tried(original: Predictor) -> tuple[Exported, ParityCheck]:
        device = Device(original)
        made = FORMATS[name.suffix.lower()](device, spec.int8)
        return made, ParityCheck.of(run, store, original, device, Model(settings, made.content))

    exported, trial = tried(predictor)
    found = trial.agreement() | dict.fromkeys(["rmse", "original_rmse", "loss"], np.nan)
    # The model has learned the test period, so only its twin that has not can be scored there.
    if twin := run.held_back(spec.model):
        found |= tried(_chosen(spec, run, twin))[1].errors(run.table("held_out"))
    unit = run.manifest.summary.get("unit") or ""
    if not (found["departure"] <= MOST_DEPARTURE and not found["loss"] > MOST_LOSS):
        raise UserError(
            "The export has lost accuracy, and was not written. "
            + _accuracy(found, unit)
            + " Try it without --int8." * spec.int8
        )
    file.write(exported.content)
    beside.write(script.script(settings).encode())
    data = {
        "run": spec.run,
        "output": spec.output,
        "script": beside.uri,
        "bytes": len(exported.content),
    }
    data |= found | {"numbers": exported.numbers, "int8": exported.int8}
    return Outcome(_lines(spec, data, exported, unit), jsonable(data))


def _chosen(spec: Edge, run: Run, predictor: Predictor) -> Predictor:
    targets = {channel.station for channel in predictor.targets}
    if strangers := set(spec.station) - targets:
        raise unknown("station that the run estimates named", min(strangers), targets)
    parts = [
        p
        for p in predictor.parts
        if not spec.station or any(c.station in spec.station for c in p.targets)
    ]
    for model in (part.fitted.model for part in parts):
        if not can_export(model):
            raise UserError(f"The model {model.name} cannot be exported. {_best_exportable(run)}")
    if len(parts) > _MOST_PARTS:
        raise UserError(
            f"The run has {len(parts):,} models, and a file takes {_MOST_PARTS}. Choose with "
            "--station."
        )
    if not any(part.inputs for part in parts):
        raise UserError(
            "That model reads no sensor: it is the weekly profile, which `vsray predict` writes."
        )
    return replace(predictor, parts=tuple(parts))


def _best_exportable(run: Run) -> str:
    """Of the models that the run tried, by their validation error."""
    scores = run.table("scores").query(
        f"station.isna() and method != '{CHOSEN}' and metric in ('mae', 'rmse')"
    )
    scores = scores.sort_values(["period", "metric", "value"], ascending=[False, True, True])
    for method in scores["method"]:
        name = method.split()[0].rstrip(",")
        try:
            possible = can_export(named(name))
        except UserError:  # one that only a sweep or a calibration knows, all of which export
            possible = True
        if possible:
            return f"The best of this run that can is {method}: " + (
                f"export it with --model {method!r}."
                if method in run.alternatives
                else f"run the study again with --model {name}."
            )
    return "Run the study again with --model ridge, which can."


def _accuracy(found: dict[str, Any], unit: str) -> str:
    text = (
        f"On {found['steps']:,} steps of the test period it lies "
        f"{with_unit(found['difference'], unit)} from the original, as a root mean square, where "
        f"the intervals expect an error of {with_unit(found['error'], unit)}."
    )
    if not found["original_rmse"] > 0:
        return text
    return (
        f"{text} Fitted without that period, the export has an RMSE of "
        f"{with_unit(found['rmse'], unit)} there, and the original "
        f"{with_unit(found['original_rmse'], unit)}."
    )


def _lines(spec: Edge, data: dict[str, Any], exported: Exported, unit: str) -> list[str]:
    packed = listing(f"{count:,} in {layer} layers" for layer, count in exported.int8.items())
    return [
        f"Wrote {spec.output}, of {data['bytes'] / 1024:,.1f} KiB. A step takes "
        f"{figure(data['latency_ms'])} ms on one core.",
        _accuracy(data, unit),
        *[
            f"Of its {exported.numbers:,} numbers these are int8: {packed}. The rest, such as "
            "scales, profiles and biases, are float32."
            if packed
            else "No weight became int8: this model has no network."
        ]
        * spec.int8,
        f"Run it with: python {data['script']} readings.csv",
    ]
