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

_user_classes: dict[str, Any] = {}


def ship(class_names: Sequence[str]) -> None:
    """Send these `module:Class` with every later task: a worker may not have the user's files.

    Their module, and its neighbours that it has imported, travel by value. Installed ones do not.
    """
    _user_classes.clear()
    _user_classes.update({name: names.load("class", name, {}) for name in class_names})


def _by_value(classes: dict[str, Any]) -> bytes:
    from ray import cloudpickle

    homes = {_home(sys.modules[cls.__module__]) for cls in classes.values()} - {None}
    for module in list(sys.modules.values()):
        if homes and _home(module) in homes:
            cloudpickle.register_pickle_by_value(module)
    return bytes(cloudpickle.dumps(classes))


def _home(module: ModuleType) -> Path | None:
    """Return the folder that a module came from, unless it is installed or is vsray's own."""
    file = vars(module).get("__file__")
    name = vars(module).get("__name__", "")
    if not file or name.partition(".")[0] == "vsray" or sys.modules.get(name) is not module:
        return None
    parents = Path(file).parents
    home = parents[min(name.count(".") + file.endswith("__init__.py"), len(parents) - 1)]
    return None if home.name.endswith("-packages") else home


def shipped() -> bytes:
    """Return the classes that `ship` named, pickled."""
    return _by_value(_user_classes) if _user_classes else b""


@contextmanager
def working(classes: bytes, gpu: bool, threads: int = 1) -> Iterator[None]:
    """Set a process up for a task. With one thread, sums are added in one order on any machine."""
    names.DELIVERED = pickle.loads(classes) if classes else {}
    with environment({"VSRAY_DEVICE": "cuda" if gpu else "cpu"}), _thread_limit(threads):
        yield


def call(function: Callable[..., Any], gpu: bool, classes: bytes, *arguments: Any) -> Any:
    with working(classes, gpu):
        return function(*arguments)


@contextmanager
def environment(variables: dict[str, str]) -> Iterator[None]:
    """Set these variables within the block, and leave any other changes as they are."""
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
        with environment(dict.fromkeys(_THREAD_VARIABLES, str(threads))):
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
