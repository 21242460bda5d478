"""A plan in plain words: the recommendation, and then its risks."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from vsray.errors import listing
from vsray.evaluation.fitness import Fitness
from vsray.report.words import amount, with_unit
from vsray.specs import Select

_SELDOM = 0.5


def finding(spec: Select, summary: dict[str, Any], plan: pd.DataFrame) -> list[str]:
    unit, kept, several = summary["unit"], summary["kept"], len(summary["variables"]) > 1

    def error(scores: Any) -> str:
        share = "" if np.isnan(scores["relative_mae"]) else f"{scores['relative_mae']:.1%}"
        return (
            f"{share} of their own level"
            if several
            else with_unit(scores["mae"], unit) + f" ({share})" * bool(share)
        )

    what = (
        f"stations, with {len(summary['variables'])} variables"
        if several
        else f"{summary['variable']} sensors"
    )
    lead = f"Keep {len(kept):,} of {len(plan):,} {what}"
    if not np.isnan(summary["cost"]):
        lead += (
            f", for a cost of {amount(summary['cost'])} and a saving of {amount(summary['saving'])}"
        )
    goal = f"the least {spec.objective} error"
    if spec.max_error:
        bound = (
            spec.max_error
            if spec.max_error.endswith("%")
            else with_unit(float(spec.max_error), unit)
        )
        goal = f"an MAE of at most {bound} at each" + f" over {spec.average}" * bool(spec.average)
        goal += ", even after any one failure" * spec.survive_failure
    how = f"Chosen{f' within each {spec.by}' if spec.by else ''} by {spec.selector} for {goal}."
    if (worst := summary["worst"]) is None:
        lines = [f"{lead}. That retires only sensors that cannot be judged.", how]
    else:
        blind = (
            f" The worst is {worst}, at {error(plan.loc[worst])}. With no sensors at all it would "
            f"be {with_unit(summary['profile_mae'], unit)}."
        )
        blind *= not several
        lines = [
            f"{lead}. The retired ones then have a mean absolute error of {error(summary)}.",
            f"{how}{blind} The 90% intervals held {summary['coverage']:.0%} of the test readings.",
        ]
    retired = ", ".join(
        f"{verdict} ({count:,})"
        for verdict, count in summary["verdicts"].items()
        if verdict != "kept"
    )
    return [*lines, f"Keep: {listing(kept, 20)}. Retired, by verdict: {retired}."]


def risks(
    spec: Select, summary: dict[str, Any], plan: pd.DataFrame, sensors: pd.DataFrame
) -> list[str]:
    """The gravest first."""

    def named(mask: pd.Series) -> list[str]:
        return [
            station + f" ({name})" * spec.several
            for station, name in sensors.loc[mask, "variable"].items()
        ]

    found = []
    if (
        "exceedances" in sensors
        and (counts := sensors[["exceedances", "caught", "upper_caught"]].sum().astype(int)).iloc[0]
    ):
        found.append(
            f"Of {counts.iloc[0]:,} hours above the limit at the retired stations, the estimates "
            f"catch {counts.iloc[1]:,} and their upper bounds {counts.iloc[2]:,}."
            + f" Some are missed at {listing(named(sensors['fitness'] == Fitness.MISSES))}."
            * bool(counts.iloc[0] > counts.iloc[1])
        )
    if plan["failure_mean_rise"].max() > 0:
        weak = plan.loc[plan["failure_mean_rise"].idxmax()]
        hurt = "" if pd.isna(weak["failure_hurts"]) else weak["failure_hurts"].split(", ")[0]
        hurts = f", and by {weak['failure_worst_rise']:.0%} at {hurt}" * bool(hurt)
        found.append(
            f"The costliest failure is that of {weak.name}: the error would rise by "
            f"{weak['failure_mean_rise']:.0%} on average{hurts}."
        )
    lost = Counter(name for own in summary["other_instruments"].values() for name in own)
    silent = [each for each in summary["silent"] if each not in summary["worth_repairing"]]
    lists = {
        "Closing the retired stations would also lose these instruments, which were not studied": [
            f"{count:,} for {name}" for name, count in lost.most_common()
        ],
        "Breaks the bound on the test period": summary["breaks_bound"],
        "An annual mean falls on the wrong side of its limit at": named(
            sensors["fitness"] == Fitness.MISJUDGES
        ),
        "Under 85% of the hourly flows have a GEH below 5 at": named(
            sensors["fitness"] == Fitness.FAILS_GEH
        ),
        "Untested, for want of hourly readings above the limit or of a full year": named(
            sensors["fitness"] == Fitness.UNTESTED
        )
        * bool(summary["limits"]),
        "Kept, but in under half of the plans from resampled weeks": sorted(
            plan.index[(plan["decision"] == "keep") & (plan["chosen_share"] < _SELDOM)]
        ),
        "Broken, and worth repairing": summary["worth_repairing"],
        "Silent at the end of the record, and not needed by this plan": [
            each for each in silent if each not in summary["kept"]
        ],
        "Kept as asked, but silent at the end of the record": [
            each for each in silent if each in summary["kept"]
        ],
        "Cannot judge": summary["cannot_judge"],
        "Check these, which may be copies of each other": summary["copies"],
        "Dead runs or spikes were masked at": list(summary["masked"]),
    }
    return found + [f"{label}: {listing(ids)}." for label, ids in lists.items() if ids]
