"""Predict: a run's estimates for new readings. It knows the run's predictor and nothing else."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from vsray.data import output
from vsray.data.new_readings import gathered, on_grid, trusted
from vsray.errors import UserError
from vsray.evaluation.metrics import Estimates
from vsray.modelling import scoring
from vsray.modelling.means import means
from vsray.modelling.predictor import CalibratedModel, Predictor, aged
from vsray.network import Array, clock
from vsray.network.clock import CALENDAR_PERIODS, Grid
from vsray.network.panel import Channel, Panel
from vsray.network.variables import variable
from vsray.report import prediction
from vsray.results.outcome import Outcome, jsonable
from vsray.results.prediction import Prediction
from vsray.specs import Predict
from vsray.store.root import Store
from vsray.store.runs import Run

_WHOLE = 0.99  # of a period; a clock's change can cost a file an hour


def predict(spec: Predict, store: Store) -> Outcome:
    predictor = trusted(Run.open(store, spec.run).predictor(spec.model), spec)
    _check_average(spec.average, predictor.step)
    asked = clock.Period.parse(spec.start, spec.end, predictor.zone)
    readings = gathered(spec, store, predictor, asked)
    panel, start, masked = on_grid(readings, asked)
    grid = panel.grid[start:]
    periods = grid.periods(spec.average) if spec.average else None
    table = _Table(predictor, panel, start, periods, spec.with_measured)
    rows, frame = output.deliver(table.pieces(), spec.output)

    inputs = panel[start:].take(predictor.inputs)
    absent = pd.Series(1 - inputs.mask.mean(axis=0), inputs.stations).groupby(level=0).mean()
    first, last = clock.iso(grid.instants[[0, -1]], predictor.zone)
    sensors = pd.concat(table.scores)
    result = Prediction(
        run=spec.run,
        output=spec.output,
        rows=rows,
        first=first,
        last=last,
        step=clock.format_duration(predictor.step),
        average=spec.average,
        partial=_partial(grid, periods) if periods else [],
        is_plan=bool(predictor.promises),
        silent=absent[absent > 0].to_dict(),
        masked=masked,
        unknown_stations=sorted(readings.unknown),
        outside=int(sensors.pop("outside").sum()),
        sensors=sensors,
        by_year=pd.concat(table.by_year),
        notes=readings.notes,
    )
    return Outcome(prediction.lines(result), jsonable(result.summary()), frame)


def _check_average(average: str | None, step: int) -> None:
    if not average:
        return
    if average in CALENDAR_PERIODS:
        fits = CALENDAR_PERIODS[average][1] > step
    else:
        fits = clock.parse_duration(average) % step == 0
    if not fits:
        raise UserError(
            f"--average {average} must be a multiple of the run's step, "
            f"{clock.format_duration(step)}, and no shorter than it."
        )


def _partial(grid: Grid, periods: Grid) -> list[str]:
    """Return the starts of the periods that the grid covers only in part."""
    covered = np.bincount(periods.rows(grid.instants), np.diff(grid.edges))
    return clock.iso(periods.instants[covered < _WHOLE * np.diff(periods.edges)], grid.zone)


@dataclass(frozen=True)
class _Table:
    """The table is made part by part, which also gathers the scores against any real readings."""

    predictor: Predictor
    panel: Panel
    start: int
    periods: Grid | None
    with_measured: bool
    scores: list[pd.DataFrame] = field(default_factory=list)
    by_year: list[pd.DataFrame] = field(default_factory=list)

    def pieces(self) -> Iterator[pa.Table]:
        yield from map(self._estimated, self.predictor.parts)
        if self.with_measured:
            yield self._measured()

    def _estimated(self, part: CalibratedModel) -> pa.Table:
        predictor = self.predictor
        promise = predictor.promise_of(part)
        fresh = part.predict(self.panel, self.start)
        estimates = aged(fresh, promise)
        readings = self.panel[self.start :]
        truth = readings.take(part.targets)
        truth = truth.where(~np.isin(truth.stations, predictor.namesakes))
        inputs = readings.take(part.inputs).values
        least, most = predictor.range_of(part)
        outside = ((inputs < least) | (inputs > most)).any(axis=1)
        self.scores.append(scoring.scores(estimates, truth).assign(outside=outside.sum()))
        self.by_year.append(scoring.by_year(estimates, truth, promise))
        shown = means(fresh, promise, self.periods) if self.periods else estimates
        return self._long(shown, estimates.value, outside, "virtual")

    def _measured(self) -> pa.Table:
        """Return the readings of the estimated variables at the run's other stations."""
        targets = self.predictor.targets
        channels = [
            Channel(station, name)
            for name in sorted({target.variable for target in targets})
            for station in sorted(self.predictor.quality_baselines.get(name, ()))
        ]
        readings = self.panel[self.start :].take(sorted(set(channels) - set(targets)))
        shown = readings.means(self.periods) if self.periods else readings
        no_bound = np.full_like(shown.values, np.nan)
        inside = np.zeros(len(readings.grid), bool)
        return self._long(Estimates(shown, no_bound, no_bound), readings, inside, "measured")

    def _long(self, shown: Estimates, steps: Panel, outside: Array, source: str) -> pa.Table:
        """Return what is `shown` as a long table. `steps` has the values before any averaging."""
        table = output.long(shown)
        if self.predictor.ranges:
            rows = shown.value.grid.rows(steps.grid.instants)
            marked = np.tile(np.bincount(rows, outside) > 0, len(steps.channels))
            table = table.append_column("outside", pa.array(marked))
        if self.periods:
            capture = steps.capture(self.periods).T.ravel().round(4)
            table = table.append_column("capture", pa.array(capture))
            if any(_is_flow(target.variable) for target in self.predictor.targets):
                table = _with_daily_flows(table, steps)
        if self.with_measured:
            table = table.append_column("source", pa.array([source] * len(table), pa.string()))
        return table


def _is_flow(name: str) -> bool:
    return variable(name).unit in ("vehicles/h", "people/h")


def _with_daily_flows(table: pa.Table, steps: Panel) -> pa.Table:
    """Add a mean hourly flow as a daily one, which over a year is the average daily traffic."""
    hours = [24 if _is_flow(channel.variable) else np.nan for channel in steps.channels]
    by_row = np.repeat(np.array(hours, np.float32), len(table) // max(len(hours), 1))
    for name, column in {"daily": "value", "daily_lower": "lower", "daily_upper": "upper"}.items():
        daily = pc.multiply(table[column], pa.array(by_row, from_pandas=True))
        table = table.append_column(name, daily)
    return table
