"""Which of the tasks that could use a GPU get one."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from vsray.engine import worker

_ASKED = "VSRAY_GPUS"
_WORTH_CORES = 16  # a rough guess: the tasks are small, and spend much of their time on the CPU

_owed = 0.0


@contextmanager
def asked_for(count: int) -> Iterator[None]:
    """Let a job use the cluster's GPUs, if it has asked for any."""
    with worker.environment({_ASKED: str(count)} if count else {}):
        yield


def may_use(is_shared: bool) -> bool:
    """A machine's own GPUs are used unless they are refused, and a cluster's only if asked for."""
    return os.environ.get(_ASKED, "0" if is_shared else "1") not in ("0", "")


def takes_next(resources: Mapping[str, float], is_shared: bool) -> bool:
    """Tell whether the next such task goes to a GPU. The CPUs keep their share of the work."""
    global _owed
    strength = _WORTH_CORES * resources.get("GPU", 0)
    if not strength or not may_use(is_shared):
        return False
    _owed += strength / (strength + resources.get("CPU", 0))
    takes = _owed > 0
    _owed -= takes
    return takes
