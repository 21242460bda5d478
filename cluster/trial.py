"""A job on separate hosts that loses a worker and gains another, against the same job run locally.

    sudo python cluster/trial.py DATA --weed PATH --cut-in plan --local FOLDER

DATA has networks/berlin-traffic.parquet, an hourly table with a column for each station, and
networks/berlin-stations.csv. `weed` is the program of SeaweedFS, from conda-forge's `seaweedfs`.
The hosts are namespaces of this machine, as hosts.py describes, and the job is trial.yaml.
With `--cut-in training`, its sweep trains a network on Ray Train instead.
"""

import argparse
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import time
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import yaml

import vsray

import faults
import hosts
import services
from hosts import Host

STORE = f"s3://{services.BUCKET}/store"
WORKERS = ("worker1", "worker2")
LATE_WORKER = "worker3"
STAGES = {
    "ingest": ("Step 1 of", "", 0.5),
    "plan": ("Step 2 of", "", 12.0),
    "trials": ("Step 3 of", "ImplicitFunc", 1.5),
    "training": ("Step 3 of", "RayTrainWorker", 12.0),
}
"""The log's line by which a stage is known, its workers' title, and the most seconds to the cut."""
ON_RAY_TRAIN = {
    "where": "lanes >= 3",
    "models": "mlp",
    "space": {"hidden": 16, "epochs": 6, "epoch_rows": 8192},
    "window": 6,
    "mean": False,
    "workers": len(WORKERS),
}
"""How the sweep differs when the cut is in `training`."""
_LATE_SECONDS = 10
_JOB_SECONDS = 900


def write_job(data: Path, folder: Path, on_ray_train: bool = False) -> Path:
    """Write the job with its inputs: a file for each month of 2018, and a week of 2019."""
    folder.mkdir(exist_ok=True)
    readings = pd.read_parquet(data / "networks/berlin-traffic.parquet")
    for month in range(1, 13):
        readings.loc[f"2018-{month:02}"].to_parquet(folder / f"berlin-2018-{month:02}.parquet")
    readings.loc["2019-01-01":"2019-01-07"].to_parquet(folder / "berlin-2019.parquet")
    shutil.copyfile(data / "networks/berlin-stations.csv", folder / "berlin-stations.csv")
    job = yaml.safe_load(Path(__file__).with_name("trial.yaml").read_text())
    if on_ray_train:
        job["steps"][2]["sweep"] |= ON_RAY_TRAIN
    file = folder / "job.yaml"
    file.write_text(yaml.safe_dump(job, sort_keys=False))
    return file


def run_locally(data: Path, folder: Path) -> None:
    """Run the job in one process, without Ray, unless the folder has its results already."""
    if (folder / "estimates.parquet").exists():
        return
    file = write_job(data, folder)
    command = [sys.executable, "-m", "vsray", "run", file, "--store", folder / "store"]
    # `predict` is no task, so its last digits depend on its threads. Ray gives a job's driver one.
    inline = os.environ | {"VSRAY_ENGINE": "inline", "OMP_NUM_THREADS": "1"}
    subprocess.run(command, env=inline, stdout=subprocess.DEVNULL, check=True)


def start_cluster(weed: Path, folder: Path, timeouts: dict[str, str]) -> dict[str, Host]:
    """Start the store, the head and two workers, and make this process their client."""
    environment = services.environment() | timeouts
    software = [Path(sys.prefix), Path(sys.base_prefix), weed.parent]
    cluster = hosts.start(["store", "head", *WORKERS, LATE_WORKER], software, environment)
    head_starting = services.start_head(cluster["head"])
    aws_files = services.start_store(cluster["store"], weed, folder)
    (folder / ".aws").mkdir()
    for name, text in aws_files.items():
        (folder / ".aws" / name).write_text(text)
        for host in ("head", *WORKERS, LATE_WORKER):
            cluster[host].write(f".aws/{name}", text)
    for name in [name for name in os.environ if name.startswith(("AWS_", "RAY_", "VSRAY_"))]:
        del os.environ[name]
    os.environ.update(environment, HOME=str(folder))
    if head_starting.wait():
        raise SystemExit("The head did not start.")
    starting = [services.start_worker(cluster[name], cluster["head"]) for name in WORKERS]
    if any(each.wait() for each in starting):
        raise SystemExit("A worker did not start.")
    return cluster


def cut_a_busy_worker(
    cluster: dict[str, Host], client: subprocess.Popen, log: Path, stage: str, seed: int
) -> str:
    """Cut a host off while it computes, at a random moment of a stage. Return what it was doing."""
    line, title, most_seconds = STAGES[stage]
    chance = random.Random(seed)
    delay = chance.uniform(0, most_seconds)
    began = None
    while client.poll() is None:
        time.sleep(0.1)
        if line not in log.read_text():
            continue
        host = cluster[chance.choice(WORKERS)]
        tasks = [faults.task_of(worker) for worker in faults.busy_workers(host.processes())]
        if not (tasks := [task for task in tasks if task and title in task]):
            continue
        began = began or time.monotonic()
        if time.monotonic() >= began + delay:
            host.cut_off()
            return f"{host.name}, in {tasks[0]}"
    return ""


def submit_with_faults(cluster: dict[str, Host], job: Path, stage: str, seed: int) -> list[str]:
    """Submit the job, cut a worker off, and add one. Return what went wrong."""
    address = f"http://{cluster['head'].address}:8265"
    command = [sys.executable, "-m", "vsray", "submit", job, "--address", address, "--store", STORE]
    log = job.with_name("submit.log")
    with log.open("w") as file:
        client = subprocess.Popen(command, stdout=file, stderr=subprocess.STDOUT)
    deadline = time.monotonic() + _JOB_SECONDS
    try:
        victim = cut_a_busy_worker(cluster, client, log, stage, seed)
        if not victim:
            return ["the job ended before the cut"]
        print(f"Cut off {victim}", flush=True)
        time.sleep(_LATE_SECONDS)
        services.start_worker(cluster[LATE_WORKER], cluster["head"]).wait()
        late_one_worked = False
        while client.poll() is None and time.monotonic() < deadline:
            time.sleep(0.5)
            if not late_one_worked:
                late_one_worked = bool(faults.busy_workers(cluster[LATE_WORKER].processes()))
    finally:
        client.kill()
    if client.wait():
        return ["the job failed, or did not end in time"]
    return [] if late_one_worked else ["the late worker got no work"]


def differences(fetched: Path, local: Path, on_ray_train: bool) -> list[str]:
    """Compare the plan, its estimates and the sweep with the local ones."""
    stores = (STORE, local / "store")
    plans = [faults.contents(vsray.show("plan", store=store)) for store in stores]
    problems = [f"the plan differs in {name}" for name in faults.differences(*plans)]
    estimates = pd.read_parquet(fetched / "estimates.parquet")
    if not estimates.equals(pd.read_parquet(local / "estimates.parquet")):
        problems.append("the estimates differ")
    sweeps = [vsray.show("forecast", store=store) for store in stores]
    if not on_ray_train:
        differing = faults.differences(*map(faults.contents, sweeps))
        return problems + [f"the sweep differs in {name}" for name in differing]
    # One process cannot train on Ray Train, so there is no such sweep to compare with.
    board = sweeps[0].table("leaderboard")
    if list(board.loc[board["kind"] == "parallel", "status"]) != ["finished"]:
        problems.append("Ray Train gave no network")
    return problems


def megabytes_between(cluster: dict[str, Host]) -> dict[str, float]:
    """Return what has crossed each cable, both ways together."""
    sent = {name: host.bytes_sent() for name, host in cluster.items()}
    total = {f"{a}-{b}": sent[a][b] + sent[b][a] for a, b in combinations(cluster, 2)}
    return {pair: round(count / 1e6, 1) for pair, count in total.items() if count > 1e5}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("--weed", type=Path, default=shutil.which("weed"))
    parser.add_argument("--cut-in", choices=STAGES, default="plan")
    parser.add_argument("--seed", type=int, default=0, help="for the moment of the cut")
    parser.add_argument("--local", type=Path, help="keeps the local results for later passes")
    parser.add_argument(
        "--usual-timeouts",
        action="store_true",
        help="wait for the lost host as a real cluster does",
    )
    arguments = parser.parse_args()
    if not arguments.weed:
        parser.error("SeaweedFS is not on the PATH. Give its program with --weed.")
    hosts.isolate()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the folder is removed
    # No host can see this folder, since each has a /tmp of its own.
    with TemporaryDirectory(dir="/tmp") as name:
        folder = Path(name)
        local = arguments.local or folder / "local"
        run_locally(arguments.data, local)
        on_ray_train = arguments.cut_in == "training"
        job = write_job(arguments.data, folder, on_ray_train)
        timeouts = {} if arguments.usual_timeouts else services.SHORT_TIMEOUTS
        cluster = start_cluster(arguments.weed.resolve(), folder, timeouts)
        began = time.monotonic()
        problems = submit_with_faults(cluster, job, arguments.cut_in, arguments.seed)
        figures = {
            "seconds": round(time.monotonic() - began),
            "requests": services.requests_served(cluster["store"]),
            "megabytes": megabytes_between(cluster),
        }
        print(job.with_name("submit.log").read_text(), file=sys.stderr)
        print(json.dumps(figures))
        problems = problems or differences(folder, local, on_ray_train)
    if problems:
        raise SystemExit(f"Failed: {'; '.join(problems)}")
    print("Passed.")


if __name__ == "__main__":
    main()
