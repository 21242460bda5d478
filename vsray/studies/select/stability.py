"""What else the evidence says of a plan: how firm each choice is, and which repairs would pay."""

from dataclasses import replace

import numpy as np
import pandas as pd

from vsray.engine import tasks
from vsray.evaluation.splits import shared_cuts, training_only
from vsray.methods.density.pairs import Signature, tile
from vsray.methods.selectors import Constraints, SensorStatistics
from vsray.methods.selectors.feasibility import Feasibility
from vsray.methods.selectors.search import Search
from vsray.network import Array
from vsray.network.clock import WEEK
from vsray.network.panel import Panel
from vsray.specs import Select
from vsray.studies.select import areas
from vsray.studies.select.problems import SelectionProblem, VariableData, choose, joint

_RESAMPLES, _MOST_SENSORS = 20, 300
_WORTH = 1.1  # times what the least useful kept station gives


def resampled_plans(
    spec: Select, layers: list[VariableData], grounds: list[SelectionProblem], kept: set[str]
) -> list[list[tasks.Ref[list[int]]]]:
    """For each resample of the training weeks, the tasks that choose as many in each area.

    Each costs as much as the plan's own statistics, so a large network has none unless asked.
    """
    grid, small = (
        layers[0].network.scope.grid,
        sum(len(each.sensors) for each in layers) <= _MOST_SENSORS,
    )
    week = grid.steps_in(WEEK)
    weeks = shared_cuts(len(grid))[0] // week
    if (
        not (resamples := _RESAMPLES * small if spec.resamples is None else spec.resamples)
        or weeks < 2
    ):
        return []
    panels = {
        (layer.variable, area.name): block.panel
        for layer in layers
        for area, block in zip(
            layer.areas,
            layer.network.regrouped([list(a.sensors.index) for a in layer.areas]),
            strict=True,
        )
    }
    plans = []
    for drawn in np.random.default_rng(spec.seed).integers(weeks, size=(resamples, weeks)):
        rows, own = (week * drawn[:, None] + np.arange(week)).ravel(), []
        for ground in grounds:
            found = [
                tasks.submit(
                    evidence_of,
                    panels[name, ground.name],
                    rows,
                    area.evidence,
                    layers[0].settings.average,
                )
                for name, area in ground.areas.items()
            ]
            count = None if spec.spends_budget else len(ground.numbers(kept))
            own.append(
                tasks.submit(
                    choose, spec.selector, joint(ground, found), count, ground.rules, spec.seed
                )
            )
        plans.append(own)
    return plans


def evidence_of(
    panel: Panel, rows: Array, original: SensorStatistics, average: int
) -> SensorStatistics:
    """Whole weeks take each other's places, so every reading keeps its weekday and hour."""
    drawn = replace(panel[: len(rows)], values=training_only(panel).values[rows])
    signature = Signature.of(drawn, average)
    return areas.weigh(
        tile(signature, signature),
        original.weight,
        np.vstack([areas.spreads(drawn, average), original.availability]),
    )


def chosen_share(
    grounds: list[SelectionProblem], plans: list[list[tasks.Ref[list[int]]]]
) -> pd.Series:
    """By station: in how many of the resampled plans it is kept."""
    stations = pd.Index([station for ground in grounds for station in ground.stations.index])
    results = tasks.gather([ref for plan in plans for ref in plan], "Resampling weeks")
    ids = [
        s for number, kept in enumerate(results) for s in grounds[number % len(grounds)].ids(kept)
    ]
    return pd.Series(ids, dtype="str").value_counts().reindex(stations, fill_value=0) / (
        len(plans) or np.nan
    )


def repairs(
    grounds: list[SelectionProblem], kept: set[str], permitted: set[str]
) -> list[tasks.Ref[pd.DataFrame]]:
    """Tasks that each give some rows of `repair_value`."""
    broken = [
        g.stations["silent"] & g.stations["judged"] & g.stations.index.isin(permitted - kept)
        for g in grounds
    ]
    return [
        tasks.submit(repair_value, ground.evidence, ground.rules, ground.numbers(kept), own)
        for ground, own in zip(grounds, broken, strict=True)
        if own.any()
    ]


def repair_value(
    evidence: SensorStatistics, rules: Constraints, kept: list[int], broken: pd.Series
) -> pd.DataFrame:
    """For each broken station: the share of the plan's error that it would take away, and whether
    that is more, for its cost, than the least useful kept station does."""
    plan = Constraints(np.isin(np.arange(len(broken)), kept), rules.allowed)
    repaired = tuple(
        replace(each, availability=(each.availability > 0) * 1.0) for each in evidence.variables
    )
    search = Search(replace(evidence, layers=repaired), plan, Feasibility(plan, None))
    price = np.ones(len(broken)) if rules.cost is None else np.maximum(rules.cost, 1e-9)
    gains, loss = search.gains(np.flatnonzero(broken)), search.loss()
    rivals = [each for each in kept if not rules.required[each]] or kept
    least = min(((search.loss(without=each) - loss) / price[each] for each in rivals), default=0)
    columns = {
        "repair_gain": gains / max(loss, 1e-30),
        "worth_repairing": gains / price[broken] > _WORTH * least,
    }
    return pd.DataFrame(columns, broken.index[broken])
