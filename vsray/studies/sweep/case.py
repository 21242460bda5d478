"""What a sweep is about: its problems, and how a trial's settings become a model and its data."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

import numpy as np
import pandas as pd
import safetensors.numpy

from vsray.engine import tasks
from vsray.engine.memo import Memo
from vsray.evaluation import splits
from vsray.evaluation.splits import FEWEST_READINGS, Role
from vsray.hashes import hashed
from vsray.locations import Location
from vsray.modelling import synthesis
from vsray.modelling.models import tunable
from vsray.modelling.problem import Problem, Synthetic
from vsray.modelling.protocols import SingleModel
from vsray.modelling.windowed import Windowed
from vsray.modelling.windows import WindowSpec
from vsray.network import Array
from vsray.network.panel import Panel
from vsray.store import cache
from vsray.studies import virtual_training_data
from vsray.studies.sweep.space import NONE, Config
from vsray.studies.virtual_training_data import PHYSICAL

EVERYTHING = -1
"""In place of a fold: all readings train."""
_FEWEST_TO_TRAIN = 10
_SYNTHETIC = 20_000  # windows from one generator, which trials draw on


@dataclass(frozen=True)
class Group:
    """Stations that share one fitted model."""

    panel: tasks.Ref[Panel]
    inputs: list[str]
    """Empty for a forecaster, whose inputs are its targets."""
    targets: list[str]
    others: tasks.Ref[Panel] | None = None
    """What virtual sensors go by, if not the group's own stations."""


@dataclass(frozen=True)
class Case:
    groups: Sequence[Group]
    horizon: int
    folds: int
    training_steps: int | None
    longest_window: int
    places: pd.DataFrame
    seed: int
    memo: Memo
    cache: Location

    def model(self, config: Config) -> SingleModel:
        model = tunable(config.model, self.horizon > 0, config.window)
        model = replace(model, settings=model.settings | config.settings)
        if isinstance(model, Windowed) and config.generator != NONE:
            return replace(model, generator=config.generator, share=config.share)
        return model

    def problem(self, group: int, fold: int) -> Problem:
        """With every reading, and their roles in that fold."""
        own = self.groups[group]
        panel = tasks.get(own.panel)
        targets = panel.at(own.targets)
        roles = self._roles(targets, fold)
        if fold != EVERYTHING:  # a station with no training readings cannot be scaled, or judged
            trained = (targets.mask & (roles == Role.TRAINING)).sum(axis=0)
            enough = np.clip(trained.max() / 2, _FEWEST_TO_TRAIN, FEWEST_READINGS)
            roles = np.where(trained >= enough, roles, Role.UNUSED)
        inputs = targets if self.horizon else panel.at(own.inputs)
        return Problem(inputs, targets, roles, self.horizon, self.places)

    def _roles(self, targets: Panel, fold: int) -> Array:
        steps = len(targets.grid)
        if fold == EVERYTHING:
            roles = np.full((steps, 1), Role.TRAINING)
        elif self.folds > 1:
            roles = splits.blocked_folds(targets, self.folds, self.longest_window + self.horizon)[
                fold
            ]
        elif self.horizon:  # pooled stations share their weather, so they must share their cuts
            roles = np.digitize(np.arange(steps), splits.shared_cuts(steps))[:, None]
        else:
            roles = splits.later_in_time(targets)
        later = np.cumsum((roles == Role.TRAINING)[::-1], axis=0)[::-1]
        return np.where(
            (roles == Role.TRAINING) & (later > (self.training_steps or steps)), Role.UNUSED, roles
        )

    def training(self, group: int, fold: int, config: Config) -> Problem:
        """What a trial learns from. Its virtual and synthetic data are made once, for all
        trials."""
        known = self.problem(group, fold).known(Role.TRAINING)
        if config.train_from != PHYSICAL:
            key = hashed(group, fold, config.train_from)
            known = replace(
                known, targets=self.memo.once(key, _virtual, self, group, fold, config.train_from)
            )
        if config.generator != NONE:
            plain = Config(
                "",
                config.train_from,
                config.generator,
                generator_settings=config.generator_settings,
            )
            key = hashed(group, fold, json.dumps(asdict(plain), sort_keys=True))[:24]
            made = self.memo.once(
                key, _synthetic, self, group, fold, plain, self.cache / f"{key}.safetensors"
            )
            known = replace(known, synthetic={config.generator: made})
        return known


def _virtual(case: Case, group: int, fold: int, source: str) -> Panel:
    known, others = case.problem(group, fold).readings(Role.TRAINING), case.groups[group].others
    return virtual_training_data.virtual(
        source, known, tasks.get(others) if others else known, case.places, case.seed
    )


def _synthetic(case: Case, group: int, fold: int, config: Config, file: Location) -> Synthetic:
    """The file lets a sweep that was killed go on without fitting the generator again."""
    if (content := cache.recall(file)) is None:
        known = case.training(group, fold, replace(config, generator=NONE))
        frame = WindowSpec(case.longest_window, "sequence", "last" if case.horizon else "profile")
        count = _SYNTHETIC if case.horizon else _SYNTHETIC // 5
        made = synthesis.for_problem(
            known, frame, config.generator, config.generator_settings, count, case.seed
        )
        arrays = {name: np.ascontiguousarray(each) for name, each in made._asdict().items()}
        content = safetensors.numpy.save(arrays)
        cache.remember(file, content)
    return Synthetic(**safetensors.numpy.load(content))
