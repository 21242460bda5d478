"""Examples as pieces of equal size, which can be shuffled and shared out among many workers.

A piece is a stretch of a table's rows. It is a few hundred times smaller than its windows would be.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from vsray.methods.sequence.training_run import Batch
from vsray.methods.training import tensor
from vsray.modelling.forecasts.examples import Examples, Framing, batches_of
from vsray.modelling.forecasts.layout import Layout
from vsray.modelling.forecasts.windows import Table
from vsray.network import Array

_ISSUES = 256  # rows of a piece


def pieces_of(examples: Examples) -> Array:
    """Return the pieces that hold a window, shape (pieces, rows, columns).

    A last column says how often the window that is issued at a row is listed.
    """
    layout = examples.table.layout
    rows = examples.table.rows.numpy()
    margins = (layout.window - 1, _ISSUES + layout.horizon)
    listed = np.bincount(examples.issues, minlength=len(rows))
    padded = np.pad(np.column_stack([rows, listed.astype(np.float32)]), (margins, (0, 0)))
    firsts = np.unique(examples.issues // _ISSUES) * _ISSUES
    pieces = sliding_window_view(padded, sum(margins), axis=0)[firsts].transpose(0, 2, 1).copy()
    # The windows that are issued in a piece's margins belong to its neighbours.
    pieces[:, : margins[0], -1] = 0
    pieces[:, margins[0] + _ISSUES :, -1] = 0
    return pieces


@dataclass(frozen=True)
class Feed:
    """What a worker needs to turn pieces into batches."""

    layout: Layout
    framed: Framing
    windows_per_piece: float

    def batches(
        self, pieces: Array, size: int, least: int, random: np.random.Generator
    ) -> Iterator[Batch]:
        """Yield at least `least` windows of some pieces, in a random order.

        Equally many pieces give equally many batches, so that workers stay in step.
        """
        rows = pieces.reshape(-1, pieces.shape[2])
        listed = np.repeat(np.arange(len(rows)), rows[:, -1].astype(int))
        count = max(round(len(pieces) * self.windows_per_piece), least, size)
        issues = np.resize(random.permutation(listed), count)
        return batches_of(
            Table(self.layout, tensor(rows[:, :-1])), issues, self.framed, size, random
        )
