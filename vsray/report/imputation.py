"""The report of `impute`."""

from collections.abc import Iterator

from vsray.data import closures
from vsray.errors import listing
from vsray.evaluation.choice import CLEAR_WIN
from vsray.evaluation.eligibility import TO_LEARN
from vsray.modelling.filling import FALLBACK
from vsray.network.clock import format_duration, parse_duration
from vsray.network.variables import variable
from vsray.report import maps, plots
from vsray.report.comparison import narrow_ranges
from vsray.report.naming import Names
from vsray.report.page import Columns, Page, Section, Table, about, percent, whole
from vsray.report.words import spoken, titled, with_unit
from vsray.results.imputation import ABSENCES, OUTAGES, WET, Imputation
from vsray.results.scores import CHOSEN

_SCORES: Columns = {
    "readings": ("Hidden readings", whole),
    "mae": "MAE",
    "rmse": "RMSE",
    "coverage": ("In interval", percent),
    "width": "Interval's width",
}
_GAPS: Columns = {"gap": "Gap", "filled": ("Real values filled", whole), **_SCORES}
_COUNTS = {name: (name.capitalize(), whole) for name in ("measured", "filled", "open")}
_SENSORS: Columns = {"station": "Station", "name": "Name", **_COUNTS, "method": "Method", **_SCORES}


def page(result: Imputation) -> Page:
    unit = result.subject.unit
    in_unit = f"Errors are in {unit}." if unit else ""
    figures = {"Filled": whole(len(result.filled)), "Left empty": whole(result.left_open)}
    sections: list[Section] = []
    if (scores := result.as_chosen())["hidden"]:
        figures["Average error"] = with_unit(scores["mae"], unit)
        figures["Within their range"] = percent(scores["coverage"])
        sections += _test_sections(result, in_unit)
    sensors = result.sensors.sort_values("mae", ascending=False)
    charts = maps.by_value(sensors, "mae", titled("Average error", unit))
    sections.append(
        Section("By station", in_unit, charts, Table.of(sensors.reset_index(), _SENSORS))
    )
    return Page(
        title=f"Gaps filled in {result.spec.dataset}",
        lines=list(_finding(result)),
        about=about(result.subject),
        figures=figures,
        sections=sections,
        risks=list(_risks(result)),
        next_steps=["Publish filled values as estimates: keep their flag and their range."],
        notes=list(_notes(result)),
    )


def _test_sections(result: Imputation, in_unit: str) -> Iterator[Section]:
    unit = result.subject.unit
    ranking = result.overall().rename({CHOSEN: "as chosen"}).sort_values("mae")
    yield Section(
        "By method",
        "Some readings were hidden to choose a method for each group of stations and to calibrate "
        "its intervals. These scores are on others, which took no part in fitting or choosing, "
        f"and are means over the stations. {in_unit}",
        table=Table.of(ranking.reset_index(), {"method": "Method", **_SCORES}),
    )
    is_chosen = result.by_gap["method"] == CHOSEN
    axis = titled("MAE", unit)
    plot = plots.canvas(380, x="Length of the gap", y=axis, yaxis={"rangemode": "tozero"})
    for name, rows in result.by_gap[~is_chosen].groupby("method", sort=False):
        plot.add_scatter(x=rows["gap"], y=rows["mae"], name=plots.text(name), mode="lines+markers")
    yield Section(
        "By the length of the gap",
        "A hidden outage counts together with any real gap that it touches. The table is of the "
        "chosen methods.",
        [plot.update_xaxes(type="category")],
        Table.of(result.by_gap[is_chosen], _GAPS),
    )
    errors = result.sensors["mae"]
    yield Section(
        "Hidden and filled",
        "Outages of the test, beside the readings that were hidden in them.",
        [
            plots.excerpt("Station", test.excerpt, errors, unit, Names.of(result.stations))
            for test in result.tests[-3:]
        ],
    )


def _finding(result: Imputation) -> Iterator[str]:
    """Say what was filled, and how well."""
    unit = result.subject.unit
    share = len(result.filled) / (result.stations["measured"].sum() + len(result.cells))
    causal = ", from earlier readings alone" if result.spec.causal else ""
    lead = (
        f"Filled {len(result.filled):,} values of {spoken(result.subject.variable)} at "
        f"{len(result.stations):,} stations, {share:.1%} of the record{causal}."
    )
    if (scores := result.as_chosen())["hidden"]:
        how = "in outages like the real ones" if result.spec.outages == "like-real" else "at random"
        yield (
            f"{lead} On {scores['hidden']:,} readings hidden {how}, they were off by "
            f"{with_unit(scores['mae'], unit)} on average."
        )
        errors = result.overall()["mae"].drop(CHOSEN)
        methods = listing([f"{name} {with_unit(mae, unit)}" for name, mae in errors.items()], 16)
        yield f"The 90% intervals held {scores['coverage']:.0%} of those. By method: {methods}."
    else:
        yield f"{lead} The record is too short to test, so their error is unknown."
    scores = result.as_chosen(ABSENCES)
    if (absent := result.filled["absent"].sum()) and scores["hidden"]:
        yield (
            f"{absent:,} of the filled values lie where a station is absent for over a tenth of "
            f"the record. On {scores['hidden']:,} readings hidden next to those, the error is "
            f"{with_unit(scores['mae'], unit)}, and the intervals held {scores['coverage']:.0%}."
        )


def _notes(result: Imputation) -> Iterator[str]:
    subject = result.subject
    yield f"The result has a step of {subject.step}, from {subject.first} to {subject.last}."
    if used := listing(f"{name} for {count:,}" for name, count in result.chosen.items()):
        yield f"Filled by {used}."
    for name, other in result.stand_ins.items():
        yield (
            f"Where a quick trial promised under {CLEAR_WIN:.0%}, {name} was not trained, and has "
            f"the scores of {other}. --method {other},{name} always trains it."
        )
    if piloted := listing(f"{name} at {count:,}" for name, count in result.piloted.items()):
        yield (
            f"Methods that bought under {CLEAR_WIN:.0%} in a pilot were tested only at its "
            f"stations: {piloted}. Their errors are scaled to the whole network."
        )
    if replaced := listing(f"{name} {count:,}" for name, count in result.replaced.items() if count):
        yield f"Readings that the checks found invalid count as gaps: {replaced}."
    if result.ambiguous:
        yield closures.remark(result.ambiguous, "count as gaps")
    if result.left_open:
        longest = result.spec.max_gap
        why = f"are in gaps longer than {longest}" if longest else "come before any reading"
        yield f"{result.left_open:,} cells {why}, and are left empty."
    if result.not_in_the_period:
        yield f"Left out, having no row in this period: {listing(result.not_in_the_period, 12)}."
    if result.without_readings:
        yield (
            f"Listed, but left out for never having measured {subject.variable}: "
            f"{listing(result.without_readings, 12)}. `vsray estimate` serves such places."
        )
    if result.finest_step < parse_duration(subject.step) and not result.spec.step:
        finer = format_duration(result.finest_step)
        yield f"Some readings come every {finer}: --step {finer} keeps them."


def _risks(result: Imputation) -> Iterator[str]:
    names = Names.of(result.stations)
    if (scores := result.as_chosen())["hidden"]:
        yield from narrow_ranges(scores["coverage"])
    if result.beyond_the_test:
        yield (
            f"{result.beyond_the_test:,} filled values lie in gaps longer than any that was "
            "tested, and may be further off."
        )
    if result.at_unseen_hours:
        yield (
            f"{result.at_unseen_hours:,} filled values are at hours of the day that their station "
            "never measures. Nothing could test them, and they may be far off."
        )
    if FALLBACK in result.chosen:
        named = f": {names.listing(result.too_few_readings, 12)}" if result.too_few_readings else ""
        yield (
            f"Until a station has {TO_LEARN.readings} readings to learn from, it follows the "
            f"network's median ({FALLBACK}), untested and with wide intervals{named}."
        )
    chosen = result.scores[result.scores["method"] == CHOSEN]
    wet = chosen[chosen["case"] == WET]
    if variable(result.subject.variable).accumulates and (count := wet["readings"].sum()):
        hidden = chosen[chosen["case"] == OUTAGES]
        bias = (hidden["readings"] @ hidden["bias"]) / (hidden["readings"] @ hidden["mean"])
        yield (
            f"Of the {count:,} hidden readings above zero, the intervals held "
            f"{wet['readings'] @ wet['coverage'] / count:.0%}. The filled total was "
            f"{1 + bias:.0%} of the true one."
        )
