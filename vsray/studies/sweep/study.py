"""The steps of a sweep."""

import json
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from vsray.data.blocks import DistributedPanel
from vsray.data.context import Context
from vsray.data.places import places_of
from vsray.data.scope import Scope
from vsray.engine import memo, parallel, progress, tasks, tuning
from vsray.errors import UserError
from vsray.methods.sequence import NETWORKS
from vsray.modelling.contest import simplest_best
from vsray.modelling.models import PERSISTENCE, tunable
from vsray.network.clock import SECOND, parse_duration
from vsray.results.findings import Findings
from vsray.specs import Sweep
from vsray.store.trials import Folder
from vsray.studies.sweep import final, layout, trial
from vsray.studies.sweep.case import EVERYTHING, Case
from vsray.studies.sweep.findings import findings
from vsray.studies.sweep.space import NONE, Config, Space
from vsray.studies.sweep.trial_log import FAILED, FINISHED, TrialLog, config_of

_TRIALS = 12


def run(spec: Sweep, context: Context) -> Findings:
    tuned = layout.Tuned.open(spec, context)
    plan = tuned.own if tuned else None
    scope = Scope.of(context.dataset, spec.variable, spec, spec.step)
    scope = replace(scope, step=plan.step, holidays=plan.holidays) if plan else scope
    models = {name: tunable(name, forecast=not plan) for name in spec.models}
    window = (
        scope.steps("--window", spec.window) if spec.window else 12 if plan else scope.usual_window
    )
    space = Space.of(spec, window, {name: each.estimator for name, each in models.items()})
    horizon = 0 if plan else scope.steps("--horizon", spec.horizon or "1")
    training = scope.steps("--train-for", spec.train_for) if spec.train_for else None
    layout.check(spec, scope, space, list(models.values()), horizon, training)
    resources = tuning.Resources(spec.cpus_per_trial, spec.gpus_per_trial, spec.max_concurrent)
    resources.check()
    parallel.check_workers(spec.workers or 0)

    with context.stage("reading"):
        network = DistributedPanel.load(scope)
        groups, sampled = layout.groups_of(spec, network, plan)
    folder = Folder.of(context.store, context.name, context.fingerprint)
    log = TrialLog(
        folder, {"run": context.name, "dataset": spec.dataset, "variable": scope.variable}
    )
    if log.rows:
        progress.say(f"Resuming, with {len(log.rows)} trials done.")
    places = places_of(scope.stations, None)
    case = Case(
        groups,
        horizon,
        spec.folds,
        training,
        space.longest_window,
        places,
        spec.seed,
        memo.start(),
        folder.scratch,
    )
    sweep = _Sweep(spec, case, space, sampled, log)
    baselines = [
        Config(
            name,
            window=0
            if plan
            else min(max(space.longest_window, scope.usual_window), len(scope.grid) // 8),
        )
        for name in (layout.rivals_of(plan) if plan else (PERSISTENCE, "ridge"))
    ]
    with context.stage("trials"):
        sweep.search(resources, context.work.id)
        sweep.plain_trials("baseline", [(config, spec.seed) for config in baselines])
    with context.stage("finalists"):
        finalists = sweep.finalists()
        sweep.plain_trials(
            "repeat", [(c, spec.seed + n) for c in finalists for n in range(1, spec.seeds + 1)]
        )
        states = sweep.in_parallel() if spec.workers else {}
    with context.stage("fitting"):
        winner = sweep.winner(baselines)
        if winner["kind"] == "parallel":
            states[EVERYTHING] = final.trained(
                case, config_of(winner), EVERYTHING, spec.workers or 1, folder
            )
        results = final.fit(case, config_of(winner), states if winner["kind"] == "parallel" else {})
    with context.stage("report"):
        folder.scratch.delete()
        return findings(spec, network, case, log, winner, results, tuned)


@dataclass(frozen=True)
class _Sweep:
    spec: Sweep
    case: Case
    space: Space
    sampled: int
    """How many of the groups a trial trains on."""
    log: TrialLog

    def search(self, resources: tuning.Resources, attempt: str) -> None:
        spec, space, log = self.spec, self.space, self.log
        count = spec.trials or (
            None
            if spec.search == "grid"
            else 1000
            if spec.time_limit
            else max(_TRIALS, space.combinations)
        )
        points = space.points(spec.search, count, spec.seed)
        further = (
            len(points) - min(len(points), space.combinations) if spec.search == "optuna" else 0
        )
        done = log.frame().query("kind == 'search'")
        todo = [
            point
            for point in points[: len(points) - further]
            if log.key("search", space.config(point), spec.seed, point) not in log.rows
        ]
        further = max(len(points) - len(done) - len(todo), 0)
        scored = done.dropna(subset="validation_mae")
        search = tuning.Search(
            todo,
            further,
            space.dimensions,
            list(zip(map(json.loads, scored["point"]), scored["validation_mae"], strict=True)),
            spec.seed,
            asha=spec.asha and spec.folds == 1,
            spared=list({point["model"]: point for point in reversed(points)}.values()),
            seconds=parse_duration(spec.time_limit) / SECOND if spec.time_limit else None,
        )

        def ended(point: tuning.Point, reports: list[tuning.Report], error: str) -> None:
            log.record("search", space.config(point), spec.seed, reports, error, point)

        if todo or further:
            work = partial(trial.at_point, self.case, space, self.sampled)
            tuning.run(work, search, resources, ended, log.folder.logs / attempt, spec.mlflow)
        found = log.frame().query("kind == 'search'")
        if len(found) and (found["status"] == FAILED).all():
            log.folder.location.delete()
            raise UserError(
                f"All {len(found)} trials failed. The first said: {found['error'].iloc[0]}"
            )

    def plain_trials(self, kind: str, wanted: list[tuple[Config, int]]) -> None:
        """Those that need no scheduler."""
        todo = [each for each in wanted if self.log.key(kind, *each) not in self.log.rows]
        gpu = self.spec.gpus_per_trial > 0
        refs = [
            tasks.submit(trial.finished, self.case, c, self.sampled, seed, gpu=gpu)
            for c, seed in todo
        ]
        for number, reports in tasks.finished(refs, f"Trials, as {kind}s"):
            self.log.record(kind, *todo[number], reports, reports[-1].get("error", ""))

    def _searched(self) -> pd.DataFrame:
        """The best first. Of those that were stopped, the one that got furthest."""
        rows = self.log.frame().query(f"kind == 'search' and status != '{FAILED}'")
        return rows.sort_values("progress", ascending=False, kind="stable")

    def finalists(self) -> list[Config]:
        """The best trial with synthetic data, and the same without."""
        rows = self._searched().query(f"generator != '{NONE}'")
        if rows.empty or not self.spec.seeds:
            return []
        best = config_of(rows.iloc[0])
        return [best, replace(best, generator=NONE, share=0.0, generator_settings={})]

    def in_parallel(self) -> dict[int, dict[str, np.ndarray]]:
        """The best network's state, trained on the training readings of every group."""
        rows, case, fold = self._searched(), self.case, self.case.folds - 1
        if (rows := rows[rows["model"].isin(list(NETWORKS))]).empty:
            raise UserError(
                "No network got through its first epoch, so --workers has none to train."
            )
        config = config_of(rows.iloc[0])
        state = final.trained(case, config, fold, self.spec.workers or 1, self.log.folder)
        report = tasks.get(tasks.submit(final.scored, case, config, self.sampled, state))
        self.log.record("parallel", config, case.seed, [report])
        return {fold: state}

    def winner(self, baselines: list[Config]) -> pd.Series:
        """On validation. A trial must clearly beat the baselines."""
        rows = self.log.frame().query(f"status == '{FINISHED}'").set_index("trial", drop=False)
        plain = [self.log.key("baseline", config, self.spec.seed) for config in baselines]
        best = rows.index[rows["kind"] == ("parallel" if self.spec.workers else "search")][:1]
        errors = rows["validation_mae"].reindex([*plain, *best]).dropna()
        return rows.loc[simplest_best(errors.to_dict())]
