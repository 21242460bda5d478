"""Plain functions as Ray tasks. Ray runs one again if its worker or its node is lost."""

import os
import pickle
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from threadpoolctl import threadpool_limits

from vsray import names
from vsray.engine import progress, session
from vsray.errors import UserError

Ref = Any
"""A value somewhere in the cluster. As an argument of a task, it arrives as the value."""
_GPU_SHARE = 0.25  # these tasks are small, and spend much of their time on the CPU


_own_classes: dict[str, Any] = {}


def ship(own: Sequence[str]) -> None:
    """Send these `module:Class` with every later task: a worker may not have the user's files.

    Their module, and its neighbours that it has imported, travel by value. Installed ones do not.
    """
    _own_classes.clear()
    _own_classes.update({name: names.load("class", name, {}) for name in own})


def _by_value(classes: dict[str, Any]) -> bytes:
    from ray import cloudpickle

    homes = {_home(sys.modules[each.__module__]) for each in classes.values()} - {None}
    local = (
        [module for module in list(sys.modules.values()) if _home(module) in homes] if homes else []
    )
    for module in local:
        cloudpickle.register_pickle_by_value(module)
    return bytes(cloudpickle.dumps(classes))


def _home(module: ModuleType) -> Path | None:
    """The folder that a module was imported from, unless it is installed or is vsray's own."""
    file, name = vars(module).get("__file__"), vars(module).get("__name__", "")
    if not file or name.partition(".")[0] == "vsray" or sys.modules.get(name) is not module:
        return None
    parents = Path(file).parents
    home = parents[min(name.count(".") + file.endswith("__init__.py"), len(parents) - 1)]
    return None if home.name.endswith("-packages") else home


def shipped() -> bytes:
    """What `ship` sends."""
    return _by_value(_own_classes) if _own_classes else b""


@contextmanager
def working(own: bytes, gpu: bool, threads: int = 1) -> Iterator[None]:
    """In a worker. With one thread, sums are added in the same order on any machine."""
    names.DELIVERED = pickle.loads(own) if own else {}
    os.environ["VSRAY_DEVICE"] = "cuda" if gpu else "cpu"
    with threadpool_limits(threads):
        yield


def call(function: Callable[..., Any], gpu: bool, own: bytes, *arguments: Any) -> Any:
    with working(own, gpu):
        return function(*arguments)


@cache
def _remote(gpu: bool) -> Any:
    # Ray would otherwise end a worker after each GPU task.
    return session.ray().remote(num_gpus=_GPU_SHARE * gpu, max_calls=0, max_retries=5)(call)


def submit(
    function: Callable[..., Any], *arguments: Any, returns: int = 1, gpu: bool = False
) -> Ref:
    """Start a task. With `returns` above 1, the result is that many refs.

    With `gpu`, it runs on one if the cluster has any.
    """
    ray = session.ray()
    gpu = gpu and ray.cluster_resources().get("GPU", 0) > 0
    task = _remote(gpu).options(name=function.__name__, num_returns=returns)
    return task.remote(function, gpu, shipped(), *arguments)


def put(value: Any) -> Ref:
    return session.ray().put(value)


def get(ref: Ref) -> Any:
    with plain_errors():
        return session.ray().get(ref)


def finished(refs: Sequence[Ref], label: str) -> Iterator[tuple[int, Any]]:
    """Each task's place in `refs` and its result, as they finish. An error cancels the rest."""
    ray, waiting = session.ray(), {ref: number for number, ref in enumerate(refs)}
    del refs  # so that a result that has been taken can leave the object store
    try:
        with progress.bar(label, len(waiting)) as advance:
            while waiting:
                for ref in ray.wait(list(waiting), timeout=1, fetch_local=False)[0]:
                    yield waiting.pop(ref), get(ref)
                    advance()
    finally:
        for ref in waiting if ray.is_initialized() else ():
            ray.cancel(ref)


def gather(refs: Sequence[Ref], label: str) -> list[Any]:
    """The results, in order."""
    results = dict(finished(refs, label))
    return [results[number] for number in range(len(refs))]


@contextmanager
def plain_errors() -> Iterator[None]:
    """Raise a user's mistake or a disk's fault as it was raised, without Ray's wrapping."""
    errors = session.ray().exceptions
    try:
        yield
    except (errors.OutOfDiskError, errors.ObjectStoreFullError) as error:
        raise UserError(
            "Ray has no room left for intermediate results: the disk with its temporary folder is "
            "full. Free some space, or point RAY_TMPDIR at a larger disk."
        ) from error
    except errors.OutOfMemoryError as error:
        raise UserError(
            "A node ran out of memory. Study less at once, with --by, --where, --start or a longer "
            "--step, or give each worker more by lowering VSRAY_CPUS."
        ) from error
    except errors.RayError as error:
        cause: BaseException | None = error
        while cause is not None:
            if isinstance(cause, UserError | OSError) and not isinstance(cause, errors.RayError):
                raise cause from None
            cause = getattr(cause, "cause", None) or cause.__cause__
        raise
