"""What a task finds where it runs: the user's own classes, its device and its threads."""

import os
import pickle
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from types import ModuleType
from typing import Any

from threadpoolctl import ThreadpoolController

from vsray import names

_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")

_own_classes: dict[str, Any] = {}


def ship(own: Sequence[str]) -> None:
    """Send these `module:Class` with every later task: a worker may not have the user's files.

    Their module, and its neighbours that it has imported, travel by value. Installed ones do not.
    """
    _own_classes.clear()
    _own_classes.update({name: names.load("class", name, {}) for name in own})


def _by_value(classes: dict[str, Any]) -> bytes:
    from ray import cloudpickle

    homes = {_home(sys.modules[each.__module__]) for each in classes.values()} - {None}
    local = (
        [module for module in list(sys.modules.values()) if _home(module) in homes] if homes else []
    )
    for module in local:
        cloudpickle.register_pickle_by_value(module)
    return bytes(cloudpickle.dumps(classes))


def _home(module: ModuleType) -> Path | None:
    """The folder that a module was imported from, unless it is installed or is vsray's own."""
    file, name = vars(module).get("__file__"), vars(module).get("__name__", "")
    if not file or name.partition(".")[0] == "vsray" or sys.modules.get(name) is not module:
        return None
    parents = Path(file).parents
    home = parents[min(name.count(".") + file.endswith("__init__.py"), len(parents) - 1)]
    return None if home.name.endswith("-packages") else home


def shipped() -> bytes:
    """What `ship` sends."""
    return _by_value(_own_classes) if _own_classes else b""


@contextmanager
def working(own: bytes, gpu: bool, threads: int = 1) -> Iterator[None]:
    """Set a process up for a task. With one thread, sums are added in one order on any machine."""
    names.DELIVERED = pickle.loads(own) if own else {}
    with _environment({"VSRAY_DEVICE": "cuda" if gpu else "cpu"}), _thread_limit(threads):
        yield


def call(function: Callable[..., Any], gpu: bool, own: bytes, *arguments: Any) -> Any:
    with working(own, gpu):
        return function(*arguments)


@contextmanager
def _environment(variables: dict[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            os.environ.pop(name, None)
        os.environ.update(before)


@contextmanager
def _thread_limit(threads: int) -> Iterator[None]:
    """Limit BLAS, OpenMP and torch, even if they are first loaded inside the block.

    The process may be the user's own, so each gets its threads back afterwards.
    """
    pools = _thread_pools(len(sys.modules))
    before = {name: count() for name, (count, _) in pools.items()}
    usual = max(before.values(), default=os.cpu_count() or 1)
    for _, resize in pools.values():
        resize(threads)
    try:
        with _environment(dict.fromkeys(_THREAD_VARIABLES, str(threads))):
            yield
    finally:
        for name, (_, resize) in _thread_pools(len(sys.modules)).items():
            resize(before.get(name, usual))


@lru_cache(maxsize=1)
def _thread_pools(modules: int) -> dict[str, tuple[Callable[[], int], Callable[[int], None]]]:
    """Return the functions that read and set each loaded library's number of threads.

    The search takes milliseconds, so it is repeated only when the number of `modules` changes.
    """
    pools = {
        library.filepath: (library.get_num_threads, library.set_num_threads)
        for library in ThreadpoolController().lib_controllers
    }
    if torch := sys.modules.get("torch"):  # its MKL is linked in, where threadpoolctl cannot see it
        pools["torch"] = (torch.get_num_threads, torch.set_num_threads)
    return pools
