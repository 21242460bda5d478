"""The report of `estimate --counts`."""

from dataclasses import replace

import numpy as np
import pandas as pd

from vsray.data.averages import is_flow
from vsray.errors import listing
from vsray.modelling.models import FACTORS
from vsray.network.clock import YEAR
from vsray.report import comparison, maps
from vsray.report.naming import Names
from vsray.report.page import Columns, Page, Section, Style, Table, about, percent, whole
from vsray.report.words import lasting, spoken, titled, with_unit
from vsray.results.counts import CountedSites
from vsray.results.selection import SEASONS

_MOST_LISTED = 5000
_ALL_SEASONS = 0.9  # of a year
_TRIALS = (
    "Permanent stations were cut down to counts like these, and estimated from the other stations, "
    "which also chose the method and the interval."
)
_SITES: Columns = {
    "station": "Site",
    "name": "Name",
    "began": ("Counted from", lambda time: time[:10]),
    "days": "Days",
    "mean": "Mean",
    "lower": "From",
    "upper": "To",
    "daily": ("Per day", whole),
}


def page(result: CountedSites) -> Page:
    unit = result.subject.unit
    # The same trials validate and test, so their errors would only be shown twice.
    methods = result.comparison.methods.drop(columns="validation_mae")
    sections = [
        _sites(result),
        *_other_counts(result),
        *comparison.sections(
            replace(result.comparison, methods=methods), unit, _TRIALS, Names.of(result.stations)
        ),
    ]
    errors = result.by_method.loc[result.model]
    figures = {
        "Sites": whole(len(result.sites)),
        "Error of a step": _style(result)(errors["error"]),
        "Error of a mean": _style(result)(errors["error_of_mean"]),
        "Within their range": percent(result.comparison.overall("coverage")),
    }
    step = "Publish each site's mean with its range, from sites.csv. A longer count narrows it."
    title = "Series from short counts"
    return Page(
        title,
        _finding(result),
        about(result.subject),
        figures,
        sections,
        _risks(result),
        next_steps=[step],
    )


def _style(result: CountedSites) -> Style:
    if result.errors_are_shares:
        return percent
    return lambda error: with_unit(error, result.subject.unit)


def _finding(result: CountedSites) -> list[str]:
    shown = _style(result)
    step, mean = map(shown, result.by_method.loc[result.model])
    of_mean = " of a site's mean" if result.errors_are_shares else ""
    lines = [
        f"At these {len(result.sites):,} counted sites, expect {spoken(result.subject.variable)} "
        f"to be off by {step}{of_mean} for {lasting(result.subject.step)}, and by {mean} in its "
        "mean over the period.",
        f"The method is {result.model}, from {len(result.stations):,} permanent stations.",
        f"Those were the errors in {len(result.comparison.targets):,} trials, in which a permanent "
        f"station was cut down to such a count. The 90% intervals held "
        f"{result.comparison.overall('coverage'):.0%} of the readings.",
    ]
    if result.model != FACTORS.name:
        step, mean = map(shown, result.by_method.loc[FACTORS.name])
        lines.append(f"The usual factors by month, weekday and hour had {step} and {mean}.")
    return lines + result.notes


def _risks(result: CountedSites) -> list[str]:
    risks = [
        f"Not estimated, since its count {reason}: {listing(sites.index, 12)}."
        for reason, sites in result.refused.groupby(result.refused)
    ]
    span = pd.Timestamp(result.subject.last) - pd.Timestamp(result.subject.first)
    if span < _ALL_SEASONS * pd.Timedelta(microseconds=YEAR):
        risks.append("The period is under a year, so its means are no annual means.")
    return risks + comparison.narrow_ranges(result.comparison.overall("coverage"))


def _sites(result: CountedSites) -> Section:
    sites = result.sites
    unit = result.subject.unit
    charts = maps.by_value(sites, "mean", titled("Mean", unit))
    listed = sites.nlargest(_MOST_LISTED, "mean").reset_index()
    if is_flow(result.predictor.targets[0]):
        listed["daily"] = 24 * listed["mean"]
    text = f"{titled('Means over the whole period', unit)}, each with its 90% interval."
    if len(sites) > _MOST_LISTED:
        text += f" The {_MOST_LISTED:,} highest are listed, and sites.csv has them all."
    return Section("The sites", text, charts, Table.of(listed, _SITES))


def _other_counts(result: CountedSites) -> list[Section]:
    if result.other_counts.empty:
        return []
    style = _style(result)
    errors: Columns = {
        "error": ("Error of a step", style),
        "error_of_mean": ("Error of the mean", style),
        "error_usual": ("A step, by factors", style),
        "error_of_mean_usual": ("The mean, by factors", style),
    }

    def beside_factors(table: pd.DataFrame, key: str) -> pd.DataFrame:
        own, usual = (table[table["method"] == name] for name in (result.model, FACTORS.name))
        return own.merge(usual, on=key, suffixes=("", "_usual"))

    by_days = beside_factors(result.by("days"), "days")
    lengths = by_days["days"].to_numpy(float)
    usual_days = lengths[np.abs(np.log(lengths / result.sites["days"].median())).argmin()]
    by_season = result.by("days", "season")
    by_season = beside_factors(by_season[by_season["days"] == usual_days], "season")
    by_season = by_season.sort_values("season", key=lambda names: names.map(SEASONS.index))
    return [
        Section(
            "What a longer count would buy",
            "From trials that begin on a Tuesday, spread over the whole period.",
            table=Table.of(by_days, {"days": ("Days", whole), **errors}),
        ),
        Section(
            "What another season would buy",
            f"From the trials of {usual_days:.0f} days. Each season has few, so small differences "
            "are chance.",
            table=Table.of(by_season, {"season": "Counted in", **errors}),
        ),
    ]
