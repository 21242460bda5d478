"""`--max-error`: few sensors that hold every retired one within a bound, on validation."""

from dataclasses import replace

import numpy as np
import pandas as pd

from vsray.engine import tasks
from vsray.errors import UserError
from vsray.evaluation.verdicts import bounds_of
from vsray.methods.selectors import Constraints, SensorStatistics
from vsray.methods.selectors.constrained import fewest_within, variance_given
from vsray.network import Array
from vsray.specs import Select
from vsray.studies.select import virtual
from vsray.studies.select.constraints import PlanConstraints
from vsray.studies.select.groups import groups_of
from vsray.studies.select.problems import SelectionProblem, VariableData, load_selector

Plan = frozenset[str]

_ROUNDS = 3
_MARGIN = 0.01  # a network that is trained again errs a little differently
_FIRST_GUESS = 0.65
"""MAE per conditional standard deviation. It is 0.8 for a Gaussian, and lags and tails lower it."""


def within_bound(
    spec: Select,
    layers: list[VariableData],
    grounds: list[SelectionProblem],
    wishes: PlanConstraints,
) -> set[str]:
    """Search afresh a few times, and then add to the best plan until no sensor breaks the bound."""
    state = _Search(spec, layers, grounds)
    cost = pd.Series(1.0, state.stations.index) if wishes.cost is None else wishes.cost
    plans = [state.next_plan() for _ in range(_ROUNDS)]
    plan = min(
        plans,
        key=lambda each: (
            state.retires_nothing(each),
            cost[list(each | state.breaking(each))].sum(),
        ),
    )
    while broken := state.breaking(plan):
        if (larger := state.next_plan(plan, _MARGIN)) == plan:
            if grounds[0].rules.quotas:
                needed = state.stations.assign(required=state.stations.index.isin(plan | broken))
                wishes.check(
                    spec,
                    needed,
                    None,
                    f"the stations that the search needed for --max-error {spec.max_error}",
                )
            larger = state.next_plan(plan | broken)
        plan = larger
    plan = min(
        (each for each in state.errors if not state.breaking(each)),
        key=lambda each: cost[list(each)].sum(),
    )
    if state.retires_nothing(plan):
        raise UserError(
            f"No sensor can be retired within --max-error {spec.max_error}"
            + " after a failure" * spec.survive_failure
            + ". Allow a larger error, or judge longer means with --average."
        )
    return set(plan)


class _Search:
    """The search runs on the covariance, which is cheap. Each plan is then validated with the real
    models, which corrects every retired sensor's ratio of error to conditional deviation.

    Its tables have a row for each station and a column for each variable.
    """

    def __init__(
        self, spec: Select, layers: list[VariableData], grounds: list[SelectionProblem]
    ) -> None:
        self.spec, self.layers, self.grounds, self.bound = (
            spec,
            layers,
            grounds,
            spec.max_error or "",
        )
        self.stations = pd.concat(ground.stations for ground in grounds)
        self.bounds = self._table(
            [
                bounds_of(self.bound, each.sensors["level"])[each.sensors["judged"]]
                for each in layers
            ]
        ).fillna(np.inf)
        self.ratio, self.guess = self.bounds * np.nan, _FIRST_GUESS
        self.errors: dict[Plan, pd.DataFrame] = {}

    def _table(self, columns: list[pd.Series]) -> pd.DataFrame:
        named = dict(zip((each.variable for each in self.layers), columns, strict=True))
        return pd.DataFrame(named, self.stations.index, dtype=float)

    def next_plan(self, required: Plan = frozenset(), margin: float = 0) -> Plan:
        spec, limits, refs = (
            self.spec,
            ((1 - margin) * self.bounds / self.ratio.fillna(self.guess)) ** 2,
            [],
        )
        for ground in self.grounds:
            ids = ground.stations.index
            rules = replace(ground.rules, required=ground.rules.required | ids.isin(required))
            own = limits.loc[ids, list(ground.areas)].to_numpy().T
            refs.append(
                tasks.submit(
                    search,
                    spec.selector,
                    ground.evidence,
                    own,
                    rules,
                    spec.survive_failure,
                    spec.seed,
                )
            )
        kept, deviations = zip(*tasks.gather(refs, "Searching for a plan"), strict=True)
        plan = frozenset().union(*map(SelectionProblem.ids, self.grounds, kept))
        if plan not in self.errors:
            self.errors[plan] = (
                self._table([self._validated(layer, plan) for layer in self.layers]) * self.bounds
            )
        deviation = pd.concat(
            pd.DataFrame(own.T, g.stations.index, list(g.areas))
            for g, own in zip(self.grounds, deviations, strict=True)
        )
        self.ratio.update((self.errors[plan] / deviation).replace([0, np.inf], np.nan))
        # A plan that retires nothing measures nothing, so the next one is bolder.
        known = self.ratio.stack().dropna()
        self.guess = known.median() if len(known) else 0.6 * self.guess
        return plan

    def _validated(self, layer: VariableData, plan: Plan) -> pd.Series:
        """As shares of the bound. A percentage is of the validation readings' own mean."""
        groups = groups_of(layer.network, layer.areas, set(plan))
        found = virtual.validation_errors(
            layer.network, groups, layer.settings, self.spec.survive_failure
        )
        return found["mae"] / bounds_of(self.bound, found["mean"])

    def breaking(self, plan: Plan) -> Plan:
        """Those over their bound that could be kept instead."""
        over = (self.errors[plan] > self.bounds).any(axis=1)
        return frozenset(self.stations.index[over & self.stations["allowed"]])

    def retires_nothing(self, plan: Plan) -> bool:
        return bool(self.errors[plan].isna().all(axis=None))


def search(
    name: str,
    evidence: SensorStatistics,
    limits: Array,
    rules: Constraints,
    one_fails: bool,
    seed: int,
) -> tuple[list[int], Array]:
    """The sensors to keep, at least one if any may be, and the others' conditional deviations."""
    kept = fewest_within(load_selector(name), evidence, limits, rules, one_fails, seed)
    return kept, np.sqrt(variance_given(evidence, kept, one_fails))
