"""Progress on stderr: a bar on a terminal, and a line for each stage that took a while."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

_WORTH_A_LINE = 0.5  # seconds


def say(message: str) -> None:
    Console(stderr=True).print(message, markup=False, highlight=False, emoji=False, soft_wrap=True)


@contextmanager
def bar(label: str, total: int | None) -> Iterator[Callable[[], None]]:
    """Yield a function to call as each of `total` items is done."""
    console = Console(stderr=True)
    began = time.monotonic()
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn())
    with Progress(
        *columns,
        TimeElapsedColumn(),
        console=console,
        transient=True,
        disable=not console.is_terminal,
    ) as shown:
        task = shown.add_task(label, total=total)
        yield lambda: shown.advance(task)
    if (seconds := time.monotonic() - began) >= _WORTH_A_LINE:
        say(f"{label}: {seconds:.1f} s")
