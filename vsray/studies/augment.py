"""Augment: synthetic windows, and how they compare with real ones that the generator never saw."""

import time
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import psutil
import pyarrow as pa

from vsray import names
from vsray.data import alignment, output
from vsray.data.blocks import DistributedPanel, side_by_side
from vsray.data.context import Context
from vsray.data.places import places_of, require_positions
from vsray.data.scope import Scope
from vsray.engine import tasks
from vsray.errors import UserError
from vsray.evaluation import fidelity
from vsray.evaluation.intervals import rounding_error
from vsray.evaluation.splitters import EveryFourthStretch
from vsray.methods import curves
from vsray.methods.generators import GENERATORS
from vsray.methods.imputers.simple import interpolated
from vsray.modelling.features import Scaler
from vsray.modelling.models import named
from vsray.modelling.problem import Synthetic
from vsray.modelling.synthesis import RealWindows
from vsray.network import Array, gaps
from vsray.network.clock import stamps
from vsray.network.panel import Panel
from vsray.results.augmentation import Augmentation, Effort
from vsray.results.base import Subject
from vsray.results.outcome import Outcome
from vsray.specs import Augment
from vsray.specs.learning import Source
from vsray.store.root import Store
from vsray.studies.settings import check_setting, check_settings, converted
from vsray.studies.virtual_training_data import virtual

_MOST_STATIONS = 64
_MOST_ROUNDING = 0.02  # standard deviations; a direction's digit is in degrees, not in its sine
_MOST_VALUES = 50_000_000


def run(spec: Augment, context: Context) -> Augmentation:
    variables = dict.fromkeys(map(context.dataset.variable, spec.variable))
    scopes = [Scope.of(context.dataset, name, spec, spec.step) for name in variables]
    scopes = alignment.aligned(scopes, alignment.shared_period(scopes))
    first = scopes[0]
    length = first.steps("--window", spec.window) if spec.window else first.usual_window
    if not 2 <= length <= min(len(first.grid) // 8, 2000):
        raise UserError(
            f"A window of {length} steps does not suit a record of {len(first.grid):,}. It "
            "needs from 2 to 2,000 steps, and at most an eighth of the record."
        )
    if spec.count * length * len(scopes) > _MOST_VALUES:
        raise UserError(f"That would be over {_MOST_VALUES:,} values. Lower --count or --window.")
    settings = {name: converted(value) for name, value in spec.settings.items()}
    if "+" in spec.generator:
        check_settings(settings.items(), {}, [spec.generator])
    else:
        for name, value in settings.items():
            check_setting(names.load("generator", spec.generator, GENERATORS), name, value)
    places = places_of(first.stations, None)
    if model := Source.of(spec.train_from).virtual:
        require_positions([named(model)], places)
    with context.stage("reading"):
        panels = [DistributedPanel.load(scope) for scope in scopes]
    counts = pd.concat([panel.station_stats["readings"] for panel in panels], axis=1)
    fewest = counts.fillna(0).min(axis=1)
    stations = sorted(fewest[fewest > 0].nlargest(_MOST_STATIONS).index)
    if not stations:
        raise UserError(f"No station measures all of {', '.join(variables)}.")
    with context.stage("generating"):
        readings = tasks.submit(side_by_side, *(p.regrouped([stations])[0].panel for p in panels))
        task = tasks.submit(generate, spec, readings, length, settings, places, gpu=True)
        rows, likeness, effort = tasks.gather([task], "Generating")[0]
    unit = first.unit if len(scopes) == 1 else ""
    subject = replace(Subject.of(first), variable=", ".join(variables), unit=unit)
    units = {scope.variable: scope.unit for scope in scopes}
    return Augmentation(spec, subject, units, length, len(stations), rows, likeness, effort)


def generate(
    spec: Augment, readings: Panel, length: int, settings: dict[str, Any], places: pd.DataFrame
) -> tuple[pd.DataFrame, fidelity.Fidelity, Effort]:
    """Return the synthetic readings as a long table, their likeness, and what they cost."""
    stretch = max(2 * length, min(7 * length, len(readings.grid) // 16))
    (fold,) = EveryFourthStretch(stretch).test(readings)
    training = RealWindows.of(_split(fold.training, "station"), length, spec.seed)
    held_out = RealWindows.of(_split(fold.held_out, "station"), length, spec.seed)
    source = Source.of(spec.train_from)
    panels = list(training.panels) if source.physical else []
    if source.virtual:
        estimates = []
        for panel in _split(fold.training, "variable"):
            others = panel if len(panel.channels) > 1 else fold.training
            estimates.append(virtual(source.virtual, panel, others, places, spec.seed))
        panels += _split(Panel.joined(estimates), "station")
    learned = RealWindows.of(panels, length, spec.seed)

    def synthesised(generator: str, given: dict[str, Any], count: int) -> Synthetic:
        windows = learned.synthesised(generator, given, count, spec.seed)
        return windows._replace(place=windows.place % len(training.panels))

    began = time.perf_counter()
    with curves.collected() as costs:
        synthetic = synthesised(spec.generator, settings, max(spec.count, fidelity.COMPARED))
    memory = psutil.Process().memory_info().rss / 2**20
    effort = Effort(len(learned.place), time.perf_counter() - began, memory, costs)

    scalers = [Scaler.fitted(panel, root=False) for panel in training.panels]

    def standardised(real: RealWindows) -> Array:
        series = map(Scaler.standardised, scalers, (panel.values for panel in real.panels))
        return real.cut(list(map(interpolated, series))).astype(float)

    def scaled(windows: Synthetic) -> Array:
        first = slice(fidelity.COMPARED)
        its_scalers = (scalers[place] for place in windows.place[first])
        return np.array(list(map(Scaler.standardised, its_scalers, windows.values[first])), float)

    digits = [
        gaps.ratio(np.resize(rounding_error(panel.values), len(each.mean)), each.level_scale, 0)
        for panel, each in zip(training.panels, scalers, strict=True)
    ]
    examples = held_out.cut([panel.values for panel in held_out.panels])
    likeness = fidelity.Fidelity.of(
        sides={"synthetic": scaled(synthetic), "real": standardised(held_out)},
        control=scaled(synthesised("gaussian", {}, fidelity.COMPARED)),
        training=standardised(training),
        in_units={"synthetic": synthetic.values[: fidelity.COMPARED], "real": examples},
        rounding=np.median(digits, axis=0).clip(max=_MOST_ROUNDING),
        seed=spec.seed,
    )
    return _long_table(synthetic, spec.count, training), likeness, effort


def _split(panel: Panel, by: str) -> list[Panel]:
    """Return a panel for each `station`, or for each `variable`."""
    keys = dict.fromkeys(getattr(channel, by) for channel in panel.channels)
    return [panel.take([c for c in panel.channels if getattr(c, by) == key]) for key in keys]


def _long_table(synthetic: Synthetic, count: int, real: RealWindows) -> pd.DataFrame:
    """Return the first `count` windows, each as a station of its own."""
    grid = real.panels[0].grid
    variables = pd.array([channel.variable for channel in real.panels[0].channels], "str")
    stations = pd.array([panel.stations[0] for panel in real.panels], "str")
    labels = pd.array([f"synthetic-{number + 1:06}" for number in range(count)], "str")
    window, column, step = np.indices((count, len(variables), real.length)).reshape(3, -1)
    row = synthetic.last_row[window] + step + 1 - real.length
    columns = {
        "time": stamps(grid.instants[row], grid.zone),
        "station": labels.take(window),
        "variable": variables.take(column),
        "value": synthetic.values[window, step, column],
        "source": "synthetic",
        "like": stations.take(synthetic.place[window]),
    }
    return pd.DataFrame(columns)


def write(spec: Augment, outcome: Outcome, store: Store) -> Outcome:
    rows, _ = output.deliver([pa.Table.from_pandas(outcome.table("synthetic"))], spec.output)
    line = f"Wrote {rows:,} synthetic rows to {spec.output}."
    return outcome.told(line, rows=rows, output=spec.output)
