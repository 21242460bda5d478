"""What mypy must accept and refuse of tasks. `make lint` checks it, and nothing runs it.

An ignored error that no longer occurs is itself an error.
"""

from typing import assert_type

from vsray.engine import tasks
from vsray.engine.tasks import Ref


def repeated(word: str, times: int) -> list[str]:
    return [word] * times


def measured(word: str) -> tuple[str, int]:
    return word, len(word)


def accepted(word: Ref[str]) -> None:
    words = tasks.submit(repeated, word, 2, returns=2)
    assert_type(tasks.get(words), list[str])
    assert_type(tasks.gather(words.each(), "Repeating"), list[str])
    assert_type(tasks.submit(measured, "a", returns=2).pair(), tuple[Ref[str], Ref[int]])


def refused(word: Ref[str], times: Ref[int]) -> None:
    tasks.submit(repeated, word, word)  # type: ignore
    tasks.submit(repeated, times, 2)  # type: ignore
    tasks.submit(repeated, word, "2")  # type: ignore
    tasks.submit(repeated, word)  # type: ignore
    tasks.submit(repeated, word, times, times)  # type: ignore
    tasks.submit(repeated, word, times).pair()  # type: ignore
