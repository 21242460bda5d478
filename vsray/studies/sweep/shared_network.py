"""One network for all the groups of a sweep, trained on Ray Train."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import cast

import numpy as np
import pyarrow as pa

from vsray.engine import parallel, tasks
from vsray.engine.tuning import Report
from vsray.locations import Location
from vsray.modelling.windowed import EPOCH_ROWS, FittedWindowed, Windowed
from vsray.modelling.windows import SeriesGroup
from vsray.studies.sweep import trial
from vsray.studies.sweep.case import Case, TrialModel
from vsray.studies.sweep.finalists import Fits, with_fits
from vsray.studies.sweep.groups import MOST_POOLED, Group


@dataclass(frozen=True)
class SharedNetwork:
    case: Case
    model: TrialModel
    workers: int
    checkpoints: Location

    def fits(self, validation_row: int) -> list[Fits]:
        """Train it to be tested, and again on every reading. Return each group's fitted models.

        To be tested, it learns only from the largest cohort, before that cohort's first
        `validation_row`. Other cohorts are tested at other times, each with a network of its own.
        """
        groups = self.case.groups
        largest = [group for group in groups if group.cohort == 0]  # these come first
        held_back = self._trained(largest, validation_row, "training")
        final = self._trained(groups, None, "all")
        for fits, more in zip(final, held_back, strict=False):
            fits.update(more)
        return final

    def report(self, fits: Fits) -> Report:
        """Score it on the sampled group, as a trial is."""
        evaluation = self.case.evaluation(self.case.sample[0], [self.model])
        return trial.scores([with_fits(evaluation, fits)]) | {"progress": 1.0}

    @property
    def _network(self) -> Windowed:
        return cast(Windowed, self.model.model)

    def _trained(self, groups: Sequence[Group], stop: int | None, folder: str) -> list[Fits]:
        refs = [tasks.submit(self.examples, group, stop, returns=2).pair() for group in groups]
        folds = tasks.gather([ref for _, ref in refs], "Cutting windows")
        pools = max(sum(len(group.targets) for group in groups) / MOST_POOLED, 1)
        _, stations = folds[0]
        network = self._network.load(stations[0], epoch_rows=int(EPOCH_ROWS * pools**0.5))
        blocks = [block for block, _ in refs]
        checkpoints = self.checkpoints / folder
        state = parallel.train(network, blocks, self.workers, checkpoints, self.case.seed)
        return [
            {fold: {self.model.name: FittedWindowed(self._network, tuple(stations), state)}}
            for fold, stations in folds
        ]

    def examples(
        self, group: Group, stop: int | None
    ) -> tuple[pa.Table, tuple[str, list[SeriesGroup]]]:
        """Return a group's windows before the row `stop`, or all, with their fold and scaling."""
        evaluation = self.case.evaluation(group, [])
        fold = evaluation.validation[0] if stop else evaluation.everything
        targets = fold.training.targets
        targets = targets.where(np.arange(len(targets.grid))[:, None] < (stop or np.inf))
        problem = self.model.training(replace(fold.training, targets=targets))
        stations = SeriesGroup.of(problem, self._network.window_spec)
        features, corrections, _ = self._network.examples(problem, stations, self.case.seed)
        return parallel.block(features, corrections), (fold.name, stations)
