"""What a sweep is about: its groups of stations, their folds, and the model of a trial."""

import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from itertools import count
from typing import Any

import numpy as np
import pandas as pd
import safetensors.numpy

from vsray.engine import tasks
from vsray.evaluation.splits import CUTS
from vsray.evaluation.splitters import NothingHeldOut, Splitter
from vsray.hashes import checksum, hashed
from vsray.locations import Location
from vsray.methods import generators
from vsray.modelling import serial, synthesis
from vsray.modelling.conformal import ByLead, Conformal
from vsray.modelling.evaluation import Evaluation, evaluate
from vsray.modelling.forecasts.layout import Context
from vsray.modelling.fusion import Fusion
from vsray.modelling.models import forecaster, tunable
from vsray.modelling.problem import Problem, Synthetic
from vsray.modelling.protocols import Fitted, Model, SingleModel
from vsray.network import Array
from vsray.network.clock import WEEK
from vsray.network.panel import Channel, Panel
from vsray.specs.learning import Source
from vsray.store import cache
from vsray.studies.sweep.groups import Group
from vsray.studies.sweep.space import NONE, Config
from vsray.studies.virtual_training_data import virtual

_SYNTHETIC = 20_000  # windows from one generator, which trials draw on
_FEWEST_SCORED = 40  # forecasts of a station in a fold, from which its intervals come
_WORTH_KEEPING = 2.0  # seconds of training


@dataclass(frozen=True)
class Case:
    groups: Sequence[Group]
    sample: Sequence[Group]
    """The groups that the trials train on."""
    splitter: Splitter
    variable: str
    leads: tuple[int, ...]
    """Empty if it tunes a plan."""
    context: Context
    known_ahead: tuple[str, ...]
    most_scored: int
    """About how many of a group's forecasts are made for each fold. Without a limit it is zero."""
    longest_window: int
    training_readings: int | None
    """How many of each station's latest training readings a model learns from."""
    plan_models: Mapping[str, Model]
    """The baselines of a sweep that tunes a plan, by name."""
    virtual_inputs: tasks.Ref[Panel] | None
    """What virtual training data is estimated from."""
    places: pd.DataFrame
    seed: int
    scratch: Location

    def model(self, config: Config, name: str) -> Model:
        """Return a trial's model, under a name that tells it from others in an evaluation."""
        if config.members:
            members = [self.model(Config(**each), key) for key, each in config.members.items()]
            return Fusion(
                name, tuple(single for each in members for single in each.members), "equal"
            )
        if not config.window:
            return self.plan_models[config.model]
        model: Any
        if self.leads:
            model = forecaster(config.model, replace(self.context, window=config.window))
        else:
            model = tunable(config.model, config.window)
        changes: dict[str, Any] = {}
        if config.settings:
            changes["settings"] = model.settings | config.settings
        if config.generator != NONE:
            changes |= {"generator": config.generator, "share": config.share}
        without_groups = replace(self, groups=(), sample=())  # a model travels with every task
        return TrialModel(name, replace(model, **changes), config, without_groups)

    def evaluation(self, group: Group, models: Sequence[Model]) -> Evaluation:
        """Return the evaluation of some models at a group's stations, with nothing fitted yet."""
        panel = tasks.get(group.panel)

        def readings(stations: list[str], further: Sequence[Channel] = ()) -> Panel:
            return panel.take(
                [*(Channel(station, self.variable) for station in stations), *further]
            )

        problem = Problem(
            readings(group.inputs, group.further),
            readings(group.targets),
            leads=self.leads,
            places=self.places,
            known_ahead=self.known_ahead,
        )
        evaluated = partial(
            evaluate,
            models=models,
            intervals=ByLead() if self.leads else Conformal(),
            seed=self.seed,
            prepare=self._latest,
        )
        whole = evaluated(problem, splitter=NothingHeldOut())
        if not group.judged:
            return whole
        targets = readings(group.judged)
        problem = replace(problem, targets=targets, issue_every=self._issue_every(targets))
        judged = evaluated(problem, splitter=self.splitter)
        # The fit that is validated is also the one that is tested, which halves a sweep's work.
        tests = [
            replace(test, known=validation.known, fits=validation.fits)
            for validation, test in zip(judged.validation, judged.test, strict=True)
        ]
        return replace(judged, test=tests, everything=whole.everything)

    def _issue_every(self, targets: Panel) -> int:
        """Return the spacing of the scored forecasts, which meets each step of the week in turn."""
        if not self.most_scored:
            return 1
        held_out = (1 - CUTS[1]) * targets.mask.sum(axis=0)
        every = math.ceil(min(held_out.sum() / self.most_scored, held_out.min() / _FEWEST_SCORED))
        week = targets.grid.steps_in(WEEK)
        return next(spacing for spacing in count(max(every, 1)) if math.gcd(spacing, week) == 1)

    def _latest(self, problem: Problem) -> Problem:
        if not self.training_readings:
            return problem
        return replace(problem, targets=problem.targets.last_readings(self.training_readings))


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
        """Fit the model, unless its trial has already done so on these very readings."""
        if content := cache.recall(self._file(problem, seed)):
            return serial.from_bytes(content)
        return self.model.fit(self.training(problem), seed)

    def fit_epochs(self, problem: Problem, seed: int) -> Iterator[tuple[Fitted, float]]:
        began = time.monotonic()
        for fitted, cost in self.model.fit_epochs(self.training(problem), seed):
            yield fitted, cost
        if time.monotonic() - began > _WORTH_KEEPING:
            cache.remember(self._file(problem, seed), serial.to_bytes(fitted))

    def _file(self, problem: Problem, seed: int) -> Location:
        key = hashed(_identity(problem.targets), asdict(self.config), seed)
        return self.case.scratch / f"fit-{key[:24]}.safetensors"

    def training(self, problem: Problem) -> Problem:
        """Return what it learns from. Virtual and synthetic data is kept for the other trials."""
        config = self.config
        source = Source.of(config.train_from)
        readings = _identity(problem.targets)
        if source.virtual:
            made = partial(self._virtual, problem, source.virtual)
            estimates = replace(problem.targets, **self._kept(made, readings, source.virtual))
            if source.physical:
                problem = replace(problem, virtual=estimates)
            else:
                problem = replace(problem, targets=estimates)
        if config.generator == NONE:
            return problem
        # Each member of a mixture is made apart, since a trial of its own may need it too.
        parts = []
        for member in generators.members(config.generator, config.generator_settings):
            made = partial(self._synthetic, problem, *member)
            parts.append(Synthetic(**self._kept(made, readings, source, member)))
        windows = Synthetic(*map(generators.in_turns, zip(*parts, strict=True)))
        return replace(problem, synthetic={config.generator: windows})

    def _kept(self, made: Callable[[], dict[str, Array]], *key: object) -> dict[str, Any]:
        """Return some arrays from the sweep's folder, or else make them and put them there."""
        file = self.case.scratch / f"{hashed(*key)[:24]}.safetensors"
        if (content := cache.recall(file)) is None:
            arrays = {name: np.ascontiguousarray(each) for name, each in made().items()}
            content = safetensors.numpy.save(arrays)
            cache.remember(file, content)
        return safetensors.numpy.load(content)

    def _virtual(self, problem: Problem, model: str) -> dict[str, Array]:
        case = self.case
        inputs = tasks.get(case.virtual_inputs) if case.virtual_inputs else problem.targets
        return {"values": virtual(model, problem.targets, inputs, case.places, case.seed).values}

    def _synthetic(
        self, problem: Problem, generator: str, settings: dict[str, Any]
    ) -> dict[str, Array]:
        case = self.case
        wanted = _SYNTHETIC if case.leads else _SYNTHETIC // 5
        window = case.longest_window
        return synthesis.for_problem(
            problem, window, generator, settings, wanted, case.seed
        )._asdict()


def _identity(readings: Panel) -> str:
    return hashed(readings.channels, checksum(readings.values.tobytes()))
