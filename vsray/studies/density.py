"""Density: what each pair of sensors has in common, over the whole period."""

import numpy as np
import pandas as pd

from vsray.data.blocks import DistributedPanel
from vsray.data.context import Context
from vsray.data.pair_statistics import Pairs, pair_statistics
from vsray.data.scope import Scope
from vsray.errors import UserError, listing
from vsray.methods.density.pairs import mean_with_others
from vsray.methods.density.phase import similarity
from vsray.report import density as page
from vsray.results.findings import Findings
from vsray.results.geojson import geojson
from vsray.specs import Density


def run(spec: Density, context: Context) -> Findings:
    scope = Scope.of(context.dataset, spec.variable, spec, spec.step)
    groups = scope.groups(spec.by)
    with context.stage("reading"):
        network = DistributedPanel.load(scope)
    if (
        groups[network.station_stats.index[network.station_stats["spread"] > 0]]
        .value_counts()
        .max()
        < 2
        or not network.station_stats["spread"].any()
    ):
        raise UserError(f"density needs two stations whose {scope.variable} varies in that period.")
    with context.stage("pairs"):
        areas = pair_statistics(
            context, scope, list(network.areas(spec.by).values()), training=False
        )
    with context.stage("report"):
        sensors = pd.concat(map(sensor_density, areas)).sort_values(
            "mutual_information", ascending=False
        )
        sensors = sensors.join(network.station_stats["readings"]).join(
            scope.stations.filter(["name", "latitude", "longitude"])
        )
        pairs = _long(areas)
        summary = scope.summary() | {"stations": len(sensors), "pairs": len(pairs)}
        summary |= {
            "densest": list(sensors.index[:5]),
            "disjoint_pairs": int((pairs["overlap"] == 0).sum()),
        }
        lines = [
            f"Of {len(sensors):,} {scope.variable} sensors, {listing(sensors.index[:3])} have "
            f"most in common with the others, by mutual information over {len(pairs):,} pairs."
        ]
        if pairs["mutual_information"].notna().any():
            best = pairs.loc[pairs["mutual_information"].idxmax()]
            lines.append(
                f"The closest pair is {best['station_a']} and {best['station_b']}: "
                f"{best['mutual_information']:.2f} nats, {best['phase']:.1f}° apart, r = "
                f"{best['correlation']:.2f}."
            )
        if summary["disjoint_pairs"]:
            lines.append(
                f"{summary['disjoint_pairs']:,} pairs never report together, so little is known "
                "of them."
            )
        largest = max(areas, key=lambda area: len(area.stations))
        report = page.render(lines, summary, sensors, pairs, largest.stations, largest.matrices)
    return Findings(
        lines, summary, report, {"density": sensors.reset_index(), "pairs": pairs}, geojson(sensors)
    )


def sensor_density(pairs: Pairs) -> pd.DataFrame:
    """Each sensor's mean mutual information and mean phase with the others."""
    columns = {
        name: mean_with_others(pairs.matrices[name]) for name in ("mutual_information", "phase")
    }
    return pd.DataFrame(columns, pd.Index(pairs.stations, name="station"))


def _long(areas: list[Pairs]) -> pd.DataFrame:
    """A row per pair."""
    stations = [station for area in areas for station in area.stations]
    tables, offset = [], 0
    for area in areas:
        upper = np.triu(np.ones((len(area.stations),) * 2, bool), 1)
        ids = (pd.Categorical.from_codes(offset + side, stations) for side in np.nonzero(upper))
        columns = dict(zip(("station_a", "station_b"), ids, strict=True))
        columns |= {name: matrix[upper] for name, matrix in area.matrices.items()}
        columns |= {
            "similarity": similarity(columns["phase"]),
            "overlap": columns["overlap"].astype(np.int32),
        }
        tables.append(pd.DataFrame(columns, copy=False))
        offset += len(area.stations)
    return pd.concat(tables, ignore_index=True)
