"""Which sensors can be judged, which may be kept, and how many are."""

import numpy as np
import pandas as pd

from vsray.data.blocks import DistributedPanel
from vsray.errors import UserError, listing
from vsray.evaluation.splits import FEWEST_READINGS, SHORTEST_RECORD, shared_cuts
from vsray.evaluation.verdicts import DIRECTION_LEVEL
from vsray.network.clock import DAY, format_duration
from vsray.specs import Select
from vsray.studies.select.constraints import PlanConstraints, too_many

SILENCE = 2 * DAY
"""A sensor with no usable reading in this last stretch of the record is silent."""


def roster(spec: Select, network: DistributedPanel, wishes: PlanConstraints) -> pd.DataFrame:
    """The survey of one variable, with each sensor's `area`, its `weight` in the objective, and
    these masks. `judged`: it has enough varying readings to validate and test on. `own_record`:
    those are cut from its own record, not the network's. `silent`."""
    sensors, grid = network.station_stats.copy(), network.scope.grid
    sensors["area"] = network.scope.groups(spec.by)
    sensors["judged"] = (sensors["test_row"] < len(grid)) & (sensors["spread"] > 0)
    sensors["own_record"] = (sensors[["validation_row", "test_row"]] != shared_cuts(len(grid))).any(
        axis=1
    )
    # The record ends where the last tenth of the sensors do, so that a straggler silences no one.
    ends = sensors.loc[sensors["judged"] | ~sensors["judged"].any(), "last_row"]
    end = ends.nlargest(max(len(ends) // 10, 1 + (len(ends) > 3))).min()
    stretch = max(3, min(grid.steps_in(SILENCE), len(grid) // 20))
    sensors["silent"] = sensors["last_row"] <= end - stretch
    relative = spec.objective == "relative"
    if (
        network.scope.kind.circular
        and not spec.several
        and (relative or (spec.max_error or "").endswith("%"))
    ):
        raise UserError("A direction has no relative error. Use degrees, and --objective absolute.")
    scale = sensors["level"].fillna(DIRECTION_LEVEL) if relative else pd.Series(1.0, sensors.index)
    if spec.several and not relative:  # units differ, so each variable counts in its own spreads
        scale *= sensors.loc[sensors["judged"], "spread"].mean()
    sensors["weight"] = (wishes.weight[sensors.index] / scale.where(scale > 0, 1)).where(
        sensors["judged"], 0.0
    )
    return sensors


def stations_of(
    spec: Select, rosters: list[pd.DataFrame], wishes: PlanConstraints, step: int
) -> pd.DataFrame:
    """A row per station, with these masks too. `required`, and `allowed`: it may be kept. `spare`:
    it may be kept only if nothing else can be."""
    sensors = pd.concat(rosters).assign(
        working=lambda rows: rows["judged"] & ~rows["silent"],
        varying=lambda rows: (rows["spread"] > 0) & ~rows["silent"],
    )
    how = {"area": "first", "readings": "sum", "silent": "all"} | dict.fromkeys(
        ("judged", "working", "varying"), "any"
    )
    stations = sensors.groupby(level=0).agg(how)
    if stations["judged"].sum() < 2:
        raise UserError(
            f"The record is too short or too empty to split. Two sensors need {FEWEST_READINGS} "
            f"varying readings each, over {SHORTEST_RECORD // DAY} days or more; the fullest has "
            f"{sensors['readings'].max():,}, at a step of {format_duration(step)}."
        )
    if absent := wishes.required - set(stations.index):
        raise UserError(
            f"{listing(sorted(absent))}: in --must-keep but without a reading in that period."
        )
    permitted = stations.index.isin(wishes.permitted)
    stations["required"] = stations.index.isin(wishes.required)
    stations["allowed"] = stations["required"] | (permitted & stations.pop("working"))
    stations["spare"] = permitted & ~stations["allowed"] & stations.pop("varying")
    if spec.max_error:  # no bound can be shown for a working sensor that cannot be judged
        stations.loc[stations["spare"], ["required", "allowed"]] = True
    if not (stations["allowed"] | stations["spare"]).any():
        raise UserError(
            "No sensor can be kept: each is silent, faulty, in --must-retire or not in "
            "--candidates."
        )
    return stations


def wanted_count(spec: Select, sensors: pd.DataFrame) -> int:
    """How many to keep, by `--keep` or `--retire`."""
    total, retire = len(sensors), spec.retire or "0"
    retired = (
        round(total * float(retire[:-1]) / 100) if retire.endswith("%") else int(float(retire))
    )
    count = spec.keep or total - retired
    if not 0 < count < total:
        if spec.keep:
            raise too_many(count, total)
        raise UserError(
            f"--retire {retire} is {retired} of {total} sensors. Retire from 1 to {total - 1}."
        )
    least, most = fewest(sensors).sum(), (sensors["allowed"] | sensors["spare"]).sum()
    if count < least:
        areas = f", and one in each {spec.by}" if spec.by else ""
        raise UserError(
            f"Keeping {count} is too few: --must-keep names {sensors['required'].sum()} "
            f"sensors{areas}, so keep at least {least}."
            + " With --by, --keep counts all of them together."
            * bool(spec.by)
        )
    if count > most:
        raise UserError(
            f"Only {most} of the {total} sensors can be kept, not {count}: "
            f"{sensors['silent'].sum()} are silent at the end of the record, and the rest are "
            f"constant, in --must-retire or not in --candidates. Keep at most {most}, which "
            f"retires {total - most}, or end the study sooner with --end."
        )
    return count


def fewest(sensors: pd.DataFrame) -> pd.Series:
    """By area: those required, and at least one where any can be kept."""
    areas = sensors.groupby("area")
    return np.maximum(areas["required"].sum(), areas["allowed"].any().astype(int))


def shares(sensors: pd.DataFrame, count: int) -> pd.Series:
    """`count` shared out over the areas in proportion to their judged sensors (Sainte-Laguë)."""
    areas = sensors.groupby("area")
    size, room, given = (
        areas["judged"].sum().to_numpy(),
        areas["allowed"].sum().to_numpy(),
        fewest(sensors),
    )
    seats = given.to_numpy().copy()
    for _ in range(count - seats.sum()):
        seats[np.where(seats < room, size / (2 * seats + 1), -1).argmax()] += 1
    return pd.Series(seats, given.index)


def with_spares(sensors: pd.DataFrame, count: int) -> pd.DataFrame:
    """If `count` is more than are allowed, the spares with most readings are required too."""
    needed = max(count - sensors["allowed"].sum(), 0)
    called = sensors.index.isin(sensors.loc[sensors["spare"], "readings"].nlargest(needed).index)
    return sensors.assign(
        required=sensors["required"] | called, allowed=sensors["allowed"] | called
    )
