"""The steps of a selection study."""

from dataclasses import replace

import numpy as np
import pandas as pd

from vsray.data import alignment
from vsray.data.blocks import DistributedPanel
from vsray.data.context import Context
from vsray.data.places import check_covariates, places_of, require_positions
from vsray.data.predictors import predictor_of
from vsray.data.scope import Scope
from vsray.engine import tasks
from vsray.errors import UserError
from vsray.evaluation.fitness import EU_LIMITS, Limits
from vsray.evaluation.splits import shared_cuts
from vsray.methods.selectors.constrained import choose
from vsray.modelling.models import FOR_SELECTION, candidates
from vsray.network import gaps
from vsray.network.clock import format_duration, iso, parse_duration
from vsray.network.variables import folded, variable
from vsray.results.base import Subject
from vsray.results.selection import Selection, VariableResult
from vsray.specs import Select
from vsray.studies.select import breakdown, cross_validation, curve, eligibility, repairs, stability
from vsray.studies.select.areas import areas_of
from vsray.studies.select.constraints import PlanConstraints
from vsray.studies.select.max_error import within_bound
from vsray.studies.select.problems import SelectionProblem, Settings, VariableData, problems_of
from vsray.studies.select.tables import plan_table, sensor_table
from vsray.studies.select.virtual import GroupFit, fit_judged, fit_unjudged

_VALIDATION = {"station": "str", "variable": "str", "method": "str", "chosen": "bool", "mae": "f8"}
_FAILURES = {"failed": "str", "station": "str", "variable": "str", "before": "f4", "after": "f4"}


def run(spec: Select, context: Context) -> Selection:
    scopes = _scopes(spec, context)
    whole = scopes[0]
    if spec.several:
        ids = sorted({station for scope in scopes for station in scope.stations.index})
        whole = replace(whole, stations=context.dataset.stations().loc[ids])
    constraints = PlanConstraints.of(spec, whole, context.work.scratch)
    variables, stations = _prepared(spec, context, scopes, whole, constraints)
    problems = problems_of(variables, stations, constraints)
    with context.stage("selecting"):
        if spec.max_error:
            kept = within_bound(spec, variables, problems, constraints)
        else:
            kept = _best(spec, problems, stations)

    with context.stage("fitting"):
        other_sizes = curve.start(spec, problems, constraints, len(kept))
        resamples = stability.start(spec, variables, problems, kept)
        fits = [fit_judged(data, kept) for data in variables]
        models = [fit.model for groups in fits for fit in groups]
        models += [model for data in variables for model in fit_unjudged(data, kept)]
        if not models:
            raise UserError("That retires only sensors without a usable reading. Keep fewer.")
    with context.stage("checking"):
        results = [_checked(spec, *pair, kept) for pair in zip(variables, fits, strict=True)]
        mean_errors, sizes = curve.collect(other_sizes, spec.selector)
        stations = stations[["required", "silent"]].assign(
            chosen_share=stability.chosen_share(resamples),
            cost=np.nan if constraints.cost is None else constraints.cost,
        )
        stations = stations.join(repairs.weigh(problems, kept, constraints.permitted))

    subject = Subject.of(variables[0].network.scope)
    if len(results) > 1:
        subject = replace(subject, variable=", ".join(result.name for result in results), unit="")
    grid = whole.grid
    validation_from, test_from = iso(grid.instants[shared_cuts(len(grid))], grid.zone)
    sensors = pd.concat(result.sensors for result in results)
    failures = pd.concat(result.failures for result in results)
    return Selection(
        spec=spec,
        subject=subject,
        holidays=grid.holidays,
        validation_from=validation_from,
        test_from=test_from,
        plan=plan_table(whole, sensors, stations, failures),
        variables=results,
        curve=mean_errors,
        sizes=sizes,
        pairs=max(variables[0].areas, key=lambda area: len(area.sensors)).pairs,
        predictor=predictor_of([data.network for data in variables], grid, models),
    )


def _scopes(spec: Select, context: Context) -> list[Scope]:
    """Return the variables' scopes on one grid. `all` leaves out those that are rarer than most."""
    dataset = context.dataset
    if spec.variable == ("all",):
        return alignment.on_one_grid(Scope.each(dataset, None, spec, spec.step))[0]
    names = dict.fromkeys(map(dataset.variable, spec.variable))
    scopes = [Scope.of(dataset, name, spec, spec.step) for name in names]
    return alignment.aligned(scopes, alignment.whole_period(scopes))


def _prepared(
    spec: Select, context: Context, scopes: list[Scope], whole: Scope, constraints: PlanConstraints
) -> tuple[list[VariableData], pd.DataFrame]:
    """Check the other options, read the variables, and find which stations may be kept."""
    average = _average(spec, whole)
    whole.groups(spec.by)  # refuses an unknown column
    limits = _limits(spec, [scope.variable for scope in scopes])
    models = candidates(spec.model, FOR_SELECTION, spec.fusion)
    places = places_of(whole.stations, spec.covariates)
    require_positions(models, places)
    check_covariates(whole.stations, spec.covariates, models)

    with context.stage("reading"):
        load = alignment.load_if_any if spec.variable == ("all",) else DistributedPanel.load
        # If no variable has a reading, loading the first again raises the error that says so.
        networks = list(filter(None, map(load, scopes))) or [DistributedPanel.load(scopes[0])]
    tables = [eligibility.sensors_of(spec, network, constraints.weight) for network in networks]
    stations = eligibility.stations_of(spec, pd.concat(tables), constraints, whole.step)
    count = eligibility.wanted_count(spec, stations)
    stations = eligibility.with_spares(stations, count or 0)
    constraints.check(spec, stations, count, required_by="--must-keep")

    variables = []
    with context.stage("pairs"):
        for network, sensors in zip(networks, tables, strict=True):
            # With nothing to go by, a sensor may be anywhere in the range of a typical one.
            half_width = 2 * float(sensors.loc[sensors["judged"], "spread"].median())
            settings = Settings(models, average, spec.seed, sensors["weight"], places, half_width)
            areas = areas_of(spec, context, network, sensors, average)
            sensors["twin"] = pd.concat(area.twins() for area in areas)
            sensors["required"] = stations["required"]
            name = network.scope.variable
            variables.append(VariableData(network, sensors, areas, settings, limits[name]))
    return variables, stations


def _limits(spec: Select, names: list[str]) -> dict[str, Limits]:
    """Return each variable's limits: the EU's, unless the request sets others."""
    limits = {name: EU_LIMITS.get(name, Limits()) for name in names}
    by_key = {folded(name): name for name in names}
    if not spec.several:
        by_key[""] = names[0]
    for period, given in {"hour": spec.hour_limit, "year": spec.year_limit}.items():
        for key, amount in given.items():
            if not (name := by_key.get(folded(variable(key).name))):
                raise UserError(
                    f"--{period}-limit must name a variable of this study, as {names[0]}={amount}."
                )
            limits[name] = replace(limits[name], **{period: amount})
    return limits


def _average(spec: Select, scope: Scope) -> int:
    """Return `--average` in microseconds, or 0 if it is the step itself."""
    step = scope.grid.step
    average = parse_duration(spec.average) if spec.average else step
    if average % step or (average > step and len(scope.grid) * step < 20 * average):
        raise UserError(
            f"--average {spec.average} must be a multiple of the step, "
            f"{format_duration(step)}, and fit into the record at least 20 times."
        )
    return average if average > step else 0


def _best(spec: Select, problems: list[SelectionProblem], stations: pd.DataFrame) -> set[str]:
    """Choose as many stations as are asked for, or else what the budget buys."""
    count = eligibility.wanted_count(spec, stations)
    shares = eligibility.shares(stations, count).to_dict() if count else {}
    refs = [
        tasks.submit(choose, spec.selector, p.statistics, shares.get(p.name), p.rules, spec.seed)
        for p in problems
    ]
    return set().union(*map(SelectionProblem.ids, problems, tasks.gather(refs, "Selecting")))


def _checked(
    spec: Select, data: VariableData, fits: list[GroupFit], kept: set[str]
) -> VariableResult:
    """Cross-validate one variable's virtual sensors, and join the tables of its groups."""
    records = tasks.gather(cross_validation.start(data, fits), "Folds of the whole record")
    fitness = _joined([record.fitness for record in records])
    scores = _joined([fit.scores for fit in fits]).drop(columns=fitness.columns, errors="ignore")
    sums = [fit.ageing for fit in fits] + [record.sums for record in records]
    validation = _joined([fit.validation for fit in fits], _VALIDATION)
    level = data.sensors.loc[validation["station"], "level"].to_numpy()
    validation["relative_mae"] = gaps.ratio(validation["mae"].to_numpy(), level)
    return VariableResult(
        name=data.variable,
        unit=data.network.scope.unit,
        limits=data.limits,
        sensors=sensor_table(spec, data, kept, scores.join(fitness)),
        validation=validation,
        failures=_joined([fit.failures for fit in fits], _FAILURES),
        breakdown=breakdown.means(sums) if sums else pd.DataFrame(),
        excerpts=_joined([fit.excerpts for fit in fits]),
    )


def _joined(tables: list[pd.DataFrame], types: dict[str, str] | None = None) -> pd.DataFrame:
    """Join tables. Without any, return an empty one with columns of these types."""
    types = types or {}
    return pd.concat(tables) if tables else pd.DataFrame(columns=list(types)).astype(types)
