"""The parts of a plan's report that are about the years to come, and about legal limits."""

import pandas as pd

from vsray.evaluation.limits import DIRECTIVE, STRICTER_FROM, Span
from vsray.report import plots
from vsray.report.naming import Names
from vsray.report.page import Columns, Section, Table, percent, whole
from vsray.results.selection import Selection

SPANS = {
    Span.HOUR: "an hour",
    Span.EIGHT_HOURS: "eight hours",
    Span.DAY: "a day",
    Span.YEAR: "a year",
}
_YEARS: Columns = {
    "variable": "Variable",
    "year": ("Year after the record", whole),
    "expected_mae": "Expected MAE",
    "lower": "From",
    "upper": "To",
    "evidence": "Evidence",
}
_BACKTESTS: Columns = {
    "variable": "Variable",
    "first": "From",
    "last": "To",
    "sensors": ("Retired sensors", whole),
    "expected_mae": "Promised MAE",
    "mae": "Real MAE",
    "coverage": ("In interval", percent),
    "promised_close": ("Promised within 15%", whole),
    "stayed_close": ("Of those, stayed so", whole),
}
_LIMITS: Columns = {
    "station": "Station",
    "name": "Name",
    "variable": "Variable",
    "named": "Limit",
    "fitness": "Outcome",
    "measured": "Measured",
    "estimated": "Estimated",
    "caught": ("Caught", whole),
    "upper_caught": ("By the upper bound", whole),
    "latest": "Latest year",
    "upper": "Next year, up to",
}


def sections(result: Selection) -> list[Section]:
    return [*_years(result), *_backtests(result)]


def _years(result: Selection) -> list[Section]:
    years = result.years
    if years.empty:
        return []
    evidence = years["extrapolated"].map({True: "extrapolated", False: "from the record"})
    text = (
        "Each quarter of the record was estimated by models that had not seen it, which gives the "
        "error over all its seasons. Models that saw only one end of the record show how that "
        "error grows as the sites change. The range is meant to hold nine years in ten, but it "
        "cannot foresee a change unlike any in the record. New measurements and `vsray refit` set "
        "a site's age back to zero."
    )
    table = Table.of(years.assign(evidence=evidence), _YEARS)
    return [Section("The error to expect", text, table=table)]


def _backtests(result: Selection) -> list[Section]:
    if not result.backtests:
        return []
    text = (
        "For each of these years, the whole plan was made again from the readings before it: the "
        "choice of sensors, their models and the promise. It then ran through that year blind."
    )
    for backtest in result.backtests:
        if backtest.refusal:
            text += f" No plan could be made before {backtest.first[:10]}: {backtest.refusal}"
    rows = result.backtest_rows
    charts = []
    if len(rows) and not result.several:
        plot = plots.canvas(280, x="Year from", y=f"MAE {result.subject.unit}".strip())
        plot.update_xaxes(type="category")
        for name, column in {"promised": "expected_mae", "real": "mae"}.items():
            plot.add_bar(x=rows["first"], y=rows[column], name=name)
        charts.append(plot)
    return [Section("Promise and outcome in past years", text, charts, Table.of(rows, _BACKTESTS))]


def limits_section(result: Selection) -> list[Section]:
    rows = result.at_limits
    if rows.empty:
        return []
    rows = rows.assign(named=rows.apply(_named, axis=1)).set_index("station")
    rows = Names.of(result.plan).in_order(rows).join(result.plan.filter(["name"])).reset_index()
    text = (
        f"Unless the study set others, the limits are those of {DIRECTIVE}. Those from "
        f"{STRICTER_FROM} are shown beside today's, and decide no verdict before then. For an "
        "annual limit the figures are means, and for the others they count the hours or days above "
        "it. Each quarter of the record was estimated by a linear model that had not seen it, and "
        "the plan's own models may catch somewhat more. A station that never exceeded a limit is "
        "untested. None of this is a finding of legal compliance."
    )
    return [Section("Against the limits", text, table=Table.of(rows, _LIMITS))]


def _named(row: pd.Series) -> str:
    name = f"{row['limit']:g} for {SPANS[row['span']]}"
    if row["allowed"]:
        name += f", {row['allowed']} times a year"
    return name if row["binding"] else f"{name}, from {STRICTER_FROM}"
