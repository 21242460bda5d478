"""Trials on Ray Tune, or inline with Tune's searcher, scheduler and loggers.

What a trial is, and where its result goes, is the caller's business.
"""

import logging
import math
import os
import pickle
import time
import warnings
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import closing, redirect_stdout
from dataclasses import dataclass
from io import StringIO
from tempfile import TemporaryDirectory
from typing import Any

from vsray.engine import cluster, inline, progress, session, tune_mends, worker
from vsray.errors import UserError, require_extra
from vsray.locations import Location

Point = dict[str, Any]
Report = dict[str, Any]
"""`progress`, from 0 to 1, and `cost`; and at the end whatever else the caller wants."""

_RUNGS = 9  # ASHA stops a trial after a ninth or a third of its training
_MOST_LOSSES = 2  # of a trial's worker or node, after each of which it starts again
_SETTINGS = {
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "86400",  # the caller keeps the results, so Tune need not
    "RAY_CHDIR_TO_TRIAL_DIR": "0",
    "MLFLOW_DISABLE_TELEMETRY": "true",
}


@dataclass(frozen=True)
class Range:
    low: float
    high: float

    @property
    def whole(self) -> bool:
        return isinstance(self.low, int) and isinstance(self.high, int)

    @property
    def logarithmic(self) -> bool:
        return 0 < 4 * self.low <= self.high

    def at(self, share: float) -> float:
        """Return the value at a share of the way from `low` to `high`, to three digits."""
        value = self.low + (self.high - self.low) * share
        if self.logarithmic:
            value = self.low * (self.high / self.low) ** share
        return round(value) if self.whole else min(max(float(f"{value:.3g}"), self.low), self.high)


Dimension = Range | tuple[Any, ...]


@dataclass(frozen=True)
class Search:
    points: Sequence[Point]
    """The trials to run, in order."""
    further: int
    """How many more Optuna is to propose, from `space`."""
    space: Mapping[str, Dimension]
    earlier: Sequence[tuple[Point, float]]
    """Finished trials and their costs, which Optuna also learns from."""
    seed: int
    asha: bool
    spared: Sequence[Point]
    """Trials that ASHA lets finish, however they start."""
    seconds: float | None

    @property
    def count(self) -> int:
        return len(self.points) + self.further


@dataclass(frozen=True)
class Resources:
    cpus: float
    gpus: float
    most_at_once: int | None

    @property
    def asked(self) -> dict[str, float]:
        """What Ray is asked for. A cluster's GPU nodes offer no CPUs, and a trial needs none."""
        return {"CPU": 0, "GPU": self.gpus} if self.gpus else {"CPU": self.cpus, "GPU": 0}

    def check(self) -> None:
        """Refuse a trial that no node can hold, since it would wait for ever."""
        if session.is_inline():
            nodes = [{"CPU": os.cpu_count() or 1}]
        else:
            if not session.is_embedded():
                cluster.wait_for(
                    math.ceil(self.asked["CPU"]), math.ceil(self.gpus), cluster.WAIT_SECONDS
                )
            nodes = [node["Resources"] for node in session.ray().nodes() if node["Alive"]]
        if not any(
            n.get("CPU", 0) >= self.asked["CPU"] and n.get("GPU", 0) >= self.gpus for n in nodes
        ):
            cpus = max(node.get("CPU", 0) for node in nodes)
            gpus = max(node.get("GPU", 0) for node in nodes)
            raise UserError(
                f"A trial asks for {self.cpus:g} CPUs and {self.gpus:g} GPUs, and the largest node "
                f"has {cpus:g} and {gpus:g}. Lower --cpus-per-trial or --gpus-per-trial."
            )


def failure(error: str) -> Report:
    """Return the last report of a trial that has failed."""
    return {"progress": 1.0, "cost": math.nan, "error": error}


def run(
    trial: Callable[[Point], Iterator[Report]],
    search: Search,
    resources: Resources,
    ended: Callable[[Point, list[Report]], None],
    logs: Location,
    mlflow: str | None,
) -> None:
    """Run the trials, and call `ended` in this process with each one's reports as it ends."""
    if not session.is_inline():
        session.ray()  # before Tune is imported, since Ray reads its settings then
    os.environ.update(_SETTINGS)
    from ray import tune

    seen: dict[str, list[Report]] = {}

    class Recorder(tune.Callback):
        def __reduce__(self) -> tuple[type, tuple]:
            return tune.Callback, ()  # Tune pickles its settings, for a restore that is never used

        def on_trial_result(
            self, iteration: int, trials: list, trial: Any, result: dict, **_: Any
        ) -> None:
            seen.setdefault(trial.trial_id, []).append(pickle.loads(result["report"]))

        def on_trial_complete(self, iteration: int, trials: list, trial: Any, **_: Any) -> None:
            # The time limit may stop a trial before it has reported.
            if reports := seen.pop(trial.trial_id, []):
                ended(_point(trial.config), reports)
            advance()

        def on_trial_error(self, iteration: int, trials: list, trial: Any, **_: Any) -> None:
            reports = seen.pop(trial.trial_id, [])
            ended(_point(trial.config), [*reports, failure("Its worker process died.")])
            advance()

    for name in ("ray.tune", "optuna", "mlflow"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    experiment = _Experiment(
        trial=trial,
        search=search,
        resources=resources,
        searcher=_optuna(search) if search.further else None,
        scheduler=_asha(search.spared) if search.asha else tune.schedulers.FIFOScheduler(),
        callbacks=[Recorder(), tune.logger.TBXLoggerCallback(), *_mlflow(mlflow)],
        logs=logs,
    )
    with (
        progress.bar("Trials", search.count) as advance,
        warnings.catch_warnings(action="ignore"),
        redirect_stdout(StringIO()),
    ):
        if session.is_inline():
            experiment.run_inline()
        else:
            experiment.run_on_ray()


@dataclass(frozen=True)
class _Experiment:
    trial: Callable[[Point], Iterator[Report]]
    search: Search
    resources: Resources
    searcher: Any
    """Without one, the trials are the search's listed points."""
    scheduler: Any
    callbacks: list[Any]
    logs: Location

    def run_on_ray(self) -> None:
        from ray import tune

        work = tune.with_parameters(
            _trainable, trial=self.trial, classes=worker.shipped(), resources=self.resources
        )
        settings = tune.TuneConfig(
            metric="cost",
            mode="min",
            search_alg=self.searcher,
            scheduler=self.scheduler,
            num_samples=self.search.count if self.searcher else 1,
            max_concurrent_trials=self.resources.most_at_once,
            time_budget_s=self.search.seconds,
            reuse_actors=True,
            trial_dirname_creator=lambda each: each.trial_id,
        )
        where = tune.RunConfig(
            self.logs.name,
            self.logs.parent.path,
            self.logs.portable_filesystem,
            callbacks=self.callbacks,
            failure_config=tune.FailureConfig(_MOST_LOSSES),
            verbose=0,
        )
        space = {} if self.searcher else {"point": tune.grid_search(list(self.search.points))}
        sized = tune.with_resources(work, self.resources.asked)
        with tune_mends.applied():
            tune.Tuner(sized, param_space=space, tune_config=settings, run_config=where).fit()

    def run_inline(self) -> None:
        """Stand in for Tune's controller, which needs actors, and run one trial at a time."""
        deadline = time.monotonic() + (self.search.seconds or math.inf)
        self.scheduler.set_search_properties("cost", "min")
        for callback in self.callbacks:
            callback.setup()
        for number in range(self.search.count):
            if time.monotonic() > deadline:
                break
            name = f"{number:05}"
            if self.searcher:
                config = self.searcher.suggest(name)
            else:
                config = {"point": self.search.points[number]}
            with TemporaryDirectory() as folder:
                self._run_trial(_InlineTrial(name, config, folder), deadline)
                for file in Location(folder).files():
                    (self.logs / name / file.name).copy_from(file)

    def _run_trial(self, trial: "_InlineTrial", deadline: float) -> None:
        self.scheduler.on_trial_add(None, trial)
        for callback in self.callbacks:
            callback.on_trial_start(0, [], trial)
        function = inline.Snapshot(self.trial).copy()
        result = None
        with closing(_results(trial.config, function, b"", self.resources)) as results:
            for iteration, result in enumerate(results, 1):
                result["training_iteration"] = iteration
                decision = self.scheduler.on_trial_result(None, trial, result)
                for callback in self.callbacks:
                    callback.on_trial_result(iteration, [], trial, result)
                if decision == self.scheduler.STOP or time.monotonic() > deadline:
                    break
        self.scheduler.on_trial_complete(None, trial, result)
        if self.searcher:
            self.searcher.on_trial_complete(trial.trial_id, result)
        for callback in self.callbacks:
            callback.on_trial_complete(0, [], trial)


@dataclass(eq=False)
class _InlineTrial:
    """What the scheduler and the callbacks read of Tune's `Trial`."""

    trial_id: str
    config: Point
    local_path: str

    @property
    def evaluated_params(self) -> Point:
        return self.config

    def init_local_path(self) -> None:
        """Do nothing, since the folder exists already."""

    def __str__(self) -> str:
        return self.trial_id


def _trainable(
    config: Point, trial: Callable[[Point], Iterator[Report]], classes: bytes, resources: Resources
) -> None:
    from ray import tune

    with closing(_results(config, trial, classes, resources)) as results:
        for result in results:
            tune.report(result)


def _results(
    config: Point, trial: Callable[[Point], Iterator[Report]], classes: bytes, resources: Resources
) -> Generator[dict[str, Any], None, None]:
    """Run a trial, and yield its reports in the form that Tune takes."""
    with worker.working(classes, resources.gpus > 0, max(int(resources.cpus), 1)):
        for report in trial(_point(config)):
            numbers = {name: value for name, value in report.items() if isinstance(value, float)}
            rung = round(report["progress"] * _RUNGS, 6)
            yield numbers | {"rung": rung, "report": pickle.dumps(report)}


def _asha(spared: Sequence[Point]) -> Any:
    from ray.tune.schedulers import ASHAScheduler

    class Sparing(ASHAScheduler):
        def on_trial_result(self, tune_controller: Any, trial: Any, result: dict) -> str:
            decision = super().on_trial_result(tune_controller, trial, result)
            return self.CONTINUE if _point(trial.config) in spared else decision

    # Without `stop_last_trials`, a trial that starts again is not judged twice at one rung.
    return Sparing("rung", max_t=_RUNGS, grace_period=1, reduction_factor=3, stop_last_trials=False)


def _point(config: dict[str, Any]) -> Point:
    """Return a trial's point. A listed one is a choice of a grid, and Optuna's is the config."""
    return dict(config.get("point", config))


def _optuna(search: Search) -> Any:
    import optuna
    from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution
    from ray.tune.search.optuna import OptunaSearch

    def distribution(dimension: Dimension) -> Any:
        if not isinstance(dimension, Range):
            return CategoricalDistribution(dimension)
        kind: type = IntDistribution if dimension.whole else FloatDistribution
        return kind(dimension.low, dimension.high, log=dimension.logarithmic)

    space = {name: distribution(dimension) for name, dimension in search.space.items()}
    sampler = optuna.samplers.TPESampler(n_startup_trials=5, seed=search.seed + len(search.earlier))
    searcher = OptunaSearch(space, "cost", "min", list(search.points), sampler)
    for point, cost in search.earlier:
        searcher.add_evaluated_point(point, cost)
    return searcher


def _mlflow(uri: str | None) -> list[Any]:
    if uri is None:
        return []
    require_extra("mlflow", "mlflow", "--mlflow")
    from ray.air.integrations.mlflow import MLflowLoggerCallback

    return [MLflowLoggerCallback(uri, experiment_name="vsray")]
