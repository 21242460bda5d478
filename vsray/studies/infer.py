"""Infer: one variable from others, which may be another dataset's."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from vsray.engine import tasks
from vsray.errors import UserError, listing
from vsray.evaluation import metrics, significance
from vsray.evaluation.splits import FEWEST_READINGS, later_in_time, training_only
from vsray.methods import gaussian
from vsray.methods.density import pairs
from vsray.methods.density.modalities import modality_table
from vsray.modelling.contest import CLEAR_WIN, Contest
from vsray.modelling.models import CALENDAR_ALONE, FOR_INFERENCE, Model, candidates, members
from vsray.modelling.predictor import CalibratedModel
from vsray.modelling.problem import Problem
from vsray.modelling.spatial import Spatial
from vsray.network import clock, gaps
from vsray.network.clock import Period
from vsray.network.panel import Panel
from vsray.report import estimation as page
from vsray.report.geojson import geojson
from vsray.report.words import with_unit
from vsray.studies import evidence
from vsray.studies.blocks import Network, parts
from vsray.studies.evidence import Evidence
from vsray.studies.execution import Context, Findings
from vsray.studies.scope import NothingThere, Scope, aligned
from vsray.studies.specs import Infer

_MOST_INPUTS = 24
_LEAST_GAIN = 1e-3
# In one dataset a station leans on its own other instruments, so few targets can share inputs.
_TARGETS_IN_ONE_DATASET, _TARGETS_ACROSS = 6, 64


@dataclass(frozen=True)
class Inference:
    model: CalibratedModel
    evidence: Evidence
    excerpts: dict[str, pd.DataFrame]
    days: pd.DataFrame
    """By test day, the summed MAE of the model `with_inputs` and of the `calendar`."""


def conduct(spec: Infer, context: Context) -> Findings:
    models = candidates(spec.model, FOR_INFERENCE, spec.fusion)
    if spatial := [
        each.name for model in models for each in members(model) if isinstance(each, Spatial)
    ]:
        raise UserError(
            f"The model {spatial[0]} interpolates one variable, and cannot infer it from others."
        )
    scopes = _scopes(spec, context)
    with context.stage("reading"):
        target, *sources = (_load(scope, scopes[0]) for scope in scopes)
    survey = target.survey
    judged = survey.index[(survey["test_row"] < len(target.scope.grid)) & (survey["spread"] > 0)]
    if judged.empty:
        raise UserError(
            f"The period that {spec.variable} shares with its inputs is too short to split. A "
            f"station needs {FEWEST_READINGS} varying readings over three days."
        )
    with context.stage("density"):
        means = [
            tasks.submit(
                network_mean, *(tasks.submit(totals, block.panel) for block in each.blocks)
            )
            for each in (target, *sources)
        ]
        table = tasks.get(
            tasks.submit(density, [scope.variable for scope in scopes[1:]], spec.seed, *means)
        )
    with context.stage("fitting"):
        refs, size = [], _TARGETS_ACROSS if spec.source else _TARGETS_IN_ONE_DATASET
        for group in target.regrouped(parts(list(judged), size)):
            shortlists = [
                tasks.submit(shortlist, group.panel, block.panel)
                for each in sources
                for block in each.blocks
            ]
            refs.append(
                tasks.submit(
                    infer_group,
                    models,
                    spec.seed,
                    group.panel,
                    *shortlists,
                    gpu=any(m.neural for m in models),
                )
            )
        results = tasks.gather(refs, "Fitting")
    with context.stage("report"):
        return _findings(spec, context, target, sources, results, table)


def _scopes(spec: Infer, context: Context) -> list[Scope]:
    """The target's and then each input's, on one grid over the period that they share."""
    source = next(iter(context.others), context.dataset)
    view = spec.model_copy(update={"where": None}) if spec.source else spec
    target = Scope.of(context.dataset, spec.variable, spec, spec.step)
    inputs = [
        Scope.of(source, name, view, spec.step)
        for name in dict.fromkeys(map(source.variable, spec.inputs))
    ]
    if any(scope.variable == target.variable for scope in inputs):
        raise UserError(
            f"{target.variable} is among its own --inputs. For a backup from other stations, see "
            "`vsray estimate`."
        )
    spans = [scope.period for scope in inputs]
    period = Period(
        max(target.period.start, min(s.start for s in spans)),
        min(target.period.stop, max(s.stop for s in spans)),
    )
    for scope in inputs:
        if scope.period.start >= target.period.stop or scope.period.stop <= target.period.start:
            raise _no_shared_period(scope, target)
        walls = {
            int(clock.wall_clock(np.array([period.start]), each.zone)[0])
            for each in (scope, target)
        }
        if source.step(scope.variable) >= clock.DAY and len(walls) > 1:
            raise UserError(
                f"The days of {scope.variable} are those of {scope.zone}, and {target.variable} "
                f"is on the clock of {target.zone}. Ingest both with the same --timezone."
            )
    return aligned([target, *inputs], period)


def _no_shared_period(scope: Scope, target: Scope) -> UserError:
    def span(of: Scope) -> str:
        whole = of.dataset.span(of.variable)
        return " to ".join(
            stamp[:10] for stamp in clock.iso([whole.start, whole.stop - 1], of.zone)
        )

    return UserError(
        f"{scope.variable} ({span(scope)}) shares no period with {target.variable} "
        f"({span(target)}). Leave it out of --inputs."
    )


def _load(scope: Scope, target: Scope) -> Network:
    try:
        return Network.load(scope)
    except NothingThere:
        if scope is target:
            raise
        raise _no_shared_period(scope, target) from None


def totals(panel: Panel) -> Panel:
    """Two columns: the sum of the stations' standardised training readings, and their count."""
    values = pairs.linear(training_only(panel))
    scaled = gaps.ratio(values - gaps.mean(values), gaps.spread(values, 0))
    return Panel(
        panel.grid,
        (),
        np.column_stack([np.nansum(scaled, axis=1), (~np.isnan(scaled)).sum(axis=1)]),
    )


def network_mean(*blocks: Panel) -> Panel:
    total, count = np.sum([block.values for block in blocks], axis=0).T
    return Panel(blocks[0].grid, (), gaps.ratio(total, count)[:, None].astype(np.float32))


def density(names: list[str], seed: int, target: Panel, *inputs: Panel) -> pd.DataFrame:
    return modality_table(
        target.values, np.hstack([each.values for each in inputs]), names, target.grid, seed
    )


def shortlist(targets: Panel, *blocks: Panel) -> Panel:
    """The channels that explain most of the targets' training anomalies, by forward selection."""
    inputs, known = Panel.joined(blocks), training_only(targets)
    given = pairs.anomalies(inputs.where(np.asarray(known.mask.any(axis=1, keepdims=True))))
    among = gaussian.valid_correlation(*gaussian.anomaly_correlation(given, given))
    towards = gaussian.shrunk(*gaussian.anomaly_correlation(given, pairs.anomalies(known)))
    # An input helps only while it reports.
    towards *= np.sqrt((~np.isnan(given)).sum(axis=0) / max(known.mask.any(axis=1).sum(), 1))[
        :, None
    ]
    return inputs.take(
        [
            inputs.channels[n]
            for n in gaussian.best_predictors(among, towards, _MOST_INPUTS, _LEAST_GAIN)
        ]
    )


def infer_group(models: list[Model], seed: int, targets: Panel, *shortlists: Panel) -> Inference:
    problem, plain = (
        Problem(shortlist(targets, *shortlists), targets, later_in_time(targets)),
        candidates(CALENDAR_ALONE),
    )
    informed = [model for model in models if model.suits(problem) and model not in plain]
    contest = Contest(problem, plain + informed, np.ones(len(targets.channels)), seed)
    truth, found = contest.test.truth, Evidence.of_contest(contest)
    day = truth.grid.calendar[0]
    errors = [
        metrics.errors(contest.estimate(contest.test, model), truth)
        for model in (contest.winner, contest.best_of(plain))
    ]
    ours, theirs = (significance.daily(each, day) for each in errors)
    found.targets["calendar_mae"] = gaps.mean(np.abs(errors[1]))
    found.targets["p_value"] = list(map(significance.smaller_on_days, ours.T, theirs.T))
    days = pd.DataFrame(
        {"with_inputs": np.nansum(ours, axis=1), "calendar": np.nansum(theirs, axis=1)},
        np.unique(day),
    )
    shown = evidence.best_to_worst(evidence.excerpts(contest.tested, truth), found.targets)
    return Inference(contest.final, found, shown, days)


def _findings(
    spec: Infer,
    context: Context,
    target: Network,
    sources: list[Network],
    results: list[Inference],
    table: pd.DataFrame,
) -> Findings:
    scope, found = target.scope, Evidence.joined([result.evidence for result in results])
    sensors = found.targets
    sensors["p_value"] = significance.holm(sensors["p_value"].to_numpy())
    sensors["inputs_help"] = (sensors["p_value"] < significance.LEVEL) & _lower(sensors)
    days = pd.concat(result.days for result in results).groupby(level=0).sum()
    summary = (
        scope.summary()
        | sensors[["mae", "calendar_mae", "relative_mae", "coverage"]].mean().to_dict()
    )
    summary["p_value"] = significance.smaller_on_days(
        days["with_inputs"].to_numpy(), days["calendar"].to_numpy()
    )
    summary["inputs_help"] = bool(summary["p_value"] < significance.LEVEL and _lower(summary))
    summary |= {
        "inputs": [each.scope.variable for each in sources],
        "stations": len(sensors),
        "test_days": int(days["calendar"].gt(0).sum()),
        "models": sensors["model"].value_counts().to_dict(),
    }
    summary |= {
        "source": sources[0].scope.dataset.name,
        "source_version": sources[0].scope.dataset.version,
        "density": table.to_dict("records"),
    }
    lines = _finding(summary, sensors)
    # Each group's best, median and worst stand for it.
    shown = {
        rows["station"].iloc[0]: rows.set_index("time")
        for result in results
        for rows in result.excerpts.values()
    }
    examples = evidence.best_to_worst(shown, sensors[sensors["station"].isin(list(shown))])
    report = page.inference(
        lines, summary, table, found.ranking(), sensors, found.weights, found.sample, examples
    )
    predictor = evidence.predictor_of(
        [*sources, target], scope.grid, [result.model for result in results]
    )
    placed = sensors.set_index("station").join(scope.stations[["latitude", "longitude"]])
    return Findings(
        lines, summary, report, found.tables() | {"modalities": table}, geojson(placed), predictor
    )


def _finding(summary: dict, sensors: pd.DataFrame) -> list[str]:
    ours, calendar = (with_unit(summary[key], summary["unit"]) for key in ("mae", "calendar_mae"))
    inputs, variable, days = (
        listing(summary["inputs"], 5),
        summary["variable"],
        summary["test_days"],
    )
    errors = (
        f"the mean absolute error on the test period is {ours} with them, and {calendar} without"
    )
    if summary["inputs_help"]:
        first = (
            f"{variable} is inferred from {inputs} with a mean absolute error of {ours} on the "
            f"test period, against {calendar} from the calendar alone."
        )
    elif _lower(summary):
        first = (
            f"The inputs ({inputs}) may help with {variable}, but {days} test days cannot tell "
            f"that from chance: {errors}."
        )
    else:
        first = f"The inputs ({inputs}) add nothing to the calendar for {variable}: {errors}."
    if significance.can_tell(days, len(sensors)):
        second = (
            f"They clearly help at {sensors['inputs_help'].sum():,} of {len(sensors):,} stations."
        )
    else:
        second = (
            f"The error is lower at {_lower(sensors).sum():,} of {len(sensors):,} stations; the "
            "test is too short to be sure of any one."
        )
    return [
        first,
        f"{second} The 90% intervals held {summary['coverage']:.0%} of the test readings.",
    ]


def _lower(scores: dict | pd.DataFrame) -> Any:
    return scores["mae"] < (1 - CLEAR_WIN) * scores["calendar_mae"]
