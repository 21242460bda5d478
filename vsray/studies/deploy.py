"""Edge: a run's model as a file for a device, checked against the original before it is written."""

import time
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any

import numpy as np
import pandas as pd

from vsray.errors import UserError, listing, unknown
from vsray.locations import Location
from vsray.modelling.models import named
from vsray.modelling.predictor import Predictor
from vsray.network import Array, gaps
from vsray.network.clock import SECOND, Period
from vsray.network.panel import Panel
from vsray.ondevice import script
from vsray.ondevice.formats import FORMATS, Exported
from vsray.ondevice.graph import Device, can_export
from vsray.ondevice.runner import Model
from vsray.report.words import CHOSEN, figure, with_unit
from vsray.store.datasets import Dataset
from vsray.store.root import Store
from vsray.store.runs import Run
from vsray.studies import arrivals, output
from vsray.studies.outcome import Outcome, jsonable
from vsray.studies.specs import Edge

MOST_LOSS = 0.02
"""By how much an export's RMSE may exceed the original's."""
_MOST_DEPARTURE = 0.25  # of the original's error: how far the two may lie from each other
_MOST_PARTS, _MOST_STEPS = 16, 2000


def deploy(spec: Edge, store: Store) -> Outcome:
    output.check_destination(spec.output)
    file, name = Location.parse(spec.output), PurePosixPath(Location.parse(spec.output).name)
    beside = Location(
        file.uri.removesuffix(name.name) + f"{name.stem}_{name.suffix[1:].lower()}.py"
    )
    if beside.exists() and not beside.read().startswith(script.source()[:40].encode()):
        raise UserError(
            f"{beside} exists and is not a script of vsray's. Name another file with -o."
        )
    run = Run.open(store, spec.run)
    predictor = _chosen(spec, run)
    device = Device(predictor)
    exported = FORMATS[name.suffix.lower()](device, spec.int8)
    settings = script.settings_of(predictor, name.name, int(run.manifest.summary["first"][:4]))
    found = _compared(run, store, predictor, device, Model(settings, exported.content))
    unit = run.manifest.summary.get("unit") or ""
    if not (found["departure"] <= _MOST_DEPARTURE and not found["loss"] > MOST_LOSS):
        raise UserError(
            "The export has lost accuracy, and was not written: it lies "
            f"{with_unit(found['difference'], unit)} from the original, whose own error is "
            f"{with_unit(found['error'], unit)}." + " Try it without --int8." * spec.int8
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


def _chosen(spec: Edge, run: Run) -> Predictor:
    predictor = run.predictor(spec.model)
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


def _compared(
    run: Run, store: Store, predictor: Predictor, device: Device, model: Model
) -> dict[str, Any]:
    """On the last fifth of the run's period, step by step through the runtime."""
    summary, manifest = run.manifest.summary, run.manifest
    dataset = Dataset.open(
        store,
        summary.get("source", manifest.dataset),
        summary.get("source_version", manifest.dataset_version),
    )
    whole = Period.parse(summary["first"], summary["last"], predictor.zone)
    held = run.table("held_out") if "held_out.parquet" in manifest.files else None
    if held is not None:
        times = (
            pd.DatetimeIndex(
                held.loc[held["station"].isin([c.station for c in predictor.targets]), "time"]
            )
            .as_unit("us")
            .asi8
        )
        period = Period(int(times.min()), int(times.max()) + predictor.step)
    else:
        period = Period(whole.stop - (whole.stop - whole.start) // 5, whole.stop)
    panel, start, _ = arrivals.on_grid(arrivals.from_dataset(dataset, predictor, period), period)
    parts = list(predictor.predict(panel, start))
    original = Panel.joined([each.value for each in parts])
    truth = (
        panel[start:]
        .take(original.channels)
        .where(~np.isin(original.stations, predictor.namesakes))
        .values
    )
    if held is not None:
        wide = held.pivot(index="time", columns="station", values="measured")
        truth = wide.reindex(original.to_frame().index, columns=original.stations).to_numpy()

    raw = (panel.take(predictor.inputs).values - device.zero.numpy()) / device.factor.numpy()
    clock = np.array([model.clock(each / SECOND) for each in panel.grid.instants])
    rows, answers, seconds = (
        np.arange(len(original.grid))[:: len(original.grid) // _MOST_STEPS + 1],
        [],
        [],
    )
    for stop in start + rows + 1:
        began = time.perf_counter()
        answers.append(model.estimate(raw[:stop], clock[:stop])[0])
        seconds.append(time.perf_counter() - began)

    def rms(first: Array, second: Array) -> float:
        apart = [
            kind.difference(*pair)
            for kind, *pair in zip(original.variables, first.T, second.T, strict=True)
        ]
        return float(np.sqrt(gaps.mean(np.ravel(apart).astype(float) ** 2)))

    ours, theirs = np.array(answers), original.values[rows]
    before, after = rms(theirs, truth[rows]), rms(ours, truth[rows])
    # Without readings to score against, the intervals tell the original's error.
    error = (
        before
        if before > 0
        else rms(*(np.hstack([getattr(p, end) for p in parts]) for end in ("upper", "lower"))) / 3.3
    )
    difference = rms(ours, theirs) if np.isfinite(ours).all() else np.inf
    return {
        "steps": len(rows),
        "latency_ms": 1e3 * float(np.median(seconds)),
        "rmse": after,
        "original_rmse": before,
        "loss": after / before - 1 if before > 0 else np.nan,
        "difference": difference,
        "error": error,
        "departure": difference / max(error, 1e-6 * float(np.abs(theirs).max()), 1e-30),
    }


def _lines(spec: Edge, data: dict[str, Any], exported: Exported, unit: str) -> list[str]:
    errors = (
        f" Its RMSE there is {with_unit(data['rmse'], unit)}, and the original's "
        f"{with_unit(data['original_rmse'], unit)}."
    )
    packed = listing(f"{count:,} in {layer} layers" for layer, count in exported.int8.items())
    return [
        f"Wrote {spec.output}, of {data['bytes'] / 1024:,.1f} KiB. A step takes "
        f"{figure(data['latency_ms'])} ms on one core.",
        f"On {data['steps']:,} steps of the test period it lies "
        f"{with_unit(data['difference'], unit)} from the original, as a root mean square."
        + errors
        * bool(data["original_rmse"] > 0),
        *[
            f"Of its {exported.numbers:,} numbers these are int8: {packed}. The rest, such as "
            "scales, profiles and biases, are float32."
            if packed
            else "No weight became int8: this model has no network."
        ]
        * spec.int8,
        f"Run it with: python {data['script']} readings.csv",
    ]
