"""Which sensors can be judged, which may be kept, and how many are."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from vsray.errors import UserError, listing, unknown
from vsray.evaluation.splits import FEWEST_READINGS, SHORTEST_RECORD, shared_cuts
from vsray.locations import Location
from vsray.network.clock import DAY, format_duration
from vsray.sources import files
from vsray.sources.stations import read_ids
from vsray.studies.blocks import Network
from vsray.studies.scope import Scope
from vsray.studies.specs import Select

SILENCE = 2 * DAY
"""A sensor with no usable reading in this last stretch of the record is silent."""


@dataclass(frozen=True)
class Wishes:
    """The user's hard constraints, checked before any work is done."""

    required: set[str]
    permitted: set[str]

    @classmethod
    def of(cls, spec: Select, scope: Scope, scratch: Location) -> Self:
        everyone = permitted = set(scope.stations.index)
        for option, ids in (("--must-keep", spec.must_keep), ("--must-retire", spec.must_retire)):
            if strangers := set(ids) - everyone:
                raise unknown(f"station in this study ({option}) named", min(strangers), everyone)
        if spec.candidates:
            permitted = {
                s for source in files.expand([spec.candidates], scratch) for s in read_ids(source)
            }
            known = {*scope.dataset.stations().index, *scope.dataset.listed["station"]}
            if strangers := permitted - known:
                raise UserError(
                    "--candidates lists stations that the dataset lacks: "
                    f"{listing(sorted(strangers))}."
                )
            if barred := set(spec.must_keep) - permitted:
                raise UserError(
                    f"{listing(sorted(barred))}: in --must-keep but not in --candidates."
                )
        if spec.keep and spec.keep >= len(everyone):
            raise _too_many(spec.keep, len(everyone))
        return cls(set(spec.must_keep), permitted - set(spec.must_retire))


def _too_many(keep: int, total: int) -> UserError:
    if total < 2:
        return UserError(
            "select needs at least two stations. If a table's columns are stations, ingest it "
            "with --variable."
        )
    return UserError(f"Cannot keep {keep} of {total} sensors. Keep from 1 to {total - 1}.")


def roster(spec: Select, network: Network, wishes: Wishes) -> pd.DataFrame:
    """The survey, with each sensor's `area`, its `weight` in the objective, and these masks.

    `judged`: it has enough varying readings to validate and test on. `own_record`: those are cut
    from its own record, not the network's. `silent`. `required`, and `allowed`: it may be kept.
    `spare`: it may be kept only if nothing else can be.
    """
    sensors, grid = network.survey.copy(), network.scope.grid
    sensors["area"] = network.scope.groups(spec.by)
    sensors["judged"] = (sensors["test_row"] < len(grid)) & (sensors["spread"] > 0)
    if sensors["judged"].sum() < 2:
        raise UserError(
            f"The record is too short or too empty to split. Two sensors need {FEWEST_READINGS} "
            f"varying readings each, over {SHORTEST_RECORD // DAY} days or more; the fullest has "
            f"{sensors['readings'].max():,}, at a step of {format_duration(grid.step)}."
        )
    sensors["own_record"] = (sensors[["validation_row", "test_row"]] != shared_cuts(len(grid))).any(
        axis=1
    )
    # The record ends where the last tenth of the sensors do, so that a straggler silences no one.
    ends = sensors.loc[sensors["judged"], "last_row"]
    end = ends.nlargest(max(len(ends) // 10, 1 + (len(ends) > 3))).min()
    stretch = max(3, min(grid.steps_in(SILENCE), len(grid) // 20))
    sensors["silent"] = sensors["last_row"] <= end - stretch
    sensors["required"] = sensors.index.isin(wishes.required)
    if absent := wishes.required - set(sensors.index):
        raise UserError(
            f"{listing(sorted(absent))}: in --must-keep but without a reading in that period."
        )
    usable = sensors.index.isin(wishes.permitted) & ~sensors["silent"]
    sensors["allowed"] = sensors["required"] | (usable & sensors["judged"])
    sensors["spare"] = usable & ~sensors["allowed"] & (sensors["spread"] > 0)
    relative = spec.objective == "relative"
    if network.scope.kind.circular and (relative or (spec.max_error or "").endswith("%")):
        raise UserError("A direction has no relative error. Use degrees, and --objective absolute.")
    sensors["weight"] = np.where(
        sensors["judged"],
        1 / sensors["level"].where(sensors["level"] > 0, 1) if relative else 1.0,
        0.0,
    )
    if spec.max_error:  # no bound can be shown for a working sensor that cannot be judged
        sensors.loc[sensors["spare"], ["required", "allowed"]] = True
    if not (sensors["allowed"] | sensors["spare"]).any():
        raise UserError(
            "No sensor can be kept: each is silent, faulty, in --must-retire or not in "
            "--candidates."
        )
    return sensors


def wanted_count(spec: Select, sensors: pd.DataFrame) -> int:
    """How many to keep, by `--keep` or `--retire`."""
    total, retire = len(sensors), spec.retire or "0"
    retired = (
        round(total * float(retire[:-1]) / 100) if retire.endswith("%") else int(float(retire))
    )
    count = spec.keep or total - retired
    if not 0 < count < total:
        if spec.keep:
            raise _too_many(count, total)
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
