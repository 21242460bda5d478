"""Standing backups for real stations, from their own history and the other stations."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pandas as pd

from vsray.data.alignment import on_one_grid
from vsray.data.blocks import DistributedPanel
from vsray.data.context import Context
from vsray.data.pair_statistics import pair_statistics
from vsray.data.places import check_covariates, places_of, require_positions
from vsray.data.predictors import predictor_of
from vsray.data.scope import NothingThere, Scope
from vsray.engine import tasks
from vsray.errors import UserError, listing, unknown
from vsray.evaluation import metrics
from vsray.evaluation.splits import FEWEST_READINGS, later_in_time
from vsray.methods import gaussian
from vsray.modelling.contest import Contest
from vsray.modelling.models import FOR_BACKUPS, PROFILE, candidates
from vsray.modelling.predictor import CalibratedModel
from vsray.modelling.problem import Problem
from vsray.modelling.protocols import Model
from vsray.network.panel import Panel
from vsray.report import estimation as page
from vsray.report.words import with_unit
from vsray.results import evidence
from vsray.results.evidence import Evidence
from vsray.results.findings import Findings
from vsray.results.geojson import geojson
from vsray.specs import Estimate

_MOST_INPUTS = 24
_LEAST_SHARE = 0.5
"""An input must report this much as often as the fullest one, while its target trains."""


@dataclass(frozen=True)
class Backup:
    model: CalibratedModel
    evidence: Evidence
    excerpt: pd.DataFrame


def run(spec: Estimate, context: Context) -> Findings:
    scopes = Scope.each(context.dataset, spec.variable, spec, spec.step)
    models = candidates(spec.model, FOR_BACKUPS, spec.fusion)
    listed = pd.concat(scope.stations for scope in scopes).groupby("station").first()
    wanted = list(listed.index) if spec.station == ("all",) else list(spec.station)
    if strangers := set(wanted) - set(listed.index):
        raise unknown("station in this study named", min(strangers), listed.index)
    places = places_of(listed, spec.covariates)
    check_covariates(listed, spec.covariates, models)
    if "auto" not in spec.model:
        require_positions(models, places.loc[wanted])
    scopes, rarer = on_one_grid([each for each in scopes if each.stations.index.isin(wanted).any()])
    networks, panels, skipped = [], defaultdict(list), []
    with context.stage("reading"):
        for scope in scopes:
            targets = [station for station in wanted if station in scope.stations.index]
            network, inputs = _prepare(context, scope, targets)
            skipped += [f"{scope.variable} at {each}" for each in targets if each not in inputs]
            if network and inputs:
                networks.append(network)
                groups = [[station, *others] for station, others in inputs.items()]
                for station, block in zip(inputs, network.regrouped(groups), strict=True):
                    panels[station].append(block.panel)
    if not panels:
        raise UserError(
            f"No backup can be built for {listing(skipped)}. A station needs {FEWEST_READINGS} "
            "varying readings over three days, and another that measures the same. For a lone "
            "station, see `vsray infer`."
        )
    with context.stage("fitting"):
        refs = [
            tasks.submit(
                back_up, models, places, spec.seed, *own, gpu=any(m.neural for m in models)
            )
            for own in panels.values()
        ]
        backups = [backup for own in tasks.gather(refs, "Building backups") for backup in own]
    with context.stage("report"):
        return _findings(networks, listed, backups, skipped, rarer)


def _prepare(
    context: Context, scope: Scope, targets: list[str]
) -> tuple[DistributedPanel | None, dict[str, list[str]]]:
    """The network, and the inputs of each target that can be judged: the stations most like it."""
    try:
        network = DistributedPanel.load(scope)
    except NothingThere:
        return None, {}
    survey = network.station_stats
    judged = survey.index[(survey["test_row"] < len(scope.grid)) & (survey["spread"] > 0)]
    likeness = pd.DataFrame(1.0, judged, judged)
    if len(judged) > _MOST_INPUTS + 1:
        (pairs,) = pair_statistics(context, scope, [network.areas(None)[""]], training=True)
        shrunk = gaussian.shrunk(pairs.matrices["anomaly_correlation"], pairs.matrices["overlap"])
        likeness = pd.DataFrame(np.abs(shrunk), pairs.stations, pairs.stations).loc[judged, judged]
    chosen = {
        station: sorted(likeness[station].drop(station).nlargest(_MOST_INPUTS).index)
        for station in judged.intersection(targets)
    }
    return network, {station: others for station, others in chosen.items() if others}


def back_up(models: list[Model], places: pd.DataFrame, seed: int, *panels: Panel) -> list[Backup]:
    """For one station. Each panel is one of its variables, followed by the other stations'."""
    backups = []
    for panel in panels:
        target = panel.take(panel.channels[:1])
        roles = later_in_time(target)
        shared = panel.mask[(target.mask & (roles == 0))[:, 0], 1:].sum(axis=0)
        useful = np.flatnonzero(shared >= max(_LEAST_SHARE * shared.max(), 1))
        inputs = panel.take([panel.channels[1 + column] for column in useful])
        problem = Problem(inputs, target, roles, places=places)
        suitable = [model for model in models if model.suits(problem)] or [PROFILE]
        contest = Contest(problem, suitable, np.ones(1), seed)
        found = Evidence.of_contest(contest)
        found.targets["profile_mae"] = metrics.mae(
            contest.estimate(contest.test, PROFILE), contest.test.truth
        )
        excerpt = evidence.excerpt(
            evidence.excerpts(contest.tested, contest.test.truth), target.stations[0]
        )
        backups.append(Backup(contest.final, found, excerpt))
    return backups


def _findings(
    networks: list[DistributedPanel],
    listed: pd.DataFrame,
    backups: list[Backup],
    skipped: list[str],
    rarer: list[str],
) -> Findings:
    found, first = Evidence.joined([backup.evidence for backup in backups]), networks[0].scope
    units = {network.scope.variable: network.scope.unit for network in networks}
    means = found.targets.groupby("variable")[["mae", "profile_mae", "coverage"]].mean()
    variables = means.assign(
        unit=pd.Series(units), stations=found.targets["variable"].value_counts()
    ).to_dict("index")
    summary = first.summary() | {
        "variables": variables,
        "backups": len(backups),
        "cannot_judge": skipped,
    }
    summary |= (
        variables[first.variable]
        if len(variables) == 1
        else {"variable": "every variable", "unit": ""}
    )
    stations = found.targets["station"].unique()
    errors = "; ".join(
        f"{with_unit(own['mae'], own['unit'])} for {name}" for name, own in variables.items()
    )
    lines = [
        "From the other stations, the backups of "
        f"{f'station {stations[0]}' if len(stations) == 1 else f'{len(stations):,} stations'} "
        f"have a mean absolute error on the test period of {errors}.",
        f"Their 90% intervals held {found.targets['coverage'].mean():.0%} of the test readings.",
    ]
    alone = found.targets[found.targets["model"] == PROFILE.name]
    remarks = {
        "No other station helps, so the weekly profile stands in for": list(
            alone["variable"] + " at " + alone["station"]
        ),
        "No backup, for lack of readings there or elsewhere": skipped,
        f"Rarer than every {summary['step']}, so each needs a run with its own --variable": rarer,
    }
    lines += [f"{remark}: {listing(items, 12)}." for remark, items in remarks.items() if items]
    examples = {
        name: evidence.best_to_worst(
            {
                b.model.targets[0].station: b.excerpt.set_index("time")
                for b in backups
                if b.model.targets[0].variable == name
            },
            own,
        )
        for name, own in found.targets.groupby("variable")
    }
    report = page.backups(
        lines,
        summary,
        listed,
        found.ranking(),
        found.targets,
        found.weights,
        found.sample,
        examples,
    )
    predictor = predictor_of(networks, first.grid, [backup.model for backup in backups])
    placed = found.targets.set_index("station").join(listed[["latitude", "longitude"]])
    return Findings(lines, summary, report, found.tables(), geojson(placed), predictor)
