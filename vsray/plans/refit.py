"""Refit: keep a plan's stations, and retrain the virtual sensors that have new measurements."""

from dataclasses import replace
from itertools import compress, starmap

import numpy as np
import pandas as pd

from vsray.data.context import Context
from vsray.data.places import places_of
from vsray.engine import session, tasks
from vsray.errors import UserError, listing
from vsray.evaluation.eligibility import TO_REFIT
from vsray.evaluation.fitness import Fitness
from vsray.evaluation.verdicts import GRADES, Verdict
from vsray.modelling.predictor import CalibratedModel, Predictor
from vsray.modelling.problem import Problem
from vsray.network import clock
from vsray.network.panel import Channel, Panel, index_of
from vsray.plans import visits
from vsray.plans.alerts import check
from vsray.plans.readings import PlanReadings, Timeline
from vsray.plans.retraining import ASSESSMENT, Retrained, retrain
from vsray.plans.stored_plan import StoredPlan
from vsray.results.monitoring import Drift
from vsray.results.refit import RefittedPlan
from vsray.results.scores import KEYS
from vsray.specs import Refit


def run(spec: Refit, context: Context) -> RefittedPlan:
    with context.stage("reading"):
        readings = PlanReadings.load(spec, context.store)
        plan = readings.plan
        spots = readings.spot_measurements()
        visited = visits.visited_channels(spots)
        due = set(compress(spots.channels, TO_REFIT.met_by(spots))) - visited
        every_input = sorted({*plan.kept_channels, *plan.predictor.inputs})
        timeline = readings.timeline(context.store, sorted({*every_input, *due}))
        drifts = _drifts(timeline.take(plan.kept_channels))
    learned = timeline.learned
    new = _without(drifts, timeline.new)
    inputs = replace(learned, values=np.where(learned.mask, learned.values, new.values))
    places = places_of(context.dataset.stations(), plan.criteria.covariates)

    seen = spots.take(sorted(visited)).on(new.grid)
    parts, moves = _corrected(plan.predictor, inputs, new, seen)
    session.expect(inputs.values.size if due else 0)
    with context.stage("fitting"):
        refs = []
        for part in plan.predictor.parts:
            if targets := [channel for channel in part.targets if channel in due]:
                measured = spots.take(targets).on(new.grid)
                _check_overlap(new.take(part.inputs), measured)
                history = Problem(inputs.take(part.inputs), learned.take(targets), places=places)
                refs.append(
                    tasks.submit(retrain, part, history, measured, plan.criteria, spec.seed)
                )
        results = tasks.gather(refs, "Retraining") if refs else []

    # Visits teach nothing of the kept sensors, so `monitor` must go on testing those days.
    retrained = [result.learned for result in results]
    times = [time for result in results for time in result.scores["last_reading"]]
    new_inputs = inputs.where(~learned.mask).take(every_input)
    return RefittedPlan(
        subject=replace(plan.subject, last=max([plan.subject.last, *times], key=pd.Timestamp)),
        refit_of=spec.run,
        kept=plan.kept,
        retired=plan.retired,
        criteria=plan.criteria,
        predictor=_renewed(replace(plan.predictor, parts=parts), results, [*retrained, seen]),
        sensors=_sensors(plan, results, moves, spots),
        learned=_learned(plan, new_inputs, retrained),
        drifts=drifts,
        screening=readings.screening,
        stations=plan.stations(context.store),
    )


def _corrected(
    predictor: Predictor, inputs: Panel, new: Panel, seen: Panel
) -> tuple[tuple[CalibratedModel, ...], pd.DataFrame]:
    """Return the models after the visits in `seen`, and a row for each of those `Visit`s."""
    parts = []
    outcomes: dict[Channel, visits.Visit] = {}
    for part in predictor.parts:
        if targets := [channel for channel in part.targets if channel in seen.channels]:
            _check_overlap(new.take(part.inputs), seen.take(targets))
            part, moved = visits.corrected(part, inputs, seen.take(targets))
            outcomes |= moved
        parts.append(part)
    index = index_of(seen.channels)
    table = pd.DataFrame([outcomes[each] for each in seen.channels], index, visits.Visit._fields)
    last_reading = clock.iso(seen.grid.instants[seen.last_rows], seen.grid.zone)
    return tuple(parts), table.assign(retrained=True, last_reading=last_reading)


def _drifts(kept: Timeline) -> list[Drift]:
    if kept.tested.start >= kept.tested.stop:
        return []
    alerts = [alert for variable in check(kept) for alert in variable.alerts]
    return [alert for alert in alerts if isinstance(alert, Drift)]


def _without(drifts: list[Drift], readings: Panel) -> Panel:
    """Mask the drifts, or they would be learned as normal and `monitor` would never see them."""
    dates = clock.stamps(readings.grid.instants, readings.grid.zone).date
    sound = np.ones_like(readings.mask)
    for drift in drifts:
        column = readings.channels.index(Channel(str(drift.station), drift.variable))
        sound[(dates >= drift.since) & (dates <= (drift.ended or dates[-1])), column] = False
    return readings.where(sound)


def _check_overlap(inputs: Panel, measured: Panel) -> None:
    if inputs.channels and not (inputs.mask.any(axis=1) & measured.mask.any(axis=1)).any():
        raise UserError(
            f"The input has readings of {listing(measured.stations)}, but none of the kept "
            "sensors at the same times. Add those."
        )


def _renewed(predictor: Predictor, results: list[Retrained], measured: list[Panel]) -> Predictor:
    """Let the new models answer for their targets, and make each `measured` site young again."""
    renewed = {channel for result in results for channel in result.model.targets}
    old = predictor.parts_without(renewed)
    promises = dict(predictor.promises)
    for panel in measured:
        days = panel.grid.calendar[0][panel.last_rows].tolist()
        for (station, name, _), day in zip(panel.channels, days, strict=True):
            if name in promises:
                promises[name] = promises[name].renewed({station: day})
    return replace(predictor, parts=(*old, *(each.model for each in results)), promises=promises)


def _sensors(
    plan: StoredPlan, results: list[Retrained], moves: pd.DataFrame, spots: Panel
) -> pd.DataFrame:
    """Return a row for each retired sensor. A campaign replaces its scores; a visit does not."""
    sensors = plan.sensors.reindex(columns=["last_reading", *ASSESSMENT])
    sensors = sensors.assign(retrained=False, **dict.fromkeys(visits.Visit._fields, np.nan))
    sensors.update(moves)
    if results:
        scores = pd.concat(result.scores for result in results).assign(retrained=True)
        # A short campaign cannot clear a site whose annual mean was at its limit.
        at_limit = sensors.loc[scores.index, "fitness"] == Fitness.AT_LIMIT
        passes = scores["verdict"].isin([*GRADES, Verdict.WITHIN_BOUND])
        scores.loc[at_limit, "fitness"] = Fitness.AT_LIMIT.value
        scores.loc[at_limit & passes, "verdict"] = Verdict.AT_LIMIT.value
        sensors = pd.concat([sensors.drop(scores.index), scores])
    sensors = sensors.astype({"verdict": "str", "fitness": "str", "last_reading": "str"})
    sensors["last_measured"] = sensors["last_reading"].str[:10]
    sensors = plan.sensors.filter(["name", "latitude", "longitude"]).join(sensors)
    sensors["readings"] = spots.take(list(starmap(Channel, sensors.index))).mask.sum(axis=0)
    order = ["retrained", "last_measured"]
    return sensors.reset_index().sort_values(order, ascending=[False, True], kind="stable")


def _learned(plan: StoredPlan, inputs: Panel, measured: list[Panel]) -> pd.DataFrame | None:
    """Add what this refit has learned from to the table of earlier ones."""
    if not measured:
        return plan.learned
    tables = [plan.learned]
    for panel in (inputs, *measured):
        row, column = np.nonzero(panel.mask)
        time = clock.stamps(panel.grid.instants[row], panel.grid.zone)
        table = index_of(panel.channels).to_frame(index=False).iloc[column]
        tables.append(table.assign(time=time, value=panel.values[row, column]))
    return pd.concat(tables).drop_duplicates(["time", *KEYS], keep="last")
