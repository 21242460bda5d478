"""The whole procedure, run on the record up to each of its last years and scored on that year."""

from dataclasses import replace

import pandas as pd

from vsray.data.channels import panels_of
from vsray.data.context import Context
from vsray.engine import tasks
from vsray.errors import UserError
from vsray.evaluation.verdicts import GRADES, Verdict
from vsray.modelling import scoring
from vsray.modelling.predictor import CalibratedModel, aged
from vsray.modelling.promise import Promise
from vsray.network import clock
from vsray.network.clock import MONTH, Grid
from vsray.network.panel import Panel
from vsray.plans.stored_plan import StoredPlan
from vsray.results.selection import Backtest
from vsray.specs import Select
from vsray.studies.select.planning import Plan, chosen, planned

_SHORTEST_RECORD = 9 * MONTH  # before a year that is tested


def backtests(request: Select, context: Context, plan: Plan) -> list[Backtest]:
    """Make the plan again as it would have been made before each year, the earliest first."""
    grid = plan.scope.grid
    results = []
    for rows in _years(grid)[-request.backtests :] if request.backtests else ():
        end, first, last = clock.iso(
            [grid.edges[rows.start] - 1, *grid.instants[[rows.start, rows.stop - 1]]], grid.zone
        )
        try:
            _check_blind(request, context, int(grid.edges[rows.start]))
            apart = replace(context, counts={})
            earlier = planned(chosen(request.model_copy(update={"end": end}), apart), apart)
        except UserError as error:  # such as a required station that did not exist yet
            results.append(Backtest(first, last, pd.DataFrame(), refusal=str(error)))
        else:
            results.append(Backtest(first, last, _scores(earlier, plan, rows)))
    return results


def _check_blind(request: Select, context: Context, start: int) -> None:
    """Refuse a year if the plan to start from chose its stations with that year's readings."""
    if request.start_from:
        earlier = StoredPlan.open(context.store, request.start_from, "--start-from")
        if earlier.period.stop > start:
            raise UserError(f"The plan {earlier.name} has seen that year, so it would be no test.")


def _years(grid: Grid) -> list[slice]:
    """Return the rows of each year, counted back from the record's end, with enough before it."""
    end = clock.stamps(grid.edges[-1:], grid.zone).tz_localize(None)[0]
    count = (grid.edges[-1] - grid.edges[0] - _SHORTEST_RECORD) // (12 * MONTH)
    starts = pd.DatetimeIndex([end - pd.DateOffset(years=back) for back in range(count, 0, -1)])
    instants = clock.localize(starts.as_unit("us").asi8, grid.zone, skipped="shift_forward")
    rows = [*grid.rows(instants).tolist(), len(grid)]
    return list(map(slice, rows[:-1], rows[1:]))


def _scores(earlier: Plan, plan: Plan, rows: slice) -> pd.DataFrame:
    """Score an earlier plan's judged sensors on some rows of the readings that `plan` has."""
    tables = []
    for sensors in earlier.virtual:
        if not sensors.fits:
            continue
        promise = sensors.promise()
        models = [fit.model for fit in sensors.fits]
        panels = panels_of(plan.networks, [[*model.inputs, *model.targets] for model in models])
        refs = [
            tasks.submit(score, model, promise, panel, rows)
            for model, panel in zip(models, panels, strict=True)
        ]
        table = pd.concat(tasks.gather(refs, "Scoring an earlier plan"))
        expected = sensors.outlook.sensors
        most = GRADES[Verdict.REPLACEABLE].relative_mae
        table = table.assign(
            promised_close=expected["cautious_mae"] <= most * expected["record_mean"],
            stayed_close=table["relative_mae"] <= most,
        )
        tables.append(table[table["readings"] > 0].reset_index())
    return pd.concat(tables) if tables else pd.DataFrame()


def score(model: CalibratedModel, promise: Promise, panel: Panel, rows: slice) -> pd.DataFrame:
    estimates = aged(model.predict(panel[: rows.stop], rows.start), promise)
    truth = panel[rows].take(model.targets)
    return scoring.against_promise(estimates, truth, promise)
