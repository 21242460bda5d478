"""Which of the broken stations would be worth repairing."""

from dataclasses import replace

import numpy as np
import pandas as pd

from vsray.engine import tasks
from vsray.methods.selectors import Constraints, SensorStatistics
from vsray.methods.selectors.feasibility import Feasibility
from vsray.methods.selectors.search import Search
from vsray.studies.select.problems import SelectionProblem

_WORTH = 1.1  # times what the least useful kept station gives


def weigh(problems: list[SelectionProblem], kept: set[str], permitted: set[str]) -> pd.DataFrame:
    """Return the `repair_value` of each broken station that could then be kept."""
    refs = []
    for problem in problems:
        stations = problem.stations
        broken = stations["silent"] & stations["judged"] & stations.index.isin(permitted - kept)
        if broken.any():
            given = (problem.statistics, problem.rules, problem.numbers(kept), broken)
            refs.append(tasks.submit(repair_value, *given))
    nothing = pd.DataFrame({"repair_gain": [], "worth_repairing": pd.array([], "boolean")})
    return pd.concat([nothing, *tasks.gather(refs, "Weighing repairs")]).astype(nothing.dtypes)


def repair_value(
    statistics: SensorStatistics, rules: Constraints, kept: list[int], broken: pd.Series
) -> pd.DataFrame:
    """Return for each broken station the share of the plan's error that it would take away.

    A repair is worth it if that is more, for its cost, than the least useful kept station gives.
    """
    plan = Constraints(np.isin(np.arange(len(broken)), kept), rules.allowed)
    repaired = [replace(v, availability=np.sign(v.availability)) for v in statistics.variables]
    search = Search(
        replace(statistics, per_variable=tuple(repaired)), plan, Feasibility(plan, None)
    )
    gains = search.gains(np.flatnonzero(broken))
    loss = search.loss()
    rivals = [station for station in kept if not rules.required[station]] or kept
    values = [(search.loss(without=rival) - loss) / rules.price[rival] for rival in rivals]
    columns = {
        "repair_gain": gains / max(loss, 1e-30),
        "worth_repairing": gains / rules.price[broken] > _WORTH * min(values, default=0),
    }
    return pd.DataFrame(columns, broken.index[broken])
