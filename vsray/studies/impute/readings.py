"""Which readings an imputation takes as measured."""

from dataclasses import replace

from vsray.data.scope import Scope
from vsray.network.clock import DAY, Grid
from vsray.specs import Impute
from vsray.store.datasets import Dataset

_FEWEST_STEPS = 48


def refit_rows(grid: Grid) -> list[int]:
    """Return the rows at which a causal run learns afresh from all that went before.

    That is each time that the record has doubled, so they do not depend on where it ends.
    """
    first = max(grid.steps_in(2 * DAY), _FEWEST_STEPS)
    return [0, *(row for power in range(32) if (row := first << power) < len(grid))]


def scope_of(spec: Impute, dataset: Dataset) -> Scope:
    scope = Scope.of(dataset, spec.variable, spec, spec.step)
    if not spec.causal:
        return scope
    renewals = scope.grid.instants[refit_rows(scope.grid)].tolist()
    return replace(scope, screen=replace(scope.screen, renewals=renewals))
