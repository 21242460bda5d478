"""What to expect of a short count, from permanent stations that are cut down to such counts.

A fold takes some stations out of the inputs. Each of its trials keeps only a count of one of them.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import cycle, islice

import numpy as np
import pandas as pd

from vsray.evaluation import metrics, widening
from vsray.evaluation.cut_counts import CutToCounts, Trial
from vsray.evaluation.intervals import ConformalInterval
from vsray.evaluation.splitters import NothingHeldOut
from vsray.evaluation.widening import Widening
from vsray.modelling.counted import PooledOverCounts
from vsray.modelling.evaluation import Evaluation, evaluate
from vsray.modelling.folds import FoldFit
from vsray.modelling.models import FACTORS
from vsray.modelling.problem import Problem
from vsray.modelling.protocols import SingleModel
from vsray.network import Array, gaps
from vsray.network.clock import DAY, WEEK, YEAR, Grid
from vsray.network.panel import Panel
from vsray.results.comparison import ModelComparison
from vsray.results.selection import seasons_of

_MOST_FOLDS = 8
_TRIALS = 240
_OTHER_TRIALS = 96  # of each other length
_OTHER_DAYS = (1, 2, 7, 14, 28)
_MOST_WEEKS_MOVED = 4
_TUESDAY = 1


@dataclass(frozen=True)
class FoldPlan:
    left_out: list[str]
    like_the_counts: list[Array]
    """The rows of its trials that mimic the user's counts."""
    tuesdays: Array
    """The rows at which its trials of other lengths begin."""


@dataclass(frozen=True)
class Evidence:
    """What the trials have decided, for any site."""

    winner: SingleModel
    method: PooledOverCounts
    intervals: list[ConformalInterval]
    """Its `relative_intervals`."""
    widening: Widening
    comparison: ModelComparison
    errors: pd.DataFrame
    """The `_errors` of the trials like the user's counts."""
    other_counts: pd.DataFrame
    """The same for counts of other `days`, each with its `season`."""


def plans(positions: pd.Series, counts: Sequence[Array], grid: Grid, seed: int) -> list[FoldPlan]:
    """Share the stations and the trials out. Stations at one position are left out together."""
    random = np.random.default_rng(seed)
    order = random.permutation(positions.unique())
    groups = np.array_split(order, min(len(order), _MOST_FOLDS))
    drawn = islice(cycle(random.permutation(len(counts))), _TRIALS)
    moved = [_moved(counts[number], grid, random) for number in drawn]
    day, _ = grid.calendar
    tuesdays = np.flatnonzero((grid.weekday == _TUESDAY) & (np.diff(day, prepend=day[0]) > 0))
    even = np.linspace(0, len(tuesdays), _OTHER_TRIALS if len(tuesdays) else 0, endpoint=False)
    starts = tuesdays[even.astype(int)]
    every = len(groups)
    return [
        FoldPlan(list(positions.index[positions.isin(group)]), moved[n::every], starts[n::every])
        for n, group in enumerate(groups)
    ]


def _moved(rows: Array, grid: Grid, random: np.random.Generator) -> Array:
    """Move a count by a few whole weeks, so that one count gives many trials of its season."""
    shifts = grid.steps_in(WEEK) * np.arange(-_MOST_WEEKS_MOVED, _MOST_WEEKS_MOVED + 1)
    return rows + random.choice(shifts[(rows[0] + shifts >= 0) & (rows[-1] + shifts < len(grid))])


def fit_fold(
    permanent: Panel, plan: FoldPlan, models: Sequence[SingleModel]
) -> tuple[FoldFit | None, pd.DataFrame]:
    """Return the fold of trials like the user's counts, and the `_errors` of the other ones."""
    grid = permanent.grid
    stations = permanent.at(plan.left_out)
    inputs = permanent.at([each for each in permanent.stations if each not in plan.left_out])

    def fitted(trials: list[Trial]) -> FoldFit:
        splitter = CutToCounts.of(plan.left_out[0], stations, trials)
        (fold,) = splitter.test(splitter.targets)
        return FoldFit.of(Problem(inputs, splitter.targets), fold, seed=0).completed(models)

    others, lengths = _other_trials(stations, plan.tuesdays)
    table = pd.DataFrame(columns=["method", "error", "error_of_mean", "days", "season"])
    if others:
        seasons = np.asarray(seasons_of(grid))[[trial.rows[0] for trial in others]]
        fold = fitted(others)
        labels = {"days": lengths, "season": seasons}
        table = pd.concat(_errors(fold, model).assign(**labels) for model in models)
    alike = list(_trials(stations, plan.like_the_counts))
    return (fitted(alike) if alike else None), table


def _other_trials(stations: Panel, starts: Array) -> tuple[list[Trial], list[int]]:
    """Return trials of other lengths, and their days.

    Every length has the same stations and starts, so that their errors differ by the length alone.
    """
    grid = stations.grid
    longest = (grid.period.stop - grid.period.start) / 4
    lengths = [days for days in _OTHER_DAYS if grid.step <= days * DAY <= longest]
    steps = [grid.steps_in(days * DAY) for days in lengths]
    if not steps:
        return [], []
    counts = [start + np.arange(steps[-1]) for start in starts if start + steps[-1] <= len(grid)]
    trials = []
    days = []
    for station, rows in _trials(stations, counts):
        alike = [Trial(station, rows[:count]) for count in steps]
        if all(trial.is_possible(stations) for trial in alike):
            trials += alike
            days += lengths
    return trials, days


def _trials(stations: Panel, counts: Sequence[Array]) -> Iterator[Trial]:
    """Give the counts to the stations in turn, passing over one that did not work at the time."""
    for number, rows in enumerate(counts):
        in_turn = np.roll(stations.stations, -number).tolist()
        trials = (Trial(station, rows) for station in in_turn)
        yield from islice((trial for trial in trials if trial.is_possible(stations)), 1)


def _errors(fold: FoldFit, model: SingleModel) -> pd.DataFrame:
    """Return each trial's `error` of a step, and the `error_of_mean` of the whole period.

    They are shares of its station's mean for a quantity that starts at zero, and else in the unit.
    """
    scores = metrics.score(fold.member_estimate(model), fold.truth)
    size = scores["mean"].where(scores["mean"] > 0) if fold.truth.variables[0].low == 0 else 1
    # The counted steps are part of the mean too, and add next to nothing to its error.
    uncounted = scores["readings"] / (scores["readings"] + fold.known.targets.mask.sum(axis=0))
    of_mean = uncounted * scores["bias"].abs()
    columns = {"error": scores["mae"] / size, "error_of_mean": of_mean / size}
    return pd.DataFrame({"method": model.name} | columns)


def evidence(
    models: Sequence[SingleModel], *results: tuple[FoldFit | None, pd.DataFrame]
) -> Evidence | None:
    """Choose the model and calibrate its intervals. Without two folds of trials, return None."""
    folds = [fold for fold, _ in results if fold]
    if len(folds) < 2:
        return None
    grid = folds[0].known.targets.grid
    readings = Panel.joined([fold.truth.on(grid) for fold in folds])
    evaluation = evaluate(Problem(readings.take([]), readings), models, NothingHeldOut())
    evaluation = replace(evaluation, validation=folds, test=folds)
    winner = next(model for model in models if model.name == evaluation.winner.name)

    others = pd.concat([table for _, table in results if len(table)] or [results[0][1]])
    by_days = others[others["method"] == winner.name].groupby("days")["error"].mean()
    method = PooledOverCounts(by_days.set_axis(by_days.index * DAY)[by_days.to_numpy() > 0], grid)
    evaluation = replace(evaluation, intervals=method)
    compared = {model.name: model for model in (FACTORS, *models)}.values()
    held_out = evaluation.held_out(winner, folds, evaluation.decision)
    return Evidence(
        winner=winner,
        method=method,
        intervals=method.relative_intervals(held_out),
        widening=_widening(evaluation),
        comparison=ModelComparison.of(evaluation, baselines=[FACTORS]),
        errors=pd.concat(_errors(fold, model) for fold in folds for model in compared),
        other_counts=others,
    )


def _widening(evaluation: Evaluation) -> Widening:
    """Calibrate the intervals of means, and how all widen once the record has ended.

    Within the record a step lies some months from its count, on average. So the ages are how much
    further than that a step lies.
    """
    truth = evaluation.truth
    counts = Panel.joined([fold.known.targets for fold in evaluation.test])
    years = counts.grid.instants[:, None] / YEAR
    counted_at = gaps.mean(np.where(counts.mask, years, np.nan))
    distance = np.abs(truth.grid.instants[:, None] / YEAR - counted_at)
    errors = widening.normalised_errors(evaluation.tested, truth, distance - distance.mean(axis=0))
    skew = widening.typical_skew(widening.skews(evaluation.tested, truth))
    # A whole year's mean has no such age. It is taken to widen as a month's does.
    widths = Widening.calibrated(errors, errors[errors["duration"] < YEAR], skew)
    return replace(widths, growth=tuple(np.maximum.accumulate(widths.growth).tolist()))
