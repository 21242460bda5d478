"""One Ray session for the process: the user's own, a cluster's at `RAY_ADDRESS`, or an embedded
one."""

import logging
import os
import secrets
import sys
import warnings
from types import ModuleType
from typing import Any
from unittest import mock

from vsray.errors import UserError

_QUIET: dict[str, Any] = {"log_to_driver": False, "logging_level": logging.CRITICAL}
_OFFLINE = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # despite its name: listen on loopback only
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_AUTH_MODE": "token",
}
_embedded = False


def address() -> str | None:
    """The cluster that the environment names, if any."""
    named = os.environ.get("RAY_ADDRESS")
    return named if named and named != "local" else None


def is_inline() -> bool:
    """Whether a task that is submitted now runs in this process instead of on Ray."""
    return _engine() == "inline"


def _engine() -> str:
    stated = os.environ.get("VSRAY_ENGINE") or "auto"
    if stated not in ("auto", "ray", "inline"):
        raise UserError(f"VSRAY_ENGINE is {stated!r}. Set it to auto, ray or inline, or unset it.")
    return stated


def ray() -> ModuleType:
    """The `ray` module, connected."""
    if "ray" in sys.modules and sys.modules["ray"].is_initialized():
        return sys.modules["ray"]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return _attach(named) if (named := address()) else _embed()


def is_embedded() -> bool:
    """Whether the session is one that vsray started on this machine."""
    ray()
    return _embedded


def _embed() -> ModuleType:
    global _embedded
    # A token for this session alone keeps the machine's other users out, and writes no file.
    token = {"RAY_AUTH_TOKEN": os.environ.get("RAY_AUTH_TOKEN") or secrets.token_hex(32)}
    os.environ.update(_OFFLINE | token)
    import ray
    from ray._private import node, ray_constants

    ray_constants.ENABLE_RAY_CLUSTER = False  # in case Ray was imported before its variable was set
    # Even with the dashboard off, Ray starts its process, which asks cloud metadata addresses.
    with mock.patch.object(node.Node, "start_api_server"):
        ray.init(address="local", include_dashboard=False, num_cpus=_cpus(), **_QUIET)
    _embedded = True
    return ray


def _cpus() -> int | None:
    stated = os.environ.get("VSRAY_CPUS", "")
    if stated and not (stated.isdigit() and int(stated)):
        raise UserError(f"VSRAY_CPUS is {stated!r}. Set it to a number of cores, or unset it.")
    return int(stated) if stated else None


def _attach(named: str) -> ModuleType:
    from vsray.engine import cluster

    return cluster.attach(named, _QUIET)


def stop() -> None:
    """End the session, and an embedded one's processes."""
    global _embedded
    if "ray" in sys.modules and hasattr(sys.modules["ray"], "shutdown"):
        sys.modules["ray"].shutdown()
    _embedded = False
