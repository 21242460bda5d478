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
from vsray.results.counts import Refusal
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
        parts = [part for _, part in read_files(spec.counts, options, plain, notes)]
    except UserError as error:
        if "--" not in str(error):
            raise
        raise UserError(
            f"{error} Such options go into a recipe: add --dry-run --save-recipe FILE to `vsray "
            "ingest`, and give that file to --counts-format."
        ) from None
    readings = Readings.joined(name, parts)
    return readings[readings.reason < SET_ASIDE].latest(), notes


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
