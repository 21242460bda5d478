"""The steps of `monitor`. It starts no Ray and leaves no run, so that cron can call it every
day."""

from typing import Any

import pandas as pd

from vsray.errors import UserError, listing
from vsray.locations import Location
from vsray.methods.changes import FEWEST_DAYS, MEMORY
from vsray.methods.drift import FEWEST_STATIONS
from vsray.plans.monitor import spots
from vsray.plans.monitor.alerts import Alert, check
from vsray.plans.readings import PlanReadings
from vsray.report import monitoring as page
from vsray.report.words import drift
from vsray.results.outcome import Outcome, jsonable
from vsray.specs import Monitor
from vsray.store.root import Store

ALERT = 3
"""The exit status when there is one."""
_UNTESTED = (
    f"Not fully tested for drift, which needs {FEWEST_STATIONS} kept sensors, "
    f"{FEWEST_DAYS} days of history, readings of the last {MEMORY} days, and neither a direction "
    "nor rain"
)


def monitor(spec: Monitor, store: Store) -> Outcome:
    plan = PlanReadings.open(spec, store)
    record = plan.record(store, plan.kept)
    edges = record.new.grid.edges
    if record.start >= record.stop:
        raise UserError(
            f"The plan has learned from everything up to {plan.date(plan.trained_on.stop - 1)}. "
            "Give it later readings."
        )
    checked = check(record)
    first = plan.date(max(edges[record.start], plan.new.grid.edges[plan.start]))
    found = sorted(
        (
            alert
            for each in checked.values()
            for alert in each.alerts
            if max(alert["detected"], alert["ended"] or first) >= first
        ),
        key=lambda alert: alert["detected"],
    )
    # A sensor that is back calls for no action.
    outages = [each for each in found if each["kind"] == "dead" and each["ended"]]
    alerts = [each for each in found if each not in outages]
    sensors, measured = pd.concat(each.sensors for each in checked.values()), spots.scored(plan)
    data: dict[str, Any] = {
        "run": spec.run,
        "first": first,
        "last": plan.date(edges[record.stop - 1]),
        "alerts": alerts,
        "outages": outages,
    }
    data |= {
        "sensors": sensors.to_dict("records"),
        "spot_checks": measured.to_dict("records"),
        "measure_next": spots.recommended(plan, alerts, measured),
    }
    data["untested"] = list(dict.fromkeys(note for each in checked.values() for note in each.notes))
    lines = _lines(data, alerts, sensors, measured) + data["untested"] + plan.notes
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
        "Outages that are over": [
            f"{each['station']} from {each['since']} to {each['ended']}" for each in data["outages"]
        ],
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
