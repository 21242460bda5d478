"""Series at places that never had a sensor."""

from dataclasses import dataclass, replace

import pandas as pd

from vsray.data.blocks import DistributedPanel
from vsray.data.context import Context
from vsray.data.places import check_covariates, kinds_of, places_of, traits_of
from vsray.data.predictors import predictor_of
from vsray.data.scope import Scope
from vsray.engine import tasks
from vsray.errors import UserError, listing
from vsray.evaluation.eligibility import TO_LEARN
from vsray.evaluation.splitters import LeaveStationsOut
from vsray.evaluation.widening import Widening
from vsray.methods import geometry
from vsray.modelling.evaluation import evaluate
from vsray.modelling.folds import FoldFit
from vsray.modelling.means import period_means
from vsray.modelling.models import FOR_SITES, NETWORK_MEDIAN, candidates
from vsray.modelling.predictor import CalibratedModel
from vsray.modelling.problem import Problem
from vsray.modelling.promise import Promise
from vsray.modelling.protocols import Model
from vsray.modelling.site_intervals import PooledOverStations, SiteIntervals
from vsray.network import Array
from vsray.network.panel import CAPTURE, Channel, Panel
from vsray.network.stations import POSITION
from vsray.results.base import Subject
from vsray.results.comparison import ModelComparison
from vsray.results.estimation import NewSites
from vsray.sources import files
from vsray.specs import Estimate
from vsray.studies.estimate import additions, site_lists

_FEWEST_POSITIONS = 4


@dataclass(frozen=True)
class SiteModel:
    """What leaving stations out has decided, for any site."""

    winner: Model
    weights: Array
    """Those of its members, shape (members, 1)."""
    intervals: SiteIntervals
    widening: Widening
    """The intervals of means, which are mostly those of a site's lasting offset."""


def run(spec: Estimate, scope: Scope, context: Context) -> NewSites:
    scope = replace(scope, stations=scope.stations.dropna(subset=POSITION))
    models = _models(spec)
    remedy = "Add the stations' positions with `vsray ingest DATASET --stations FILE`"
    _require_positions(scope.stations, scope.variable, remedy)
    site_list = _site_list(spec, context, scope.stations)
    if spec.add:
        additions.check(spec.add, site_list)
    check_covariates(scope.stations, spec.covariates, models)
    with context.stage("reading"):
        network = DistributedPanel.load(scope)
    station_list, judged = _working_stations(network)
    remedy = "Take a period in which more of them work"
    _require_positions(station_list[judged], scope.variable, remedy)

    traits = _shared_traits(station_list, site_list, spec)
    columns = [*POSITION, *traits]
    places = places_of(pd.concat([station_list[columns], site_list[columns]]), traits)
    stations = places[: len(station_list)]
    sites = places[len(station_list) :]
    with context.stage("leaving out"):
        groups = geometry.left_out_groups(stations, judged, spec.seed)
        site_model, comparison = _leave_out(network, stations, groups, models)
    with context.stage("estimating"):
        parts, estimates = _estimate(network, stations, sites, site_model)
    with context.stage("placing"):
        added = additions.best(network, stations, sites, spec.add, spec.seed) if spec.add else None
    outside = geometry.outside(stations, sites, comparison.targets["nearest_km"].max())
    namesakes = tuple(sites.index.intersection(network.station_stats.index))
    return NewSites(
        subject=Subject.of(scope),
        model=site_model.winner.name,
        covariates=traits,
        stations=station_list.assign(mean=_measured_means(network)),
        sites=site_list.filter(["name", *columns]).join(estimates).assign(outside=outside),
        comparison=comparison,
        additions=added,
        predictor=replace(
            predictor_of([network], scope.grid, parts),
            namesakes=namesakes,
            promises={scope.variable: Promise(widening=site_model.widening)},
        ),
    )


def _models(spec: Estimate) -> list[Model]:
    models = candidates(spec.model, FOR_SITES, spec.fusion)
    for member in (member for model in models for member in model.members):
        if not member.needs_positions:
            raise UserError(
                f"The model {member.name} needs a history at the site. Choose from "
                f"{listing(FOR_SITES)}, or use --station."
            )
    return models


def _require_positions(stations: pd.DataFrame, variable: str, remedy: str) -> None:
    count = geometry.positions(stations).nunique() if len(stations) else 0
    if count < _FEWEST_POSITIONS:
        raise UserError(
            f"Estimating new sites needs {variable} from {_FEWEST_POSITIONS} different positions, "
            f"and there are {count}. {remedy}."
        )


def _site_list(spec: Estimate, context: Context, stations: pd.DataFrame) -> pd.DataFrame:
    if not spec.sites:
        return geometry.grid_over(stations, spec.grid or "")
    sites = site_lists.read(spec.sites, spec.crs, context)
    if (unplaced := sites.index[sites["latitude"].isna()]).size:
        raise UserError(
            f"{files.public(spec.sites)}: these sites have no usable latitude and longitude: "
            f"{listing(unplaced)}. Give them both, or remove them."
        )
    geometry.check_site_count(len(sites))
    return sites


def _working_stations(network: DistributedPanel) -> tuple[pd.DataFrame, pd.Series]:
    """Return the stations that are neither silent nor stuck, and mark those that can be judged."""
    stats = network.station_stats
    readings = stats["readings"]
    is_constant = (stats["least"] == stats["most"]) & (readings >= TO_LEARN.readings)
    is_stuck = is_constant & ~stats["least"].isin(network.scope.kind.rests_at)
    working = stats.index[(readings > 0) & ~is_stuck]
    # The period may be as short as one step.
    judged = readings[working] >= min(TO_LEARN.readings, readings.max())
    return network.scope.stations.loc[working], judged


def _measured_means(network: DistributedPanel) -> pd.Series:
    """Return the means of the stations that have most of the period, and so can be compared."""
    refs = [tasks.submit(Panel.long_term_means, block.panel) for block in network.blocks]
    blocks = zip(network.blocks, refs, strict=True)
    means = pd.concat(pd.Series(tasks.get(ref), block.stations) for block, ref in blocks)
    return means.where(network.station_stats["readings"] >= CAPTURE * len(network.scope.grid))


def _shared_traits(stations: pd.DataFrame, sites: pd.DataFrame, spec: Estimate) -> list[str]:
    """Return the traits that every site has. Leaving out with others would flatter the errors."""
    wanted = traits_of(stations, spec.covariates)
    if spec.covariates is None:
        wanted += kinds_of(stations)
    shared = [name for name in wanted if name in sites and sites[name].notna().all()]
    if spec.covariates and (lacking := set(wanted) - set(shared)):
        raise UserError(
            f"--covariates: not every site has {listing(sorted(lacking))}. Add it, or leave it out."
        )
    return shared


def _leave_out(
    network: DistributedPanel,
    stations: pd.DataFrame,
    groups: list[geometry.SiteGroup],
    models: list[Model],
) -> tuple[SiteModel, ModelComparison]:
    """Fit each fold in a task with only its nearest stations, and then evaluate them together."""
    splitter = LeaveStationsOut(geometry.positions(stations).to_dict())
    blocks = network.regrouped([group.sites + group.stations for group in groups])
    folds = []
    distances = []
    for group, block in zip(groups, blocks, strict=True):
        places = stations.loc[block.stations]
        folds.append(tasks.submit(fit_fold, models, splitter, block.panel, group.sites, places))
        distances.append(geometry.nearest_km(places.loc[group.stations], places.loc[group.sites]))
    intervals = PooledOverStations(pd.concat(distances))
    ref = tasks.submit(evaluate_folds, models, splitter, intervals, *folds)
    return tasks.gather([ref], "Leaving out stations")[0]


def fit_fold(
    models: list[Model],
    splitter: LeaveStationsOut,
    panel: Panel,
    left_out: list[str],
    places: pd.DataFrame,
) -> FoldFit:
    problem = Problem(panel, panel.at(left_out), places=places)
    (fold,) = splitter.test(problem.targets)
    return FoldFit.of(problem, fold, seed=0).completed([NETWORK_MEDIAN, *models])


def evaluate_folds(
    models: list[Model], splitter: LeaveStationsOut, intervals: PooledOverStations, *folds: FoldFit
) -> tuple[SiteModel, ModelComparison]:
    grid = folds[0].known.targets.grid
    readings = Panel.joined([fold.truth.on(grid) for fold in folds])
    problem = Problem(readings.take([]), readings)
    evaluation = evaluate(problem, models, splitter, intervals=intervals)
    evaluation = replace(evaluation, validation=folds, test=folds)
    winner = evaluation.winner
    site_model = SiteModel(
        winner,
        evaluation.decision.weights_for(winner, readings.channels[:1]),
        intervals.site_intervals(evaluation.held_out(winner, folds, evaluation.decision), grid),
        Widening.without_ageing(evaluation.tested, evaluation.truth),
    )
    comparison = ModelComparison.of(evaluation, baselines=[NETWORK_MEDIAN])
    return site_model, comparison.with_columns(nearest_km=intervals.nearest_km.to_numpy())


def _estimate(
    network: DistributedPanel, stations: pd.DataFrame, sites: pd.DataFrame, site_model: SiteModel
) -> tuple[list[CalibratedModel], pd.DataFrame]:
    groups = geometry.site_groups(stations, sites)
    blocks = network.regrouped([group.stations for group in groups])
    refs = []
    for group, block in zip(groups, blocks, strict=True):
        places = (stations.loc[group.stations], sites.loc[group.sites])
        refs.append(tasks.submit(estimate_group, site_model, block.panel, *places))
    models, tables = zip(*tasks.gather(refs, "Estimating the sites"), strict=True)
    return list(models), pd.concat(tables)


def estimate_group(
    site_model: SiteModel, inputs: Panel, stations: pd.DataFrame, sites: pd.DataFrame
) -> tuple[CalibratedModel, pd.DataFrame]:
    """Return the sites' model, and each one's `nearest_km`, `mean` and mean `half_width`.

    The mean lies between `lower` and `upper` nine times in ten.
    """
    kind = inputs.variables[0]
    no_readings = inputs.take([]).take([Channel(site, kind.name) for site in sites.index])
    problem = Problem(inputs, no_readings, places=pd.concat([stations, sites]))
    members = [member.fit(problem, seed=0) for member in site_model.winner.members]
    fitted = site_model.winner.combine(members, site_model.weights.repeat(len(sites), axis=1))
    nearest_km = geometry.nearest_km(stations, sites)
    model = site_model.intervals.around(fitted, nearest_km.to_numpy())

    estimates = model.predict(inputs)
    table = nearest_km.to_frame("nearest_km")
    table = table.join(period_means(model, estimates, site_model.widening))
    table["half_width"] = estimates.width.mean(axis=0, dtype=float) / 2
    return model, table
