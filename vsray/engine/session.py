"""Where tasks run: inline, or in the one Ray session of the process.

That session is the user's own, a cluster's at `RAY_ADDRESS`, or an embedded one.
"""

import logging
import math
import os
import signal
import socket
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any
from unittest import mock

import vsray
from vsray.engine import embedded
from vsray.errors import UserError

WORTH_RAY = 10.0
"""Seconds of work on one core. Ray takes 4 s to start and stop, and its workers import for more."""
_QUIET: dict[str, Any] = {"log_to_driver": False, "logging_level": logging.CRITICAL}
# Ray reads these as it is imported.
_SETTINGS = {
    "RAY_DISABLE_FAILURE_SIGNAL_HANDLER": "1",  # it would answer SIGTERM with a native stack dump
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # under `uv run`, it would upload the current folder
}
# Ray runs a silent node's tasks again only once their connections have timed out, which by its
# defaults takes seven minutes. Its servers refuse a client that pings more than once a minute.
_KEEPALIVE = {
    "RAY_grpc_client_keepalive_time_ms": "61000",
    "RAY_grpc_client_keepalive_timeout_ms": "20000",
}
_SUBMITTED = "RAY_JOB_CONFIG_JSON_ENV_VAR"  # set in a job of the Jobs API, which ships the code

_embedded: ExitStack | None = None
_seconds_per_unit = 0.0
_expected_seconds: float | None = None


def begin(seconds_per_unit: float) -> None:
    """Begin a command, whose tasks take about that long for each unit that it will `expect`."""
    global _seconds_per_unit, _expected_seconds
    _engine()
    _seconds_per_unit = seconds_per_unit
    _expected_seconds = None


def expect(units: int) -> None:
    """Add to the command's work, before its tasks are submitted: bytes to read, or readings."""
    global _expected_seconds
    _expected_seconds = (_expected_seconds or 0) + max(units, 1) * _seconds_per_unit


def start_while(task: Callable[[], object], units: int) -> None:
    """Start Ray now if a command will `expect` at least that many units, which call for it.

    That is mostly a wait for other processes, in which this one does `task`: its imports.
    """
    is_large = WORTH_RAY <= units * _seconds_per_unit < math.inf
    if not is_large or _engine() == "inline" or _is_connected():
        return
    _prepare()
    import_module("ray")  # before the thread begins, so that no module is imported by both
    with ThreadPoolExecutor(1) as thread:
        thread.submit(task)  # an error in it is met again where its result is needed
        ray()


def is_inline() -> bool:
    """Tell whether a task that is submitted now runs in this process instead of on Ray.

    With `auto`, it does while the command's work is known to be small and no Ray is at hand.
    """
    if _engine() != "auto":
        return _engine() == "inline"
    if address() or _SUBMITTED in os.environ or _is_connected():
        return False
    return _expected_seconds is not None and _expected_seconds < WORTH_RAY


def _engine() -> str:
    stated = os.environ.get("VSRAY_ENGINE") or "auto"
    if stated not in ("auto", "ray", "inline"):
        raise UserError(f"VSRAY_ENGINE is {stated!r}. Set it to auto, ray or inline, or unset it.")
    return stated


def address() -> str | None:
    """Return the cluster that the environment names, if any."""
    named = os.environ.get("RAY_ADDRESS")
    return named if named and named != "local" else None


def _is_connected() -> bool:
    return "ray" in sys.modules and sys.modules["ray"].is_initialized()


def ray() -> ModuleType:
    """Return the `ray` module, connected."""
    global _embedded
    if not _is_connected():
        _prepare()
        named = address()
        with warnings.catch_warnings(action="ignore"), _sigterm_kept():
            if named:
                _attach(named)
            else:
                _embedded = embedded.start(_QUIET)
    return sys.modules["ray"]


def _prepare() -> None:
    """Make the settings that Ray reads as it is imported."""
    os.environ.update(_SETTINGS)
    if address():
        for name, value in _KEEPALIVE.items():
            os.environ.setdefault(name, value)
    else:
        embedded.keep_private()


def is_embedded() -> bool:
    """Tell whether the session is one that vsray started on this machine."""
    ray()
    return _embedded is not None


@contextmanager
def _sigterm_kept() -> Iterator[None]:
    """Keep Ray from taking over SIGTERM, which belongs to the command or to the user's program."""
    handler = signal.getsignal(signal.SIGTERM)
    with mock.patch("ray._private.utils.set_sigterm_handler"):
        yield
    # If the user imported Ray before its settings were made, its native handler is in place now.
    if handler is not None and threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, handler)


def _attach(named: str) -> None:
    """Connect, and send this very vsray along, so that no node runs another version."""
    if "://" in named:
        raise UserError(
            "RAY_ADDRESS must be `auto` or the head's host:port, on a machine of the cluster. From "
            "outside, use `vsray submit JOB.yaml --address http://HEAD:8265`."
        )
    import ray

    shipped = None if _SUBMITTED in os.environ else {"py_modules": [package_folder()]}
    try:
        if named != "auto":  # Ray itself would try for many minutes
            host, _, port = named.rpartition(":")
            socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
        ray.init(address=named, runtime_env=shipped, **_QUIET)
    except (OSError, ValueError, ray.exceptions.RayError) as error:
        raise UserError(
            f"Cannot attach to the Ray cluster at RAY_ADDRESS={named}: "
            f"{str(error).splitlines()[0]} Check the address, RAY_AUTH_MODE and the token, or "
            "unset it to work on this machine."
        ) from error


def package_folder() -> str:
    return str(Path(vsray.__file__).parent)


def stop() -> None:
    """End the session, and an embedded one's processes."""
    global _embedded
    if "ray" in sys.modules and hasattr(sys.modules["ray"], "shutdown"):
        sys.modules["ray"].shutdown()
    if _embedded:
        _embedded.close()
    _embedded = None
