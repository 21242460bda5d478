"""The user's constraints, costs and weights, from options and station columns."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from vsray.data.context import Context
from vsray.data.scope import Scope
from vsray.errors import UserError, listing, unknown
from vsray.locations import Location
from vsray.methods.selectors import Quota
from vsray.methods.selectors.feasibility import clash
from vsray.network.variables import folded
from vsray.plans.stored_plan import StoredPlan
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
    """The quotas of `--at-least`, `--at-most` and `--max-changes`, with shares by station."""
    budget: float | None
    earlier: list[str] | None = None
    """The stations that the plan of `--start-from` keeps."""

    @classmethod
    def of(cls, spec: Select, scope: Scope, context: Context) -> Self:
        """Check the options before any work is done. `scope` has every station of the study."""
        _check_known("--must-keep", spec.must_keep, scope)
        _check_known("--must-retire", spec.must_retire, scope)
        candidates = _candidates(spec, scope, context.work.scratch)
        if spec.keep and spec.keep >= len(scope.stations):
            raise too_many(spec.keep, len(scope.stations))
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
        if earlier := _earlier(spec, scope, context):
            is_new = ~scope.stations.index.to_series().isin(earlier)
            name = f"--max-changes {spec.max_changes} from {spec.start_from}"
            groups.append(Quota(name, is_new, 0, spec.max_changes or 0))
        permitted = candidates - set(spec.must_retire)
        return cls(set(spec.must_keep), permitted, cost, weight, groups, spec.budget, earlier)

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
            name = f"keeping those {count} alone" if spec.is_listed else name
            quotas.append(Quota(name, np.ones(len(ids)), count, count))
        if names := clash(quotas, len(ids)):
            raise UserError(
                f"No plan meets {'all of these' if len(names) > 1 else 'this'}: "
                f"{'; '.join(names)}. A plan keeps at least one station and retires at least one. "
                "Loosen any of them."
            )


def spelled_out(spec: Select, scope: Scope, context: Context) -> Select:
    """Turn a list of stations, or an earlier plan without a new size, into a number to keep."""
    if spec.is_listed:
        ids = set(spec.keep_only) or _listed(spec.keep_file or "", context.work.scratch)
        _check_known(spec.requiring, ids, scope)
        if not ids:
            raise UserError(f"{spec.requiring} names no station.")
        changes = {"keep": len(ids), "must_keep": tuple(sorted(ids)), "resamples": 0}
        return spec.model_copy(update=changes)
    if spec.spends_budget and not spec.budget:
        return spec.model_copy(update={"keep": len(_earlier(spec, scope, context) or [])})
    return spec


def _earlier(spec: Select, scope: Scope, context: Context) -> list[str] | None:
    if not spec.start_from:
        return None
    plan = StoredPlan.open(context.store, spec.start_from, "--start-from")
    plan.check_network(set(scope.stations.index), "this study")
    return plan.kept


def _check_known(option: str, ids: Iterable[str], scope: Scope) -> None:
    everyone = set(scope.stations.index)
    if strangers := set(ids) - everyone:
        raise unknown(f"station in this study ({option}) named", min(strangers), everyone)


def _listed(path: str, scratch: Location) -> set[str]:
    return {station for source in files.expand([path], scratch) for station in read_ids(source)}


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
    listed = _listed(spec.candidates, scratch)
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
