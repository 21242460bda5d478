"""Edge: a run's model as a file for a device, checked against the original before it is written."""

from dataclasses import replace
from pathlib import PurePosixPath

from vsray import names
from vsray.errors import UserError, unknown
from vsray.locations import Location
from vsray.modelling.counted import FromCount
from vsray.modelling.models import named
from vsray.modelling.predictor import Predictor
from vsray.ondevice import script
from vsray.ondevice.formats import FORMATS, Exported
from vsray.ondevice.graph import DeviceGraph, can_export
from vsray.ondevice.parity import ParityCheck
from vsray.ondevice.runner import Model
from vsray.report import edge as report
from vsray.results.base import Subject
from vsray.results.edge import Export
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
    file = Location.parse(spec.output)
    name = PurePosixPath(file.name)
    suffix = name.suffix.lower()
    beside = Location(file.uri.removesuffix(name.name) + f"{name.stem}_{suffix[1:]}.py")
    if beside.exists() and not beside.read().startswith(script.source()[:40].encode()):
        raise UserError(
            f"{beside} exists and is not a script of vsray's. Name another file with -o."
        )
    run = Run.open(store, spec.run)
    subject = Subject.stored(run)
    predictor = _chosen(spec, run, run.predictor(spec.model))
    settings = script.settings_of(predictor, name.name, int(subject.first[:4]))

    def checked(original: Predictor) -> tuple[Exported, ParityCheck]:
        exported = FORMATS[suffix](DeviceGraph(original), spec.int8)
        return exported, ParityCheck.of(run, store, original, Model(settings, exported.content))

    exported, check = checked(predictor)
    parity = check.parity()
    # The model has learned the test period, so only its twin that has not can be scored there.
    if twin := run.held_back(spec.model):
        _, twin_check = checked(_chosen(spec, run, twin))
        rmse, original_rmse = twin_check.rmses(run.table("held_out"))
        parity = replace(parity, rmse=rmse, original_rmse=original_rmse)
    if not parity.departure <= MOST_DEPARTURE or parity.loss > MOST_LOSS:
        remedy = " Try it without --int8." if spec.int8 else ""
        accuracy = report.accuracy(parity, subject.unit)
        raise UserError(f"The export has lost accuracy, and was not written. {accuracy}{remedy}")
    file.write(exported.content)
    beside.write(script.script(settings).encode())
    result = Export(
        run=spec.run,
        output=spec.output,
        script=beside.uri,
        bytes=len(exported.content),
        numbers=exported.numbers,
        int8=exported.int8,
        parity=parity,
    )
    return Outcome(report.lines(result, subject.unit, spec.int8), jsonable(result.summary()))


def _chosen(spec: Edge, run: Run, predictor: Predictor) -> Predictor:
    """Return the predictor with only the models for --station, if they can all be exported."""
    if len(predictor.leads) > 1 or predictor.known_ahead:
        raise UserError(
            "A device forecasts one lead, from readings alone. Run the sweep with one --horizon "
            "and without --future, or use `vsray predict`."
        )
    targets = {channel.station for channel in predictor.targets}
    asked = set(spec.station) or targets
    if asked - targets:
        raise unknown("station that the run estimates named", min(asked - targets), targets)
    parts = [part for part in predictor.parts if asked & {c.station for c in part.targets}]
    for model in (part.fitted.model for part in parts):
        if not can_export(model):
            is_counted = isinstance(model, FromCount)
            remedy = "Use `vsray predict`." if is_counted else _best_exportable(run)
            raise UserError(f"The model {model.name} cannot be exported. {remedy}")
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
    """Name the best model that the run tried and that can be exported, by its validation error."""
    scores = run.table("scores")
    scores = scores[scores["station"].isna() & scores["metric"].isin(["mae", "rmse"])]
    scores = scores.sort_values(["period", "metric", "value"], ascending=[False, True, True])
    for method in scores.loc[scores["method"] != CHOSEN, "method"]:
        name = names.split(method, " ")[0].rstrip(",")
        if not _is_exportable(name, run):
            continue
        best = f"The best of this run that can is {method}"
        if method in run.alternatives:
            return f"{best}: export it with --model {method!r}."
        return f"{best}: run the study again with --model {name}."
    return "Run the study again with --model ridge, which can."


def _is_exportable(name: str, run: Run) -> bool:
    try:
        return can_export(named(name))
    except UserError:
        # A sweep's and a calibration's own models all export. A plan's `baseline` is no model.
        return run.manifest.study in ("sweep", "calibrate")
