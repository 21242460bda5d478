"""Plain functions as tasks, on Ray or inline. Ray runs one again if its worker or node is lost."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from typing import Any, TypeVar

from vsray.engine import gpus, inline, progress, session, worker
from vsray.engine.refs import Ref as Ref
from vsray.engine.refs import Submit
from vsray.engine.worker import ship as ship
from vsray.errors import UserError

T = TypeVar("T")
_GPU_SHARE = 0.25  # these tasks are small, and spend much of their time on the CPU


@cache
def _remote(gpu: bool) -> Any:
    # A cluster's GPU nodes offer no CPUs, or the autoscaler would start them for plain tasks.
    needs = {"num_gpus": _GPU_SHARE, "num_cpus": 0} if gpu else {"num_cpus": 1}
    # Without `max_calls`, Ray would end a worker after each GPU task.
    return session.ray().remote(**needs, max_calls=0, max_retries=5)(worker.call)


def _submit(
    function: Callable[..., Any], /, *arguments: Any, returns: int | None = None, gpu: bool = False
) -> Ref[Any]:
    """Start a task. One whose result nobody needs may never run.

    With `returns`, the function gives that many values, which are kept apart: take their refs
    with `Ref.pair` or `Ref.each`. With `gpu`, it may run on one.
    """
    name = function.__name__
    if returns == 1:  # to either engine, one result is the whole of what the function gives
        function = partial(_only_value, function)
    count = returns or 1
    given = [value.handle if isinstance(value, Ref) else value for value in arguments]
    if session.is_inline():
        handles = inline.submit(function, given, count)
    else:
        gpu = gpu and gpus.takes_next(session.ray().cluster_resources(), not session.is_embedded())
        task = _remote(gpu).options(name=name, num_returns=count)
        started = task.remote(function, gpu, worker.shipped(), *inline.resolved(given))
        handles = started if count > 1 else [started]
    return Ref(handles if returns else handles[0])


submit: Submit = _submit


def _only_value(function: Callable[..., Sequence[T]], *arguments: Any) -> T:
    (value,) = function(*arguments)
    return value


def put(value: T) -> Ref[T]:
    """Store a value once, for many tasks to take."""
    return Ref(inline.put(value) if session.is_inline() else session.ray().put(value))


def get(ref: Ref[T]) -> T:
    """Wait for a value, and return it."""
    if _is_here(ref):
        return ref.handle.get()
    with plain_errors():
        return session.ray().get(ref.handle)


def kept_here(ref: Ref[T]) -> Ref[T]:
    """On a cluster, return a ref to a copy on this node, which no worker's loss can take away.

    A lost value is made again by a task, and that never starts while actors hold every core.
    """
    if session.is_inline() or session.is_embedded():
        return ref
    return put(get(ref))


def finished(refs: Sequence[Ref[T]], label: str) -> Iterator[tuple[int, T]]:
    """Yield each task's place in `refs` and its result, as it ends. An error cancels the rest."""
    here = deque((n, ref) for n, ref in enumerate(refs) if _is_here(ref))
    waiting = {ref.handle: n for n, ref in enumerate(refs) if not _is_here(ref)}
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
                for handle in ray.wait(list(waiting), timeout=1, fetch_local=False)[0]:
                    yield waiting.pop(handle), get(Ref(handle))
                    advance()
        finally:
            for handle in waiting if ray.is_initialized() else ():
                ray.cancel(handle)


def _is_here(ref: Ref[Any]) -> bool:
    return isinstance(ref.handle, inline.Deferred)


def gather(refs: Sequence[Ref[T]], label: str) -> list[T]:
    """Return the results, in order."""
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
