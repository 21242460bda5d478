"""What the trials of faults share: finding a worker at work, and comparing two runs."""

import time
from contextlib import suppress

import pandas as pd
import psutil

from vsray.results.outcome import Outcome

TIMINGS = ["training_seconds", "inference_ms", "memory_mb"]
_NOT_AT_WORK = ("ray::IDLE", "ray::DashboardAgent", "ray::RuntimeEnvAgent")
_GLANCE_SECONDS = 0.03


def busy_workers(processes: list[psutil.Process]) -> list[psutil.Process]:
    """Return those of Ray's workers that hold a task or a trial, and are computing just now."""
    before = {}
    for process in processes:
        with suppress(psutil.Error):
            if task_of(process):
                before[process] = process.cpu_times().user
    time.sleep(_GLANCE_SECONDS)
    busy = []
    for process, seconds in before.items():
        with suppress(psutil.Error):
            if task_of(process) and process.cpu_times().user > seconds:
                busy.append(process)
    return busy


def task_of(process: psutil.Process) -> str:
    """Return what a worker is doing, which Ray shows as its title, or nothing if it is idle."""
    title = " ".join(process.cmdline()).strip()
    if not title.startswith("ray::") or title.startswith(_NOT_AT_WORK):
        return ""
    return title.removeprefix("ray::")


def contents(run: Outcome) -> dict[str, pd.DataFrame | bytes]:
    """Return a run's tables without their timings, and its other files apart from the report."""
    assert run.stored
    files: dict[str, pd.DataFrame | bytes] = {}
    for name in run.files:
        if name.endswith(".parquet"):
            table = run.table(name.removesuffix(".parquet"))
            files[name] = table.drop(columns=TIMINGS, errors="ignore")
        elif name != "report.html":
            files[name] = run.stored.file(name).read()
    return files


def differences(
    one: dict[str, pd.DataFrame | bytes], other: dict[str, pd.DataFrame | bytes]
) -> list[str]:
    """Return the names of the files that are not exactly the same in two runs' `contents`."""
    names = sorted(one.keys() | other.keys())
    return [name for name in names if not _is_same(one.get(name), other.get(name))]


def _is_same(one: pd.DataFrame | bytes | None, other: pd.DataFrame | bytes | None) -> bool:
    if isinstance(one, pd.DataFrame) or isinstance(other, pd.DataFrame):
        return isinstance(one, pd.DataFrame) and one.equals(other)
    return one == other
