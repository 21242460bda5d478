"""`--max-error`: few sensors that hold every retired one within a bound in the next year."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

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
from vsray.studies.select.problems import SelectionProblem, VariableData

Plan = frozenset[str]

_ROUNDS = 3
_MARGIN = 0.01  # a network that is trained again errs a little differently
_FIRST_GUESS = 0.65
"""MAE per conditional standard deviation. It is 0.8 for a Gaussian, and lags and tails lower it."""


def within_bound(
    spec: Select,
    variables: list[VariableData],
    problems: list[SelectionProblem],
    constraints: PlanConstraints,
) -> set[str]:
    bound = spec.max_error or ""

    def validate(plan: Plan) -> pd.DataFrame:
        shares = {}
        for data in variables:
            errors = virtual.cautious_errors(data, set(plan), spec.survive_failure)
            shares[data.variable] = errors["cautious_mae"] / bounds_of(bound, errors["record_mean"])
        return pd.DataFrame(shares, dtype=float)

    bounds = {
        data.variable: bounds_of(bound, data.sensors["level"])[data.sensors["judged"]]
        for data in variables
    }
    return BoundSearch(spec, problems, pd.DataFrame(bounds), validate).best(constraints)


@dataclass
class BoundSearch:
    """The search runs on the covariance, which is cheap.

    Each plan is then validated with the real models, which corrects every retired sensor's ratio of
    error to conditional deviation. All tables have a row per station and a column per variable.
    """

    spec: Select
    problems: list[SelectionProblem]
    bounds: pd.DataFrame
    """In each variable's unit. A sensor that cannot be judged has none."""
    validate: Callable[[Plan], pd.DataFrame]
    """Returns the errors to expect of a plan's retired sensors, as shares of their bounds."""
    validated: dict[Plan, pd.DataFrame] = field(default_factory=dict)
    guess: float = _FIRST_GUESS

    def __post_init__(self) -> None:
        self.stations = pd.concat(problem.stations for problem in self.problems)
        self.bounds = self.bounds.reindex(self.stations.index)
        self.ratio = self.bounds * np.nan

    def best(self, constraints: PlanConstraints) -> set[str]:
        """Search afresh a few times, then add to the best plan until no sensor breaks the bound."""

        def cost(plan: Plan) -> float:
            return len(plan) if constraints.cost is None else constraints.cost[list(plan)].sum()

        plans = [self._next_plan() for _ in range(_ROUNDS)]
        plan = min(plans, key=lambda p: (self._retires_nothing(p), cost(p | self._breaking(p))))
        while breaking := self._breaking(plan):
            larger = self._next_plan(plan, _MARGIN)
            if larger == plan:
                needed = self.stations.assign(required=self.stations.index.isin(plan | breaking))
                reason = (
                    f"the stations that the search needed for --max-error {self.spec.max_error}"
                )
                constraints.check(self.spec, needed, None, reason)
                larger = self._next_plan(plan | breaking)
            plan = larger
        plan = min((plan for plan in self.validated if not self._breaking(plan)), key=cost)
        if self._retires_nothing(plan):
            when = " after a failure" if self.spec.survive_failure else ""
            raise UserError(
                f"No sensor can be retired within --max-error {self.spec.max_error}{when}. Allow a "
                "larger error, or judge longer means with --average."
            )
        return set(plan)

    def _next_plan(self, required: Plan = frozenset(), margin: float = 0) -> Plan:
        deviation_limits = (1 - margin) * self.bounds / self.ratio.fillna(self.guess)
        variance_limits = deviation_limits.fillna(np.inf) ** 2
        refs = []
        for problem in self.problems:
            ids = problem.stations.index
            needed = problem.rules.required | ids.isin(required)
            rules = replace(problem.rules, required=needed, allowed=problem.rules.allowed | needed)
            limits = variance_limits.loc[ids, list(problem.areas)].to_numpy().T
            refs.append(tasks.submit(search, self.spec, problem.statistics, limits, rules))
        plan: Plan = frozenset()
        deviations = []
        results = tasks.gather(refs, "Searching for a plan")
        for problem, (kept, deviation) in zip(self.problems, results, strict=True):
            plan |= set(problem.ids(kept))
            deviations.append(pd.DataFrame(deviation, problem.stations.index, list(problem.areas)))
        if plan not in self.validated:
            self.validated[plan] = self.validate(plan).reindex(self.stations.index)
        ratio = self.validated[plan] * self.bounds / pd.concat(deviations)
        self.ratio.update(ratio.replace([0, np.inf], np.nan))
        # A plan that retires nothing measures nothing, so the next one is bolder.
        known = self.ratio.stack().dropna()
        self.guess = known.median() if len(known) else 0.6 * self.guess
        return plan

    def _breaking(self, plan: Plan) -> Plan:
        """Return the stations over their bound that could be kept instead."""
        over = (self.validated[plan] > 1).any(axis=1)
        can_stay = self.stations["allowed"] | self.stations["spare"]
        return frozenset(self.stations.index[over & can_stay])

    def _retires_nothing(self, plan: Plan) -> bool:
        return bool(self.validated[plan].isna().all(axis=None))


def search(
    spec: Select, statistics: SensorStatistics, limits: Array, rules: Constraints
) -> tuple[list[int], Array]:
    """Return the sensors to keep, and the conditional deviations, shape (sensors, variables)."""
    kept = fewest_within(spec.selector, statistics, limits, rules, spec.survive_failure, spec.seed)
    return kept, np.sqrt(variance_given(statistics, kept, spec.survive_failure)).T
