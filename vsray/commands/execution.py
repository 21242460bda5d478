"""Carrying out a request, and storing a study's result as a run."""

import datetime
import errno
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import metadata
from pathlib import PurePath
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

import vsray
from vsray import names
from vsray.commands import destinations, workload
from vsray.data.context import Context
from vsray.engine import session, tasks
from vsray.errors import Damaged, UserError
from vsray.hashes import hashed
from vsray.locations import Location
from vsray.results.findings import Findings
from vsray.results.outcome import Outcome, jsonable, of_run
from vsray.sources import files
from vsray.specs import Spec, Stored, Study
from vsray.store import runs
from vsray.store.datasets import Dataset, with_remedy
from vsray.store.root import Store
from vsray.store.runs import Citation, Manifest, Run
from vsray.store.shards import DamagedShard

if TYPE_CHECKING:  # the models are slow to import, and most commands need none
    pass

_PACKAGES = ("ray", "torch", "numpy", "pandas", "scipy", "numba", "pyarrow")


def execute(spec: Spec, store: Store, resume: bool = False) -> Outcome:
    """With `resume`, a named study that is already done is skipped instead of refused."""
    session.begin(workload.seconds_per_unit(spec))
    with faults_named():
        destinations.check(spec, store)
        try:
            if not isinstance(spec, Stored):
                outcome: Outcome = resolve_name(spec.runner)(spec, store)
                return outcome
            outcome = _study(spec, store, resume)
            return resolve_name(spec.writer)(spec, outcome, store) if spec.delivers else outcome
        except DamagedShard as damage:  # a worker knows the file, but not where it came from
            raise Damaged(with_remedy(store, damage)) from damage


@contextmanager
def faults_named() -> Iterator[None]:
    """A disk's or a server's fault, as a message instead of a traceback."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT) or "No space left" in str(error):
            raise UserError(
                "The disk is full, and nothing was stored. Free some space, in the store with "
                f"`vsray clean --cache`, and try again. ({error})"
            ) from error
        raise UserError(f"A file cannot be read or written: {error}") from error


def fingerprint(spec: Stored, stamps: list[str]) -> str:
    """A hash of what was asked and of all that it reads, wherever its files lie."""
    asked = spec.model_dump(
        exclude={"name", "dataset_version", *spec.incidental, *spec.reads}, exclude_defaults=True
    )
    local = [path for path in spec.input_paths() if not files.is_web(path)]
    read = [files.digest(file) for path in local for file, _ in files.matches(path)]
    web = [path for path in spec.input_paths() if files.is_web(path)]
    return hashed(spec.command, asked, stamps, read, web, _own_code(spec))


def request_of(spec: Spec) -> str:
    """A hash of what was asked, whichever folder its files are in."""
    asked = spec.model_dump(exclude=set(spec.reads), exclude_defaults=True)
    return hashed(
        spec.command, asked, [PurePath(files.public(path)).name for path in spec.input_paths()]
    )[:16]


def _own_code(spec: Spec) -> list[str]:
    """Hashes of the modules that hold the user's classes."""
    modules = [sys.modules[names.load("class", name, {}).__module__] for name in spec.own_code()]
    paths = [path for module in modules if (path := getattr(module, "__file__", None))]
    return [files.digest(Location(path)) for path in paths]


def _study(spec: Stored, store: Store, resume: bool) -> Outcome:
    earlier = [Run.open(store, each) for each in spec.other_runs()]
    if isinstance(spec, Study):
        dataset = Dataset.open(store, spec.dataset, spec.dataset_version)
    else:
        dataset = earlier[0].dataset(store)
    others = [Dataset.open(store, name) for name in spec.other_datasets()]
    stamps = [each.stamp for each in (dataset, *others)]
    if not isinstance(spec, Study):  # it also reads what the run's dataset has gained since
        stamps += {Dataset.open(store, dataset.name).stamp} - set(stamps)
    identity = fingerprint(spec, stamps + [run.manifest.folder for run in earlier])
    name = (
        spec.name or f"{spec.command}-{dataset.name[:60]}-{hashed(identity, vsray.__version__)[:6]}"
    )
    if done := Run.find(store, name):
        if done.manifest.fingerprint != identity:
            raise runs.taken(store, name, ", made with other options or other readings")
        # If only the writing of its output failed, the same command must be able to finish.
        if spec.name and not (resume or spec.delivers):
            raise runs.taken(store, name)
        done.check()
        return of_run(done, "This was already done, so here is the stored result.")
    with store.work() as work:
        context = Context(name, identity, store, dataset, work, others)
        tasks.ship(spec.own_code())
        result = resolve_name(spec.runner)(spec, context)
        with context.stage("report"):
            findings = _reported(spec, result)
        content = _files(findings, name, spec.command, dataset.name)
        manifest = Manifest(
            name=name,
            study=spec.command,
            created=datetime.datetime.now(datetime.UTC).isoformat(timespec="milliseconds"),
            folder=work.id,
            spec=spec.model_dump(mode="json", exclude={"mlflow"})  # its URI may hold a password
            | {key: _public(getattr(spec, key)) for key in spec.reads},
            fingerprint=identity,
            dataset=dataset.name,
            dataset_version=dataset.version,
            packages={"vsray": vsray.__version__}
            | {each: metadata.version(each) for each in _PACKAGES},
            seconds=context.seconds,
            finding=findings.lines,
            summary=jsonable(
                findings.summary
                | context.counts
                | ({"alternatives": list(findings.alternatives)} if findings.alternatives else {})
            ),
            files=sorted(content),
            datasets={
                each.name: Citation(version=each.version, stamp=each.stamp)
                for each in (*others, dataset)
            },
        )
        return of_run(runs.publish(store, manifest, content))


def _reported(spec: Stored, result: Any) -> Findings:
    if isinstance(result, Findings):
        return result
    page = resolve_name(spec.reporter)(result)
    files = result.files()
    for name, predictor in result.predictors().items():
        files |= runs.model_files(predictor, name)
    summary = result.summary() | {"risks": list(page.risks)}
    return Findings([*page.lines, *page.risks], summary, page.html(), result.tables(), files)


def _public(paths: str | tuple[str, ...] | None) -> str | list[str] | None:
    return (
        list(map(files.public, paths))
        if isinstance(paths, tuple)
        else paths and files.public(paths)
    )


def _files(findings: Findings, name: str, study: str, dataset: str) -> dict[str, bytes]:
    content = {"report.html": findings.report.encode(), **findings.files}
    models = [findings.predictor, *findings.alternatives.values()] if findings.predictor else []
    for ending, own in {"": models, runs.HELD_BACK: findings.held_back}.items():
        for number, model in enumerate(own, -1):
            content |= runs.model_files(model, "model" + f"-{number}" * (number >= 0) + ending)
    for table, rows in findings.tables.items():
        schema = runs.SCORES if table == "scores" else None
        rows = rows.assign(run=name, study=study, dataset=dataset) if schema else rows
        content[f"{table}.parquet"] = rows.to_parquet(
            index=False, schema=schema, compression="zstd"
        )
    return content
