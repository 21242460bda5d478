"""What every study's result has."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, Self

import pandas as pd

from vsray.data.scope import Scope
from vsray.network import clock
from vsray.store.runs import Run

if TYPE_CHECKING:  # the models are slow to import, and most commands need none
    from vsray.modelling.predictor import Predictor


@dataclass(frozen=True)
class Subject:
    """The readings that a result is about. Its fields are keys of every study's JSON."""

    variable: str
    unit: str
    step: str
    first: str
    last: str
    """The first and the last step, in ISO 8601."""
    zone: str

    @classmethod
    def of(cls, scope: Scope) -> Self:
        grid = scope.grid
        first, last = clock.iso(grid.instants[[0, -1]], grid.zone)
        return cls(
            scope.variable, scope.unit, clock.format_duration(grid.step), first, last, grid.zone
        )

    @classmethod
    def stored(cls, run: Run) -> Self:
        return cls(*(run.manifest.summary[field.name] for field in fields(cls)))


class Result(ABC):
    """A study's result, as named and typed attributes.

    The run's JSON, tables and files are made from it here, and its text and page in `report`.
    """

    @abstractmethod
    def summary(self) -> dict[str, Any]:
        """Return what `--json` prints."""

    @abstractmethod
    def tables(self) -> dict[str, pd.DataFrame]:
        """Return the run's tables by name. One named `scores` comes from `scores_table`."""

    def files(self) -> dict[str, bytes]:
        """Return further files for the run, by name."""
        return {}

    def predictors(self) -> "dict[str, Predictor]":
        """Return the run's models, by the names that `store.runs.model_name` gives them."""
        return {}
