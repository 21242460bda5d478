"""The short counts: from their files to panels on the study's grid."""

from dataclasses import replace

import numpy as np
import pandas as pd

from vsray.data.new_readings import read_files
from vsray.errors import UserError
from vsray.evaluation.eligibility import TO_EXPAND
from vsray.methods.quality.checks import Screen
from vsray.modelling.predictor import Predictor
from vsray.network.clock import iso
from vsray.network.panel import Channel, Panel
from vsray.network.readings import SET_ASIDE, Readings
from vsray.network.variables import folded, is_known
from vsray.results.counts import Refusal
from vsray.sources.counts import names_count
from vsray.sources.files import Source
from vsray.sources.headers import VALUE
from vsray.sources.options import ReadOptions
from vsray.specs import Estimate


def read_counts(spec: Estimate, predictor: Predictor) -> tuple[Readings, list[str]]:
    """Return the counts of the predictor's one variable, and notes on how they were read."""
    (name,) = predictor.quality_baselines
    # Counts come from other instruments, so they take only the clock from the dataset's own files.
    plain = replace(predictor, reading={"timezone": predictor.zone}, ways=(), units={name: []})
    notes: list[str] = []
    try:
        options = ReadOptions.model_validate({"format": spec.counts_format})
        read = read_files(spec.counts, options, plain, notes)
        parts = [_named(part, source) for _, part, source in read]
    except UserError as error:
        raise UserError(_with_remedy(str(error))) from None
    readings = Readings.joined(name, parts)
    notes = [_with_remedy(note) for note in notes if "after its column" not in note]
    return readings[readings.reason < SET_ASIDE].latest(), notes


def _named(readings: Readings, source: Source) -> Readings:
    """Name a site after its file, if all that it has is a heading such as `count` or `value`."""
    if len(readings.stations) != 1:
        return readings
    (heading,) = readings.stations
    is_generic = folded(heading) in VALUE or names_count(heading) or is_known(heading)
    has_number = any(map(str.isdigit, heading))
    return replace(readings, stations=(source.stem,)) if is_generic and not has_number else readings


def _with_remedy(message: str) -> str:
    """The readers name options of `ingest`, which `estimate` takes only as a recipe."""
    if "--" not in message:
        return message
    return (
        f"{message} Such options go into a recipe: add --dry-run --save-recipe FILE to `vsray "
        "ingest`, and give that file to --counts-format."
    )


def on_grid(counts: Readings, permanent: Panel) -> tuple[Panel, pd.DataFrame]:
    """Check some sites' counts, and return the panel of those that can be used.

    The table has every site: any `refusal`, the `rows` of its count, and when that `began`.
    """
    grid = permanent.grid
    channels = [Channel(site, counts.variable) for site in counts.reporting]
    measured = counts[~np.isnan(counts.value)]
    inside = measured.within(grid.period)
    panel = Panel.of(Screen().apply(inside)[0], grid).take(channels)
    alongside = panel.where(permanent.mask.sum(axis=1, keepdims=True) > 0)

    sites = pd.Index(panel.stations, dtype="str", name="station")
    # The later of these is the more telling reason.
    reasons = {
        Refusal.NO_PERMANENT: ~TO_EXPAND.met_by(alongside),
        Refusal.TOO_SHORT: ~TO_EXPAND.met_by(panel),
        Refusal.TOO_RARE: sites.isin(_rarer_than(grid.step, inside)),
        Refusal.ZEROS: ~sites.isin(inside[inside.value != 0].reporting),
        Refusal.OUTSIDE: ~sites.isin(inside.reporting),
        Refusal.BLANK: ~sites.isin(measured.reporting),
    }
    table = pd.DataFrame({"refusal": ""}, sites)
    for reason, holds in reasons.items():
        table.loc[holds, "refusal"] = reason.value
    table["rows"] = [np.flatnonzero(present) for present in alongside.mask.T]
    table["began"] = iso(grid.instants[alongside.mask.argmax(axis=0)], grid.zone)
    return alongside.at(list(sites[table["refusal"] == ""])), table


def _rarer_than(step: int, counts: Readings) -> list[str]:
    """Return the sites whose readings each stand for more than a step, as daily totals do."""
    spacings = {site: np.diff(counts.time[rows]) for site, rows in counts.by_station()}
    return [site for site, each in spacings.items() if len(each) and each.min() > 1.5 * step]
