"""Tasks in this process, one at a time, for work that is not worth the start of Ray.

A task sees what it would see on Ray: its own copy of each argument, as that was when the task was
submitted, with read-only arrays. It runs when its result is first asked for, so that results which
are taken one by one need not all be in memory.
"""

import pickle
import warnings
import weakref
from collections.abc import Callable, Sequence
from io import BytesIO
from types import FunctionType
from typing import Any, Generic, TypeVar

from vsray.engine import worker

T = TypeVar("T")


class Shared:
    """An object that a `Snapshot` refers to instead of copying it."""


class _Pickler(pickle.Pickler):
    def __init__(self, file: BytesIO, buffers: list[pickle.PickleBuffer]) -> None:
        super().__init__(file, protocol=5, buffer_callback=buffers.append)
        self.shared: list[Any] = []

    def persistent_id(self, part: Any) -> int | None:
        # Ray can send a local function or class, but pickle cannot.
        if not isinstance(part, (Shared, FunctionType, type)):
            return None
        self.shared.append(part)
        return len(self.shared) - 1


class _Unpickler(pickle.Unpickler):
    shared: list[Any]

    def persistent_load(self, number: int) -> Any:
        return self.shared[number]


class Snapshot(Generic[T]):
    """A value as it was at one moment, like one in Ray's object store."""

    def __init__(self, value: T) -> None:
        file = BytesIO()
        buffers: list[pickle.PickleBuffer] = []
        pickler = _Pickler(file, buffers)
        pickler.dump(value)
        self._pickled = file.getvalue()
        self._buffers = [bytes(buffer.raw()) for buffer in buffers]
        self._shared = pickler.shared

    def copy(self) -> T:
        """Return a new copy of the value. All copies share the memory of their arrays."""
        unpickler = _Unpickler(BytesIO(self._pickled), buffers=self._buffers)
        unpickler.shared = self._shared
        value: T = unpickler.load()
        return value


class Deferred(Shared):
    """A value, or a result of a task that may not have run yet."""

    def __init__(self, source: "Snapshot[Any] | _Task") -> None:
        self.source = source

    def get(self) -> Any:
        if isinstance(self.source, _Task):
            self.source.run()
        assert isinstance(self.source, Snapshot)
        return self.source.copy()

    def __reduce__(self) -> tuple[Callable[[Any], "Deferred"], tuple[Any]]:
        """Send the value along, when this is inside an argument of a Ray task."""
        return put, (self.get(),)


class _Task:
    """A call that has not been made. It is freed, with its arguments, once it has been."""

    def __init__(self, function: Callable[..., Any], arguments: Sequence[Any]) -> None:
        self.call = Snapshot((function, arguments))
        self.results: list[weakref.ref[Deferred]] = []

    def run(self) -> None:
        function, arguments = self.call.copy()
        values = resolved(arguments)
        # A worker's warnings do not reach the user either.
        with worker.working(b"", gpu=False), warnings.catch_warnings(action="ignore"):
            returned = function(*values)
        outputs = returned if len(self.results) > 1 else [returned]
        for reference, output in zip(self.results, outputs, strict=True):
            if result := reference():
                result.source = Snapshot(output)


def resolved(arguments: Sequence[Any]) -> list[Any]:
    """Return the arguments, with its value in place of each `Deferred`."""
    return [value.get() if isinstance(value, Deferred) else value for value in arguments]


def put(value: Any) -> Deferred:
    return Deferred(Snapshot(value))


def submit(function: Callable[..., Any], arguments: Sequence[Any], returns: int) -> list[Deferred]:
    """Return a ref to each of the values that the call will return."""
    task = _Task(function, arguments)
    results = [Deferred(task) for _ in range(returns)]
    task.results = [weakref.ref(result) for result in results]
    return results
