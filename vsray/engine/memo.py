"""Work that several tasks or trials need, done once by whichever asks first."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

from vsray.engine import session, tasks, worker


class _Ledger:
    def __init__(self, own: bytes) -> None:
        self.own, self.started = own, dict[str, tasks.Ref]()

    def start(self, key: str, function: Callable[..., Any], arguments: tuple) -> list[tasks.Ref]:
        if key not in self.started:
            # It runs on the core of the caller, who waits. A core of its own might never be free.
            task = session.ray().remote(num_cpus=0, max_retries=5)(worker.call)
            self.started[key] = task.remote(function, False, self.own, *arguments)
        return [self.started[key]]


@dataclass(frozen=True)
class Memo:
    ledger: Any

    @classmethod
    def start(cls) -> Self:
        return cls(session.ray().remote(num_cpus=0)(_Ledger).remote(worker.shipped()))

    def once(self, key: str, function: Callable[..., Any], *arguments: Any) -> Any:
        (ref,) = tasks.get(self.ledger.start.remote(key, function, arguments))
        return tasks.get(ref)
