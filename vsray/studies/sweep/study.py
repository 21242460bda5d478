"""Sweep: try models on a sample of the stations, and evaluate the best of them on all."""

import json
from dataclasses import dataclass, replace
from functools import partial
from typing import cast

from vsray.data.blocks import DistributedPanel
from vsray.data.context import Context
from vsray.data.places import places_of, require_positions
from vsray.data.predictors import predictor_of
from vsray.data.scope import Scope
from vsray.engine import memo, parallel, progress, tasks, tuning
from vsray.errors import UserError
from vsray.evaluation.splits import CUTS
from vsray.evaluation.splitters import CrossValidation, LaterInTime
from vsray.methods.sequence import NETWORKS
from vsray.modelling.models import PERSISTENCE, candidates
from vsray.network.clock import SECOND, format_duration, parse_duration
from vsray.results.base import Subject
from vsray.results.comparison import ModelComparison
from vsray.results.sweep import SweepResult
from vsray.specs import Sweep
from vsray.store.trials import Folder, TrialKind, TrialStatus
from vsray.studies.sweep import finalists, groups, trial
from vsray.studies.sweep.case import Case, TrialModel
from vsray.studies.sweep.finalists import Finalist, Fits
from vsray.studies.sweep.plan import TunedPlan
from vsray.studies.sweep.shared_network import SharedNetwork
from vsray.studies.sweep.space import NONE, Config, Space
from vsray.studies.sweep.trial_log import TrialLog
from vsray.studies.virtual_training_data import PHYSICAL

_TRIALS = 12
_TRIALS_WITH_TIME_LIMIT = 1000
_PLAN_WINDOW = 12
_MOST_WINDOW = 2000


def run(spec: Sweep, context: Context) -> SweepResult:
    plan = TunedPlan.open(spec.plan, spec, context) if spec.plan else None
    scope = Scope.of(context.dataset, spec.variable, spec, spec.step)
    if plan:
        scope = replace(scope, step=plan.predictor.step, holidays=plan.predictor.holidays)
    usual_window = _PLAN_WINDOW if plan else scope.usual_window
    space = Space.of(spec, scope.steps("--window", spec.window or str(usual_window)))
    horizon = 0 if plan else scope.steps("--horizon", spec.horizon or "1")
    training = scope.steps("--train-for", spec.train_for) if spec.train_for else None
    _check(spec, scope, space.longest_window, horizon, training)
    resources = tuning.Resources(spec.cpus_per_trial, spec.gpus_per_trial, spec.max_concurrent)
    resources.check()
    parallel.check_workers(spec.workers or 0)

    with context.stage("reading"):
        network = DistributedPanel.load(scope)
        every_group = groups.groups_of(spec, network, plan.predictor if plan else None)
    folder = Folder.of(context.store, context.name, context.fingerprint)
    buffer = space.longest_window + horizon
    case = Case(
        groups=every_group,
        sample=groups.sample_of(spec, every_group),
        splitter=CrossValidation(spec.folds, buffer) if spec.folds > 1 else LaterInTime(),
        horizon=horizon,
        longest_window=space.longest_window,
        training_readings=training,
        plan_models=plan.baselines() if plan else {},
        virtual_inputs=groups.virtual_inputs(spec, network),
        places=places_of(scope.stations, None),
        seed=spec.seed,
        memo=memo.start(),
        scratch=folder.scratch,
    )
    log = TrialLog(folder, spec.dataset, scope.variable)
    if log.rows:
        progress.say(f"Resuming, with {len(log.rows)} trials done.")
    trials = _Trials(spec, case, space, log)
    window = min(max(space.longest_window, usual_window), len(scope.grid) // 8)
    forecasters = [Config(name, window=window) for name in (PERSISTENCE, "ridge")]
    baselines = list(map(Config, case.plan_models)) or forecasters

    with context.stage("trials"):
        trials.search(resources, context.work.id)
        trials.run(TrialKind.BASELINE, [(config, spec.seed) for config in baselines])
    with context.stage("finalists"):
        trials.repeat_augmentation()
        fitted = trials.train_in_parallel(spec.workers, network) if spec.workers else {}
    with context.stage("fitting"):
        entrants = trials.finalists(baselines, list(fitted))
        results = finalists.evaluated(case, entrants, fitted)
    folder.scratch.delete()

    predictor = predictor_of([network], scope.grid, [each.model for each in results if each.model])
    wanted = {c.station for c in plan.predictor.targets} if plan else network.station_stats.index
    return SweepResult(
        spec=spec,
        subject=Subject.of(scope),
        horizon=format_duration(horizon * scope.step) if horizon else None,
        trials=log.frame(*TrialKind),
        comparison=ModelComparison.joined([each.comparison for each in results if each.comparison]),
        losses=finalists.joined_losses(results, [entrant.method for entrant in entrants]),
        failures={name: error for each in results for name, error in each.failures.items()},
        left_out=sorted(set(wanted) - {channel.station for channel in predictor.targets}),
        kept=plan.stored.kept if plan else None,
        criteria=plan.stored.criteria if plan else None,
        untrusted=plan.untrusted if plan else [],
        tensorboard=folder.logs.uri,
        stations=scope.stations,
        predictor=plan.renewed(predictor) if plan else predictor,
    )


def _check(spec: Sweep, scope: Scope, window: int, horizon: int, training: int | None) -> None:
    """Refuse, before any trial, what the record or the models cannot give."""
    steps = len(scope.grid)
    share = CUTS[0] if spec.folds == 1 else 1 / spec.folds / 3
    available = min(int(share * steps), training or steps, _MOST_WINDOW)
    if window + horizon >= available:
        raise UserError(
            f"A window of {window} steps and a horizon of {horizon} are too long: of the record's "
            f"{steps:,} steps, they must fit into {available:,}. Shorten --window."
        )
    others = [name for name in spec.models if name not in NETWORKS]
    if spec.plan and others and set(spec.augment) != {NONE}:
        raise UserError(
            f"With --plan only the networks can train on synthetic windows, not {others[0]}."
        )
    sources = candidates([name for name in spec.train_from if name != PHYSICAL])
    require_positions(sources, places_of(scope.stations, None))


@dataclass(frozen=True)
class _Trials:
    """Runs the trials that the log does not have yet."""

    spec: Sweep
    case: Case
    space: Space
    log: TrialLog

    def search(self, resources: tuning.Resources, attempt: str) -> None:
        search = self._remaining_search()

        def ended(point: tuning.Point, reports: list[tuning.Report]) -> None:
            self.log.record(TrialKind.SEARCH, self.space.config(point), search.seed, reports, point)

        if search.count:
            work = partial(trial.at_point, self.case, self.space)
            logs = self.log.folder.logs / attempt
            tuning.run(work, search, resources, ended, logs, self.spec.mlflow)
        searched = self.log.frame(TrialKind.SEARCH)
        if len(searched) and (searched["status"] == TrialStatus.FAILED).all():
            self.log.folder.location.delete()
            first = searched["error"].iloc[0]
            raise UserError(f"All {len(searched)} trials failed. The first said: {first}")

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

    def run(self, kind: TrialKind, wanted: list[tuple[Config, int]]) -> None:
        """Run trials, each with its seed, to their end and without a scheduler."""
        to_run = [pair for pair in wanted if self.log.key(kind, *pair) not in self.log.rows]
        gpu = self.spec.gpus_per_trial > 0
        refs = [tasks.submit(trial.to_the_end, self.case, c, seed, gpu=gpu) for c, seed in to_run]
        for number, reports in tasks.finished(refs, f"Trials, as {kind}s"):
            self.log.record(kind, *to_run[number], reports, None)

    def _searched(self) -> list[Config]:
        """Return the best trial first, and of those that were stopped the one that got furthest."""
        rows = self.log.frame(TrialKind.SEARCH)
        rows = rows[rows["status"] != TrialStatus.FAILED]
        rows = rows.sort_values("progress", ascending=False, kind="stable")
        return list(map(self.log.config, rows["trial"]))

    def repeat_augmentation(self) -> None:
        """Train the best trial with synthetic data, and the same without, on fresh seeds."""
        if best := next((each for each in self._searched() if each.generator != NONE), None):
            without = replace(best, generator=NONE, share=0.0, generator_settings={})
            seeds = range(self.spec.seed + 1, self.spec.seed + self.spec.seeds + 1)
            self.run(TrialKind.REPEAT, [(each, seed) for each in (best, without) for seed in seeds])

    def train_in_parallel(self, workers: int, network: DistributedPanel) -> dict[str, list[Fits]]:
        """Train the best network over all stations. Return each group's fits, by the trial's id."""
        config = next((each for each in self._searched() if each.model in NETWORKS), None)
        if config is None:
            raise UserError(
                "No network got through its first epoch, so --workers has none to train."
            )
        key = self.log.key(TrialKind.PARALLEL, config, self.spec.seed)
        model = cast(TrialModel, self.case.model(config, key))
        shared = SharedNetwork(self.case, model, workers, self.log.folder.checkpoints)
        largest = [s for group in self.case.groups if group.cohort == 0 for s in group.judged]
        fits = shared.fits(network.station_stats["validation_row"][largest].min())
        if key not in self.log.rows:
            report = tasks.get(tasks.submit(shared.report, fits[0]))
            self.log.record(TrialKind.PARALLEL, config, self.spec.seed, [report], None)
        return {key: fits}

    def finalists(self, baselines: list[Config], in_parallel: list[str]) -> list[Finalist]:
        """Return the baselines and each method's best trial. One in parallel displaces those."""
        log = self.log
        simple = [log.key(TrialKind.BASELINE, config, self.spec.seed) for config in baselines]
        searched = log.frame(TrialKind.SEARCH)
        best = finalists.best_trials(searched[searched["status"] == TrialStatus.FINISHED])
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
