"""The stages of a sweep: the search, and the further trials that its best ones lead to."""

import json
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import cast

import pandas as pd

from vsray.data.blocks import DistributedPanel
from vsray.engine import tasks, tuning
from vsray.errors import UserError
from vsray.methods.sequence import NETWORKS
from vsray.modelling.forecasts.pretrained import CHRONOS
from vsray.modelling.models import UNTRAINED
from vsray.network.clock import SECOND, parse_duration
from vsray.specs import Sweep
from vsray.store.trials import TrialKind, TrialStatus
from vsray.studies.sweep import finalists, training_data, trial
from vsray.studies.sweep.case import Case, TrialModel
from vsray.studies.sweep.finalists import Finalist, Fits
from vsray.studies.sweep.shared_network import SharedNetwork
from vsray.studies.sweep.space import MEAN, NONE, Config, Space
from vsray.studies.sweep.trial_log import TrialLog

_TRIALS = 12
_TRIALS_WITH_TIME_LIMIT = 1000
_BEST_FEW = 3
_UNTIL_SETTLED = {"patience": 2, "epochs": 100}

Wanted = tuple[TrialKind, Config, int]
"""A trial to run, with its seed."""


@dataclass(frozen=True)
class Trials:
    """Runs the trials that the log does not have yet."""

    spec: Sweep
    case: Case
    space: Space
    log: TrialLog
    baselines: list[Config]

    def search(self, resources: tuning.Resources, attempt: str) -> None:
        search = self._remaining_search()

        def ended(point: tuning.Point, reports: list[tuning.Report]) -> None:
            self.log.record(TrialKind.SEARCH, self.space.config(point), search.seed, reports, point)

        if search.count:
            first = search.points[:_TRIALS] if self.spec.time_limit else search.points
            training_data.prepare(self.case, self.case.sample, map(self.space.config, first))
            work = partial(trial.at_point, self._safe_case(), self.space)
            logs = self.log.folder.logs / attempt
            tuning.run(work, search, resources, ended, logs, self.spec.mlflow)
        searched = self.log.frame(TrialKind.SEARCH)
        if len(searched) and (searched["status"] == TrialStatus.FAILED).all():
            self.log.folder.location.delete()
            error = searched["error"].iloc[0]
            raise UserError(f"All {len(searched)} trials failed. The first said: {error}")

    def _safe_case(self) -> Case:
        """Return the case with the trials' readings on the driver's node, in case one is lost."""
        case = self.case
        sample = [replace(group, panel=tasks.kept_here(group.panel)) for group in case.sample]
        virtual_inputs = case.virtual_inputs and tasks.kept_here(case.virtual_inputs)
        return replace(case, sample=sample, virtual_inputs=virtual_inputs)

    def _remaining_search(self) -> tuning.Search:
        spec = self.spec
        space = self.space
        usual = _TRIALS_WITH_TIME_LIMIT if spec.time_limit else max(_TRIALS, space.combinations)
        count = spec.trials or (None if spec.search == "grid" else usual)
        points = space.points(spec.search, count, spec.seed)
        listed = points[: space.combinations] if spec.search == "optuna" else points
        key = partial(self.log.key, TrialKind.SEARCH, seed=spec.seed)
        to_run = [p for p in listed if key(space.config(p), point=p) not in self.log.rows]
        done = self.log.frame(TrialKind.SEARCH)
        scored = done.dropna(subset="validation_mae")
        return tuning.Search(
            points=to_run,
            further=max(len(points) - len(done) - len(to_run), 0),
            space=space.dimensions,
            earlier=list(
                zip(map(json.loads, scored["point"]), scored["validation_mae"], strict=True)
            ),
            seed=spec.seed,
            asha=spec.asha and spec.folds == 1,
            spared=list({point["model"]: point for point in reversed(points)}.values()),
            seconds=parse_duration(spec.time_limit) / SECOND if spec.time_limit else None,
        )

    def follow_up(self) -> None:
        """Run the baselines, the best network to its end, the repeats, and then the means."""
        seed = self.spec.seed
        baselines = [(TrialKind.BASELINE, config, seed) for config in self.baselines]
        self._run([*self._settled(), *self._repeats(), *baselines], "Further trials")
        self._run([(TrialKind.MEAN, config, seed) for config in self._means()], "Means of trials")

    def _run(self, wanted: list[Wanted], label: str) -> None:
        """Run trials to their end, without a scheduler."""
        to_run = [each for each in wanted if self.log.key(*each) not in self.log.rows]
        gpu = self.spec.gpus_per_trial > 0
        refs = [
            tasks.submit(trial.to_the_end, self.case, c, seed, gpu=gpu) for _, c, seed in to_run
        ]
        for number, reports in tasks.finished(refs, label):
            self.log.record(*to_run[number], reports, None)

    def _searched(self) -> list[Config]:
        """Return the best trial first, and of those that were stopped the one that got furthest."""
        rows = self.log.frame(TrialKind.SEARCH)
        rows = rows[rows["status"] != TrialStatus.FAILED]
        rows = rows.sort_values("progress", ascending=False, kind="stable")
        return list(map(self.log.config, rows["trial"]))

    def _finished(self, *kinds: TrialKind) -> pd.DataFrame:
        rows = self.log.frame(*kinds)
        return rows[rows["status"] == TrialStatus.FINISHED]

    def _until_settled(self, config: Config) -> Config:
        """Let a network train until it stops improving, unless the request has fixed how long."""
        if {name.rpartition(".")[2] for name in self._given_for(config)} & set(_UNTIL_SETTLED):
            return config
        return replace(config, settings=config.settings | _UNTIL_SETTLED)

    def _given_for(self, config: Config) -> list[str]:
        return [name for name in self.spec.space if name.rpartition(".")[0] in ("", config.model)]

    def _settled(self) -> list[Wanted]:
        """Return the best trial, if that is a network, to be trained until it stops improving.

        With folds, all blocks have a say in which trial is best, so none is left to test that one.
        """
        spec = self.spec
        best = next(iter(self._searched()), None)
        if spec.workers or spec.time_limit or spec.folds > 1 or not best:
            return []
        if best.model not in NETWORKS or (longer := self._until_settled(best)) == best:
            return []
        return [(TrialKind.SETTLED, longer, spec.seed)]

    def _repeats(self) -> list[Wanted]:
        """Return the best trial with synthetic data, and the same without, on fresh seeds."""
        best = next((each for each in self._searched() if each.generator != NONE), None)
        if best is None:
            return []
        without = replace(best, generator=NONE, share=0.0, generator_settings={})
        seeds = range(self.spec.seed + 1, self.spec.seed + self.spec.seeds + 1)
        return [(TrialKind.REPEAT, config, seed) for config in (best, without) for seed in seeds]

    def _means(self) -> list[Config]:
        """Return the mean of the best few trials, with ridge regression and any pretrained model.

        Those two err in other ways than networks do, above all in a season that is new to them.
        The pretrained model is also paired with the best trial alone.
        """
        spec = self.spec
        if spec.plan or spec.workers or spec.folds > 1 or not spec.mean:
            return []
        rows = self._finished(TrialKind.SEARCH, TrialKind.SETTLED, TrialKind.BASELINE)
        rows = rows.drop_duplicates("config").set_index("trial")
        ridge = list(rows.index[rows["model"] == "ridge"][:1])
        pretrained = list(rows.index[rows["model"] == CHRONOS][:1])
        learned = list(rows.index[~rows["model"].isin(UNTRAINED)])
        lists = [learned[:_BEST_FEW] + ridge + pretrained, learned[:1] + pretrained]
        return [
            Config(MEAN, members={key: asdict(self.log.config(key)) for key in members})
            for members in dict.fromkeys(tuple(dict.fromkeys(each)) for each in lists)
            if len(members) > 1
        ]

    def train_in_parallel(self, workers: int, network: DistributedPanel) -> dict[str, list[Fits]]:
        """Train the best network over all stations. Return each group's fits, by the trial's id."""
        best = next((each for each in self._searched() if each.model in NETWORKS), None)
        if best is None:
            raise UserError(
                "No network got through its first epoch, so --workers has none to train."
            )
        config = self._until_settled(best)
        key = self.log.key(TrialKind.PARALLEL, config, self.spec.seed)
        model = cast(TrialModel, self.case.model(config, key))
        shared = SharedNetwork(self.case, model, workers, self.log.folder.checkpoints)
        largest = [s for group in self.case.groups if group.cohort == 0 for s in group.judged]
        fits, trained = shared.fits(network.station_stats["validation_row"][largest].min())
        if key not in self.log.rows:
            report = tasks.get(tasks.submit(shared.report, fits[0]))
            report |= {"training_seconds": trained.seconds, "windows": float(trained.windows)}
            self.log.record(TrialKind.PARALLEL, config, self.spec.seed, [report], None)
        return {key: fits}

    def finalists(self, in_parallel: list[str]) -> list[Finalist]:
        """Return the baselines and each method's best trial. One in parallel displaces those."""
        log = self.log
        simple = [log.key(TrialKind.BASELINE, config, self.spec.seed) for config in self.baselines]
        tried = self._finished(TrialKind.SEARCH, TrialKind.SETTLED, TrialKind.MEAN)
        best = finalists.best_trials(tried)
        others = self.case.groups[len(self.case.sample) :]
        training_data.prepare(self.case, others, map(log.config, best))
        return [
            Finalist(
                trial=key,
                method=log.method(key),
                model=self.case.model(log.config(key), key),
                is_baseline=key in simple,
                may_win=not (in_parallel and key in best),
            )
            for key in (*simple, *best, *in_parallel)
        ]
