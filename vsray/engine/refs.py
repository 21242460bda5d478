"""The types of refs and of `tasks.submit`, which let mypy check a task's arguments and result."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeAlias, TypedDict, TypeVar, Unpack, overload

A = TypeVar("A")
B = TypeVar("B")
C = TypeVar("C")
D = TypeVar("D")
E = TypeVar("E")
F = TypeVar("F")
R = TypeVar("R")
Value = TypeVar("Value", covariant=True)


@dataclass(frozen=True, eq=False)
class Ref(Generic[Value]):
    """A value that a task gives or will give. As an argument of a task, it arrives as the value."""

    handle: Any
    """The engine's own reference, or a list of them if the task was submitted with `returns`."""

    def each(self: "Ref[Sequence[A]]") -> "list[Ref[A]]":
        """Return a ref to each of the values of a task that was submitted with `returns`."""
        return [Ref(handle) for handle in self.handle]

    def pair(self: "Ref[tuple[A, B]]") -> "tuple[Ref[A], Ref[B]]":
        """Return a ref to each value of a task that was submitted with `returns=2`."""
        first, second = self.handle
        return Ref(first), Ref(second)


Given: TypeAlias = A | Ref[A]
"""An argument of a task: the value itself, or a ref to it."""


class Options(TypedDict, total=False):
    returns: int
    gpu: bool


class Submit(Protocol):
    """The signature of `tasks.submit`, once for each number of arguments up to six.

    A ParamSpec cannot say that each parameter also takes a ref. Arguments that are passed with a
    star are checked only in part.
    """

    # fmt: off
    @overload
    def __call__(
        self, function: Callable[[A], R], a: Given[A], /, **options: Unpack[Options],
    ) -> Ref[R]: ...
    @overload
    def __call__(
        self, function: Callable[[A, B], R], a: Given[A], b: Given[B], /,
        **options: Unpack[Options],
    ) -> Ref[R]: ...
    @overload
    def __call__(
        self, function: Callable[[A, B, C], R], a: Given[A], b: Given[B], c: Given[C], /,
        **options: Unpack[Options],
    ) -> Ref[R]: ...
    @overload
    def __call__(
        self, function: Callable[[A, B, C, D], R], a: Given[A], b: Given[B], c: Given[C],
        d: Given[D], /, **options: Unpack[Options],
    ) -> Ref[R]: ...
    @overload
    def __call__(
        self, function: Callable[[A, B, C, D, E], R], a: Given[A], b: Given[B], c: Given[C],
        d: Given[D], e: Given[E], /, **options: Unpack[Options],
    ) -> Ref[R]: ...
    @overload
    def __call__(
        self, function: Callable[[A, B, C, D, E, F], R], a: Given[A], b: Given[B], c: Given[C],
        d: Given[D], e: Given[E], f: Given[F], /, **options: Unpack[Options],
    ) -> Ref[R]: ...
    @overload
    def __call__(
        self, function: Callable[[], R], /, **options: Unpack[Options],
    ) -> Ref[R]: ...
    # fmt: on
