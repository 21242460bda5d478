"""A plan in the words of whoever decides: the decision, the error to expect, and what to do."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from vsray.errors import listing
from vsray.evaluation.verdicts import Verdict
from vsray.report.naming import Names
from vsray.report.words import amount, counted, day, figure, joined, lasting, spoken, with_unit
from vsray.results.selection import Selection, stations

_MOST_NAMED = 24
_FATES = {
    Verdict.KEPT: "",
    Verdict.REPLACEABLE: ", where estimates can replace the readings",
    Verdict.WITHIN_BOUND: ", where estimates are within the error that was asked for",
    Verdict.ROUGH: ", where estimates are only rough",
    Verdict.CANNOT_JUDGE: ", where too few readings tell how good estimates are",
    Verdict.AT_LIMIT: ", where the annual mean is too near a legal limit to rely on estimates",
    Verdict.MISJUDGES: ", where estimates put a year on the wrong side of a legal limit",
    Verdict.MISSES: ", where estimates miss breaches of a legal limit",
    Verdict.POOR: ", where estimates are poor",
    Verdict.BREAKS_BOUND: ", where estimates have more error than was asked for",
}
_UNFIT = [Verdict.AT_LIMIT, Verdict.MISJUDGES, Verdict.MISSES, Verdict.POOR, Verdict.BREAKS_BOUND]
_ORDINALS = {2: "second", 3: "third"}


def finding(result: Selection) -> list[str]:
    if result.worst is None:
        unknown = "The retired stations have too few readings to tell the error of their estimates."
        return [_decision(result), unknown, *_fates(result)]
    return [_decision(result), _expectation(result), _test(result), *_fates(result)]


def _decision(result: Selection) -> str:
    what = "stations" if result.several else f"{spoken(result.subject.variable)} stations"
    text = (
        f"Keep {len(result.kept):,} of the {len(result.plan):,} {what}, and retire "
        f"{len(result.retired):,}."
    )
    if not np.isnan(result.cost):
        today = amount(result.cost + result.saving)
        text += f" That saves {amount(result.saving)} of the {today} that they cost."
    return text


def _expectation(result: Selection) -> str:
    error = _error(result, *map(result.overall, ("expected_mae", "expected_relative_mae")))
    sentences = ["Models estimate what each retired station would have read, from the kept ones."]
    if result.too_short:
        sentences.append(
            "The record is too short to tell next year's error. As far as it goes, an estimate "
            f"for {lasting(result.subject.step)} is off by {error}."
        )
    else:
        sentences.append(
            f"In the year after {day(result.subject.last)}, expect an estimate for "
            f"{lasting(result.subject.step)} to be off by {error}."
        )
    if not (result.several or result.too_short):
        sentences += _range_and_later_years(result.years)
    if not result.several:
        worst = result.plan.loc[result.worst]
        name = Names.of(result.plan)(str(result.worst))
        size = with_unit(worst["expected_mae"], result.subject.unit)
        if pd.notna(share := worst["expected_relative_mae"]):
            size += f" ({share:.0%})"
        sentences.append(f"The worst station is {name}, at {size}.")
    return " ".join(sentences)


def _range_and_later_years(years: pd.DataFrame) -> list[str]:
    first = years.iloc[0]
    later = [
        f"{figure(year.expected_mae)} in the {_ORDINALS[year.year]} year"
        for year in years[1:].itertuples()
    ]
    caveat = ", by extrapolation" if years["extrapolated"].any() else ""
    return [
        f"That average is likely to lie between {figure(first['lower'])} and "
        f"{figure(first['upper'])}.",
        f"Without new measurements it grows to about {joined(later)}{caveat}.",
    ]


def _test(result: Selection) -> str:
    error = _error(result, result.overall("mae"), result.overall("relative_mae"))
    if not result.several:
        baseline = with_unit(result.overall("baseline_mae"), result.subject.unit)
        error = with_unit(result.overall("mae"), result.subject.unit)
        error += f", against {baseline} with no sensors, by the clock and the calendar alone"
    text = (
        f"In a test on the readings from {day(result.test_from)} on, which the models had not "
        f"seen, they were off by {error}. Each estimate has a range that should hold 90% of the "
        f"real readings, and those ranges held {result.overall('coverage'):.0%}."
    )
    if len(rows := result.backtest_rows) and not result.several:
        years = "; ".join(
            f"{figure(row.expected_mae)} and had {figure(row.mae)} in the year from "
            f"{day(row.first)}"
            for row in rows.itertuples()
        )
        text += f" A plan made in the same way from earlier readings promised {years}."
    return text


def _error(result: Selection, mae: float, relative: float) -> str:
    if result.several:
        return f"{relative:.0%} of the usual reading on average"
    share = "" if np.isnan(relative) else f", which is {relative:.0%} of the usual reading"
    return f"{with_unit(mae, result.subject.unit)} on average{share}"


def _fates(result: Selection) -> Iterator[str]:
    """Name the stations by their verdict: all of a small network, and a few of a large one."""
    names = Names.of(result.plan)
    verdicts = result.plan["verdict"]
    most = _MOST_NAMED if len(verdicts) <= 2 * _MOST_NAMED else 3
    for verdict, fate in _FATES.items():
        if some := stations(verdicts == verdict):
            action = "Keep" if verdict is Verdict.KEPT else "Retire"
            yield f"{action} {len(some):,}{fate}: {names.listing(some, most)}."
    if len(verdicts) > 2 * _MOST_NAMED:
        yield "The report and plan.csv list every station."
    if result.earlier is not None:
        added = names.listing(set(result.kept) - set(result.earlier)) or "none"
        dropped = names.listing(set(result.earlier) - set(result.kept)) or "none"
        yield f"Against the plan {result.spec.start_from}, it adds {added} and gives up {dropped}."


def next_steps(result: Selection) -> Iterator[str]:
    plan = result.plan
    if unfit := int(plan["verdict"].isin(_UNFIT).sum()):
        yield (
            f"Decide whether to keep the {counted(unfit, 'station')} above where estimates are "
            "poor, over the bound or unfit for a legal limit, and plan again if so (--must-keep)."
        )
    if broken := stations(plan["worth_repairing"]):
        yield f"Repair {Names.of(plan).listing(broken, 3)}, which would lower the error."
    if result.too_short:
        yield "Switch nothing off for good until a plan from a whole year agrees with this one."
    yield "Each month, check that the kept stations still agree with each other (vsray monitor)."
    yield (
        "Each year, measure for some days at retired sites, since no estimate can see a change "
        "there (vsray rota, vsray refit)."
    )


def notes(result: Selection) -> Iterator[str]:
    yield _how_chosen(result)
    if inputs := result.further_inputs:
        yield f"The virtual sensors also read {listing(inputs)}, and can do without them."
    elif result.spec.inputs:
        yield "None of the further inputs tells anything that the kept sensors do not."


def _how_chosen(result: Selection) -> str:
    spec = result.spec
    if spec.is_listed:
        return "The kept stations are those that were listed."
    goal = f"the least {spec.objective} error"
    if bound := spec.max_error:
        if not bound.endswith("%"):
            bound = with_unit(float(bound), result.subject.unit)
        goal = f"an average error of at most {bound} at each"
        if spec.average:
            goal += f" over {spec.average}"
        if spec.survive_failure:
            goal += ", even after any one failure"
    where = f" within each {spec.by}" if spec.by else ""
    return f"The stations were chosen{where} by the method {spec.selector}, for {goal}."
