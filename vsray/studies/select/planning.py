"""From a request to a plan: the stations to keep, their virtual sensors, and what those promise."""

from dataclasses import dataclass, replace

import pandas as pd

from vsray.data import alignment, further_inputs
from vsray.data.blocks import DistributedPanel
from vsray.data.context import Context
from vsray.data.places import check_covariates, places_of, require_positions
from vsray.data.predictors import predictor_of
from vsray.data.scope import Scope
from vsray.engine import tasks
from vsray.errors import UserError
from vsray.evaluation.limits import Limit, Span, limits_of
from vsray.methods.selectors.constrained import choose
from vsray.modelling.models import FOR_SELECTION, candidates
from vsray.modelling.predictor import CalibratedModel, Predictor
from vsray.modelling.promise import Promise
from vsray.network.clock import format_duration, parse_duration, stamps
from vsray.network.variables import folded, variable
from vsray.specs import Select
from vsray.studies.select import eligibility
from vsray.studies.select.areas import areas_of
from vsray.studies.select.constraints import PlanConstraints, spelled_out
from vsray.studies.select.max_error import within_bound
from vsray.studies.select.outlook import Outlook
from vsray.studies.select.problems import SelectionProblem, Settings, VariableData, problems_of
from vsray.studies.select.virtual import GroupFit, fit_judged, fit_unjudged


@dataclass(frozen=True)
class VirtualSensors:
    """Those of one variable."""

    data: VariableData
    fits: list[GroupFit]
    unjudged: list[CalibratedModel]
    outlook: Outlook

    @property
    def models(self) -> list[CalibratedModel]:
        return [fit.model for fit in self.fits] + self.unjudged

    def promise(self) -> Promise:
        days = self.data.network.scope.grid.calendar[0]
        untested = [channel.station for model in self.unjudged for channel in model.targets]
        last_rows = self.data.sensors.loc[[*self.outlook.sensors.index, *untested], "last_row"]
        last_measured = {station: int(days[row]) for station, row in last_rows.items()}
        return replace(self.outlook.promise(last_measured), untested=tuple(untested))


@dataclass(frozen=True)
class Choice:
    """The stations to keep, and all that they were chosen from."""

    spec: Select
    """The request, in which any list of stations or earlier plan has become a number to keep."""
    scope: Scope
    """The first variable's, with every station of the study."""
    constraints: PlanConstraints
    stations: pd.DataFrame
    variables: list[VariableData]
    problems: list[SelectionProblem]
    kept: set[str]


@dataclass(frozen=True)
class Plan(Choice):
    virtual: list[VirtualSensors]

    @property
    def networks(self) -> list[DistributedPanel]:
        """The studied variables' networks, and then those of the further inputs."""
        every = [data.network for data in self.variables]
        every += [other for data in self.variables for other in data.others]
        return list({network.scope.variable: network for network in every}.values())

    def predictor(self) -> Predictor:
        models = [model for sensors in self.virtual for model in sensors.models]
        needed = {data.variable for data in self.variables}
        needed |= {channel.variable for model in models for channel in model.inputs}
        networks = [network for network in self.networks if network.scope.variable in needed]
        promises = {each.data.variable: each.promise() for each in self.virtual if each.fits}
        return replace(predictor_of(networks, self.scope.grid, models), promises=promises)


def chosen(request: Select, context: Context) -> Choice:
    scopes = _scopes(request, context)
    whole = scopes[0]
    if request.several:
        ids = sorted({station for scope in scopes for station in scope.stations.index})
        whole = replace(whole, stations=context.dataset.stations().loc[ids])
    spec = spelled_out(request, whole, context)
    constraints = PlanConstraints.of(spec, whole, context)
    variables, stations = _prepared(spec, context, scopes, whole, constraints)
    problems = problems_of(variables, stations, constraints)
    with context.stage("selecting"):
        if spec.max_error:
            kept = within_bound(spec, variables, problems, constraints)
        else:
            kept = _best(spec, problems, stations)
    return Choice(spec, whole, constraints, stations, variables, problems, kept)


def planned(choice: Choice, context: Context) -> Plan:
    """Fit the virtual sensors that replace the retired stations."""
    virtual = []
    with context.stage("fitting"):
        for data in choice.variables:
            fits = fit_judged(data, choice.kept)
            outlook = Outlook.of([fit.outlook for fit in fits])
            virtual.append(VirtualSensors(data, fits, fit_unjudged(data, choice.kept), outlook))
    if not any(sensors.models for sensors in virtual):
        raise UserError("That retires only sensors without a usable reading. Keep fewer.")
    return Plan(**vars(choice), virtual=virtual)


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
    next_year = int(stamps(whole.grid.edges[-1:], whole.zone).year[0])
    limits = _limits(spec, [scope.variable for scope in scopes], next_year)
    models = candidates(spec.model, FOR_SELECTION, spec.fusion)
    places = places_of(whole.stations, spec.covariates)
    require_positions(models, places)
    check_covariates(whole.stations, spec.covariates, models)

    with context.stage("reading"):
        load = alignment.load_if_any if spec.variable == ("all",) else DistributedPanel.load
        # If no variable has a reading, loading the first again raises the error that says so.
        networks = list(filter(None, map(load, scopes))) or [DistributedPanel.load(scopes[0])]
        others = further_inputs.load(spec.inputs, spec, context, networks)
    tables = [eligibility.sensors_of(spec, network, constraints.weight) for network in networks]
    stations = eligibility.stations_of(spec, pd.concat(tables), constraints, whole.step)
    count = eligibility.wanted_count(spec, stations)
    stations = eligibility.with_spares(stations, count or 0)
    constraints.check(spec, stations, count, required_by=spec.requiring)

    variables = []
    studied = set(whole.stations.index)
    with context.stage("pairs"):
        for network, sensors in zip(networks, tables, strict=True):
            # With nothing to go by, a sensor may be anywhere in the range of a typical one.
            half_width = 2 * float(sensors.loc[sensors["judged"], "spread"].median())
            name = network.scope.variable
            settings = Settings(
                variable=name,
                models=models,
                average=average,
                seed=spec.seed,
                weight=sensors["weight"],
                places=places,
                untested_half_width=half_width,
                limits=limits[name],
            )
            areas = areas_of(spec, context, network, sensors, average)
            sensors["twin"] = pd.concat(area.twins() for area in areas)
            sensors["required"] = stations["required"]
            its_others = [other for other in others if other is not network]
            variables.append(VariableData(network, sensors, areas, settings, its_others, studied))
    return variables, stations


def _limits(spec: Select, names: list[str], year: int) -> dict[str, list[Limit]]:
    """Return each variable's limits: the EU's in that year, unless the request sets others."""
    options = {
        Span.HOUR: ("--hour-limit", spec.hour_limit),
        Span.EIGHT_HOURS: ("--eight-hour-limit", spec.eight_hour_limit),
        Span.DAY: ("--day-limit", spec.day_limit),
        Span.YEAR: ("--year-limit", spec.year_limit),
    }
    by_key = {folded(name): name for name in names}
    if not spec.several:
        by_key[""] = names[0]
    given: dict[str, dict[str, float | None]] = {name: {} for name in names}
    for span, (option, amounts) in options.items():
        for key, amount in amounts.items():
            if not (name := by_key.get(folded(variable(key).name))):
                raise UserError(
                    f"{option} must name a variable of this study, as {names[0]}={amount}."
                )
            given[name][span] = amount
    return {name: limits_of(name, year, given[name]) for name in names}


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
