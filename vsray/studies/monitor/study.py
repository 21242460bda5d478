"""The steps of `monitor`. It starts no Ray and leaves no run, so that cron can call it every
day."""

import numpy as np
import pandas as pd

from vsray.errors import UserError, listing
from vsray.locations import Location
from vsray.methods.changes import FEWEST_DAYS
from vsray.modelling.watch import FEWEST_STATIONS
from vsray.report import monitoring as page
from vsray.report.words import drift
from vsray.store.root import Store
from vsray.studies import output
from vsray.studies.history import Plan
from vsray.studies.monitor import spots
from vsray.studies.monitor.alerts import Alert, check
from vsray.studies.outcome import Outcome, jsonable
from vsray.studies.specs import Monitor

ALERT = 3
"""The exit status when there is one."""
_UNTESTED = (
    f"Watched for silence only, since a test for drift needs {FEWEST_STATIONS} kept sensors, "
    f"{FEWEST_DAYS} days of history, and neither a direction nor rain"
)


def monitor(spec: Monitor, store: Store) -> Outcome:
    output.check_destination(spec.output, spec.files)
    plan = Plan.open(spec, store)
    learned, new = plan.record(store, plan.kept)
    arrived, start, last = new.grid.rows(plan.new.grid.instants[[0, plan.start, -1]]).tolist()
    # The plan has seen its own period, which can only serve as the past.
    if (start := max(start, int(new.grid.rows(np.array(plan.trained_on.stop - 1))) + 1)) > last:
        raise UserError(
            f"The plan has learned from everything up to {plan.date(plan.trained_on.stop - 1)}. "
            "Give it later readings."
        )
    checked = {}
    for name in dict.fromkeys(channel.variable for channel in plan.kept):
        own = [channel for channel in plan.kept if channel.variable == name]
        checked[name] = check(learned.take(own), new.take(own), arrived, start, last + 1)
    alerts = sorted(
        (alert for each in checked.values() for alert in each.alerts),
        key=lambda alert: alert["detected"],
    )
    sensors, measured = pd.concat(each.sensors for each in checked.values()), spots.scored(plan)
    data = {
        "run": spec.run,
        "first": plan.date(new.grid.edges[start]),
        "last": plan.date(new.grid.edges[last]),
        "alerts": alerts,
    }
    data |= {
        "sensors": sensors.to_dict("records"),
        "spot_checks": measured.to_dict("records"),
        "measure_next": spots.recommended(plan, alerts, measured),
    }
    lines = _lines(data, alerts, sensors, measured) + plan.notes
    if spec.output:
        series = {name: (each.days, each.level) for name, each in checked.items()}
        Location.parse(spec.output).write(
            page.render(lines, data, sensors, measured, series).encode()
        )
        lines.append(f"Report: {spec.output}")
    return Outcome(lines, jsonable(data | {"report": spec.output}), status=ALERT * bool(alerts))


def _lines(
    data: dict, alerts: list[Alert], sensors: pd.DataFrame, measured: pd.DataFrame
) -> list[str]:
    count = f"{len(alerts):,} alert" + "s" * (len(alerts) > 1) if alerts else "No alert"
    lines = [
        f"{count} for the {sensors['station'].nunique():,} kept stations of {data['run']}, from "
        f"{data['first']} to {data['last']}."
    ]
    lines += [f"{alert['detected']}: {alert['message']}" for alert in alerts]
    several, tested = sensors["variable"].nunique() > 1, sensors["smallest_drift"].notna()

    def named(rows: pd.DataFrame) -> list[str]:
        return [row.station + f" ({row.variable})" * several for row in rows.itertuples()]

    drifts = (
        f"{name} {drift(row.smallest_drift, row.drift_unit)}"
        for name, row in zip(named(sensors[tested]), sensors[tested].itertuples(), strict=True)
    )
    lists = {
        "The smallest drift that shows within two weeks": list(drifts),
        _UNTESTED: named(sensors[~tested]),
        **{
            f"Spot measurements, {verdict}": named(rows)
            for verdict, rows in measured.groupby("verdict")
        },
        "Take spot measurements next at": [each["station"] for each in data["measure_next"]],
    }
    lines += [f"{label}: {listing(items, 12)}." for label, items in lists.items() if items]
    return lines + ["`vsray refit` retrains the virtual sensors that have been measured."] * bool(
        (measured["verdict"] == "worse than planned").any()
    )
