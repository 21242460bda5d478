"""Ray and an S3 server on the hosts of `trial.py`, set up as their own tools would leave them."""

import json
import os
import re
import secrets
import socket
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path
from urllib.request import urlopen

import boto3

from hosts import Host

BUCKET = "city"
REGION = "eu-south-2"
SHORT_TIMEOUTS = {
    "RAY_health_check_period_ms": "1000",
    "RAY_health_check_timeout_ms": "2000",
    "RAY_grpc_client_keepalive_time_ms": "5000",
    "RAY_grpc_client_keepalive_timeout_ms": "10000",
}
"""With these on every node, a silent one is given up after 15 s, and not after over a minute."""
_S3_PORT = 8333
_METRICS_PORT = 9327
_START_SECONDS = 120


def environment() -> dict[str, str]:
    """Return the variables of every host. Nothing about S3 is among them."""
    return {
        # A job's entry point is `python`, and must be this one.
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "HOME": "/tmp",
        "LANG": "C.UTF-8",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
        "RAY_USAGE_STATS_ENABLED": "0",
        "AWS_EC2_METADATA_DISABLED": "true",
        # The hosts share this machine's cores, so their workers must not yield to all else on it.
        "RAY_worker_niceness": "0",
    }


def start_store(host: Host, weed: Path, logs: Path) -> dict[str, str]:
    """Start SeaweedFS with one bucket. Return the files that `aws configure` would write for it."""
    key = "trial"
    secret = secrets.token_hex(16)
    identity = {
        "name": key,
        "credentials": [{"accessKey": key, "secretKey": secret}],
        "actions": ["Admin", "Read", "Write", "List"],
    }
    host.write("s3.json", json.dumps({"identities": [identity]}))
    options = f"-ip={host.address} -dir=/tmp -master.telemetry=false -master.volumeSizeLimitMB=256"
    options += f" -s3 -s3.config=s3.json -s3.port={_S3_PORT} -metricsPort={_METRICS_PORT}"
    with (logs / "store.log").open("w") as log:
        host.start(weed, "server", *options.split(), stdout=log, stderr=subprocess.STDOUT)
    _wait_for_port(host, _S3_PORT)
    endpoint = f"http://{host.address}:{_S3_PORT}"
    session = boto3.Session(key, secret, region_name=REGION)
    session.client("s3", endpoint_url=endpoint).create_bucket(Bucket=BUCKET)
    return {
        "config": f"[default]\nregion = {REGION}\nendpoint_url = {endpoint}\n",
        "credentials": f"[default]\naws_access_key_id = {key}\naws_secret_access_key = {secret}\n",
    }


def requests_served(store: Host) -> Counter[str]:
    """Return the requests that the S3 server has counted so far, by their kind."""
    with urlopen(f"http://{store.address}:{_METRICS_PORT}/metrics") as reply:
        metrics = reply.read().decode()
    counts = Counter[str]()
    for kind, count in re.findall(r'SeaweedFS_s3_request_total{.*type="(\w+)".*} (\S+)', metrics):
        counts[kind] += int(float(count))
    return counts


def start_head(host: Host) -> subprocess.Popen:
    """Start a head that has no CPUs for tasks, as on a real cluster."""
    # Without this file in its home, the dashboard asks cloud metadata addresses where it is.
    host.write("ray_bootstrap_config.yaml", "{}")
    return _start_ray(host, "--head", "--num-cpus=0", f"--dashboard-host={host.address}")


def start_worker(host: Host, head: Host) -> subprocess.Popen:
    return _start_ray(host, f"--address={head.address}:6379", "--num-cpus=1")


def _start_ray(host: Host, *options: str) -> subprocess.Popen:
    """Begin `ray start`, which ends once the node is up."""
    common = [f"--node-ip-address={host.address}", f"--object-store-memory={2**30}"]
    # It warns that there is no route out, which is as intended.
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    return host.start("ray", "start", *options, *common, **quiet)


def _wait_for_port(host: Host, port: int) -> None:
    deadline = time.monotonic() + _START_SECONDS
    while True:
        try:
            socket.create_connection((host.address, port)).close()
            return
        except ConnectionRefusedError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.2)
