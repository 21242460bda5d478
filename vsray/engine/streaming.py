"""Files block by block, through Ray Data or inline, so that memory stays bounded."""

import logging
import pickle
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from types import ModuleType
from typing import Any

import pyarrow as pa

from vsray import prefetch
from vsray.engine import inline, progress, session, tasks
from vsray.errors import UserError

Reader = Callable[[], Iterable[pa.Table]]
Sink = Callable[[pa.Table], list[Any]]
_BLOCKS_AHEAD = 2
# A worker's memory creeps up with each large file, so it is replaced after a few. Both steps need
# the same setting for Ray Data to fuse them into one task.
_FRESH: dict[str, Any] = {"max_calls": 3}


@contextmanager
def quiet_data() -> Iterator[ModuleType]:
    """Yield `ray.data`, with settings that do not outlast the block."""
    from ray import data

    logging.getLogger("ray.data").setLevel(logging.CRITICAL)
    with warnings.catch_warnings(action="ignore"):
        context = data.DataContext.get_current().copy()
        context.enable_progress_bars = context.print_on_execution_start = False
        context.target_max_block_size = 2**26
        with data.DataContext.current(context):
            yield data


def stream(readers: Sequence[Reader], sink: Sink, label: str) -> list[Any]:
    """Pass every block that the readers yield to `sink`, and collect what it returns.

    Either may run twice if a worker is lost; only one of the results is then collected.
    """
    if session.is_inline():
        return _stream_inline(readers, sink, label)
    return _stream_on_ray(readers, sink, label)


def _stream_inline(readers: Sequence[Reader], sink: Sink, label: str) -> list[Any]:
    results = []
    with progress.bar(label, None) as advance:
        for reader in readers:
            read, write = inline.Snapshot((reader, sink)).copy()  # on Ray, each task has its own
            with closing(_read_ahead(read, _BLOCKS_AHEAD)) as blocks:
                for block in blocks:
                    results += write(block)
                    advance()
    return results


def _stream_on_ray(readers: Sequence[Reader], sink: Sink, label: str) -> list[Any]:
    # With cores to spare, one large file is read on one while it is written on another.
    ahead = _BLOCKS_AHEAD if len(readers) < session.ray().cluster_resources().get("CPU", 1) else 1
    from ray import data
    from ray.data.block import BlockMetadata

    class Files(data.Datasource):
        def estimate_inmemory_data_size(self) -> None:
            return None

        def get_read_tasks(self, *_: Any, **__: Any) -> list[data.ReadTask]:
            unknown = BlockMetadata(
                num_rows=None, size_bytes=None, exec_stats=None, input_files=None
            )
            return [
                data.ReadTask(partial(_read_ahead, reader, ahead), unknown) for reader in readers
            ]

    results = []
    with quiet_data(), tasks.plain_errors(), progress.bar(label, None) as advance:
        blocks = data.read_datasource(
            Files(), override_num_blocks=len(readers), ray_remote_args=dict(_FRESH)
        )
        outputs = blocks.map_batches(
            partial(_apply_sink, sink),
            batch_size=None,
            batch_format="pyarrow",
            zero_copy_batch=True,
            **_FRESH,
        )
        for row in outputs.iter_rows():
            if isinstance(result := pickle.loads(row["result"]), Exception):
                raise result
            results += result
            advance()
    return results


def _read_ahead(reader: Reader, blocks: int) -> Generator[pa.Table, None, None]:
    yield from prefetch.ahead(reader(), blocks)


def _apply_sink(sink: Sink, block: pa.Table) -> pa.Table:
    result: list[Any] | Exception
    try:
        result = sink(block)
    except (UserError, OSError) as error:  # Ray Data would pass on its text, but not its type
        result = error
    return pa.table({"result": [pickle.dumps(result)]})
