"""What every model can do, before it is fitted and after."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import ClassVar, Protocol, Self, TypeVar, runtime_checkable

import numpy as np

from vsray.modelling.features import Features
from vsray.modelling.problem import Problem
from vsray.network import Array
from vsray.network.panel import Channel, Panel

Kind = TypeVar("Kind")
STORED_AS = "stored_as"
"""In a field's metadata, the name that it has in the store, where that is not its own."""


class Model(Protocol):
    """A candidate in an evaluation: one model, or a weighted mean of several."""

    @property
    def name(self) -> str: ...

    @property
    def neural(self) -> bool:
        """Whether it trains faster on a GPU."""

    @property
    def members(self) -> "Sequence[SingleModel]":
        """The models that are fitted for it. Candidates that share a member share its fit."""

    @property
    def unaugmented(self) -> "Model":
        """The same model, trained on real readings alone."""

    def suits(self, problem: Problem) -> bool:
        """Tell whether it can be fitted to this problem."""

    def weights(self, estimates: Sequence[Panel], truth: Panel) -> Array:
        """Weigh the members by their estimates of held-out readings, shape (members, targets)."""

    def combine(self, members: "Sequence[Fitted]", weights: Array) -> "Fitted":
        """Make one fitted model of the fitted members."""


class Fitted(Protocol):
    """A model that has learned. It is a dataclass of plain values and arrays, so it can be stored.

    `modelling/serial.py` lists those that a store may hold.
    """

    tag: ClassVar[str]
    """Its name in the store, which never changes."""

    @property
    def model(self) -> Model: ...

    @property
    def inputs(self) -> tuple[Channel, ...]: ...

    @property
    def targets(self) -> tuple[Channel, ...]: ...

    @property
    def horizon(self) -> int:
        """The most steps that a target lies after the latest input that is used for it."""

    @property
    def reliance(self) -> Array:
        """How much each target leans on each input, shape (inputs, targets)."""

    @property
    def feature_sets(self) -> Sequence[Features]:
        """What it has learned of its inputs' profiles and correlations, if anything."""

    @property
    def own_code(self) -> list[str]:
        """The user's own classes that it would load, each as `module:Class`."""

    def memory(self, step: int) -> int:
        """Return how many earlier steps of that length an estimate depends on."""

    def predict(self, inputs: Panel, start: int = 0) -> Panel:
        """Estimate every target at every step from row `start`. Earlier rows only warm up."""

    def lost(self, inputs: Panel, start: int = 0) -> Array:
        """Return the missing share of what the inputs tell, shape (steps, targets)."""


@runtime_checkable
class KnowsSpread(Protocol):
    """A fitted model that may tell how far apart its own quantiles lie, as forecasters do."""

    def with_spread(
        self, inputs: Panel, start: int = 0, issues: Array | None = None
    ) -> tuple[Panel, Array]:
        """Return what `predict` does, and each estimate's spread, which is zero if it has none.

        With `issues`, only the forecasts from those rows of the inputs are made. The rest are NaN.
        """


def with_spread(
    fitted: Fitted, inputs: Panel, start: int = 0, issues: Array | None = None
) -> tuple[Panel, Array]:
    """Return `KnowsSpread.with_spread` for any fitted model."""
    if isinstance(fitted, KnowsSpread):
        return fitted.with_spread(inputs, start, issues)
    estimate = fitted.predict(inputs, start)
    return estimate, np.zeros((1, 1), np.float32)


class SingleModel(ABC):
    """The base of every model that is not a fusion. It is its own one member."""

    name: str

    @property
    def neural(self) -> bool:
        return False

    @property
    def needs_positions(self) -> bool:
        """Whether it interpolates between stations, rather than learn from its target's history."""
        return False

    @property
    def members(self) -> tuple[Self]:
        return (self,)

    @property
    def unaugmented(self) -> Self:
        return self

    @abstractmethod
    def suits(self, problem: Problem) -> bool: ...

    @abstractmethod
    def fit(self, problem: Problem, seed: int) -> Fitted:
        """Learn from every reading of the targets. Those that are held out are masked already."""

    def refit(self, problem: Problem, seed: int, earlier: Callable[[], Fitted]) -> Fitted:
        """Do as `fit` does, for a model that may go on from its fit on some of these readings."""
        return self.fit(problem, seed)

    def fit_epochs(self, problem: Problem, seed: int) -> Iterator[tuple[Fitted, float]]:
        """Yield the model after each epoch, with its training cost. Most have only one epoch."""
        yield self.fit(problem, seed), np.nan

    def weights(self, estimates: Sequence[Panel], truth: Panel) -> Array:
        return np.ones((1, len(truth.channels)))

    def combine(self, members: Sequence[Fitted], weights: Array) -> Fitted:
        return members[0]


def last_fit(epochs: Iterator[tuple[Kind, float]]) -> Kind:
    """Train to the end, and return the model of the last epoch."""
    ((fitted, _),) = deque(epochs, maxlen=1)
    return fitted
