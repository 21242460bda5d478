"""Predict: a run's estimates for new readings. It knows the run's predictor and nothing else."""

from collections.abc import Iterator

import pandas as pd
import pyarrow as pa

from vsray.data import output
from vsray.data.new_readings import NewReadings, gathered, on_grid, trusted
from vsray.errors import listing
from vsray.evaluation import metrics
from vsray.modelling.predictor import Predictor
from vsray.network import clock
from vsray.network.clock import format_duration
from vsray.network.panel import Panel
from vsray.results.outcome import Outcome, jsonable
from vsray.specs import Predict
from vsray.store.root import Store
from vsray.store.runs import Run


def predict(spec: Predict, store: Store) -> Outcome:
    predictor = trusted(Run.open(store, spec.run).predictor(spec.model), spec)
    asked = clock.Period.parse(spec.start, spec.end, predictor.zone)
    arrivals = gathered(spec, store, predictor, asked)
    panel, start, masked = on_grid(arrivals, asked)
    scores: list[pd.DataFrame] = []
    rows, frame = output.deliver(_pieces(predictor, panel, start, scores), spec.output)
    return _outcome(spec, arrivals, panel[start:], masked, pd.concat(scores), rows, frame)


def _pieces(
    predictor: Predictor, panel: Panel, start: int, scores: list[pd.DataFrame]
) -> Iterator[pa.Table]:
    """The estimates as long tables. Each part's scores against any real readings go into
    `scores`."""
    for part, estimates in zip(predictor.parts, predictor.predict(panel, start), strict=True):
        truth = panel[start:].take(estimates.value.channels)
        score = metrics.score(estimates.value, truth).assign(
            variable=[channel.variable for channel in truth.channels],
            coverage=metrics.coverage(estimates, truth),
        )
        score.loc[score.index.isin(predictor.namesakes), "readings"] = 0
        given, (least, most) = panel[start:].take(part.inputs).values, predictor.range_of(part)
        outside = ((given < least) | (given > most)).any(axis=1)
        scores.append(score.assign(outside=outside.sum()))
        table = output.long(estimates)
        yield table.append_column("outside", pa.array(outside)) if predictor.ranges else table


def _outcome(
    spec: Predict,
    arrivals: NewReadings,
    panel: Panel,
    masked: int,
    scores: pd.DataFrame,
    rows: int,
    frame: pd.DataFrame | None,
) -> Outcome:
    predictor, grid = arrivals.predictor, panel.grid
    inputs = panel.take(predictor.inputs)
    absent = pd.Series(1 - inputs.mask.mean(axis=0), inputs.stations).groupby(level=0).mean()
    silent = absent[absent > 0].to_dict()
    first, last = clock.iso(grid.instants[[0, -1]], grid.zone)
    lines = [
        f"Estimated {len(scores):,} sensors from {first} to {last}, every "
        f"{format_duration(grid.step)}: "
        f"{rows:,} rows" + f" in {spec.output}" * bool(spec.output) + "."
    ]
    data = {"run": spec.run, "rows": rows, "output": spec.output, "first": first, "last": last}
    data |= {"silent": silent, "masked": masked, "unknown_stations": sorted(arrivals.unknown)}
    if silent:
        worst = sorted(silent, key=lambda station: -silent[station])
        shares = listing(f"{station} ({silent[station]:.1%})" for station in worst)
        lines.append(f"The intervals are wider where inputs are missing: {shares}.")
    if outside := int(scores.pop("outside").sum()):
        lines.append(
            f"At {outside:,} steps an input lies outside the range of the collocation, so the "
            "stated error does not hold there. The column `outside` marks them."
        )
        data["outside"] = outside
    if masked:
        lines.append(f"{masked:,} readings were invalid, and were not used.")
    if arrivals.unknown:
        lines.append(
            f"Ignored {len(arrivals.unknown):,} unknown stations: "
            f"{listing(sorted(arrivals.unknown))}."
        )
    scored = scores[scores["readings"] > 0]
    for name, own in scored.groupby("variable"):
        lines.append(
            f"Against real readings of {name} at {len(own):,} of them, the MAE is "
            f"{own['mae'].mean():.3g} and the intervals hold {own['coverage'].mean():.0%}."
        )
    if len(scored):
        data |= {
            "coverage": scored["coverage"].mean(),
            "scores": scored.reset_index().to_dict("records"),
        }
    if scored["variable"].nunique() == 1:
        data["mae"] = scored["mae"].mean()
    return Outcome(lines + arrivals.notes, jsonable(data | {"notes": arrivals.notes}), frame)
