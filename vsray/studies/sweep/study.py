"""Sweep: try models on a sample of the stations, and evaluate the best of them on all."""

import math
import re
from dataclasses import replace

import pandas as pd

from vsray.data import further_inputs
from vsray.data.blocks import DistributedPanel
from vsray.data.context import Context
from vsray.data.places import places_of, require_positions
from vsray.data.predictors import predictor_of
from vsray.data.scope import Scope
from vsray.engine import gpus, parallel, progress, tuning
from vsray.errors import UserError, require_extra
from vsray.evaluation.splits import CUTS
from vsray.evaluation.splitters import LaterInTime, NestedCrossValidation
from vsray.methods.sequence import NETWORKS
from vsray.modelling.forecasts import layout
from vsray.modelling.forecasts.pretrained import CHRONOS
from vsray.modelling.models import NAIVE, candidates
from vsray.network.clock import format_duration
from vsray.network.variables import folded, variable
from vsray.results.base import Subject
from vsray.results.comparison import ModelComparison
from vsray.results.sweep import SweepResult
from vsray.specs import Sweep
from vsray.specs.learning import Source
from vsray.store.trials import Folder, TrialKind
from vsray.studies.sweep import finalists, groups
from vsray.studies.sweep.case import Case
from vsray.studies.sweep.plan import TunedPlan
from vsray.studies.sweep.space import NONE, Config, Space
from vsray.studies.sweep.trial_log import TrialLog
from vsray.studies.sweep.trials import Trials

_PLAN_WINDOW = 12
_MOST_WINDOW = 2000
_MOST_LEADS = 750  # a month of hours, or a week of quarter hours
_SCORED = 10_000  # forecasts of a range of leads, in each group and fold
_SCORED_WITH_CHRONOS = 1000  # each of which takes it a fifth of a second


def run(spec: Sweep, context: Context) -> SweepResult:
    with gpus.asked_for(math.ceil(spec.gpus_per_trial)):
        return _swept(spec, context)


def _swept(spec: Sweep, context: Context) -> SweepResult:
    plan = TunedPlan.open(spec.plan, spec, context) if spec.plan else None
    scope = Scope.of(context.dataset, spec.variable, spec, spec.step)
    if plan:
        scope = replace(scope, step=plan.predictor.step, holidays=plan.predictor.holidays)
    leads = () if plan else _leads(spec, scope)
    usual_window = _PLAN_WINDOW if plan else max(scope.usual_window, len(leads))
    space = Space.of(spec, scope.steps("--window", spec.window or str(usual_window)))
    training = scope.steps("--train-for", spec.train_for) if spec.train_for else None
    horizon = max(leads, default=0)
    _check(spec, scope, space.longest_window, horizon, training)
    resources = tuning.Resources(spec.cpus_per_trial, spec.gpus_per_trial, spec.max_concurrent)
    resources.check()
    parallel.check_workers(spec.workers or 0)

    with context.stage("reading"):
        network = DistributedPanel.load(scope)
        others, known_ahead = _further_inputs(spec, context, network, plan)
        tuned = plan.predictor if plan else None
        every_group = groups.groups_of(spec, network, others, tuned, max(len(leads), 1))
    folder = Folder.of(context.store, context.name, context.fingerprint)
    buffer = space.longest_window + horizon
    case = Case(
        groups=every_group,
        sample=groups.sample_of(spec, every_group),
        splitter=NestedCrossValidation(spec.folds, buffer) if spec.folds > 1 else LaterInTime(),
        variable=scope.variable,
        leads=leads,
        context=layout.Context(usual_window, "week" in spec.context, "related" in spec.context),
        known_ahead=known_ahead,
        most_scored=_most_scored(spec, leads),
        longest_window=space.longest_window,
        training_readings=training,
        plan_models=plan.baselines() if plan else {},
        virtual_inputs=groups.virtual_inputs(spec, network),
        places=places_of(scope.stations, None),
        seed=spec.seed,
        scratch=folder.scratch,
    )
    log = TrialLog(folder, spec.dataset, scope.variable)
    if log.rows:
        progress.say(f"Resuming, with {len(log.rows)} trials done.")
    trials = Trials(spec, case, space, log, _baselines(case, scope))

    with context.stage("trials"):
        trials.search(resources, context.work.id)
    with context.stage("finalists"):
        trials.follow_up()
        fitted = trials.train_in_parallel(spec.workers, network) if spec.workers else {}
    with context.stage("fitting"):
        entrants = trials.finalists(list(fitted))
        results = finalists.evaluated(case, entrants, fitted)
    folder.scratch.delete()

    models = [each.model for each in results if each.model]
    predictor = predictor_of([network, *others], scope.grid, models)
    predictor = replace(predictor, known_ahead=known_ahead)
    wanted = {c.station for c in plan.predictor.targets} if plan else network.station_stats.index
    return SweepResult(
        spec=spec,
        subject=Subject.of(scope),
        horizon=_spelled(leads, scope.step),
        trials=log.frame(*TrialKind),
        comparison=ModelComparison.joined([each.comparison for each in results if each.comparison]),
        losses=finalists.joined_losses(results, [entrant.method for entrant in entrants]),
        by_lead=pd.concat(each.by_lead for each in results),
        failures={name: error for each in results for name, error in each.failures.items()},
        left_out=sorted(set(wanted) - {channel.station for channel in predictor.targets}),
        kept=plan.stored.kept if plan else None,
        criteria=plan.stored.criteria if plan else None,
        untrusted=plan.untrusted if plan else [],
        tensorboard=folder.logs.uri,
        stations=scope.stations,
        predictor=plan.renewed(predictor) if plan else predictor,
    )


def _leads(spec: Sweep, scope: Scope) -> tuple[int, ...]:
    """Return the leads that `--horizon` names, in steps."""
    ends = [scope.steps("--horizon", end) for end in (spec.horizon or "1").split("..")]
    if ends[0] > ends[-1]:
        raise UserError(f"--horizon {spec.horizon} must name its shorter lead first.")
    if ends[-1] - ends[0] >= _MOST_LEADS:
        raise UserError(
            f"--horizon {spec.horizon} has over {_MOST_LEADS} leads. Shorten it, or use a longer "
            "--step."
        )
    return tuple(range(ends[0], ends[-1] + 1))


def _spelled(leads: tuple[int, ...], step: int) -> str | None:
    """Return one lead as a duration, and a range with both ends in the unit of the step."""
    if len(leads) < 2:
        return format_duration(leads[0] * step) if leads else None
    count, unit = re.split(r"(?<=\d)(?=[a-z])", format_duration(step))
    return "..".join(f"{lead * float(count):g}{unit}" for lead in (leads[0], leads[-1]))


def _further_inputs(
    spec: Sweep, context: Context, network: DistributedPanel, plan: TunedPlan | None
) -> tuple[list[DistributedPanel], tuple[str, ...]]:
    """Read the other variables that the models take, and name those that are known ahead."""
    names = [*spec.inputs, *spec.future]
    if plan:
        names = sorted({c.variable for c in plan.predictor.inputs} - {network.scope.variable})
    elif spec.inputs == further_inputs.ALL:
        names = list(spec.inputs)
    others = further_inputs.load(names, spec, context, [network])
    loaded = {folded(other.scope.variable): other.scope.variable for other in others}
    for name in spec.future:
        if folded(variable(name).name) not in loaded:
            further_inputs.load([name], spec, context, [network])  # which says why
    return others, tuple(loaded[folded(variable(name).name)] for name in spec.future)


def _most_scored(spec: Sweep, leads: tuple[int, ...]) -> int:
    if CHRONOS in spec.models:
        return _SCORED_WITH_CHRONOS
    return _SCORED if len(leads) > 1 else 0


def _baselines(case: Case, scope: Scope) -> list[Config]:
    """Return the models that a trial must beat. Ridge regression reads what the trials do."""
    if case.plan_models:
        return list(map(Config, case.plan_models))
    is_range = len(case.leads) > 1
    naive = [each for each in NAIVE if not each.period or (is_range and each.period > scope.step)]
    ridge = Config("ridge", window=case.longest_window)
    return [*(Config(model.name, window=1) for model in naive), ridge]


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
    if CHRONOS in spec.models:
        require_extra("chronos", "chronos", f"The model {CHRONOS}")
        if scope.kind.circular:
            raise UserError(f"{CHRONOS} cannot forecast a direction. Leave it out of --models.")
    virtual = [source.virtual for source in map(Source.of, spec.train_from) if source.virtual]
    require_positions(candidates(virtual), places_of(scope.stations, None))
