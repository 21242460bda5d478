"""The pair matrices of a network, tile by tile on Ray.

Each tile is cached in the store as soon as it is done, so a job that is run again skips it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate, combinations_with_replacement, pairwise, starmap

import numpy as np
import safetensors.numpy

import vsray
from vsray.data.blocks import Block, DistributedPanel, block_width, parts
from vsray.data.context import Context
from vsray.data.scope import Scope
from vsray.engine import tasks
from vsray.errors import Damaged
from vsray.evaluation.splits import before_test, shared_cuts, training_only
from vsray.hashes import hashed
from vsray.locations import Location
from vsray.methods.density.pairs import MEASURES, MOST_STEPS, Detail, Signature, tile
from vsray.methods.gaussian import mirrored
from vsray.network import Array
from vsray.network.clock import Grid
from vsray.network.panel import Panel
from vsray.store import cache


@dataclass(frozen=True)
class Pairs:
    stations: list[str]
    matrices: dict[str, Array]
    """Each of `MEASURES`, symmetric, in the order of `stations`."""
    sampled: bool = False
    """Whether all but the anomalies' correlation and the overlap rest on a sample."""


def pair_statistics(
    context: Context,
    scope: Scope,
    areas: Sequence[list[Block]],
    training: bool,
    average: int = 0,
    may_sample: bool = False,
) -> list[Pairs]:
    """Find the pairs within each area. With `training`, no validation or test reading takes part.

    With `may_sample`, an area of several blocks has the measures of the readings themselves from a
    sample of steps. Its mutual information and phase are found only with the sensors of its first
    block. Those are a fair sample, since blocks go by a hash of the stations' ids.
    """
    # All that a tile depends on, apart from its stations. A tile of the whole period can never be
    # found by a study that holds part of it out.
    settings = (
        vsray.__version__,
        scope.variable,
        scope.period,
        scope.step,
        scope.holidays,
        scope.screen.preset,
        training,
        average,
    )
    folder = context.store.cache / context.dataset.stamp / hashed(*settings)[:16]
    readings = _before_validation if training else _all_readings
    results = []
    places = []
    refs = []
    reused = 0
    for blocks in areas:
        stations = [station for block in blocks for station in block.stations]
        empty = {name: np.empty((len(stations),) * 2, np.float32) for name in MEASURES}
        sampled = may_sample and len(blocks) > 1
        detail = Detail(every_step=not sampled)
        results.append(Pairs(stations, empty, sampled))
        bands = _bands(blocks, scope.grid, detail)
        members = [[station for block in band for station in block.stations] for band in bands]
        spans = list(starmap(slice, pairwise(accumulate(map(len, members), initial=0))))
        signatures: dict[int, tasks.Ref[Signature]] = {}
        for pair in combinations_with_replacement(range(len(bands)), 2):
            with_density = not sampled or pair[0] == 0
            key = hashed([members[side] for side in pair], with_density, sampled)
            file = folder / f"{key[:24]}.safetensors"
            places.append((empty, spans[pair[0]], spans[pair[1]]))
            if cache.recall(file) is not None:
                refs.append(tasks.submit(cached_tile, file))
                reused += 1
                continue
            for side in set(pair) - set(signatures):
                signatures[side] = _start_signature(bands[side], readings, average, detail)
            left, right = (signatures[side] for side in pair)
            refs.append(tasks.submit(new_tile, left, right, with_density, file, gpu=True))
    context.counts |= {"tiles": len(refs), "tiles_reused": reused}
    tiles = tasks.finished(refs, "Pair statistics")
    del refs  # so that each tile is freed once it is in the matrices
    for number, measures in tiles:
        matrices, rows, columns = places[number]
        for name, values in measures.items():
            # Rounding can differ across a diagonal tile, and a symmetric matrix must not.
            values = mirrored(values) if rows == columns else values
            matrices[name][rows, columns] = values
            matrices[name][columns, rows] = values.T
    return results


def add_late_joiners(
    network: DistributedPanel, blocks: list[Block], pairs: Pairs, late: list[str], average: int
) -> None:
    """Fill in an area's pairs of the `late` stations, which are in the order of their joining.

    Their training goes on after the others' has ended. So their training readings are paired with
    all that the earlier stations read before their test period.
    """
    if not late:
        return
    grid = network.scope.grid
    detail = Detail(density=not pairs.sampled, every_step=not pairs.sampled)
    columns = [
        _start_signature(band, before_test, average, detail)
        for band in _bands(blocks, grid, detail)
    ]
    earlier = ~np.isin(pairs.stations, late)
    for band in _bands(network.regrouped(parts(late, block_width(grid))), grid, detail):
        rows = _start_signature(band, training_only, average, detail)
        stations = [station for block in band for station in block.stations]
        refs = [tasks.submit(tile, rows, column, detail.density, gpu=True) for column in columns]
        tiles = tasks.gather(refs, "Pairs of late joiners")
        for row, position in enumerate(map(pairs.stations.index, stations)):
            for name, matrix in pairs.matrices.items():
                values = np.concatenate([measures[name][row] for measures in tiles])
                matrix[position, earlier] = matrix[earlier, position] = values[earlier]
            earlier[position] = True


def _bands(blocks: list[Block], grid: Grid, detail: Detail) -> list[list[Block]]:
    """Return the blocks that make one side of a tile.

    A long record has narrow blocks. Once its steps are sampled, several of them fit into a tile.
    """
    widest = max(len(block.stations) for block in blocks)
    width = block_width(grid if detail.every_step else grid[:MOST_STEPS])
    return parts(blocks, max(width // widest, 1))


def _start_signature(
    band: list[Block], readings: Callable[[Panel], Panel], average: int, detail: Detail
) -> tasks.Ref[Signature]:
    return tasks.submit(signature, readings, average, detail, *(block.panel for block in band))


def signature(
    readings: Callable[[Panel], Panel], average: int, detail: Detail, *panels: Panel
) -> Signature:
    """Prepare those `readings` of some blocks that may take part."""
    return Signature.joined([Signature.of(readings(panel), average, detail) for panel in panels])


def _all_readings(panel: Panel) -> Panel:
    return panel


def _before_validation(panel: Panel) -> Panel:
    """Only late joiners train after the shared cut, and their pairs are found apart."""
    return training_only(panel)[: shared_cuts(len(panel.grid))[0]]


def new_tile(
    left: Signature, right: Signature, with_density: bool, file: Location
) -> dict[str, Array]:
    measures = tile(left, right, with_density)
    cache.remember(file, safetensors.numpy.save(measures))
    return measures


def cached_tile(file: Location) -> dict[str, Array]:
    if (content := cache.recall(file)) is None:
        raise Damaged(f"{file} was changed while this job was at work. Run it again.")
    return safetensors.numpy.load(content)
