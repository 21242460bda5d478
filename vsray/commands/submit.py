"""A job on a cluster: what the client sends, and what the cluster does on receiving it."""

import json
import math
import shutil
import uuid
from contextlib import suppress
from pathlib import Path, PurePath
from tempfile import TemporaryDirectory

from pydantic import BaseModel

from vsray.commands import jobs
from vsray.commands.jobs import Job
from vsray.engine import cluster, progress, session
from vsray.engine.submission import Jobs, State
from vsray.errors import UserError
from vsray.hashes import checksum
from vsray.locations import Location, is_url
from vsray.network.clock import SECOND, parse_duration
from vsray.results.outcome import Outcome
from vsray.sources import files
from vsray.specs import STEPS, Accept, JobControl, Submit
from vsray.store.root import Store

MOST_SHIPPED_BYTES = 80 * 2**20
"""Local inputs are sent anew with every job, so larger ones belong where the cluster is."""
_LEAST_PENDING_SECONDS = 120  # installing a job's requirements takes a while
_ENTRYPOINT = "python -m vsray accept parcel.json"
_OUTPUTS = "outputs.json"
_SHIPPED = "shipped"
_CLUTTER = shutil.ignore_patterns("__pycache__", ".*")


class JobBundle(BaseModel):
    """All that the cluster is told. It holds no credentials: each node uses its own."""

    id: str
    store: str
    steps: list[tuple[str, dict[str, object]]]
    sizes: dict[str, int]
    """The sizes of the inputs that are not shipped, which every node must see for itself."""
    cpus: int
    gpus: int
    wait_seconds: float


def _submission_folder(store: Store, identifier: str) -> Location:
    """Return the folder for a job's outputs. A local path on the cluster might die with its pod."""
    return store.root / "submissions" / identifier


def submit(spec: Submit, store: Store) -> Outcome:
    job = Job.read(spec.job)
    job.check(store, load_code=False)
    server = Jobs(spec.address)
    identifier = f"vsray-{uuid.uuid4().hex[:12]}"
    remote = _submission_folder(store, identifier)
    wait = parse_duration(spec.timeout) / SECOND
    named = [getattr(step, "output", None) for step in job.steps]
    local = dict.fromkeys(path for path in named if path and not is_url(path))
    outputs = {path: remote / str(number) / Path(path).name for number, path in enumerate(local)}
    uris = {path: place.uri for path, place in outputs.items()}
    patience = max(wait, _LEAST_PENDING_SECONDS)
    with TemporaryDirectory() as name:
        folder = Path(name) / "job"
        folder.mkdir()
        # Inputs go through the store, since Ray would copy the job's folder to every node.
        moved, copies, sizes = _place_inputs(job, remote / _SHIPPED)
        steps = [step.with_paths(lambda path: _moved(path, moved, outputs)) for step in job.steps]
        bundle = JobBundle(
            id=identifier,
            store=store.root.uri,
            steps=[
                (step.command, step.model_dump(mode="json", exclude_unset=True)) for step in steps
            ],
            sizes=sizes,
            cpus=spec.cpus or job.cpus,
            gpus=job.gpus if spec.gpus is None else spec.gpus,
            wait_seconds=wait,
        )
        (folder / "parcel.json").write_text(bundle.model_dump_json())
        _stage_code(job, Path(spec.job).expanduser().resolve().parent, folder)
        package = Path(name) / "vsray"
        shutil.copytree(session.package_folder(), package, ignore=_CLUTTER)
        (remote / "probe").write(identifier.encode())
        try:
            (remote / _OUTPUTS).write(json.dumps(uris).encode())
            for copy, file in copies.items():
                copy.copy_from(file)
            requirements = _requirements(job, Path(spec.job).expanduser().resolve().parent, folder)
            server.submit(identifier, _ENTRYPOINT, folder, [package], requirements, patience)
        except BaseException:
            _clear(store, remote)
            raise
    about = f"vsray job status|logs|stop|fetch {identifier} --address {spec.address}"
    progress.say(f"Submitted. To follow or end it from anywhere: {about}")
    if spec.no_wait:
        lines = [f"Submitted {identifier}."]
        lines += [f"{path} will be at {place}" for path, place in outputs.items()]
        return Outcome(lines, {"job": identifier, "status": "PENDING", "outputs": uris})
    state = server.follow(identifier, patience)
    return _collect(store, identifier, state, outputs)


def _place_inputs(
    job: Job, folder: Location
) -> tuple[dict[str, str], dict[Location, Location], dict[str, int]]:
    """Find places in `folder` for the local inputs, while they fit.

    Return their new paths, the file to copy to each place, and the other inputs' sizes.
    """
    matched = {path: [file for file, _ in files.matches(path)] for path in job.given_inputs()}
    size = {file: file.info().size for group in matched.values() for file in group}
    moved = {}
    copies = {}
    room = MOST_SHIPPED_BYTES
    stay: dict[str, int] = {}
    total = {path: sum(size[file] for file in group) for path, group in matched.items()}
    for number, path in enumerate(sorted(matched, key=total.__getitem__)):
        if is_url(path) or total[path] > room:
            stay |= {file.uri: size[file] for file in matched[path]}
            continue
        room -= total[path]
        # The same folders below the first wildcard, so that the path matches the same files.
        base = next(parent for parent in Path(path).parents if parent.is_dir())
        new_base = folder / str(number)
        for file in matched[path]:
            copies[new_base / Path(file.uri).relative_to(base).as_posix()] = file
        moved[path] = (new_base / Path(path).relative_to(base).as_posix()).uri
    return moved, copies, stay


def _moved(path: str, shipped: dict[str, str], outputs: dict[str, Location]) -> str:
    for local, place in outputs.items():
        if path == local or path.startswith(f"{local}/"):
            return place.uri + path.removeprefix(local)
    return shipped.get(path, path)


def _stage_code(job: Job, home: Path, folder: Path) -> None:
    """Copy what `code` lists, and the modules in the job file's `home` that its steps name."""
    named = {
        name.partition(":")[0].partition(".")[0] for step in job.steps for name in step.own_code()
    }
    beside = [home / f"{name}{suffix}" for name in named for suffix in ("", ".py")]
    for path in {*map(Path, job.code), *filter(Path.exists, beside)}:
        if not path.exists():
            raise UserError(f"The job's code {path} does not exist.")
        if path.is_dir():
            shutil.copytree(path, folder / path.name, ignore=_CLUTTER)
        else:
            shutil.copyfile(path, folder / path.name)


def _requirements(job: Job, home: Path, folder: Path) -> list[str]:
    """Return the job's pip requirements. A wheel among them is copied into its `folder`."""
    lines = job.requirements
    if isinstance(lines, str):
        home = Path(lines).parent
        text = Path(lines).read_text("utf-8-sig")
        lines = [line.split(" #")[0].strip() for line in text.splitlines()]
    requirements = []
    for line in (line for line in lines if line and not line.startswith("#")):
        wheel = home / line
        if line.endswith(".whl") and wheel.is_file():
            # Ray knows an environment by its requirements' text, so that must show a new build.
            copy = f"{checksum(wheel.read_bytes())}/{wheel.name}"
            Location(str(folder / copy)).copy_from(Location(str(wheel)))
            requirements.append("${RAY_RUNTIME_ENV_CREATE_WORKING_DIR}/" + copy)
        else:
            requirements.append(line)
    return requirements


def _collect(store: Store, identifier: str, state: State, outputs: dict[str, Location]) -> Outcome:
    """Fetch what the job wrote, even if a later step failed."""
    remote = _submission_folder(store, identifier)
    data = {"job": identifier, "status": state.status}
    for path, place in outputs.items():
        if not place.exists():
            continue
        for file in place.files() if place.is_folder() else [place]:
            Location(path + file.uri.removeprefix(place.uri)).copy_from(file)
    lines = [f"The job {identifier} has {state.status.lower()}."]
    if (remote / "result.json").exists():
        text = (remote / "result.json").read().decode()
        for path, place in outputs.items():
            text = text.replace(json.dumps(place.uri)[1:-1], json.dumps(path)[1:-1])
        result = json.loads(text)
        lines = result["lines"] + lines
        data = result["data"] | data
    elif state.exit_code is None:
        lines.append(state.message)
    _clear(store, remote)
    return Outcome(lines, data, status=state.exit_status)


def _clear(store: Store, remote: Location) -> None:
    with suppress(OSError):
        remote.delete()
    (store.root / "submissions").prune()


def control(spec: JobControl, store: Store) -> Outcome:
    if spec.action == "fetch":
        return _fetch(spec.address, store, spec.id)
    server = Jobs(spec.address)
    if spec.action == "logs":
        log = server.logs(spec.id)
        return Outcome(log.splitlines(), {"job": spec.id, "logs": log})
    state = server.stop(spec.id) if spec.action == "stop" else server.state(spec.id)
    status = state.exit_status if state.ended else None
    data = {"job": spec.id, "status": state.status, "exit_status": status, "message": state.message}
    return Outcome([f"{spec.id}: {state.status}"], data)


def _fetch(address: str, store: Store, identifier: str) -> Outcome:
    """Follow a job to its end, and write its outputs into the current folder.

    They do not go to the paths that the store names, since others can write to the store too.
    """
    remote = _submission_folder(store, identifier)
    if not (remote / _OUTPUTS).exists():
        raise UserError(
            f"The store {store.root} has no outputs of {identifier}. Check --store, and whether "
            "they have been fetched already."
        )
    names = [PurePath(path).name for path in json.loads((remote / _OUTPUTS).read())]
    outputs = {}
    for number, name in enumerate(names):
        here = Path.cwd() / (name if names.count(name) == 1 else f"{number + 1}-{name}")
        if here.exists():
            raise UserError(f"{here} exists already. Fetch the job's outputs in another folder.")
        outputs[str(here)] = remote / str(number) / name
    if (remote / "result.json").exists():  # so the cluster need not be there any more
        status = json.loads((remote / "result.json").read())["status"]
        state = State("FAILED" if status else "SUCCEEDED", "", status)
    else:
        state = Jobs(address).follow(identifier, math.inf)
    return _collect(store, identifier, state, outputs)


def accept(spec: Accept, _: Store) -> Outcome:
    """Run a submitted job on the cluster, in the folder that was shipped."""
    bundle = JobBundle.model_validate_json(Path(spec.parcel).read_bytes())
    store = Store.open(bundle.store)
    remote = _submission_folder(store, bundle.id)
    probe = {remote / "probe": len(bundle.id)}
    # The nodes that are already there can tell of a mistake before any wait.
    cluster.check_shared(probe, "the client's store", wait=False)
    cluster.wait_for(bundle.cpus, bundle.gpus, bundle.wait_seconds)
    cluster.check_shared(probe, "the client's store")
    inputs = {Location(uri): size for uri, size in bundle.sizes.items()}
    cluster.check_shared(inputs, "the job's inputs")
    (remote / "probe").delete()
    steps = [STEPS[command].of(values) for command, values in bundle.steps]
    try:
        outcome = jobs.run_steps(Job(steps=steps, gpus=bundle.gpus), store)
    finally:
        with suppress(OSError):  # the job may never be fetched, which would remove them too
            (remote / _SHIPPED).delete()
    result = json.dumps({"lines": outcome.lines, "data": outcome.data, "status": outcome.status})
    (remote / "result.json").write(result.encode())
    return outcome
