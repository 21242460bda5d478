"""Predict: a run's estimates for new readings. It knows the run's predictor and nothing else."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow as pa

from vsray.errors import UserError, listing
from vsray.evaluation import metrics
from vsray.locations import Location
from vsray.methods.quality import checks
from vsray.modelling.predictor import Predictor
from vsray.network import clock
from vsray.network.clock import NO_TIME, Grid, Period, format_duration
from vsray.network.panel import Panel
from vsray.network.readings import INVALID, SET_ASIDE, Readings, Stretch
from vsray.network.variables import folded
from vsray.sources import files, formats, reader
from vsray.sources.account import Account
from vsray.sources.options import ReadOptions
from vsray.store import shards
from vsray.store.datasets import Dataset
from vsray.store.root import Store
from vsray.store.runs import Run
from vsray.studies import output
from vsray.studies.outcome import Outcome, jsonable
from vsray.studies.specs import Predict


@dataclass
class Arrivals:
    """New readings, gathered for a predictor."""

    predictor: Predictor
    parts: dict[str, list[Readings]] = field(default_factory=lambda: defaultdict(list))
    unknown: set[str] = field(default_factory=set)
    by_hand: dict[str, list[Stretch]] = field(default_factory=dict)
    first: int = Period.stop
    last: int = Period.start
    """The span of the input, blank rows included."""

    def add(self, readings: Readings, variable: str) -> None:
        timed = readings.time[readings.time != NO_TIME]
        self.first, self.last = (
            int(timed.min(initial=self.first)),
            int(timed.max(initial=self.last)),
        )
        readings = readings[(readings.reason < SET_ASIDE) & ~np.isnan(readings.value)]
        self.unknown |= set(readings.reporting) - set(self.predictor.stations)
        self.parts[variable].append(readings.at(set(self.predictor.stations)))


def predict(spec: Predict, store: Store) -> Outcome:
    output.check_destination(spec.output, spec.files)
    predictor = Run.open(store, spec.run).predictor()
    _check_trust(predictor, spec)
    asked = Period.parse(spec.start, spec.end, predictor.zone)
    arrivals = (
        _from_files(spec, predictor) if spec.files else _from_dataset(spec, store, predictor, asked)
    )
    first, last = max(arrivals.first, asked.start), min(arrivals.last, asked.stop - 1)
    if first > last:
        raise UserError(
            "The input has no times"
            + " between --start and --end" * bool(spec.start or spec.end)
            + "."
        )
    step, zone = predictor.step, predictor.zone
    warm_up = max(arrivals.first, first - _warm_up(predictor))
    grid = Grid.spanning(warm_up, last + predictor.horizon * step, step, zone)
    panel, masked = _panel(arrivals, grid)
    start = int(grid.rows(np.array(first)))
    scores: list[pd.DataFrame] = []
    rows, frame = output.deliver(_pieces(predictor, panel, start, scores), spec.output)
    return _outcome(spec, arrivals, panel[start:], masked, pd.concat(scores), rows, frame)


def _warm_up(predictor: Predictor) -> int:
    return (predictor.memory + 1) * predictor.step + checks.MEMORY


def _check_trust(predictor: Predictor, spec: Predict) -> None:
    for name in {name for part in predictor.parts for name in part.fitted.own_code}:
        if name not in spec.trust:
            raise UserError(
                f"The run {spec.run} uses the model {name}, and opening a run executes no code by "
                f"itself. If you know that code, add --trust {name}."
            )


def _from_files(spec: Predict, predictor: Predictor) -> Arrivals:
    variables = {folded(name): name for name in predictor.habits}
    defaults = dict(predictor.reading)
    defaults |= {"variable": min(predictor.habits)} if len(predictor.habits) == 1 else {}
    options = ReadOptions.model_validate(
        defaults | spec.reading().model_dump(exclude_defaults=True)
    )
    arrivals = Arrivals(predictor)
    with TemporaryDirectory() as folder:
        for layout in formats.layouts(files.expand(spec.files, Location(folder)), options)[0]:
            for readings in reader.read(layout, Account()):
                if name := variables.get(folded(readings.variable)):
                    arrivals.add(readings, name)
    if not arrivals.parts:
        raise UserError(
            f"There is no {listing(variables.values())} in "
            f"{listing(map(files.public, spec.files))}."
        )
    return arrivals


def _from_dataset(spec: Predict, store: Store, predictor: Predictor, asked: Period) -> Arrivals:
    dataset, arrivals = Dataset.open(store, spec.dataset or ""), Arrivals(predictor)
    period = Period(max(asked.start - _warm_up(predictor), Period.start), asked.stop)
    present = [name for name in predictor.habits if folded(name) in map(folded, dataset.variables)]
    for name in present or predictor.habits:
        stored = dataset.variable(name)
        arrivals.by_hand[name] = dataset.stretches(stored)
        for shard in dataset.shard_files(stored, period).values():
            arrivals.add(shards.read(shard, stored, period), name)
        # The dataset's own span counts, even where the period begins or ends in an outage.
        span = dataset.span(stored)
        arrivals.first = min(arrivals.first, max(span.start, period.start))
        arrivals.last = max(arrivals.last, min(span.stop, period.stop) - 1)
    return arrivals


def _panel(arrivals: Arrivals, grid: Grid) -> tuple[Panel, int]:
    """The readings that pass the checks, and how many do not."""
    predictor, masked = arrivals.predictor, 0
    panels = [Panel(grid, (), np.empty((len(grid), 0), np.float32))]
    for name in list(arrivals.parts):
        readings = Readings.joined(name, arrivals.parts.pop(name)).latest()
        readings, _ = checks.Screen(by_hand=arrivals.by_hand.get(name, ())).apply(
            readings, predictor.habits[name]
        )
        masked += int((readings.reason >= INVALID).sum())
        panels.append(Panel.of(readings, grid, causal=True))
    panel = Panel.joined(panels)
    if arrivals.unknown and not set(panel.channels) & set(predictor.inputs):
        raise UserError(
            "The input has none of the stations that the run needs "
            f"({listing(c.station for c in predictor.inputs)}). It has "
            f"{listing(sorted(arrivals.unknown))}. Check the ids, and their leading zeros."
        )
    return panel, masked


def _pieces(
    predictor: Predictor, panel: Panel, start: int, scores: list[pd.DataFrame]
) -> Iterator[pa.Table]:
    """The estimates as long tables. Each part's scores against any real readings go into
    `scores`."""
    for estimates in predictor.predict(panel, start):
        truth = panel[start:].take(estimates.value.channels)
        scores.append(
            metrics.score(estimates.value, truth).assign(
                coverage=metrics.coverage(estimates, truth)
            )
        )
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
    absent = 1 - inputs.mask.mean(axis=0)
    silent = {
        station: share for station, share in zip(inputs.stations, absent, strict=True) if share
    }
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
    if len(scored := scores[scores["readings"] > 0]):
        data |= {"mae": scored["mae"].mean(), "coverage": scored["coverage"].mean()}
        data["scores"] = scored.reset_index().to_dict("records")
        lines.append(
            f"Against real readings at {len(scored):,} of them, the MAE is {data['mae']:.3g} and "
            f"the intervals hold {data['coverage']:.0%}."
        )
    return Outcome(lines, jsonable(data), frame)
