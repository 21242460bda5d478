"""The winner's last steps: its evidence, its intervals, and its fit on every reading."""

from dataclasses import dataclass

import pandas as pd
import pyarrow as pa

from vsray.engine import parallel, tasks
from vsray.engine.tuning import Report
from vsray.evaluation.splits import Role
from vsray.methods.estimators import State
from vsray.modelling.contest import Stage, calibrated
from vsray.modelling.predictor import CalibratedModel
from vsray.modelling.protocols import Fitted
from vsray.modelling.windowed import EPOCH_ROWS, FittedWindowed, Windowed
from vsray.modelling.windows import SeriesGroup
from vsray.results import evidence
from vsray.results.evidence import Evidence
from vsray.store.trials import Folder
from vsray.studies.sweep import trial
from vsray.studies.sweep.case import EVERYTHING, Case
from vsray.studies.sweep.layout import MOST_POOLED
from vsray.studies.sweep.space import Config


@dataclass(frozen=True)
class Result:
    """Of one group."""

    model: CalibratedModel
    evidence: Evidence
    excerpts: dict[str, pd.DataFrame]


def fit(case: Case, config: Config, states: dict[int, State]) -> list[Result]:
    """`states` has, by fold, the weights of a network that all groups share."""
    refs, last, neural = [], case.folds - 1, case.model(config).neural
    for group in range(len(case.groups)):
        fits = (
            tasks.submit(fitted, case, config, group, fold, states.get(fold), gpu=neural)
            for fold in (last, EVERYTHING)
        )
        refs.append(tasks.submit(result, case, group, *fits))
    return tasks.gather(refs, "Fitting the winner")


def fitted(case: Case, config: Config, group: int, fold: int, state: State | None) -> Fitted:
    model, known = case.model(config), case.training(group, fold, config)
    if state and isinstance(model, Windowed):
        return FittedWindowed(model, tuple(SeriesGroup.of(known, model.window_spec)), state)
    return model.fit(
        known if known.targets.mask.any() else case.training(group, EVERYTHING, config), case.seed
    )


def result(case: Case, group: int, held_back: Fitted, refitted: Fitted) -> Result:
    problem, model = case.problem(group, case.folds - 1), held_back.model
    validation, test = (
        Stage(problem, problem.readings(role), case.seed) for role in (Role.VALIDATION, Role.TEST)
    )
    for stage in (validation, test):
        stage.adopt(held_back)
    held = [stage.held_out(model, {}) for stage in (validation, test)]
    tested = calibrated(held_back, problem.readings(Role.TRAINING), held[:1]).predict(
        test.inputs, test.start
    )
    found = Evidence.of(tested, test.truth, {model.name: tested.value}, [], {})
    shown = evidence.best_to_worst(
        evidence.excerpts(tested, test.truth), found.targets.dropna(subset="mae")
    )
    return Result(calibrated(refitted, problem.targets, held), found, shown)


def trained(case: Case, config: Config, fold: int, workers: int, folder: Folder) -> State:
    """One network for all the groups, on Ray Train. Its epochs grow with their stations."""
    refs = [
        tasks.submit(examples, case, config, group, fold, returns=2).pair()
        for group in range(len(case.groups))
    ]
    model, stations = case.model(config), sum(len(group.targets) for group in case.groups)
    assert isinstance(model, Windowed)
    network = model.load(
        tasks.get(refs[0][1]), epoch_rows=int(EPOCH_ROWS * max(stations / MOST_POOLED, 1) ** 0.5)
    )
    where = folder.checkpoints / ("all" if fold == EVERYTHING else "training")
    return parallel.train(network, [block for block, _ in refs], workers, where, case.seed)


def examples(case: Case, config: Config, group: int, fold: int) -> tuple[pa.Table, SeriesGroup]:
    model, known = case.model(config), case.training(group, fold, config)
    assert isinstance(model, Windowed)
    units = SeriesGroup.of(known, model.window_spec)
    return parallel.block(*model.examples(known, units, case.seed)[:2]), units[0]


def scored(case: Case, config: Config, groups: int, state: State) -> Report:
    models = [fitted(case, config, group, 0, state) for group in range(groups)]
    problems = [case.problem(group, 0) for group in range(groups)]
    return trial.scores(models, problems, [0] * groups) | {"progress": 1.0}
