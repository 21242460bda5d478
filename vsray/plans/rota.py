"""Rota: which retired site each portable unit visits on which days, and what that should gain."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from vsray.data import output
from vsray.data.blocks import DistributedPanel
from vsray.data.context import Context
from vsray.data.scope import Scope
from vsray.engine import tasks
from vsray.errors import UserError, unknown
from vsray.evaluation import metrics
from vsray.evaluation.eligibility import TO_REFIT
from vsray.evaluation.splitters import RollingOrigins
from vsray.methods import visits
from vsray.modelling.evaluation import evaluate
from vsray.modelling.models import PROFILE, single
from vsray.modelling.problem import Problem
from vsray.modelling.steadying import FEWEST_PEERS
from vsray.network import Array
from vsray.network.clock import DAY, format_duration, parse_duration
from vsray.network.panel import Panel
from vsray.network.variables import folded
from vsray.plans.stored_plan import StoredPlan
from vsray.results.base import Subject
from vsray.results.outcome import Outcome
from vsray.results.rota import PlannedRota
from vsray.specs import Rota, View
from vsray.store.root import Store

_FORWARD = "first 35%"
_BACKWARD = "last 35%"


def run(spec: Rota, context: Context) -> PlannedRota:
    plan = StoredPlan.open(context.store, spec.run, "rota")
    name = _variable(spec, plan)
    days = _visit_days(spec, plan.predictor.step)
    sensors = plan.sensors.xs(name, level="variable")
    sites = list(sensors.sort_values("mae", ascending=False, kind="stable").index)
    if spec.units >= len(sites):
        raise UserError(
            f"{plan.name} retires {len(sites):,} sites of {name}, so --units {spec.units} could "
            "simply stay there. Keep more stations instead."
        )
    view = View(
        dataset=context.dataset.name,
        start=plan.subject.first,
        end=plan.subject.last,
        holidays=plan.predictor.holidays,
    )
    scope = Scope.of(context.dataset, name, view, plan.subject.step)
    with context.stage("reading"):
        network = DistributedPanel.load(scope)
    with context.stage("backtest"):
        errors = _backtest(plan, network, sites, spec.units, days)
    described = sensors.filter(["name", "latitude", "longitude"]).dropna(axis=1, how="all")
    return PlannedRota(
        subject=Subject.of(scope),
        plan=plan.name,
        units=spec.units,
        visit_days=days,
        sites=len(sites),
        visits=_dated(spec, plan, sites, days).join(described, on="station"),
        errors=errors,
        fixed_gain=_fixed_gain(plan, spec.units),
    )


def write(spec: Rota, outcome: Outcome, store: Store) -> Outcome:
    table = pa.Table.from_pandas(outcome.table("rota"), preserve_index=False)
    rows, _ = output.deliver([table], spec.output)
    return outcome.told(f"Wrote {rows:,} visits to {spec.output}.", output=spec.output)


def _variable(spec: Rota, plan: StoredPlan) -> str:
    estimated = {folded(each.variable): each.variable for each in plan.predictor.targets}
    if spec.variable is None:
        return next(name for name in plan.variables if folded(name) in estimated)
    if folded(spec.variable) not in estimated:
        raise unknown("variable of that plan named", spec.variable, estimated.values())
    return estimated[folded(spec.variable)]


def _visit_days(spec: Rota, step: int) -> int:
    length = parse_duration(spec.visit)
    if length % DAY:
        raise UserError(f"--visit must be whole days, as 2d, but is {spec.visit}.")
    readings = length // step
    can_retrain = length < visits.CAMPAIGN or readings >= TO_REFIT.readings
    if not (visits.is_long_enough(readings, step) and can_retrain):
        raise UserError(
            f"--visit {spec.visit} has too few readings for `refit`, at one every "
            f"{format_duration(step)}. Make it longer."
        )
    return length // DAY


def _dated(spec: Rota, plan: StoredPlan, sites: list[str], days: int) -> pd.DataFrame:
    """Return a row for each visit. The sites with the largest errors come first."""
    first = pd.Timestamp(plan.subject.last[:10]) + pd.Timedelta(days=1)
    if spec.start:
        first = pd.Timestamp(spec.start).tz_localize(None).normalize()
    turns = visits.in_turn(len(sites), spec.units, max(spec.days // days, 1))
    begins = pd.date_range(first, periods=len(turns), freq=f"{days}D").repeat(spec.units)
    return pd.DataFrame(
        {
            "first_day": begins.strftime("%Y-%m-%d"),
            "last_day": (begins + pd.Timedelta(days=days - 1)).strftime("%Y-%m-%d"),
            "unit": np.tile(np.arange(1, spec.units + 1), len(turns)),
            "station": np.array(sites, object)[turns.ravel()],
        }
    )


def _backtest(
    plan: StoredPlan, network: DistributedPanel, sites: list[str], units: int, days: int
) -> pd.DataFrame:
    """Return each site's `mae` in the backtest, and its `visited_mae` with a rota."""
    grid = network.scope.grid
    measuring = set(network.station_stats.index)
    turns = visits.in_turn(len(sites), units, len(grid) // grid.steps_in(days * DAY) + 1)
    numbers = {site: np.nonzero(turns == number)[0] for number, site in enumerate(sites)}
    groups = []
    for part in plan.predictor.of_variable(network.scope.variable).parts:
        same = [each.station for each in part.inputs if each.variable == network.scope.variable]
        if targets := [each.station for each in part.targets if each.station in measuring]:
            groups.append((sorted(measuring.intersection(same)), targets))
    blocks = network.regrouped([inputs + targets for inputs, targets in groups])
    refs = [
        tasks.submit(backtest_group, block.panel, {site: numbers[site] for site in targets}, days)
        for block, (_, targets) in zip(blocks, groups, strict=True)
    ]
    return pd.concat(tasks.gather(refs, "Trying the rota on the record")).dropna()


def backtest_group(panel: Panel, turns: dict[str, Array], days: int) -> pd.DataFrame:
    """Fit a quick model on each end of the record, and let visits correct it through the rest.

    `turns` has for each target the numbers of the visits that go to it.
    """
    inputs = panel.at([station for station in panel.stations if station not in turns])
    quick = single("ridge-robust" if len(inputs.channels) >= FEWEST_PEERS else "ridge")
    model = quick if inputs.channels else PROFILE
    evaluation = evaluate(Problem(inputs, panel.at(list(turns))), [model], RollingOrigins())
    tables = [pd.DataFrame(columns=["mae", "visited_mae"], dtype=float)]
    for fold in (fold for fold in evaluation.test if fold.name in (_FORWARD, _BACKWARD)):
        estimate = fold.member_estimate(model)
        # A change of level is as likely before a stretch as after it, so time may run backwards.
        order = slice(None, None, 1 if fold.name == _FORWARD else -1)
        corrected = _visited(estimate, fold.truth, order, list(turns.values()), days)
        errors = {
            "mae": metrics.mae(estimate, fold.truth),
            "visited_mae": metrics.mae(corrected, fold.truth),
        }
        tables.append(pd.DataFrame(errors, fold.truth.stations))
    return pd.concat(tables).groupby(level=0).mean()


def _visited(estimate: Panel, truth: Panel, order: slice, turns: list[Array], days: int) -> Panel:
    """Return the estimates as the visits correct them, with the steps taken in this `order`."""
    day = truth.grid.calendar[0][order]
    elapsed = np.abs(day - day[0])
    values = np.empty_like(estimate.values)
    for column, numbers in enumerate(turns):
        starts, stops = np.searchsorted(elapsed, [days * numbers, days * (numbers + 1)])
        values[order, column] = visits.visited(
            estimate.values[order, column],
            truth.values[order, column],
            list(map(slice, starts, stops)),
            truth.grid.step,
            truth.variables[0],
        )
    return replace(estimate, values=values)


def _fixed_gain(plan: StoredPlan, units: int) -> float:
    """Return the share by which as many more fixed sensors lower the error, by the plan's curve."""
    if "curve.parquet" not in plan.run.manifest.files:
        return np.nan
    curve = plan.run.table("curve")
    own = curve[curve["selector"] == plan.run.manifest.spec["selector"]].sort_values("kept")
    if own.empty:
        return np.nan
    sizes = np.log([len(plan.kept), len(plan.kept) + units])
    errors = own["relative_mae" if len(plan.variables) > 1 else "mae"]
    now, then = np.interp(sizes, np.log(own["kept"]), errors, left=np.nan, right=np.nan)
    return float(1 - then / now)
