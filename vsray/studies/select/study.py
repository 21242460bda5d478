"""The steps of a selection study."""

from contextlib import suppress
from dataclasses import replace

import pandas as pd

from vsray.data.alignment import on_one_grid
from vsray.data.blocks import DistributedPanel
from vsray.data.context import Context
from vsray.data.places import check_covariates, places_of, require_positions
from vsray.data.scope import NothingThere, Scope
from vsray.engine import tasks
from vsray.errors import UserError
from vsray.evaluation.fitness import EU_LIMITS, Limits
from vsray.modelling.models import FOR_SELECTION, candidates
from vsray.network.clock import format_duration, parse_duration
from vsray.network.variables import folded, variable
from vsray.results.findings import Findings
from vsray.specs import Select
from vsray.studies.select import areas, cross_validation, eligibility, max_error, stability, virtual
from vsray.studies.select.constraints import PlanConstraints
from vsray.studies.select.curve import Comparison
from vsray.studies.select.findings import Outlook, Replaced, findings
from vsray.studies.select.groups import groups_of
from vsray.studies.select.problems import SelectionProblem, VariableData, choose, grounds_of


def run(spec: Select, context: Context) -> Findings:
    scopes = _scopes(spec, context)
    listed = pd.concat(each.stations for each in scopes)
    whole = replace(
        scopes[0],
        stations=context.dataset.stations().loc[listed.index.unique().sort_values()]
        if spec.several
        else listed,
    )
    wishes, average = PlanConstraints.of(spec, whole, context.work.scratch), _average(spec, whole)
    whole.groups(spec.by)
    limits = {each.variable: _limits(spec, each.variable, scopes) for each in scopes}
    models, places = (
        candidates(spec.model, FOR_SELECTION, spec.fusion),
        places_of(whole.stations, spec.covariates),
    )
    require_positions(models, places)
    check_covariates(whole.stations, spec.covariates, models)

    with context.stage("reading"):
        networks = _loaded(scopes, lenient=spec.variable == ("all",))
    rosters = [eligibility.roster(spec, network, wishes) for network in networks]
    stations = eligibility.stations_of(spec, rosters, wishes, whole.step)
    count = eligibility.wanted_count(spec, stations) if spec.keep or spec.retire else None
    stations = eligibility.with_spares(stations, count or 0)
    if wishes.quotas(stations.index):
        wishes.check(spec, stations, count)

    layers = []
    with context.stage("pairs"):
        for network, sensors in zip(networks, rosters, strict=True):
            # With nothing to go by, a sensor may be anywhere in the range of a typical one.
            reach = 2 * float(sensors.loc[sensors["judged"], "spread"].median())
            settings = virtual.Settings(
                models, average, spec.seed, sensors["weight"], places, reach
            )
            parts = areas.prepare(context, network, sensors, spec.by, average, spec.seed)
            sensors = sensors.assign(
                twin=pd.concat(area.twins() for area in parts), required=stations["required"]
            )
            layers.append(VariableData(network, sensors, parts, settings))
    grounds = grounds_of(layers, stations, wishes)
    with context.stage("selecting"):
        kept = (
            max_error.within_bound(spec, layers, grounds, wishes)
            if spec.max_error
            else _best(spec, grounds, stations, count)
        )

    with context.stage("fitting"):
        groups = [groups_of(layer.network, layer.areas, kept) for layer in layers]
        if not any(groups):
            raise UserError("That retires only sensors without a usable reading. Keep fewer.")
        rows = areas.sampled_rows(networks[0], spec.seed)
        comparison = Comparison.start(grounds, wishes, spec.selector, len(kept), rows, spec.seed)
        resampled, repairs = (
            stability.resampled_plans(spec, layers, grounds, kept),
            stability.repairs(grounds, kept, wishes.permitted),
        )
        fitted = [
            virtual.fit(layer.network, own, layer.settings) if own else None
            for layer, own in zip(layers, groups, strict=True)
        ]
    with context.stage("checking"):
        folded_refs = [
            cross_validation.start(layer, own, made.parts, limits[layer.variable]) if made else []
            for layer, own, made in zip(layers, groups, fitted, strict=True)
        ]
        replaced = [
            Replaced(
                layer, made, limits[layer.variable], tasks.gather(refs, "Folds of the whole record")
            )
            for layer, made, refs in zip(layers, fitted, folded_refs, strict=True)
        ]
        outlook = Outlook(
            *comparison.collect(),
            stability.chosen_share(grounds, resampled),
            tasks.gather(repairs, "Weighing repairs"),
        )
    with context.stage("report"):
        return findings(spec, whole, wishes, stations, kept, replaced, outlook)


def _scopes(spec: Select, context: Context) -> list[Scope]:
    """On one grid. `all` leaves out variables that are rarer than most."""
    dataset = context.dataset
    if spec.variable == ("all",):
        return on_one_grid(Scope.each(dataset, None, spec, spec.step))[0]
    scopes = [
        Scope.of(dataset, name, spec, spec.step)
        for name in dict.fromkeys(map(dataset.variable, spec.variable))
    ]
    return on_one_grid([replace(each, step=max(own.step for own in scopes)) for each in scopes])[0]


def _loaded(scopes: list[Scope], lenient: bool) -> list[DistributedPanel]:
    networks: list[DistributedPanel] = []
    for scope in scopes:
        with suppress(*[NothingThere] * (lenient and (bool(networks) or scope is not scopes[-1]))):
            networks.append(DistributedPanel.load(scope))
    return networks


def _limits(spec: Select, name: str, scopes: list[Scope]) -> Limits:
    limits, studied = EU_LIMITS.get(name, Limits()), [folded(each.variable) for each in scopes]
    for period, given in {"hour": spec.hour_limit, "year": spec.year_limit}.items():
        for key, amount in given.items():
            if (wanted := folded(variable(key).name)) not in (
                studied if key or spec.several else [""]
            ):
                raise UserError(
                    f"--{period}-limit must name a variable of this study, as {name}={amount}."
                )
            limits = replace(limits, **{period: amount}) if wanted in ("", folded(name)) else limits
    return limits


def _average(spec: Select, scope: Scope) -> int:
    """In microseconds; 0 if it is the step itself."""
    average, grid = parse_duration(spec.average) if spec.average else scope.step, scope.grid
    if average % grid.step or (average > grid.step and len(grid) * grid.step < 20 * average):
        raise UserError(
            f"--average {spec.average} must be a multiple of the step, "
            f"{format_duration(grid.step)}, and fit into the record at least 20 times."
        )
    return average if average > grid.step else 0


def _best(
    spec: Select, grounds: list[SelectionProblem], stations: pd.DataFrame, count: int | None
) -> set[str]:
    """`count` stations or, without one, what the budget buys."""
    shares = eligibility.shares(stations, count).to_dict() if count else {}
    refs = [
        tasks.submit(choose, spec.selector, g.evidence, shares.get(g.name), g.rules, spec.seed)
        for g in grounds
    ]
    return set().union(*map(SelectionProblem.ids, grounds, tasks.gather(refs, "Selecting")))
