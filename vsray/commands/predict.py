"""Predict: a run's estimates for new readings. It knows the run's predictor and nothing else."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa

from vsray.data import output
from vsray.data.averages import check_average, with_period_columns
from vsray.data.forecast_issues import issues_of
from vsray.data.new_readings import gathered, on_grid, trusted
from vsray.errors import UserError
from vsray.evaluation.metrics import Estimates
from vsray.modelling import scoring
from vsray.modelling.means import means
from vsray.modelling.predictor import CalibratedModel, Predictor, aged
from vsray.network import Array, clock
from vsray.network.clock import Grid
from vsray.network.panel import Channel, Panel
from vsray.report import prediction
from vsray.results.outcome import Outcome, jsonable
from vsray.results.prediction import Prediction
from vsray.specs import Predict
from vsray.store.root import Store
from vsray.store.runs import Run

_WHOLE = 0.99  # of a period; a clock's change can cost a file an hour


def predict(spec: Predict, store: Store) -> Outcome:
    predictor = trusted(Run.open(store, spec.run).predictor(spec.model), spec)
    _check(spec, predictor)
    asked = clock.Period.parse(spec.start, spec.end, predictor.zone)
    readings = gathered(spec, store, predictor, asked)
    panel, start, masked = on_grid(readings, asked)
    issues = None
    if _by_issue(spec, predictor):
        issues, notes = issues_of(predictor, panel, start, spec.latest)
        readings.notes += notes
        panel = panel[: issues[-1] + predictor.horizon + 1]
        start = int(issues[0])
    grid = panel.grid[start:]
    periods = grid.periods(spec.average) if spec.average else None
    table = _Table(
        predictor,
        panel,
        start,
        periods,
        spec.with_measured,
        issues,
    )
    rows, frame = output.deliver(table.pieces(), spec.output)

    inputs = panel[start : len(panel.grid) - predictor.horizon].take(predictor.inputs)
    absent = pd.Series(1 - inputs.mask.mean(axis=0), inputs.stations).groupby(level=0).mean()
    first, last = clock.iso(grid.instants[[table.first_row, -1]], predictor.zone)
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
        knows_means=bool(predictor.promises),
        silent=absent[absent > 0].to_dict(),
        masked=masked,
        unknown_stations=sorted(readings.unknown),
        outside=int(sensors.pop("outside").sum()),
        sensors=sensors,
        by_year=pd.concat(table.by_year),
        notes=readings.notes,
    )
    return Outcome(prediction.lines(result), jsonable(result.summary()), frame)


def _by_issue(spec: Predict, predictor: Predictor) -> bool:
    """Tell whether the table says of each forecast when it was `issued`."""
    return spec.latest or len(predictor.leads) > 1 or bool(predictor.known_ahead)


def _check(spec: Predict, predictor: Predictor) -> None:
    check_average(spec.average, predictor.step)
    if spec.latest and not predictor.horizon:
        raise UserError(f"--latest is for a forecaster, and the run {spec.run} is none.")
    if _by_issue(spec, predictor) and (spec.average or spec.with_measured):
        raise UserError(
            "--average and --with-measured need one estimate for each step, and these forecasts "
            "go by when they were issued. Leave those options out."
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
    issues: Array | None
    """The rows to forecast from, if the table goes by those."""
    scores: list[pd.DataFrame] = field(default_factory=list)
    by_year: list[pd.DataFrame] = field(default_factory=list)

    @property
    def first_row(self) -> int:
        """How many rows after `start` the table begins."""
        return 0 if self.issues is None else self.predictor.leads[0]

    def pieces(self) -> Iterator[pa.Table]:
        yield from map(self._estimated, self.predictor.parts)
        if self.with_measured:
            yield self._measured()

    def _estimated(self, part: CalibratedModel) -> pa.Table:
        predictor = self.predictor
        promise = predictor.promise_of(part)
        fresh = part.predict(self.panel, self.start, self.issues)
        estimates = aged(fresh, promise)
        readings = self.panel[self.start :]
        truth = readings.take(part.targets)
        truth = truth.where(~np.isin(truth.stations, predictor.namesakes) & estimates.value.mask)
        inputs = readings.take(part.inputs).values
        least, most = predictor.range_of(part)
        outside = ((inputs < least) | (inputs > most)).any(axis=1)
        self.scores.append(scoring.scores(estimates, truth).assign(outside=outside.sum()))
        self.by_year.append(scoring.by_year(estimates, truth, promise))
        if self.issues is not None:
            return output.by_issue(estimates, self.issues - self.start, predictor.horizon)
        shown = means(part, fresh, promise, self.periods) if self.periods else estimates
        return self._long(shown, estimates.value, outside, "virtual")

    def _measured(self) -> pa.Table:
        """Return the readings of the estimated variables at the run's other stations."""
        targets = [channel.measured for channel in self.predictor.targets]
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
            table = with_period_columns(table, steps, self.periods, self.predictor.targets)
        if self.with_measured:
            table = table.append_column("source", pa.array([source] * len(table), pa.string()))
        return table
