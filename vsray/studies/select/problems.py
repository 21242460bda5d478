"""What a selection works on: each variable's sensors, and each area's stations.

A station stays or goes with all its instruments, so selectors see stations and not sensors.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from vsray.data.blocks import DistributedPanel
from vsray.data.channels import panels_of
from vsray.engine import tasks
from vsray.engine.tasks import Ref
from vsray.evaluation.limits import Limit
from vsray.methods.selectors import Constraints, SensorStatistics
from vsray.methods.selectors.statistics import pooled
from vsray.modelling.problem import Problem
from vsray.modelling.protocols import Model
from vsray.network.panel import Channel, Panel
from vsray.studies.select.areas import Area
from vsray.studies.select.constraints import PlanConstraints
from vsray.studies.select.groups import Group


@dataclass(frozen=True)
class Settings:
    """How one variable's virtual sensors are made."""

    variable: str
    models: list[Model]
    average: int
    """The duration of the means that are judged, in microseconds, or 0 for single steps."""
    seed: int
    weight: pd.Series
    places: pd.DataFrame
    untested_half_width: float
    limits: list[Limit]

    @property
    def neural(self) -> bool:
        return any(model.neural for model in self.models)

    def channels(self, stations: list[str]) -> list[Channel]:
        return [Channel(station, self.variable) for station in stations]

    def problem(self, panel: Panel, group: Group) -> Problem:
        inputs = panel.take(self.channels(group.inputs) + group.others)
        return Problem(inputs, panel.take(self.channels(group.targets)), places=self.places)


@dataclass(frozen=True)
class VariableData:
    """The sensors of one variable."""

    network: DistributedPanel
    sensors: pd.DataFrame
    areas: list[Area]
    settings: Settings
    others: list[DistributedPanel]
    """The networks of any further inputs."""
    studied: set[str]
    """The stations that the plan decides on, which with several variables may lack this one."""

    @property
    def variable(self) -> str:
        return self.network.scope.variable

    def panels(self, groups: list[Group]) -> list[Ref[Panel]]:
        """Return for each group the readings of its inputs and its targets."""
        lists = [self.settings.channels(group.stations) + group.others for group in groups]
        return panels_of([self.network, *self.others], lists)


@dataclass(frozen=True)
class SelectionProblem:
    """The stations of one area."""

    name: str
    stations: pd.DataFrame
    areas: dict[str, Area]
    """By variable, in the order of `statistics.variables`."""
    statistics: Ref[SensorStatistics]
    rules: Constraints

    def ids(self, numbers: Sequence[int]) -> list[str]:
        return list(self.stations.index[list(numbers)])

    def numbers(self, ids: Collection[str]) -> list[int]:
        return np.flatnonzero(self.stations.index.isin(ids)).tolist()


def problems_of(
    variables: list[VariableData], stations: pd.DataFrame, constraints: PlanConstraints
) -> list[SelectionProblem]:
    by_name: dict[str, dict[str, Area]] = {}
    for data in variables:
        for area in data.areas:
            by_name.setdefault(area.name, {})[data.variable] = area
    problems = []
    for name, areas in by_name.items():
        ids = pd.concat(area.sensors for area in areas.values()).index.unique()
        members = stations.loc[ids]
        required, allowed = members[["required", "allowed"]].to_numpy().T
        cost = None if constraints.cost is None else constraints.cost[ids].to_numpy()
        rules = Constraints(required, allowed, constraints.quotas(ids), cost)
        statistics = joint(ids, areas, [area.statistics for area in areas.values()])
        problems.append(SelectionProblem(name, members, areas, statistics, rules))
    return problems


def joint(
    ids: pd.Index, areas: dict[str, Area], statistics: list[Ref[SensorStatistics]]
) -> Ref[SensorStatistics]:
    """Pool the statistics of each variable's area, for the stations `ids`."""
    if len(statistics) == 1:
        return statistics[0]
    positions = [ids.get_indexer(area.sensors.index) for area in areas.values()]
    return tasks.submit(pooled, len(ids), positions, *statistics)
