"""Hard constraints on a set of sensors: whether a set can still meet them, and which ones clash."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import scipy

from vsray.methods.selectors import Constraints, Quota
from vsray.network import Array

_SLACK = 1e-9


class Feasibility:
    """Tests for a set of `count` sensors or, without a count, of one to all but one."""

    def __init__(self, rules: Constraints, count: int | None) -> None:
        size = len(rules.allowed)
        bounds = (1, size - 1) if count is None else (count, count)
        _, shares, least, most = zip(*rules.quotas, Quota("", np.ones(size), *bounds), strict=True)
        self.rules = rules
        self.shares = np.array(shares, float)
        self.least = np.array(least) - _SLACK
        self.most = np.array(most) * (1 + _SLACK)
        self._witness = np.zeros(size, bool)  # the last set that was found to meet them all

    def holds(self, kept: Sequence[int] | Array) -> bool:
        return bool(self._within(self._totals(kept)[:, None])[0])

    def fitting(self, kept: Sequence[int] | Array) -> Array:
        """Mark the sensors that could join without passing any maximum."""
        return (self._totals(kept)[:, None] + self.shares <= self.most[:, None]).all(axis=0)

    def wanted(self, kept: Sequence[int] | Array) -> Array:
        """Mark the sensors that would help towards a minimum that is not yet met."""
        return (self.shares[self._totals(kept) < self.least] > 0).any(axis=0)

    def replacing(self, kept: Sequence[int] | Array, sensor: int) -> Array:
        """Mark the sensors that could take a kept one's place."""
        return self._within((self._totals(kept) - self.shares[:, sensor])[:, None] + self.shares)

    def alike(self, sensor: int) -> Array:
        """Mark the sensors that no rule tells from this one."""
        return (self.shares == self.shares[:, [sensor]]).all(axis=0)

    def admits(self, kept: Sequence[int] | Array) -> bool:
        """Tell whether some further sensors would make these meet every rule."""
        chosen = self.rules.required.copy()
        chosen[list(kept)] = True
        new = np.flatnonzero(chosen & ~self._witness)
        spare = np.flatnonzero(self._witness & ~chosen)
        # Most often the last witness will do, as it is or with one exchange.
        joined = self._witness | chosen
        totals = self.shares @ joined
        if self._within(totals[:, None])[0]:
            self._witness = joined
            return True
        if len(new) == 1 and (fits := self._within(totals[:, None] - self.shares[:, spare])).any():
            joined[spare[fits.argmax()]] = False
            self._witness = joined
            return True
        solution = scipy.optimize.milp(
            np.zeros(len(chosen)),
            integrality=np.ones(len(chosen)),
            bounds=scipy.optimize.Bounds(chosen, self.rules.allowed | chosen),
            constraints=scipy.optimize.LinearConstraint(self.shares, self.least, self.most),
        )
        if solution.success:
            self._witness = solution.x > 0.5
        return bool(solution.success)

    def _totals(self, kept: Sequence[int] | Array) -> Array:
        return self.shares[:, list(kept)].sum(axis=1)

    def _within(self, totals: Array) -> Array:
        return ((totals >= self.least[:, None]) & (totals <= self.most[:, None])).all(axis=0)


def clash(quotas: Sequence[Quota], size: int) -> list[str]:
    """Name some quotas that no set meets together, though it would without any one of them.

    The list is empty if a set meets them all.
    """
    free = Constraints(np.zeros(size, bool), np.ones(size, bool))

    def possible(some: Sequence[Quota]) -> bool:
        return Feasibility(replace(free, quotas=tuple(some)), None).admits([])

    if possible(quotas):
        return []
    needed = list(quotas)
    for quota in quotas:
        rest = [other for other in needed if other is not quota]
        if not possible(rest):
            needed = rest
    return [quota.name for quota in needed]
