"""Job files: a list of steps, all validated before the first one runs."""

import sys
from contextlib import chdir
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import yaml
from pydantic import Field

from vsray import names, specs
from vsray.commands.execution import execute, request_of
from vsray.engine import cluster, gpus, progress, session
from vsray.errors import UserError, unknown
from vsray.locations import Location, is_url
from vsray.methods.regressors import check_regressors
from vsray.results.outcome import Outcome
from vsray.sources import files
from vsray.specs import STEPS, RunJob, Spec
from vsray.store.datasets import Dataset
from vsray.store.log import Log
from vsray.store.root import Store
from vsray.store.runs import Run


class _Loader(yaml.SafeLoader):
    """A loader that leaves scalars as text, for the specs to convert, and refuses a repeated key.

    YAML would read `no` (nitric oxide) as false, and the station `001001` as an octal number.
    """

    yaml_implicit_resolvers = {  # noqa: RUF012
        first: [each for each in resolvers if each[0].endswith((":null", ":merge"))]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        keys = [key.value for key, _ in node.value]
        for number, (key, _) in enumerate(node.value):
            if key.value in keys[:number]:
                raise yaml.MarkedYAMLError(
                    problem=f"{key.value} is given twice", problem_mark=key.start_mark
                )
        return node


class Job(Spec):
    """A job file's content. Once it is read, each step is a spec and every path is absolute."""

    command = "a job file"
    reads = ("code",)

    steps: list[Any] = Field(min_length=1)
    code: specs.Paths = ()
    """Modules and packages with the user's own classes, other than those beside the file."""
    requirements: specs.Path | list[str] = Field(default_factory=list)
    """For a cluster: pip requirements, or a file of them."""
    cpus: int = Field(default=1, ge=1)
    gpus: int = Field(default=0, ge=0)
    """What a cluster must have before the job starts."""

    @classmethod
    def read(cls, path: str, quick: bool = False) -> Self:
        file = Path(path).expanduser().resolve()
        if not file.is_file():
            raise UserError(f"The job file {path} does not exist. Check the path.")

        def absolute(name: str) -> str:
            return name if is_url(name) else str((file.parent / Path(name).expanduser()).resolve())

        try:
            content = yaml.load(file.read_bytes(), _Loader)
            if not isinstance(content, dict):
                raise UserError("A job file starts with `steps:`, and a list below it.")
            job = cls.of({str(key): value for key, value in content.items()})
            with chdir(file.parent):  # a recipe is read as its step is checked
                steps = [step.with_paths(absolute) for step in _specs(job.steps, quick)]
        except (yaml.YAMLError, UserError, RecursionError) as error:
            raise UserError(f"{path}: {' '.join(str(error).split())}") from error
        taken = [step.name for step in steps if isinstance(step, specs.Stored) and step.name]
        if twice := {name for name in taken if taken.count(name) > 1}:
            raise UserError(f"{path}: two steps have the name {min(twice)}. Rename one.")
        if isinstance(job.requirements, str):
            job = job.model_copy(update={"requirements": absolute(job.requirements)})
        return job.with_paths(absolute).model_copy(update={"steps": steps})

    def given_inputs(self) -> list[str]:
        """Return the paths that steps read, other than URLs and what earlier steps write."""
        paths: list[str] = []
        written: list[str] = []
        for step in self.steps:
            paths += [
                path
                for path in step.input_paths()
                if not files.is_web(path)
                and not any(path == each or path.startswith(f"{each}/") for each in written)
            ]
            written += filter(None, [getattr(step, "output", None)])
        return paths

    def check(self, store: Store, load_code: bool = True) -> None:
        """Check the steps' files, code, datasets and runs, as far as can be before any runs."""
        inputs = {file for path in self.given_inputs() for file, _ in files.matches(path)}
        named = {Location.parse(path) for path in self.given_inputs()} & inputs
        for output in filter(None, (getattr(step, "output", None) for step in self.steps)):
            if Location.parse(output) in named:
                raise UserError(f"The output {output} is also an input, and would be lost.")
        datasets = set[Any]()
        runs = set[Any]()
        for step in self.steps:
            if load_code:
                for name in step.own_code():
                    names.load("class", name, {})
                check_regressors(step.model_names())
            if isinstance(step, specs.Ingest):
                datasets.add(step.dataset)
            others = step.other_datasets() if isinstance(step, specs.Stored) else []
            for dataset in {getattr(step, "dataset", None), *others} - datasets - {None}:
                Dataset.open(store, str(dataset))
            for run in {getattr(step, key, None) for key in ("run", "plan")} - runs - {None}:
                Run.open(store, str(run))
            datasets.add(getattr(step, "save_as", None))
            runs.add(getattr(step, "name", None))


def _specs(steps: list[Any], quick: bool) -> list[Spec]:
    """Return the steps in the size that is asked for. Both sizes are checked."""
    sizes = [_sizes(number, step) for number, step in enumerate(steps, 1)]
    if quick:
        return _renamed([small for _, small in sizes if small])
    return [full for full, _ in sizes]


def _sizes(number: int, step: Any) -> tuple[Spec, Spec | None]:
    """Return the step in full, and with its `quick` options, unless those say `skip`."""
    if not (
        isinstance(step, dict) and len(step) == 1 and isinstance(next(iter(step.values())), dict)
    ):
        raise UserError(
            f"Step {number} should be one command with its options: `- select: {{keep: 5, ...}}`."
        )
    ((command, options),) = step.items()
    if command not in STEPS:
        raise unknown(f"command (step {number})", str(command), STEPS)
    full = {key: value for key, value in options.items() if key != "quick"}
    if (quick := options.get("quick", {})) != "skip" and not isinstance(quick, dict):
        raise UserError(f"Step {number}: quick should be `skip`, or the options that differ.")

    def spec(*layers: dict[Any, Any]) -> Spec:
        made = STEPS[command].of(
            {str(key).replace("-", "_"): value for each in layers for key, value in each.items()}
        )
        made.check_output()
        return made

    try:
        return spec(full), None if quick == "skip" else spec(full, quick)
    except UserError as error:
        raise UserError(f"Step {number}: {error}") from error


def _renamed(steps: list[Spec]) -> list[Spec]:
    """Rename the runs, so that a quick trial leaves their names free for the full job."""
    run_names = {step.name for step in steps if isinstance(step, specs.Stored)} - {None}
    renamed = []
    for step in steps:
        keys = [key for key in ("name", "run", "plan") if getattr(step, key, None) in run_names]
        renamed.append(step.model_copy(update={key: f"{getattr(step, key)}-quick" for key in keys}))
    return renamed


def run(spec: RunJob, store: Store) -> Outcome:
    job = Job.read(spec.job, spec.quick)
    # Last, so that a stray file beside the job cannot stand in for a library.
    sys.path += [Location.parse(path).parent.path for path in (spec.job, *job.code)]
    if session.address():
        cluster.wait_for(job.cpus, job.gpus, cluster.WAIT_SECONDS)
    return run_steps(job, store)


def _as_it_stood(store: Store, later: list[Spec], reached: dict[str, int]) -> Store:
    """Return the store without the versions that a job's later steps made in an earlier run.

    That is how a step finds its work done, although a later one has changed some of it. `reached`
    has, by dataset, the version that the steps so far have left.
    """
    pinned = {}
    for name in set(filter(None, map(_written_dataset, later))):
        log = Log(store, name)
        version = latest = log.latest() or 0
        for step in reversed(later):
            is_earlier_runs = version > reached.get(name, 0) and _written_dataset(step) == name
            if is_earlier_runs and _was_made_by(log, version, step):
                version -= 1
        if version < latest:
            pinned[name] = version
    return replace(store, pinned=pinned)


def _was_made_by(log: Log, version: int, step: Spec) -> bool:
    note = log.note(version)
    return note is not None and note.request == request_of(step)


def _written_dataset(step: Spec) -> str | None:
    if isinstance(step, specs.Ingest | specs.Flag):
        return step.dataset
    return getattr(step, "save_as", None)


def run_steps(job: Job, store: Store) -> Outcome:
    job.check(store)
    lines: list[str] = []
    results = []
    reached: dict[str, int] = {}
    status = 0
    for number, step in enumerate(job.steps, 1):
        progress.say(f"Step {number} of {len(job.steps)}: {step.command}")
        try:
            with gpus.asked_for(job.gpus):
                outcome = execute(
                    step, _as_it_stood(store, job.steps[number:], reached), resume=True
                )
        except UserError as error:
            raise UserError(f"Step {number} ({step.command}): {error}") from error
        if name := _written_dataset(step):
            reached[name] = outcome.data.get("saved_version", outcome.data.get("version", 0))
        lines.append(f"{number}. {step.command}")
        lines += [type(line)(f"   {line}") for line in outcome.lines]  # a caution stays one
        results.append({"step": step.command} | outcome.data)
        status = max(status, outcome.status)  # a monitor's alert does not stop the later steps
    return Outcome(lines, {"steps": results}, status=status)
