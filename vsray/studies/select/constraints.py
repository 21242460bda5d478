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
    required: set[str]
    permitted: set[str]
    cost: pd.Series | None
    weight: pd.Series
    groups: list[Quota]
    """The quotas of `--at-least` and `--at-most`. Their shares are series by station."""
    budget: float | None

    @classmethod
    def of(cls, spec: Select, scope: Scope, scratch: Location) -> Self:
        """Check the options before any work is done. `scope` has every station of the study."""
        everyone = set(scope.stations.index)
        for option, ids in (("--must-keep", spec.must_keep), ("--must-retire", spec.must_retire)):
            if strangers := set(ids) - everyone:
                raise unknown(f"station in this study ({option}) named", min(strangers), everyone)
        candidates = _candidates(spec, scope, scratch)
        if spec.keep and spec.keep >= len(everyone):
            raise too_many(spec.keep, len(everyone))
        cost = _cost(spec, scope)
        weight = pd.Series(1.0, scope.stations.index)
        if spec.weight:
            weight = _amounts(scope, "--weight", spec.weight, blank=1)
        if not weight.any():
            raise UserError(
                f"--weight {spec.weight} is zero at every station, so no accuracy would matter."
            )
        groups = _groups(scope, "--at-least", spec.at_least)
        groups += _groups(scope, "--at-most", spec.at_most)
        permitted = candidates - set(spec.must_retire)
        return cls(set(spec.must_keep), permitted, cost, weight, groups, spec.budget)

    def quotas(self, stations: pd.Index, with_budget: bool = True) -> tuple[Quota, ...]:
        quotas = [
            quota._replace(shares=pd.Series(quota.shares)[stations].to_numpy(float))
            for quota in self.groups
        ]
        if with_budget and self.budget and self.cost is not None:
            name = f"--budget {self.budget:,.12g}"
            quotas.append(Quota(name, self.cost[stations].to_numpy(), 0, self.budget))
        return tuple(quotas)

    def check(
        self, spec: Select, stations: pd.DataFrame, count: int | None, required_by: str
    ) -> None:
        """Refuse quotas that no plan meets, given which stations are `required` and `allowed`."""
        ids = stations.index
        if not (quotas := list(self.quotas(ids))):
            return
        required = stations["required"].to_numpy()
        barred = ~stations["allowed"].to_numpy() & ~required
        unwanted = barred & ~ids.isin(self.permitted)
        unfit = barred & ~unwanted
        unfit_name = "the stations that are silent, too new or cannot be judged"
        quotas += [
            Quota(f"{required_by} ({listing(ids[required], 5)})", required, required.sum(), np.inf),
            Quota("--must-retire" if spec.must_retire else "--candidates", unwanted, 0, 0),
            Quota(f"{unfit_name} ({listing(ids[unfit], 5)})", unfit, 0, 0),
        ]
        if count:
            name = f"--keep {count}" if spec.keep else f"--retire {spec.retire}"
            quotas.append(Quota(name, np.ones(len(ids)), count, count))
        if names := clash(quotas, len(ids)):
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


def _candidates(spec: Select, scope: Scope, scratch: Location) -> set[str]:
    if not spec.candidates:
        return set(scope.stations.index)
    sources = files.expand([spec.candidates], scratch)
    listed = {station for source in sources for station in read_ids(source)}
    known = {*scope.dataset.stations().index, *scope.dataset.listed["station"]}
    if strangers := sorted(listed - known):
        raise UserError(
            f"--candidates lists stations that the dataset lacks: {listing(strangers)}."
        )
    if barred := sorted(set(spec.must_keep) - listed):
        raise UserError(f"{listing(barred)}: in --must-keep but not in --candidates.")
    return listed


def _cost(spec: Select, scope: Scope) -> pd.Series | None:
    """Return each station's cost, if that is asked for or every station has one."""
    column = scope.stations.get("cost")
    if spec.budget and not spec.cost and column is None:
        raise UserError(
            "--budget needs each station's cost. Add a column `cost` with `vsray ingest "
            "DATASET --stations FILE`, or name another with --cost."
        )
    complete = column is not None and pd.api.types.is_numeric_dtype(column) and not column.hasnans
    if spec.cost or spec.budget or complete:
        return _amounts(scope, "--cost", spec.cost or "cost")
    return None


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
    """Make a quota for each of a column's values from `district=2`, and one from `type:bus=2`."""
    quotas = []
    for key, number in given.items():
        column, _, wanted = key.partition(":")
        if not column or not number.isdigit():
            raise UserError(
                f"{option} takes COLUMN=N or COLUMN:VALUE=N, as district=1, and not {key}={number}."
            )
        values = scope.column(column).dropna().astype("str")
        chosen = [v for v in sorted(set(values)) if not wanted or folded(v) == folded(wanted)]
        if not chosen:
            raise unknown(f"value of {column} named", wanted, set(values))
        bounds = (int(number), np.inf) if option == "--at-least" else (0, int(number))
        for spellings in [chosen] if wanted else [[value] for value in chosen]:
            members = values.isin(spellings).reindex(scope.stations.index, fill_value=False)
            quotas.append(Quota(f"{option} {number} in {column} {spellings[0]}", members, *bounds))
    return quotas
