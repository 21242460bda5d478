"""One network trained data-parallel on Ray Train, fed by Ray Data."""

import json
import logging
import math
import os
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout, suppress
from dataclasses import dataclass
from io import StringIO
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType
from typing import TYPE_CHECKING, Any, NamedTuple
from unittest import mock

import numpy as np
import pyarrow as pa
import safetensors.numpy

from vsray.engine import cluster, gpus, progress, session, tasks, worker
from vsray.errors import UserError
from vsray.hashes import checksum
from vsray.locations import Location
from vsray.methods.estimators import State
from vsray.network import Array

if TYPE_CHECKING:
    from vsray.methods.sequence.network import Network
    from vsray.modelling.forecasts.streaming import Feed

_FILE = "checkpoint.safetensors"
_EFFORT = "effort"
"""A checkpoint's array of the windows and the seconds so far."""
_PIECES_AT_ONCE = 128
_CHECKSUM = "checksum"
_INDEX = "checkpoint_manager_snapshot.json"
"""Ray Train's list of the checkpoints in a folder."""
_MOST_FAILURES = 5
_ABORT_SECONDS = 30


def check_workers(workers: int) -> None:
    if not workers:
        return
    if session.is_inline():
        raise UserError("--workers trains on Ray Train, which VSRAY_ENGINE=inline rules out.")
    if not session.is_embedded():
        cluster.wait_for(workers, 0, cluster.WAIT_SECONDS)
    if workers > (cpus := session.ray().cluster_resources().get("CPU", 0)):
        raise UserError(f"--workers {workers} is more than the {cpus:g} CPUs that Ray has.")


@dataclass(frozen=True)
class Job:
    network: "Network"
    feed: "Feed"
    checks: list[Array]
    """The fields of the `Batch` by which training tells when to stop, or none."""
    seed: int


class Trained(NamedTuple):
    state: State
    windows: int
    seconds: float
    """How many windows the workers trained on between them, and for how long."""


def block(pieces: Array) -> pa.Table:
    """Return the pieces of a `Feed` as a block of Ray Data."""
    return pa.table({"piece": pa.FixedShapeTensorArray.from_numpy_ndarray(pieces)})


def train(
    job: Job, blocks: Sequence[tasks.Ref[pa.Table]], workers: int, folder: Location
) -> Trained:
    """Train a network. In each step every worker takes a batch, and their gradients are averaged.

    After a lost worker or a second call, training goes on from the last checkpoint in `folder`.
    """
    from vsray.methods.sequence.training_run import best_of

    if not can_resume(folder):
        folder.delete()
    ray = session.ray()
    os.environ["RAY_TRAIN_HEALTH_CHECK_INTERVAL_S"] = "0.2"
    from ray import train
    from ray.train.torch import TorchTrainer
    from ray.train.v2.api.config import CheckpointConfig, FailureConfig, RunConfig

    has_enough = ray.cluster_resources().get("GPU", 0) >= workers
    gpu = has_enough and gpus.may_use(is_shared=not session.is_embedded())
    local = {"GLOO_SOCKET_IFNAME": "lo0" if os.uname().sysname == "Darwin" else "lo"}
    logging.getLogger("ray.train").setLevel(logging.CRITICAL)
    with (
        _quiet_data() as data,
        progress.bar(f"Training on {workers} workers", None),
        warnings.catch_warnings(action="ignore"),
        redirect_stdout(StringIO()),
        _interruptible(TorchTrainer),
    ):
        # Shuffled beforehand: once the workers hold every core, Ray Data would have none.
        handles = [block.handle for block in blocks]
        pieces = data.from_arrow_refs(handles)
        if (count := pieces.count()) < workers:  # so that every worker has some
            pieces = data.from_arrow_refs(handles * workers)
            count *= workers
        pieces = pieces.random_shuffle(seed=job.seed).materialize()
        if not session.is_embedded():
            # Kept on this node, since no core would be free to make a lost node's blocks again.
            here = [ray.put(ray.get(handle)) for handle in pieces.to_arrow_refs()]
            pieces = data.from_arrow_refs(here).materialize()
        where = RunConfig(
            folder.name,
            folder.parent.path,
            folder.portable_filesystem,
            failure_config=FailureConfig(_MOST_FAILURES),
            checkpoint_config=CheckpointConfig(num_to_keep=2),
            worker_runtime_env={"env_vars": local if session.is_embedded() else {}},
        )
        result = TorchTrainer(
            _work,
            train_loop_config={"job": job, "pieces": count // workers, "gpu": gpu},
            scaling_config=train.ScalingConfig(num_workers=workers, use_gpu=gpu),
            run_config=where,  # type: ignore[arg-type]  # Ray's hints are those of its first Train
            datasets={"train": pieces},
        ).fit()
    assert result.checkpoint
    saved = _saved(result.checkpoint)
    windows, seconds = saved[_EFFORT].tolist()
    return Trained(best_of(saved), int(windows), seconds)


@contextmanager
def _quiet_data() -> Iterator[ModuleType]:
    """Yield `ray.data`, with settings that do not outlast the block."""
    from ray import data

    logging.getLogger("ray.data").setLevel(logging.CRITICAL)
    with warnings.catch_warnings(action="ignore"):
        context = data.DataContext.get_current().copy()
        context.enable_progress_bars = context.print_on_execution_start = False
        context.target_max_block_size = 2**26
        with data.DataContext.current(context):
            yield data


@contextmanager
def _interruptible(trainer: type) -> Iterator[None]:
    """Let Ctrl-C end the training and be raised. Ray Train would answer it with exit status 0."""
    with mock.patch.object(trainer, "_register_sigint_handler") as register:
        try:
            yield
        except KeyboardInterrupt:
            if register.called:
                (controller,) = register.call_args.args
                ray = session.ray()
                with suppress(ray.exceptions.RayError):  # the controller exits instead of answering
                    ray.get(controller.abort.remote(), timeout=_ABORT_SECONDS)
            raise
        finally:
            # The mock's handle would keep the controller and its actors, and their memory.
            for call in register.call_args_list:
                session.ray().kill(*call.args)


def _work(config: dict[str, Any]) -> None:
    from ray import train
    from ray.train.torch import prepare_model

    from vsray.methods import training
    from vsray.methods.sequence.training_run import Batch, TrainingRun

    job: Job = config["job"]
    network = job.network
    rank = train.get_context().get_world_rank()
    workers = train.get_context().get_world_size()
    with worker.working(b"", config["gpu"]):
        run = TrainingRun(network, job.seed)
        effort = np.zeros(2)
        if checkpoint := train.get_checkpoint():
            saved = _saved(checkpoint)
            run.restore(saved)
            effort = saved[_EFFORT]
        checks = None
        if job.checks and len(job.checks[0]) >= workers:
            checks = Batch(*(training.tensor(array[rank::workers]) for array in job.checks))
        random = np.random.default_rng([job.seed, rank, run.epoch])
        batches = _batches(train.get_dataset_shard("train"), job, config["pieces"], random)
        batches = chain([next(batches)], batches)  # Ray Data has started before the clock does
        windows = workers * -(-network.epoch_rows // network.batch) * network.batch
        epochs = run.epochs(batches, checks, job.seed + rank, prepare_model(run.module), _mean)
        began = time.perf_counter()
        for cost in epochs:
            effort = effort + np.array([windows, time.perf_counter() - began])
            began = time.perf_counter()
            with TemporaryDirectory() as folder:
                if rank == 0:
                    save(run.checkpoint() | {_EFFORT: effort}, Path(folder))
                checkpoint = None if rank else train.Checkpoint.from_directory(folder)
                train.report({"cost": cost}, checkpoint)


def _mean(value: float) -> float:
    """Return the mean of every worker's value."""
    from torch import distributed

    from vsray.methods.training import tensor

    total = tensor(np.array(value))
    distributed.all_reduce(total)
    return float(total) / distributed.get_world_size()


def _batches(shard: Any, job: Job, count: int, random: np.random.Generator) -> Iterator[Any]:
    """Yield batches for ever. Every shard has `count` pieces, so workers start a pass together."""
    network = job.network
    at_once = math.ceil(count / math.ceil(count / _PIECES_AT_ONCE))
    # A pass over a small dataset would otherwise be shorter than Ray Data's start.
    least = network.epoch_rows if count < _PIECES_AT_ONCE else 0
    while True:
        for rows in shard.iter_batches(batch_size=at_once, batch_format="pyarrow"):
            pieces = rows["piece"].combine_chunks().to_numpy_ndarray()
            yield from job.feed.batches(pieces, network.batch, least, random)


def save(arrays: State, folder: Path) -> None:
    """Write a checkpoint, with the checksum that shows whether it was damaged later."""
    content = safetensors.numpy.save(arrays)
    (folder / _FILE).write_bytes(content)
    (folder / _CHECKSUM).write_text(checksum(content))


def can_resume(folder: Location) -> bool:
    """Tell whether Ray Train's list of checkpoints, and each one on it, is as it was written."""
    try:
        listed = json.loads((folder / _INDEX).read())["checkpoint_results"]
        checkpoints = [folder / result["checkpoint_dir_name"] for result in listed]
        return all(
            checksum((each / _FILE).read()).encode() == (each / _CHECKSUM).read()
            for each in checkpoints
        )
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return False


def _saved(checkpoint: Any) -> State:
    with checkpoint.as_directory() as folder:
        return safetensors.numpy.load(Path(folder, _FILE).read_bytes())
