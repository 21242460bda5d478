"""Carrying out a request, and storing a study's result as a run."""

import datetime
import errno
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import metadata
from pathlib import PurePath
from pkgutil import resolve_name
from typing import TYPE_CHECKING

import vsray
from vsray import names
from vsray.commands import destinations, workload
from vsray.data.context import Context
from vsray.engine import session, tasks
from vsray.errors import Caution, Damaged, UserError
from vsray.hashes import hashed
from vsray.locations import Location
from vsray.methods.regressors import check_regressors
from vsray.results.outcome import Outcome, jsonable, of_run
from vsray.sources import files
from vsray.specs import Mapped, Spec, Stored, Study
from vsray.store import runs
from vsray.store.datasets import Dataset, with_remedy
from vsray.store.notes import Change
from vsray.store.root import Store, Work
from vsray.store.runs import Citation, Manifest, Run
from vsray.store.shards import DamagedShard

if TYPE_CHECKING:  # reports are slow to import, and many commands make none
    from vsray.report.page import Page
    from vsray.results.base import Result

_PACKAGES = ("ray", "torch", "numpy", "pandas", "scipy", "scikit-learn", "numba", "pyarrow")


def execute(spec: Spec, store: Store, resume: bool = False) -> Outcome:
    """Carry out a request. With `resume`, a named study that is done is skipped, not refused."""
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
    """Turn a disk's or a server's fault into a message instead of a traceback."""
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
    """Return a hash of what was asked and of all that it reads, wherever its files lie."""
    asked = spec.model_dump(
        exclude={"name", "dataset_version", *spec.incidental, *spec.reads}, exclude_defaults=True
    )
    local = [path for path in spec.input_paths() if not files.is_web(path)]
    read = [files.digest(file) for path in local for file, _ in files.matches(path)]
    web = [path for path in spec.input_paths() if files.is_web(path)]
    return hashed(spec.command, asked, stamps, read, web, _own_code(spec))


def request_of(spec: Spec) -> str:
    """Return a hash of what was asked, whichever folder its files are in."""
    asked = spec.model_dump(exclude=set(spec.reads), exclude_defaults=True)
    return hashed(
        spec.command, asked, [PurePath(files.public(path)).name for path in spec.input_paths()]
    )[:16]


def change_of(spec: Spec, work: Work, description: str) -> Change:
    """Return the record of a request that makes a version of a dataset."""
    return Change(
        id=work.id, request=request_of(spec), command=spec.command, description=description
    )


def _own_code(spec: Spec) -> list[str]:
    """Return the hashes of the modules that hold the user's classes."""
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
        cautions = list(map(Caution, done.manifest.summary.get("cautions", [])))
        stored = of_run(done, "This was already done, so here is the stored result.")
        return stored.cautioned(cautions)
    check_regressors(spec.model_names())
    basemap = spec.read_basemap() if isinstance(spec, Mapped) else None
    with store.work() as work:
        modules = (spec.runner, spec.reporter)
        session.start_while(
            lambda: [*map(resolve_name, modules)], workload.fewest_units(spec, dataset)
        )
        context = Context(name, identity, store, dataset, work, others)
        tasks.ship(spec.own_code())
        result: Result = resolve_name(spec.runner)(spec, context)
        with context.stage("report"):
            page: Page = resolve_name(spec.reporter)(result)
            content = {"report.html": page.html(basemap).encode(), **_files(spec, context, result)}
        manifest = _manifest(spec, context, result, page, sorted(content))
        return of_run(runs.publish(store, manifest, content)).cautioned(page.finding)


def _files(spec: Stored, context: Context, result: "Result") -> dict[str, bytes]:
    """Return the content of a result's files, models and tables, by file name."""
    content = result.files()
    for name, predictor in result.predictors().items():
        content |= runs.model_files(predictor, name)
    for name, table in result.tables().items():
        schema = None
        if name == "scores":
            schema = runs.SCORES
            table = table.assign(run=context.name, study=spec.command, dataset=context.dataset.name)
        content[f"{name}.parquet"] = table.to_parquet(
            index=False, schema=schema, compression="zstd"
        )
    return content


def _manifest(
    spec: Stored, context: Context, result: "Result", page: "Page", file_names: list[str]
) -> Manifest:
    # A web address, and the URI of MLflow, may hold a password.
    asked = spec.with_paths(files.public).model_dump(mode="json", exclude={"mlflow"})
    packages = {package: metadata.version(package) for package in _PACKAGES}
    advice = {
        "risks": list(page.risks),
        "next_steps": list(page.next_steps),
        "cautions": [line for line in page.finding if isinstance(line, Caution)],
    }
    return Manifest(
        name=context.name,
        study=spec.command,
        created=datetime.datetime.now(datetime.UTC).isoformat(timespec="milliseconds"),
        folder=context.work.id,
        spec=asked,
        fingerprint=context.fingerprint,
        dataset=context.dataset.name,
        dataset_version=context.dataset.version,
        packages={"vsray": vsray.__version__} | packages,
        seconds=context.seconds,
        finding=page.finding,
        summary=jsonable(result.summary() | advice | context.counts),
        files=file_names,
        datasets={
            dataset.name: Citation(version=dataset.version, stamp=dataset.stamp)
            for dataset in (*context.others, context.dataset)
        },
    )
