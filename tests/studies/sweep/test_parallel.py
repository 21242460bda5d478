"""One network for all stations, on Ray Train."""

import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
import pytest

import vsray
from tests.engine.processes import until
from tests.networks import streets
from vsray.engine import parallel, tasks
from vsray.engine.parallel import check_workers, train
from vsray.methods.sequence.training_run import state_of

FLOW = {"variable": "traffic_flow"}


def test_a_late_joiner_joins_the_shared_network_only_for_the_final_fit(store, monkeypatch):
    frame = streets(stations=3, days=14, groups=1)
    frame.iloc[:-120, 2] = np.nan
    examples = []

    def train(job, blocks, workers, folder):
        pieces = [tasks.get(block)["piece"].combine_chunks().to_numpy_ndarray() for block in blocks]
        examples.append([each[..., -1].sum() for each in pieces])
        return parallel.Trained(state_of(job.network.build()), 0, 0)

    monkeypatch.setattr(parallel, "check_workers", int)
    monkeypatch.setattr(parallel, "train", train)
    space = {"epochs": 1, "epoch_rows": 64, "hidden": 4}
    run = vsray.sweep(frame, models="gru", space=space, window=2, trials=1, workers=2, **FLOW)
    assert examples == [[2 * (int(0.65 * 336) - 1)], [2 * 335, 119]]
    assert {"gru", "gru, in parallel"} <= set(run.methods)


def kill_a_worker(folder):
    """Kill one of Ray Train's workers once it has saved a checkpoint, and return the time."""
    until(lambda: any(folder.glob("checkpoint_*/*.safetensors")))
    ours = psutil.Process().children(recursive=True)
    next(each for each in ours if "RayTrainWorker" in each.name()).kill()
    return time.time()


@pytest.mark.ray
def test_parallel_training_outlives_a_worker(town, store, monkeypatch):
    """Ray Train takes long to start, so it trains only the network that is scored."""
    states = []

    def disturbed(job, blocks, workers, folder):
        with monkeypatch.context() as patch, ThreadPoolExecutor() as thread:
            patch.setenv("VSRAY_ENGINE", "ray")
            check_workers(workers)
            killed = thread.submit(kill_a_worker, Path(folder.path))
            blocks = [tasks.put(tasks.get(block)) for block in blocks]
            state = train(job, blocks, workers, folder)
        checkpoints = Path(folder.path).glob("*/*.safetensors")
        assert max(each.stat().st_mtime for each in checkpoints) > killed.result()
        assert parallel.can_resume(folder)
        return state

    def only_once(*arguments):
        states.append(states[0] if states else disturbed(*arguments))
        return states[0]

    monkeypatch.setenv("VSRAY_ENGINE", "inline")
    monkeypatch.setenv("RAY_TRAIN_ENABLE_PREEMPTION_WATCHER", "0")
    monkeypatch.setattr(parallel, "train", only_once)
    monkeypatch.setattr(parallel, "check_workers", int)
    space = {"epochs": 6, "epoch_rows": 1500, "hidden": 16}
    run = vsray.sweep("town", models="gru", space=space, window=4, trials=1, workers=2, **FLOW)
    assert run.methods["gru, in parallel"] == pytest.approx(run.methods["gru"], rel=0.15)
