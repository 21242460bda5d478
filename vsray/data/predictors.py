"""A study's models, with all that is needed to run them on new readings."""

from collections.abc import Sequence

from vsray.data import inheritance
from vsray.data.blocks import DistributedPanel
from vsray.modelling.predictor import CalibratedModel, Predictor
from vsray.network.clock import Grid


def predictor_of(
    panels: Sequence[DistributedPanel], grid: Grid, parts: Sequence[CalibratedModel]
) -> Predictor:
    """Put a study's models together with how its readings were read and checked.

    `panels` are those that new readings may come for. The first says how files are read.
    """
    first = panels[0].scope
    ways = inheritance.ways_of(first.dataset, first.variable)
    stations = {station for panel in panels for station in panel.station_stats.index}
    stations |= {channel.station for part in parts for channel in part.targets}
    return Predictor(
        step=grid.step,
        zone=grid.zone,
        reading={"timezone": first.dataset.zone} | inheritance.common_options(ways),
        ways=tuple(ways) if len(ways) > 1 else (),
        units={
            panel.scope.variable: inheritance.units_of(panel.scope.dataset, panel.scope.variable)
            for panel in panels
        },
        stations=tuple(sorted(stations)),
        quality_baselines={
            panel.scope.variable: panel.station_stats["quality_baseline"].dropna().to_dict()
            for panel in panels
        },
        parts=tuple(parts),
        plain_means=False,
        holidays=grid.holidays,
    )
