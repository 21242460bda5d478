"""Starting Ray on this machine, for this process alone."""

import os
import secrets
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest import mock

from vsray.engine import progress, worker
from vsray.errors import UserError

_OFFLINE = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # despite its name: listen on loopback only
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_AUTH_MODE": "token",
}
# By default glibc hands each large array's memory back to the system, and asks for it again. That
# costs a worker a tenth of its time.
_REUSED_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**28)}
# Ray's processes give each other fixed times to come up. On a slow disk the first attempt may
# miss them, but it leaves the files in the system's cache for the next.
_ATTEMPTS = 3
# The path of a socket has at most 103 bytes, of which Ray takes 64 below its temporary folder.
_LONGEST_FOLDER = 39


def keep_private() -> None:
    """Keep the session off the network. Ray reads some of these settings as it is imported."""
    # A token for this session alone keeps the machine's other users out, and writes no file.
    token = os.environ.get("RAY_AUTH_TOKEN") or secrets.token_hex(32)
    os.environ.update(_OFFLINE, RAY_AUTH_TOKEN=token)


def start(settings: dict[str, Any]) -> ExitStack:
    """Start Ray with these arguments of `ray.init`. Close the result once Ray has shut down."""
    cpus = _cpus()
    folder = _temporary_folder()
    with ExitStack() as leftovers:
        short_name = folder
        if len(os.fsencode(folder)) > _LONGEST_FOLDER:
            parent = leftovers.enter_context(TemporaryDirectory(prefix="vsray-", dir="/tmp"))
            short_name = Path(parent, "ray")
            short_name.symlink_to(folder)
        for attempt in range(1, _ATTEMPTS + 1):
            try:
                _attempt(settings | {"num_cpus": cpus, "_temp_dir": str(short_name)})
                break
            except Exception as error:  # Ray raises a plain Exception for a timeout
                cause = str(error).strip().partition("\n")[0].rstrip(".")
                if attempt == _ATTEMPTS:
                    raise UserError(
                        f"Ray did not start in {_ATTEMPTS} attempts: {cause}. Its logs are in "
                        f"{folder}. If the machine is busy or short of memory, try again later or "
                        "lower VSRAY_CPUS. VSRAY_ENGINE=inline works without Ray, on one core."
                    ) from error
                progress.say("Ray did not start. Trying again.")
        return leftovers.pop_all()


def _attempt(settings: dict[str, Any]) -> None:
    """Start Ray once. If that fails or is interrupted, none of its processes is left."""
    import ray
    from ray._private import ray_constants
    from ray._private.node import Node

    ray_constants.ENABLE_RAY_CLUSTER = False  # in case Ray was imported before its variable was set
    nodes = []
    start_processes = Node.start_head_processes

    def start_noted(node: Node) -> None:
        nodes.append(node)
        start_processes(node)

    try:
        with (
            mock.patch.object(Node, "start_head_processes", start_noted),
            # Even with the dashboard off, Ray starts its process, which asks cloud metadata
            # addresses.
            mock.patch.object(Node, "start_api_server"),
            # These would take a second of a core, to scale one machine and relay unread logs.
            mock.patch.object(Node, "start_monitor"),
            mock.patch.object(Node, "start_log_monitor"),
            worker.environment(_REUSED_MEMORY),
        ):
            ray.init(address="local", include_dashboard=False, **settings)
    except BaseException:
        for node in nodes:
            node.kill_all_processes(check_alive=False, allow_graceful=False, wait=True)
        ray.shutdown()
        raise


def _cpus() -> int | None:
    stated = os.environ.get("VSRAY_CPUS", "")
    if stated and not (stated.isdigit() and int(stated)):
        raise UserError(f"VSRAY_CPUS is {stated!r}. Set it to a number of cores, or unset it.")
    return int(stated) if stated else None


def _temporary_folder() -> Path:
    """Make the folder for Ray's sockets, logs and spilled objects, where Ray would."""
    from ray._common.utils import get_default_ray_temp_dir, try_to_create_directory

    folder = Path(get_default_ray_temp_dir()).absolute()
    try:
        try_to_create_directory(str(folder))
        TemporaryDirectory(dir=folder).cleanup()
    except OSError as error:
        raise UserError(
            f"Ray cannot write to its temporary folder, {folder}: {error.strerror}. Point "
            "RAY_TMPDIR at a folder that you can write to."
        ) from error
    return folder
