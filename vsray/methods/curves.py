"""Learning curves. A method notes its costs as it trains, and whoever runs it may collect them."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Curves = dict[str, list[float]]

_collected: ContextVar[Curves] = ContextVar("curves")


def note(name: str, cost: float) -> None:
    """Add a point to a curve."""
    _collected.get({}).setdefault(name, []).append(cost)


@contextmanager
def collected() -> Iterator[Curves]:
    """Yield the curves that are noted within the block, by name."""
    curves: Curves = {}
    token = _collected.set(curves)
    try:
        yield curves
    finally:
        _collected.reset(token)
