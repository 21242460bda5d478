"""`--max-error`: few sensors that hold every retired one within a bound, on validation."""

import numpy as np
import pandas as pd

from vsray.engine import tasks
from vsray.errors import UserError
from vsray.methods.selectors import Constraints, Evidence
from vsray.methods.selectors.bounds import fewest_within, variance_given
from vsray.network import Array
from vsray.studies.blocks import Network
from vsray.studies.select import virtual
from vsray.studies.select.areas import Area, choose, load_selector
from vsray.studies.select.groups import groups_of
from vsray.studies.specs import Select

Plan = frozenset[str]
_ROUNDS = 3
_MARGIN = 0.01  # a network that is trained again errs a little differently
_FIRST_GUESS = 0.65
"""MAE per conditional standard deviation. It is 0.8 for a Gaussian, and lags and tails lower it."""


def bounds_of(text: str, level: pd.Series) -> pd.Series:
    """Each sensor's bound in the variable's unit: `15%` is of its own mean level."""
    return (
        level * float(text[:-1]) / 100
        if text.endswith("%")
        else pd.Series(float(text), level.index)
    )


class _Search:
    """The search runs on the covariance, which is cheap. Each plan is then validated with the real
    models, which corrects every retired sensor's ratio of error to conditional deviation."""

    def __init__(
        self, spec: Select, network: Network, areas: list[Area], settings: virtual.Settings
    ) -> None:
        self.spec, self.network, self.areas, self.settings = spec, network, areas, settings
        self.sensors = pd.concat(area.sensors for area in areas)
        bounds = bounds_of(spec.max_error or "", self.sensors["level"])
        self.bounds = bounds.where(self.sensors["judged"], np.inf)
        self.ratio, self.guess = pd.Series(np.nan, self.sensors.index), _FIRST_GUESS
        self.errors: dict[Plan, pd.Series] = {}

    def next_plan(self, required: Plan = frozenset(), margin: float = 0) -> Plan:
        limits = ((1 - margin) * self.bounds / self.ratio.fillna(self.guess)) ** 2
        refs = []
        for area in self.areas:
            ids, rules = area.sensors.index, area.rules
            rules = Constraints(rules.required | ids.isin(required), rules.allowed)
            refs.append(
                tasks.submit(
                    search,
                    self.spec.selector,
                    area.evidence,
                    limits[ids].to_numpy(),
                    rules,
                    self.spec.seed,
                )
            )
        kept, deviations = zip(*tasks.gather(refs, "Searching for a plan"), strict=True)
        plan = frozenset().union(*map(Area.ids, self.areas, kept))
        if plan not in self.errors:
            groups = groups_of(self.network, self.areas, set(plan))
            found = virtual.validation_errors(self.network, groups, self.settings)
            # On the scale of `bounds`: a percentage is of the validation readings' own mean.
            share = found["mae"] / bounds_of(self.spec.max_error or "", found["mean"])
            self.errors[plan] = share * self.bounds[found.index]
        ratio = self.errors[plan] / pd.Series(np.concatenate(deviations), self.sensors.index)
        self.ratio.update(ratio.replace([0, np.inf], np.nan))
        # A plan that retires nothing measures nothing, so the next one is bolder.
        self.guess = self.ratio.median() if self.ratio.count() else 0.6 * self.guess
        return plan

    def breaking(self, plan: Plan) -> Plan:
        """Those over their bound that could be kept instead."""
        errors = self.errors[plan]
        over = errors > self.bounds[errors.index]
        return frozenset(errors.index[over & self.sensors.loc[errors.index, "allowed"]])


def within_bound(
    spec: Select, network: Network, areas: list[Area], settings: virtual.Settings
) -> set[str]:
    """Search afresh a few times, and then add to the best plan until no sensor breaks the bound."""
    state = _Search(spec, network, areas, settings)
    plans = [state.next_plan() for _ in range(_ROUNDS)]
    plan = min(
        plans, key=lambda each: (state.errors[each].empty, len(each) + len(state.breaking(each)))
    )
    while broken := state.breaking(plan):
        larger = state.next_plan(plan, _MARGIN)
        plan = larger if larger != plan else state.next_plan(plan | broken)
    plan = min((each for each in state.errors if not state.breaking(each)), key=len)
    if state.errors[plan].empty:
        raise UserError(
            f"No sensor can be retired within --max-error {spec.max_error}. Allow a larger error, "
            "or judge longer means with --average."
        )
    return set(plan)


def search(
    name: str, evidence: Evidence, limits: Array, rules: Constraints, seed: int
) -> tuple[list[int], Array]:
    """The sensors to keep, at least one if any may be, and the others' conditional deviations."""
    kept = fewest_within(load_selector(name), evidence, limits, rules, seed)
    kept = kept or choose(name, evidence, int(rules.allowed.any()), rules, seed)
    return kept, np.sqrt(variance_given(evidence, kept))
