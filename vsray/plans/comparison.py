"""Plans side by side, on one measure of the whole network."""

import numpy as np
import pandas as pd

from vsray.errors import UserError, listing
from vsray.network.panel import index_of
from vsray.plans.stored_plan import StoredPlan
from vsray.results.plan_comparison import PlanComparison
from vsray.results.scores import KEYS
from vsray.store.root import Store
from vsray.store.runs import Run

_ERRORS = ["mae", "expected_mae"]


def compare_plans(plans: list[StoredPlan], store: Store) -> PlanComparison:
    """Compare plans of one network.

    A plan's own error is a mean over the sensors that it retires, so keeping the easy ones makes it
    look worse. Here every plan's is over the same sensors, and a kept one has none.
    """
    first, *others = plans
    for plan in others:
        first.check_network({*plan.kept, *plan.retired}, plan.name)
        if set(first.variables).isdisjoint(plan.variables):
            raise UserError(
                f"The plans {first.name} and {plan.name} are of different networks: of "
                f"{listing(first.variables)}, and of {listing(plan.variables)}."
            )
    errors = pd.concat({plan.name: _errors(plan) for plan in plans}, names=["run"])
    is_shared = errors["mae"].groupby(KEYS).transform("count") == len(plans)
    by_plan = errors[is_shared].groupby(["run", "variable"], sort=False)
    network = by_plan.mean(skipna=False).add_prefix("network_").assign(sensors=by_plan.size())

    about = pd.DataFrame(map(_about, plans)).set_index("run")
    decisions = pd.DataFrame({plan.name: _decisions(plan) for plan in plans}).sort_index()
    differing = decisions[decisions.nunique(axis=1, dropna=False) > 1]
    return PlanComparison(
        plans=network.reset_index().join(about, on="run"),
        differing=differing.rename_axis("station"),
        risks={plan.name: _risks(plan, store) for plan in plans},
    )


def _risks(plan: StoredPlan, store: Store) -> list[str]:
    """Return a plan's risks. A refit keeps its stations, and with them the earlier plan's risks."""
    risks: list[str] = plan.run.manifest.summary.get("risks", [])
    if plan.refit_of is None:
        return risks
    earlier = Run.find(store, plan.refit_of)
    # The name may have been given to another run since.
    if earlier is None or earlier.manifest.created >= plan.run.manifest.created:
        return [*risks, f"Those of {plan.refit_of} apply too, but that run has been deleted."]
    inherited = _risks(StoredPlan.open(store, plan.refit_of, "compare"), store)
    return list(dict.fromkeys([*inherited, *risks]))


def _errors(plan: StoredPlan) -> pd.DataFrame:
    """Return each sensor's error on the test, and the one that is expected next year."""
    retired = plan.sensors[["mae"]].astype(float)
    promises = plan.predictor.promises
    retired["expected_mae"] = [
        promises[name].mae.get(station, np.nan) if name in promises else np.nan
        for station, name in retired.index
    ]
    kept = pd.DataFrame(0.0, index_of(plan.kept_channels), _ERRORS)
    return pd.concat([retired, kept])


def _about(plan: StoredPlan) -> dict[str, object]:
    summary = plan.run.manifest.summary
    costs = {
        key: np.nan if summary.get(key) is None else summary[key] for key in ("cost", "saving")
    }
    return {"run": plan.name, "kept": len(plan.kept), "retired": len(plan.retired), **costs}


def _decisions(plan: StoredPlan) -> pd.Series:
    return pd.Series(dict.fromkeys(plan.retired, "retire") | dict.fromkeys(plan.kept, "keep"))
