"""Which sensors can be judged, which may be kept, and how many are."""

import numpy as np
import pandas as pd

from vsray.data.blocks import DistributedPanel
from vsray.errors import UserError, listing
from vsray.evaluation.eligibility import TO_JUDGE, TO_LEARN
from vsray.evaluation.splits import shared_cuts
from vsray.evaluation.verdicts import DIRECTION_LEVEL
from vsray.network.clock import DAY, format_duration
from vsray.specs import Select
from vsray.studies.select.constraints import PlanConstraints, too_many

_SILENCE = 2 * DAY
_LATE = 1 / 3  # of the training period


def sensors_of(spec: Select, network: DistributedPanel, weight: pd.Series) -> pd.DataFrame:
    """Return one variable's `station_stats`, with these columns too.

    - `area`, and `weight`: the cost of a unit of its error.
    - `own_record`: it is split at shares of its own record, and not of the network's.
    - `silent`: it has no usable reading in the last stretch of the record.
    - `late`: it missed much of the others' training. `record_share` is its length against theirs.
    - `too_new`: only the others' test readings could tell how it relates to them.
    """
    grid = network.scope.grid
    sensors = network.station_stats.assign(area=network.scope.groups(spec.by))
    judged = sensors["judged"]
    cuts = shared_cuts(len(grid))
    sensors["own_record"] = (sensors[["validation_row", "test_row"]] != cuts).any(axis=1)
    # The record ends where the last tenth of the sensors do, so that a straggler silences no one.
    ends = sensors.loc[judged | ~judged.any(), "last_row"]
    end = ends.nlargest(max(len(ends) // 10, 2 if len(ends) > 3 else 1)).min()
    stretch = max(3, min(grid.steps_in(_SILENCE), len(grid) // 20))
    sensors["silent"] = sensors["last_row"] <= end - stretch

    first = sensors["first_row"]
    sensors["late"] = judged & ((first > _LATE * cuts[0]) | (sensors["validation_row"] > cuts[0]))
    working = sensors[["first_row", "test_row"]].where(judged & ~sensors["silent"])
    usual = working.groupby(sensors["area"]).transform("median")
    share = (len(grid) - first) / (len(grid) - usual["first_row"])
    sensors["record_share"] = share.where(sensors["late"] & (share < 1), 1.0)
    sensors["too_new"] = sensors["late"] & (first + TO_LEARN.readings > usual["test_row"])

    scale = _error_scale(spec, network)
    sensors["weight"] = (weight[sensors.index] / scale.where(scale > 0, 1)).where(judged, 0.0)
    return sensors


def _error_scale(spec: Select, network: DistributedPanel) -> pd.Series:
    """Return what the objective divides each sensor's error by."""
    sensors = network.station_stats
    wants_shares = spec.objective == "relative" or (spec.max_error or "").endswith("%")
    if wants_shares and network.scope.kind.circular and not spec.several:
        raise UserError("A direction has no relative error. Use degrees, and --objective absolute.")
    if spec.objective == "relative":
        return sensors["level"].fillna(DIRECTION_LEVEL)
    if spec.several:  # the units differ, so each variable counts in its own spreads
        return pd.Series(sensors.loc[sensors["judged"], "spread"].mean(), sensors.index)
    return pd.Series(1.0, sensors.index)


def stations_of(
    spec: Select, sensors: pd.DataFrame, constraints: PlanConstraints, step: int
) -> pd.DataFrame:
    """Sum up the sensors of all variables by station.

    A `required` station must be kept, and an `allowed` one may be. A `spare` is kept only if the
    allowed ones do not suffice.
    """
    reporting = ~sensors["silent"]
    sensors = sensors.assign(
        working=reporting & sensors["judged"] & ~sensors["too_new"],
        varying=reporting & (sensors["spread"] > 0),
    )
    how = {"area": "first", "readings": "sum", "silent": "all"}
    how |= dict.fromkeys(("judged", "too_new", "working", "varying"), "any")
    stations = sensors.groupby(level=0).agg(how)
    if stations["judged"].sum() < 2:
        raise UserError(
            f"The record is too short or too empty to split. Two sensors need {TO_JUDGE.readings} "
            f"varying readings each, over {TO_JUDGE.duration // DAY} days or more; the fullest has "
            f"{sensors['readings'].max():,}, at a step of {format_duration(step)}."
        )
    if absent := sorted(constraints.required - set(stations.index)):
        raise UserError(f"{listing(absent)}: in --must-keep but without a reading in that period.")
    permitted = stations.index.isin(constraints.permitted)
    stations["required"] = stations.index.isin(constraints.required)
    stations["allowed"] = stations["required"] | (permitted & stations["working"])
    stations["spare"] = permitted & ~stations["allowed"] & stations["varying"]
    if spec.max_error:  # no bound can be shown for a working sensor that cannot be judged
        stations.loc[stations["spare"] & ~stations["too_new"], ["required", "allowed"]] = True
    if not (stations["allowed"] | stations["spare"]).any():
        raise UserError(
            "No sensor can be kept: each is silent, faulty, in --must-retire or not in "
            "--candidates."
        )
    return stations


def wanted_count(spec: Select, stations: pd.DataFrame) -> int | None:
    """Return how many to keep, if `--keep` or `--retire` says so."""
    total = len(stations)
    if spec.keep:
        count = spec.keep
        if count >= total:
            raise too_many(count, total)
    elif spec.retire:
        number = float(spec.retire.removesuffix("%"))
        retired = round(total * number / 100 if spec.retire.endswith("%") else number)
        count = total - retired
        if not 0 < count < total:
            raise UserError(
                f"--retire {spec.retire} is {retired} of {total} sensors. Retire from 1 to "
                f"{total - 1}."
            )
    else:
        return None
    if count < (least := fewest(stations).sum()):
        areas = f", and one in each {spec.by}" if spec.by else ""
        hint = " With --by, --keep counts all of them together." if spec.by else ""
        raise UserError(
            f"Keeping {count} is too few: --must-keep names {stations['required'].sum()} "
            f"sensors{areas}, so keep at least {least}.{hint}"
        )
    if count > (most := (stations["allowed"] | stations["spare"]).sum()):
        raise UserError(
            f"Only {most} of the {total} sensors can be kept, not {count}: "
            f"{stations['silent'].sum()} are silent at the end of the record, and the rest are "
            f"constant, in --must-retire or not in --candidates. Keep at most {most}, which "
            f"retires {total - most}, or end the study sooner with --end."
        )
    return count


def fewest(stations: pd.DataFrame) -> pd.Series:
    """Count by area those that are required, and at least one where any can be kept."""
    areas = stations.groupby("area")
    return np.maximum(areas["required"].sum(), areas["allowed"].any().astype(int))


def shares(stations: pd.DataFrame, count: int) -> pd.Series:
    """Share `count` out over the areas in proportion to their judged stations (Sainte-Laguë)."""
    totals = stations.groupby("area")[["judged", "allowed"]].sum()
    size, room = totals.to_numpy().T
    seats = fewest(stations).to_numpy().copy()
    for _ in range(count - seats.sum()):
        seats[np.where(seats < room, size / (2 * seats + 1), -1).argmax()] += 1
    return pd.Series(seats, totals.index)


def with_spares(stations: pd.DataFrame, count: int) -> pd.DataFrame:
    """Require the spares with most readings, as far as `count` is more than are allowed."""
    needed = max(count - stations["allowed"].sum(), 0)
    added = stations.index.isin(stations.loc[stations["spare"], "readings"].nlargest(needed).index)
    return stations.assign(
        required=stations["required"] | added, allowed=stations["allowed"] | added
    )
