"""Making the virtual and synthetic training data that trials share, once and before they run."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import cast

from vsray.engine import tasks
from vsray.methods import generators
from vsray.specs.learning import PHYSICAL
from vsray.studies.sweep.case import Case, TrialModel
from vsray.studies.sweep.groups import Group
from vsray.studies.sweep.space import NONE, Config


def prepare(case: Case, groups: Iterable[Group], configs: Iterable[Config]) -> None:
    """Make it for these groups' validation folds. A trial makes whatever it does not find.

    Generators come second, since they may learn from virtual sensors.
    """
    virtual: dict[object, Config] = {}
    synthetic: dict[object, Config] = {}
    for config in configs:
        plain = replace(config, settings={}, generator=NONE, generator_settings={})
        if config.train_from != PHYSICAL:
            virtual[config.train_from] = plain
        if config.generator != NONE:
            for name, settings in generators.members(config.generator, config.generator_settings):
                each = replace(plain, generator=name, generator_settings=settings)
                synthetic[config.train_from, name, repr(settings)] = each
    if not (virtual or synthetic):
        return
    shared = tasks.put(case)
    folds = [(group, n) for group in groups if group.judged for n in range(_folds(case))]
    for label, wanted in {"Virtual sensors": virtual, "Generators": synthetic}.items():
        refs = [
            tasks.submit(make, shared, group, fold, config, gpu=config.generator != NONE)
            for config in wanted.values()
            for group, fold in folds
        ]
        tasks.gather(refs, label)


def _folds(case: Case) -> int:
    return int(getattr(case.splitter, "count", 1))


def make(case: Case, group: Group, fold: int, config: Config) -> None:
    model = cast(TrialModel, case.model(config, config.model))
    with suppress(Exception):  # the trials that need it meet the error again, and report it
        model.training(case.evaluation(group, []).validation[fold].training)
