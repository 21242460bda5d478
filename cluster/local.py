"""A Ray cluster of several nodes on this machine, for trying `vsray submit`.

    python cluster/local.py --nodes 3 --settings cluster.env

It listens on loopback only, requires a token, and contacts no outside address. It runs until
Ctrl-C. In another shell, `. cluster.env` sets the token, and the address as $VSRAY_CLUSTER.
"""

import argparse
import os
import secrets
import shlex
import signal
import socket
import sys
import tempfile
import threading
from pathlib import Path
from typing import Any
from unittest import mock


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def start(nodes: int, cpus: int, gpus: int, port: int, home: Path) -> Any:
    """The head has no CPUs for tasks, as on a real cluster."""
    from ray._private import services
    from ray.cluster_utils import Cluster

    # Without this file in its home, the dashboard asks cloud metadata addresses where it is.
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    elsewhere = {
        "HOME": str(home),
        "PYTHONUSERBASE": os.path.expanduser(os.environ.get("PYTHONUSERBASE", "~/.local")),
    }
    start_dashboard = mock.patch.dict(os.environ, elsewhere)(services.start_api_server)
    cluster, memory = Cluster(), {"object_store_memory": 2**30}
    with mock.patch.object(services, "start_api_server", start_dashboard):
        cluster.add_node(
            num_cpus=0,
            include_dashboard=True,
            dashboard_port=port,
            dashboard_agent_listen_port=free_port(),
            **memory,
        )
    for node in range(1, nodes):
        # Nodes that shared a folder for shipped code would delete each other's.
        cluster.add_node(
            num_cpus=cpus,
            num_gpus=gpus,
            runtime_env_dir_name=f"shipped-{node}",
            dashboard_agent_listen_port=free_port(),
            **memory,
        )
    return cluster


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--nodes", type=int, default=3, help="including the head")
    parser.add_argument("--cpus", type=int, default=1, help="on each worker node")
    parser.add_argument("--gpus", type=int, default=0, help="on each worker node")
    parser.add_argument(
        "--port", type=int, default=8265, help="of the dashboard; 0 for any free one"
    )
    parser.add_argument(
        "--settings", type=Path, default=Path("cluster.env"), help="the file to write"
    )
    arguments = parser.parse_args()

    client = {
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # despite its name: loopback only
        "RAY_USAGE_STATS_ENABLED": "0",
    }
    os.environ.update(client)
    # A job's entry point is `python`, and must be this one.
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    port = arguments.port or free_port()
    with tempfile.TemporaryDirectory() as home:
        cluster = start(arguments.nodes, arguments.cpus, arguments.gpus, port, Path(home))
        try:
            signal.signal(signal.SIGTERM, signal.default_int_handler)
            client |= {"VSRAY_CLUSTER": f"http://127.0.0.1:{port}", "VSRAY_HEAD": cluster.address}
            # A temporary file is readable by its owner alone.
            with tempfile.NamedTemporaryFile(
                "w", dir=arguments.settings.parent, delete=False
            ) as file:
                file.writelines(
                    f"export {name}={shlex.quote(value)}\n" for name, value in client.items()
                )
            os.replace(file.name, arguments.settings)
            print(f"Ready at {client['VSRAY_CLUSTER']}. Settings: {arguments.settings}", flush=True)
            threading.Event().wait()
        except KeyboardInterrupt:
            pass
        finally:
            arguments.settings.unlink(missing_ok=True)
            cluster.shutdown()


if __name__ == "__main__":
    main()
