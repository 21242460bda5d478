"""Series at places that never had a sensor."""

from dataclasses import replace

import numpy as np
import pandas as pd

from vsray.data.blocks import DistributedPanel
from vsray.data.context import Context
from vsray.data.output import csv_bytes
from vsray.data.places import check_covariates, places_of, traits_of
from vsray.data.predictors import predictor_of
from vsray.data.scope import Scope
from vsray.engine import tasks
from vsray.errors import UserError, listing
from vsray.modelling.leave_out import LeftOut, SiteModel, leave_out
from vsray.modelling.models import FOR_SITES, candidates
from vsray.modelling.predictor import CalibratedModel
from vsray.modelling.problem import Problem
from vsray.modelling.protocols import Model
from vsray.modelling.spatial import Spatial
from vsray.network import Array
from vsray.network.panel import Channel, Panel
from vsray.network.stations import POSITION
from vsray.report import estimation as page
from vsray.report.words import with_unit
from vsray.results import evidence
from vsray.results.evidence import Evidence
from vsray.results.findings import Findings
from vsray.results.geojson import geojson
from vsray.specs import Estimate
from vsray.studies.estimate import layout

_FEWEST_PLACES = 4
_FEWEST_READINGS = 24
_OUTSIDE = 1.5
"""A site is outside if it is this many times as far from a station as any left-out station was."""


def run(spec: Estimate, context: Context) -> Findings:
    scope, models = Scope.of(context.dataset, spec.variable or "", spec, spec.step), _models(spec)
    scope = replace(scope, stations=scope.stations.dropna(subset=POSITION))
    _require_places(
        scope.stations,
        scope.variable,
        "Add the stations' positions with `vsray ingest DATASET --stations FILE`",
    )
    listed = (
        layout.read_sites(spec.sites, spec.crs, context.work.scratch)
        if spec.sites
        else layout.grid_over(scope.stations, spec.grid or "")
    )
    check_covariates(scope.stations, spec.covariates, models)
    with context.stage("reading"):
        network = DistributedPanel.load(scope)
    readings, least = network.station_stats["readings"], network.station_stats["least"]
    stuck = (least == network.station_stats["most"]) & ~least.isin(scope.kind.rests_at)
    stuck &= readings >= _FEWEST_READINGS
    real = scope.stations.loc[readings.index[(readings > 0) & ~stuck]]
    judged = readings[real.index] >= min(_FEWEST_READINGS, readings.max())
    _require_places(real[judged], scope.variable, "Take a period in which more of them work")
    stations, sites, traits = _with_traits(real, listed, spec)
    with context.stage("leaving out"):
        decision, found, examples = _decide(network, stations, judged, models, spec.seed)
    with context.stage("estimating"):
        sites_table = listed.filter(["name", *POSITION, *traits])
        sites_table["nearest_km"] = layout.nearest(stations, sites, 1)[0][:, 0]
        parts, means = _serve(network, stations, sites, sites_table["nearest_km"], decision)
        sites_table = sites_table.join(means).assign(
            outside=_outside(stations, sites, sites_table["nearest_km"], decision)
        )
    with context.stage("report"):
        ranking = found.ranking()
        summary = scope.summary() | {
            "model": decision.model.name,
            "sites": len(sites),
            "stations": len(stations),
            "covariates": traits,
        }
        summary |= found.targets[["mae", "rmse", "coverage"]].mean().to_dict()
        summary |= {
            "methods": ranking.set_index("method")["mae"].to_dict(),
            "outside": list(sites.index[sites_table["outside"]]),
        }
        lines = _finding(summary, len(found.targets))
        report = page.sites(
            lines,
            summary,
            sites_table,
            real,
            ranking,
            found.targets,
            found.weights,
            found.sample,
            examples,
        )
    tables = found.tables() | {"sites": sites_table.reset_index()}
    files = geojson(sites_table) | {"sites.csv": csv_bytes(tables["sites"])}
    predictor = predictor_of([network], scope.grid, parts)
    namesakes = tuple(sites.index.intersection(network.station_stats.index))
    return Findings(lines, summary, report, tables, files, replace(predictor, namesakes=namesakes))


def _models(spec: Estimate) -> list[Model]:
    models = candidates(spec.model, FOR_SITES, spec.fusion)
    for member in (member for model in models for member in model.members):
        if not isinstance(member, Spatial):
            raise UserError(
                f"The model {member.name} needs a history at the site. Choose from "
                f"{listing(FOR_SITES)}, or use --station."
            )
    return models


def _require_places(stations: pd.DataFrame, variable: str, remedy: str) -> None:
    if (count := len(set(layout.spots(stations))) if len(stations) else 0) < _FEWEST_PLACES:
        raise UserError(
            f"Estimating new sites needs {variable} from {_FEWEST_PLACES} different positions, "
            f"and there are {count}. {remedy}."
        )


def _with_traits(
    stations: pd.DataFrame, sites: pd.DataFrame, spec: Estimate
) -> tuple[pd.DataFrame, pd.DataFrame, list[str]]:
    """Both as places, with the traits that every site has, and those traits' names.

    Leaving out stations with a trait that the sites lack would flatter the errors.
    """
    wanted = traits_of(stations, spec.covariates)
    shared = [name for name in wanted if name in sites and sites[name].notna().all()]
    if spec.covariates and (lacking := set(wanted) - set(shared)):
        raise UserError(
            f"--covariates: not every site has {listing(sorted(lacking))}. Add it, or leave it out."
        )
    both = places_of(
        pd.concat([table[[*POSITION, *shared]] for table in (stations, sites)]), shared
    )
    return both[: len(stations)], both[len(stations) :], shared


def _decide(
    network: DistributedPanel,
    stations: pd.DataFrame,
    judged: pd.Series,
    models: list[Model],
    seed: int,
) -> tuple[SiteModel, Evidence, dict[str, pd.DataFrame]]:
    folds = layout.folds(stations, judged, seed)
    blocks = network.regrouped([out + others for out, others in folds])
    compared = candidates(["network-median"]) + [
        model for model in models if model.name != "network-median"
    ]
    refs = [
        tasks.submit(run_fold, block.panel, len(out), stations.loc[block.stations], compared)
        for block, (out, _) in zip(blocks, folds, strict=True)
    ]
    distances = [
        layout.nearest(stations.loc[others], stations.loc[out], 1)[0][:, 0] for out, others in folds
    ]
    (result,) = tasks.gather(
        [tasks.submit(decide, models, compared, distances, *refs)], "Leaving out stations"
    )
    decision, found, examples = result
    return decision, found, examples


def run_fold(
    panel: Panel, left_out: int, places: pd.DataFrame, models: list[Model]
) -> tuple[Panel, dict[str, Panel]]:
    """The panel's first `left_out` stations' readings, and their estimates from its others."""
    truth, inputs = panel.take(panel.channels[:left_out]), panel.take(panel.channels[left_out:])
    return truth, leave_out(Problem(inputs, truth, np.empty(0), places=places), models)


def decide(
    models: list[Model],
    compared: list[Model],
    distances: list[Array],
    *folds: tuple[Panel, dict[str, Panel]],
) -> tuple[SiteModel, Evidence, dict[str, pd.DataFrame]]:
    truth = Panel.joined([readings for readings, _ in folds])
    singles = {
        name: Panel.joined([estimates[name] for _, estimates in folds]) for name in folds[0][1]
    }
    fold = np.repeat(np.arange(len(folds)), list(map(len, distances)))
    left_out = LeftOut(models, truth, singles, fold, np.concatenate(distances))
    tested, estimates = left_out.tested
    found = Evidence.of(
        tested,
        truth,
        {compared[0].name: singles[compared[0].name]} | estimates,
        models,
        left_out.decision.weights,
    )
    found.targets["nearest_km"] = left_out.nearest_km
    return (
        left_out.decision,
        found,
        evidence.best_to_worst(evidence.excerpts(tested, truth), found.targets),
    )


def _serve(
    network: DistributedPanel,
    stations: pd.DataFrame,
    sites: pd.DataFrame,
    nearest_km: pd.Series,
    decision: SiteModel,
) -> tuple[list[CalibratedModel], pd.DataFrame]:
    groups = layout.groups(stations, sites)
    blocks = network.regrouped([serving for _, serving in groups])
    refs = [
        tasks.submit(
            serve,
            block.panel,
            stations.loc[serving],
            sites.loc[ids],
            nearest_km[ids].to_numpy(),
            decision,
        )
        for block, (ids, serving) in zip(blocks, groups, strict=True)
    ]
    parts, means = zip(*tasks.gather(refs, "Estimating the sites"), strict=True)
    return list(parts), pd.concat(means)


def serve(
    inputs: Panel,
    stations: pd.DataFrame,
    sites: pd.DataFrame,
    nearest_km: Array,
    decision: SiteModel,
) -> tuple[CalibratedModel, pd.DataFrame]:
    """The sites' model, and each one's `mean` estimate and mean `half_width` of its interval."""
    kind = inputs.variables[0]
    targets = inputs.take([Channel(site, "") for site in sites.index])
    targets = replace(targets, channels=tuple(Channel(site, kind.name) for site in sites.index))
    model = decision.at(
        Problem(inputs, targets, np.empty(0), places=pd.concat([stations, sites])), nearest_km
    )
    estimates = model.predict(inputs)
    mean = estimates.value.long_term_means()
    width = estimates.upper - estimates.lower
    if kind.circular:
        width %= 360
    return model, pd.DataFrame(
        {"mean": mean, "half_width": width.mean(axis=0, dtype=float) / 2}, sites.index
    )


def _outside(
    stations: pd.DataFrame, sites: pd.DataFrame, nearest_km: pd.Series, decision: SiteModel
) -> pd.Series:
    """Far from every station, or with a trait far beyond all of theirs, as on a mountain."""
    known, own = stations.drop(columns=POSITION), sites.drop(columns=POSITION)
    margin = (known.max() - known.min()) * (_OUTSIDE - 1)
    beyond = (own > known.max() + margin) | (own < known.min() - margin)
    return (nearest_km > _OUTSIDE * decision.furthest_km) | beyond.any(axis=1)


def _finding(summary: dict, left_out: int) -> list[str]:
    unit, outside = summary["unit"], summary["outside"]
    lines = [
        f"{summary['variable']} is estimated at {summary['sites']:,} sites by {summary['model']}, "
        f"from {summary['stations']:,} stations. Expect a mean absolute error of "
        f"{with_unit(summary['mae'], unit)}: that was the error at {left_out:,} real stations, "
        "each left out in turn.",
        f"The network's median alone has {with_unit(summary['methods']['network-median'], unit)}. "
        f"The 90% intervals held {summary['coverage']:.0%} of those stations' readings.",
    ]
    if outside:
        lines.append(
            f"Far outside the network, where that error does not apply: {listing(outside, 12)}."
        )
    return lines
