"""What a forecaster learns from: every window of real, virtual and synthetic readings."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from vsray.errors import UserError
from vsray.methods.profile import week_slots
from vsray.methods.sequence.network import is_check
from vsray.methods.sequence.training_run import Batch
from vsray.modelling.forecasts import framing
from vsray.modelling.forecasts.framing import Recent, Series
from vsray.modelling.forecasts.layout import Layout
from vsray.modelling.forecasts.pool import Pool
from vsray.modelling.forecasts.windows import PoolTable, Table
from vsray.modelling.learner import SILENCED
from vsray.modelling.problem import Problem, Synthetic
from vsray.network import Array, gaps
from vsray.network.panel import Panel

Framing = Callable[[Layout, Series, Series], Tensor]

_CELLS_AT_ONCE = 100_000  # steps of windows; so many stay in the processor's cache
_ANCHOR_WINDOWS = 20_000
_MOST_CHECKS = 4000


@dataclass(frozen=True)
class Examples:
    table: Table
    issues: Array
    """The rows of the windows to train on. One that is to count more is listed more often."""
    steps: Array
    """For each of those, its row of the readings' grid."""
    checks: Array
    """Those of other windows, by which training tells when to stop."""
    real: int
    """How many of the windows, from the first on, are the targets' own."""

    @classmethod
    def of(
        cls,
        layout: Layout,
        pool: Pool,
        problem: Problem,
        holds_out: bool,
        synthetic: Synthetic | None,
        share: float,
    ) -> Self:
        """List the windows of the targets' readings, of any virtual ones, and of synthetic ones.

        The last are that `share` of all. If it `holds_out` checks, those are the targets' windows
        in some blocks of time, into which no real or virtual training window reaches.
        """
        further = problem.inputs.take(pool.channels[len(pool.own.channels) :])
        reporting = np.flatnonzero(problem.targets.mask.any(axis=1))
        is_held_out = np.zeros(len(problem.targets.grid), bool)
        is_held_out[reporting] = holds_out & is_check(len(reporting), 2 * layout.horizon)
        trains = ~_sees(is_held_out, layout.leads)
        checks = ~_sees(~is_held_out, layout.leads)

        def listed(table: PoolTable, readings: Panel, steps: Array) -> tuple[Array, Array]:
            usable = readings.mask & _sees(readings.mask, layout.leads) & steps[:, None]
            stations, rows = np.nonzero(usable.T)
            return table.issues(stations, rows), rows

        real = PoolTable.of(layout, pool, Panel.joined([problem.targets, further]))
        issues, steps = listed(real, problem.targets, trains)
        if not len(issues):
            raise UserError("No step has both a reading to learn from and the inputs for it.")
        examples = cls(real, issues, steps, listed(real, problem.targets, checks)[0], len(issues))
        if problem.virtual:
            virtual = PoolTable.of(layout, pool, Panel.joined([problem.virtual, further]))
            examples = examples._with(virtual.rows, *listed(virtual, problem.virtual, trains))
        if synthetic:
            count = max(round(len(examples.issues) * share / (1 - share)), 1)
            stretches = _stretches(real, pool, Synthetic(*(each[:count] for each in synthetic)))
            windows, length, _ = stretches.shape
            drawn = np.arange(count) % windows
            issues = drawn * length + layout.window - 1
            examples = examples._with(stretches.flatten(0, 1), issues, synthetic.last_row[drawn])
        return examples

    def _with(self, rows: Tensor, issues: Array, steps: Array) -> Self:
        """Add rows to the table, and the windows that are issued at some of them."""
        return replace(
            self,
            table=Table(self.table.layout, torch.cat([self.table.rows, rows])),
            issues=np.append(self.issues, len(self.table.rows) + issues),
            steps=np.append(self.steps, steps),
        )

    def anchored(self) -> Self:
        """Fit the first guess of each lead by least squares, and measure how far off it is."""
        layout = self.table.layout
        past, coming = self.table.cut(_some(self.issues[: self.real], _ANCHOR_WINDOWS))
        own = Recent.of(past.own, layout.day)
        known = torch.stack([own.departures[:, -1].flatten(), own.base.flatten()], 1).numpy()
        wanted = coming.own.mT.flatten(0, 1).numpy()
        present = ~np.isnan(wanted)
        anchor = np.column_stack(
            [
                np.linalg.lstsq(known[rows], lead[rows], rcond=1e-4)[0]
                for lead, rows in zip(wanted.T, present.T, strict=True)
            ]
        )
        scale = gaps.mean(np.abs(wanted - known @ anchor), 1)
        change = gaps.mean(np.abs(np.diff(self.table.rows[:, :1].numpy(), axis=0)), 1)[0]
        layout = replace(
            layout,
            change=max(float(change), 0.01),
            anchor=anchor.astype(np.float32),
            scale=np.maximum(scale, 0.01).astype(np.float32),
        )
        return replace(self, table=replace(self.table, layout=layout))

    def matrix(self, framed: Framing, most_numbers: int) -> tuple[Array, Array]:
        """Return the features and targets of as many windows as fit, in the order of time.

        Stations share their weather, so an estimator that holds out blocks must hold out times.
        """
        width = framing.flat_width(self.table.layout)
        drawn = _some(np.arange(len(self.issues)), most_numbers // width)
        issues = self.issues[drawn[np.argsort(self.steps[drawn], kind="stable")]]
        batch = _joined([batch_of(self.table, each, framed) for each in chunks(issues, self.table)])
        return batch.features.numpy(), batch.wanted.where(batch.weight > 0, torch.nan).numpy()

    def batches(self, framed: Framing, size: int, seed: int) -> Iterator[Batch]:
        """Yield batches without end. Every window has its turn before any has a second."""
        table = self.table.on_device()
        random = np.random.default_rng(seed)
        while True:
            order = random.permutation(self.issues)
            yield from batches_of(
                table, np.resize(order, max(len(order), size)), framed, size, random
            )

    def check_batch(self, framed: Framing, most: int = _MOST_CHECKS) -> Batch | None:
        if not len(self.checks):
            return None
        return batch_of(self.table.on_device(), _some(self.checks, most), framed)


def batches_of(
    table: Table, issues: Array, framed: Framing, size: int, random: np.random.Generator
) -> Iterator[Batch]:
    """Yield the whole batches that these windows make. Many are cut at once, which is faster."""
    issues = issues[: len(issues) // size * size]
    for chunk in chunks(issues, table, multiple=size):
        yield from map(
            Batch, *(part.split(size) for part in batch_of(table, chunk, framed, random))
        )


def batch_of(
    table: Table, issues: Array, framed: Framing, random: np.random.Generator | None = None
) -> Batch:
    """Cut and frame some windows. With `random`, series fall silent in a few of them."""
    layout = table.layout
    past, coming = table.cut(issues)
    wanted = coming.own.clone()
    if random:
        _silence(past, coming, random)
    scale = wanted.new_tensor(layout.scale)[:, None]
    corrections = ((wanted - framing.anchor_of(layout, past)) / scale).flatten(1)
    weight = (~corrections.isnan()).float()
    return Batch(framed(layout, past, coming), corrections.nan_to_num(), weight)


def chunks(issues: Array, table: Table, multiple: int = 1) -> list[Array]:
    steps = table.layout.window + len(table.layout.leads)
    size = max(_CELLS_AT_ONCE // steps // multiple, 1) * multiple
    return [issues[first : first + size] for first in range(0, len(issues), size)]


def _stretches(real: PoolTable, pool: Pool, windows: Synthetic) -> Tensor:
    """Return synthetic windows as a table's rows, shape (windows, steps, columns)."""
    layout = real.layout
    length = layout.window + layout.horizon
    steps = windows.last_row[:, None] + np.arange(1 - length, 1)
    rows = real.rows[torch.tensor(real.issues(windows.place[:, None], steps))]
    series = Series.of(layout, rows)
    # A generator makes one station's window, and nothing of what lay around it.
    for unknown in (series.earlier, series.level, series.observed, series.ahead):
        unknown.fill_(torch.nan)
    slots = week_slots(real.grid)[steps]
    for station in np.unique(windows.place):
        here = windows.place == station
        readings = windows.values[here, -length:].reshape(-1, 1)
        anomalies = pool.own.of_channel(station).departures(readings, slots[here].ravel())
        series.own[torch.tensor(here)] = torch.tensor(anomalies).unflatten(0, (-1, length))
    return rows


def _silence(past: Series, coming: Series, random: np.random.Generator) -> None:
    """Blank parts of some windows, as an outage or a short file of new readings would."""
    windows, steps, _ = past.own.shape

    def some() -> Tensor:
        return torch.tensor(np.flatnonzero(random.random(windows) < SILENCED))

    silent = some()
    since = torch.tensor(random.integers(-steps, steps, (len(silent), 1, 1)))
    is_late = (torch.arange(steps)[:, None] >= since).to(past.own.device)
    past.own[silent] = past.own[silent].masked_fill(is_late, torch.nan)
    past.observed[some()] = torch.nan
    columns = past.own.shape[2]
    for first_column in (0, columns):  # without both the day and the week before, and the week
        short = some()
        past.earlier[short, :, first_column:] = coming.earlier[short, :, first_column:] = torch.nan


def _sees(mask: Array, leads: Sequence[int]) -> Array:
    """Mark the rows from which any of the leads falls on a True row of `mask`."""
    seen = np.zeros_like(mask)
    for lead in leads:
        seen[:-lead] |= mask[lead:]
    return seen


def _some(issues: Array, most: int) -> Array:
    return issues if len(issues) <= most else np.random.default_rng(0).permutation(issues)[:most]


def _joined(batches: Sequence[Batch]) -> Batch:
    return Batch(*map(torch.cat, zip(*batches, strict=True)))
