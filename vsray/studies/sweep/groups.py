"""The groups of stations in a sweep, each of which gets a fitted model of its own."""

from dataclasses import dataclass
from typing import NamedTuple

from vsray.data.blocks import DistributedPanel, parts, side_by_side
from vsray.data.channels import panels_of
from vsray.engine import tasks
from vsray.errors import UserError
from vsray.evaluation.eligibility import TO_JUDGE
from vsray.modelling.predictor import Predictor
from vsray.network.panel import Channel, Panel
from vsray.specs import Sweep
from vsray.specs.learning import PHYSICAL

MOST_POOLED = 64
_MOST_FORECASTS = 32_000_000  # steps times leads times stations, which a group is scored on at once
_ELSEWHERE = 16  # instruments


class _Members(NamedTuple):
    inputs: list[str]
    targets: list[str]
    further: list[Channel]


@dataclass(frozen=True)
class Group:
    panel: tasks.Ref[Panel]
    inputs: list[str]
    targets: list[str]
    judged: list[str]
    """The targets that are validated and tested. The others train only the final model."""
    cohort: int
    """Groups of one cohort are split at about the same times. The largest has the number 0."""
    further: list[Channel]
    """The inputs of other variables."""


def groups_of(
    spec: Sweep,
    network: DistributedPanel,
    others: list[DistributedPanel],
    plan: Predictor | None,
    leads: int,
) -> list[Group]:
    """Return the groups, in such an order that the first ones are a fair sample.

    `others` are the further variables, and `leads` is how many each forecast has.
    """
    name = network.scope.variable
    readings = network.station_stats["readings"].sample(frac=1, random_state=spec.seed)
    stations = readings.index
    cohorts = [list(stations[stations.isin(cohort)]) for cohort in network.cohorts()]
    cohorts.sort(key=len, reverse=True)
    cohort_of = {station: number for number, cohort in enumerate(cohorts) for station in cohort}
    if plan:
        if absent := {c.station for c in plan.inputs if c.variable == name} - set(stations):
            raise UserError(f"The plan's station {min(absent)} has no readings in this study.")
        members = _virtual_sensors(plan, cohorts)
    elif cohorts:
        # One that has too few readings for a model of its own can still use a pooled one.
        enough = readings >= (TO_JUDGE.readings if spec.per_station else 1)
        enough &= network.station_stats.eval("least < most")  # a constant shows no scale
        cohorts[0] += list(stations[enough & ~stations.isin(list(cohort_of))])
        fitting = _MOST_FORECASTS // (len(network.scope.grid) * leads)
        size = 1 if spec.per_station else min(max(fitting, 1), MOST_POOLED)
        pools = [sorted(pool) for cohort in cohorts for pool in parts(cohort, size)]
        members = [_Members(pool, pool, _further(pool, others)) for pool in pools]
    if not (cohorts and members):
        raise UserError(
            f"No station to estimate has {TO_JUDGE.readings} varying readings over three days, to "
            "train, validate and test on. Choose the period with --start and --end."
        )
    lists = [
        [Channel(station, name) for station in sorted({*inputs, *targets})] + further
        for inputs, targets, further in members
    ]
    groups = []
    for panel, each in zip(panels_of([network, *others], lists), members, strict=True):
        judged = [station for station in each.targets if station in cohort_of]
        cohort = cohort_of[judged[0]] if judged else len(cohorts)
        groups.append(Group(panel, each.inputs, each.targets, judged, cohort, each.further))
    return sorted(groups, key=lambda group: (not group.inputs, group.cohort))


def _further(pool: list[str], others: list[DistributedPanel]) -> list[Channel]:
    """Return of each further variable the pool's own instruments, and the fullest elsewhere."""
    channels = []
    for other in others:
        readings = other.station_stats["readings"]
        reporting = readings[readings > 0]
        stations = {*reporting.index.intersection(pool), *reporting.nlargest(_ELSEWHERE).index}
        channels += [Channel(station, other.scope.variable) for station in sorted(stations)]
    return channels


def _virtual_sensors(plan: Predictor, cohorts: list[list[str]]) -> list[_Members]:
    """Return the inputs and the targets of a plan's models, apart for each cohort."""
    members = []
    for cohort in map(set, cohorts):
        for part in plan.parts:
            name = part.targets[0].variable
            inputs = [channel.station for channel in part.inputs if channel.variable == name]
            further = [channel for channel in part.inputs if channel.variable != name]
            if targets := [target.station for target in part.targets if target.station in cohort]:
                members.append(_Members(inputs, targets, further))
    return members


def sample_of(spec: Sweep, groups: list[Group]) -> list[Group]:
    """Return the groups that the trials train on."""
    count = 6 if spec.per_station else 2 if spec.plan else 1
    alike = [group for group in groups if group.cohort == groups[0].cohort and group.inputs]
    return alike[:count] or groups[:1]


def virtual_inputs(spec: Sweep, network: DistributedPanel) -> tasks.Ref[Panel] | None:
    """Return what virtual training data is estimated from: other stations, or other variables."""
    readings = network.station_stats["readings"]
    stations = list(readings[readings > 0].sample(frac=1, random_state=spec.seed).index)
    if set(spec.train_from) == {PHYSICAL}:
        return None
    if len(stations) > 1:
        return network.regrouped([stations[: 4 * MOST_POOLED]])[0].panel
    panels = [
        other.regrouped([stations])[0].panel
        for other in network.other_variables(spec)
        if stations[0] in other.station_stats.index
    ]
    return tasks.submit(side_by_side, *panels) if panels else None
