"""Trials on Ray Tune. What a trial is, and where its result goes, is the caller's business."""

import logging
import os
import pickle
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from io import StringIO
from typing import Any

from vsray.engine import cluster, progress, session, worker
from vsray.errors import UserError
from vsray.locations import Location

Point = dict[str, Any]
Report = dict[str, Any]
"""`progress`, from 0 to 1, and `cost`; and at the end whatever else the caller wants."""

_RUNGS = 9  # ASHA stops a trial after a ninth or a third of its training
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


@dataclass(frozen=True)
class Resources:
    cpus: float
    gpus: float
    most_at_once: int | None

    def check(self) -> None:
        """A trial that no node can hold would wait for ever."""
        if not session.is_embedded():
            cluster.wait_for(int(-(-self.cpus // 1)), int(-(-self.gpus // 1)), cluster.WAIT_SECONDS)
        nodes = [node["Resources"] for node in session.ray().nodes() if node["Alive"]]
        if not any(n.get("CPU", 0) >= self.cpus and n.get("GPU", 0) >= self.gpus for n in nodes):
            cpus, gpus = (max(node.get(name, 0) for node in nodes) for name in ("CPU", "GPU"))
            raise UserError(
                f"A trial asks for {self.cpus:g} CPUs and {self.gpus:g} GPUs, and the largest node "
                f"has {cpus:g} and {gpus:g}. Lower --cpus-per-trial or --gpus-per-trial."
            )


def run(
    trial: Callable[[Point], Iterator[Report]],
    search: Search,
    resources: Resources,
    ended: Callable[[Point, list[Report], str], None],
    logs: Location,
    mlflow: str | None,
) -> None:
    """Calls `ended` in this process as each trial ends, with its reports and any error."""
    session.ray()
    os.environ.update(_SETTINGS)
    from ray import tune

    count = len(search.points) + search.further
    seen: dict[str, list[Report]] = {}

    class Bookkeeper(tune.Callback):
        def __reduce__(self) -> tuple[type, tuple]:
            return tune.Callback, ()  # Tune pickles its settings, for a restore that is never used

        def on_trial_result(
            self, iteration: int, trials: list, trial: Any, result: dict, **_: Any
        ) -> None:
            seen.setdefault(trial.trial_id, []).append(pickle.loads(result["report"]))

        def on_trial_complete(self, iteration: int, trials: list, trial: Any, **_: Any) -> None:
            reports = seen.pop(trial.trial_id, [])
            error = reports.pop()["error"] if reports and "error" in reports[-1] else ""
            if reports or error:  # not one that the time limit stopped before it began
                ended(_point(trial.config), reports, error)
            advance()

        def on_trial_error(self, iteration: int, trials: list, trial: Any, **_: Any) -> None:
            reports = seen.pop(trial.trial_id, [])
            ended(_point(trial.config), reports, "Its worker process died.")
            advance()

    work = tune.with_parameters(_trainable, trial=trial, own=worker.shipped(), resources=resources)
    space, searcher = (
        _optuna(search)
        if search.further
        else ({"point": tune.grid_search(list(search.points))}, None)
    )
    for name in ("ray.tune", "optuna", "mlflow"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    with (
        progress.bar("Trials", count) as advance,
        warnings.catch_warnings(action="ignore"),
        redirect_stdout(StringIO()),
    ):
        settings = tune.TuneConfig(
            metric="cost",
            mode="min",
            search_alg=searcher,
            scheduler=_asha(search.spared) if search.asha else None,
            num_samples=count if searcher else 1,
            max_concurrent_trials=resources.most_at_once,
            time_budget_s=search.seconds,
            reuse_actors=True,
            trial_dirname_creator=lambda each: each.trial_id,
        )
        where = tune.RunConfig(
            logs.name,
            logs.path.removesuffix(f"/{logs.name}"),
            logs.filesystem,
            callbacks=[Bookkeeper(), tune.logger.TBXLoggerCallback(), *_mlflow(mlflow)],
            verbose=0,
        )
        sized = tune.with_resources(work, {"cpu": resources.cpus, "gpu": resources.gpus})
        tune.Tuner(sized, param_space=space, tune_config=settings, run_config=where).fit()


def _trainable(
    config: Point, trial: Callable[[Point], Iterator[Report]], own: bytes, resources: Resources
) -> None:
    from ray import tune

    with worker.working(own, resources.gpus > 0, max(int(resources.cpus), 1)):
        for report in trial(_point(config)):
            numbers = {name: value for name, value in report.items() if isinstance(value, float)}
            tune.report(
                numbers
                | {"rung": round(report["progress"] * _RUNGS, 6), "report": pickle.dumps(report)}
            )


def _asha(spared: Sequence[Point]) -> Any:
    from ray.tune.schedulers import ASHAScheduler

    class Sparing(ASHAScheduler):
        def on_trial_result(self, tune_controller: Any, trial: Any, result: dict) -> str:
            decision = super().on_trial_result(tune_controller, trial, result)
            return self.CONTINUE if _point(trial.config) in spared else decision

    return Sparing("rung", max_t=_RUNGS, grace_period=1, reduction_factor=3)


def _point(config: dict[str, Any]) -> Point:
    """A listed point comes whole, as one choice of a grid. Optuna's come as they are."""
    return dict(config.get("point", config))


def _optuna(search: Search) -> tuple[Point, Any]:
    import optuna
    from ray import tune
    from ray.tune.search.optuna import OptunaSearch

    def domain(dimension: Dimension) -> Any:
        if not isinstance(dimension, Range):
            return tune.choice(dimension)
        if dimension.whole:
            draw = tune.lograndint if dimension.logarithmic else tune.randint
            return draw(int(dimension.low), int(dimension.high) + 1)
        return (tune.loguniform if dimension.logarithmic else tune.uniform)(
            dimension.low, dimension.high
        )

    space = {name: domain(each) for name, each in search.space.items()}
    sampler = optuna.samplers.TPESampler(n_startup_trials=5, seed=search.seed + len(search.earlier))
    searcher = OptunaSearch(
        OptunaSearch.convert_search_space(space), "cost", "min", list(search.points), sampler
    )
    for point, cost in search.earlier:
        searcher.add_evaluated_point(point, cost)
    return {}, searcher


def _mlflow(uri: str | None) -> list[Any]:
    if uri is None:
        return []
    try:
        import mlflow  # noqa: F401
    except ImportError:
        raise UserError('--mlflow needs its extra: pip install ".[mlflow]" in a clone.') from None
    from ray.air.integrations.mlflow import MLflowLoggerCallback

    return [MLflowLoggerCallback(uri, experiment_name="vsray")]
