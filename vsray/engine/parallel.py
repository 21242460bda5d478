"""One network trained data-parallel on Ray Train, fed by Ray Data."""

import json
import logging
import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout, suppress
from io import StringIO
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType
from typing import TYPE_CHECKING, Any
from unittest import mock

import numpy as np
import pyarrow as pa
import safetensors.numpy

from vsray.engine import cluster, progress, session, tasks, worker
from vsray.errors import UserError
from vsray.hashes import checksum
from vsray.locations import Location
from vsray.methods.estimators import State
from vsray.network import Array

if TYPE_CHECKING:
    from vsray.methods.sequence.network import Network

_FILE = "checkpoint.safetensors"
_PROGRESS = "training/"
"""The prefix of a checkpoint's arrays that are not weights."""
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


def block(features: Array, targets: Array) -> pa.Table:
    """Return examples as a block of Ray Data."""
    arrays = [np.ascontiguousarray(rows, np.float32) for rows in (features, targets)]
    columns = list(map(pa.FixedShapeTensorArray.from_numpy_ndarray, arrays))
    return pa.table(columns, ["features", "targets"])


def train(
    network: "Network",
    blocks: Sequence[tasks.Ref[pa.Table]],
    workers: int,
    folder: Location,
    seed: int,
) -> State:
    """Train a network, with each worker taking a share of every batch, and return its weights.

    After a lost worker or a second call, training goes on from the last checkpoint in `folder`.
    """
    if not can_resume(folder):
        folder.delete()
    ray = session.ray()
    os.environ["RAY_TRAIN_HEALTH_CHECK_INTERVAL_S"] = "0.2"
    from ray import train
    from ray.train.torch import TorchTrainer
    from ray.train.v2.api.config import CheckpointConfig, FailureConfig, RunConfig

    gpu = ray.cluster_resources().get("GPU", 0) >= workers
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
        examples = data.from_arrow_refs(handles).random_shuffle(seed=seed).materialize()
        batch = max(min(network.batch, examples.count()) // workers, 1)
        where = RunConfig(
            folder.name,
            folder.parent.path,
            folder.filesystem,
            failure_config=FailureConfig(_MOST_FAILURES),
            checkpoint_config=CheckpointConfig(num_to_keep=2),
            worker_runtime_env={"env_vars": local if session.is_embedded() else {}},
        )
        result = TorchTrainer(
            _work,
            train_loop_config={"network": network, "batch": batch, "seed": seed, "gpu": gpu},
            scaling_config=train.ScalingConfig(num_workers=workers, use_gpu=gpu),
            run_config=where,  # type: ignore[arg-type]  # Ray's hints are those of its first Train
            datasets={"train": examples},
        ).fit()
    assert result.checkpoint
    return _weights(_saved(result.checkpoint))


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


def _work(config: dict[str, Any]) -> None:
    from ray import train
    from ray.train.torch import prepare_model

    from vsray.methods import training
    from vsray.methods.sequence.network import state_of

    network = config["network"]
    seed = config["seed"]
    rank = train.get_context().get_world_rank()
    with worker.working(b"", config["gpu"]):
        saved = _saved(checkpoint) if (checkpoint := train.get_checkpoint()) else {}
        progress = {name.removeprefix(_PROGRESS): array for name, array in saved.items()}
        first = int(progress["epochs"][0]) if saved else 0
        with training.seeded(seed):
            module = network.module(_weights(saved)).train() if saved else network.build()
        wrapped = prepare_model(module)
        optimiser = training.Adam(module, decay=network.decay)
        optimiser.restore(progress)
        batches = _batches(train.get_dataset_shard("train"), config["batch"], seed + first)
        for epoch in range(first, network.epochs):
            cost = network.train_epoch(wrapped, optimiser, batches, epoch, seed + rank)
            progress = optimiser.moments() | {"epochs": np.array([epoch + 1])}
            arrays = {_PROGRESS + name: array for name, array in progress.items()}
            with TemporaryDirectory() as folder:
                save(state_of(module) | arrays, Path(folder))
                checkpoint = None if rank else train.Checkpoint.from_directory(folder)
                train.report({"cost": cost}, checkpoint)


def _batches(shard: Any, size: int, seed: int) -> Iterator[list[Any]]:
    """Yield batches for ever. The shards are equally long, so workers start a pass together."""
    from vsray.methods.training import tensor

    for number in count():
        mixing = {"local_shuffle_buffer_size": 64 * size, "local_shuffle_seed": seed + number}
        for rows in shard.iter_batches(
            batch_size=size, drop_last=True, batch_format="pyarrow", **mixing
        ):
            yield [tensor(each.combine_chunks().to_numpy_ndarray()) for each in rows.columns]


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


def _weights(saved: State) -> State:
    return {name: array for name, array in saved.items() if not name.startswith(_PROGRESS)}
