"""The steps of a selection study."""

from dataclasses import replace

import numpy as np
import pandas as pd

from vsray.data.context import Context
from vsray.evaluation import limits
from vsray.evaluation.splits import shared_cuts
from vsray.network import gaps
from vsray.network.clock import iso
from vsray.results.base import Subject
from vsray.results.selection import Selection, VariableResult
from vsray.specs import Select
from vsray.studies.select import breakdown, curve, repairs, stability
from vsray.studies.select.backtest import backtests
from vsray.studies.select.planning import VirtualSensors, chosen, planned
from vsray.studies.select.tables import plan_table, sensor_table

_VALIDATION = {"station": "str", "variable": "str", "method": "str", "chosen": "bool", "mae": "f8"}
_FAILURES = {"failed": "str", "station": "str", "variable": "str", "before": "f4", "after": "f4"}


def run(request: Select, context: Context) -> Selection:
    choice = chosen(request, context)
    spec = choice.spec
    constraints = choice.constraints
    # These start first, since the longest of them would otherwise end the study on one core.
    other_sizes = curve.start(spec, choice.problems, constraints, choice.kept)
    resamples = stability.start(spec, choice.variables, choice.problems, choice.kept)
    plan = planned(choice, context)
    with context.stage("checking"):
        results = [_checked(spec, sensors, plan.kept) for sensors in plan.virtual]
        mean_errors, sizes = curve.collect(other_sizes, spec.selector)
        stations = plan.stations[["required", "silent"]].assign(
            chosen_share=stability.chosen_share(resamples),
            cost=np.nan if constraints.cost is None else constraints.cost,
        )
        stations = stations.join(repairs.weigh(plan.problems, plan.kept, constraints.permitted))

    first = plan.variables[0]
    subject = Subject.of(first.network.scope)
    if len(results) > 1:
        subject = replace(subject, variable=", ".join(result.name for result in results), unit="")
    grid = plan.scope.grid
    validation_from, test_from = iso(grid.instants[shared_cuts(len(grid))], grid.zone)
    sensors = pd.concat(result.sensors for result in results)
    failures = pd.concat(result.failures for result in results)
    return Selection(
        spec=spec,
        subject=subject,
        holidays=grid.holidays,
        validation_from=validation_from,
        test_from=test_from,
        plan=plan_table(plan.scope, sensors, stations, failures),
        variables=results,
        quick_curve=mean_errors,
        quick_sizes=sizes,
        pairs=max(first.areas, key=lambda area: len(area.sensors)).pairs,
        predictor=plan.predictor(),
        backtests=backtests(request, context, plan),
        earlier=constraints.earlier,
    )


def _checked(spec: Select, virtual: VirtualSensors, kept: set[str]) -> VariableResult:
    """Hold one variable's virtual sensors against its limits, and join the tables of its groups."""
    data = virtual.data
    fits = virtual.fits
    expected = virtual.outlook.sensors
    scores = _joined([fit.scores for fit in fits]).join(expected)
    at_limits = _joined([fit.outlook.at_limits for fit in fits])
    if len(at_limits):
        at_limits = limits.with_outlook(at_limits, expected["latest"], expected["next_upper"])
        columns = limits.by_station(at_limits)
        scores = scores.drop(columns=columns.columns, errors="ignore").join(columns)
    sums = [table for fit in fits for table in (fit.by_month, fit.outlook.sums)]
    validation = _joined([fit.validation for fit in fits], _VALIDATION)
    level = data.sensors.loc[validation["station"], "level"].to_numpy()
    validation["relative_mae"] = gaps.ratio(validation["mae"].to_numpy(), level)
    return VariableResult(
        name=data.variable,
        unit=data.network.scope.unit,
        limits=data.settings.limits,
        sensors=sensor_table(spec, data, kept, scores),
        growth=virtual.outlook.growth,
        at_limits=at_limits.assign(variable=data.variable),
        validation=validation,
        failures=_joined([fit.failures for fit in fits], _FAILURES),
        breakdown=breakdown.means(sums) if sums else pd.DataFrame(),
        excerpts=_joined([fit.excerpts for fit in fits]),
    )


def _joined(tables: list[pd.DataFrame], types: dict[str, str] | None = None) -> pd.DataFrame:
    """Join tables. Without any, return an empty one with columns of these types."""
    types = types or {}
    return pd.concat(tables) if tables else pd.DataFrame(columns=list(types)).astype(types)
