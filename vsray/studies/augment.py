"""Augment: synthetic windows, and how they compare with real ones that the generator never saw."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE

from vsray import names
from vsray.data import output
from vsray.data.alignment import aligned
from vsray.data.blocks import DistributedPanel, side_by_side
from vsray.data.context import Context
from vsray.data.places import places_of, require_positions
from vsray.data.scope import Scope
from vsray.engine import tasks
from vsray.errors import UserError
from vsray.evaluation import fidelity
from vsray.methods.generators import GENERATORS
from vsray.methods.imputers.simple import interpolated
from vsray.modelling.features import Scaler
from vsray.modelling.models import candidates
from vsray.modelling.synthesis import RealWindows
from vsray.network import Array
from vsray.network.clock import Period, stamps
from vsray.network.panel import Panel
from vsray.report import augmentation as page
from vsray.results.findings import Findings
from vsray.results.outcome import Outcome
from vsray.specs import Augment
from vsray.store.root import Store
from vsray.studies import virtual_training_data
from vsray.studies.settings import checked, converted
from vsray.studies.virtual_training_data import PHYSICAL

_MOST_STATIONS, _MOST_VALUES = 64, 50_000_000
_COMPARED, _DRAWN = 2000, 400  # windows


@dataclass(frozen=True)
class _Made:
    rows: pd.DataFrame
    figures: pd.DataFrame
    views: dict[str, dict[str, Array]]
    """For the `synthetic` and the `real` windows, what the report draws."""


def run(spec: Augment, context: Context) -> Findings:
    variables = dict.fromkeys(map(context.dataset.variable, spec.variable))
    scopes = [Scope.of(context.dataset, name, spec, spec.step) for name in variables]
    period = Period(max(s.period.start for s in scopes), min(s.period.stop for s in scopes))
    if period.start >= period.stop:
        raise UserError(f"{' and '.join(variables)} share no period.")
    scopes = aligned(scopes, period)
    length = scopes[0].steps("--window", spec.window) if spec.window else scopes[0].usual_window
    if not 2 <= length <= min(len(scopes[0].grid) // 8, 2000):
        raise UserError(
            f"A window of {length} steps does not suit a record of {len(scopes[0].grid):,}. It "
            "needs from 2 to 2,000 steps, and at most an eighth of the record."
        )
    if spec.count * length * len(scopes) > _MOST_VALUES:
        raise UserError(f"That would be over {_MOST_VALUES:,} values. Lower --count or --window.")
    settings = {name: converted(value) for name, value in spec.settings.items()}
    checked(names.load("generator", spec.generator, GENERATORS), settings)
    places = places_of(scopes[0].stations, None)
    require_positions(candidates([spec.train_from] * (spec.train_from != PHYSICAL)), places)
    with context.stage("reading"):
        networks = list(map(DistributedPanel.load, scopes))
    counts = (
        pd.concat([each.station_stats["readings"] for each in networks], axis=1)
        .fillna(0)
        .min(axis=1)
    )
    if not (stations := sorted(counts[counts > 0].nlargest(_MOST_STATIONS).index)):
        raise UserError(f"No station measures all of {', '.join(variables)}.")
    with context.stage("generating"):
        panel = tasks.submit(
            side_by_side, *(each.regrouped([stations])[0].panel for each in networks)
        )
        (made,) = tasks.gather(
            [tasks.submit(make, spec, panel, length, settings, places, gpu=True)], "Generating"
        )
    summary = scopes[0].summary() | {
        "variable": ", ".join(variables),
        "unit": scopes[0].unit * (len(scopes) == 1),
    }
    summary |= {
        "generator": spec.generator,
        "windows": spec.count,
        "window": length,
        "stations": len(stations),
    }
    summary |= made.figures.to_dict()
    lines = _finding(spec, summary)
    report = page.render(
        lines, summary, spec.dataset, made.figures, made.views, {s.variable: s.unit for s in scopes}
    )
    figures = made.figures.rename_axis("metric").reset_index()
    scores = figures.rename(columns={"synthetic": spec.generator}).melt("metric", var_name="method")
    scores = scores.assign(variable=summary["variable"], station=None, period="test")
    return Findings(
        lines, summary, report, {"synthetic": made.rows, "fidelity": figures, "scores": scores}
    )


def make(
    spec: Augment, panel: Panel, length: int, settings: dict[str, Any], places: pd.DataFrame
) -> _Made:
    """Every fourth stretch of the record is held out, so that both sides have all the seasons."""
    stretch = max(2 * length, min(7 * length, len(panel.grid) // 16))
    held = (np.arange(len(panel.grid)) // stretch % 4 == 3)[:, None]
    training = learned = panel.where(~held)
    if spec.train_from != PHYSICAL:
        kinds = dict.fromkeys(each.variable for each in panel.channels)
        own = [
            training.take([each for each in panel.channels if each.variable == name])
            for name in kinds
        ]
        others = [each if len(each.channels) > 1 else training for each in own]
        learned = Panel.joined(
            [
                virtual_training_data.virtual(spec.train_from, *pair, places, spec.seed)
                for pair in zip(own, others, strict=True)
            ]
        )
    stations = list(dict.fromkeys(panel.stations))

    def windows(of: Panel) -> RealWindows:
        by_station = [
            of.take([each for each in of.channels if each.station == s]) for s in stations
        ]
        return RealWindows.of(by_station, length, spec.seed)

    made = windows(learned).synthesised(
        spec.generator, settings, max(spec.count, _COMPARED), spec.seed
    )
    seen, unseen = windows(training), windows(panel.where(held))
    scalers = [Scaler.fitted(each, root=False) for each in seen.panels]

    def standardised(real: RealWindows) -> Array:
        return real.cut(
            [
                interpolated(scaler.standardised(each.values))
                for scaler, each in zip(scalers, real.panels, strict=True)
            ]
        ).astype(float)

    sides = {
        "synthetic": np.stack(
            [
                scalers[place].standardised(values)
                for values, place in zip(made.values[:_COMPARED], made.place, strict=False)
            ]
        ).astype(float),
        "real": standardised(unseen)[:_COMPARED],
    }
    reference, count = standardised(seen), min(map(len, sides.values()))
    figures = pd.DataFrame(
        {
            name: fidelity.compare(side[:count], reference[:_COMPARED], reference)
            for name, side in sides.items()
        }
    )
    physical = {
        "synthetic": made.values[:_DRAWN],
        "real": unseen.cut([each.values for each in unseen.panels])[:_DRAWN],
    }
    views = _projections(
        {name: side[: min(count, _DRAWN)] for name, side in sides.items()}, spec.seed
    )
    for name, view in views.items():
        view |= {
            "windows": physical[name],
            "autocorrelation": fidelity.autocorrelation(sides[name]),
        }

    index = np.indices(made.values[: spec.count].shape).transpose(0, 1, 3, 2).reshape(3, -1)
    window, step, column = index
    labels = pd.array([f"synthetic-{number + 1:06}" for number in range(spec.count)], "str")
    rows = {
        "time": stamps(
            panel.grid.instants[made.last_row[window] + step + 1 - length], panel.grid.zone
        ),
        "station": labels.take(window),
        "variable": pd.array([each.variable for each in seen.panels[0].channels], "str").take(
            column
        ),
        "value": made.values[window, step, column],
        "source": "synthetic",
        "like": pd.array(stations, "str").take(made.place[window]),
    }
    return _Made(pd.DataFrame(rows), figures, views)


def _projections(sides: dict[str, Array], seed: int) -> dict[str, dict[str, Array]]:
    flat = [side.reshape(len(side), -1) for side in sides.values()]
    both = np.vstack(flat) + np.random.default_rng(seed).normal(0, 1e-6, flat[0].shape[1:])
    planes = {
        "pca": PCA(2, random_state=seed).fit(flat[1]).transform(both),
        "tsne": TSNE(
            perplexity=min(30, len(both) / 4), max_iter=500, random_state=seed
        ).fit_transform(both),
    }
    return {
        name: {view: np.split(plane, 2)[n] for view, plane in planes.items()}
        for n, name in enumerate(sides)
    }


def _finding(spec: Augment, summary: dict[str, Any]) -> list[str]:
    made, real = summary["synthetic"], summary["real"]
    lines = [
        f"{spec.generator} made {spec.count:,} synthetic windows of {summary['window']} steps of "
        f"{summary['variable']}. Against the training windows their KS statistic is "
        f"{made['ks']:.3f} and their Fréchet score {made['frechet']:.3g}; real held-out windows "
        f"have {real['ks']:.3f} and {real['frechet']:.3g}.",
        f"Their autocorrelation is off by {made['autocorrelation']:.3f}, and that of real ones by "
        f"{real['autocorrelation']:.3f}. Likeness is not usefulness: `vsray sweep --augment` "
        "tells whether they help a model.",
    ]
    copying = made["closest_twentieth"] < 0.5 * real["closest_twentieth"]
    return (
        lines
        + ["Some lie much nearer to a training window than real ones do, and are close to copies."]
        * copying
    )


def write(spec: Augment, outcome: Outcome, store: Store) -> Outcome:
    rows, _ = output.deliver([pa.Table.from_pandas(outcome.table("synthetic"))], spec.output)
    return outcome.told(
        f"Wrote {rows:,} synthetic rows to {spec.output}.", rows=rows, output=spec.output
    )
