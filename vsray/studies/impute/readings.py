"""Which readings an imputation takes as measured."""

from dataclasses import replace

from vsray.data.scope import Scope
from vsray.network.clock import DAY, Grid
from vsray.specs import Impute
from vsray.store.datasets import Dataset

_FIRST_EPOCH_STEPS = 48


def epochs(grid: Grid) -> list[int]:
    """The rows at which a causal run learns afresh from all that went before: each time that the
    record has doubled. They do not depend on where it ends."""
    first = max(grid.steps_in(2 * DAY), _FIRST_EPOCH_STEPS)
    return [0, *(row for power in range(32) if (row := first << power) < len(grid))]


def scope_of(spec: Impute, dataset: Dataset, variable: str) -> Scope:
    scope = Scope.of(dataset, variable, spec, spec.step)
    if not spec.causal:
        return scope
    renewals = scope.grid.instants[epochs(scope.grid)].tolist()
    return replace(scope, screen=replace(scope.screen, renewals=renewals))
