"""One network for all stations, on Ray Train."""

import os
import signal
import threading
import time

import numpy as np
import psutil
import pytest

import vsray
from tests.networks import streets
from vsray.engine import parallel, tasks
from vsray.locations import Location
from vsray.methods.sequence.network import state_of

FLOW = {"variable": "traffic_flow"}
BRIEF = {"epochs": 3, "epoch_rows": 1500, "hidden": 16}


def test_a_late_joiner_joins_the_shared_network_only_for_the_final_fit(store, monkeypatch):
    frame = streets(stations=3, days=14, groups=1)
    frame.iloc[:-120, 2] = np.nan
    examples = []

    def train(network, blocks, workers, folder, seed):
        examples.append([len(tasks.get(block)) for block in blocks])
        return state_of(network.build())

    monkeypatch.setattr(parallel, "check_workers", int)
    monkeypatch.setattr(parallel, "train", train)
    space = {"epochs": 1, "epoch_rows": 64, "hidden": 4}
    run = vsray.sweep(frame, models="gru", space=space, window=2, trials=1, workers=2, **FLOW)
    assert examples == [[2 * (int(0.65 * 336) - 1)], [2 * 335, 119]]
    assert {"gru", "gru, in parallel"} <= set(run.methods)


@pytest.mark.ray
def test_parallel_training_outlives_a_worker(town, store):
    killed, done = [], threading.Event()

    def kill_one():
        while not killed and not done.wait(0.05):
            if any(store.glob("sweeps/*/checkpoints/training/checkpoint_*/*.safetensors")):
                ours = psutil.Process().children(recursive=True)
                worker = next(each for each in ours if "RayTrainWorker" in " ".join(each.cmdline()))
                os.kill(worker.pid, signal.SIGKILL)
                killed.append(time.time())

    threading.Thread(target=kill_one, daemon=True).start()
    try:
        run = vsray.sweep(
            "town", models="gru", space=BRIEF | {"epochs": 6}, window=4, trials=1, workers=2, **FLOW
        )
    finally:
        done.set()
    assert (
        max(
            each.stat().st_mtime
            for each in store.glob("sweeps/*/checkpoints/training/*/*.safetensors")
        )
        > killed[0]
    )
    assert parallel.can_resume(Location.parse(next(store.glob("sweeps/*/checkpoints/training"))))
    assert run.methods["gru, in parallel"] == pytest.approx(run.methods["gru"], rel=0.15)
