"""The tasks of an imputation: some evaluate for a group, and others fill its blocks of time."""

from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
import pandas as pd

from vsray.evaluation import metrics
from vsray.evaluation.eligibility import TO_LEARN
from vsray.evaluation.metrics import Estimates
from vsray.evaluation.outages import GapSettings, HiddenOutages, Runs
from vsray.modelling import filling
from vsray.modelling.evaluation import evaluate
from vsray.modelling.filling import CalibratedImputer, ImputerModel
from vsray.modelling.folds import FoldFit
from vsray.modelling.problem import Problem
from vsray.network import Array, gaps
from vsray.network.clock import HOUR, stamps
from vsray.network.panel import Panel
from vsray.results.comparison import MEASURED
from vsray.results.imputation import Tested, cases
from vsray.results.scores import CHOSEN
from vsray.studies.impute import candidates
from vsray.studies.impute.groups import useful_variables

_SHOWN_AROUND = 48  # steps


@dataclass(frozen=True)
class Choice:
    """What a group's evaluation has decided, and the fold that is to test it."""

    imputers: dict[str, CalibratedImputer]
    errors: dict[str, float]
    """Their mean absolute errors in validation."""
    stand_ins: dict[str, str]
    """The methods that were not worth fitting, each with the one that stands in for it."""
    winner: str
    test: FoldFit


def eligible(panel: Panel, known: int) -> list[str]:
    """Return the stations that have enough readings to learn from in the first `known` rows."""
    return list(compress(panel.stations, TO_LEARN.met_by(panel[:known]))) if known else []


def choose(
    panel: Panel, count: int, models: list[ImputerModel], settings: GapSettings, rows: slice
) -> Choice:
    """Choose how to fill `rows` of the first `count` channels.

    The panel goes on with their helpers, and then with their stations' other variables.
    """
    targets = panel.take(panel.channels[:count])
    splitter = HiddenOutages(settings, panel, settings.with_outages(panel, count), rows)
    channels = [c for c in panel.channels if c.variable == targets.channels[0].variable]
    others = splitter.learnable.take(panel.channels[len(channels) :])
    readings = splitter.learnable.take(targets.channels)
    channels += useful_variables(readings, others)
    problem = Problem(panel.take(channels), targets)
    splitter = replace(splitter, readings=problem.inputs)
    evaluation = evaluate(problem, models, splitter, seed=settings.seed)
    (validation,) = evaluation.validation
    stand_ins = candidates.stand_ins(models, validation)
    models = [model for model in models if model.name not in stand_ins]
    evaluation = replace(evaluation, models=models)
    # The fit that is validated is also the one that is tested, which halves the work.
    imputers = {model.name: CalibratedImputer.of(model, validation, readings) for model in models}
    errors = {name: losses.overall() for name, losses in evaluation.decision.losses.items()}
    return Choice(imputers, errors, stand_ins, evaluation.winner.name, *evaluation.test)


def validation_errors(choice: Choice) -> dict[str, float]:
    return choice.errors | {name: choice.errors[other] for name, other in choice.stand_ins.items()}


def refit(panel: Panel, choice: Choice, known: int, seed: int) -> CalibratedImputer:
    """Fit the winner on all readings of the first `known` rows. It keeps its intervals."""
    winner = choice.imputers[choice.winner]
    return replace(winner, fitted=winner.fitted.refitted(panel[:known], seed))


def test(choice: Choice, rows: slice, settings: GapSettings) -> Tested | None:
    """Score every method on the test's readings in `rows`."""
    inputs = choice.test.known.inputs
    truth = choice.test.truth.on(inputs.grid)[rows]
    if not truth.mask.any():
        return None
    known = inputs.take(truth.channels)
    runs = Runs.of(~known.mask)
    gap_steps = settings.gap_steps(runs)[rows]
    absent = runs.absent[rows]
    estimates = {name: imputer.fill(inputs, rows) for name, imputer in choice.imputers.items()}
    estimates |= {name: estimates[other] for name, other in choice.stand_ins.items()}
    estimates[CHOSEN] = estimates[choice.winner]
    scores = [
        _scores(estimates, truth.where(cells)).assign(case=case)
        for case, cells in cases(truth, gap_steps, absent).items()
        if truth.mask[cells].any()
    ]
    excerpt = _excerpt(known[rows], truth, estimates[CHOSEN], runs.length[rows])
    longest = int(gap_steps[truth.mask & ~absent].max(initial=0))
    return Tested(pd.concat(scores), longest, excerpt, choice.stand_ins)


def _scores(estimates: dict[str, Estimates], truth: Panel) -> pd.DataFrame:
    """Score each method at each station. Side by side and at few rows, that takes little time."""
    rows = truth.mask.any(axis=1)
    methods = np.repeat(list(estimates), len(truth.channels))
    truth = Panel.joined([replace(truth, values=truth.values[rows])] * len(estimates))
    filled = Estimates(
        replace(truth, values=np.hstack([each.value.values[rows] for each in estimates.values()])),
        np.hstack([each.lower[rows] for each in estimates.values()]),
        np.hstack([each.upper[rows] for each in estimates.values()]),
    )
    scores = metrics.score(filled.value, truth).assign(method=methods)
    scores["coverage"] = metrics.coverage(filled, truth)
    scores["width"] = gaps.mean(np.where(truth.mask, filled.width, np.nan))
    return scores[scores["readings"] > 0].reset_index()


def fill(
    panel: Panel, imputer: CalibratedImputer, rows: slice, settings: GapSettings
) -> pd.DataFrame:
    series = _series(imputer.fill(panel, rows))
    cells = _cells(panel.take(imputer.fitted.targets), series, rows, settings)
    return cells.assign(method=imputer.fitted.model.name)


def fall_back(targets: Panel, others: Panel, rows: slice, settings: GapSettings) -> pd.DataFrame:
    estimates = filling.network_level(targets[: rows.stop], others[: rows.stop], settings.causal)
    series = {name: values[rows] for name, values in _series(estimates).items()}
    return _cells(targets, series, rows, settings).assign(method=filling.FALLBACK)


def _series(estimates: Estimates) -> dict[str, Array]:
    return {"value": estimates.value.values, "lower": estimates.lower, "upper": estimates.upper}


def _cells(
    panel: Panel, series: dict[str, Array], rows: slice, settings: GapSettings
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


def _excerpt(known: Panel, truth: Panel, estimates: Estimates, length: Array) -> pd.DataFrame:
    """Return the steps around the hidden outage that is nearest to `_SHOWN_AROUND` steps long."""
    misfit = np.where(truth.mask, np.abs(length - _SHOWN_AROUND), np.inf)
    row, column = np.unravel_index(misfit.argmin(), misfit.shape)
    rows = slice(max(int(row) - _SHOWN_AROUND, 0), int(row) + 2 * _SHOWN_AROUND)
    readings = known.values[rows, column]
    excerpt = pd.DataFrame({"time": stamps(known.grid.instants[rows], known.grid.zone)})
    for name, values in _series(estimates).items():
        excerpt[name] = np.where(np.isnan(readings), values[rows, column], readings)
    excerpt[MEASURED] = np.fmax(readings, truth.values[rows, column])
    return excerpt.assign(station=known.stations[column])
