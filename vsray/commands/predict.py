"""Predict: a run's estimates for new readings. It knows the run's predictor and nothing else."""

from collections.abc import Iterator

import pandas as pd
import pyarrow as pa

from vsray.data import output
from vsray.data.new_readings import gathered, on_grid, trusted
from vsray.evaluation import metrics
from vsray.modelling.predictor import Predictor
from vsray.network import clock
from vsray.network.panel import Panel
from vsray.report import prediction
from vsray.results.outcome import Outcome, jsonable
from vsray.results.prediction import Prediction
from vsray.specs import Predict
from vsray.store.root import Store
from vsray.store.runs import Run


def predict(spec: Predict, store: Store) -> Outcome:
    predictor = trusted(Run.open(store, spec.run).predictor(spec.model), spec)
    asked = clock.Period.parse(spec.start, spec.end, predictor.zone)
    readings = gathered(spec, store, predictor, asked)
    panel, start, masked = on_grid(readings, asked)
    scores: list[pd.DataFrame] = []
    rows, frame = output.deliver(_pieces(predictor, panel, start, scores), spec.output)

    inputs = panel[start:].take(predictor.inputs)
    absent = pd.Series(1 - inputs.mask.mean(axis=0), inputs.stations).groupby(level=0).mean()
    first, last = clock.iso(inputs.grid.instants[[0, -1]], predictor.zone)
    sensors = pd.concat(scores)
    result = Prediction(
        run=spec.run,
        output=spec.output,
        rows=rows,
        first=first,
        last=last,
        step=clock.format_duration(predictor.step),
        silent=absent[absent > 0].to_dict(),
        masked=masked,
        unknown_stations=sorted(readings.unknown),
        outside=int(sensors.pop("outside").sum()),
        sensors=sensors,
        notes=readings.notes,
    )
    return Outcome(prediction.lines(result), jsonable(result.summary()), frame)


def _pieces(
    predictor: Predictor, panel: Panel, start: int, scores: list[pd.DataFrame]
) -> Iterator[pa.Table]:
    """Yield the estimates as long tables, and add to `scores` those against any real readings."""
    for part, estimates in zip(predictor.parts, predictor.predict(panel, start), strict=True):
        truth = panel[start:].take(estimates.value.channels)
        score = metrics.score(estimates.value, truth)
        score["variable"] = [channel.variable for channel in truth.channels]
        score["coverage"] = metrics.coverage(estimates, truth)
        score.loc[score.index.isin(predictor.namesakes), "readings"] = 0
        inputs = panel[start:].take(part.inputs).values
        least, most = predictor.range_of(part)
        outside = ((inputs < least) | (inputs > most)).any(axis=1)
        scores.append(score.assign(outside=outside.sum()))
        table = output.long(estimates)
        yield table.append_column("outside", pa.array(outside)) if predictor.ranges else table
