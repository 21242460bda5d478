"""The steps of a refit."""

from dataclasses import replace

import numpy as np

from vsray.data.context import Context
from vsray.data.places import places_of
from vsray.engine import session, tasks
from vsray.errors import UserError, listing
from vsray.network.clock import Period
from vsray.network.panel import Channel, Panel
from vsray.plans.monitor.alerts import check
from vsray.plans.readings import PlanReadings, Record
from vsray.plans.refit.criteria import Criteria
from vsray.plans.refit.findings import findings
from vsray.plans.refit.retraining import FEWEST_READINGS, retrain
from vsray.results.findings import Findings
from vsray.specs import Refit


def run(spec: Refit, context: Context) -> Findings:
    with context.stage("reading"):
        plan = PlanReadings.open(spec, context.store)
        fresh = plan.spot_measurements()
        counts = dict(zip(fresh.channels, fresh.mask.sum(axis=0), strict=True))
        parts = [
            (part, own)
            for part in plan.predictor.parts
            if (own := [c for c in part.targets if counts[c] >= FEWEST_READINGS])
        ]
        channels = sorted({*plan.kept, *(channel for _, own in parts for channel in own)})
        record = plan.record(context.store, channels)
        learned = record.learned
        new, faults = _without_drifts(record, plan.kept)
    inputs = replace(learned, values=np.where(learned.mask, learned.values, new.values))
    criteria = Criteria.of(plan.run.manifest)
    places = places_of(context.dataset.stations(), criteria.covariates)
    for part, own in parts:
        if (
            part.inputs
            and not (
                new.take(part.inputs).mask.any(axis=1)
                & fresh.take(own).on(new.grid).mask.any(axis=1)
            ).any()
        ):
            raise UserError(
                f"The input has readings of {listing(c.station for c in own)}, but none of the "
                "kept sensors at the same times. Add those."
            )
    session.expect(inputs.values.size)
    with context.stage("fitting"):
        refs = [
            tasks.submit(
                retrain,
                part,
                inputs.take(part.inputs),
                learned.take(own),
                fresh.take(own).on(new.grid),
                places,
                criteria,
                spec.seed,
            )
            for part, own in parts
        ]
        results = tasks.gather(refs, "Retraining") if refs else []
    added = inputs.take(plan.kept).where(~learned.take(plan.kept).mask)
    return findings(
        spec, replace(plan, notes=faults + plan.notes), results, added, counts, criteria
    )


def _without_drifts(record: Record, kept: list[Channel]) -> tuple[Panel, list[str]]:
    """Or a kept sensor's fault would be learned as normal, and `monitor` would never see it
    again."""
    new = record.new
    if record.start >= record.stop:
        return new, []
    sound, time, notes = np.ones_like(new.mask), new.grid.instants, []
    checked = check(record.take(kept))
    for alert in (alert for each in checked.values() for alert in each.alerts):
        if alert["kind"] == "drift":
            span = Period.parse(alert["since"], alert["ended"], new.grid.zone)
            column = new.channels.index(Channel(alert["station"], alert["variable"]))
            sound[(time >= span.start) & (time < span.stop), column] = False
            notes.append(f"{alert['message']} Those readings were not learned.")
    return new.where(sound), notes
