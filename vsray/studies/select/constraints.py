"""The user's constraints, costs and weights, from options and station columns."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from vsray.data.scope import Scope
from vsray.errors import UserError, listing, unknown
from vsray.locations import Location
from vsray.methods.selectors import Quota
from vsray.methods.selectors.feasibility import clash
from vsray.network.variables import folded
from vsray.sources import files
from vsray.sources.stations import read_ids
from vsray.specs import Select


@dataclass(frozen=True)
class PlanConstraints:
    """All are checked before any work is done."""

    required: set[str]
    permitted: set[str]
    cost: pd.Series | None
    weight: pd.Series
    groups: list[Quota]
    """With a series by station as each one's shares."""
    budget: float | None

    @classmethod
    def of(cls, spec: Select, scope: Scope, scratch: Location) -> Self:
        """`scope` has every station of the study."""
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
            raise too_many(spec.keep, len(everyone))
        if spec.budget and not spec.cost and "cost" not in scope.stations:
            raise UserError(
                "--budget needs each station's cost. Add a column `cost` with `vsray ingest "
                "DATASET --stations FILE`, or name another with --cost."
            )
        listed = (
            "cost" in scope.stations
            and pd.api.types.is_numeric_dtype(scope.stations["cost"])
            and scope.stations["cost"].notna().all()
        )
        cost = (
            _amounts(scope, "--cost", spec.cost or "cost")
            if spec.cost or spec.budget or listed
            else None
        )
        weight = (
            _amounts(scope, "--weight", spec.weight, 1)
            if spec.weight
            else pd.Series(1.0, scope.stations.index)
        )
        if not weight.any():
            raise UserError(
                f"--weight {spec.weight} is zero at every station, so no accuracy would matter."
            )
        groups = [
            *_groups(scope, "--at-least", spec.at_least),
            *_groups(scope, "--at-most", spec.at_most),
        ]
        return cls(
            set(spec.must_keep),
            permitted - set(spec.must_retire),
            cost,
            weight,
            groups,
            spec.budget,
        )

    def quotas(self, stations: pd.Index, with_budget: bool = True) -> tuple[Quota, ...]:
        found = [
            each._replace(shares=pd.Series(each.shares)[stations].to_numpy(float))
            for each in self.groups
        ]
        if with_budget and self.budget and self.cost is not None:
            found.append(
                Quota(
                    f"--budget {self.budget:,.12g}", self.cost[stations].to_numpy(), 0, self.budget
                )
            )
        return tuple(found)

    def check(
        self,
        spec: Select,
        stations: pd.DataFrame,
        count: int | None,
        required_by: str = "--must-keep",
    ) -> None:
        """That some plan meets them all, given who is `required`, `allowed` and `silent`."""
        required, barred = stations["required"].to_numpy(), ~stations["allowed"].to_numpy()
        unwanted = barred & ~stations.index.isin(self.permitted)
        size = f"--keep {count}" if spec.keep else f"--retire {spec.retire}"
        quotas = [
            *self.quotas(stations.index),
            Quota(
                f"{required_by} ({listing(stations.index[required], 5)})",
                required,
                required.sum(),
                np.inf,
            ),
            Quota("--must-retire" if spec.must_retire else "--candidates", unwanted, 0, 0),
            Quota(
                "the stations that are silent or cannot be judged "
                f"({listing(stations.index[barred & ~unwanted], 5)})",
                barred & ~unwanted,
                0,
                0,
            ),
            *[Quota(size, np.ones(len(stations)), count or 0, count or 0)] * bool(count),
        ]
        if names := clash(quotas, len(stations)):
            raise UserError(
                f"No plan meets {'all of these' if len(names) > 1 else 'this'}: "
                f"{'; '.join(names)}. A plan keeps at least one station and retires at least one. "
                "Loosen any of them."
            )


def too_many(keep: int, total: int) -> UserError:
    if total < 2:
        return UserError(
            "select needs at least two stations. If a table's columns are stations, ingest it "
            "with --variable."
        )
    return UserError(f"Cannot keep {keep} of {total} sensors. Keep from 1 to {total - 1}.")


def _amounts(scope: Scope, option: str, column: str, blank: float = np.nan) -> pd.Series:
    given = scope.column(column)
    amounts = pd.to_numeric(given, errors="coerce").astype(float).mask(given.isna(), blank)
    if (wrong := ~(np.isfinite(amounts) & (amounts >= 0))).any():
        shown = (
            f"{station} has {'none' if pd.isna(value) else repr(str(value))}"
            for station, value in given[wrong].items()
        )
        raise UserError(
            f"{option}: the column {column} needs a number from 0 up at every station, but "
            f"{listing(shown, 5)}."
        )
    return amounts


def _groups(scope: Scope, option: str, given: dict[str, str]) -> list[Quota]:
    """`district=2` is for each of a column's values, and `type:traffic=2` for one."""
    quotas = []
    for key, number in given.items():
        column, _, wanted = key.partition(":")
        if not column or not number.isdigit():
            raise UserError(
                f"{option} takes COLUMN=N or COLUMN:VALUE=N, as district=1, and not {key}={number}."
            )
        values = scope.column(column).dropna().astype("str")
        chosen = [
            each for each in sorted(set(values)) if not wanted or folded(each) == folded(wanted)
        ]
        if not chosen:
            raise unknown(f"value of {column} named", wanted, set(values))
        for own in [chosen] if wanted else [[each] for each in chosen]:
            members = values.isin(own).reindex(scope.stations.index, fill_value=False)
            bounds = (int(number), np.inf) if option == "--at-least" else (0, int(number))
            quotas.append(Quota(f"{option} {number} in {column} {own[0]}", members, *bounds))
    return quotas
