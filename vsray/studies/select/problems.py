"""A station stays or goes with all its instruments, so selectors see stations and not sensors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from vsray import names
from vsray.data.blocks import DistributedPanel
from vsray.engine import tasks
from vsray.methods.selectors import SELECTORS, Constraints, Selector, SensorStatistics, constrained
from vsray.network import Array, gaps
from vsray.studies.select.areas import Area
from vsray.studies.select.constraints import PlanConstraints
from vsray.studies.select.virtual import Settings

_PAIRS = ("correlation", "mutual_information", "phase")
_SINGLES = ("spread", "weight", "availability")


@dataclass(frozen=True)
class VariableData:
    """The sensors of one variable."""

    network: DistributedPanel
    sensors: pd.DataFrame
    areas: list[Area]
    settings: Settings

    @property
    def variable(self) -> str:
        return self.network.scope.variable


@dataclass(frozen=True)
class SelectionProblem:
    """The stations of one area."""

    name: str
    stations: pd.DataFrame
    areas: dict[str, Area]
    """By variable, in the order of the evidence's."""
    evidence: tasks.Ref[SensorStatistics]
    rules: Constraints

    def ids(self, numbers: Sequence[int]) -> list[str]:
        return list(self.stations.index[list(numbers)])

    def numbers(self, ids: set[str] | frozenset[str]) -> list[int]:
        return np.flatnonzero(self.stations.index.isin(ids)).tolist()

    @property
    def positions(self) -> list[Array]:
        """Where each variable's sensors are among the stations."""
        return [self.stations.index.get_indexer(area.sensors.index) for area in self.areas.values()]


def grounds_of(
    layers: list[VariableData], stations: pd.DataFrame, wishes: PlanConstraints
) -> list[SelectionProblem]:
    found = []
    for name in dict.fromkeys(area.name for layer in layers for area in layer.areas):
        areas = {
            layer.variable: area for layer in layers for area in layer.areas if area.name == name
        }
        own = stations.loc[
            list(dict.fromkeys(s for area in areas.values() for s in area.sensors.index))
        ]
        cost = None if wishes.cost is None else wishes.cost[own.index].to_numpy()
        rules = Constraints(
            own["required"].to_numpy(), own["allowed"].to_numpy(), wishes.quotas(own.index), cost
        )
        evidence = [area.evidence for area in areas.values()]
        ground = SelectionProblem(name, own, areas, evidence[0], rules)
        found.append(replace(ground, evidence=joint(ground, evidence)))
    return found


def joint(
    ground: SelectionProblem, evidence: list[tasks.Ref[SensorStatistics]]
) -> tasks.Ref[SensorStatistics]:
    return (
        evidence[0]
        if len(evidence) == 1
        else tasks.submit(pooled, len(ground.stations), ground.positions, *evidence)
    )


def pooled(size: int, positions: list[Array], *variables: SensorStatistics) -> SensorStatistics:
    """Each variable as a layer over all the stations, under their means for selectors that rank."""

    def spread_out(values: Array, where: Array, absent: float) -> Array:
        whole = np.full((size,) * values.ndim, absent, float)
        whole[np.ix_(*[where] * values.ndim)] = values
        return whole

    def mean(arrays: list[Array]) -> Array:
        return gaps.mean(np.array(arrays))

    layers = []
    for where, own in zip(positions, variables, strict=True):
        # A station without the instrument is unrelated to the others, and its error costs nothing.
        covariance = spread_out(own.anomaly_covariance, where, 0)
        covariance[np.diag_indices(size)] += ~np.isin(np.arange(size), where)
        pairs: dict[str, Any] = {
            name: spread_out(getattr(own, name), where, np.nan) for name in _PAIRS
        }
        singles: dict[str, Any] = {
            name: spread_out(getattr(own, name), where, 0) for name in _SINGLES
        }
        layers.append(SensorStatistics(covariance, **pairs, **singles))
    scaled = [each.anomaly_covariance * np.outer(each.weight, each.weight) for each in layers]
    return SensorStatistics(
        np.sum(scaled, axis=0) + 1e-9 * np.eye(size),
        **{name: mean([getattr(each, name) for each in layers]) for name in _PAIRS},
        spread=np.sum([each.spread * each.weight for each in layers], axis=0),
        weight=np.ones(size),
        availability=np.max([each.availability for each in layers], axis=0),
        layers=tuple(layers),
    )


def load_selector(name: str) -> Selector:
    selector: Selector = names.load("selector", name, SELECTORS)()
    return selector


def choose(
    name: str, evidence: SensorStatistics, count: int | None, rules: Constraints, seed: int
) -> list[int]:
    return constrained.choose(load_selector(name), evidence, count, rules, seed)
