"""The tasks of an imputation: one learns for a group, and others fill its blocks of time."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from vsray.evaluation import metrics
from vsray.evaluation.metrics import Estimates
from vsray.evaluation.outages import Runs
from vsray.modelling import filling
from vsray.modelling.filling import FALLBACK, Filling, Rules
from vsray.network import Array
from vsray.network.clock import HOUR, stamps
from vsray.network.panel import Channel, Panel
from vsray.results.evidence import MEASURED
from vsray.results.scores import CHOSEN
from vsray.studies.impute.groups import useful_variables

GAP_CLASSES = (1, 2, 4, 8, 24, 72, 336)
"""The shortest gap of each, in steps."""
_SHOWN_AROUND = 48  # steps


@dataclass(frozen=True)
class Lesson:
    fillings: dict[str, Filling]
    winner: str
    channels: list[Channel]
    hidden: Array
    """The test's outages, in the cells of the group's panel."""


@dataclass(frozen=True)
class Tested:
    """What one block of one group shows."""

    tally: pd.DataFrame
    """Sums over the hidden cells, by method, station and `gap` class."""
    excerpt: pd.DataFrame


def learn(panel: Panel, targets: int, known_until: int, rules: Rules) -> Lesson:
    """`panel` has the targets, their helpers, and then the targets' other variables."""
    hidden = rules.hidden(panel, targets, purpose=0)
    # A causal run tests on later steps than it learns from, and must not depend on their gaps.
    known = (panel if rules.causal else panel.where(~hidden))[:known_until]
    own = [each for each in panel.channels if each.variable == panel.channels[0].variable]
    others = useful_variables(known.take(own[:targets]), known.take(panel.channels[len(own) :]))
    return Lesson(*filling.contest(known.take(own + others), targets, rules), own + others, hidden)


def refit(panel: Panel, lesson: Lesson, known_until: int, rules: Rules) -> Filling:
    """The winner, with its intervals, fitted again with nothing hidden."""
    return lesson.fillings[lesson.winner].refitted(panel[:known_until].take(lesson.channels), rules)


def fill(panel: Panel, best: Filling, rows: slice, longest: int) -> pd.DataFrame:
    """A row for each cell without a reading. One that is left open has no value."""
    targets = panel.take(panel.channels[: best.targets])
    return _cells(targets, best.fill(panel, rows), rows, longest, best.causal).assign(
        method=best.method
    )


def test(panel: Panel, lesson: Lesson, rows: slice) -> Tested | None:
    """Every method on the hidden readings in `rows`, if there are any."""
    channels = panel.channels[: lesson.fillings[lesson.winner].targets]
    masked, truth = panel.where(~lesson.hidden), panel.where(lesson.hidden).take(channels)[rows]
    if not truth.mask.any():
        return None
    tested = {name: each.fill(masked, rows) for name, each in lesson.fillings.items()}
    tested[CHOSEN], length = (
        tested[lesson.winner],
        Runs.of(~masked.take(channels).mask).length[rows],
    )
    tally = pd.concat(
        _tally(own, truth, length).assign(method=name) for name, own in tested.items()
    )
    return Tested(tally, _excerpt(panel.take(channels)[rows], tested[CHOSEN], truth.mask, length))


def fall_back(own: Panel, others: Panel, rows: slice, longest: int, causal: bool) -> pd.DataFrame:
    whole = filling.network_level(own[: rows.stop], others[: rows.stop], causal)
    estimates = Estimates(whole.value[rows], whole.lower[rows], whole.upper[rows])
    return _cells(own, estimates, rows, longest, causal).assign(method=FALLBACK)


def _cells(
    panel: Panel, estimates: Estimates, rows: slice, longest: int, causal: bool
) -> pd.DataFrame:
    runs = Runs.of(~panel.mask)
    column, row = np.nonzero(~panel.mask[rows].T)
    # While a gap lasts, nobody knows how long it will be.
    length = (runs.elapsed if causal else runs.length)[rows][row, column]
    series = {"value": estimates.value.values, "lower": estimates.lower, "upper": estimates.upper}
    hour = panel.grid.calendar[1] // HOUR
    hour_is_measured = pd.DataFrame(panel.mask).groupby(hour).transform("any").to_numpy()
    return pd.DataFrame(
        {
            "row": (row + rows.start).astype(np.int32),
            "station": pd.array(panel.stations, "str").take(column),
            **{
                name: np.where(length <= longest, values[row, column], np.nan).astype(np.float32)
                for name, values in series.items()
            },
            "gap_steps": length.astype(np.int32),
            "unseen_hour": ~hour_is_measured[rows][row, column],
        }
    )


def _tally(estimates: Estimates, truth: Panel, length: Array) -> pd.DataFrame:
    there, width = truth.mask, estimates.upper - estimates.lower
    error = metrics.errors(estimates.value, truth)[there].astype(float)
    cells = pd.DataFrame(
        {
            "station": pd.array(truth.stations, "str").take(np.nonzero(there)[1]),
            "gap": np.digitize(length[there], GAP_CLASSES) - 1,
            "readings": 1,
            "absolute": np.abs(error),
            "squared": error**2,
            "inside": metrics.inside(estimates, truth)[there],
            "true_total": truth.values[there].astype(float),
            "filled_total": estimates.value.values[there].astype(float),
            "wet": truth.values[there] > 0,
            "wet_inside": (metrics.inside(estimates, truth) & (truth.values > 0))[there],
            "width": (width % 360 if truth.variables[0].circular else width)[there].astype(float),
        }
    )
    grouped = cells.assign(longest=length[there]).groupby(["station", "gap"], as_index=False)
    return grouped.agg(dict.fromkeys(cells.columns[2:], "sum") | {"longest": "max"})


def _excerpt(panel: Panel, estimates: Estimates, hidden: Array, length: Array) -> pd.DataFrame:
    """The steps around the hidden outage that is nearest to `_SHOWN_AROUND` steps long."""
    misfit = np.where(hidden, np.abs(length - _SHOWN_AROUND), np.iinfo(np.int32).max)
    row, column = np.unravel_index(misfit.argmin(), misfit.shape)
    rows = slice(max(int(row) - _SHOWN_AROUND, 0), int(row) + 2 * _SHOWN_AROUND)
    measured, grid = panel.values[rows, column], panel.grid[rows]
    series = {"value": estimates.value.values, "lower": estimates.lower, "upper": estimates.upper}
    return pd.DataFrame(
        {
            "time": stamps(grid.instants, grid.zone),
            "station": panel.stations[column],
            MEASURED: measured,
            **{
                name: np.where(
                    hidden[rows, column] | np.isnan(measured), values[rows, column], measured
                )
                for name, values in series.items()
            },
        }
    )
