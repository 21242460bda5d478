"""Work that several tasks or trials need, done once by whichever asks first."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from vsray.engine import inline, session, tasks, worker

T = TypeVar("T")


class _Registry:
    def __init__(self, classes: bytes) -> None:
        self.classes = classes
        self.started: dict[str, Any] = {}

    def start(self, key: str, function: Callable[..., Any], arguments: tuple) -> list[Any]:
        if key not in self.started:
            # It runs on the core of the caller, who waits. A core of its own might never be free.
            task = session.ray().remote(num_cpus=0, max_retries=5)(worker.call)
            self.started[key] = task.remote(function, False, self.classes, *arguments)
        return [self.started[key]]


class Memo(Protocol):
    def once(self, key: str, function: Callable[..., T], *arguments: Any) -> T:
        """Return the result of the first call that was made with this key."""


def start() -> Memo:
    """Return an empty memo, which tasks can be given."""
    if session.is_inline():
        return _InlineMemo()
    return _RayMemo(session.ray().remote(num_cpus=0)(_Registry).remote(worker.shipped()))


class _InlineMemo(inline.Shared):
    def __init__(self) -> None:
        self.started: dict[str, inline.Deferred] = {}

    def once(self, key: str, function: Callable[..., T], *arguments: Any) -> T:
        if key not in self.started:
            (self.started[key],) = inline.submit(function, arguments, returns=1)
        return self.started[key].get()


@dataclass(frozen=True)
class _RayMemo:
    registry: Any

    def once(self, key: str, function: Callable[..., T], *arguments: Any) -> T:
        ray = session.ray()
        with tasks.plain_errors():
            (started,) = ray.get(self.registry.start.remote(key, function, arguments))
            return ray.get(started)
