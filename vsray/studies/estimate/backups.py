"""Standing backups for real stations, from their own history and the other stations."""

import numpy as np
import pandas as pd

from vsray.data import alignment
from vsray.data.blocks import Block, DistributedPanel, block_width, parts
from vsray.data.context import Context
from vsray.data.places import check_covariates, places_of, require_positions
from vsray.data.predictors import predictor_of
from vsray.data.scope import Scope
from vsray.engine import tasks
from vsray.errors import UserError, listing, unknown
from vsray.evaluation import metrics
from vsray.evaluation.eligibility import TO_JUDGE
from vsray.evaluation.splits import training_only
from vsray.evaluation.splitters import BlockedFolds
from vsray.methods import grouping
from vsray.methods.density import pairs
from vsray.modelling.evaluation import evaluate
from vsray.modelling.models import FOR_BACKUPS, PROFILE, candidates
from vsray.modelling.predictor import CalibratedModel
from vsray.modelling.problem import Problem
from vsray.modelling.protocols import Model
from vsray.network.panel import Channel, Panel
from vsray.results.base import Subject
from vsray.results.comparison import ModelComparison, winner_columns
from vsray.results.estimation import Backups, labels
from vsray.specs import Estimate

_LEAST_SHARE = 0.5
"""An input must report this much as often as the fullest one, while its target trains."""


def run(spec: Estimate, context: Context) -> Backups:
    scopes = Scope.each(context.dataset, spec.variable, spec, spec.step)
    models = candidates(spec.model, FOR_BACKUPS, spec.fusion)
    stations = pd.concat(scope.stations for scope in scopes).groupby("station").first()
    wanted = list(stations.index) if spec.station == ("all",) else list(spec.station)
    if strangers := set(wanted) - set(stations.index):
        raise unknown("station in this study named", min(strangers), stations.index)
    places = places_of(stations, spec.covariates)
    check_covariates(stations, spec.covariates, models)
    if "auto" not in spec.model:
        require_positions(models, places.loc[wanted])
    measured = [scope for scope in scopes if scope.stations.index.isin(wanted).any()]
    scopes, too_rare = alignment.on_one_grid(measured)

    networks = []
    blocks: list[Block] = []
    skipped = []
    with context.stage("reading"):
        for scope in scopes:
            network = alignment.load_if_any(scope)
            inputs = _similar_stations(network, set(wanted)) if network else {}
            lacking = scope.stations.index.intersection(wanted).difference(list(inputs))
            skipped += [Channel(station, scope.variable) for station in lacking]
            if network and inputs:
                networks.append(network)
                blocks += network.regrouped([[target, *inputs[target]] for target in inputs])
    if not blocks:
        raise UserError(
            f"No backup can be built for {listing(labels(skipped))}. A station needs "
            f"{TO_JUDGE.readings} varying readings over three days, and another that measures the "
            "same. For a lone station, see `vsray infer`."
        )
    with context.stage("fitting"):
        neural = any(model.neural for model in models)
        refs = []
        for block in blocks:
            nearby = places.loc[block.stations]
            refs.append(tasks.submit(back_up, models, spec.seed, block.panel, nearby, gpu=neural))
        backups, comparisons = zip(*tasks.gather(refs, "Building backups"), strict=True)
    return Backups(
        subjects=[Subject.of(network.scope) for network in networks],
        stations=stations,
        comparison=ModelComparison.joined(comparisons),
        skipped=skipped,
        too_rare=too_rare,
        predictor=predictor_of(networks, networks[0].scope.grid, backups),
    )


def _similar_stations(network: DistributedPanel, wanted: set[str]) -> dict[str, list[str]]:
    """Return the inputs of each wanted station that can be judged: the stations most like it."""
    judged = network.station_stats.index[network.station_stats["judged"]]
    if len(judged) < 2:
        return {}
    cohorts = [sorted(wanted.intersection(cohort)) for cohort in network.cohorts()]
    width = block_width(network.scope.grid)
    groups = [group for cohort in cohorts if cohort for group in parts(cohort, width)]
    tiles = [
        [tasks.submit(similarities, group.panel, block.panel) for block in network.blocks]
        for group in network.regrouped(groups)
    ]
    inputs = {}
    for refs in tiles:
        table = pd.concat(tasks.gather(refs, "Finding inputs")).loc[judged]
        for station in table:
            others = table[station].drop(station)
            best = grouping.most_similar(others.to_numpy(), grouping.MOST_INPUTS)
            inputs[station] = sorted(others.index[best])
    return dict(sorted(inputs.items()))


def similarities(targets: Panel, inputs: Panel) -> pd.DataFrame:
    """Return how alike each input (row) and target (column) are, while the target trains."""
    training = training_only(targets)
    meanwhile = inputs.where(np.asarray(training.mask.any(axis=1, keepdims=True)))
    correlation = grouping.similarity(pairs.anomalies(meanwhile), pairs.anomalies(training))
    return pd.DataFrame(np.abs(correlation), inputs.stations, targets.stations)


def back_up(
    models: list[Model], seed: int, panel: Panel, places: pd.DataFrame
) -> tuple[CalibratedModel, ModelComparison]:
    """Evaluate the models for a panel's first channel, with its others as their inputs."""
    target = panel.take(panel.channels[:1])
    shared_steps = panel.mask[training_only(target).mask[:, 0], 1:].sum(axis=0)
    useful = np.flatnonzero(shared_steps >= max(_LEAST_SHARE * shared_steps.max(), 1))
    inputs = panel.take([panel.channels[1 + column] for column in useful])
    problem = Problem(inputs, target, places=places)
    suitable = [model for model in models if model.suits(problem)] or [PROFILE]
    evaluation = evaluate(problem, suitable, BlockedFolds.usual(panel.grid), seed=seed)
    profile_mae = metrics.mae(evaluation.test_estimate(PROFILE), evaluation.truth)
    columns = winner_columns(evaluation) | {"profile_mae": profile_mae}
    return evaluation.final, ModelComparison.of(evaluation).with_columns(**columns)
