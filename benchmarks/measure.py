"""What the benchmarks share: running a command while watching its time and memory."""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from sklearn.metrics import mutual_info_score

_ALERT = 3  # the status with which `monitor` reports a fault in the network


@dataclass(frozen=True)
class Measured:
    seconds: float
    gib: float
    """The peak over the command and all its processes, with shared memory counted once."""
    result: dict[str, Any]

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.gib:.1f} GiB"


def measured(command: list[object], **environment: str) -> Measured:
    with tempfile.TemporaryFile() as printed:
        began, peak = time.perf_counter(), 0
        process = psutil.Popen(
            list(map(str, command)), stdout=printed, env=os.environ | environment
        )
        while process.poll() is None:
            peak = max(peak, _memory(process))
            with suppress(psutil.TimeoutExpired):
                process.wait(0.5)
        seconds = time.perf_counter() - began
        if process.wait() not in (0, _ALERT):
            raise subprocess.CalledProcessError(process.wait(), command)
        printed.seek(0)
        return Measured(seconds, peak / 2**30, json.loads(printed.read() or "{}"))


def _memory(process: psutil.Process) -> int:
    """Each process's own memory, and the machine's shared memory, which is Ray's object store."""
    own, shared = 0, psutil.virtual_memory().shared
    with suppress(psutil.NoSuchProcess):
        for each in [process, *process.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                info = each.memory_info()
                own += info.rss - info.shared
    return own + shared


def vsray(*arguments: object, store: Path, **environment: str) -> Measured:
    """A whole command, from the start of Python to the end of Ray."""
    return measured(
        [sys.executable, "-m", "vsray", *arguments, "--store", store, "--json"], **environment
    )


def scikit_learn_seconds_per_pair(codes: np.ndarray, pairs: int = 400) -> float:
    """`mutual_info_score` on one core, over a sample of pairs of already binned columns."""
    columns = np.ascontiguousarray(codes.T)
    chosen = np.random.default_rng(0).integers(len(columns), size=(pairs, 2))
    began = time.perf_counter()
    for left, right in chosen:
        mutual_info_score(columns[left], columns[right])
    return (time.perf_counter() - began) / pairs
