"""Progress on stderr: a bar on a terminal, and one line per stage in a log."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn


def say(message: str) -> None:
    Console(stderr=True).print(message, markup=False, highlight=False, emoji=False, soft_wrap=True)


@contextmanager
def bar(label: str, total: int | None) -> Iterator[Callable[[], None]]:
    """Yields a function to call as each of `total` items is done."""
    console, began = Console(stderr=True), time.monotonic()
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn())
    with Progress(
        *columns, TimeElapsedColumn(), console=console, disable=not console.is_terminal
    ) as shown:
        task = shown.add_task(label, total=total)
        yield lambda: shown.advance(task)
    if not console.is_terminal:
        say(f"{label}: {time.monotonic() - began:.1f} s")
