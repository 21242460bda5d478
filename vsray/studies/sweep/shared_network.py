"""One network for all the groups of a sweep, trained on Ray Train."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, cast

import numpy as np
import pyarrow as pa

from vsray.engine import parallel, tasks
from vsray.engine.tuning import Report
from vsray.locations import Location
from vsray.modelling.folds import FoldFit
from vsray.modelling.forecasts.forecaster import FittedForecaster, Forecaster
from vsray.modelling.forecasts.layout import Layout
from vsray.modelling.forecasts.pool import Pool
from vsray.modelling.problem import Problem
from vsray.network import Array
from vsray.studies.sweep import trial
from vsray.studies.sweep.case import Case, TrialModel
from vsray.studies.sweep.finalists import Fits, with_fits
from vsray.studies.sweep.groups import Group

_MOST_CHECKS = 8000  # windows


class Share(NamedTuple):
    """What the driver needs to know of one group's examples."""

    fold: str
    pool: Pool
    windows: int
    pieces: int
    checks: list[Array]
    """The fields of a `Batch`, or none."""


@dataclass(frozen=True)
class SharedNetwork:
    case: Case
    model: TrialModel
    workers: int
    checkpoints: Location

    def fits(self, validation_row: int) -> tuple[list[Fits], parallel.Trained]:
        """Train it to be tested, and again on every reading.

        To be tested, it learns only from the largest cohort, before that cohort's first
        `validation_row`. Other cohorts are tested at other times, each with a network of its own.
        This returns each group's fitted models, and the record of the first training.
        """
        groups = self.case.groups
        largest = [group for group in groups if group.cohort == 0]  # these come first
        held_back, trained = self._trained(largest, validation_row, "training")
        final, _ = self._trained(groups, None, "all")
        for fits, more in zip(final, held_back, strict=False):
            fits.update(more)
        return final, trained

    def report(self, fits: Fits) -> Report:
        """Score it on the sampled group, as a trial is."""
        evaluation = self.case.evaluation(self.case.sample[0], [self.model])
        return trial.scores([with_fits(evaluation, fits)]) | {"progress": 1.0}

    @property
    def _forecaster(self) -> Forecaster:
        return cast(Forecaster, self.model.model)

    def _trained(
        self, groups: Sequence[Group], stop: int | None, folder: str
    ) -> tuple[list[Fits], parallel.Trained]:
        from vsray.modelling.forecasts.streaming import Feed

        forecaster = self._forecaster
        layout = tasks.get(tasks.submit(self.layout, groups[0], stop))
        checks = -(-_MOST_CHECKS // len(groups))
        refs = [
            tasks.submit(self.examples, group, stop, layout, checks, returns=2).pair()
            for group in groups
        ]
        shares = tasks.gather([share for _, share in refs], "Preparing the series")
        windows = sum(share.windows for share in shares)
        network = forecaster.load(layout, windows)
        feed = Feed(layout, forecaster.framing, windows / sum(share.pieces for share in shares))
        by_field = zip(*(share.checks for share in shares if share.checks), strict=True)
        job = parallel.Job(network, feed, list(map(np.concatenate, by_field)), self.case.seed)
        blocks = [block for block, _ in refs]
        trained = parallel.train(job, blocks, self.workers, self.checkpoints / folder)
        fits: list[Fits] = [
            {
                each.fold: {
                    self.model.name: FittedForecaster(forecaster, layout, each.pool, trained.state)
                }
            }
            for each in shares
        ]
        return fits, trained

    def _training(self, group: Group, stop: int | None) -> tuple[FoldFit, Problem]:
        """Return a group's fold, and what it trains on: the readings before row `stop`, or all."""
        evaluation = self.case.evaluation(group, [])
        fold = evaluation.validation[0] if stop else evaluation.everything
        targets = fold.training.targets
        targets = targets.where(np.arange(len(targets.grid))[:, None] < (stop or np.inf))
        return fold, self.model.training(replace(fold.training, targets=targets))

    def layout(self, group: Group, stop: int | None) -> Layout:
        _, problem = self._training(group, stop)
        _, examples = self._forecaster.examples(problem)
        return examples.table.layout

    def examples(
        self, group: Group, stop: int | None, layout: Layout, most_checks: int
    ) -> tuple[pa.Table, Share]:
        from vsray.modelling.forecasts.streaming import pieces_of

        fold, problem = self._training(group, stop)
        pool, examples = self._forecaster.examples(problem, layout)
        pieces = pieces_of(examples)
        batch = examples.check_batch(self._forecaster.framing, most_checks)
        checks = [part.numpy() for part in batch or ()]
        share = Share(fold.name, pool, len(examples.issues), len(pieces), checks)
        return parallel.block(pieces), share
