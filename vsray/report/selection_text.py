"""A plan in plain words: the recommendation, and then its risks."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import pandas as pd

from vsray.errors import listing
from vsray.evaluation.fitness import Fitness
from vsray.evaluation.limits import STRICTER_FROM
from vsray.evaluation.verdicts import Verdict
from vsray.report.words import amount, figure, with_unit
from vsray.results.selection import LOW_COVERAGE, Selection, stations

_SELDOM = 0.5


def finding(result: Selection) -> list[str]:
    what = f"{result.subject.variable} sensors"
    if result.several:
        what = f"stations, with {len(result.variables)} variables"
    lead = f"Keep {len(result.kept):,} of {len(result.plan):,} {what}"
    if not np.isnan(result.cost):
        lead += f", for a cost of {amount(result.cost)} and a saving of {amount(result.saving)}"
    counts = result.retired["verdict"].value_counts()
    verdicts = ", ".join(f"{verdict} ({count:,})" for verdict, count in counts.items())
    lists = f"Keep: {listing(result.kept, 20)}. Retired, by verdict: {verdicts}."
    how = _how_chosen(result)
    if result.worst is None:
        return [f"{lead}. That retires only sensors that cannot be judged.", how, lists]
    if not result.several:
        errors = result.plan.loc[result.worst, ["expected_mae", "expected_relative_mae"]]
        how += f" The worst is {result.worst}, at {_error(result, *errors)}."
    return [f"{lead}. {_expectation(result)}", how, _test(result), *_history(result), lists]


def _expectation(result: Selection) -> str:
    error = _error(result, *map(result.overall, ("expected_mae", "expected_relative_mae")))
    if result.too_short:
        return (
            "The record is too short to tell next year's error. As far as it goes, the retired "
            f"ones have a mean absolute error of {error}."
        )
    text = (
        f"In the year after the record, expect a mean absolute error of {error} at the retired ones"
    )
    if result.several:
        return f"{text}."
    first = result.years.iloc[0]
    return f"{text}, and likely between {figure(first['lower'])} and {figure(first['upper'])}."


def _test(result: Selection) -> str:
    error = _error(result, result.overall("mae"), result.overall("relative_mae"))
    text = f"On the test period, from {result.test_from[:10]}, the error was {error}"
    if not result.several:
        baseline = with_unit(result.overall("baseline_mae"), result.subject.unit)
        text += f", against {baseline} with no sensors at all"
    return f"{text}. The 90% intervals held {result.overall('coverage'):.0%} of its readings."


def _history(result: Selection) -> Iterator[str]:
    """Yield what is known of the later years, of past ones, of other inputs and an earlier plan."""
    if not (result.several or result.too_short):
        later = [
            f"{figure(year.expected_mae)} in year {year.year}"
            + (" (extrapolated)" if year.extrapolated else "")
            for year in result.years[1:].itertuples()
        ]
        yield f"Without new measurements, expect {' and '.join(later)}."
    if len(rows := result.backtest_rows) and not result.several:
        years = "; ".join(
            f"{figure(row.expected_mae)} and had {figure(row.mae)} in the year from {row.first}"
            for row in rows.itertuples()
        )
        yield f"Made the same way from earlier readings, a plan promised {years}."
    if inputs := result.further_inputs:
        yield f"The virtual sensors also read {listing(inputs)}, and can do without them."
    elif result.spec.inputs:
        yield "None of the further inputs tells anything that the kept sensors do not."
    if result.earlier is not None:
        added = listing(sorted(set(result.kept) - set(result.earlier))) or "none"
        dropped = listing(sorted(set(result.earlier) - set(result.kept))) or "none"
        yield f"Against {result.spec.start_from}, it adds {added} and gives up {dropped}."


def _error(result: Selection, mae: float, relative: float) -> str:
    if result.several:
        return f"{relative:.1%} of their own level"
    share = "" if np.isnan(relative) else f" ({relative:.1%})"
    return with_unit(mae, result.subject.unit) + share


def _how_chosen(result: Selection) -> str:
    spec = result.spec
    if spec.is_listed:
        return "The stations are those that were listed."
    goal = f"the least {spec.objective} error"
    if bound := spec.max_error:
        if not bound.endswith("%"):
            bound = with_unit(float(bound), result.subject.unit)
        goal = f"an MAE of at most {bound} at each"
        if spec.average:
            goal += f" over {spec.average}"
        if spec.survive_failure:
            goal += ", even after any one failure"
    where = f" within each {spec.by}" if spec.by else ""
    return f"Chosen{where} by {spec.selector} for {goal}."


def risks(result: Selection) -> Iterator[str]:
    """Yield the plan's risks, the gravest first."""
    sensors = result.sensors
    if result.too_short:
        yield (
            "The record has under ten months, so it shows neither all the seasons nor how the "
            "sites change in a year. The verdicts and the intervals may well be too hopeful."
        )
    if "exceedances" in sensors and sensors["exceedances"].sum():
        hours, caught, upper = sensors[["exceedances", "caught", "upper_caught"]].sum().astype(int)
        text = (
            f"Of {hours:,} hours above the limit at the retired stations, the estimates catch "
            f"{caught:,} and their upper bounds {upper:,}."
        )
        if hours > caught:
            text += f" Some are missed at {listing(stations(sensors['missed'] > 0))}."
        yield text
    if result.plan["failure_mean_rise"].max() > 0:
        station = result.plan.loc[result.plan["failure_mean_rise"].idxmax()]
        rise = f"{station['failure_mean_rise']:.0%} on average"
        if pd.notna(hurt := station["failure_hurts"]):
            rise += f", and by {station['failure_worst_rise']:.0%} at {hurt.split(', ')[0]}"
        yield f"The costliest failure is that of {station.name}: the error would rise by {rise}."
    for backtest in (each for each in result.backtests if each.refusal):
        yield f"There is no backtest on the year from {backtest.first[:10]}. {backtest.refusal}"
    for label, names in _lists(result).items():
        if names:
            yield f"{label}: {listing(names)}."


def _lists(result: Selection) -> dict[str, list[str]]:
    plan = result.plan
    sensors = result.sensors
    lost = Counter(name for names in result.other_instruments.values() for name in names)
    kept = plan["verdict"] == Verdict.KEPT
    silent = plan["silent"] & ~plan["worth_repairing"].fillna(False)
    has_limits = any(variable.limits for variable in result.variables)
    untested = _with_fitness(result, Fitness.UNTESTED) if has_limits else []
    misjudged = _with_fitness(result, Fitness.MISJUDGES)
    failing_geh = _with_fitness(result, Fitness.FAILS_GEH)
    seldom = kept & (plan["chosen_share"] < _SELDOM)
    too_new = sensors["too_new"] & (sensors["verdict"] != Verdict.KEPT)
    above = result.at_annual_limit("latest")
    near = set(result.at_annual_limit("upper")) - set(above)
    later = result.at_annual_limit("upper", binding=False)
    hidden = result.missing_days
    latest = "over this short record" if result.too_short else "in their latest year"
    return {
        "Closing the retired stations would also lose these instruments, which were not studied": [
            f"{count:,} for {name}" for name, count in lost.most_common()
        ],
        f"Above an annual limit {latest}, and so not replaceable": above,
        "So near an annual limit that next year's interval will straddle it": sorted(near),
        "The estimates hide that a daily or eight-hour limit is exceeded too often at": hidden,
        f"Above or near an annual limit that applies from {STRICTER_FROM}": later,
        f"The intervals held under {LOW_COVERAGE:.0%} of the test readings at": result.low_coverage,
        "Expected to break the bound": stations(sensors["verdict"] == Verdict.BREAKS_BOUND),
        "An annual mean falls on the wrong side of its limit at": misjudged,
        "Under 85% of the hourly flows have a GEH below 5 at": failing_geh,
        "Untested, for want of readings above the limit or of a full year": untested,
        "Kept, but in under half of the plans from resampled weeks": stations(seldom),
        "Joined in the test period, too late to compete. Go by their verdicts": stations(too_new),
        "Broken, and worth repairing": stations(plan["worth_repairing"]),
        "Silent at the end of the record, and not needed by this plan": stations(silent & ~kept),
        "Kept as asked, but silent at the end of the record": stations(silent & kept),
        "Cannot judge": stations(sensors["verdict"] == Verdict.CANNOT_JUDGE),
        "Check these, which may be copies of each other": stations(sensors["twin"] != ""),
        "Dead runs or spikes were masked at": list(result.masked.index),
    }


def _with_fitness(result: Selection, fitness: Fitness) -> list[str]:
    variables = result.sensors.loc[result.sensors["fitness"] == fitness, "variable"]
    if result.spec.several:
        return [f"{station} ({name})" for station, name in variables.items()]
    return list(variables.index)
