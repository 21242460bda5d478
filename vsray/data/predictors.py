"""A study's models, with all that is needed to run them on new readings."""

from collections.abc import Sequence

from vsray.data import inheritance
from vsray.data.blocks import DistributedPanel
from vsray.modelling.predictor import CalibratedModel, Predictor
from vsray.network.clock import Grid


def predictor_of(
    networks: Sequence[DistributedPanel], grid: Grid, parts: Sequence[CalibratedModel]
) -> Predictor:
    """`networks` are those that new readings may come from. The first says how its files are
    read."""
    first = networks[0].scope
    ways = inheritance.ways_of(first.dataset, first.variable)
    stations = {s for network in networks for s in network.station_stats.index} | {
        c.station for part in parts for c in part.targets
    }
    return Predictor(
        step=grid.step,
        zone=grid.zone,
        reading={"timezone": first.dataset.zone} | inheritance.common_options(ways),
        ways=tuple(ways) if len(ways) > 1 else (),
        units={
            each.scope.variable: inheritance.units_of(each.scope.dataset, each.scope.variable)
            for each in networks
        },
        stations=tuple(sorted(stations)),
        quality_baselines={
            each.scope.variable: each.station_stats["habits"].dropna().to_dict()
            for each in networks
        },
        parts=tuple(parts),
        plain_means=False,
        holidays=grid.holidays,
    )
