"""What a sweep is about: its groups of stations, their folds, and the model of a trial."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import safetensors.numpy

from vsray.engine import tasks
from vsray.engine.memo import Memo
from vsray.evaluation.splitters import NothingHeldOut, Splitter
from vsray.hashes import checksum, hashed
from vsray.locations import Location
from vsray.modelling import synthesis
from vsray.modelling.evaluation import Evaluation, evaluate
from vsray.modelling.models import tunable
from vsray.modelling.problem import Problem, Synthetic
from vsray.modelling.protocols import Fitted, Model, SingleModel
from vsray.network.panel import Panel
from vsray.store import cache
from vsray.studies.sweep.groups import Group
from vsray.studies.sweep.space import NONE, Config
from vsray.studies.virtual_training_data import PHYSICAL, virtual

_SYNTHETIC = 20_000  # windows from one generator, which trials draw on


@dataclass(frozen=True)
class Case:
    groups: Sequence[Group]
    sample: Sequence[Group]
    """The groups that the trials train on."""
    splitter: Splitter
    horizon: int
    longest_window: int
    training_readings: int | None
    """How many of each station's latest training readings a model learns from."""
    plan_models: Mapping[str, Model]
    """The baselines of a sweep that tunes a plan, by name."""
    virtual_inputs: tasks.Ref[Panel] | None
    """What virtual training data is estimated from."""
    places: pd.DataFrame
    seed: int
    memo: Memo
    scratch: Location

    def model(self, config: Config, name: str) -> Model:
        """Return a trial's model, under a name that tells it from others in an evaluation."""
        if not config.window:
            return self.plan_models[config.model]
        model = tunable(config.model, self.horizon > 0, config.window)
        changes: dict[str, Any] = {"settings": model.settings | config.settings}
        if config.generator != NONE:
            changes |= {"generator": config.generator, "share": config.share}
        without_groups = replace(self, groups=(), sample=())  # a model travels with every task
        return TrialModel(name, replace(model, **changes), config, without_groups)

    def evaluation(self, group: Group, models: Sequence[Model]) -> Evaluation:
        """Return the evaluation of some models at a group's stations, with nothing fitted yet."""
        panel = tasks.get(group.panel)
        problem = Problem(
            panel.at(group.inputs),
            panel.at(group.targets),
            horizon=self.horizon,
            places=self.places,
        )
        whole = evaluate(problem, models, NothingHeldOut(), seed=self.seed, prepare=self._latest)
        if not group.judged:
            return whole
        problem = replace(problem, targets=panel.at(group.judged))
        judged = evaluate(problem, models, self.splitter, seed=self.seed, prepare=self._latest)
        # The fit that is validated is also the one that is tested, which halves a sweep's work.
        tests = [
            replace(test, known=validation.known, fits=validation.fits)
            for validation, test in zip(judged.validation, judged.test, strict=True)
        ]
        return replace(judged, test=tests, everything=whole.everything)

    def _latest(self, problem: Problem) -> Problem:
        if not self.training_readings:
            return problem
        from_the_end = np.cumsum(problem.targets.mask[::-1], axis=0)[::-1]
        return replace(
            problem, targets=problem.targets.where(from_the_end <= self.training_readings)
        )


@dataclass(frozen=True)
class TrialModel(SingleModel):
    """A model together with the virtual or synthetic data that it trains on."""

    name: str
    model: SingleModel
    config: Config
    case: Case

    @property
    def neural(self) -> bool:
        return self.model.neural

    def suits(self, problem: Problem) -> bool:
        return self.model.suits(problem)

    def fit(self, problem: Problem, seed: int) -> Fitted:
        return self.model.fit(self.training(problem), seed)

    def fit_epochs(self, problem: Problem, seed: int) -> Iterator[tuple[Fitted, float]]:
        return self.model.fit_epochs(self.training(problem), seed)

    def training(self, problem: Problem) -> Problem:
        """Return what it learns from. Trials that need the same data make it once between them."""
        config = self.config
        targets = problem.targets
        key = hashed(targets.channels, checksum(targets.values.tobytes()), config.train_from)
        if config.train_from != PHYSICAL:
            problem = replace(problem, targets=self.case.memo.once(key, self._virtual, problem))
        if config.generator == NONE:
            return problem
        key = hashed(key, config.generator, config.generator_settings)[:24]
        windows = self.case.memo.once(key, self._synthetic, problem, key)
        return replace(problem, synthetic={config.generator: windows})

    def _virtual(self, problem: Problem) -> Panel:
        case = self.case
        inputs = tasks.get(case.virtual_inputs) if case.virtual_inputs else problem.targets
        return virtual(self.config.train_from, problem.targets, inputs, case.places, case.seed)

    def _synthetic(self, problem: Problem, key: str) -> Synthetic:
        """Generate windows. Their file spares a sweep that was killed from fitting again."""
        case = self.case
        file = case.scratch / f"{key}.safetensors"
        if (content := cache.recall(file)) is None:
            count = _SYNTHETIC if case.horizon else _SYNTHETIC // 5
            generator = self.config.generator
            settings = self.config.generator_settings
            windows = synthesis.for_problem(
                problem, case.longest_window, generator, settings, count, case.seed
            )
            arrays = dict(zip(windows._fields, map(np.ascontiguousarray, windows), strict=True))
            content = safetensors.numpy.save(arrays)
            cache.remember(file, content)
        return Synthetic(**safetensors.numpy.load(content))
