"""One node's evaluation: its candidates, its folds as tasks, and its learning curve."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from vsray import names
from vsray.engine import tasks
from vsray.evaluation.choice import Losses, SimplestBest
from vsray.evaluation.eligibility import TO_LEARN
from vsray.evaluation.splitters import BlockedFolds
from vsray.methods.regressors import estimator_class
from vsray.modelling import synthesis
from vsray.modelling.evaluation import Evaluation, evaluate
from vsray.modelling.folds import FoldFit
from vsray.modelling.models import calibrations
from vsray.modelling.problem import Problem
from vsray.modelling.windowed import READERS, Windowed
from vsray.network.clock import DAY, HOUR
from vsray.results.calibration import CURVE_DAYS, LINEAR, NodeCalibration
from vsray.specs import Calibrate
from vsray.studies.settings import check_settings, converted, of_generator, settings_of

_RULE = SimplestBest(margin=0.05, metric="rmse", significant=True)
_MOST_SYNTHETIC = 20_000  # windows


@dataclass(frozen=True)
class Candidates:
    spec: Calibrate
    window: int
    models: list[Windowed]
    """The simplest first, and each before its versions with synthetic windows."""
    generators: dict[str, dict[str, Any]]
    """Each generator's settings."""

    @classmethod
    def of(cls, spec: Calibrate, window: int) -> Self:
        given = {key: converted(value) for key, value in spec.settings.items()}
        generators = {name: of_generator(given, name) for name in spec.augment if name != "none"}
        plain = calibrations(spec.model, window)
        classes = {model.name: estimator_class(model.estimator, READERS) for model in plain}
        check_settings(given.items(), classes, generators)
        models = []
        for model in plain:
            shared = {key: given[key] for key in given if key in settings_of(classes[model.name])}
            model = replace(
                model, settings=model.settings | shared | names.prefixed(given, model.name)
            )
            if model.name == LINEAR or "none" in spec.augment:
                models.append(model)
            if model.name != LINEAR or LINEAR in spec.model:
                for name in generators:
                    models.append(replace(model, name=f"{model.name} with {name}", generator=name))
        return cls(spec, window, models, generators)

    @property
    def alternatives(self) -> list[str]:
        """The models that the run keeps beside its winner, which are all if any was named."""
        return [] if self.spec.model == ("auto",) else [model.name for model in self.models]

    def with_synthetic(self, problem: Problem) -> Problem:
        """Fit each generator that a model needs to a fold's readings, and add its windows."""
        longest = max(model.window_spec.window for model in self.models)
        count = min(int(problem.targets.mask.sum()), _MOST_SYNTHETIC)
        synthetic = {
            name: synthesis.for_problem(problem, longest, name, settings, count, self.spec.seed)
            for name, settings in self.generators.items()
            if any(model.generator == name for model in self.models)
        }
        return replace(problem, synthetic=synthetic)


def submit(candidates: Candidates, problem: Problem) -> tasks.Ref[NodeCalibration]:
    """Start a task for each fold of a node, and one that concludes from them."""
    spec = candidates.spec
    models = candidates.models
    buffer = candidates.window + problem.inputs.grid.steps_in(3 * HOUR)
    splitter = BlockedFolds(spec.folds, buffer, by_readings=True)
    evaluation = evaluate(
        problem, models, splitter, rule=_RULE, seed=spec.seed, prepare=candidates.with_synthetic
    )
    neural = any(model.neural for model in models)
    folds = [
        tasks.submit(FoldFit.completed, fold, models, gpu=neural)
        for fold in (*evaluation.test, *evaluation.validation)
    ]
    return tasks.submit(conclude, candidates, evaluation, *folds, gpu=neural)


def conclude(
    candidates: Candidates, evaluation: Evaluation, test: FoldFit, *validation: FoldFit
) -> NodeCalibration:
    evaluation = replace(evaluation, test=[test], validation=validation)
    winner = next(model for model in candidates.models if model.name == evaluation.winner.name)
    kept: Sequence[Windowed] = candidates.models if candidates.alternatives else [winner]
    return NodeCalibration.of(evaluation, kept, learning_curve(test, winner))


def learning_curve(test: FoldFit, model: Windowed) -> pd.Series:
    """Return the test RMSE by the days before the test that trained, without synthetic windows."""
    targets = test.known.targets
    available = test.start * targets.grid.step / DAY
    row = np.arange(len(targets.grid))[:, None]
    curve = {}
    for days in [*(days for days in CURVE_DAYS if days < 0.9 * available), available]:
        recent = targets.where(row >= test.start - targets.grid.steps_in(round(days * DAY)))
        if TO_LEARN.met_by(recent).all():
            fold = FoldFit(test.name, replace(test.known, targets=recent), test.truth, test.seed)
            estimate = fold.member_estimate(replace(model, generator=""))
            curve[float(days)] = Losses.of(estimate, test.truth).overall("rmse")
    return pd.Series(curve, name="rmse").rename_axis("days")
