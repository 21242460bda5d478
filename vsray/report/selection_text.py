"""A plan in plain words: the recommendation, and then its risks."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import pandas as pd

from vsray.errors import listing
from vsray.evaluation.fitness import Fitness
from vsray.evaluation.verdicts import Verdict
from vsray.report.words import amount, with_unit
from vsray.results.selection import Selection, stations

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
        worst = _error(result, *result.plan.loc[result.worst, ["mae", "relative_mae"]])
        baseline = with_unit(result.overall("baseline_mae"), result.subject.unit)
        how += f" The worst is {result.worst}, at {worst}."
        how += f" With no sensors at all it would be {baseline}."
    error = _error(result, result.overall("mae"), result.overall("relative_mae"))
    return [
        f"{lead}. The retired ones then have a mean absolute error of {error}.",
        f"{how} The 90% intervals held {result.overall('coverage'):.0%} of the test readings.",
        lists,
    ]


def _error(result: Selection, mae: float, relative: float) -> str:
    if result.several:
        return f"{relative:.1%} of their own level"
    share = "" if np.isnan(relative) else f" ({relative:.1%})"
    return with_unit(mae, result.subject.unit) + share


def _how_chosen(result: Selection) -> str:
    spec = result.spec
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
    if "exceedances" in sensors and sensors["exceedances"].sum():
        hours, caught, upper = sensors[["exceedances", "caught", "upper_caught"]].sum().astype(int)
        text = (
            f"Of {hours:,} hours above the limit at the retired stations, the estimates catch "
            f"{caught:,} and their upper bounds {upper:,}."
        )
        if hours > caught:
            text += f" Some are missed at {listing(_with_fitness(result, Fitness.MISSES))}."
        yield text
    if result.plan["failure_mean_rise"].max() > 0:
        station = result.plan.loc[result.plan["failure_mean_rise"].idxmax()]
        rise = f"{station['failure_mean_rise']:.0%} on average"
        if pd.notna(hurt := station["failure_hurts"]):
            rise += f", and by {station['failure_worst_rise']:.0%} at {hurt.split(', ')[0]}"
        yield f"The costliest failure is that of {station.name}: the error would rise by {rise}."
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
    return {
        "Closing the retired stations would also lose these instruments, which were not studied": [
            f"{count:,} for {name}" for name, count in lost.most_common()
        ],
        "Breaks the bound on the test period": stations(sensors["verdict"] == Verdict.BREAKS_BOUND),
        "An annual mean falls on the wrong side of its limit at": misjudged,
        "Under 85% of the hourly flows have a GEH below 5 at": failing_geh,
        "Untested, for want of hourly readings above the limit or of a full year": untested,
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
