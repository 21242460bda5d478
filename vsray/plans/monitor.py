"""Monitor: whether a plan's kept sensors, and the network that they stand for, are as they were.

It starts no Ray and leaves no run, so that cron can call it every day.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from vsray.errors import UserError
from vsray.locations import Location
from vsray.network import Array, clock
from vsray.plans import acknowledgements, spot_checks
from vsray.plans.alerts import check
from vsray.plans.readings import PlanReadings
from vsray.report import monitoring as report
from vsray.report import monitoring_text
from vsray.results.monitor_tables import tables_of
from vsray.results.monitoring import DeadSensor, Monitoring
from vsray.results.outcome import Outcome, jsonable
from vsray.specs import Monitor
from vsray.store.root import Store

ALERT_STATUS = 3


def monitor(spec: Monitor, store: Store) -> Outcome:
    basemap = spec.read_basemap()
    result = run(spec, store)
    html = partial(_html, result, basemap)
    lines = monitoring_text.lines(result)
    if spec.output:
        Location.parse(spec.output).write(html().encode())
        lines.append(f"Report: {spec.output}")
    data = jsonable(report.summary(result) | {"report": spec.output})
    return Outcome(
        lines,
        data,
        status=ALERT_STATUS if result.needs_attention else 0,
        own_tables=tables_of(data),
        make_report=html,
    )


def _html(result: Monitoring, basemap: Array | None) -> str:
    return report.page(result).html(basemap)


def run(spec: Monitor, store: Store) -> Monitoring:
    readings = PlanReadings.load(spec, store)
    plan = readings.plan
    timeline = readings.timeline(store, plan.kept_channels)
    grid = timeline.new.grid
    instants = grid.instants[timeline.tested]
    if not instants.size:
        raise UserError(
            f"The plan has learned from everything up to {plan.subject.last[:10]}. "
            "Give it later readings."
        )
    start = max(instants[0], readings.panel.grid.instants[readings.start])
    first, last = clock.stamps(np.array([start, instants[-1]]), grid.zone).date

    checks = check(timeline)
    events = [alert for variable in checks for alert in variable.alerts]
    events = [alert for alert in events if max(alert.detected, alert.ended or first) >= first]
    events.sort(key=lambda alert: alert.detected)
    outages = [alert for alert in events if isinstance(alert, DeadSensor) and alert.ended]
    alerts = [
        replace(alert, is_new=alert.detected >= first) for alert in events if alert not in outages
    ]
    acknowledgements.add(plan.run, alerts, spec.acknowledge, last, spec.reason or "")
    alerts = acknowledgements.applied(store, plan.run, alerts)
    scores = spot_checks.scored(readings)
    return Monitoring(
        run=spec.run,
        first=first,
        last=last,
        checks=checks,
        alerts=alerts,
        outages=list(outages),
        spot_checks=scores,
        measure_next=spot_checks.recommended(plan, alerts, scores, last),
        screening=readings.screening,
        stations=plan.stations(store),
    )
