"""The steps from short counts to whole series."""

from dataclasses import replace

import numpy as np
import pandas as pd

from vsray.data.blocks import DistributedPanel, parts
from vsray.data.context import Context
from vsray.data.predictors import predictor_of
from vsray.data.scope import Scope
from vsray.engine import session, tasks
from vsray.errors import UserError, listing
from vsray.methods import geometry
from vsray.modelling.means import period_means
from vsray.modelling.models import FACTORS, for_counts
from vsray.modelling.predictor import CalibratedModel
from vsray.modelling.problem import Problem
from vsray.modelling.promise import Promise
from vsray.network.clock import DAY
from vsray.network.panel import Panel
from vsray.network.stations import POSITION
from vsray.results.base import Subject
from vsray.results.counts import CountedSites
from vsray.specs import Estimate
from vsray.studies.estimate import site_lists
from vsray.studies.estimate.counts import reading, trials

FEWEST_PERMANENT = 4
MOST_PERMANENT = 512
_LEAST_CAPTURE = 0.5  # of what the more complete stations have, or a mean would be one season's
_CELLS_PER_TASK = 4_000_000


def run(spec: Estimate, scope: Scope, context: Context) -> CountedSites:
    if scope.kind.circular:
        raise UserError("A direction has no level for a count to fix. Use --sites for it.")
    grid = scope.grid
    listed = site_lists.read(spec.sites, spec.crs, context) if spec.sites else pd.DataFrame()
    with context.stage("reading"):
        network = DistributedPanel.load(scope)
        stations = _permanent(network)
        (permanent,) = network.regrouped([list(stations.index)])
        predictor = predictor_of([network], grid, [])
        counts, notes = reading.read_counts(spec, predictor)
        geometry.check_site_count(len(counts.reporting))
        session.expect(len(counts.reporting) * len(grid) // 100)  # a site's step is far cheaper
        groups = [
            tasks.submit(reading.on_grid, counts.at(set(part)), permanent.panel, returns=2).pair()
            for part in parts(counts.reporting, max(_CELLS_PER_TASK // len(grid), 16))
        ]
        tables = tasks.gather([table for _, table in groups], "Checking the counts")
    sites, refused = _sorted_out(tables)

    with context.stage("leaving out"):
        evidence = _tried(spec, permanent.panel, stations, sites, scope)
    # The trials' errors are those of the record, so a site begins to age at its end.
    last_days = dict.fromkeys(sites.index, int(grid.calendar[0][-1]))
    promise = Promise(last_measured=last_days, widening=evidence.widening)
    with context.stage("estimating"):
        shared = tasks.put(evidence)
        refs = [
            tasks.submit(estimate_group, shared, permanent.panel, panel)
            for (panel, _), table in zip(groups, tables, strict=True)
            if (table["refusal"] == "").any()
        ]
        models, estimates = zip(*tasks.gather(refs, "Estimating the sites"), strict=True)

    described = listed.reindex(sites.index, columns=["name", *POSITION])
    days = sites["rows"].map(len) * grid.step / DAY
    return CountedSites(
        subject=Subject.of(scope),
        model=evidence.winner.name,
        stations=stations,
        sites=described.assign(began=sites["began"], days=days).join(pd.concat(estimates)),
        refused=refused,
        comparison=evidence.comparison,
        errors=evidence.errors,
        other_counts=evidence.other_counts,
        notes=notes,
        predictor=replace(
            predictor,
            stations=tuple(sorted({*predictor.stations, *sites.index})),
            parts=tuple(models),
            namesakes=tuple(sites.index.intersection(network.station_stats.index)),
            promises={scope.variable: promise},
        ),
    )


def _permanent(network: DistributedPanel) -> pd.DataFrame:
    """Return the stations that vary and have much of the period, or the most complete of many."""
    stats = network.station_stats
    readings = stats.loc[stats["least"] < stats["most"], "readings"]
    readings = readings[readings >= _LEAST_CAPTURE * readings.nlargest(FEWEST_PERMANENT).min()]
    stations = network.scope.stations.loc[readings.nlargest(MOST_PERMANENT).index.sort_values()]
    if (count := _positions(stations).nunique()) < FEWEST_PERMANENT:
        raise UserError(
            f"Short counts need {FEWEST_PERMANENT} permanent stations of {network.scope.variable} "
            f"at different places, and there are {count}. Take a period in which more of them work."
        )
    return stations


def _positions(stations: pd.DataFrame) -> pd.Series:
    """Number the stations' positions. One without a position has a number of its own."""
    numbers = pd.Series(-1 - np.arange(len(stations)), stations.index)
    if len(placed := stations.dropna(subset=POSITION)):
        numbers[placed.index] = geometry.positions(placed)
    return numbers


def _sorted_out(tables: list[pd.DataFrame]) -> tuple[pd.DataFrame, pd.Series]:
    """Return the sites that can be estimated, and for each of the others why not."""
    if not tables:
        raise UserError("The files of --counts hold no readings.")
    sites = pd.concat(tables)
    refused = sites.loc[sites["refusal"] != "", "refusal"]
    if len(refused) == len(sites):
        reasons = listing(f"{site} {reason}" for site, reason in refused.items())
        raise UserError(f"None of the counts can be used: {reasons}.")
    return sites.drop(refused.index), refused


def _tried(
    spec: Estimate,
    permanent: tasks.Ref[Panel],
    stations: pd.DataFrame,
    sites: pd.DataFrame,
    scope: Scope,
) -> trials.Evidence:
    models = for_counts(spec.model)
    fitted = list(dict.fromkeys([FACTORS, *models]))
    plans = trials.plans(_positions(stations), list(sites["rows"]), scope.grid, spec.seed)
    folds = [tasks.submit(trials.fit_fold, permanent, plan, fitted) for plan in plans]
    ref = tasks.submit(trials.evidence, models, *folds)
    (evidence,) = tasks.gather([ref], "Trying short counts")
    if evidence is None:
        raise UserError(
            "Too few permanent stations worked both during the counts and at other times, so the "
            "error cannot be tested. Take a longer period."
        )
    return evidence


def estimate_group(
    evidence: trials.Evidence, permanent: Panel, counts: Panel
) -> tuple[CalibratedModel, pd.DataFrame]:
    """Return the sites' model, and each one's `mean` of the period, from `lower` to `upper`."""
    fitted = evidence.winner.fit(Problem(permanent, counts), seed=0)
    model = evidence.method.around(fitted, evidence.intervals)
    return model, period_means(model, model.predict(permanent), evidence.widening)
