"""The tasks of an imputation: one fits for a group, and others test and fill its blocks of time."""

from dataclasses import dataclass
from itertools import compress

import numpy as np
import pandas as pd

from vsray.evaluation.eligibility import TO_LEARN
from vsray.evaluation.metrics import Estimates
from vsray.evaluation.outages import Runs
from vsray.modelling import filling
from vsray.modelling.filling import FillSettings, FittedImputer
from vsray.network import Array
from vsray.network.clock import HOUR, stamps
from vsray.network.panel import Panel
from vsray.results.comparison import MEASURED
from vsray.results.imputation import HiddenScores
from vsray.results.scores import CHOSEN
from vsray.studies.impute.groups import useful_variables

_SHOWN_AROUND = 48  # steps


@dataclass(frozen=True)
class Candidates:
    imputers: dict[str, FittedImputer]
    winner: FittedImputer
    hidden: Array
    """The test's outages, in the cells of the group's panel."""


@dataclass(frozen=True)
class Tested:
    scores: HiddenScores
    excerpt: pd.DataFrame


def eligible(panel: Panel, known: int) -> list[str]:
    """Return the stations that have enough readings to learn from in the first `known` rows."""
    return list(compress(panel.stations, TO_LEARN.met_by(panel[:known]))) if known else []


def fit(panel: Panel, targets: int, known: int, settings: FillSettings) -> Candidates:
    """Fit on the first `known` rows of the targets, their helpers and their other variables."""
    hidden = settings.hidden(panel, targets, filling.TEST)
    # A causal run tests on later steps than it learns from, and must not depend on their gaps.
    training = (panel if settings.causal else panel.where(~hidden))[:known]
    variable = panel.channels[0].variable
    channels = [channel for channel in panel.channels if channel.variable == variable]
    others = training.take(panel.channels[len(channels) :])
    channels += useful_variables(training.take(channels[:targets]), others)
    imputers, winner = filling.compare_imputers(training.take(channels), targets, settings)
    return Candidates(imputers, imputers[winner], hidden)


def refit(panel: Panel, candidates: Candidates, known: int) -> FittedImputer:
    return candidates.winner.refitted(panel[:known])


def test(panel: Panel, candidates: Candidates, rows: slice) -> Tested | None:
    """Score every method on the readings hidden in `rows`, in such gaps as would be filled."""
    winner = candidates.winner
    targets = panel.take(panel.channels[: winner.targets])
    masked = panel.where(~candidates.hidden)
    runs = Runs.of(~masked.mask[:, : winner.targets])
    gap_steps = winner.settings.gap_steps(runs)[rows]
    scored = candidates.hidden[rows, : winner.targets] & (gap_steps <= winner.settings.max_gap)
    if not scored.any():
        return None
    truth = targets[rows].where(scored)
    estimates = {name: imputer.fill(masked, rows) for name, imputer in candidates.imputers.items()}
    estimates[CHOSEN] = estimates[winner.method]
    scores = HiddenScores.joined(
        HiddenScores.of(name, filled, truth, gap_steps, runs.absent[rows])
        for name, filled in estimates.items()
    )
    return Tested(scores, _excerpt(targets[rows], estimates[CHOSEN], scored, runs.length[rows]))


def fill(panel: Panel, imputer: FittedImputer, rows: slice) -> pd.DataFrame:
    targets = panel.take(panel.channels[: imputer.targets])
    cells = _cells(targets, _series(imputer.fill(panel, rows)), rows, imputer.settings)
    return cells.assign(method=imputer.method)


def fall_back(targets: Panel, others: Panel, rows: slice, settings: FillSettings) -> pd.DataFrame:
    estimates = filling.network_level(targets[: rows.stop], others[: rows.stop], settings.causal)
    series = {name: values[rows] for name, values in _series(estimates).items()}
    return _cells(targets, series, rows, settings).assign(method=filling.FALLBACK)


def _series(estimates: Estimates) -> dict[str, Array]:
    return {"value": estimates.value.values, "lower": estimates.lower, "upper": estimates.upper}


def _cells(
    panel: Panel, series: dict[str, Array], rows: slice, settings: FillSettings
) -> pd.DataFrame:
    """Return a row for each cell of `rows` without a reading. One left open has no value."""
    runs = Runs.of(~panel.mask)
    column, row = np.nonzero(~panel.mask[rows].T)
    gap_steps = settings.gap_steps(runs)[rows][row, column]
    hour = panel.grid.calendar[1] // HOUR
    hour_is_measured = pd.DataFrame(panel.mask).groupby(hour).transform("any").to_numpy()
    cells = pd.DataFrame({"row": (row + rows.start).astype(np.int32)})
    cells["station"] = pd.array(panel.stations, "str").take(column)
    for name, values in series.items():
        filled = np.where(gap_steps <= settings.max_gap, values[row, column], np.nan)
        cells[name] = filled.astype(np.float32)
    return cells.assign(
        gap_steps=gap_steps.astype(np.int32),
        absent=runs.absent[rows][row, column],
        unseen_hour=~hour_is_measured[rows][row, column],
    )


def _excerpt(panel: Panel, estimates: Estimates, hidden: Array, length: Array) -> pd.DataFrame:
    """Return the steps around the hidden outage that is nearest to `_SHOWN_AROUND` steps long."""
    misfit = np.where(hidden, np.abs(length - _SHOWN_AROUND), np.inf)
    row, column = np.unravel_index(misfit.argmin(), misfit.shape)
    rows = slice(max(int(row) - _SHOWN_AROUND, 0), int(row) + 2 * _SHOWN_AROUND)
    measured = panel.values[rows, column]
    is_filled = hidden[rows, column] | np.isnan(measured)
    excerpt = pd.DataFrame({"time": stamps(panel.grid.instants[rows], panel.grid.zone)})
    for name, values in _series(estimates).items():
        excerpt[name] = np.where(is_filled, values[rows, column], measured)
    return excerpt.assign(station=panel.stations[column], **{MEASURED: measured})
