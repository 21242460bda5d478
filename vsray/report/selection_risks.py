"""What could go wrong with a plan, in plain words and the gravest first."""

from collections import Counter
from collections.abc import Iterator

import pandas as pd

from vsray.errors import listing
from vsray.evaluation.fitness import Fitness
from vsray.evaluation.limits import STRICTER_FROM
from vsray.evaluation.verdicts import Verdict
from vsray.report.naming import Names
from vsray.report.words import counted, day, spoken
from vsray.results.selection import LOW_COVERAGE, Selection, stations

_SELDOM = 0.5
_MOST_NAMED = 6


def risks(result: Selection) -> Iterator[str]:
    names = Names.of(result.plan)

    def sentences(lists: dict[str, list[str]]) -> list[str]:
        return [
            f"{text}: {names.listing(some, _MOST_NAMED)}." for text, some in lists.items() if some
        ]

    if result.too_short:
        yield (
            "The record has under ten months, so it shows neither all the seasons nor how the "
            "sites change in a year. The verdicts and the ranges may well be too hopeful."
        )
    yield from _missed_hours(result, names)
    yield from sentences(_at_legal_limits(result))
    yield from _lost_instruments(result)
    yield from _costliest_failure(result, names)
    yield from sentences(_weak_estimates(result))
    for backtest in (each for each in result.backtests if each.refusal):
        yield f"There is no backtest on the year from {day(backtest.first)}. {backtest.refusal}"
    yield from sentences(_doubtful_stations(result))


def _missed_hours(result: Selection, names: Names) -> Iterator[str]:
    sensors = result.sensors
    if "exceedances" not in sensors or not sensors["exceedances"].sum():
        return
    hours = int(sensors["exceedances"].sum())
    caught = int(sensors["caught"].sum())
    upper = int(sensors["upper_caught"].sum())
    text = (
        f"The retired stations were above a legal hourly limit for {counted(hours, 'hour')} in "
        f"all. The estimates would have shown {caught:,} of those, and the tops of their ranges "
        f"{upper:,}."
    )
    if hours > caught:
        missed = names.listing(stations(sensors["missed"] > 0), _MOST_NAMED)
        text += f" Some would go unseen at {missed}."
    yield text


def _at_legal_limits(result: Selection) -> dict[str, list[str]]:
    above = result.at_annual_limit("latest")
    near = list(set(result.at_annual_limit("upper")) - set(above))
    latest = "over this short record" if result.too_short else "in their latest year"
    misjudged = _with_fitness(result, Fitness.MISJUDGES)
    hidden = result.missing_days
    return {
        f"Above an annual limit {latest}, so that only a measurement will do": above,
        "So near an annual limit that an estimate cannot tell which side next year is on": near,
        "The estimates would hide that a daily or eight-hour limit is broken too often at": hidden,
        "An estimated annual mean fell on the wrong side of its limit at": misjudged,
    }


def _lost_instruments(result: Selection) -> Iterator[str]:
    lost = Counter(name for names in result.other_instruments.values() for name in names)
    if lost:
        each = (f"{spoken(name)} ({counted(n, 'station')})" for name, n in lost.most_common())
        counts = listing(each, _MOST_NAMED)
        yield (
            "The retired stations also measure things that this plan has not studied, and closing "
            f"them would lose those: {counts}."
        )


def _costliest_failure(result: Selection, names: Names) -> Iterator[str]:
    rises = result.plan["failure_mean_rise"]
    if not rises.max() > 0:
        return
    station = result.plan.loc[rises.idxmax()]
    rise = f"{rises.max():.0%}" if rises.max() >= 0.01 else "under 1%"
    text = (
        f"The kept station that matters most is {names(station.name)}. While it is out of order, "
        f"the estimates' errors are {rise} larger on average"
    )
    if pd.notna(hurt := station["failure_hurts"]):
        text += f", and {station['failure_worst_rise']:.0%} larger at {names(hurt.split(', ')[0])}"
    yield f"{text}."


def _weak_estimates(result: Selection) -> dict[str, list[str]]:
    verdicts = result.sensors["verdict"]
    over_bound = stations(verdicts == Verdict.BREAKS_BOUND)
    narrow = result.low_coverage
    failing_geh = _with_fitness(result, Fitness.FAILS_GEH)
    later = result.at_annual_limit("upper", binding=False)
    has_limits = any(variable.limits for variable in result.variables)
    untested = _with_fitness(result, Fitness.UNTESTED) if has_limits else []
    return {
        "Expected to have more error than was asked for": over_bound,
        f"The ranges held under {LOW_COVERAGE:.0%} of the readings in the test at": narrow,
        "Not exact enough for a traffic model, by the usual test (GEH)": failing_geh,
        f"Above or near the stricter annual limit that applies from {STRICTER_FROM}": later,
        "Not tested against a legal limit, for want of readings above it or of a year": untested,
        "Too few readings to judge the estimates": stations(verdicts == Verdict.CANNOT_JUDGE),
    }


def _doubtful_stations(result: Selection) -> dict[str, list[str]]:
    plan = result.plan
    sensors = result.sensors
    kept = plan["verdict"] == Verdict.KEPT
    silent = plan["silent"] & ~plan["worth_repairing"].fillna(False)
    seldom = stations(kept & (plan["chosen_share"] < _SELDOM))
    too_new = stations(sensors["too_new"] & (sensors["verdict"] != Verdict.KEPT))
    return {
        "Kept as asked, but silent at the end of the record": stations(silent & kept),
        "Broken, and worth repairing": stations(plan["worth_repairing"]),
        "Check these, which may be copies of each other": stations(sensors["twin"] != ""),
        "Kept, though another station would do about as well": seldom,
        "Opened too lately to be considered for keeping": too_new,
        "Silent at the end of the record, and not needed by this plan": stations(silent & ~kept),
        "Stuck or wild readings were left out at": list(result.masked.index),
    }


def _with_fitness(result: Selection, fitness: Fitness) -> list[str]:
    return stations(result.sensors["fitness"] == fitness)
