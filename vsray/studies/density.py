"""Density: what each pair of sensors has in common, over the whole period."""

import numpy as np
import pandas as pd

from vsray.data.blocks import DistributedPanel
from vsray.data.context import Context
from vsray.data.pair_statistics import Pairs, pair_statistics
from vsray.data.scope import Scope
from vsray.errors import UserError
from vsray.methods.density.pairs import mean_with_others
from vsray.methods.density.phase import similarity
from vsray.results.base import Subject
from vsray.results.density import InformationDensity
from vsray.specs import Density


def run(spec: Density, context: Context) -> InformationDensity:
    scope = Scope.of(context.dataset, spec.variable, spec, spec.step)
    groups = scope.groups(spec.by)
    with context.stage("reading"):
        network = DistributedPanel.load(scope)
    stats = network.station_stats
    varying = stats.index[stats["spread"] > 0]
    if not groups[varying].duplicated().any():
        raise UserError(f"density needs two stations whose {scope.variable} varies in that period.")
    with context.stage("pairs"):
        blocks = list(network.areas(spec.by).values())
        areas = pair_statistics(context, scope, blocks, training=False)
    sensors = pd.concat(map(_sensor_table, areas)).join(stats["readings"])
    sensors = sensors.join(scope.stations.filter(["name", "latitude", "longitude"]))
    return InformationDensity(
        subject=Subject.of(scope),
        sensors=sensors.sort_values("mutual_information", ascending=False),
        pairs=_pair_table(areas),
        largest_area=max(areas, key=lambda area: len(area.stations)),
    )


def _sensor_table(area: Pairs) -> pd.DataFrame:
    means = {
        name: mean_with_others(area.matrices[name]) for name in ("mutual_information", "phase")
    }
    return pd.DataFrame(means, pd.Index(area.stations, name="station"))


def _pair_table(areas: list[Pairs]) -> pd.DataFrame:
    stations = pd.Categorical([station for area in areas for station in area.stations])
    tables = []
    offset = 0
    for area in areas:
        upper = np.triu_indices(len(area.stations), 1)
        columns = {
            "station_a": stations[offset + upper[0]],
            "station_b": stations[offset + upper[1]],
        }
        columns |= {name: matrix[upper] for name, matrix in area.matrices.items()}
        columns["overlap"] = columns["overlap"].astype(np.int32)
        columns["similarity"] = similarity(columns["phase"])
        tables.append(pd.DataFrame(columns, copy=False))
        offset += len(area.stations)
    return pd.concat(tables, ignore_index=True)
