"""Predict: a run's estimates for new readings. It knows the run's predictor and nothing else."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa

from vsray.errors import UserError, listing
from vsray.evaluation import metrics
from vsray.modelling.predictor import Predictor
from vsray.network import clock
from vsray.network.clock import Grid, Period, format_duration
from vsray.network.panel import Panel
from vsray.store.root import Store
from vsray.store.runs import Run
from vsray.studies import output
from vsray.studies.arrivals import Arrivals, checked_panel, from_dataset, from_files, warm_up
from vsray.studies.outcome import Outcome, jsonable
from vsray.studies.specs import Predict


def predict(spec: Predict, store: Store) -> Outcome:
    output.check_destination(spec.output, spec.files)
    predictor = Run.open(store, spec.run).predictor()
    _check_trust(predictor, spec)
    asked = Period.parse(spec.start, spec.end, predictor.zone)
    arrivals = (
        from_files(spec, predictor) if spec.files else from_dataset(spec, store, predictor, asked)
    )
    first, last = max(arrivals.first, asked.start), min(arrivals.last, asked.stop - 1)
    if first > last:
        raise UserError(
            "The input has no times"
            + " between --start and --end" * bool(spec.start or spec.end)
            + "."
        )
    step, zone = predictor.step, predictor.zone
    earliest = max(arrivals.first, first - warm_up(predictor))
    grid = Grid.spanning(earliest, last + predictor.horizon * step, step, zone)
    panel, masked = checked_panel(arrivals, grid)
    start = int(grid.rows(np.array(first)))
    scores: list[pd.DataFrame] = []
    rows, frame = output.deliver(_pieces(predictor, panel, start, scores), spec.output)
    return _outcome(spec, arrivals, panel[start:], masked, pd.concat(scores), rows, frame)


def _check_trust(predictor: Predictor, spec: Predict) -> None:
    for name in {name for part in predictor.parts for name in part.fitted.own_code}:
        if name not in spec.trust:
            raise UserError(
                f"The run {spec.run} uses the model {name}, and opening a run executes no code by "
                f"itself. If you know that code, add --trust {name}."
            )


def _pieces(
    predictor: Predictor, panel: Panel, start: int, scores: list[pd.DataFrame]
) -> Iterator[pa.Table]:
    """The estimates as long tables. Each part's scores against any real readings go into
    `scores`."""
    for estimates in predictor.predict(panel, start):
        truth = panel[start:].take(estimates.value.channels)
        score = metrics.score(estimates.value, truth).assign(
            variable=[channel.variable for channel in truth.channels],
            coverage=metrics.coverage(estimates, truth),
        )
        score.loc[score.index.isin(predictor.namesakes), "readings"] = 0
        scores.append(score)
        yield output.long(estimates)


def _outcome(
    spec: Predict,
    arrivals: Arrivals,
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
