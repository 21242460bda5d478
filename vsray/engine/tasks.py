"""Plain functions as tasks, on Ray or inline. Ray runs one again if its worker or node is lost."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

from vsray.engine import inline, progress, session, worker
from vsray.engine.worker import ship as ship
from vsray.errors import UserError

Ref = Any
"""A value somewhere in the cluster. As an argument of a task, it arrives as the value."""
_GPU_SHARE = 0.25  # these tasks are small, and spend much of their time on the CPU


@cache
def _remote(gpu: bool) -> Any:
    # Ray would otherwise end a worker after each GPU task.
    return session.ray().remote(num_gpus=_GPU_SHARE * gpu, max_calls=0, max_retries=5)(worker.call)


def submit(
    function: Callable[..., Any], *arguments: Any, returns: int = 1, gpu: bool = False
) -> Ref:
    """Start a task. With `returns` above 1, the result is that many refs.

    With `gpu`, it runs on one if Ray has any. A task whose result nobody needs may never run.
    """
    if session.is_inline():
        results = inline.submit(function, arguments, returns)
        return results if returns > 1 else results[0]
    gpu = gpu and session.ray().cluster_resources().get("GPU", 0) > 0
    task = _remote(gpu).options(name=function.__name__, num_returns=returns)
    values = [each.get() if isinstance(each, inline.Deferred) else each for each in arguments]
    return task.remote(function, gpu, worker.shipped(), *values)


def put(value: Any) -> Ref:
    return inline.put(value) if session.is_inline() else session.ray().put(value)


def get(ref: Ref) -> Any:
    if isinstance(ref, inline.Deferred):
        return ref.get()
    with plain_errors():
        return session.ray().get(ref)


def finished(refs: Sequence[Ref], label: str) -> Iterator[tuple[int, Any]]:
    """Each task's place in `refs` and its result, as they finish. An error cancels the rest."""
    here = deque((n, ref) for n, ref in enumerate(refs) if isinstance(ref, inline.Deferred))
    waiting = {ref: n for n, ref in enumerate(refs) if not isinstance(ref, inline.Deferred)}
    del refs  # so that a result that has been taken can be freed
    with progress.bar(label, len(here) + len(waiting)) as advance:
        while here:
            number, ref = here.popleft()
            yield number, get(ref)
            advance()
        if not waiting:
            return
        ray = session.ray()
        try:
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
