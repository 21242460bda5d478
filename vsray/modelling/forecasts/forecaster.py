"""The forecasters that learn: an estimator or a network on windows of a pool's series."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from vsray import names
from vsray.methods.estimators import ESTIMATORS, State
from vsray.methods.profile import week_slots
from vsray.methods.regressors import estimator_class
from vsray.methods.sequence import NETWORKS, Shape
from vsray.modelling.forecasts.base import FittedForecasts
from vsray.modelling.forecasts.layout import Context, Layout
from vsray.modelling.forecasts.pool import Pool
from vsray.modelling.learner import FEWEST_EPOCH_ROWS, MOST_NUMBERS, WindowLearner
from vsray.modelling.problem import Problem
from vsray.modelling.protocols import last_fit
from vsray.network import Array
from vsray.network.panel import Panel

if TYPE_CHECKING:  # these import torch, which only a fit or a forecast needs
    from vsray.modelling.forecasts.examples import Examples, Framing

_USUAL_STEPS = 25  # of a window and its leads, for which a network's `epoch_rows` is meant
_USUAL_WINDOWS = 250_000  # a year of hours at about 30 stations


@dataclass(frozen=True)
class Forecaster(WindowLearner):
    """It learns by how much a first guess from the station's latest anomalies will be off."""

    tag: ClassVar[str] = "Forecaster"

    context: Context = field(kw_only=True)

    @property
    def reads_steps(self) -> bool:
        """Whether it takes a window step by step, rather than as a flat row of features."""
        return self.neural and self.estimator != "mlp"

    @property
    def framing(self) -> "Framing":
        from vsray.modelling.forecasts import framing

        return framing.sequence if self.reads_steps else framing.flat

    def suits(self, problem: Problem) -> bool:
        return bool(problem.leads)

    def load(self, layout: Layout, windows: int = 0) -> Any:
        """Return its estimator, or its network with an epoch that suits that many windows."""
        kind = estimator_class(self.estimator, ESTIMATORS | NETWORKS)
        if not self.neural:
            return kind(**self.settings)
        from vsray.modelling.forecasts import framing

        if self.reads_steps:
            shape = framing.shape_of(layout)
            most = kind.epoch_rows * _USUAL_STEPS // max(shape.window + shape.leads, _USUAL_STEPS)
        else:
            outputs = len(layout.leads) * layout.columns
            shape = Shape(0, (), (), framing.flat_width(layout), outputs, ahead=False)
            most = kind.epoch_rows
        if self.settings.get("patience"):  # or it would stop before it has seen a large record
            most = int(most * max(windows / _USUAL_WINDOWS, 1) ** 0.5)
        epoch_rows = max(min(windows, most), FEWEST_EPOCH_ROWS)
        return kind(shape, **{"epoch_rows": epoch_rows} | self.settings)

    def examples(self, problem: Problem, layout: Layout | None = None) -> tuple[Pool, "Examples"]:
        """Return what it learns from. Pools that share a network are given one `layout`."""
        from vsray.modelling.forecasts.examples import Examples

        pool = Pool.of(problem, self.context.related)
        used = layout or Layout.of(self.context, pool, problem.leads, problem.targets.grid.step)
        holds_out = self.neural and bool(self.settings.get("patience"))
        synthetic = problem.synthetic[self.generator] if self.generator else None
        examples = Examples.of(used, pool, problem, holds_out, synthetic, self.share)
        return pool, examples if layout else examples.anchored()

    def fit_epochs(self, problem: Problem, seed: int) -> Iterator[tuple["FittedForecaster", float]]:
        pool, examples = self.examples(problem)
        layout = examples.table.layout
        learner = self.load(layout, examples.real)
        if not self.neural:
            state = learner.fit(*examples.matrix(self.framing, MOST_NUMBERS), seed)
            yield FittedForecaster(self, layout, pool, state), np.nan
            return
        batches = examples.batches(self.framing, learner.batch, seed)
        for state, cost in learner.train(batches, examples.check_batch(self.framing), seed):
            yield FittedForecaster(self, layout, pool, state), cost

    def fit(self, problem: Problem, seed: int) -> "FittedForecaster":
        return last_fit(self.fit_epochs(problem, seed))


@dataclass(frozen=True)
class FittedForecaster(FittedForecasts):
    tag: ClassVar[str] = "FittedForecaster"

    model: Forecaster
    layout: Layout
    pool: Pool
    state: State

    @property
    def leads(self) -> tuple[int, ...]:
        return self.layout.leads

    @property
    def window(self) -> int:
        return self.layout.window

    @property
    def own_code(self) -> list[str]:
        return names.users_own(self.model.estimator)

    @property
    def epochs(self) -> int:
        """The most that it may train for."""
        return self.model.load(self.layout).epochs if self.model.neural else 1

    def memory(self, step: int) -> int:
        return self.layout.history + self.horizon

    def issued_at(self, inputs: Panel, issues: Array) -> tuple[Array, Array]:
        import torch

        from vsray.modelling.forecasts import framing
        from vsray.modelling.forecasts.examples import chunks
        from vsray.modelling.forecasts.windows import PoolTable

        layout = self.layout
        first = max(issues[0] - layout.history, 0)
        table = PoolTable.of(
            layout, self.pool, inputs[first : max(issues[-1] + 1 + self.horizon, 1)]
        )
        stations = len(self.pool.own.channels)
        windows = table.issues(np.arange(stations)[:, None], issues - first).ravel()
        heads = self._heads()
        parts = []
        for chunk in chunks(windows, table):
            past, coming = table.cut(chunk)
            outputs = torch.as_tensor(heads(self.model.framing(layout, past, coming).numpy()))
            parts.append(framing.anomalies_of(layout, past, outputs.float()))
        anomalies = torch.cat(parts, 1).unflatten(1, (stations, len(issues))).numpy()

        rows = (issues[:, None] + self.leads - first).clip(0)
        value, *ends = (
            self.pool.physical(each, week_slots(table.grid)[rows]) for each in anomalies
        )
        kind = inputs.take(self.pool.own.channels[:1]).variables[0]
        spread = np.abs(kind.difference(*ends)) if ends else np.zeros_like(value)
        return value.transpose(0, 2, 1), spread.transpose(0, 2, 1)

    def _heads(self) -> Any:
        """Return a function from features to (windows, outputs, heads)."""
        learner = self.model.load(self.layout)
        if self.model.neural:
            return learner.heads_of(self.state)
        return lambda features: learner.predict(self.state, features)[..., None]
